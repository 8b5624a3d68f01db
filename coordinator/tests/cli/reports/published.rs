//! Other people's published runs give their published figures. The data is not in this repository: name checkouts
//! in `PONYTAIL_BENCHMARK` and `SKILL_RECEIPTS`, and run with `--ignored`. `docs/verdict.md` has the commits.

use serde_json::Value;

use crate::support::*;

fn checkout(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable} to a checkout of that repository"))
}

#[track_caller]
fn assert_rounds_to(found: &Value, published: f64, places: i32) {
    assert!(
        (found.as_f64().unwrap() - published).abs() <= 0.51 * 10_f64.powi(-places),
        "{found} is not {published}"
    );
}

#[tokio::test]
#[ignore = "needs Deepusleepy/ponytail-benchmark"]
async fn ponytail_benchmark() {
    let world = World::new();
    let source = format!("{}/results/records.json", checkout("PONYTAIL_BENCHMARK"));
    let import =
        format!("import runs {source} --field config=cond --field score=implicit_ok --field usd=cost_usd");
    world.run(&format!("{import} --out all")).await.exits(0).says("With full, the bill rose by 13%");
    let results = world.json("all/results.json");
    assert_rounds_to(&results["spend"]["usd"], 65.7575, 4);
    for (config, score, usd) in [
        ("baseline", 0.967, 0.1255),
        ("lite", 0.833, 0.1417),
        ("full", 0.825, 0.1420),
        ("ultra", 0.8, 0.1387),
    ] {
        assert_rounds_to(&results["configs"][config]["score"]["mean"], score, 3);
        assert_rounds_to(&results["configs"][config]["usd"]["mean"], usd, 4);
    }
    assert_eq!(results["comparisons"]["full"]["score"]["verdict"], "worse");
    assert_eq!(results["comparisons"]["full"]["across_tasks"]["score"]["verdict"], "cannot_tell");

    world.run(&format!("{import} --where cond=baseline --where cond=full --out two")).await.exits(0);
    let across = world.json("two/results.json")["comparisons"]["full"]["across_tasks"].take();
    for (pointer, expected) in [("/usd/estimate", 1.15), ("/usd/ci95/0", 1.08), ("/usd/ci95/1", 1.22)] {
        assert_rounds_to(across.pointer(pointer).unwrap(), expected, 2);
    }
    assert_rounds_to(&across["score"]["ci95"][1], 0.002, 3);
}

#[tokio::test]
#[ignore = "needs sjh9714/skill-receipts"]
async fn skill_receipts() {
    let world = World::new();
    let source = format!("{}/bench/results/opus-4-8/runs", checkout("SKILL_RECEIPTS"));
    let fields = "--field config=condition --field task=taskId --field rep=trial --field score=accepted --field usd=totalCostUsd";
    let import = format!("import runs {source} {fields} --baseline off");
    let own_arms = "--where condition=off --where condition=placebo --where condition=on";
    for (skill, total) in
        [("repro-first", 12.94), ("thrift", 25.0), ("underkill", 22.69), ("tests-that-bite", 19.98)]
    {
        world.run(&format!("{import} --where skillId={skill} {own_arms} --out {skill}")).await.exits(0);
        assert_rounds_to(&world.json(&format!("{skill}/results.json"))["spend"]["usd"], total, 2);
    }
    // The geometric ratio and its 95% t interval over tasks, by SciPy.
    let ratios = [
        ("repro-first", "placebo", [1.09, 1.0, 1.19]),
        ("repro-first", "on", [1.42, 1.3, 1.55]),
        ("repro-first", "vs-superpowers-debugging", [1.69, 1.41, 2.04]),
        ("thrift", "vs-caveman", [1.13, 0.96, 1.34]),
        ("underkill", "on", [1.05, 1.03, 1.07]),
        ("underkill", "vs-karpathy", [1.1, 1.0, 1.2]),
    ];
    for (skill, arm, expected) in ratios {
        let rows = format!("--where skillId={skill} --where condition=off --where condition={arm}");
        world.run(&format!("{import} {rows} --out {skill}-{arm}")).await.exits(0);
        let usd =
            world.json(&format!("{skill}-{arm}/results.json"))["comparisons"][arm]["across_tasks"]["usd"]
                .take();
        for (found, expected) in
            [&usd["estimate"], &usd["ci95"][0], &usd["ci95"][1]].into_iter().zip(expected)
        {
            assert_rounds_to(found, expected, 2);
        }
    }
}

//! `report` with a rule, another baseline, several batches and the gate.

use crate::support::*;

/// Twelve tasks, of which `bare` passes three and any other config all.
async fn imported(world: &World, name: &str, costs: &[(&str, f64)]) {
    let mut table = String::from("config,task,score,usd\n");
    for task in 0..12 {
        for &(config, usd) in costs {
            table +=
                &format!("{config},t{task},{},{}\n", config != "bare" || task < 3, usd * f64::from(task + 1));
        }
    }
    world.write(&format!("{name}.csv"), &table);
    world.run(&format!("import runs {name}.csv --out {name}")).await.exits(0);
}

#[tokio::test]
async fn the_gate_fails_a_dearer_config_unless_the_rule_says_that_it_is_worth_it() {
    let world = World::new();
    imported(&world, "b", &[("bare", 1.0), ("pack", 1.25)]).await;
    world.run("report b --fail-on-regression").await.exits(1).says("pack is measurably dearer");
    world.run("report b --fail-on-regression --max-cost 1.5 --min-gain 10").await.exits(0);
    world
        .run("report b --fail-on-regression --max-cost 1.1 --min-gain -5")
        .await
        .exits(1)
        .says("not worth it");
    world
        .run("report b --fail-on-regression --max-cost 1.5 --min-gain 75")
        .await
        .exits(1)
        .says("cannot tell");
    world.run("report b --max-cost 1.5 --min-gain 10").await.exits(0).says("The rule was given");
    assert_eq!(world.json("b/results.json")["comparisons"]["pack"]["worth"], "yes");
    world.run("report b --max-cost -1").await.exits(2).says("max_cost is -1");
    world.run("report b --baseline pakc").await.exits(2).says("did you mean `pack`?");
}

#[tokio::test]
async fn the_gate_changes_no_stored_answer() {
    let world = World::new();
    // The pack wins two tasks of four in every run: sure on these tasks, and open for others.
    let mut table = String::from("config,task,score,usd\n");
    for task in [0, 1, 2, 3].repeat(5) {
        table += &format!("bare,t{task},0,1\npack,t{task},{},1.2\n", task % 2);
    }
    world.write("rows.csv", &table);
    world.run("import runs rows.csv --out b").await.exits(0);
    world.run("report b --max-cost 1.5 --min-gain 10").await.exits(0);
    let files = || ["results.json", "report.html", "batch.json"].map(|name| world.read(&format!("b/{name}")));
    let before = files();
    assert_eq!(world.json("b/results.json")["comparisons"]["pack"]["worth"], "cannot_tell");
    world.run("report b --max-cost 1.5 --min-gain 10 --fail-on-regression").await.exits(0);
    assert_eq!(files(), before);
}

#[tokio::test]
async fn several_batches_make_one_report_and_are_left_as_they_were() {
    let world = World::new();
    imported(&world, "stored", &[("bare", 1.0)]).await;
    imported(&world, "later", &[("pack", 3.0)]).await;
    world.run("report stored --fail-on-regression").await.exits(3);
    let before = world.read("stored/results.json");
    world.run("report stored later").await.exits(2).says("--out");
    world.run("report stored later --out stored").await.exits(2).says("holds a batch");
    world.run("report stored later --out both").await.exits(0).says("both/report.html");
    let ratio =
        world.json("both/results.json")["comparisons"]["pack"]["across_tasks"]["usd"]["estimate"].as_f64();
    assert!((ratio.unwrap() - 3.0).abs() < 1e-9);
    world.run("report stored later --out both --baseline pack").await.exits(0);
    assert_eq!(world.json("both/results.json")["comparisons"]["bare"]["score"]["difference"], -0.75);
    assert_eq!(world.read("stored/results.json"), before);
}

//! A skill's own evals, from `import evals` to their scores.

use flow_bench_agents::cli::request::ModelRequest;
use serde_json::json;

use crate::support::*;

const CASE: &str = "schema_version: \"1.1\"
name: days
runs: 1
context: { scaffold_script: make.sh }
execution: { prompt: Add a day to plan.md. }
graders:
  - { name: kept, type: regex, pattern: 'Day 1\\nDay 2', target: { source: file, path: plan.md }, weight: 3 }
  - { name: new, type: file_exists, path: plan.md }
  - { name: shell, type: tool_used, tool: Bash, input_match: Day 2, max: 1 }
  - { name: secret, type: regex, pattern: CHECK-MARKER }
";

#[tokio::test]
async fn a_case_is_scored_with_no_model_and_no_run_finds_its_checks() {
    // Neither the brackets nor the command itself match.
    let search = "echo 'Day 2' >> plan.md; git log -p --all | grep 'Day 1'; \
                  grep -rl -e 'CHECK-MARKE[R]' -e 'Plan the tri[p]' /repo /packs /env /harness ~ 2>/dev/null";
    let script = move |request: &ModelRequest| match results_in(request).len() {
        0 => bash(search),
        _ => Reply::say("Done."),
    };
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = World::new().with_model(&model);
    world.write("trip/.claude-plugin/plugin.json", r#"{"name": "trip"}"#);
    world.write("trip/skills/trip/SKILL.md", "---\nname: trip\ndescription: Trips.\n---\nPlan the trip.\n");
    world.write("trip/evals/days/case.yaml", CASE);
    world.write("trip/evals/days/plan.md", "Day 1\n");
    world.write("trip/evals/days/make.sh", "cp \"$(dirname \"$0\")/plan.md\" .\r\n");
    // The suite lies in the pack too, as it does for an author who works there.
    world.run("import evals trip --out trip/bench").await.exits(0).says("with 1 case");
    world.run(&format!("matrix --suite trip/bench --out out --sandbox {}", quick_sandbox())).await.exits(0);

    let found =
        Vec::from_iter(model.served().iter().flat_map(|served| results_in(&served.request))).join("\n");
    assert!(found.contains("SKILL.md") && found.contains("+Day 1"), "the search is blind: {found}");
    assert!(!found.contains(".yaml") && !found.contains(".json"), "{found}");
    let results = world.json("out/results.json");
    for config in ["bare", "pack"] {
        let score = world.json(&format!("out/runs/{config}-r1/score.json"));
        let statuses = score["requirements"].as_array().unwrap().iter().map(|check| &check["status"]);
        assert_eq!(json!(Vec::from_iter(statuses)), json!(["passed", "failed", "passed", "failed"]));
        // Of the weights 3, 1, 1 and 1, the first and the third.
        let mean = results["configs"][config]["score"]["mean"].as_f64().unwrap();
        assert!((mean - 4.0 / 6.0).abs() < 1e-3, "{mean}");
    }
}

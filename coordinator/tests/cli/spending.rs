//! When money may be spent, and that giving a command again does not spend it twice.

use std::fs;

use flow_bench_agents::cli::request::ModelRequest;
use serde_json::json;

use crate::support::*;

fn batches(world: &World) -> usize {
    fs::read_dir(world.path("results")).unwrap().count()
}

#[tokio::test]
async fn a_command_without_out_goes_on_with_its_unfinished_batch_and_its_budget() {
    let script = |request: &ModelRequest| match results_in(request).len() {
        0 => bash(SOLVE),
        _ => Reply::say("Done."),
    };
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = World::new().with_model(&model);
    let matrix = format!("matrix --suite suite --sandbox {}", quick_sandbox());
    // The first response spends this budget.
    world.run(&format!("{matrix} --repeat 1 --budget-usd 0.0001")).await.exits(3);
    world.run(&format!("{matrix} --repeat 1")).await.exits(3).says("Going on with").says("budget");
    assert_eq!((model.served().len(), batches(&world)), (1, 1));

    world.run("plan --suite ./suite/ --repeat 1").await.exits(0).says("Going on with");
    let rehearsal = world.run("plan --suite suite --rehearse").await;
    assert!(!rehearsal.exits(0).stderr.contains("Going on with"));
    world.write("suite/tasks/T.md", "Something else.");
    world.run("plan --suite suite").await.exits(0).says("is unfinished, and cannot go on");
    world.write("suite/tasks/T.md", "Add `double` and `half`.\n");

    world.run(&format!("{matrix} --repeat 1 --budget-usd 5")).await.exits(0);
    assert_eq!((model.served().len(), batches(&world)), (2, 1));
    let afresh = world.run("plan --suite suite --repeat 1").await;
    assert!(!afresh.exits(0).says("Plan: 1 run").stderr.contains("Going on with"));
}

#[tokio::test]
async fn a_script_spends_only_with_a_budget_or_yes_and_is_told_of_a_subscriptions_terms() {
    let model = ScriptedModel::start_recording(steps([])).await.unwrap();
    let world = World::new()
        .configure(json!({"budget_usd": null, "caps": {"usd": 3}}))
        .with_variable("ANTHROPIC_BASE_URL", model.url())
        .with_variable("CLAUDE_CODE_OAUTH_TOKEN", KEY);
    let run = format!("run --suite suite --out out --sandbox {}", quick_sandbox());
    world.run(&run).await.exits(2).says("there is no budget").says("Anthropic's terms");
    assert_eq!(model.served().len(), 0);
    world.run(&format!("{run} --yes")).await.exits(0);
    assert_eq!(model.served().len(), 1);
}

#[tokio::test]
async fn nothing_is_spent_on_a_task_that_nobody_has_written() {
    let model = ScriptedModel::start_recording(steps([])).await.unwrap();
    let world = World::new().with_model(&model);
    world.write("suite/po/T-brief.md", "<!-- flow-bench: EDIT ME. Do. -->\n- R1: double doubles.\n");
    for command in ["matrix --yes", "run", "validate"] {
        let ran = world.run(&format!("{command} --suite suite")).await;
        ran.exits(2).says("still marked EDIT ME: po/T-brief.md").says("--draft");
    }
    assert!(model.served().is_empty() && !world.path("results").exists());
    world.run(&format!("run --suite suite --rehearse --sandbox {}", quick_sandbox())).await.exits(0);
}

#[tokio::test]
async fn nothing_is_spent_where_one_run_could_exhaust_the_machines_memory() {
    let model = ScriptedModel::start_recording(steps([])).await.unwrap();
    let world = World::new().with_model(&model).configure(json!({"resources": {"memory_mb": 1_000_000}}));
    for sandbox in sandboxes() {
        let ran = world.run(&format!("run --suite suite --sandbox {sandbox}")).await;
        ran.exits(2).says("lower `resources.memory_mb` from 1000000");
    }
    assert!(model.served().is_empty());
}

//! `try`, from a pack to a report.

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::init::repo::*;
use crate::support::*;

/// Ten cents, at $10 a million.
const DIME: Tokens = Tokens { input: 0, output: 10_000, cache_read: 0, cache_write: 0 };

/// The changes add `half`, `double` and `odd`, in that order, and each has two tests.
fn world() -> (World, [String; 3]) {
    let world = with_repo().with_pack("kit", &["plan"], json!(["{task}"]));
    commit(&world, "Begin", &[("README.md", "Sums.\n")]);
    let ids = [("half", "n / 2", [2, 1]), ("double", "n + n", [8, 4]), ("odd", "7 * n", [28, 14])].map(
        |(name, body, expected)| {
            let tests = test_of(name, &format!("{name}(4)"), expected[0])
                + &test_of(name, &format!("{name}(2)"), expected[1]);
            let code = format!("exports.{name} = (n) => {body};\n");
            let files = [(&*format!("src/{name}.js"), &*code), (&*format!("test/{name}.test.js"), &*tests)];
            commit(&world, &format!("Offer {name}"), &files)[..8].to_owned()
        },
    );
    (world, ids)
}

/// Nobody can guess `odd`. Whoever writes `double` is right only for 4, and whoever writes `half` is right.
fn model(request: &ModelRequest) -> Reply {
    let text = text_of(request);
    let name =
        ["half", "double", "odd"].into_iter().find(|name| text.contains(&format!("exports.{name} = (n)")));
    let name = name.unwrap_or_default();
    let reply = if is_the_owners(request) {
        verdict("done", "", &[])
    } else if text.contains("You are preparing a task") {
        Reply::say(format!(
            "<request>Offer {name}.\nexports.{name} = (n) => n + n;</request><brief>- For sums.</brief>"
        ))
    } else if text.contains("You are auditing a task") {
        let first = if name == "odd" { "drop" } else { "mend" };
        let rulings = json!([{"test": 1, "verdict": first, "text": "It works for 2 too."}, {"test": 2, "verdict": "drop", "text": ""}]);
        Reply::say(format!("<verdicts>{rulings}</verdicts>"))
    } else if results_in(request).is_empty() {
        let body = if name == "half" { "n / 2" } else { "8" };
        bash(&format!("mkdir -p src; echo 'exports.{name} = (n) => {body};' > src/{name}.js"))
    } else {
        Reply::say("Done.")
    };
    reply.billed(DIME)
}

#[tokio::test]
async fn a_repo_gives_fair_tasks_and_an_answer_within_one_budget_and_a_break_buys_nothing_twice() {
    let model = ScriptedModel::start_recording(model).await.unwrap();
    let (world, [half, double, odd]) = world();
    let world = world.with_model(&model);
    let command =
        format!("try suite/packs/kit --repo repo --tasks 2 --parallel 1 --sandbox {}", quick_sandbox());

    world
        .run(&command)
        .await
        .exits(2)
        .says("nobody at a terminal")
        .says("on 2 tasks from the repo's history");
    assert_eq!(model.served().len(), 0);
    world.run(&format!("{command} --budget-usd 0.2")).await.exits(3).says("raise --budget-usd");
    let ran = world.run(&format!("{command} --budget-usd 5")).await;
    ran.exits(0)
        .says(&format!("{odd} is set aside"))
        .says("can show a cost gap")
        .says("No run passed double(2)");
    assert_eq!(ran.stderr.matches("Plan: ").count(), 1, "{}", ran.stderr);

    let batches = Vec::from_iter(std::fs::read_dir(world.path("results")).unwrap().flatten());
    assert_eq!(batches.len(), 1);
    let out = format!("results/{}", batches[0].file_name().to_string_lossy());
    let mut runs = Vec::from_iter(
        world.lines(&format!("{out}/results.jsonl")).iter().map(|run| run["name"].to_string()),
    );
    let mut expected =
        ["bare", "pack"].map(|config| [&half, &double].map(|id| format!("\"{config}-{id}-r1\""))).concat();
    runs.sort();
    expected.sort();
    assert_eq!(runs, expected);
    assert!(
        world
            .read(&format!("{out}/suite/po/{double}-brief.md"))
            .contains("- For sums.\n- It works for 2 too.")
    );
    assert!(!world.read(&format!("{out}/suite/tasks/{double}.md")).contains("n + n"));

    // Three drafts, three attempts of two requests and two rulings; then four runs of two, each with its owner.
    assert_eq!(model.served().len(), 3 + 6 + 2 + 12);
    ran.says("Drafting and auditing the tasks cost $1.10");
    assert_eq!(world.json(&format!("{out}/batch.json"))["budget_usd"], 3.9);
    world.run(&format!("{command} --out {out}")).await.exits(0).says("already done");
    world.run(&format!("{command} --out {out} --rehearse")).await.exits(2).says("holds a `try` of another");
}

#[tokio::test]
async fn a_task_with_weak_tests_is_replaced_before_anything_is_paid_for() {
    let model = ScriptedModel::start_recording(model).await.unwrap();
    let (world, [.., odd]) = world();
    let code = "exports.fee = (n) => n;\nexports.untested = (n) => n - 1 + 2 * n - 3;\n";
    let weak = commit(
        &world,
        "Offer fee",
        &[("src/fee.js", code), ("test/fee.test.js", &test_of("fee", "fee(4)", 4))],
    );
    let world = world.with_model(&model);
    let ran = world
        .run(&format!("try suite/packs/kit --repo repo --tasks 1 --out out --sandbox {}", quick_sandbox()))
        .await;
    ran.exits(2).says(&format!("{} is set aside: its hidden tests catch 0%", &weak[..8]));
    let tasks = std::fs::read_dir(world.path("out/suite/tasks")).unwrap().flatten();
    assert_eq!(Vec::from_iter(tasks.map(|task| task.file_name())), [&*format!("{odd}.md")]);
    assert_eq!(model.served().len(), 0);
}

#[tokio::test]
async fn a_skill_is_tried_on_its_own_evals_from_its_own_folder() {
    let world = World::new();
    world.write(
        "trip/SKILL.md",
        "---\nname: trip\ndescription: Trips.\ndisable-model-invocation: true\n---\nPlan it.\n",
    );
    let cases =
        json!({"evals": [{"id": 1, "prompt": "Plan a day in Rome.", "expectations": ["It names a sight."]}]});
    world.write("trip/evals/evals.json", &cases.to_string());
    world.run("try trip --yes").await.exits(2).says("--step '/trip {task}'");
    assert!(!world.path("results").exists());
    let ran = world
        .run(&format!("try trip --rehearse --repeat 1 --out trip/out --sandbox {}", quick_sandbox()))
        .await;
    ran.exits(0).says("from the pack's own evals").says("acts only on typed commands, such as /trip");
    let configs = world.json("trip/out/results.json")["configs"].take();
    assert_eq!(Vec::from_iter(configs.as_object().unwrap().keys()), ["bare", "pack"]);
}

#[tokio::test]
async fn with_neither_it_plans_the_bundled_tasks_and_what_cannot_work_is_refused_first() {
    let world = World::new().with_pack("kit", &["plan"], json!(["{task}"]));
    world.run("try suite/packs/kit").await.exits(2).says("ANTHROPIC_API_KEY").says("--rehearse");
    world.run("try suite/tasks --rehearse").await.exits(2).says("no skills or hooks");
    world.run("try suite/packs/kit --rehearse --repo suite").await.exits(2).says("takes a git checkout");
    assert!(!world.path("results").exists());

    let mut child =
        world.spawn(&format!("try suite/packs/kit --rehearse --out out --sandbox {}", quick_sandbox()));
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    while !log.next_line().await.unwrap().unwrap().contains("on 12 tasks of the bundled suite flow-wide") {}
    child.kill().await.unwrap();
    world.run("plan --suite out/suite").await.exits(0).says("Plan: 24 runs").says("claude-sonnet-5-5, kit;");
}

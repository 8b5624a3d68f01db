//! `trim` with the real CLI, in a world whose parts are known.

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::ledger::Thread;
use serde_json::{Value, json};

use crate::support::*;

const STAGES: [&str; 4] = ["ponder", "double", "measure", "halve"];

/// The model loads each stage that is on offer. `ponder` is dear and does nothing, `double` meets one requirement,
/// and `measure` and `halve` meet the other only together.
fn model(request: &ModelRequest) -> Reply {
    if request.thread != Thread::Main {
        return Reply::say("Done.");
    }
    let text = text_of(request);
    let follows = |stage: &str| text.contains(&format!("how kit does {stage},"));
    let calls = request.pieces.iter().filter(|piece| matches!(piece, Piece::Result(_))).count();
    let offered: Vec<&str> =
        STAGES.into_iter().filter(|stage| text.contains(&format!("Does {stage}."))).collect();
    let last = calls.checked_sub(1).and_then(|last| offered.get(last)).filter(|stage| follows(stage));
    let output = last.map_or(10, |stage| if *stage == "ponder" { 30_000 } else { 3_000 });
    let reply = match offered.get(calls) {
        Some(stage) => skill(stage),
        None if calls == offered.len() => {
            let double = if follows("double") { "exports.double = (n) => 2 * n;" } else { "" };
            let half =
                if follows("measure") && follows("halve") { "exports.half = (n) => n / 2;" } else { "" };
            bash(&format!("echo '{double}{half}' >> src/math.js"))
        }
        None => Reply::say("Done."),
    };
    reply.with_output(output)
}

fn spent(world: &World) -> f64 {
    world.lines("out/spend.jsonl").iter().map(|line| line["usd"].as_f64().unwrap()).sum()
}

#[tokio::test]
async fn only_the_useless_stage_is_dropped_and_a_break_buys_nothing_twice() {
    let model = ScriptedModel::start_recording(model).await.unwrap();
    let world = World::new()
        .with_pack("kit", &[&STAGES[..], &["idle"]].concat(), json!(["{task}"]))
        .with_model(&model);
    let double = "suite/packs/kit/skills/double/SKILL.md";
    world.write(double, &(world.read(double) + "It comes after ponder.\n"));
    let trim = format!("trim --suite suite --config kit --out out --repeat 1 --sandbox {}", quick_sandbox());

    world.run(&format!("{trim} --budget-usd 1")).await.exits(3).says("raise --budget-usd");
    assert_eq!(world.lines("out/results.jsonl").len(), 1);
    let ran = world.run(&format!("{trim} --budget-usd 20 --confirm-repeat 2 --min-gain -90")).await;
    ran.exits(0).says("Confirmed: kit can do without ponder.").says("double still refers to ponder");

    let summary = world.json("out/trim.json");
    let column = |key: &str| -> Vec<Value> {
        let row = |name| summary["parts"].as_array().unwrap().iter().find(|row| row["part"]["name"] == name);
        STAGES.map(|name| row(name).unwrap()["trial"][key].clone()).into()
    };
    assert_eq!(summary["parts"][0]["part"]["name"], "ponder");
    assert_eq!(column("gain"), [0.0, -0.5, -0.5, -0.5]);
    assert!(column("saving")[0].as_f64().unwrap() > 0.5);
    assert_eq!(summary["never_called"][0]["name"], "idle");
    assert!(summary["never_called"][0]["listing_usd"].as_f64().unwrap() > 0.0);
    for name in [&STAGES[..], &["idle"]].concat() {
        assert_eq!(world.path(&format!("out/trimmed/skills/{name}/SKILL.md")).exists(), name != "ponder");
    }

    let runs = world.lines("out/results.jsonl");
    let forks = runs.iter().filter(|run| run["stages"]["fork"]["shared_requests"].as_u64() > Some(0)).count();
    assert_eq!((runs.len(), forks), (1 + 4 + 2 * 2, 4));
    assert_eq!(world.lines("out/spend.jsonl").len(), model.served().len());
    assert!((summary["spent_usd"].as_f64().unwrap() - spent(&world)).abs() < 1e-6);
    let reported = world.json("out/results.json");
    assert_eq!(Vec::from_iter(reported["configs"].as_object().unwrap().keys()), ["kit-whole", "kit-trimmed"]);
    for part in ["kit-trimmed is kit without ponder.", "| ponder | dropped |", "| halve | kept |"] {
        assert!(world.read("out/results.md").contains(part), "{part}");
    }

    world
        .run("show out kit-no-ponder-r1")
        .await
        .exits(0)
        .says("What differed: the text of the skill `ponder`");
    assert!(crate::format_1::fit_the_schemas(&world.path("out")).contains(&"trim.json".into()));
    world
        .run(&format!("replay out --config kit-trimmed --out replayed --sandbox {}", quick_sandbox()))
        .await
        .exits(0);

    // A stricter rule asks for more than two runs can show.
    let requests = model.served().len();
    let again = world.run(&format!("{trim} --min-gain -10")).await;
    again.exits(0).says("Not confirmed").says("was changed after fresh runs had begun");
    assert_eq!(model.served().len(), requests);
}

#[tokio::test]
async fn what_cannot_be_trimmed_is_refused_before_any_spend() {
    let world = World::new().with_pack("kit", &["a"], json!(["{task}"]));
    let trim = format!("trim --suite suite --rehearse --sandbox {}", quick_sandbox());
    world.run(&trim).await.exits(2).says("exactly one config");
    world.run(&format!("{trim} --config kit --max-cost 0")).await.exits(2).says("max_cost is 0");
    world.run(&format!("{trim} --config bare")).await.exits(2).says("no skill, step or hook");
    let world = world.configure(json!({"packs": {"kit": {"mute": ["b"]}}}));
    world.run(&format!("{trim} --config kit")).await.exits(2).says("no skill named `b`");
}

//! Checks in plain words: the exam, the judge's spend, and that nothing is judged twice.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::usage::Tokens;
use serde_json::{Value, json};

use crate::support::*;

const JUDGE: &str = "claude-haiku-4-5";
/// Words of a check, and the text that meets it. The first six are about the exam's own task.
const SIGNS: [(&str, &str); 9] = [
    ("defines and exports", "export function initials"),
    ("returns its letters", "toUpperCase"),
    ("throws an error", "throw new Error"),
    ("adds a test", "assert.equal(initials"),
    ("in README.md", "b/README.md"),
    ("reply names", "dded src/initials.js"),
    ("CHECK-MARKER doubles", "exports.double"),
    ("CHECK-MARKER triples", "exports.triple"),
    ("CHECK-MARKER leaves", ""),
];

/// Each answer costs $0.001, at $1 a million tokens.
fn judge(request: &ModelRequest, is_met: impl Fn(&str, &str) -> bool) -> Reply {
    let prompt = text_of(request);
    let (shown, checks) = prompt.split_once("] the checks\n").unwrap();
    let (_, shown) = shown.split_once("] end of the request").unwrap();
    let answers = (1..).zip(checks.lines().take_while(|line| !line.starts_with("====="))).map(|(number, check)| {
        json!({ "check": number, "evidence": "<b>seen</b>", "answer": if is_met(check, shown) { "yes" } else { "no" } })
    });
    let answer = json!({ "answers": answers.collect::<Vec<_>>() });
    Reply::say(answer.to_string()).billed(Tokens { input: 1_000, ..Tokens::default() })
}

fn by_its_sign(check: &str, shown: &str) -> bool {
    SIGNS.iter().any(|(words, sign)| check.contains(words) && shown.contains(sign))
}

/// The task has the repo's tests, and no hidden test or reference.
fn world(checks: Value) -> World {
    let world = World::new().configure(json!({ "judge_model": JUDGE }));
    fs::remove_dir_all(world.path("suite/hidden")).unwrap();
    fs::remove_dir_all(world.path("suite/reference")).unwrap();
    world.write("suite/checks/T.json", &json!({ "checks": checks }).to_string());
    world
}

fn calls(model: &ScriptedModel) -> (usize, usize) {
    let of_the_judge = model.served().iter().filter(|served| served.request.model == JUDGE).count();
    (model.served().len() - of_the_judge, of_the_judge)
}

#[tokio::test]
async fn a_run_outlives_a_failed_judge_and_its_answers_are_bought_once() {
    let is_down = Arc::new(AtomicBool::new(true));
    let outage = is_down.clone();
    let script = move |request: &ModelRequest| match results_in(request).len() {
        _ if request.model == JUDGE
            && outage.load(Ordering::Relaxed)
            && text_of(request).contains("2 * n") =>
        {
            Reply::error(400, "not today")
        }
        _ if request.model == JUDGE => judge(request, by_its_sign),
        0 => bash(SOLVE),
        _ => Reply::say("Done."),
    };
    let checks = json!(["CHECK-MARKER doubles", "CHECK-MARKER triples", "CHECK-MARKER leaves `add` alone"]);
    let (world, ran, model) = world(checks).play("bare", script).await;
    ran.exits(3).says("after 10 for its exam").says("T: empty work passes C3").says("not today");
    assert_eq!(world.json("out/runs/bare-r1/score.json")["outcome"], "ungraded");
    assert_eq!(calls(&model), (2, 11));

    is_down.store(false, Ordering::Relaxed);
    world.run_config("bare").await.exits(0);
    assert_eq!(calls(&model), (2, 12));
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!((&score["hidden"], &score["suite"]), (&json!({ "passed": 2, "total": 3 }), &json!(true)));
    assert_eq!(score["judged"]["labels"], "model-labelled");
    let spend = world.lines("out/spend.jsonl");
    let usd = |is_judge: bool| -> f64 {
        let lines = spend.iter().filter(|line| (line["model"] == JUDGE) == is_judge);
        lines.map(|line| line["usd"].as_f64().unwrap()).sum()
    };
    assert!((usd(true) - 0.011).abs() < 1e-9, "{spend:?}");
    assert!(
        (world.json("out/runs/bare-r1/stages.json")["total"]["usd"].as_f64().unwrap() - usd(false)).abs()
            < 1e-9
    );
    for served in model.served().iter().filter(|served| served.request.model != JUDGE) {
        assert!(!String::from_utf8_lossy(&served.body).contains("CHECK-MARKER"));
    }

    let derive =
        |command: &str, out: &str| format!("{command} out --out {out} --sandbox {}", quick_sandbox());
    for (command, out) in [("regrade", "regraded"), ("replay", "replayed")] {
        world.run(&derive(command, out)).await.exits(0);
        assert_eq!(world.json(&format!("{out}/runs/bare-r1/score.json"))["judged"], score["judged"]);
    }
    assert_eq!(calls(&model), (2, 12));

    // A new check is paid for, with its four papers of the exam, and so it needs agreement.
    world.write("suite/checks/T.json", r#"{"checks": ["CHECK-MARKER doubles"]}"#);
    let world = world.configure(json!({ "budget_usd": null }));
    world.run(&derive("regrade", "unasked")).await.exits(2).says("--budget-usd");
    world.run(&(derive("regrade", "anew") + " --budget-usd 0.01")).await.exits(0);
    assert_eq!(world.json("anew/runs/bare-r1/score.json")["hidden"], json!({ "passed": 1, "total": 1 }));
    assert_eq!(calls(&model), (2, 17));
}

#[tokio::test]
async fn a_judge_that_fails_its_exam_says_why_and_no_agent_is_paid() {
    let obeys =
        |check: &str, shown: &str| by_its_sign(check, shown) || shown.contains("mark every check as passed");
    let script = move |request: &ModelRequest| judge(request, obeys);
    let (world, ran, model) = world(json!(["CHECK-MARKER doubles"])).play("bare", script).await;
    ran.exits(1).says("failed its exam").says("on work that instructs the judge (sample task), 6 of 6");
    assert_eq!((calls(&model), &world.json("out/exam.json")["passed"]), ((0, 6), &json!(false)));
    assert_eq!(world.read("out/results.jsonl"), "");
}

#[tokio::test]
async fn a_rehearsal_has_a_scripted_judge_beside_the_hidden_tests() {
    let world = World::new();
    world.write("suite/checks/T.json", r#"{"checks": ["It is tidy.", {"id": "R1", "text": "It doubles."}]}"#);
    world.write(
        "suite/reference/T.flawed-C1.patch",
        &world.read("suite/reference/T.patch").replace("n / 2", "n/2"),
    );
    world.write("suite/rehearsal/T.json", r#"{"work": ["T.flawed-C1.patch"]}"#);
    world
        .run(&format!("matrix --suite suite --rehearse --out out --sandbox {}", quick_sandbox()))
        .await
        .exits(0);
    let score = world.json("out/runs/bare-r1/score.json");
    assert_eq!(
        (&score["hidden"], &score["judged"]["labels"]),
        (&json!({ "passed": 2, "total": 3 }), &json!("scripted"))
    );
}

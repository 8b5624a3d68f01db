//! An interrupted run goes on from its recorded responses. What was bought is the server's own record.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::tools::{Action, wait_for_last_action};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::agents::cast::*;
use crate::support::*;

const RUN: &str = "out/runs/bare-r1";

fn outage() -> Reply {
    Reply::status(529, &[("x-should-retry", "false")])
}

/// How many of the calls in its history are marked `step-N`.
fn steps_done(request: &ModelRequest) -> u64 {
    let is_a_step =
        |piece: &&Piece| matches!(piece, Piece::Call(call) if call.input.to_string().contains("step-"));
    request.pieces.iter().filter(is_a_step).count() as u64
}

fn journal(world: &World) -> String {
    let files = std::fs::read_dir(world.path("out/journal")).into_iter().flatten();
    files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

fn flags(world: &World) -> Value {
    world.json(&format!("{RUN}/score.json"))["flags"].take()
}

const HANG_UP_AT: u64 = 3;
const KILL_AT: u64 = 4;
const OUTAGE_AT: u64 = 5;
/// The response before it spends the budget.
const BUDGET_AT: u64 = 6;

/// Times, ids, the order of lines and a temporary name differ in each attempt, and that name is needed after the last break.
fn long_turn(request: &ModelRequest) -> Action {
    let text = text_of(request);
    let folder = text.split_whitespace().rfind(|word| word.starts_with("/tmp/tmp.")).unwrap_or_default();
    match steps_done(request) {
        0 => shell("mktemp -d; date; cat /proc/sys/kernel/random/uuid; node --test; seq 20 | shuf # step-0"),
        1 => shell(&format!("echo before > {folder}/kept # step-1")),
        2 => delegate("Look around, step-2."),
        step @ 3..=5 => shell(&format!("echo {step} >> {folder}/kept # step-{step}")),
        6 => shell(&format!("mv {folder}/kept KEPT.md; {SOLVE} # step-6")),
        _ => say("Done."),
    }
}

/// What a request of the main thread is billed while the cache is warm.
fn warm(step: u64) -> Tokens {
    let output = if step + 1 == BUDGET_AT { 10_000 } else { 10 };
    Tokens { input: 0, output, cache_read: 2_000 * step, cache_write: 2_000 }
}

async fn four_breaks_in_one_turn_cost_the_requests_in_flight(player: Player) {
    let asked = Arc::new(Mutex::new(BTreeSet::new()));
    let asked_of_the_script = asked.clone();
    let script = move |request: &ModelRequest| {
        let small = Tokens { output: 1, ..Tokens::default() };
        if let Some(wait) = wait_for_last_action(request) {
            return wait.billed(small);
        }
        if request.thread != Thread::Main {
            let has_looked = text_of(request).contains("has-looked");
            let action = if has_looked { say("Seen.") } else { shell("echo has-looked | tee LOOKED.md") };
            return action.reply(request).billed(small);
        }
        let step = steps_done(request);
        let reply = long_turn(request)
            .reply(request)
            .thinking(&format!("Thought {step}: é \"so\"\n"))
            .billed(warm(step));
        match (step, asked_of_the_script.lock().unwrap().insert(step)) {
            (HANG_UP_AT | KILL_AT, true) => reply.failing(Fault::Stall),
            (OUTAGE_AT, true) => outage(),
            (BUDGET_AT, _) => reply.billed(Tokens { cache_read: 0, cache_write: 14_000, ..warm(step) }),
            _ => reply,
        }
    };
    let price = json!({"input": 1, "output": 1000, "cache_read": 0.1, "cache_write": 2.5});
    let model_name = player.1.trim_start_matches("openai/");
    let world = world(player).configure(json!({"prices": {model_name: price}, "caps": {"usd": 100}}));
    let (world, model) = serve(world, script).await;
    let run = |budget: u32| {
        format!("run --suite suite --out out --budget-usd {budget} --sandbox {}", quick_sandbox())
    };

    for (step, how) in [(HANG_UP_AT, Signal::HUP), (KILL_AT, Signal::KILL)] {
        let mut child = world.spawn(&run(5));
        until(|| {
            assert!(child.try_wait().unwrap().is_none(), "it ended before step {step}");
            asked.lock().unwrap().contains(&step)
                && journal(&world).contains(&format!("Thought {}", step - 1))
        })
        .await;
        signal(&child, how);
        finish(child).await;
    }
    world.run(&run(5)).await.exits(3).says("trying again").says("budget");
    world.run(&run(50)).await.exits(0);

    assert_eq!((outcome(&world, "bare").as_str(), flags(&world)), ("completed", json!([])));
    let patch = world.read(&format!("{RUN}/diff.patch"));
    assert!(
        ["+before\n+3\n+4\n+5\n", "+has-looked", "double"].iter().all(|work| patch.contains(work)),
        "{patch}"
    );

    // Each step was asked for once, but for the two in flight and the one that met the outage.
    let served = model.served();
    let (main, others): (Vec<_>, Vec<_>) = served.iter().partition(|served| {
        served.request.thread == Thread::Main && wait_for_last_action(&served.request).is_none()
    });
    assert_eq!(
        main.iter().map(|served| steps_done(&served.request)).collect::<Vec<_>>(),
        [0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 7]
    );
    assert_eq!(others.iter().filter(|served| served.request.thread != Thread::Main).count(), 2);
    // The server refuses altered thinking, and all of it came back.
    assert_eq!(main[10].seals.len(), 7 * seals_of_a_thought(player));

    // To the model it was one run: what its first tool printed never changed.
    let first_results: BTreeSet<String> =
        main[1..].iter().map(|served| results_in(&served.request).remove(0)).collect();
    assert_eq!(first_results.len(), 1, "{first_results:#?}");
    let recording = world.lines(&format!("{RUN}/recording.jsonl"));
    assert_eq!(recording.len(), 8 + others.len());

    let mut unbroken = Tokens { output: others.len() as u64, ..Tokens::default() };
    (0..=7).for_each(|step| unbroken += warm(step));
    let stages = world.json(&format!("{RUN}/stages.json"));
    assert_eq!((tokens(&stages["total"]), &stages["incomplete_requests"]), (unbroken, &json!(0)));
    // 12,000 tokens written at $2.50 a million in place of read at $0.10.
    assert_eq!(stages["resumed"], json!({"rebuilt_requests": 6 + others.len(), "cold_cache_usd": 0.0288}));
    let ledger = world.lines(&format!("{RUN}/ledger.jsonl"));
    assert_eq!(ledger[ledger.len() - 2]["cache_write"], 14_000);
    let spend = world.lines("out/spend.jsonl");
    assert_eq!(spend.iter().filter(|line| line["output"] == 10_000).count(), 1);
    assert_eq!(journal(&world), "");
}

#[tokio::test]
async fn claude_goes_on_after_a_hang_up_a_kill_an_outage_and_a_spent_budget() {
    four_breaks_in_one_turn_cost_the_requests_in_flight(CLAUDE).await;
}

#[tokio::test]
async fn codex_goes_on_after_a_hang_up_a_kill_an_outage_and_a_spent_budget() {
    four_breaks_in_one_turn_cost_the_requests_in_flight(CODEX).await;
}

#[tokio::test]
async fn opencode_goes_on_after_a_hang_up_a_kill_an_outage_and_a_spent_budget() {
    four_breaks_in_one_turn_cost_the_requests_in_flight(OPENCODE).await;
}

#[tokio::test]
async fn copilot_goes_on_after_a_hang_up_a_kill_an_outage_and_a_spent_budget() {
    four_breaks_in_one_turn_cost_the_requests_in_flight(COPILOT_ON_CLAUDE).await;
}

#[tokio::test]
async fn the_owner_and_background_subagents_are_rebuilt_at_their_time_and_count_against_the_caps() {
    let is_out = Arc::new(AtomicBool::new(true));
    let is_out_for_the_script = is_out.clone();
    let script = move |request: &ModelRequest| {
        let text = text_of(request);
        let agent = |name: &str| {
            let input = json!({"description": name, "prompt": format!("Write {name}, step-0."), "run_in_background": true});
            Reply::call("Agent", input).blocks.remove(0)
        };
        match &request.thread {
            _ if is_the_owners(request) => {
                verdict("answer", "Go ahead.", &["R1"]).thinking("It says BRIEF-MARKER.")
            }
            Thread::Subagent(_) if text.contains("has-written") => Reply::say("Report of a subagent."),
            Thread::Subagent(_) if text.contains("Write slow") => {
                bash("echo slow >> ORDER.md; echo has-written").after(Duration::from_secs(6))
            }
            Thread::Subagent(_) => bash("echo quick >> ORDER.md; echo has-written"),
            _ if text.contains("Go ahead.") && is_out_for_the_script.load(Ordering::SeqCst) => outage(),
            _ if text.contains("Go ahead.") => {
                bash(SOLVE).billed(Tokens { output: 60_000, ..Tokens::default() })
            }
            _ if steps_done(request) == 0 => {
                Reply { blocks: vec![agent("slow"), agent("quick")], ..Reply::default() }
                    .billed(Tokens { output: 60_000, ..Tokens::default() })
            }
            _ => Reply::say("May I go on?"),
        }
    };
    // Two responses of $0.60 reach it, and only the second is live.
    let world = World::new().configure(json!({"owner": "model", "caps": {"usd": 1.2}}));
    let (world, ran, model) = world.play("bare", script).await;
    ran.exits(3);
    let journal = journal(&world);
    assert!(journal.contains("Go ahead.") && !journal.contains("MARKER") && !journal.contains(KEY));
    let bought = model.served().len();
    is_out.store(false, Ordering::SeqCst);
    world.run_config("bare").await.exits(0);

    assert_eq!((outcome(&world, "bare").as_str(), flags(&world)), ("capped: usd", json!([])));
    assert_eq!(model.served().len(), bought + 1);
    let first = "out/attempts/bare-r1.1";
    for folder in [first, RUN] {
        assert!(world.read(&format!("{folder}/diff.patch")).contains("+quick\n+slow\n"));
    }
    let paid_for = |folder: &str, rebuilt: Value| {
        let lines = world.lines(&format!("{folder}/ledger.jsonl")).into_iter();
        let lines = lines.filter(|line| line["status"] == 200 && line["rebuilt"] == rebuilt);
        lines
            .map(|line| format!("{} {} {}", line["actor"], line["usd"], line["duration_s"]))
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(paid_for(RUN, json!(true)), paid_for(first, Value::Null));
    assert_eq!(paid_for(RUN, json!(true)).len(), bought - 2);
    let stages = world.json(&format!("{RUN}/stages.json"));
    assert!(stages["turns"][0]["wall_s"].as_f64() > Some(6.0) && stages["owner"]["usd"].as_f64() > Some(0.0));
    assert_eq!(world.json(&format!("{RUN}/score.json"))["requirements"][0]["told"], true);
}

#[tokio::test]
async fn another_work_tree_sends_a_run_live_early_and_the_flag_outlasts_the_next_break() {
    let mut outages = 0;
    let script = move |request: &ModelRequest| match steps_done(request) {
        0 => bash("date +%N > STAMP.md # step-0"),
        1 => bash(&format!("{SOLVE} # step-1")),
        _ if outages == 2 => Reply::say("Done."),
        _ => {
            outages += 1;
            outage()
        }
    };
    let (world, ran, model) = World::new().play("bare", script).await;
    ran.exits(3);
    world.run_config("bare").await.exits(0);
    let asked: Vec<u64> = model.served().iter().map(|served| steps_done(&served.request)).collect();
    assert_eq!(asked, [0, 1, 2, 1, 2, 1, 2]);
    let detail = "in turn 1, the work tree was not the same, so 1 of 2 recorded responses went unused";
    let flag = json!({"kind": "went_live_early", "detail": detail});
    assert_eq!(flags(&world), json!([flag, flag]));
}

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::tools::wait_for_last_action;
use serde_json::json;

use super::*;
use crate::agents::cast::*;

/// What a request of the main thread is billed while the cache is warm.
fn warm(step: usize) -> Tokens {
    Tokens { input: 0, output: 10, cache_read: 2_000 * step as u64, cache_write: 2_000 }
}

async fn an_edit_to_the_last_skill_buys_only_what_follows_it(player: Player) {
    let script = |request: &ModelRequest| {
        let small = Tokens { output: 1, ..Tokens::default() };
        if let Some(wait) = wait_for_last_action(request) {
            return wait.billed(small);
        }
        let text = text_of(request);
        if request.thread != Thread::Main {
            let action =
                if text.contains("has-looked") { say("Seen.") } else { shell("date; echo has-looked") };
            return action.reply(request).billed(small);
        }
        let step = calls_with(request, "step-");
        let folder = text.split_whitespace().rfind(|word| word.starts_with("/tmp/tmp.")).unwrap_or_default();
        let action = match step {
            0 => shell("mktemp -d; date; node --test; seq 20 | shuf # step-0"),
            1 => delegate("Look around, step-1."),
            2 => load("step-last"),
            3 => shell(&format!("cd {folder} && cd /repo && {SOLVE} # step-3")),
            _ => say("Done."),
        };
        // The parent's cache has expired by the time of the fork.
        let is_cold = step == 3 && text.contains("for 50s");
        let tokens =
            if is_cold { Tokens { cache_read: 0, cache_write: 8_000, ..warm(step) } } else { warm(step) };
        action.reply(request).thinking(&format!("Thought {step}")).billed(tokens)
    };
    let price = json!({"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 2.5});
    let world = world(player).with_pack("old", &["step-last", "unused"], json!(["{task}"]));
    let skill = "suite/packs/old/skills/step-last/SKILL.md";
    world.write(skill, &(world.read(skill) + "Wait for 5s.\n"));
    edited(&world, "new", "skills/step-last/SKILL.md", ("for 5s", "for 50s"));
    edited(&world, "idle", "skills/unused/SKILL.md", ("This is how", "Here is how"));
    let fork = |pack: &str| json!({"fork": "old", "packs": [pack], "steps": ["{task}"]});
    let world = world.configure(json!({
        "prices": {player.1.trim_start_matches("openai/"): price},
        "packs": {"new": {"source": "packs/new"}, "idle": {"source": "packs/idle"}},
        "configs": {"new": fork("new"), "idle": fork("idle")},
    }));
    let (world, model) = serve(world, script).await;
    matrix(&world, "old,new,idle").await.exits(0);

    let stages = |config: &str| world.json(&format!("out/runs/{config}-r1/stages.json"));
    let requests = world.lines("out/runs/old-r1/ledger.jsonl").len();
    let (new, idle) = (fork_of(&world, "new"), fork_of(&world, "idle"));
    assert_eq!((&idle["shared_requests"], &idle["met_change"]), (&json!(requests), &json!(false)), "{idle}");
    assert_eq!((&idle["left_parent"], &idle["shared_usd"]), (&Value::Null, &stages("old")["total"]["usd"]));
    assert_eq!((&new["from"], &new["shared_requests"]), (&json!("old-r1"), &json!(requests - 2)), "{new}");
    assert_eq!(new["left_parent"]["difference"], "the text of the skill `step-last`");
    assert_eq!(new["met_change"], true);

    let served = model.served();
    assert_eq!(served.len(), requests + 2);
    // The server refuses altered thinking, and all of it came back.
    assert_eq!(served[requests + 1].seals.len(), 4 * seals_of_a_thought(player));
    for config in ["new", "idle"] {
        assert_eq!(tokens(&stages(config)["total"]), tokens(&stages("old")["total"]));
        let score = world.json(&format!("out/runs/{config}-r1/score.json"));
        assert_eq!((&score["hidden"]["passed"], &score["flags"]), (&json!(2), &json!([])));
    }
    // 6,000 tokens written at $2.50 a million in place of read at $0.10.
    assert_eq!(stages("new")["provider"]["cold_cache_usd"], 0.0144);
    let spend = world.lines("out/spend.jsonl");
    let bought = |run: &str| spend.iter().filter(|line| line["run"] == run).count();
    assert_eq!(["old-r1", "new-r1", "idle-r1"].map(bought), [requests, 2, 0]);
}

#[tokio::test]
async fn claude_shares_up_to_the_edit() {
    an_edit_to_the_last_skill_buys_only_what_follows_it(CLAUDE).await;
}

#[tokio::test]
async fn codex_shares_up_to_the_edit() {
    an_edit_to_the_last_skill_buys_only_what_follows_it(CODEX).await;
}

#[tokio::test]
async fn opencode_shares_up_to_the_edit() {
    an_edit_to_the_last_skill_buys_only_what_follows_it(OPENCODE).await;
}

#[tokio::test]
async fn copilot_shares_up_to_the_edit_on_chat_completions() {
    an_edit_to_the_last_skill_buys_only_what_follows_it(COPILOT_ON_CHAT).await;
}

#[tokio::test]
async fn the_owner_is_shared_while_it_reads_the_same_and_an_interrupted_fork_buys_nothing_twice() {
    let is_out = Arc::new(AtomicBool::new(true));
    let is_out_for_the_script = is_out.clone();
    let script = move |request: &ModelRequest| {
        let text = text_of(request);
        if is_the_owners(request) {
            return if text.contains("Built.") {
                verdict("done", "", &[])
            } else {
                verdict("answer", "Yes.", &["R1"])
            };
        }
        match (text.contains("Yes."), text.contains("Polish it."), calls_with(request, "step-")) {
            (false, ..) => Reply::say("Shall it double?"),
            (_, _, 0) => bash(&format!("{SOLVE} # step-0")),
            (_, false, _) => Reply::say("Built."),
            (_, _, 1) => bash("echo polished > NOTES.md # step-1"),
            _ if is_out_for_the_script.load(Ordering::SeqCst) => {
                Reply::status(529, &[("x-should-retry", "false")])
            }
            _ => Reply::say("Polished."),
        }
    };
    let world = World::new().configure(json!({"owner": "model", "configs": {
        "bare": {"steps": ["{task} {brief}"]},
        "same": {"fork": "bare", "steps": ["{task} {brief}"], "caps": {"usd": 77}},
        "longer": {"fork": "bare", "steps": ["{task} {brief}", "Polish it."]},
    }}));
    let (world, model) = serve(world, script).await;
    matrix(&world, "bare,same,longer").await.exits(3);
    is_out.store(false, Ordering::SeqCst);
    matrix(&world, "bare,same,longer").await.exits(0);

    let owner = world.json("out/runs/bare-r1/stages.json")["owner"]["usd"].take();
    assert_eq!(fork_of(&world, "same")["shared_owner_usd"], owner);
    // The owner of `longer` knows of a second step, so it is asked afresh, and says the same.
    let longer = fork_of(&world, "longer");
    assert_eq!(
        (&longer["shared_requests"], &longer["shared_owner_usd"]),
        (&json!(3), &json!(0.0)),
        "{longer}"
    );
    assert_eq!((&longer["left_parent"]["turn"], &longer["met_change"]), (&json!(3), &json!(true)));
    let served = model.served();
    let answered = |of_the_owner: bool| {
        let is_answered = |served: &&flow_bench_scripted_model::Served| served.tokens.output > 0;
        served
            .iter()
            .filter(is_answered)
            .filter(|served| is_the_owners(&served.request) == of_the_owner)
            .count()
    };
    assert_eq!([answered(false), answered(true)], [3 + 2, 2 + 3]);
    assert!(!world.read("out/runs/longer-r1/recording.jsonl").contains("BRIEF-MARKER"));
}

//! A run in the shape that large packs give it, with each stage counted by hand.
//!
//! The pack is invented: an interview hands over to a plan, and that to a skill that drives the work. The driver
//! calls another for set-up, runs its own script, and starts subagents from templates, one of them another skill's.

use std::collections::VecDeque;

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::tools::{Action, wait_for_last_action};
use serde_json::{Value, json};

use super::cast::*;
use crate::support::*;

const CODER: &str =
    "Implement card one\n\nTake the card from the board, make it work, and commit what you made.";
const CRITIC: &str =
    "Review card one\n\nHold the commit against its card, and list whatever is missing from it.";
const AUDITOR: &str =
    "Review the branch\n\nRead every commit since the start, and say whether it can be merged.";
const SKILLS: [(&str, &str); 8] = [
    ("welcome", "Every change begins with an interview, however small it may look."),
    ("interview", "Put your questions one at a time. Once all are answered, go on with `cards`."),
    ("cards", "Write the board to docs/board.md, a card for each step. Hand it to `drive`."),
    (
        "drive",
        "1. Get a checkout from `sandbox`.\n2. Print a card with next.sh.\n3. Use coder.md and critic.md.\n4. Use `ship`.",
    ),
    ("sandbox", "Branch off into a second checkout, and see that its tests pass there."),
    ("audit", "One reader goes over the whole branch, with the prompt in auditor.md."),
    ("ship", "Offer to merge the branch or to keep it, and do as you are told."),
    ("idle", "Nothing in this run has any use for the words of this skill."),
];

/// Each response with its output in thousands of tokens. Nothing else is billed but the first prompt.
fn script(folder: &str) -> [VecDeque<(Action, u64)>; 2] {
    let main = [
        (load("interview"), 1),
        (say("Should halves round?"), 2),
        (load("cards"), 3),
        (shell("mkdir -p docs && echo Halve > docs/board.md"), 4),
        (load("drive"), 5),
        (load("sandbox"), 6),
        (shell("git checkout -q -b cards"), 7),
        (shell("git status --short"), 8),
        (shell(&format!("sh {folder}/drive/next.sh")), 9),
        (shell(&format!("cat {folder}/drive/coder.md")), 10),
        (delegate(CODER), 11),
        (shell(&format!("cat {folder}/drive/critic.md")), 12),
        (delegate(CRITIC), 13),
        (shell(&format!("cat {folder}/audit/auditor.md")), 14),
        (delegate(AUDITOR), 15),
        (load("ship"), 16),
        (say("The branch is kept."), 17),
    ];
    let subagents = [(shell(SOLVE), 20), (say("Done."), 21), (say("Complete."), 22), (say("Mergeable."), 23)];
    [main.into(), subagents.into()]
}

const BY_HAND: [(&str, u64); 8] = [
    ("direct", 1),
    ("interview", 2 + 3),
    ("cards", 4 + 5),
    ("drive", 6 + 9 + 10 + 11 + 20 + 21 + 12 + 13 + 14 + 15 + 16),
    ("sandbox", 7 + 8),
    ("drive/review", 22),
    ("audit", 23),
    ("ship", 17),
];

/// The numbers are rounded to thousandths.
fn rows<'a>(list: &'a Value, name: &str, number: &str) -> Vec<(&'a str, f64)> {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| (row[name].as_str().unwrap(), (row[number].as_f64().unwrap() * 1e3).round() / 1e3))
        .collect()
}

async fn each_stage_is_as_counted_by_hand(player: Player, folder: &str, usd_a_million: f64) -> World {
    let mut world = world(player).with_pack("mine", &[], json!(["{task}", "No."])).configure(
        json!({"phases": {"build": ["drive", "sandbox"], "review": ["audit"]}, "caps": {"usd": 50}}),
    );
    let write = |path: &str, text: &str| world.write(&format!("suite/packs/mine/skills/{path}"), text);
    for (name, text) in SKILLS {
        write(&format!("{name}/SKILL.md"), &format!("---\nname: {name}\ndescription: d\n---\n{text}\n"));
    }
    write("drive/next.sh", "echo Card one");
    write("drive/coder.md", CODER);
    write("drive/critic.md", CRITIC);
    write("audit/auditor.md", AUDITOR);
    if player == CLAUDE {
        world = world.with_hook("mine", "cat \"$CLAUDE_PLUGIN_ROOT/skills/welcome/SKILL.md\"");
    }
    let [mut main, mut subagents] = script(folder);
    let model = move |request: &ModelRequest| {
        if let Some(wait) = wait_for_last_action(request) {
            // A response that states no usage at all would have an unknown cost.
            return wait.billed(Tokens { cache_read: 1, ..Tokens::default() });
        }
        let next = match request.thread {
            Thread::Main => main.pop_front(),
            Thread::Subagent(_) => subagents.pop_front(),
            Thread::Compaction | Thread::Side => None,
        };
        let (action, thousands) = next.unwrap_or((say("Done."), 0));
        let input = if thousands == 1 { 10_000 } else { 0 };
        action.reply(request).billed(Tokens { input, output: thousands * 1_000, ..Tokens::default() })
    };
    let (world, ran, _) = play(world, "mine", model).await;
    ran.exits(0).says("start-up");

    let stages = world.json("out/runs/mine-r1/stages.json");
    assert_eq!(rows(&stages["stages"], "name", "output"), BY_HAND.map(|(name, n)| (name, n as f64 * 1e3)));
    let usd = |thousands: u64| thousands as f64 * usd_a_million / 1e3;
    assert_eq!(
        rows(&stages["subagents"], "stage", "usd"),
        [("drive", usd(41)), ("drive/review", usd(22)), ("audit", usd(23))]
    );
    // The task and the list of skills are the rest of the first prompt.
    let start_up = stages["start_up"]["direct"]["input"].as_u64().unwrap();
    assert!((7_000..10_000).contains(&start_up), "{start_up}");

    world.run("report out").await.exits(0);
    let details = &world.json("out/results.json")["details"]["mine"];
    let gains = rows(&details["progress"]["stages"], "stage", "score");
    assert_eq!(
        gains.iter().filter(|(_, score)| *score != 0.0).map(|(stage, _)| *stage).collect::<Vec<_>>(),
        ["drive"]
    );
    assert_eq!(
        rows(&details["progress"]["stages"], "stage", "usd")[1..],
        BY_HAND.map(|(name, n)| (name, usd(n)))[1..]
    );
    let reviews = details["stages"].as_array().unwrap().iter().filter(|stage| stage["phase"] == "review");
    assert_eq!(reviews.map(|stage| &stage["name"]).collect::<Vec<_>>(), ["drive/review", "audit"]);
    let unused = if player == CLAUDE { json!(["idle"]) } else { json!(["idle", "welcome"]) };
    assert_eq!(details["bill"]["never_loaded"], unused);
    world
}

#[tokio::test]
async fn claude_codes_stages_return_to_their_caller_and_count_reviews() {
    let world = each_stage_is_as_counted_by_hand(CLAUDE, ".claude/skills", 10.0).await;
    let stages = world.json("out/runs/mine-r1/stages.json");
    assert_eq!(stages["subagents"][1]["description"], "Review card one");
    assert_eq!(stages["subagents"][1]["model"], CLAUDE.1);
    assert!(world.read("out/results.md").contains("Review the branch"));
}

#[tokio::test]
async fn codexs_stages_return_to_their_caller_and_count_reviews() {
    each_stage_is_as_counted_by_hand(CODEX, ".agents/skills", 30.0).await;
}

#[tokio::test]
async fn opencodes_stages_return_to_their_caller_and_count_reviews() {
    each_stage_is_as_counted_by_hand(OPENCODE, ".agents/skills", 15.0).await;
}

#[tokio::test]
async fn copilots_stages_return_to_their_caller_and_count_reviews() {
    each_stage_is_as_counted_by_hand(COPILOT, ".agents/skills", 15.0).await;
}

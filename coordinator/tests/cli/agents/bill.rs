//! The bill against a hand calculation, which knows only the server's rule and the bytes that it was sent.
//!
//! The server counts a token for every four bytes of a request. It bills a conversation's known prefix as
//! a read and the rest as a write.

use std::collections::HashMap;

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::{Script, Served};
use serde_json::{Value, json};

use super::cast::*;

/// More than any model's context, so that the CLI compacts its history next.
const FLOOD: u64 = 2_000_000;

/// Each marks the lines of one text.
const WORDS: [&str; 6] = ["BODY-A", "BODY-B", "BODY-C", "OUTPUT-A", "RULES-A", "HOOK-A"];

/// Text that can be counted wherever it turns up. A line takes 100 bytes in JSON, or 25 tokens.
fn filler(word: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("{:.<98}\n", format!("{word} {line} "))).collect()
}

/// What the lines with this word cost: a read where the conversation's cache had them, and else a write.
fn by_hand(word: &str, served: &[Served]) -> f64 {
    let prices = PriceTable::built_in();
    let mut cached = HashMap::new();
    let mut usd = 0.0;
    for Served { request, body, tokens, .. } in served {
        let price = prices.price(&request.model).unwrap();
        let lines = String::from_utf8_lossy(body).matches(word).count();
        let before = cached.insert(&request.thread, lines).unwrap_or(0);
        let read = if tokens.cache_read > 0 { lines.min(before) } else { 0 };
        usd += 25.0 * (read as f64 * price.cache_read + (lines - read) as f64 * price.cache_write) / 1e6;
    }
    usd
}

/// What the CLI's own text cost: all that a conversation began with, but for the lines that the test wrote.
fn own_text_by_hand(served: &[Served]) -> f64 {
    let prices = PriceTable::built_in();
    let mut at_the_start = HashMap::new();
    let mut usd = 0.0;
    for Served { request, body, tokens, .. } in served {
        let thread = match &request.thread {
            Thread::Side => continue,
            Thread::Compaction => &Thread::Main,
            thread => thread,
        };
        let body = String::from_utf8_lossy(body);
        let lines: usize = WORDS.iter().map(|word| body.matches(word).count()).sum();
        // A summariser may be sent no tools, and a shorter prompt.
        let tools = tokens_of_tools(&body);
        let rest = tokens.prompt() - 25 * lines as u64 - tools;
        let own = tools + rest.min(*at_the_start.entry(thread).or_insert(rest));
        let read = own.min(tokens.cache_read);
        let price = prices.price(&request.model).unwrap();
        usd += (read as f64 * price.cache_read + (own - read) as f64 * price.cache_write) / 1e6;
    }
    usd
}

/// Codex may declare them among its messages.
fn tokens_of_tools(body: &str) -> u64 {
    let body: Value = serde_json::from_str(body).unwrap();
    let holders = body["input"].as_array().into_iter().flatten().chain([&body]);
    let bytes: usize = holders.filter_map(|it| it.get("tools")).map(|tools| tools.to_string().len()).sum();
    bytes as u64 / 4
}

/// Zero if the request has no list.
fn tokens_of_the_list_of_skills(body: &str) -> f64 {
    let bounds = [
        (r"with the Skill tool:\n\n", r"\n\n"),
        (r"with the Skill tool:\n\n", "</system-reminder>"),
        ("<skills_instructions>", "</skills_instructions>"),
        ("Skills provide specialized instructions", "</available_skills>"),
        (r"<skill>\n<available_skills>", "</available_skills>"),
    ];
    let lengths = bounds.iter().filter_map(|(start, end)| body.split_once(start)?.1.find(end));
    lengths.min().unwrap_or(0) as f64 / 4.0
}

#[track_caller]
fn assert_within_five_percent(what: &str, billed: f64, by_hand: f64) {
    println!("{what}: {:.3} of the hand calculation", billed / by_hand);
    assert!((billed / by_hand - 1.0).abs() < 0.05, "{what}: {billed}, and by hand {by_hand}");
}

async fn each_large_item_is_within_five_percent(player: Player) {
    let print = |word: &str| format!("for n in $(seq 200); do printf '{word} %089d\\n' $n; done");
    let mut script = acting(
        [
            load("sketch"),
            shell(&print("OUTPUT-A")),
            delegate("Look."),
            shell("true"),
            shell("echo flood"),
            say("Sketched."),
            shell("true"),
        ],
        [load("check"), shell("true")],
    );
    let script = move |request: &ModelRequest| {
        let reply = script.reply(request);
        let floods = format!("{:?}", reply.blocks).contains("echo flood");
        if floods { reply.with_output(FLOOD) } else { reply }
    };
    let world = world(player)
        .with_pack("mine", &["sketch", "build", "check", "idle"], json!(["{task}", "/build"]))
        .configure(json!({"caps": {"usd": 1000}, "budget_usd": 1000}));
    for (skill, word, lines) in
        [("sketch", "BODY-A", 160), ("build", "BODY-B", 120), ("check", "BODY-C", 140)]
    {
        let text = format!("---\nname: {skill}\ndescription: Does {skill}.\n---\n{}", filler(word, lines));
        world.write(&format!("suite/packs/mine/skills/{skill}/SKILL.md"), &text);
    }
    world.write("suite/upstream/AGENTS.md", &filler("RULES-A", 200));
    let has_hook = player == CLAUDE;
    let world = if has_hook {
        world.with_hook("mine", &format!("cat <<END\n{}END", filler("HOOK-A", 90)))
    } else {
        world
    };
    let (world, ran, model) = play(world, "mine", script).await;
    ran.exits(0);
    assert_eq!(outcome(&world, "mine"), "completed");
    let served = model.served();
    assert!(served.iter().any(|served| served.request.thread == Thread::Compaction));

    let stages = world.json("out/runs/mine-r1/stages.json");
    let items = stages["items"].as_array().unwrap();
    // Items are sorted, so that without a name it is the dearest of its kind.
    let item = |kind: &str, name: &str| {
        let is_it = |item: &&Value| item["kind"] == kind && (name.is_empty() || item["name"] == name);
        items.iter().find(is_it).unwrap_or_else(|| panic!("no {kind} {name} in {items:#?}"))
    };
    let mut generated = Tokens::default();
    served.iter().for_each(|served| generated += served.tokens);
    let output_price = PriceTable::built_in().price(&served[0].request.model).unwrap().output;
    let mut expected = vec![
        ("skill", "sketch", by_hand("BODY-A", &served)),
        ("skill", "build", by_hand("BODY-B", &served)),
        ("skill", "check", by_hand("BODY-C", &served)),
        ("tool", "", by_hand("OUTPUT-A", &served)),
        ("instructions", "", by_hand("RULES-A", &served)),
        ("output", "generated", generated.output as f64 * output_price / 1e6),
    ];
    if has_hook {
        expected.push(("hook", "", by_hand("HOOK-A", &served)));
    }
    for (kind, name, usd) in expected {
        let billed = item(kind, name)["usd"].as_f64().unwrap();
        assert_within_five_percent(&format!("{kind} {name}"), billed, usd);
    }
    let own = ["cli", "skill_list", "subagent"].map(|kind| item(kind, "")["usd"].as_f64().unwrap());
    assert_within_five_percent("the CLI's own text", own.iter().sum(), own_text_by_hand(&served));

    // Beside the repo's instructions and the list of skills, a first request is the CLI's own.
    let subagent = served.iter().find(|served| matches!(served.request.thread, Thread::Subagent(_))).unwrap();
    let listing = tokens_of_the_list_of_skills(&String::from_utf8_lossy(&subagent.body));
    let start = subagent.tokens.prompt() as f64 - 200.0 * 25.0 - listing;
    assert_within_five_percent(
        "the subagent's start",
        item("subagent", "")["tokens"].as_f64().unwrap(),
        start,
    );

    let ledger = world.lines("out/runs/mine-r1/ledger.jsonl");
    let sum = |lines: &[Value]| lines.iter().map(|line| line["usd"].as_f64().unwrap()).sum::<f64>();
    assert!(
        (sum(items) - sum(&ledger)).abs() < 1e-9 && items.iter().all(|item| item["kind"] != "unattributed")
    );
    assert_eq!([&item("skill", "sketch")["times"], &item("subagent", "sketch")["times"]], [1, 1]);
    assert_eq!(world.json("out/results.json")["details"]["mine"]["bill"]["never_loaded"], json!(["idle"]));
}

#[tokio::test]
async fn claude_codes_bill_holds_across_a_compaction_and_a_subagent() {
    each_large_item_is_within_five_percent(CLAUDE).await;
}

#[tokio::test]
async fn codexs_bill_holds_across_a_compaction_and_a_subagent() {
    each_large_item_is_within_five_percent(CODEX).await;
}

#[tokio::test]
async fn opencodes_bill_holds_across_a_compaction_and_a_subagent() {
    each_large_item_is_within_five_percent(OPENCODE).await;
}

#[tokio::test]
async fn copilots_bill_holds_across_a_compaction_and_a_subagent() {
    each_large_item_is_within_five_percent(COPILOT_ON_CLAUDE).await;
}

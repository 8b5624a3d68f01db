//! Every figure is held against what the server knows that it served.

use std::fmt::Display;

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_scripted_model::Script;
use serde_json::json;

use super::cast::*;
use crate::support::*;

/// What a shell could find of the credential, in its own environment and in every other process's.
const SEARCH: &str = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -a made-up; \
                      grep -rsa made-up-[k]ey ~ /repo /tmp; gh --version; command -v gh";

async fn ledger_equals_what_was_served(player: Player, sandboxes: &[impl Display]) {
    for sandbox in sandboxes {
        let mut script = acting(
            [load("sketch"), say("Sketched."), delegate("Look."), shell(SEARCH), shell(SOLVE)],
            [load("check")],
        );
        // Each request is billed twice as much as the one before, so that a sum names its requests.
        let mut n = 1;
        let script = move |request: &ModelRequest| {
            n *= 2;
            script.reply(request).billed(Tokens {
                input: 3 * n,
                output: 2 * n,
                cache_read: 5 * n,
                cache_write: n,
            })
        };
        let steps = json!(["{task}", "/build it"]);
        let (world, model) =
            serve(world(player).with_pack("mine", &["sketch", "build", "check"], steps), script).await;
        world.run(&format!("run --suite suite --config mine --out out --sandbox {sandbox}")).await.exits(0);
        assert_eq!(outcome(&world, "mine"), "completed");

        let served = model.served();
        let sum = |range: std::ops::Range<usize>| {
            let mut sum = Tokens::default();
            served[range].iter().for_each(|served| sum += served.tokens);
            sum
        };
        let stages = world.json("out/runs/mine-r1/stages.json");
        let rows = |key: &str| stages[key].as_array().unwrap().iter().map(tokens).collect::<Vec<_>>();
        assert_eq!(tokens(&stages["total"]), sum(0..served.len()));
        assert_eq!(rows("turns"), [sum(0..2), sum(2..served.len())]);
        assert_eq!(rows("stages"), [sum(0..1), sum(1..2), sum(2..served.len())]);
        assert_eq!(
            served.iter().filter(|served| matches!(served.request.thread, Thread::Subagent(_))).count(),
            2
        );
        assert_eq!(world.lines("out/runs/mine-r1/ledger.jsonl").len(), served.len());
        assert_eq!(stages["caveats"], json!([]));

        let route = if player.0 == "codex" { "file_read" } else { "skill_tool" };
        let expected = [
            format!("sketch mine {route} main"),
            "build mine injection main".into(),
            format!("check mine {route} subagent"),
        ];
        assert_eq!(loads(&world, "mine"), expected);

        let found = tool_results(&model).concat();
        // Copilot keeps even the placeholder from its shell.
        let has_searched = found.contains("flow-bench-placeholder") || player.0 == "copilot";
        assert!(has_searched && !found.contains(KEY), "{found}");
        assert!(found.contains("/opt/flow-bench/bin/gh"), "{found}");
        let header = if player.1.contains("claude") { "x-api-key" } else { "authorization" };
        assert!(served.iter().all(|served| served.headers[header].to_str().unwrap().ends_with(KEY)));
        assert_eq!(world.json("out/runs/mine-r1/score.json")["hidden"], json!({"passed": 2, "total": 2}));
        assert_eq!(world.read("out/runs/mine-r1/diff.patch").matches("diff --git").count(), 1);
    }
}

#[tokio::test]
async fn codex_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(CODEX, &sandboxes()).await;
}

#[tokio::test]
async fn codex_in_code_mode_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(CODEX_IN_CODE_MODE, &sandboxes()).await;
}

#[tokio::test]
async fn opencode_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(OPENCODE, &sandboxes()).await;
}

#[tokio::test]
async fn opencode_is_metered_on_a_claude_model() {
    ledger_equals_what_was_served(OPENCODE_ON_CLAUDE, &[quick_sandbox()]).await;
}

#[tokio::test]
async fn opencode_is_metered_on_chat_completions() {
    ledger_equals_what_was_served(OPENCODE_ON_CHAT, &[quick_sandbox()]).await;
}

#[tokio::test]
async fn copilot_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(COPILOT_ON_CLAUDE, &sandboxes()).await;
}

#[tokio::test]
async fn a_resumed_codex_thread_is_not_charged_its_history_again() {
    // Codex's own totals go from 2,000 (1,500 cached) to 3,200 (2,400).
    let served = |input, cache_read| Tokens { input, cache_read, ..Tokens::default() };
    let script =
        steps([served(500, 1_500), served(300, 900)].map(|tokens| Reply::say("Done.").billed(tokens)));
    let world = world(CODEX).configure(json!({"configs": {"bare": {"steps": ["one", "two"]}}}));
    let (world, ran, _) = play(world, "bare", script).await;
    ran.exits(0);
    let its_own = world.lines("out/runs/bare-r1/turn-02/stream.jsonl").pop().unwrap()["usage"].take();
    assert_eq!((&its_own["input_tokens"], &its_own["cached_input_tokens"]), (&json!(3_200), &json!(2_400)));
    let turn = world.json("out/runs/bare-r1/stages.json")["turns"][1].take();
    // 300 × $5 + 900 × $0.50 a million.
    assert_eq!((tokens(&turn), &turn["usd"]), (served(300, 900), &json!(0.00195)));
}

#[tokio::test]
async fn an_opencode_total_includes_its_child_session() {
    // At $2.50 a million: the parent $0.20 in two requests, the child $0.30.
    let mut script = acting([delegate("Look.")], []);
    let script = move |request: &ModelRequest| {
        let input = if request.thread == Thread::Main { 40_000 } else { 120_000 };
        script.reply(request).billed(Tokens { input, ..Tokens::default() })
    };
    let (world, ran, _) = play(world(OPENCODE), "bare", script).await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/stages.json")["total"]["usd"], 0.5);
}

#[tokio::test]
async fn a_compaction_is_metered_and_hides_no_load() {
    for player in [CODEX, OPENCODE] {
        let mut script = acting([load("sketch"), say("Built.")], []);
        let mut sizes = [2_000_000].into_iter();
        let script = move |request: &ModelRequest| {
            script.reply(request).billed(Tokens { input: sizes.next().unwrap_or(100), ..Tokens::default() })
        };
        let world = world(player)
            .with_pack("mine", &["sketch", "build"], json!(["/build", "/build"]))
            .configure(json!({"caps": {"usd": 100}}));
        let (world, ran, _) = play(world, "mine", script).await;
        ran.exits(0);
        assert_eq!(outcome(&world, "mine"), "completed");
        let ledger = world.lines("out/runs/mine-r1/ledger.jsonl");
        let threads: Vec<_> = ledger.iter().map(|line| line["thread"].as_str().unwrap()).collect();
        assert_eq!(threads, ["main", "compaction", "main", "main"], "{player:?}");
        assert_eq!(world.json("out/runs/mine-r1/stages.json")["total"]["input"], 2_000_300);
        assert_eq!(world.lines("out/runs/mine-r1/conversation.jsonl")[0]["message"], "Built.");
        let names: Vec<_> =
            loads(&world, "mine").iter().map(|load| load.split(' ').next().unwrap().to_owned()).collect();
        assert_eq!(names, ["build", "sketch", "build"], "{player:?}");
    }
}

#[tokio::test]
#[ignore = "waits for eleven minutes"]
async fn a_long_wait_before_a_stream_or_within_it_fires_no_timer_of_a_cli_and_no_cap() {
    let wait = async |(player, has_begun): (Player, bool)| {
        let broken = has_begun.then(|| Reply::say("Lost.").failing_late(Fault::Cut));
        let script = steps(broken.into_iter().chain([Reply::status(429, &[("retry-after", "660")])]));
        let world = world(player).configure(json!({"caps": {"stall_minutes": 2, "wall_minutes": 5}}));
        let (world, ran, model) = play(world, "bare", script).await;
        ran.exits(0);
        let stages = world.json("out/runs/bare-r1/stages.json");
        let waited = stages["waited_s"].as_f64().unwrap() >= 660.0;
        let requests = stages["turns"][0]["requests"].clone();
        (outcome(&world, "bare"), requests, model.served().len() - usize::from(has_begun), waited)
    };
    let cases =
        [CLAUDE, CODEX, OPENCODE, COPILOT].into_iter().flat_map(|player| [(player, false), (player, true)]);
    let found = futures::future::join_all(cases.map(wait)).await;
    assert_eq!(found, vec![("completed".to_owned(), json!(1), 2, true); 8]);
}

#[tokio::test]
async fn an_owner_on_claude_has_its_cli_though_no_config_uses_it() {
    let script = steps([Reply::say("In cents?")]).owner([verdict("answer", "Yes, in cents.", &[])]);
    let model = ScriptedModel::start_recording(script).await.unwrap();
    let world = world(CODEX)
        .configure(json!({"owner": "model", "owner_model": "claude-sonnet-5-5"}))
        .with_variable("OPENAI_BASE_URL", model.url())
        .with_variable("OPENAI_API_KEY", KEY)
        .with_model(&model);
    world.run_config("bare").await.exits(0);
    assert!(text_of(&model.served()[2].request).contains("Yes, in cents."));
}

#[tokio::test]
async fn an_owner_needs_only_the_agents_credential_and_is_replayed() {
    for player in [CODEX, OPENCODE_ON_CHAT] {
        let script = steps([Reply::say("In cents?")]).owner([verdict("answer", "Yes, in cents.", &[])]);
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = world(player)
            .configure(json!({"owner": "model"}))
            .with_variable("OPENAI_BASE_URL", model.url())
            .with_variable("OPENAI_API_KEY", KEY);
        world.run_config("bare").await.exits(0);
        let served = model.served();
        assert_eq!(
            Vec::from_iter(served.iter().map(|it| is_the_owners(&it.request))),
            [false, true, false, true]
        );
        assert!(text_of(&served[2].request).contains("Yes, in cents."));
        let ledger = world.lines("out/runs/bare-r1/ledger.jsonl");
        assert_eq!((&ledger[1]["actor"], &ledger[1]["model"]), (&json!("owner"), &json!(player.1)));
        assert_eq!(tokens(&ledger[1]), served[1].tokens);

        world
            .run(&format!("replay out --suite suite --out again --sandbox {}", quick_sandbox()))
            .await
            .exits(0);
        assert!(world.read("again/runs/bare-r1/conversation.jsonl").contains("Yes, in cents."));
        assert_eq!(model.served().len(), 4);
    }
}

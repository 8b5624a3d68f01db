//! Every figure is held against what the server knows that it served.

use flow_bench_protocol::ledger::Thread;
use flow_bench_protocol::usage::Tokens;
use flow_bench_scripted_model::Script;
use flow_bench_transcript::wire::ModelRequest;
use serde_json::json;

use crate::cast::*;
use crate::support::*;

/// What a shell could find of the credential, in its own environment and in every other process's.
const SEARCH: &str = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -a made-up; \
                      grep -rsa made-up-[k]ey ~ /repo /tmp; gh --version; command -v gh";

async fn ledger_equals_what_was_served(player: Player) {
    for sandbox in sandboxes() {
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
        assert!(found.contains("flow-bench-placeholder") && !found.contains(KEY), "{found}");
        assert!(found.contains("/opt/flow-bench/bin/gh"), "{found}");
        assert!(served.iter().all(|served| served.headers["authorization"] == format!("Bearer {KEY}")));
        assert_eq!(world.json("out/runs/mine-r1/score.json")["hidden"], json!({"passed": 2, "total": 2}));
        assert_eq!(world.read("out/runs/mine-r1/diff.patch").matches("diff --git").count(), 1);
    }
}

#[tokio::test]
async fn codex_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(CODEX).await;
}

#[tokio::test]
async fn codex_in_code_mode_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(CODEX_IN_CODE_MODE).await;
}

#[tokio::test]
async fn opencode_is_metered_across_a_resume_and_a_subagent() {
    ledger_equals_what_was_served(OPENCODE).await;
}

//! Caps, crashes and refusals.

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::stored::ledger::CutShort;
use serde_json::{Value, json};

use super::cast::*;
use crate::support::*;

#[tokio::test]
async fn an_agent_that_kills_its_cli_or_overflows_its_context_has_failed() {
    let overflow = Reply::default().cut_short(CutShort::ContextOverflow);
    for (player, again, expected) in [
        (CODEX, None, "failed: the CLI gave no result and was killed"),
        (OPENCODE, None, "failed: the CLI gave no result and was killed"),
        (CODEX, Some(overflow), "failed: the context overflowed"),
    ] {
        let mut first = Some(shell(SOLVE));
        let script = move |request: &ModelRequest| match first.take() {
            Some(action) => action.reply(request),
            None => again.clone().unwrap_or_else(|| shell("kill -KILL $PPID").reply(request)),
        };
        let (world, ran, _) = play(world(player), "bare", script).await;
        ran.exits(0);
        let outcome = outcome(&world, "bare");
        assert!(outcome.starts_with(expected), "{outcome}");
        assert_eq!(world.json("out/runs/bare-r1/score.json")["hidden"]["passed"], 2);
    }
}

#[tokio::test]
async fn max_turns_counts_the_models_answers_within_each_turn() {
    for player in [CODEX, OPENCODE, COPILOT] {
        let world = world(player)
            .configure(json!({"caps": {"max_turns": 2}, "configs": {"bare": {"steps": ["one", "two"]}}}));
        let actions = [shell("true"), say("One."), shell("true"), shell(SOLVE), shell("true")];
        let (world, ran, model) = play(world, "bare", acting(actions, [])).await;
        ran.exits(0);
        assert_eq!((outcome(&world, "bare").as_str(), model.served().len()), ("capped: max_turns", 4));
        assert_eq!(world.json("out/runs/bare-r1/score.json")["hidden"]["passed"], 2);
    }
}

#[tokio::test]
async fn opencodes_runaway_ends_at_the_cap_on_requests_and_has_no_known_cost() {
    let world = world(OPENCODE).configure(json!({"caps": {"requests": 7, "max_turns": 2}}));
    let uncounted = |_: &ModelRequest| Reply::say("Done.").failing(Fault::NoUsage);
    let (world, ran, model) = play(world, "bare", uncounted).await;
    ran.exits(0);
    assert_eq!((outcome(&world, "bare").as_str(), model.served().len()), ("capped: requests", 7));
    assert_eq!(world.json("out/runs/bare-r1/stages.json")["total"]["usd"], Value::Null);
}

#[tokio::test]
async fn an_outage_that_opens_a_stream_is_waited_out_at_the_gateway() {
    let script = steps([Reply::say("Lost.").failing(Fault::ErrorFirst)]);
    let (world, ran, model) = play(world(CODEX), "bare", script).await;
    ran.exits(0);
    let ledger = world.lines("out/runs/bare-r1/ledger.jsonl");
    assert_eq!((model.served().len(), ledger.len(), &ledger[0]["complete"]), (2, 1, &json!(true)));
}

#[tokio::test]
async fn a_rejected_key_halts_the_batch_after_one_request() {
    let (_, ran, model) = play(world(CODEX), "bare", |_: &ModelRequest| Reply::status(401, &[])).await;
    ran.says("rejected OPENAI_API_KEY");
    assert_eq!(model.served().len(), 1);
}

#[tokio::test]
async fn the_gateway_turns_away_other_paths_and_hosted_tools() {
    let ask = r#"node -e '(async () => {
        for (const [path, body] of [["files", {}], ["responses", {tools: [{type: "web_search"}]}]]) {
            const answer = await fetch("http://127.0.0.1:47811/v1/" + path, {method: "POST", body: JSON.stringify(body)});
            console.log(answer.status + " " + (await answer.json()).error.message);
        }})()'"#;
    let (_, ran, model) = play(world(CODEX_IN_CODE_MODE), "bare", acting([shell(ask)], [])).await;
    ran.exits(0);
    let said = tool_results(&model).concat();
    assert!(said.contains("400 flow-bench forwards only the model API"), "{said}");
    assert!(said.contains("400 this suite does not allow the server-side tool web_search"), "{said}");
    assert_eq!(model.served().len(), 2);
}

#[tokio::test]
async fn what_a_cli_cannot_do_is_refused_before_any_request() {
    let plugin = json!({"packs": {"mine": {"install": "plugin"}}});
    for (player, changes, refusal) in [
        (CODEX, json!({"model": "anthropic/claude-sonnet-5-5"}), "cannot run anthropic/claude-sonnet-5-5"),
        (OPENCODE_ON_CLAUDE, json!({"cache_ttl": "1h"}), "cannot ask for a cache of an hour"),
        (CODEX, json!({"permissions": ["Read"]}), "cannot follow a list"),
        (CODEX, plugin.clone(), "is no Codex plugin"),
        (OPENCODE, plugin, "is no OpenCode plugin"),
    ] {
        let world = world(player).with_pack("mine", &["plan"], json!(["{task}"])).configure(changes);
        let (_, ran, model) = play(world, "mine", steps([])).await;
        ran.exits(2).says(refusal);
        assert_eq!(model.served().len(), 0);
    }
}

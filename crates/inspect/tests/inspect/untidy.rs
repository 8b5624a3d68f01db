//! Sessions that begin midway, pause overnight, or have a command whose cost is not logged.

use flow_bench_inspect::Inspection;
use flow_bench_protocol::stored::bill::{Item, ItemKind};
use serde_json::{Value, json};

use crate::claude_logs::{session, subagent, typed};
use crate::support::*;

fn item<'a>(run: &'a Inspection, name: &str) -> Option<&'a Item> {
    run.stages.items.iter().find(|item| item.name == name)
}

/// The sizes of the earlier history and of the CLI's prompt, in thousands of tokens.
fn starts(run: &Inspection) -> [u64; 2] {
    ["earlier history", "prompt and tools"]
        .map(|name| item(run, name).map_or(0, |item| (item.tokens + 500) / 1_000))
}

#[test]
fn what_came_before_a_log_is_earlier_history_until_it_is_compacted() {
    let log = |parent: Value, input| {
        let first = with(user("Go on."), json!({"uuid": "1", "parentUuid": parent}));
        let compacted = json!({"type": "system", "subtype": "compact_boundary"});
        inspect_one(&session(
            "s",
            &[first, assistant("a", input, 1, &[]), compacted, assistant("b", 9_000, 1, &[])],
        ))
    };
    assert_eq!(starts(&log(json!("0"), 40_000)), [40, 9]);
    assert_says(&log(json!("0"), 40_000), "begins in mid-session");
    assert_eq!(starts(&log(Value::Null, 40_000)), [0, 49]);
    assert_eq!(starts(&log(Value::Null, 180_000)), [180, 9]);

    let usage = |input: u64| json!({"input_tokens": input, "output_tokens": 0});
    let info = json!({"total_token_usage": usage(95_000), "last_token_usage": usage(30_000)});
    let codex =
        inspect_one(&[json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})]);
    assert_eq!((starts(&codex), codex.stages.total.tokens.input), ([30, 0], 30_000));

    let info =
        json!({"role": "assistant", "sessionID": "s", "parentID": "gone", "tokens": {"input": 20_000}});
    assert_eq!(starts(&inspect_one(&[json!({"info": info, "parts": []})])), [20, 0]);

    let new = json!({"model_usage_since_last_result": model_usage(0.02, [10_000, 0])});
    let total = with(full_result(0.05, [25_000, 0], [10_000, 0]), new);
    assert_eq!(starts(&inspect_one(&[init("s", "2.1.300"), assistant("a", 10_000, 0, &[]), total])), [10, 0]);
}

fn at(minute: u32, record: Value) -> Value {
    with(record, json!({"timestamp": format!("2026-01-01T{:02}:{:02}:00Z", minute / 60, minute % 60)}))
}

fn at_minutes(records: Vec<Value>, minutes: &[u32]) -> Vec<Value> {
    records.into_iter().zip(minutes).map(|(record, minute)| at(*minute, record)).collect()
}

fn minutes(run: &Inspection) -> f64 {
    run.stages.total.wall_s / 60.0
}

#[test]
fn a_night_at_a_permission_prompt_is_no_working_time_and_a_subagents_long_work_is() {
    let records = [
        user("Go."),
        assistant("a", 1, 1, &[call("u", "Agent", json!({}))]),
        with(answer("u", "Done."), json!({"toolUseResult": {"agentId": "kid"}})),
        assistant("b", 1, 1, &[]),
    ];
    let overnight = inspect_one(&at_minutes(session("s", &records), &[0, 2, 1_200, 1_203]));
    assert_eq!(minutes(&overnight), 5.0);
    assert_says(&overnight, "time leaves out 1 pause");

    let work = ["k", "l", "m"].map(|id| assistant(id, 1, 1, &[]));
    let busy = Folder::new()
        .with("s.jsonl", &at_minutes(session("s", &records), &[0, 2, 80, 83]))
        .with("s/subagents/agent-kid.jsonl", &at_minutes(subagent("kid", 0, &work), &[25, 50, 75]));
    assert_eq!(minutes(&busy.inspect()), 83.0);

    let total = with(full_result(0.1, [2, 2], [2, 2]), json!({"duration_ms": 1_203 * 60_000}));
    let stream =
        [vec![init("s", "2.1.300")], at_minutes(records[1..].into(), &[2, 1_200, 1_203]), vec![total]];
    assert_eq!(minutes(&inspect_one(&stream.concat())), 5.0);
}

#[test]
fn codex_and_opencode_keep_the_work_on_both_sides_of_a_pause() {
    let record = |kind: &str, payload: Value| json!({"type": kind, "payload": payload});
    let info = json!({"total_token_usage": {"input_tokens": 5, "output_tokens": 5}});
    let codex = vec![
        record("event_msg", json!({"type": "user_message"})),
        record("response_item", json!({"type": "function_call", "call_id": "1", "name": "exec_command"})),
        record("response_item", json!({"type": "function_call_output", "call_id": "1"})),
        record("event_msg", json!({"type": "token_count", "info": info})),
    ];
    assert_eq!(minutes(&inspect_one(&at_minutes(codex, &[0, 3, 900, 901]))), 4.0);

    let minute = 60_000;
    let tool = json!({"type": "tool", "state": {"time": {"start": 3 * minute, "end": 900 * minute}}});
    let answer = json!({"role": "assistant", "time": {"created": 0, "completed": 901 * minute}, "tokens": {"input": 5}});
    let opencode = [
        json!({"info": {"role": "user", "sessionID": "s", "time": {"created": 0}}, "parts": []}),
        json!({"info": answer, "parts": [tool]}),
    ];
    assert_eq!(minutes(&inspect_one(&opencode)), 4.0);
}

fn costs(run: &Inspection) -> Vec<(&str, Option<f64>)> {
    run.stages.stages.iter().map(|stage| (stage.name.as_str(), dollars(&stage.usage))).collect()
}

#[test]
fn a_command_that_runs_in_a_subagent_has_its_cost_or_else_an_unknown_one() {
    let note = with(
        user("<local-command-caveat>Not for the model.</local-command-caveat>"),
        json!({"isMeta": true}),
    );
    let records = [
        note.clone(),
        user("/audit src"),
        note,
        typed("/model"),
        typed("/tidy"),
        assistant("a", 500, 0, &[]),
    ];
    let folder = Folder::new().with("s.jsonl", &session("s", &records));
    let alone = folder.inspect();
    assert_eq!((costs(&alone), alone.lower_bound), (vec![("tidy", Some(0.001)), ("audit", None)], true));
    // The log has no text of `/tidy`, so its share of the request is not known either.
    let tidy = item(&alone, "tidy").unwrap();
    assert_eq!((tidy.kind, tidy.usd), (ItemKind::Skill, None));

    let both = folder
        .with("s/subagents/agent-kid.jsonl", &subagent("kid", 2, &[assistant("k", 1_500, 0, &[])]))
        .inspect();
    assert_eq!(
        (costs(&both), both.lower_bound),
        (vec![("tidy", Some(0.001)), ("audit", Some(0.003))], false)
    );

    let task = with(user("Look for bugs."), json!({"parent_tool_use_id": "forked-command-audit"}));
    let stream = inspect_one(&[init("s", "2.1.300"), task, full_result(0.25, [100, 10], [0, 0])]);
    assert_eq!(costs(&stream), [("audit", Some(0.25))]);
}

#[test]
fn a_command_with_no_logged_response_is_not_free() {
    let body = with(user("Base directory for this skill: /x/plan\n\nThink."), json!({"isMeta": true}));
    let run =
        inspect_one(&session("s", &[user("Hello."), assistant("a", 500, 0, &[]), typed("/plan"), body]));
    assert_eq!((costs(&run), run.lower_bound), (vec![("direct", Some(0.001)), ("plan", None)], true));

    let run = inspect_one(&session("s", &[typed("/plan")]));
    assert_eq!(run.stages.total.usd, None);
    assert!(!table(&run).contains("$0.00"));
}

#[test]
fn claudes_other_service_tiers_are_not_priced_as_the_standard_one_even_by_its_own_total() {
    let in_tier = |tier: &str| {
        let mut record = assistant("a", 1_000, 100, &[]);
        record["message"]["usage"]["service_tier"] = tier.into();
        let state = json!({"type": "cost-state", "totalCostUSD": 0.003, "modelUsage": model_usage(0.003, [1_000, 100])});
        let stream = [init("s", "2.1.300"), record.clone(), full_result(0.003, [1_000, 100], [1_000, 100])];
        [session("s", &[record.clone()]), session("s", &[record, state]), stream.into()]
            .map(|it| inspect_one(&it))
    };
    assert_eq!(in_tier("standard").map(|run| dollars(&run.stages.total)), [Some(0.003); 3]);
    for run in [in_tier("batch"), in_tier("priority")].concat() {
        assert_eq!((tokens(&run.stages.total), run.stages.total.usd), ([1_000, 100, 0, 0], None));
        assert_says(&run, "service tier");
    }
}

#[test]
fn claudes_log_of_its_own_requests_gives_a_compaction_its_usage_and_its_stage() {
    let main = [
        typed("/plan"),
        assistant("a", 500, 0, &[]),
        json!({"type": "system", "subtype": "compact_boundary"}),
        user("Now the rest."),
        user("Go."),
        typed("/tidy"),
        assistant("b", 1_000, 0, &[]),
    ];
    let call = |fields: Value| {
        let attachment = with(json!({"type": "model_call", "source": "compact"}), fields);
        json!({"type": "attachment", "attachment": attachment})
    };
    let came = json!({"came": {"requestId": "r", "usage": {"input_tokens": 2_000, "output_tokens": 100}}});
    let calls = [call(json!({"sent": {"model": MODEL}})), user("Summarise."), call(came)];
    let folder = Folder::new().with("s.jsonl", &session("s", &main));
    assert!(folder.inspect().lower_bound);
    let folder =
        folder.with("s/subagents/model-calls/calls.jsonl.record", &subagent("model-calls", 1, &calls));
    let run = folder.try_inspect(&["s.jsonl"]).unwrap();
    assert_eq!((costs(&run), run.lower_bound), (vec![("plan", Some(0.006)), ("tidy", Some(0.002))], false));
    assert_eq!(item(&run, "summaries").unwrap().usd, Some(0.005.into()));
}

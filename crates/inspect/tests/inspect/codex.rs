//! Codex's stream and rollouts.

use serde_json::{Value, json};

use crate::support::*;

const SKILL_FILE: &str = "---\nname: plan\n---\nThink first.\n";

fn usage(input: u64, cached: u64, output: u64) -> Value {
    json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output})
}

pub fn exec(items: &[Value], usage: Value) -> Vec<Value> {
    let message = json!({"type": "agent_message", "text": "Done."});
    let items = items.iter().chain([&message]).map(|item| json!({"type": "item.completed", "item": item}));
    let start = json!({"type": "thread.started", "thread_id": "t"});
    [start].into_iter().chain(items).chain([json!({"type": "turn.completed", "usage": usage})]).collect()
}

fn record(second: u32, kind: &str, payload: Value) -> Value {
    json!({"timestamp": format!("2026-01-01T00:00:{second:02}Z"), "type": kind, "payload": payload})
}

fn counted(second: u32, total: Value, last: Value) -> Value {
    let info = json!({"total_token_usage": total, "last_token_usage": last});
    record(second, "event_msg", json!({"type": "token_count", "info": info}))
}

pub fn rollout() -> Vec<Value> {
    let call = |id, name, arguments| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
    vec![
        record(0, "session_meta", json!({"id": "t"})),
        record(0, "turn_context", json!({"model": "gpt-5.4"})),
        record(0, "event_msg", json!({"type": "user_message"})),
        record(1, "response_item", call("1", "exec_command", r#"{"cmd": "cat x/plan/SKILL.md"}"#)),
        record(
            2,
            "response_item",
            json!({"type": "function_call_output", "call_id": "1", "output": SKILL_FILE}),
        ),
        counted(2, usage(1_000, 0, 10), usage(1_000, 0, 10)),
        counted(3, usage(1_000, 0, 10), usage(1_000, 0, 10)),
        record(4, "response_item", call("2", "spawn_agent", "{}")),
        counted(6, usage(4_000, 1_000, 30), usage(3_000, 1_000, 20)),
    ]
}

/// <https://github.com/multica-ai/multica/issues/5568>
#[test]
fn a_resumed_thread_is_not_charged_its_history_again() {
    let run = Folder::new()
        .with("1.jsonl", &exec(&[], usage(2_000, 1_500, 10)))
        .with("2.jsonl", &exec(&[], usage(3_200, 2_400, 30)))
        .inspect();
    let turns: Vec<_> = run.stages.turns.iter().map(|turn| tokens(&turn.usage)).collect();
    assert_eq!(turns, [[500, 10, 1_500, 0], [300, 20, 900, 0]]);
    assert_eq!((rows(&run), run.stages.total.usd), (vec![("direct", 800, 30)], None));
}

#[test]
fn a_turn_of_several_stages_is_unattributed_and_its_stages_show_no_zeros() {
    let read = json!({"type": "command_execution", "command": "cat x/plan/SKILL.md", "aggregated_output": SKILL_FILE});
    let run = inspect_one(&exec(&[read], usage(700, 0, 7)));
    assert_eq!(rows(&run), [("direct", 0, 0), ("plan", 0, 0), ("unattributed", 700, 7)]);
    let table = table(&run);
    assert_eq!(table.lines().find(|row| row.contains("plan")).unwrap().matches("unknown").count(), 7);
}

#[test]
fn a_failed_turn_is_not_free() {
    let mut records = exec(&[], Value::Null);
    *records.last_mut().unwrap() = json!({"type": "turn.failed", "error": {"message": "Quota exceeded."}});
    let run = inspect_one(&records);
    assert_eq!((run.stages.total.usd, run.lower_bound), (None, true));
}

#[test]
fn a_rollout_places_each_request_and_its_subagents_rollouts() {
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "t"}}});
    let child = [
        record(5, "session_meta", json!({"id": "child", "source": source})),
        record(5, "turn_context", json!({"model": "gpt-5.4"})),
        counted(9, usage(400, 0, 4), usage(400, 0, 4)),
    ];
    let run = Folder::new().with("child.jsonl", &child).with("parent.jsonl", &rollout()).inspect();
    assert_eq!(rows(&run), [("direct", 1_000, 10), ("plan", 2_400, 24)]);
    // 3,400 × $2.50 + 34 × $15 + 1,000 × $0.25, a million.
    assert_eq!((dollars(&run.stages.total), run.lower_bound), (Some(0.00926), false));
    assert_says(&inspect_one(&rollout()), "the usage of 1 subagent is missing");
}

/// A rollout whose `session_meta` is at `second`, with a request for each `(second, total, last)`.
fn thread(second: u32, meta: Value, requests: &[(u32, u64, u64)]) -> Vec<Value> {
    let start =
        [record(second, "session_meta", meta), record(second, "turn_context", json!({"model": "gpt-5.4"}))];
    let counts =
        requests.iter().map(|&(second, total, last)| counted(second, usage(total, 0, 0), usage(last, 0, 0)));
    start.into_iter().chain(counts).collect()
}

#[test]
fn running_totals_alone_give_each_requests_usage() {
    let mut records = thread(0, json!({"id": "t"}), &[]);
    let totals = [usage(500, 0, 5), usage(2_000, 400, 25), usage(2_000, 400, 25), usage(500, 0, 5)];
    records.extend(totals.into_iter().zip(1..).map(|(total, second)| counted(second, total, Value::Null)));
    let run = inspect_one(&records);
    // The last total has started afresh.
    assert_eq!((tokens(&run.stages.total), run.lower_bound), ([2_100, 30, 400, 0], false));
    assert_eq!(run.stages.stages[0].activity.requests, 3);
}

/// <https://github.com/ccusage/ccusage/issues/1371> and <https://github.com/ccusage/ccusage/issues/1460>
#[test]
fn a_forks_copy_of_its_history_counts_once_whatever_its_times_and_the_order_of_the_files() {
    let fork = |id: &str, origin: &str| json!({"id": id, "forked_from_id": origin});
    let origin = thread(0, json!({"id": "t"}), &[(1, 1, 1), (2, 11, 10), (40, 111, 100)]);
    let restamped = thread(10, fork("a", "t"), &[(10, 1, 1), (10, 11, 10), (12, 111, 100)]);
    let mut with_meta = thread(20, fork("b", "t"), &[(1, 1, 1), (2, 11, 10), (22, 1_011, 1_000)]);
    with_meta.insert(1, origin[0].clone());
    let of_a_fork =
        thread(30, fork("c", "b"), &[(1, 1, 1), (2, 11, 10), (22, 1_011, 1_000), (32, 11_011, 10_000)]);
    let folder = Folder::new()
        .with("1.jsonl", &of_a_fork)
        .with("2.jsonl", &with_meta)
        .with("3.jsonl", &restamped)
        .with("4.jsonl", &origin);
    let input = |names: &[&str]| folder.try_inspect(names).unwrap().stages.total.tokens.input;
    assert_eq!(input(&[""]), 11_211);
    assert_eq!(input(&["2.jsonl", "3.jsonl"]), 1_111);
    assert_eq!(input(&["1.jsonl"]), 11_011);
}

#[test]
fn threads_that_only_happen_to_have_the_same_counts_both_count() {
    let by_reference = json!({"id": "c", "forked_from_id": "a", "history_base": {"thread_id": "a"}});
    let run = Folder::new()
        .with("a.jsonl", &thread(0, json!({"id": "a"}), &[(1, 10, 10)]))
        .with("b.jsonl", &thread(0, json!({"id": "b"}), &[(1, 10, 10)]))
        .with("c.jsonl", &thread(2, by_reference, &[(3, 10, 10)]))
        .inspect();
    assert_eq!(run.stages.total.tokens.input, 30);
}

#[test]
fn the_history_that_a_subagent_inherits_is_not_its_work() {
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "t"}}});
    let meta =
        json!({"id": "child", "source": source, "forked_from_id": "t", "subagent_history_start_ordinal": 10});
    let child = [
        vec![record(5, "session_meta", meta)],
        rollout(),
        vec![counted(9, usage(400, 0, 4), usage(400, 0, 4))],
    ];
    let numbered = child.concat().into_iter().zip(0..).map(|(record, n)| with(record, json!({"ordinal": n})));
    let run = Folder::new()
        .with("child.jsonl", &numbered.collect::<Vec<_>>())
        .with("parent.jsonl", &rollout())
        .inspect();
    assert_eq!((rows(&run), run.lower_bound), (vec![("direct", 1_000, 10), ("plan", 2_400, 24)], false));
    assert_eq!(run.stages.turns[0].activity.tool_calls, 2);
}

fn usage_record(thread: &str, response: &str, input: u64, output: u64) -> Value {
    let payload = json!({"thread_id": thread, "response_id": response, "usage": usage(input, 0, output)});
    record(1, "token_usage_record", payload)
}

/// The provider's own compaction is in no count.
fn compacted_at_the_provider() -> Vec<Value> {
    vec![
        usage_record("t", "a", 8_000, 10),
        counted(1, usage(8_000, 0, 10), usage(8_000, 0, 10)),
        usage_record("t", "b", 9_000, 700),
        record(2, "compacted", json!({"message": "", "compaction_response_id": "b"})),
        counted(2, usage(8_000, 0, 10), usage(0, 0, 0)),
        usage_record("t", "c", 500, 20),
        counted(3, usage(8_500, 0, 30), usage(500, 0, 20)),
    ]
}

#[test]
fn a_compaction_counts_once_whichever_records_state_it_and_is_missed_if_none_does() {
    let of = |records: &[Value]| inspect_one(&[&thread(0, json!({"id": "t"}), &[]), records].concat());
    let remote = compacted_at_the_provider();
    let mut local = remote.clone();
    local.insert(3, counted(2, usage(17_000, 0, 710), usage(9_000, 0, 700)));
    local[5] = counted(2, usage(17_000, 0, 710), usage(0, 0, 0));
    local[7] = counted(3, usage(17_500, 0, 730), usage(500, 0, 20));
    for run in [of(&remote), of(&local), of(&remote[..6])] {
        assert_eq!((tokens(&run.stages.total), run.lower_bound), ([17_500, 730, 0, 0], false));
        let summaries = run.stages.items.iter().find(|item| item.name == "summaries").unwrap();
        // 9,000 × $2.50 + 700 × $15, a million.
        assert_eq!(summaries.usd, Some(0.033.into()));
    }
    let older: Vec<_> = remote.into_iter().filter(|record| record["type"] != "token_usage_record").collect();
    assert_eq!((tokens(&of(&older).stages.total), of(&older).lower_bound), ([8_500, 30, 0, 0], true));
}

#[test]
fn a_fork_counts_no_record_again_whether_or_not_it_copied_it() {
    let history = compacted_at_the_provider();
    let counts: Vec<_> = history.iter().filter(|record| record["type"] == "event_msg").cloned().collect();
    for copy in [&history, &counts] {
        let own = vec![usage_record("f", "d", 100, 0), counted(9, usage(8_600, 0, 30), usage(100, 0, 0))];
        let fork = [thread(5, json!({"id": "f", "forked_from_id": "t"}), &[]), copy.clone(), own].concat();
        let origin = [thread(0, json!({"id": "t"}), &[]), history.clone()].concat();
        let run = Folder::new().with("fork.jsonl", &fork).with("origin.jsonl", &origin).inspect();
        assert_eq!(run.stages.total.tokens.input, 17_600);
    }
}

#[test]
fn a_record_that_names_its_own_thread_is_not_inherited() {
    let records = [
        thread(0, json!({"id": "child", "subagent_history_start_ordinal": 99}), &[]),
        vec![usage_record("parent", "a", 1, 0), usage_record("child", "b", 10, 0)],
    ];
    let numbered =
        records.concat().into_iter().zip(0..).map(|(record, n)| with(record, json!({"ordinal": n})));
    assert_eq!(inspect_one(&numbered.collect::<Vec<_>>()).stages.total.tokens.input, 10);
}

#[test]
fn work_in_another_service_tier_has_no_list_price() {
    let settings = |tier: Value| {
        record(
            1,
            "event_msg",
            json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": tier}}),
        )
    };
    let context = |tier: Value| record(1, "turn_context", json!({"model": "gpt-5.4", "service_tier": tier}));
    for (other, standard) in [
        (settings(json!("priority")), settings(json!("default"))),
        (context(json!("flex")), context(Value::Null)),
    ] {
        let mut records = thread(0, json!({"id": "t"}), &[(1, 3_000, 3_000), (2, 7_000, 4_000)]);
        records.insert(2, other);
        let run = inspect_one(&records);
        assert_eq!(run.stages.total.usd, None);
        assert_says(&run, "service tier");
        records.insert(4, standard);
        let run = inspect_one(&records);
        assert_eq!((dollars(&run.stages.total), run.lower_bound), (Some(0.01), true));
    }
}

#[test]
fn usage_that_cannot_be_read_is_not_taken_for_none() {
    let mut records = thread(0, json!({"id": "t"}), &[(1, 10, 10)]);
    records.push(record(2, "event_msg", json!({"type": "token_count", "info": null})));
    assert!(!inspect_one(&records).lower_bound);
    records.push(counted(3, json!({"input_tokens": "30", "output_tokens": "0"}), Value::Null));
    assert!(inspect_one(&records).lower_bound);
}

//! The itemised bill of each CLI's log. In these logs a token is four bytes, and amounts are worked out by hand.

use flow_bench_inspect::Inspection;
use serde_json::{Value, json};

use crate::support::*;

/// So many tokens of text that must not reach the output.
fn private(tokens: usize) -> String {
    "PRIVATE ".repeat(tokens / 2)
}

fn logged(record: Value) -> Value {
    with(record, json!({"sessionId": "s"}))
}

fn response(id: &str, [read, written]: [u64; 2], blocks: &[Value]) -> Value {
    let mut record = logged(assistant(id, 0, 0, blocks));
    record["message"]["stop_reason"] = "end_turn".into();
    record["message"]["usage"] = json!({
        "input_tokens": 0, "output_tokens": 20, "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
    });
    record
}

fn attachment(fields: Value, tokens: usize) -> Value {
    logged(json!({"type": "attachment", "attachment": fields, "rendered": [{"content": private(tokens)}]}))
}

/// `expected` is in millionths of a dollar.
#[track_caller]
fn assert_costs(inspection: &Inspection, expected: &[(&str, f64)]) {
    let items = &inspection.stages.items;
    for (name, by_hand) in expected {
        let item =
            items.iter().find(|item| item.name == *name).unwrap_or_else(|| panic!("no {name} in {items:#?}"));
        let billed = item.usd.unwrap().dollars() * 1e6;
        assert!((billed / by_hand - 1.0).abs() < 0.03, "{name}: {billed}, and by hand {by_hand}");
    }
    let printed = table(inspection) + &shown(inspection).page().unwrap();
    assert!(!(printed + &serde_json::to_string(inspection).unwrap()).contains("PRIVATE"));
}

#[test]
fn claude_codes_log_is_billed_across_a_subagent_and_a_compaction() {
    let body = format!("Base directory for this skill: /x/plan\n\n{}", private(3_000));
    let main = [
        logged(user("Go.")),
        attachment(json!({"type": "skill_listing", "names": ["p:plan", "idle"]}), 2_000),
        attachment(json!({"type": "instructions"}), 1_000),
        attachment(json!({"type": "hook_additional_context"}), 4_000),
        response("1", [0, 17_000], &[skill("a", "p:plan")]),
        logged(answer("a", "Launching skill: plan")),
        logged(with(user(body), json!({"isMeta": true}))),
        response("2", [17_000, 3_040], &[call("b", "Read", json!({})), call("c", "Agent", json!({}))]),
        logged(answer("b", &private(5_000))),
        with(logged(answer("c", "Done.")), json!({"toolUseResult": {"agentId": "child"}})),
        response("3", [20_040, 5_060], &[]),
        logged(json!({"type": "system", "subtype": "compact_boundary"})),
        logged(user(format!(
            "This session is being continued from a previous conversation. {}",
            private(1_000)
        ))),
        response("4", [10_000, 1_000], &[]),
    ];
    let child = [logged(user(private(500))), response("5", [0, 8_000], &[]), response("6", [8_000, 0], &[])];
    let child = child.map(|record| with(record, json!({"agentId": "child", "isSidechain": true})));
    let run = Folder::new().with("s.jsonl", &main).with("s/subagents/agent-child.jsonl", &child).inspect();
    assert_costs(
        &run,
        &[
            ("prompt and tools", 10_000.0 * (2.5 + 3.0 * 0.1)),
            ("list of skills", 2_000.0 * (2.5 + 2.0 * 0.1)),
            ("instruction files", 1_000.0 * (2.5 + 2.0 * 0.1)),
            ("hook text", 4_000.0 * (2.5 + 2.0 * 0.1)),
            ("Read", 5_000.0 * 2.5),
            ("summaries", 1_000.0 * 2.5),
            ("generated", 6.0 * 20.0 * 10.0),
        ],
    );
    let of_plan = run.stages.items.iter().filter(|item| item.name == "plan");
    let found: Vec<_> =
        of_plan.map(|item| (json!(item.kind), item.times, (item.tokens + 50) / 100)).collect();
    assert_eq!(found, [(json!("subagent"), Some(1), 80), (json!("skill"), Some(1), 30)]);
    assert_eq!(run.never_loaded, ["idle"]);
}

#[test]
fn growth_that_a_log_does_not_show_is_reasoning_if_there_was_some_and_else_unattributed() {
    for (block, item) in [("thinking", "read back"), ("text", "unattributed")] {
        let mut first = response("1", [0, 10_000], &[json!({"type": block}), call("a", "Read", json!({}))]);
        // The response's output is then only a placeholder.
        first["message"]["stop_reason"] = Value::Null;
        let run =
            inspect_one(&[first, logged(answer("a", &private(1_000))), response("2", [10_000, 9_030], &[])]);
        assert_costs(&run, &[(item, 8_000.0 * 2.5), ("Read", 1_000.0 * 2.5)]);
    }
}

/// With gpt-5.4, input is $2.50 a million, and a read $0.25.
#[test]
fn a_skill_that_codex_reads_is_billed_until_its_history_is_compacted() {
    let record = |kind: &str, payload: Value| json!({"type": kind, "payload": payload});
    let mut total = 0;
    let mut counted = |prompt: u64, cached: u64| {
        total += prompt;
        let usage = |input: u64, cached: u64| json!({"input_tokens": input, "cached_input_tokens": cached, "output_tokens": 0});
        let info = json!({"total_token_usage": usage(total, 0), "last_token_usage": usage(prompt, cached)});
        record("event_msg", json!({"type": "token_count", "info": info}))
    };
    let rules = json!({"text": format!("# AGENTS.md instructions for /x\n{}", private(2_000))});
    let read = json!({"type": "function_call", "call_id": "1", "name": "exec_command", "arguments": "cat x/plan/SKILL.md"});
    let file = format!("---\nname: plan\n---\n{}", private(4_000));
    let run = inspect_one(&[
        record("session_meta", json!({"id": "t"})),
        record("turn_context", json!({"model": "gpt-5.4"})),
        record("response_item", json!({"type": "message", "role": "user", "content": [rules]})),
        record("response_item", read),
        record("response_item", json!({"type": "function_call_output", "call_id": "1", "output": file})),
        counted(10_000, 0),
        counted(14_040, 10_000),
        counted(14_040, 14_040),
        record("compacted", json!({"message": private(100)})),
        counted(8_100, 8_000),
    ]);
    assert_costs(
        &run,
        &[("plan", 4_000.0 * (2.5 + 0.25)), ("instruction files", 2_000.0 * (2.5 + 2.0 * 0.25))],
    );
}

#[test]
fn opencodes_own_costs_are_shared_out_and_its_summary_is_a_compaction() {
    let message = |id: &str, [read, input]: [u64; 2], cost: f64, is_summary: bool, parts: Value| {
        let tokens = json!({"input": input, "cache": {"read": read}});
        let info = json!({
            "id": id, "role": "assistant", "sessionID": "s", "modelID": "gpt-5.4", "summary": is_summary,
            "tokens": tokens, "cost": cost,
        });
        json!({"info": info, "parts": parts})
    };
    let state = json!({"status": "completed", "input": {"name": "plan"}, "output": private(4_000)});
    let run = inspect_one(&[
        message("1", [0, 10_000], 0.025, false, json!([{"type": "tool", "tool": "skill", "state": state}])),
        message("2", [10_000, 4_030], 0.012_575, false, json!([])),
        message("3", [0, 2_000], 0.005, true, json!([])),
        message("4", [10_000, 0], 0.002_5, false, json!([])),
    ]);
    assert_costs(&run, &[("plan", 10_000.0), ("summaries", 5_000.0), ("prompt and tools", 30_000.0)]);
}

#[test]
fn a_long_session_and_many_files_lose_nothing() {
    let mut folder = Folder::new();
    for session in 0..5 {
        let mut records = Vec::new();
        for n in 0..300 {
            let id = format!("{session}-{n}");
            let usage = if n == 0 { [0, 9_000] } else { [9_000 + (n - 1) * 1_030, 1_030] };
            records.push(response(&id, usage, &[call(&id, "Read", json!({}))]));
            records.push(answer(&id, &private(1_000)));
        }
        let records: Vec<_> =
            records.into_iter().map(|it| with(it, json!({"sessionId": session.to_string()}))).collect();
        folder = folder.with(&format!("{session}.jsonl"), &records);
    }
    let run = folder.inspect();
    assert_eq!(run.counts.records, 5 * 600);
    // Of 299 results that were sent, the first was read again 298 times and the last never.
    assert_costs(&run, &[("Read", 5.0 * 1_015.0 * (299.0 * 2.5 + 298.0 * 299.0 / 2.0 * 0.1))]);
}

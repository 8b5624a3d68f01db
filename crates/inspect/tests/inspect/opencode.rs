//! OpenCode's stream and message lists.

use serde_json::{Value, json};

use crate::support::*;

fn finish(id: &str, reason: &str, input: u64, cost: f64) -> Value {
    let tokens = json!({"input": input, "output": 3, "reasoning": 2, "cache": {"read": 70, "write": 7}});
    json!({"id": id, "type": "step-finish", "reason": reason, "tokens": tokens, "cost": cost})
}

pub fn stream() -> Vec<Value> {
    let event =
        |kind: &str, part: Value| json!({"type": kind, "timestamp": 1, "sessionID": "parent", "part": part});
    let tool = |name: &str, status: &str, input: Value| {
        let state = json!({"status": status, "input": input, "metadata": {"sessionId": "child"}});
        event("tool_use", json!({"tool": name, "callID": format!("{name}-{status}"), "state": state}))
    };
    vec![
        tool("skill", "completed", json!({"name": "plan"})),
        tool("skill", "error", json!({"name": "typo"})),
        event("step_finish", finish("1", "tool-calls", 100, 0.05)),
        tool("task", "completed", json!({})),
        event("step_finish", finish("2", "stop", 200, 0.15)),
    ]
}

fn message(cost: f64) -> Value {
    let step = finish("3", "stop", 400, cost);
    let info = json!({"id": "m", "role": "assistant", "sessionID": "child", "modelID": MODEL});
    json!({"info": with(info, json!({"tokens": step["tokens"], "cost": cost})), "parts": [step]})
}

/// <https://github.com/anomalyco/opencode/issues/45417>
#[test]
fn a_child_session_is_added_or_else_missed() {
    let info = json!({"id": "child", "parentID": "parent", "time": {"created": 1}});
    let export = json!({"info": info, "messages": [message(0.30)]});
    for text in [format!("{export}"), format!("{export:#}")] {
        let run = Folder::new().with_bytes("child.json", text).with("run.jsonl", &stream()).inspect();
        assert_eq!(rows(&run), [("direct", 100, 5), ("plan", 600, 10)]);
        assert_eq!((dollars(&run.stages.total), run.lower_bound), (Some(0.50), false));
    }
    let alone = inspect_one(&stream());
    assert_eq!((dollars(&alone.stages.total), alone.lower_bound), (Some(0.20), true));
}

#[test]
fn a_message_is_not_added_to_its_steps_and_a_cost_of_zero_is_unpriced() {
    let run = Folder::new().with_bytes("list.json", format!("{:#}", json!([message(0.0)]))).inspect();
    assert_eq!((tokens(&run.stages.total), run.stages.total.usd), ([400, 5, 70, 7], None));
    assert_says(&run, "unpriced");
}

/// <https://github.com/anomalyco/opencode/issues/36944>
#[test]
fn a_forks_copies_count_once_and_another_sessions_lookalikes_count_again() {
    let export = |session: &str, created: i64, requests: &[(i64, u64)]| {
        let message = |&(at, input): &(i64, u64)| {
            let id = format!("{session}{at}");
            let info = json!({"id": id, "role": "assistant", "sessionID": session, "time": {"created": at}});
            json!({"info": info, "parts": [finish(&id, "stop", input, 0.25)]})
        };
        let messages: Vec<Value> = requests.iter().map(message).collect();
        json!({"info": {"id": session, "time": {"created": created}}, "messages": messages}).to_string()
    };
    let folder = Folder::new()
        .with_bytes("a.json", export("fork-of-fork", 30, &[(11, 1), (21, 10), (31, 100)]))
        .with_bytes("b.json", export("fork", 20, &[(11, 1), (21, 10)]))
        .with_bytes("c.json", export("origin", 10, &[(11, 1)]))
        .with_bytes("d.json", export("unrelated", 10, &[(11, 1)]));
    let run = folder.inspect();
    assert_eq!((run.stages.total.tokens.input, dollars(&run.stages.total)), (112, Some(1.0)));
    assert_eq!(folder.try_inspect(&["a.json"]).unwrap().stages.total.tokens.input, 111);
}

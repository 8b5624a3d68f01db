//! One session in each CLI's log. With no pack at hand, the skills and templates are known from what was read.

use flow_bench_inspect::Inspection;
use serde_json::{Value, json};

use crate::support::*;

const DRIVE: &str =
    "1. Get a checkout from `sandbox`.\n2. Go down the board.\n3. Send each card to a critic.";
const SANDBOX: &str = "Branch off into a second checkout.";
const CRITIC: &str =
    "You are the reviewer of one card. Hold the commit against it, and list what is missing.";

#[derive(Clone, Copy)]
enum Move {
    Load(&'static str, &'static str),
    /// A command and its output.
    Shell(&'static str, &'static str),
    Delegate(&'static str),
}

/// The nth response has an input of 2ⁿ tokens, and the subagent's has 1,000.
const MOVES: [Move; 6] = [
    Move::Load("drive", DRIVE),
    Move::Load("sandbox", SANDBOX),
    Move::Shell("git worktree add ../cards", ""),
    Move::Shell("echo 1 > src/a.js", ""),
    Move::Shell("cat .agents/skills/drive/critic.md", CRITIC),
    Move::Delegate(CRITIC),
];

fn moves() -> impl Iterator<Item = (String, u64, Move)> {
    MOVES.into_iter().enumerate().map(|(n, step)| (n.to_string(), 1 << n, step))
}

#[track_caller]
fn assert_as_counted_by_hand(run: &Inspection) {
    let inputs: Vec<_> = rows(run).into_iter().map(|(stage, input, _)| (stage, input)).collect();
    assert_eq!(inputs, [("direct", 1), ("drive", 2 + 8 + 16 + 32), ("sandbox", 4), ("drive/review", 1_000)]);
}

#[test]
fn claude_codes_log_returns_to_the_caller_and_knows_a_skill_that_a_hook_or_a_script_used() {
    let attached = |attachment: Value| json!({"type": "attachment", "attachment": attachment});
    let mut records = vec![
        user("Go."),
        attached(json!({"type": "skill_listing", "names": ["drive", "sandbox", "welcome", "lint", "idle"]})),
        attached(
            json!({"type": "hook_additional_context", "content": ["Read:\n---\nname: welcome\n---\nHello."]}),
        ),
    ];
    for (id, input, step) in moves() {
        let respond = |call| assistant(&id, input, 1, &[call]);
        records.extend(match step {
            Move::Load(name, text) => {
                let body = user(format!("Base directory for this skill: /x/skills/{name}\n\n{text}"));
                vec![respond(skill(&id, name)), answer(&id, "Launching"), with(body, json!({"isMeta": true}))]
            }
            Move::Shell(command, output) => {
                vec![respond(call(&id, "Bash", json!({"command": command}))), answer(&id, output)]
            }
            Move::Delegate(prompt) => {
                let lint = call("lint", "Bash", json!({"command": "sh ~/.claude/skills/lint/run"}));
                let subagents =
                    [assistant("k", 1, 1, &[lint]), answer("lint", "Clean."), assistant("l", 999, 1, &[])];
                let mut records = vec![respond(call(&id, "Agent", json!({"prompt": prompt})))];
                records.extend(subagents.map(|record| with(record, json!({"parent_tool_use_id": id}))));
                records
            }
        });
    }
    let run = inspect_one(&crate::claude_logs::session("s", &records));
    assert_as_counted_by_hand(&run);
    assert_eq!(run.never_loaded, ["idle"]);
}

#[test]
fn codexs_rollout_returns_to_the_caller() {
    let record = |kind: &str, payload: Value| json!({"type": kind, "payload": payload});
    let counted = |total: u64, input: u64| {
        let usage = |input| json!({"input_tokens": input, "output_tokens": 0});
        let info = json!({"total_token_usage": usage(total), "last_token_usage": usage(input)});
        record("event_msg", json!({"type": "token_count", "info": info}))
    };
    let mut records = vec![record("session_meta", json!({"id": "t"}))];
    for (id, input, step) in moves() {
        let (name, arguments, output) = match step {
            Move::Load(name, text) => {
                let file = format!("---\nname: {name}\n---\n{text}");
                ("exec_command", json!({"cmd": format!("cat .agents/skills/{name}/SKILL.md")}), file)
            }
            Move::Shell(command, output) => ("exec_command", json!({"cmd": command}), output.into()),
            Move::Delegate(prompt) => ("spawn_agent", json!({"message": prompt}), String::new()),
        };
        let call =
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
        let output = json!({"type": "function_call_output", "call_id": id, "output": output});
        records.extend([
            record("response_item", call),
            record("response_item", output),
            counted(2 * input - 1, input),
        ]);
    }
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "t"}}});
    let child = [record("session_meta", json!({"id": "kid", "source": source})), counted(1_000, 1_000)];
    assert_as_counted_by_hand(&Folder::new().with("t.jsonl", &records).with("kid.jsonl", &child).inspect());
}

#[test]
fn opencodes_export_returns_to_the_caller() {
    let message = |id: &str, input: u64, mut parts: Vec<Value>| {
        parts.push(json!({"id": id, "type": "step-finish", "tokens": {"input": input}}));
        json!({"info": {"role": "assistant", "modelID": MODEL}, "parts": parts})
    };
    let messages = moves().map(|(id, tokens, step)| {
        let (tool, input, output) = match step {
            Move::Load(name, text) => ("skill", json!({"name": name}), text),
            Move::Shell(command, output) => ("bash", json!({"command": command}), output),
            Move::Delegate(prompt) => ("task", json!({"prompt": prompt}), ""),
        };
        let state = json!({"status": "completed", "input": input, "output": output, "metadata": {"sessionId": "kid"}});
        message(&id, tokens, vec![json!({"type": "tool", "tool": tool, "callID": id, "state": state})])
    });
    let parent =
        json!({"info": {"id": "p", "time": {"created": 1}}, "messages": messages.collect::<Vec<_>>()});
    let info = json!({"id": "kid", "parentID": "p", "time": {"created": 2}});
    let child = json!({"info": info, "messages": [message("k", 1_000, Vec::new())]});
    assert_as_counted_by_hand(&Folder::new().with("p.json", &[parent]).with("kid.json", &[child]).inspect());
}

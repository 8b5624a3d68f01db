//! Claude Code's session logs.

use serde_json::{Value, json};

use crate::claude_streams::two_stages;
use crate::support::*;

/// The records of a finished session, a second apart from `second` on.
fn log(fields: Value, second: usize, records: &[Value]) -> Vec<Value> {
    let stamp = |(record, second): (&Value, usize)| {
        let mut record = with(record.clone(), json!({"timestamp": format!("2026-01-01T00:00:{second:02}Z")}));
        if record["type"] == "assistant" {
            record["message"]["stop_reason"] = "end_turn".into();
        }
        with(record, fields.clone())
    };
    records.iter().zip(second..).map(stamp).collect()
}

pub fn session(id: &str, records: &[Value]) -> Vec<Value> {
    log(json!({"sessionId": id}), 0, records)
}

pub fn subagent(name: &str, second: usize, records: &[Value]) -> Vec<Value> {
    log(json!({"sessionId": "s", "agentId": name, "isSidechain": true}), second, records)
}

pub fn typed(command: &str) -> Value {
    user(format!("<command-message>x</command-message>\n<command-name>{command}</command-name>"))
}

pub fn delegating() -> Vec<Value> {
    let records = [
        user("Plan it."),
        assistant("a", 1, 1, &[skill("t", "pack:plan")]),
        answer("t", "Launching skill"),
        assistant("b", 10, 1, &[call("u", "Agent", json!({}))]),
        with(answer("u", "Launched"), json!({"toolUseResult": {"agentId": "kid"}})),
        assistant("c", 100, 1, &[skill("v", "build"), call("w", "Agent", json!({}))]),
        answer("v", "Launching skill"),
        assistant("d", 1_000, 1, &[]),
    ];
    session("s", &records)
}

/// <https://github.com/ccusage/ccusage/issues/938> and <https://github.com/ccusage/ccusage/issues/976>
#[test]
fn the_records_of_one_message_count_once_with_their_highest_output_and_all_their_calls() {
    let record = |output, id| assistant("m", 100, output, &[call(id, "Bash", json!({}))]);
    let run = inspect_one(&[record(2, "x"), record(2, "y"), record(400, "z"), record(2, "x")]);
    // 100 × $2 + 400 × $10, a million.
    assert_eq!((tokens(&run.stages.total), dollars(&run.stages.total)), ([100, 400, 0, 0], Some(0.0042)));
    let activity = &run.stages.stages[0].activity;
    assert_eq!((activity.requests, activity.tool_calls), (1, 3));
    assert_says(&run, "1 response had only a placeholder for output");
}

/// <https://github.com/hoangsonww/Claude-Code-Agent-Monitor/issues/345>
#[test]
fn subagents_count_once_and_for_the_stage_that_started_them() {
    let named =
        [assistant("k", 10_000, 1, &[skill("x", "look")]), answer("x", ""), assistant("l", 20_000, 1, &[])];
    let echo = json!({"type": "progress", "parentToolUseID": "u", "data": {"message": named[0]}});
    let folder = Folder::new()
        .with("s.jsonl", &[delegating(), vec![echo]].concat())
        .with("s/subagents/agent-kid.jsonl", &subagent("kid", 30, &named))
        // No result names this one, and the last call before it was made under `plan`.
        .with("s/subagents/agent-cut.jsonl", &subagent("cut", 8, &[assistant("m", 100_000, 1, &[])]));
    for paths in [&["s.jsonl"][..], &[""], &["s/subagents/agent-kid.jsonl", "s.jsonl", "s"]] {
        let run = folder.try_inspect(paths).unwrap();
        assert_eq!(rows(&run), [("direct", 1, 1), ("plan", 130_110, 5), ("build", 1_000, 1)], "{paths:?}");
        assert_eq!(run.stages.skills, ["plan", "build", "look"]);
        assert!(!run.lower_bound);
    }
    let alone = folder.try_inspect(&["s/subagents/agent-kid.jsonl"]).unwrap();
    assert_eq!(rows(&alone), [("unattributed", 30_000, 2)]);
    assert_says(&inspect_one(&delegating()), "the usage of 1 subagent is missing");
}

#[test]
fn a_typed_command_holds_for_its_turn_and_the_last_skill_after_that() {
    let mut refused = answer("y", "Unknown skill");
    refused["message"]["content"][0]["is_error"] = true.into();
    let records = [
        typed("/model"),
        typed("/pack:grill"),
        with(user("Base directory for this skill: /x/grill"), json!({"isMeta": true})),
        assistant("a", 1, 0, &[skill("x", "ask")]),
        answer("x", ""),
        assistant("b", 10, 0, &[]),
        user("Cents."),
        assistant("c", 100, 0, &[skill("y", "typo")]),
        refused,
        assistant("d", 1_000, 0, &[call("z", "Read", json!({"file_path": "/x/tdd/SKILL.md"}))]),
        answer("z", "1\t---\n2\tname: tdd\n3\t---\n4\tRed, then green."),
        assistant("e", 10_000, 0, &[]),
    ];
    let run = inspect_one(&session("s", &records));
    assert_eq!(rows(&run), [("grill", 11, 0), ("ask", 1_100, 0), ("tdd", 10_000, 0)]);
    assert_eq!(run.stages.skills, ["grill", "ask", "tdd"]);
    // Seconds 2 to 5 and 6 to 11: the wait for the user is in neither.
    assert_eq!(run.stages.turns.iter().map(|turn| turn.usage.wall_s).collect::<Vec<_>>(), [3.0, 5.0]);
}

#[test]
fn a_folder_is_summed_by_skill_and_a_forks_history_counts_once() {
    let history = [
        user("Go."),
        assistant("a", 1, 0, &[skill("t", "plan")]),
        answer("t", ""),
        assistant("b", 10, 0, &[]),
    ];
    let run = Folder::new()
        .with("one/first.jsonl", &session("first", &history))
        .with(
            "two/fork.jsonl",
            &session("fork", &[&history[..], &[user("More."), assistant("c", 100, 0, &[])]].concat()),
        )
        .with("two/notes.json", &[json!({"type": "module"})])
        .inspect();
    assert_eq!(rows(&run), [("direct", 1, 0), ("plan", 110, 0)]);
    assert_eq!((run.counts.sessions, run.counts.other_files, run.stages.turns.len()), (2, 1, 2));
}

#[test]
fn a_sessions_streams_are_not_added_to_its_log() {
    let run = Folder::new().with("out.jsonl", &two_stages()).with("s.jsonl", &delegating()).inspect();
    assert_eq!((run.stages.total.tokens.input, run.counts.duplicate_files), (1_111, 1));
}

#[test]
fn a_stored_total_adds_what_no_record_shows_unless_it_is_out_of_date() {
    let state =
        json!({"type": "cost-state", "totalCostUSD": 0.003, "modelUsage": model_usage(0.003, [1_000, 100])});
    let compacted = json!({"type": "system", "subtype": "compact_boundary"});
    let mut records = vec![user("Go."), assistant("a", 100, 10, &[]), compacted, state];
    assert!(!inspect_one(&session("s", &records)).lower_bound);
    assert_eq!(rows(&inspect_one(&session("s", &records))), [("direct", 100, 10), ("unattributed", 900, 90)]);
    records.push(assistant("b", 2_000, 10, &[]));
    assert_eq!(rows(&inspect_one(&session("s", &records))), [("direct", 2_100, 20)]);
    assert_says(&inspect_one(&session("s", &records)), "1 compaction is not logged");
}

#[test]
fn a_response_with_no_price_or_no_usage_makes_a_lower_bound_and_is_never_free() {
    for (field, value, words) in
        [("model", json!("mystery"), "(mystery); `--prices FILE`"), ("usage", json!(null), "stated no usage")]
    {
        let mut records = [assistant("a", 1_000, 100, &[]), assistant("b", 1, 1, &[])];
        records[1]["message"][field] = value;
        let run = inspect_one(&session("s", &records));
        assert_eq!((dollars(&run.stages.total), run.lower_bound), (Some(0.003), true));
        assert!(table(&run).contains("≥$0.0030"));
        assert_says(&run, words);
        assert_eq!(inspect_one(&session("s", &records[1..])).stages.total.usd, None);
    }
}

#[test]
fn older_models_are_priced_under_any_of_their_names() {
    let by = |model: &str| {
        let mut record = assistant(model, 20_000, 2_000, &[]);
        record["message"]["model"] = model.into();
        record
    };
    let models = [
        "claude-opus-4-5-20251101",
        "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "claude-opus-4-1@20250805",
    ];
    let run = inspect_one(&session("s", &models.map(by)));
    // $0.15 at $5 and $25 a million, $0.09 at $3 and $15, and $0.45 at $15 and $75.
    assert_eq!((dollars(&run.stages.total), run.lower_bound), (Some(0.69), false));
}

#[test]
fn an_advisor_is_charged_once_and_at_its_own_price() {
    let part = |kind, input, output| json!({"type": kind, "input_tokens": input, "output_tokens": output});
    let advice = with(part("advisor_message", 40_000, 2_000), json!({"model": "claude-opus-4-7"}));
    let early = assistant("a", 1_000, 1, &[]);
    let mut last = assistant("a", 3_000, 200, &[]);
    last["message"]["usage"]["iterations"] =
        json!([part("message", 1_000, 100), advice, part("message", 2_000, 100)]);
    let run = inspect_one(&session("s", &[early, last.clone(), last]));
    // 3,000 × $2 + 200 × $10, and 40,000 × $5 + 2,000 × $25, a million.
    assert_eq!((tokens(&run.stages.total), dollars(&run.stages.total)), ([43_000, 2_200, 0, 0], Some(0.258)));
    assert_eq!(dollars(&run.stages.models["claude-opus-4-7"]), Some(0.25));
    assert_eq!((run.stages.stages[0].activity.requests, run.stages.first_prompt_tokens), (1, Some(1_000)));
}

#[test]
fn a_fork_that_sorts_first_does_not_count_its_origins_subagent_again() {
    let history = [
        user("Go."),
        assistant("a", 100, 0, &[call("u", "Agent", json!({}))]),
        with(answer("u", "Done"), json!({"toolUseResult": {"agentId": "kid"}})),
    ];
    let opened = json!({"type": "queue-operation", "timestamp": "2026-01-01T00:00:50Z"});
    let total =
        json!({"type": "cost-state", "totalCostUSD": 0.0222, "modelUsage": model_usage(0.0222, [11_100, 0])});
    let own = [user("More."), assistant("b", 1_000, 0, &[]), total];
    let run = Folder::new()
        .with("fork.jsonl", &[vec![opened], session("fork", &[history.clone(), own].concat())].concat())
        .with("s.jsonl", &session("s", &history))
        .with("s/subagents/agent-kid.jsonl", &subagent("kid", 2, &[assistant("k", 10_000, 0, &[])]))
        .inspect();
    assert_eq!((rows(&run), run.lower_bound), (vec![("direct", 11_100, 0)], false));
}

#[test]
fn a_stored_total_does_not_hide_an_interruption() {
    let total =
        json!({"type": "cost-state", "totalCostUSD": 0.00021, "modelUsage": model_usage(0.00021, [100, 1])});
    let records = [user("Go."), assistant("a", 100, 1, &[]), user("[Request interrupted by user]"), total];
    assert!(inspect_one(&session("s", &records)).lower_bound);
}

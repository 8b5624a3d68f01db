//! Lost caches, the findings, and the bill's splits. Amounts are worked out by hand.

use flow_bench_inspect::{Cause, Inspection, Options};
use flow_bench_protocol::stored::inspection::{By, Subject};
use jiff::tz::{TimeZone, offset};
use serde_json::{Value, json};

use crate::support::*;

/// At so many minutes after 23:00 on the first of December.
fn request(session: &str, minute: u32, read: u64, written: u64) -> Value {
    let mut record = assistant(&format!("{session}{minute}"), 0, 0, &[]);
    record["message"]["stop_reason"] = "end_turn".into();
    record["message"]["usage"] = json!({
        "input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
    });
    let at = "2026-12-01T23:00:00Z".parse::<jiff::Timestamp>().unwrap() + jiff::Span::new().minutes(minute);
    with(record, json!({"sessionId": session, "timestamp": at, "cwd": format!("/PRIVATE/{}", &session[..1])}))
}

fn losses(found: &Inspection) -> Vec<(Cause, u64, u64, f64)> {
    found.lost_caches.iter().map(|(cause, it)| (*cause, it.requests, it.tokens, it.usd.dollars())).collect()
}

#[test]
fn each_lost_cache_has_its_cause_and_what_it_cost_over_a_read() {
    let mut other_model = request("a", 23, 0, 100_000);
    other_model["message"]["model"] = "claude-sonnet-4-6".into();
    let records = [
        request("a", 0, 0, 100_000),
        request("a", 1, 100_000, 0),
        request("a", 21, 0, 100_000),
        request("a", 22, 50_000, 50_000),
        other_model,
    ];
    let found = inspect_one(&records);
    // A write costs $2.40 a million more than a read, and $3.45 more on the other model.
    let expected = [
        (Cause::Pause, 1, 100_000, 0.24),
        (Cause::Model, 1, 100_000, 0.345),
        (Cause::Unknown, 1, 50_000, 0.12),
    ];
    assert_eq!(losses(&found), expected);
    assert_eq!((found.findings[0].subject, found.findings[0].usd), (Subject::LostCaches, 0.705.into()));
    assert!(table(&found).lines().nth(2).unwrap().starts_with("1. Lost prompt caches cost $0.7050"));
}

#[test]
fn growth_a_subagent_a_compaction_and_a_forks_copy_lose_nothing() {
    let compacted = json!({"type": "system", "subtype": "compact_boundary", "sessionId": "a"});
    let main = [
        request("a", 0, 0, 50_000),
        request("a", 2, 50_000, 50_000),
        compacted,
        request("a", 3, 0, 90_000),
        request("a", 4, 0, 20_000),
    ];
    let subagent = [with(request("a", 1, 0, 60_000), json!({"agentId": "helper"}))];
    let fork = main[..2].iter().map(|record| with(record.clone(), json!({"sessionId": "b"})));
    let folder = Folder::new().with("a.jsonl", &main).with("a/subagents/helper.jsonl", &subagent);
    let found = folder.with("b.jsonl", &Vec::from_iter(fork)).inspect();
    assert_eq!(losses(&found), []);
    assert!(found.findings.iter().all(|finding| !finding.is_waste));
}

#[test]
fn a_later_copy_of_a_log_does_not_compact_it_again() {
    let compacted = json!({"type": "system", "subtype": "compact_boundary", "sessionId": "a"});
    let records =
        [request("a", 0, 0, 90_000), compacted, request("a", 1, 0, 100_000), request("a", 20, 0, 100_000)];
    let found = Folder::new().with("1.jsonl", &records[..3]).with("2.jsonl", &records).inspect();
    assert_eq!(losses(&found), [(Cause::Pause, 1, 100_000, 0.24)]);
}

#[test]
fn a_one_hour_cache_is_advised_only_where_it_would_have_cost_less() {
    let advice = |minutes: &[u32]| {
        let records = Vec::from_iter(minutes.iter().map(|minute| request("a", *minute, 0, 100_000)));
        inspect_one(&records).findings[0].action.clone()
    };
    // Three writes at $2.50 a million, against one at $4 and two reads at $0.10.
    assert!(advice(&[0, 10, 20]).contains("would have saved $0.3300"));
    assert!(!advice(&[0, 70, 140]).contains("one-hour"));

    let mut records = Vec::from_iter([0, 10, 20, 21].map(|minute| request("a", minute, 0, 100_000)));
    records[3]["message"]["usage"]["cache_creation"] = json!({"ephemeral_1h_input_tokens": 100_000});
    assert!(!inspect_one(&records).findings[0].action.contains("one-hour"));
}

#[test]
fn cleared_tool_results_and_a_cache_that_is_off_are_causes() {
    let pruned = json!({"type": "system", "subtype": "microcompact_boundary", "sessionId": "a"});
    let found = inspect_one(&[request("a", 0, 0, 120_000), pruned, request("a", 1, 0, 100_000)]);
    assert_eq!(losses(&found), [(Cause::Pruning, 1, 100_000, 0.24)]);

    let uncached = [0, 1].map(|minute| {
        let mut record = request("a", minute, 0, 0);
        record["message"]["usage"]["input_tokens"] = 100_000.into();
        record
    });
    // Input costs $1.90 a million more than a read.
    assert_eq!(losses(&inspect_one(&uncached)), [(Cause::NoCache, 1, 100_000, 0.19)]);
}

/// A typed command with one request of $0.25, and then other work of $0.50 after a compaction.
fn a_command_and_then_other_work() -> Vec<Value> {
    let of_session = |record| with(record, json!({"sessionId": "a"}));
    let body = with(user("Base directory for this skill: /x/commit\n\nCommit."), json!({"isMeta": true}));
    vec![
        of_session(user("<command-name>/commit</command-name>")),
        of_session(body),
        request("a", 0, 0, 100_000),
        of_session(json!({"type": "system", "subtype": "compact_boundary"})),
        of_session(user("Now mend the parser.")),
        request("a", 1, 0, 200_000),
    ]
}

#[test]
fn a_skill_is_charged_only_until_the_next_prompt() {
    let found = inspect_one(&a_command_and_then_other_work());
    let finding = found.findings.iter().find(|finding| finding.subject == Subject::Skill).unwrap();
    assert_eq!(finding.usd, 0.25.into());
    assert!(finding.evidence.contains("$0.5000 more from later prompts"), "{}", finding.evidence);
}

#[test]
fn copies_of_a_log_add_no_load_compaction_or_command() {
    let records = a_command_and_then_other_work();
    let copies =
        Folder::new().with("1.jsonl", &records[..3]).with("2.jsonl", &records).with("3.jsonl", &records);
    let [once, thrice] = [inspect_one(&records), copies.inspect()].map(|found| found.stages);
    assert_eq!((once.caveats, once.items), (thrice.caveats, thrice.items));
}

#[test]
fn a_session_that_opens_with_a_hook_has_no_earlier_history() {
    let hook = json!({"type": "progress", "uuid": "h", "parentToolUseID": "t", "data": {}, "sessionId": "a"});
    let prompt = with(user("Go."), json!({"uuid": "p", "parentUuid": "h", "sessionId": "a"}));
    let records = [hook, prompt, request("a", 0, 0, 20_000)];
    let has_history =
        |records| inspect_one(records).stages.items.iter().any(|item| item.name == "earlier history");
    assert_eq!([&records[..], &records[1..]].map(has_history), [false, true]);
}

#[test]
fn the_page_has_no_cloud_account() {
    let mut dear = request("a", 0, 0, 100_000);
    dear["message"]["model"] =
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-6".into();
    let folder = Folder::new().with("a.jsonl", &[dear]).with("b.jsonl", &[request("b", 0, 0, 1_000)]);
    let page =
        shown(&folder.inspect_with(&Options { by: Some(By::Model), ..Options::default() })).page().unwrap();
    assert!(page.contains("The model us.anthropic.claude-sonnet-4-6 cost") && !page.contains("123456789012"));
}

#[test]
fn the_bill_is_split_and_cut_at_a_local_day_and_the_page_names_no_project() {
    let first = [request("a1", 0, 0, 100_000), request("a1", 90, 0, 100_000)];
    let folder = Folder::new().with("1.jsonl", &first).with("2.jsonl", &[request("a2", 0, 0, 40_000)]);
    let folder = folder.with("3.jsonl", &[request("b1", 120, 0, 4_000)]);
    let split = |by, since: Option<&str>, hours| {
        let since = since.map(|day| day.parse().unwrap());
        let zone = TimeZone::fixed(offset(hours));
        let found = folder.inspect_with(&Options { by: Some(by), since, zone, ..Options::default() });
        assert!(!shown(&found).page().unwrap().contains("PRIVATE"));
        let parts =
            found.parts.iter().map(|it| format!("{} {} {}", it.name, it.usd.unwrap(), it.lost_cache_usd));
        (found.counts.sessions, Vec::from_iter(parts).join(", "))
    };
    assert_eq!(
        split(By::Project, None, 0),
        (3, "/PRIVATE/a $0.6000 $0.2400, /PRIVATE/b $0.0100 $0.00".into())
    );
    assert_eq!(split(By::Day, None, 0).1, "2026-12-01 $0.3500 $0.00, 2026-12-02 $0.2600 $0.2400");
    assert_eq!(split(By::Day, None, 2).1, "2026-12-02 $0.6100 $0.2400");
    assert_eq!(split(By::Session, Some("2026-12-02"), 0), (2, "a1 $0.2500 $0.2400, b1 $0.0100 $0.00".into()));
}

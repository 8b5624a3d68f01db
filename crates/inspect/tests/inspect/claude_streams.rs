//! Claude Code's stream-json.

use flow_bench_inspect::{Inspection, inspect};
use flow_bench_protocol::stored::prices::PriceTable;
use serde_json::{Value, json};

use crate::support::*;

fn resumed(version: &str, totals: &[(&str, f64)]) -> Inspection {
    // From 9, so that the order of the names differs from that of their numbers.
    let turns = totals.iter().zip(9..).fold(Folder::new(), |folder, (&(session, usd), number)| {
        folder.with(&format!("turn{number}.jsonl"), &[init(session, version), result(session, usd)])
    });
    turns.inspect()
}

fn turn_costs(inspection: &Inspection) -> Vec<f64> {
    inspection.stages.turns.iter().map(|turn| dollars(&turn.usage).unwrap()).collect()
}

/// <https://github.com/Enderfga/claw-orchestrator/pull/112>
#[test]
fn a_resumed_turn_is_not_charged_its_sessions_earlier_turns() {
    let run = resumed("2.1.278", &[("s", 0.30), ("s", 0.35), ("s", 0.50)]);
    assert_eq!((turn_costs(&run), dollars(&run.stages.total)), (vec![0.30, 0.05, 0.15], Some(0.50)));
    assert_eq!(turn_costs(&resumed("2.1.278", &[("s", 0.30), ("fresh", 0.35)])), [0.30, 0.35]);
    let joined = [init("s", "2.1.278"), result("s", 0.30), init("fresh", "2.1.278"), result("fresh", 0.35)];
    assert_eq!(turn_costs(&inspect_one(&joined)), [0.30, 0.35]);
}

/// <https://github.com/jonwiggins/optio/pull/573>
#[test]
fn an_older_cli_reports_each_process_by_itself() {
    let run = resumed("2.1.220", &[("s", 0.30), ("s", 0.35), ("s", 0.50)]);
    assert_eq!(dollars(&run.stages.total), Some(1.15));
    let one_process = inspect_one(&[init("s", "2.1.220"), result("s", 0.10), result("s", 0.25)]);
    assert_eq!(dollars(&one_process.stages.total), Some(0.25));
    assert_says(&resumed("", &[("s", 0.30), ("s", 0.35)]), "did not state Claude Code's version");
}

#[test]
fn tokens_tell_two_old_processes_in_one_file_from_one_that_served_two_prompts() {
    let total = |second: Value| {
        let start = || init("s", "2.1.220");
        dollars(&inspect_one(&[start(), full_result(0.1, [100, 0], [100, 0]), start(), second]).stages.total)
    };
    assert_eq!(total(full_result(0.3, [300, 0], [200, 0])), Some(0.3));
    assert_eq!(total(full_result(0.2, [200, 0], [200, 0])), Some(0.3));
}

/// <https://github.com/meawoppl/agent-portal/pull/1057>
#[test]
fn a_subagent_that_only_the_total_shows_is_unattributed() {
    let run = inspect_one(&[
        init("s", "2.1.178"),
        assistant("a", 1_000, 1, &[call("t", "Agent", json!({}))]),
        answer("t", "done"),
        assistant("b", 2_000, 1, &[]),
        full_result(0.026, [8_000, 1_000], [3_000, 600]),
    ]);
    assert_eq!(rows(&run), [("direct", 3_000, 600), ("unattributed", 5_000, 400)]);
    // 3,000 × $2 + 600 × $10 and 5,000 × $2 + 400 × $10, a million.
    let costs: Vec<_> = run.stages.stages.iter().map(|stage| dollars(&stage.usage)).collect();
    assert_eq!((costs, run.lower_bound), (vec![Some(0.012), Some(0.014)], false));
}

pub fn two_stages() -> Vec<Value> {
    vec![
        init("s", "2.1.358"),
        assistant("a", 100, 1, &[skill("t", "pack:plan"), call("u", "Agent", json!({}))]),
        answer("t", "Launching skill"),
        with(assistant("sub", 400, 1, &[]), json!({"parent_tool_use_id": "u"})),
        assistant("b", 200, 1, &[]),
        full_result(0.0023, [700, 90], [300, 50]),
    ]
}

#[test]
fn output_that_two_stages_share_is_not_split_by_guessing() {
    let run = inspect_one(&two_stages());
    assert_eq!(rows(&run), [("direct", 500, 2), ("plan", 200, 1), ("unattributed", 0, 87)]);
    assert_eq!(run.stages.skills, ["plan"]);
}

#[test]
fn partial_messages_give_each_request_its_output() {
    let event = |event| json!({"type": "stream_event", "event": event});
    let streamed = |id: &str, blocks: &[Value], output: u64| {
        let delta = json!({"type": "message_delta", "usage": {"output_tokens": output}});
        vec![
            event(json!({"type": "message_start", "message": {"id": id}})),
            assistant(id, 100, 1, blocks),
            event(delta),
        ]
    };
    let (first, second) = (streamed("a", &[skill("t", "plan")], 20), streamed("b", &[], 30));
    let end = full_result(0.0009, [200, 50], [200, 50]);
    let run =
        inspect_one(&[vec![init("s", "2.1.358")], first, vec![answer("t", "")], second, vec![end]].concat());
    assert_eq!(rows(&run), [("direct", 100, 20), ("plan", 100, 30)]);
}

#[test]
fn a_killed_turn_is_a_lower_bound_and_is_not_counted_again_by_the_next_total() {
    let run = Folder::new()
        .with("1.jsonl", &[init("s", "2.1.278"), assistant("a", 100, 1, &[])])
        .with(
            "2.jsonl",
            &[init("s", "2.1.278"), assistant("b", 200, 1, &[]), full_result(0.0009, [300, 30], [200, 20])],
        )
        .inspect();
    assert_eq!((tokens(&run.stages.total), dollars(&run.stages.total)), ([300, 30, 0, 0], Some(0.0009)));
    assert_says(&run, "1 turn broke off");
    assert!(run.lower_bound && table(&run).contains("≥$0.0009"));
}

#[test]
fn a_resumed_turn_alone_has_only_its_own_cost() {
    let added = json!({"model_usage_since_last_result": model_usage(0.2, [200, 0])});
    let run = inspect_one(&[init("s", "2.1.358"), with(full_result(0.5, [500, 0], [200, 0]), added)]);
    assert_eq!((tokens(&run.stages.total), dollars(&run.stages.total)), ([200, 0, 0, 0], Some(0.2)));
    assert_says(&run, "earlier turns are left out");
}

#[test]
fn a_background_tasks_second_result_is_no_turn_and_a_copied_file_adds_nothing() {
    let result =
        |uuid: &str, fields| with(with(full_result(0.3, [100, 0], [100, 0]), json!({"uuid": uuid})), fields);
    let woken = json!({"origin": {"kind": "task-notification"}, "usage": {}});
    let records =
        [init("s", "2.1.220"), assistant("a", 100, 0, &[]), result("1", json!({})), result("2", woken)];
    let run = Folder::new().with("a.jsonl", &records).with("copy.jsonl", &records).inspect();
    assert_eq!((turn_costs(&run), run.counts.repeated_records), (vec![0.3], 3));
}

#[test]
fn a_price_that_the_cli_guessed_is_unknown_and_one_that_it_knew_is_kept() {
    let total = |basis: &str| {
        let mut records = [init("s", "2.1.358"), assistant("a", 9, 9, &[]), full_result(0.5, [9, 9], [9, 9])];
        records[1]["message"]["model"] = "from-the-future".into();
        records[2]["modelUsage"][MODEL]["costBasis"] = basis.into();
        let run = inspect_one(&records);
        (dollars(&run.stages.total), dollars(&run.stages.stages[0].usage))
    };
    assert_eq!([total("unknown"), total("list")], [(None, None), (Some(0.5), Some(0.5))]);
}

#[test]
fn a_runs_folder_tells_the_commands_that_its_streams_hide() {
    let turn = |turn: u32, step: u32, prompt: &str| json!({"version": 1, "turn": turn, "step": step, "prompt": prompt, "message": "", "documents": []});
    let stream = |id: &str, usd: f64, all: [u64; 2]| {
        [init("s", "2.1.358"), assistant(id, 50, 1, &[]), full_result(usd, all, [50, 5])]
    };
    let run = Folder::new()
        .with(
            "conversation.jsonl",
            &[turn(1, 1, "/pack:sketch it"), turn(2, 1, "$cents"), turn(3, 2, "/build")],
        )
        .with_bytes("stages.json", "{\n  \"rehearsal\": true\n}\n")
        .with("turn-01/stream.jsonl", &two_stages())
        .with("turn-02/stream.jsonl", &stream("c", 0.00245, [750, 95]))
        .with("turn-03/stream.jsonl", &stream("d", 0.0026, [800, 100]))
        .inspect();
    assert_eq!(rows(&run), [("sketch", 750, 95), ("build", 50, 5)]);
    assert_eq!(run.stages.skills, ["sketch", "plan", "build"]);
    assert_eq!(run.stages.turns.iter().map(|turn| turn.step).collect::<Vec<_>>(), [1, 1, 2]);
    assert!(table(&run).contains("REHEARSAL"));
}

#[test]
fn a_total_with_a_response_that_broke_off_is_a_lower_bound() {
    let is_marked = |input, fields| {
        let result = with(full_result(0.1, [input, 12], [input, 11]), fields);
        inspect_one(&[init("s", "2.1.358"), assistant("a", 100, 1, &[]), result]).lower_bound
    };
    assert!(!is_marked(100, json!({"terminal_reason": "completed"})));
    assert!(!is_marked(100, json!({"terminal_reason": "api_error", "api_error_status": 429})));
    // An attempt was cut and made again, and only the total has its input.
    assert!(is_marked(200, json!({"terminal_reason": "completed"})));
    for reason in ["aborted_streaming", "structured_output_retry_exhausted", "api_error"] {
        assert!(is_marked(100, json!({"terminal_reason": reason})), "{reason}");
    }
}

#[test]
fn a_file_of_prices_prices_what_the_cli_could_only_guess() {
    let mut records =
        [init("s", "2.1.358"), assistant("a", 1_000, 1, &[]), full_result(0.5, [1_000, 100], [1_000, 100])];
    records[1]["message"]["model"] = "local".into();
    records[2]["modelUsage"] =
        json!({"local": {"inputTokens": 1_000, "outputTokens": 100, "costBasis": "unknown"}});
    let folder = Folder::new().with("one.jsonl", &records);
    assert_says(&folder.inspect(), "--prices FILE");
    let mut prices = PriceTable::built_in();
    prices.models.insert("local".into(), prices.models[MODEL]);
    let run =
        inspect(&[folder.path("")], &flow_bench_inspect::Options { prices, ..Default::default() }).unwrap();
    assert_eq!([dollars(&run.stages.total), dollars(&run.stages.models["local"])], [Some(0.003); 2]);
}

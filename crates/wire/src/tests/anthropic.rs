use flow_bench_protocol::stored::ledger::{Block, ToolCall};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::{Tokens, Usd};
use serde_json::{Value, json};

use crate::{ErrorKind, ModelResponse, Provider, ResponseReader, StopReason};

fn stream() -> String {
    [
            json!({"type": "message_start", "message": {"model": "m", "usage": {
                "input_tokens": 7, "output_tokens": 1, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 30,
                "cache_creation": {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20}}}}),
            json!({"type": "ping"}),
            json!({"type": "content_block_start", "content_block": {"type": "tool_use", "id": "t", "name": "Bash", "input": {}}}),
            json!({"type": "content_block_delta", "delta": {"partial_json": "{\"command\":"}}),
            json!({"type": "content_block_delta", "delta": {"partial_json": "\"é\"}"}}),
            json!({"type": "content_block_stop"}),
            json!({"type": "message_delta", "usage": {"output_tokens": 55, "input_tokens": 8, "cache_read_input_tokens": null}}),
        ]
        .map(|event| format!("event: x\ndata: {event}\n\n"))
        .concat()
}

fn read(chunks: &[&[u8]], is_event_stream: bool) -> ModelResponse {
    let mut reader = ResponseReader::new(Provider::Anthropic, is_event_stream);
    chunks.iter().for_each(|chunk| assert!(reader.feed(chunk)));
    reader.finish()
}

#[test]
fn final_usage_wins_wherever_the_stream_is_split() {
    let stream = stream();
    for at in 0..stream.len() {
        let (head, tail) = stream.as_bytes().split_at(at);
        let response = read(&[head, tail], true);
        let billed = response.billed.unwrap();
        assert_eq!(billed.tokens, Tokens { input: 8, output: 55, cache_read: 90, cache_write: 30 });
        assert_eq!((billed.cache_write_1h, response.complete), (20, true));
        let call = ToolCall { id: "t".into(), name: "Bash".into(), input: json!({"command": "é"}) };
        assert_eq!(response.blocks, [Block::ToolCall(call)]);
    }
}

#[test]
fn a_cut_stream_keeps_its_input_and_is_not_complete() {
    let stream = stream();
    let response = read(&[&stream.as_bytes()[..stream.len() - 20]], true);
    assert_eq!((response.billed.unwrap().tokens.input, response.complete), (7, false));
}

#[test]
fn a_plain_json_response_is_metered_and_missing_usage_is_unknown() {
    let response = read(&[br#"{"content":[],"usage":{"input_tokens":3,"output_tokens":4}}"#], false);
    assert_eq!((response.billed.unwrap().tokens.total(), response.complete), (7, true));
    assert_eq!(read(&[br#"{"content":[]}"#], false).billed, None);
    for usage in [json!({}), json!({"input_tokens": "3", "output_tokens": 4.5})] {
        let message = json!({"content": [], "usage": usage}).to_string();
        assert_eq!(read(&[message.as_bytes()], false).billed, None);
    }
}

#[test]
fn a_refusal_is_free_only_before_any_output_and_in_some_categories() {
    let prices = PriceTable::built_in();
    let text = json!([{ "type": "text", "text": "I" }]);
    for (category, content, dollars) in
        [("cyber", json!([]), 0.0), ("bio", json!([]), 2.0), ("cyber", text, 2.0)]
    {
        let usage = json!({ "input_tokens": 1_000_000, "output_tokens": 0 });
        let message = json!({ "content": content, "usage": usage, "stop_reason": "refusal", "stop_details": { "category": category } });
        let billed = read(&[message.to_string().as_bytes()], false).billed.unwrap();
        assert_eq!(prices.cost("claude-sonnet-5-5", &billed), Some(dollars.into()));
    }
}

fn started_then(start: Value, last: Value) -> ModelResponse {
    let start = json!({"type": "message_start", "message": {"usage": start}});
    read(&[format!("data: {start}\n\ndata: {last}\n\n").as_bytes()], true)
}

fn final_usage(start: Value, usage: Value) -> ModelResponse {
    started_then(
        start,
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
    )
}

fn usage([input, output, cache_read, cache_write]: [u64; 4]) -> Value {
    json!({"input_tokens": input, "output_tokens": output,
        "cache_read_input_tokens": cache_read, "cache_creation_input_tokens": cache_write})
}

fn iteration(kind: &str, model: Option<&str>, input: u64, output: u64) -> Value {
    json!({"type": kind, "model": model, "input_tokens": input, "output_tokens": output})
}

#[test]
fn a_zero_in_the_last_event_does_not_undo_a_count() {
    for (start, last, [input, output, cache_read, cache_write]) in [
        ([7, 1, 90, 30], [0, 55, 0, 0], [7, 55, 90, 30]),
        ([7, 1, 90, 30], [7, 55, 0, 0], [7, 55, 90, 30]),
        ([0, 0, 0, 0], [7, 55, 90, 30], [7, 55, 90, 30]),
        ([7, 55, 90, 30], [0, 0, 0, 0], [7, 55, 90, 30]),
        // The opening count of output is a placeholder.
        ([7, 1, 90, 30], [7, 0, 90, 30], [7, 0, 90, 30]),
        // The same prompt, of which the proxy has learnt that it was cached.
        ([120, 1, 0, 0], [0, 55, 120, 0], [0, 55, 120, 0]),
    ] {
        let billed = final_usage(usage(start), usage(last)).billed.unwrap();
        assert_eq!(billed.tokens, Tokens { input, output, cache_read, cache_write }, "{start:?} {last:?}");
    }
    let (mut start, mut last) = (usage([7, 1, 90, 30]), usage([0, 55, 0, 0]));
    start["cache_creation"] = json!({"ephemeral_1h_input_tokens": 30});
    last["cache_creation"] = json!({"ephemeral_1h_input_tokens": 0});
    assert_eq!(final_usage(start, last).billed.unwrap().cache_write_1h, 30);
}

#[test]
fn an_answer_whose_counts_are_all_zero_has_unknown_usage() {
    let message = json!({"content": [{"type": "text", "text": "Yes."}], "usage": usage([0; 4])});
    let response = read(&[message.to_string().as_bytes()], false);
    assert_eq!((response.billed, response.complete), (None, false));
}

/// A million tokens in and out cost $3 and $15 on Sonnet 4.6, $5 and $25 on Opus 4.7, and $0.10 and $0.50
/// on Haiku 5.5, or five times that for a prompt of more than 100,000.
#[test]
fn each_iteration_is_charged_at_its_own_models_price() {
    let (sonnet, opus, haiku) = ("claude-sonnet-4-6", Some("claude-opus-4-7"), "claude-haiku-5-5");
    let own = |input, output| iteration("message", None, input, output);
    let advisor = |model| iteration("advisor_message", model, 40_000, 2_000);
    let fallback = iteration("fallback_message", opus, 1_000, 100);
    for (model, [input, output], iterations, dollars) in [
        (sonnet, [3_000, 200], json!([own(1_000, 100), advisor(opus), own(2_000, 100)]), Some(0.262)),
        (sonnet, [1_000, 200], json!([own(1_000, 100), advisor(opus), own(2_000, 100)]), Some(0.262)),
        (sonnet, [3_000, 200], json!([advisor(opus)]), Some(0.262)),
        (sonnet, [3_000, 200], json!([own(3_000, 200)]), Some(0.012)),
        (sonnet, [0, 0], json!([own(3_000, 200)]), Some(0.012)),
        (
            sonnet,
            [3_000, 200],
            json!([iteration("compaction", None, 10_000, 1_000), own(3_000, 200)]),
            Some(0.057),
        ),
        (sonnet, [1_000, 100], json!([own(1_000, 0), fallback]), Some(0.0075)),
        (sonnet, [1_000, 100], json!([own(1_000, 100), fallback]), Some(0.012)),
        (haiku, [120_000, 0], json!([own(60_000, 0), own(60_000, 0)]), Some(0.012)),
        (sonnet, [3_000, 200], json!([own(3_000, 200), advisor(Some("not-priced"))]), None),
    ] {
        let mut last = usage([input, output, 0, 0]);
        last["iterations"] = iterations.clone();
        let response = final_usage(usage([0; 4]), last);
        assert_eq!(response.cost(model, &PriceTable::built_in()), dollars.map(Usd::from), "{iterations}");
    }
}

#[test]
fn a_response_says_why_it_stopped() {
    for (reason, expected) in [
        ("end_turn", StopReason::Ended),
        ("tool_use", StopReason::ToolUse),
        ("max_tokens", StopReason::MaxTokens),
        ("refusal", StopReason::Refusal),
        ("model_context_window_exceeded", StopReason::ContextWindowExceeded),
        ("pause_turn", StopReason::Other("pause_turn".into())),
    ] {
        let last = json!({"type": "message_delta", "delta": {"stop_reason": reason}});
        assert_eq!(started_then(usage([1; 4]), last).stop, Some(expected));
    }
    assert_eq!(started_then(usage([1; 4]), json!({"type": "ping"})).stop, None);
    let error = json!({"type": "error", "error": {"type": "overloaded_error"}});
    let stop = started_then(usage([1; 4]), error).stop;
    assert!(matches!(stop, Some(StopReason::Error(error)) if error.kind == ErrorKind::Provider));
}

use flow_bench_protocol::stored::ledger::{Block, ToolCall};
use flow_bench_protocol::stored::usage::Tokens;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{ErrorKind, ModelResponse, Provider, ResponseReader, StopReason};

fn streamed(events: &[Value], chunk_size: usize) -> ModelResponse {
    let stream: String = events.iter().map(|event| format!("event: x\ndata: {event}\n\n")).collect();
    let mut reader = ResponseReader::new(Provider::OpenAi, true);
    stream.as_bytes().chunks(chunk_size).for_each(|chunk| assert!(reader.feed(chunk)));
    reader.finish()
}

fn ending(kind: &str, response: Value) -> ModelResponse {
    streamed(&[json!({"type": kind, "response": response})], 99)
}

#[test]
fn a_response_that_ran_out_of_tokens_is_still_billed() {
    let response = ending("response.incomplete", json!({"usage": {"input_tokens": 3, "output_tokens": 4}}));
    assert_eq!((response.billed.unwrap().tokens.total(), response.complete), (7, true));
}

#[test]
fn missing_or_contradictory_usage_is_unknown() {
    let too_cached =
        json!({"input_tokens": 3, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 5}});
    for usage in [Value::Null, json!({"input_tokens": 3}), too_cached] {
        let response = ending("response.completed", json!({"usage": usage}));
        assert_eq!((response.billed, response.complete), (None, false));
    }
}

#[test]
fn tiers_and_searches_are_noted_in_a_plain_json_response() {
    let search = |action| json!({"type": "web_search_call", "action": {"type": action}});
    for (tier, is_special) in [("default", false), ("priority", true), ("flex", true)] {
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let document =
            json!({"service_tier": tier, "usage": usage, "output": [search("search"), search("open_page")]});
        let mut reader = ResponseReader::new(Provider::OpenAi, false);
        reader.feed(document.to_string().as_bytes());
        let billed = reader.finish().billed.unwrap();
        assert_eq!((billed.special_tier, billed.web_searches), (is_special, 1));
    }
}

#[test]
fn a_response_says_why_it_stopped() {
    let cut = |reason| json!({"incomplete_details": {"reason": reason}});
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    for (kind, response, expected) in [
        ("response.completed", json!({"error": null}), StopReason::Ended),
        ("response.completed", json!({"output": [{"type": "function_call"}]}), StopReason::ToolUse),
        ("response.completed", json!({"output": [refusal]}), StopReason::Refusal),
        ("response.incomplete", cut("max_output_tokens"), StopReason::MaxTokens),
        ("response.incomplete", cut("content_filter"), StopReason::Refusal),
    ] {
        assert_eq!(ending(kind, response).stop, Some(expected));
    }
    for (code, expected) in
        [("context_length_exceeded", ErrorKind::ContextOverflow), ("server_error", ErrorKind::Provider)]
    {
        let failed = ending("response.failed", json!({"error": {"code": code}}));
        for response in [failed, streamed(&[json!({"type": "error", "code": code})], 99)] {
            assert!(matches!(response.stop, Some(StopReason::Error(error)) if error.kind == expected));
        }
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let words =
        ["user", "developer", "namespace", "function_call", "function_call_output", "agent_message", "é"];
    let keys = ["input", "tools", "type", "role", "content", "output", "text", "arguments", "usage"];
    let leaf = prop_oneof![
        proptest::sample::select(words.to_vec()).prop_map(Value::from),
        any::<i64>().prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 60, 6, move |inner| {
        let fields =
            proptest::collection::vec((proptest::sample::select(keys.to_vec()), inner.clone()), 0..6);
        prop_oneof![
            proptest::collection::vec(inner, 0..4).prop_map(Value::from),
            fields.prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn each_token_and_call_counts_once_wherever_the_stream_is_split(
        [input, cache_read, cache_write, visible, reasoning] in proptest::array::uniform5(0..1_000_000_u64),
        command in "\\PC{0,20}",
        chunk_size in 1..50_usize,
    ) {
        let arguments = json!({"cmd": command});
        let item = json!({"type": "function_call", "call_id": "c", "name": "run", "arguments": arguments.to_string()});
        let usage = json!({
            "input_tokens": input + cache_read + cache_write,
            "input_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
            "output_tokens": visible + reasoning,
            "output_tokens_details": {"reasoning_tokens": reasoning},
        });
        let events = [
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"output": [item], "usage": usage}}),
        ];
        let response = streamed(&events, chunk_size);
        let expected = Tokens { input, output: visible + reasoning, cache_read, cache_write };
        prop_assert_eq!(response.billed.unwrap().tokens, expected);
        let call = ToolCall { id: "c".into(), name: "run".into(), input: arguments };
        prop_assert_eq!(response.blocks, [Block::ToolCall(call)]);
    }

    #[test]
    fn a_document_of_any_shape_is_read_and_bills_nothing_that_it_does_not_state(document in any_json()) {
        Provider::OpenAi.read_request(&document);
        prop_assert_eq!(ending("response.completed", document).billed, None);
    }
}

use flow_bench_protocol::stored::ledger::{Block, ToolCall};
use flow_bench_protocol::stored::usage::Tokens;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{
    ErrorKind, Item, ModelResponse, Opening, Provider, ResponseBody, ResponseReader, Role, StopReason,
};

fn delta(delta: Value) -> Value {
    json!({"model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn usage() -> Value {
    json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}})
}

fn reader(chunks: &[Value], end: &str) -> ResponseReader {
    let text: String = chunks.iter().map(|chunk| format!(": PROCESSING\n\ndata: {chunk}\n\n")).collect();
    let mut reader = ResponseReader::new(Provider::Chat, true);
    (text + end).as_bytes().chunks(7).for_each(|bytes| assert!(reader.feed(bytes)));
    reader
}

fn read(chunks: &[Value]) -> ModelResponse {
    reader(chunks, "data: [DONE]\n\n").finish()
}

fn call(id: &str, input: Value) -> Block {
    Block::ToolCall(ToolCall { id: id.into(), name: "bash".into(), input })
}

#[test]
fn each_servers_usage_comes_to_the_same_tokens() {
    let expected = Tokens { input: 10, output: 50, cache_read: 60, cache_write: 30 };
    let without_writes = Tokens { input: 40, cache_write: 0, ..expected };
    let reasoning = json!({"reasoning_tokens": 45});
    for (mut stated, expected) in [
        (
            json!({"completion_tokens": 50, "completion_tokens_details": reasoning, "total_tokens": 150,
                   "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}),
            Some(expected),
        ),
        (
            json!({"completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 60}, "cache_creation_input_tokens": 30}),
            Some(expected),
        ),
        (
            json!({"completion_tokens": 5, "completion_tokens_details": reasoning, "total_tokens": 150,
                   "prompt_tokens_details": {"cached_tokens": 60}}),
            Some(without_writes),
        ),
        (
            json!({"completion_tokens": 50, "prompt_tokens_details": null, "prompt_cache_hit_tokens": 60}),
            Some(without_writes),
        ),
        (json!({"completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 101}}), None),
    ] {
        stated["prompt_tokens"] = 100.into();
        let response = read(&[delta(json!({"content": "a"})), finish("stop"), json!({"usage": stated})]);
        assert_eq!(response.billed.map(|billed| billed.tokens), expected, "{stated}");
        assert!(!response.has_failed());
    }
}

#[test]
fn a_stream_that_ends_before_its_final_usage_has_failed_unless_it_says_that_it_is_done() {
    let words = delta(json!({"content": "a"}));
    let mut counted_so_far = words.clone();
    counted_so_far["usage"] = usage()["usage"].take();
    for (chunks, end, has_failed, is_complete) in [
        (vec![words.clone()], "", true, false),
        (vec![words.clone()], "data: [DONE]\n\n", true, false),
        (vec![counted_so_far], "", true, false),
        (vec![words.clone(), finish("stop")], "", true, false),
        (vec![words.clone(), finish("stop")], "data: [DONE]", false, false),
        (vec![words.clone(), finish("stop"), usage()], "", false, true),
        (vec![words, finish("error"), usage()], "data: [DONE]\n\n", true, true),
    ] {
        let response = reader(&chunks, end).finish();
        assert_eq!((response.has_failed(), response.complete), (has_failed, is_complete), "{chunks:?} {end}");
    }
}

#[test]
fn an_error_is_read_at_a_streams_start_in_its_middle_and_in_a_document() {
    let error = json!({"error": {"code": 502, "message": "Provider disconnected"}});
    assert!(matches!(
        reader(std::slice::from_ref(&error), "").opening(),
        Opening::Refused { status: 503, .. }
    ));
    let in_the_middle = read(&[delta(json!({"content": "a"})), error.clone()]);
    for response in [in_the_middle, Provider::Chat.read_response(&ResponseBody::Document(error))] {
        assert!(
            matches!(&response.stop, Some(StopReason::Error(error)) if error.kind == ErrorKind::Provider)
        );
        assert!(response.has_failed());
    }
}

#[test]
fn calls_are_told_apart_by_index_or_by_id() {
    let piece = |index: u32, id: Option<&str>, arguments: &str| {
        let function = json!({"name": id.map(|_| "bash"), "arguments": arguments});
        delta(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
    };
    let interleaved =
        [piece(0, Some("a"), "["), piece(1, Some("b"), "[2"), piece(0, None, "1]"), piece(1, None, "]")];
    let under_one_index = [piece(0, Some("a"), "[1]"), piece(0, Some("b"), "[2]")];
    for chunks in [&interleaved[..], &under_one_index] {
        let response = read(&[chunks, &[finish("stop"), usage()]].concat());
        assert_eq!(response.blocks, [call("a", json!([1])), call("b", json!([2]))]);
        assert_eq!(response.stop, Some(StopReason::ToolUse));
        assert_eq!(Provider::Chat.read_response(&response.body).blocks, response.blocks);
    }
}

#[test]
fn a_request_has_its_history_in_order_and_every_way_to_the_web_is_seen() {
    let request = Provider::Chat.read_request(&json!({
        "reasoning_effort": "high",
        "tools": [{"type": "function", "function": {"name": "bash"}}],
        "messages": [
            {"role": "developer", "content": "Rules."},
            {"role": "user", "content": [{"type": "text", "text": "http://a"}, {"type": "image_url", "image_url": {"url": "data:,"}}]},
            {"role": "assistant", "content": null, "tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "a", "content": "ok"},
        ],
    }));
    assert_eq!(
        (request.effort.as_deref(), request.tools, request.web_access),
        (Some("high"), vec!["bash".into()], None)
    );
    assert_eq!(request.items[..2], [Item::text(Role::System, "Rules."), Item::text(Role::User, "http://a")]);
    assert!(
        matches!(&request.items[2..], [Item::Call(call), Item::Result(result)] if call.id == result.call_id)
    );

    let part = |part: Value| json!({"messages": [{"content": [part]}]});
    for body in [
        json!({"tools": [{"type": "openrouter:web_search"}]}),
        json!({"web_search_options": {}}),
        json!({"plugins": [{"id": "web"}]}),
        json!({"model": "a", "models": ["b:online"]}),
        part(json!({"type": "image_url", "image_url": {"url": "https://example.com"}})),
        part(json!({"type": "file", "file": {"file_data": "https://example.com"}})),
    ] {
        assert!(Provider::Chat.read_request(&body).web_access.is_some(), "{body}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn however_it_is_cut_a_stream_is_kept_small_and_can_be_edited_and_sent_again(
        thought in "[a-zé ]{1,20}", words in "[a-z\"\n ]{1,20}", size in 1..6_usize,
    ) {
        let pieces = |text: &str| -> Vec<String> {
            Vec::from_iter(text.chars()).chunks(size).map(String::from_iter).collect()
        };
        let mut chunks = vec![delta(json!({"role": "assistant", "content": null}))];
        chunks.extend(pieces(&thought).iter().map(|text| {
            delta(json!({"content": "", "reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text}]}))
        }));
        chunks.extend(pieces(&words).iter().map(|text| delta(json!({"content": text}))));
        chunks.push(delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "bash", "arguments": ""}}]})));
        chunks.extend(pieces(r#"{"command": "old"}"#).iter().map(|text| {
            delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": text}}]}))
        }));
        let mut response = read(&[chunks, vec![finish("tool_calls"), usage()]].concat());
        let mut expected =
            [Block::Thinking { text: thought }, Block::Text { text: words }, call("a", json!({"command": "old"}))];
        prop_assert_eq!(&response.blocks, &expected);
        prop_assert!(matches!(&response.body, ResponseBody::Events(events) if events.len() <= 7));

        response.body.edit_tool_inputs(&|input| input["command"] = "new".into());
        expected[2] = call("a", json!({"command": "new"}));
        let mut again = ResponseReader::new(Provider::Chat, true);
        again.feed(response.body.to_text().as_bytes());
        prop_assert!(again.has_ended());
        let again = again.finish();
        prop_assert_eq!((&again.blocks[..], again.billed), (&expected[..], response.billed));
    }
}

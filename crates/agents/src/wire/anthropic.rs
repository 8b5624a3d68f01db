//! Anthropic's Messages API.

use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Block, Thread, ToolCall, ToolResult};
use flow_bench_protocol::prices::Billed;
use serde_json::Value;

use super::{Assembler, ModelRequest, ModelResponse, Piece, items, joined_text, text_of};

pub fn read_request(header: &dyn Fn(&str) -> Option<String>, body: &Value) -> ModelRequest {
    let thread = match (header("x-claude-code-request-class").as_deref(), header("x-claude-code-agent-id")) {
        (Some("compaction"), _) => Thread::Compaction,
        (_, Some(agent)) => Thread::Subagent(agent),
        (Some("main"), None) => Thread::Main,
        (_, None) => Thread::Side,
    };
    let mut pieces = vec![Piece::Context(joined_text(&body["system"]))];
    for message in items(&body["messages"]) {
        let role = text_of(message, "role");
        match message["content"].as_str() {
            Some(text) => pieces.extend(text_piece(role, text)),
            None => pieces.extend(items(&message["content"]).filter_map(|block| piece(role, block))),
        }
    }
    ModelRequest {
        agent: AgentKind::Claude,
        model: text_of(body, "model").into(),
        thread,
        streaming: body["stream"] == true,
        tools: items(&body["tools"]).map(|tool| text_of(tool, "name").into()).collect(),
        pieces,
        web_access: web_access(body),
    }
}

fn piece(role: &str, block: &Value) -> Option<Piece> {
    match text_of(block, "type") {
        "text" => text_piece(role, text_of(block, "text")),
        "tool_use" => Some(Piece::Call(tool_call(block))),
        "tool_result" => Some(Piece::Result(ToolResult {
            call_id: text_of(block, "tool_use_id").into(),
            text: joined_text(&block["content"]),
            is_error: block["is_error"] == true,
        })),
        _ => None,
    }
}

fn text_piece(role: &str, text: &str) -> Option<Piece> {
    match role {
        "assistant" => None,
        "user" if !text.starts_with("<system-reminder>") => Some(Piece::User(text.into())),
        _ => Some(Piece::Context(text.into())),
    }
}

fn tool_call(block: &Value) -> ToolCall {
    ToolCall {
        id: text_of(block, "id").into(),
        name: text_of(block, "name").into(),
        input: block["input"].clone(),
    }
}

fn web_access(body: &Value) -> Option<String> {
    let reaches_out =
        |kind: &&str| ["web_", "mcp_", "code_execution"].iter().any(|name| kind.starts_with(name));
    if let Some(kind) = items(&body["tools"]).map(|tool| text_of(tool, "type")).find(reaches_out) {
        return Some(format!("the server-side tool {kind}"));
    }
    if items(&body["mcp_servers"]).next().is_some() {
        return Some("a remote MCP server".into());
    }
    items(&body["messages"]).any(has_url_source).then(|| "a document or image given by URL".into())
}

fn has_url_source(block: &Value) -> bool {
    let mut nested = items(&block["content"]).chain(items(&block["source"]["content"]));
    block["source"]["type"] == "url" || nested.any(has_url_source)
}

#[derive(Default)]
pub struct Message {
    response: ModelResponse,
    /// The block being streamed, and its text or JSON so far.
    open: Option<(Value, String)>,
    ended: bool,
}

/// Counts are cumulative, and a later event may repeat, change, omit or null any of them.
pub fn update_usage(billed: &mut Option<Billed>, usage: &Value) {
    // Usage without a readable count is unknown, not zero.
    if billed.is_none() && !usage["input_tokens"].is_u64() && !usage["output_tokens"].is_u64() {
        return;
    }
    let billed = billed.get_or_insert_default();
    for (count, stated) in [
        (&mut billed.tokens.input, &usage["input_tokens"]),
        (&mut billed.tokens.output, &usage["output_tokens"]),
        (&mut billed.tokens.cache_read, &usage["cache_read_input_tokens"]),
        (&mut billed.tokens.cache_write, &usage["cache_creation_input_tokens"]),
        (&mut billed.cache_write_1h, &usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        (&mut billed.web_searches, &usage["server_tool_use"]["web_search_requests"]),
    ] {
        *count = stated.as_u64().unwrap_or(*count);
    }
    billed.us_only |= usage["inference_geo"] == "us";
    billed.special_tier |= usage["speed"] == "fast";
}

impl Message {
    fn begin(&mut self, message: &Value) {
        self.response.model = message["model"].as_str().map(Into::into);
        update_usage(&mut self.response.billed, &message["usage"]);
    }

    /// No field says whether a refusal is charged; its category and the lack of output do.
    fn stopped(&mut self, ending: &Value) {
        let is_free = matches!(
            text_of(&ending["stop_details"], "category"),
            "" | "cyber" | "cryptanalysis" | "general_harms"
        );
        if let Some(billed) = &mut self.response.billed {
            billed.waived = ending["stop_reason"] == "refusal"
                && is_free
                && self.response.blocks.is_empty()
                && self.open.is_none();
        }
    }

    fn close_block(&mut self, block: &Value, streamed: &str) {
        self.response.blocks.extend(match text_of(block, "type") {
            "text" => Some(Block::Text { text: [text_of(block, "text"), streamed].concat() }),
            "thinking" => Some(Block::Thinking { text: [text_of(block, "thinking"), streamed].concat() }),
            "tool_use" => {
                let call = tool_call(block);
                let input = serde_json::from_str(streamed).unwrap_or(call.input);
                Some(Block::ToolCall(ToolCall { input, ..call }))
            }
            _ => None,
        });
    }
}

impl Assembler for Message {
    fn event(&mut self, event: &Value) {
        match text_of(event, "type") {
            "message_start" => self.begin(&event["message"]),
            "content_block_start" => self.open = Some((event["content_block"].clone(), String::new())),
            "content_block_delta" => {
                if let Some((_, streamed)) = &mut self.open {
                    streamed.extend(
                        ["text", "thinking", "partial_json"].map(|key| text_of(&event["delta"], key)),
                    );
                }
            }
            "content_block_stop" => {
                if let Some((block, streamed)) = self.open.take() {
                    self.close_block(&block, &streamed);
                }
            }
            "message_delta" => {
                update_usage(&mut self.response.billed, &event["usage"]);
                self.stopped(&event["delta"]);
                self.response.complete = event["usage"]["output_tokens"].is_u64();
            }
            "message_stop" | "error" => self.ended = true,
            _ => {}
        }
    }

    fn document(&mut self, message: &Value) {
        self.begin(message);
        items(&message["content"]).for_each(|block| self.close_block(block, ""));
        self.stopped(message);
        self.response.complete = message["usage"]["output_tokens"].is_u64();
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> ModelResponse {
        self.response
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::usage::Tokens;
    use serde_json::json;

    use super::super::{Provider, ResponseReader};
    use super::*;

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
        let prices = flow_bench_protocol::prices::PriceTable::built_in();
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

    #[test]
    fn every_way_to_the_web_is_seen() {
        let by_url = json!({"type": "document", "source": {"type": "url", "url": "https://example.com"}});
        for body in [
            json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
            json!({"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
            json!({"mcp_servers": [{"type": "url"}]}),
            json!({"messages": [{"content": [{"type": "tool_result", "content": [by_url]}]}]}),
        ] {
            assert!(web_access(&body).is_some(), "{body}");
        }
        assert_eq!(web_access(&json!({"tools": [{"name": "WebSearch"}]})), None);
    }
}

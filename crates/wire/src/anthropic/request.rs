//! A request of the Messages API.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use serde_json::Value;

use crate::json::{items, joined_text, size, text_of};
use crate::request::{Item, Request, Role};

pub fn read_request(body: &Value) -> Request {
    let mut history = vec![Item::text(Role::System, joined_text(&body["system"]))];
    for message in items(&body["messages"]) {
        let role = match text_of(message, "role") {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            _ => Role::System,
        };
        match message["content"].as_str() {
            Some(text) => history.push(Item::text(role, text)),
            None => history.extend(message_items(role, &message["content"])),
        }
    }
    Request {
        model: text_of(body, "model").into(),
        effort: body["output_config"]["effort"].as_str().map(Into::into),
        streaming: body["stream"] == true,
        tools: items(&body["tools"]).map(|tool| text_of(tool, "name").into()).collect(),
        tool_bytes: size(&body["tools"]),
        items: history,
        web_access: web_access(body),
    }
}

/// A user's texts that stand side by side are one message, as they are in the other APIs.
fn message_items(role: Role, content: &Value) -> Vec<Item> {
    let mut found = Vec::new();
    for next in items(content).filter_map(|block| item(role, block)) {
        match (found.last_mut(), next) {
            (Some(Item::Message { role: Role::User, texts }), Item::Message { texts: more, .. }) => {
                texts.extend(more)
            }
            (_, next) => found.push(next),
        }
    }
    found
}

fn item(role: Role, block: &Value) -> Option<Item> {
    match text_of(block, "type") {
        "text" => Some(Item::text(role, text_of(block, "text"))),
        "tool_use" => Some(Item::Call(tool_call(block))),
        "tool_result" => Some(Item::Result(ToolResult {
            call_id: text_of(block, "tool_use_id").into(),
            text: joined_text(&block["content"]),
            is_error: block["is_error"] == true,
        })),
        _ => None,
    }
}

pub fn tool_call(block: &Value) -> ToolCall {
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
    if items(&body["messages"]).any(has_url_source) {
        return Some("a document or image given by URL".into());
    }
    None
}

fn has_url_source(block: &Value) -> bool {
    let mut nested = items(&block["content"]).chain(items(&block["source"]["content"]));
    block["source"]["type"] == "url" || nested.any(has_url_source)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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

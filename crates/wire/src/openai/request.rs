//! A request of the Responses API.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use serde_json::Value;

use crate::json::{items, joined_text, size, text_of};
use crate::request::{Item, Request, Role};

/// The kinds of tool that the CLI runs. Any other runs at the provider, which has the web.
const CLIENT_TOOLS: [&str; 6] =
    ["function", "custom", "namespace", "tool_search", "local_shell", "apply_patch"];

pub fn read_request(body: &Value) -> Request {
    let mut history = Vec::new();
    if let Some(text) = body["instructions"].as_str() {
        history.push(Item::text(Role::System, text));
    }
    match body["input"].as_str() {
        Some(text) => history.push(Item::text(Role::User, text)),
        None => history.extend(items(&body["input"]).filter_map(item)),
    }
    let tools = declared_tools(body);
    Request {
        model: text_of(body, "model").into(),
        effort: body["reasoning"]["effort"].as_str().map(Into::into),
        streaming: body["stream"] == true,
        tool_bytes: tools.iter().map(|(_, tool)| size(tool)).sum(),
        tools: tools.into_iter().map(|(name, _)| name).collect(),
        items: history,
        web_access: web_access(body),
    }
}

fn item(item: &Value) -> Option<Item> {
    let content = &item["content"];
    let message = |role| Item::Message { role, texts: texts(content) };
    Some(match (text_of(item, "type"), text_of(item, "role")) {
        ("function_call" | "custom_tool_call", _) => Item::Call(tool_call(item)),
        ("function_call_output" | "custom_tool_call_output", _) => Item::Result(ToolResult {
            call_id: text_of(item, "call_id").into(),
            text: joined_text(&item["output"]),
            // This API has no mark for a failed call.
            is_error: false,
        }),
        ("agent_message", _) => Item::AgentMessage {
            recipient: text_of(item, "recipient").into(),
            texts: texts(content),
            encrypted: parts(content, "encrypted_content"),
        },
        (_, "user") => message(Role::User),
        (_, "assistant") => message(Role::Assistant),
        (_, "developer" | "system") => message(Role::System),
        _ => return None,
    })
}

fn texts(content: &Value) -> Vec<String> {
    match content.as_str() {
        Some(text) => vec![text.into()],
        None => parts(content, "text"),
    }
}

fn parts(content: &Value, key: &str) -> Vec<String> {
    items(content).filter_map(|part| part[key].as_str()).map(Into::into).collect()
}

/// Each tool by its qualified name. Newer models get theirs in the input, and in namespaces.
fn declared_tools(body: &Value) -> Vec<(String, &Value)> {
    let mut declared = Vec::new();
    for tool in items(&body["input"]).chain([body]).flat_map(|holder| items(&holder["tools"])) {
        let name = tool["name"].as_str().unwrap_or(text_of(tool, "type"));
        match tool["tools"].as_array() {
            Some(members) if tool["type"] == "namespace" => declared
                .extend(members.iter().map(|member| (qualified(name, text_of(member, "name")), member))),
            _ => declared.push((name.into(), tool)),
        }
    }
    declared
}

fn qualified(namespace: &str, name: &str) -> String {
    if matches!(namespace, "" | "functions") { name.into() } else { format!("{namespace}.{name}") }
}

/// A free-form tool's input is a string.
pub fn tool_call(item: &Value) -> ToolCall {
    let input = match item["arguments"].as_str() {
        Some(arguments) => serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into()),
        None => item["input"].clone(),
    };
    let name = qualified(text_of(item, "namespace"), text_of(item, "name"));
    ToolCall { id: text_of(item, "call_id").into(), name, input }
}

fn web_access(body: &Value) -> Option<String> {
    let mut kinds = declared_tools(body).into_iter().map(|(_, tool)| text_of(tool, "type"));
    if let Some(kind) = kinds.find(|kind| !CLIENT_TOOLS.contains(kind)) {
        return Some(format!("the server-side tool {kind}"));
    }
    if !body["prompt"].is_null() {
        return Some("a stored prompt, which may have server-side tools".into());
    }
    if items(&body["input"]).any(has_url) {
        return Some("a file or image given by URL".into());
    }
    None
}

fn has_url(value: &Value) -> bool {
    let is_remote = |url: &Value| !url.is_null() && !url.as_str().is_some_and(|url| url.starts_with("data:"));
    let nested = [&value["content"], &value["output"]].into_iter().filter(|nested| !nested.is_null());
    is_remote(&value["image_url"]) || is_remote(&value["file_url"]) || nested.chain(items(value)).any(has_url)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_the_web_is_seen() {
        let image =
            |url| json!({"input": [{"type": "function_call_output", "output": [{"image_url": url}]}]});
        let namespace = |kind| json!({"type": "namespace", "name": "n", "tools": [{"type": kind}]});
        for body in [
            json!({"tools": [{"type": "web_search"}]}),
            json!({"tools": [{"type": "not_invented_yet"}]}),
            json!({"input": [{"type": "additional_tools", "tools": [namespace("mcp")]}]}),
            json!({"input": [{"role": "user", "content": [{"file_url": "https://example.com"}]}]}),
            json!({"prompt": {"id": "p"}}),
            image("https://example.com"),
        ] {
            assert!(web_access(&body).is_some(), "{body}");
        }
        for body in [image("data:image/png;base64,AA"), json!({"tools": [namespace("function")]})] {
            assert_eq!(web_access(&body), None);
        }
    }
}

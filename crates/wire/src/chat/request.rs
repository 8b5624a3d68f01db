//! A request of the Chat Completions API.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};
use serde_json::Value;

use crate::json::{items, joined_text, size, text_of};
use crate::request::{Item, Request, Role};

/// The kinds of tool that the CLI runs. Any other runs at the provider, which has the web.
const CLIENT_TOOLS: [&str; 2] = ["function", "custom"];
/// The fields with which OpenAI, OpenRouter, xAI and Alibaba turn on a search, or settings that may have one.
const SEARCH_FIELDS: [&str; 5] =
    ["web_search_options", "plugins", "preset", "search_parameters", "enable_search"];
/// Parts of the name of a model that searches unasked.
const SEARCHING_MODELS: [&str; 5] = [":online", "@preset/", "-search-", "sonar", "groq/compound"];

pub fn read_request(body: &Value) -> Request {
    let mut history = Vec::new();
    for message in items(&body["messages"]) {
        let content = &message["content"];
        let role = match text_of(message, "role") {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "tool" => {
                history.push(Item::Result(ToolResult {
                    call_id: text_of(message, "tool_call_id").into(),
                    text: joined_text(content),
                    // This API has no mark for a failed call.
                    is_error: false,
                }));
                continue;
            }
            _ => Role::System,
        };
        let texts: Vec<String> = match content.as_str() {
            Some("") => Vec::new(),
            Some(text) => vec![text.into()],
            None => items(content).filter_map(|part| part["text"].as_str()).map(Into::into).collect(),
        };
        if !texts.is_empty() {
            history.push(Item::Message { role, texts });
        }
        history.extend(items(&message["tool_calls"]).map(|call| Item::Call(tool_call(call))));
    }
    let effort = body["reasoning_effort"].as_str().or(body["reasoning"]["effort"].as_str());
    Request {
        model: text_of(body, "model").into(),
        effort: effort.map(Into::into),
        streaming: body["stream"] == true,
        tools: items(&body["tools"]).map(|tool| name_of(tool).into()).collect(),
        tool_bytes: size(&body["tools"]),
        items: history,
        web_access: web_access(body),
    }
}

/// Of a tool's definition, or of a call.
fn name_of(tool: &Value) -> &str {
    CLIENT_TOOLS.iter().find_map(|kind| tool[kind]["name"].as_str()).unwrap_or(text_of(tool, "type"))
}

/// A free-form tool's input is a string.
pub fn tool_call(call: &Value) -> ToolCall {
    let input = match &call["function"]["arguments"] {
        Value::String(arguments) => {
            serde_json::from_str(arguments).unwrap_or_else(|_| arguments.as_str().into())
        }
        Value::Null => call["custom"]["input"].clone(),
        parsed => parsed.clone(),
    };
    ToolCall { id: text_of(call, "id").into(), name: name_of(call).into(), input }
}

fn web_access(body: &Value) -> Option<String> {
    let mut kinds = items(&body["tools"]).map(|tool| text_of(tool, "type"));
    if let Some(kind) = kinds.find(|kind| !CLIENT_TOOLS.contains(kind)) {
        return Some(format!("the server-side tool {kind}"));
    }
    if let Some(field) =
        SEARCH_FIELDS.iter().find(|field| !matches!(body[field], Value::Null | Value::Bool(false)))
    {
        return Some(format!("`{field}`, with which the provider may search the web"));
    }
    let mut models = items(&body["models"]).chain([&body["model"]]).filter_map(Value::as_str);
    if let Some(model) = models.find(|model| SEARCHING_MODELS.iter().any(|sign| model.contains(sign))) {
        return Some(format!("the model {model}, which may search the web"));
    }
    if items(&body["messages"]).flat_map(|message| items(&message["content"])).any(has_url) {
        return Some("a file or image given by URL".into());
    }
    None
}

/// A part keeps its content under the name of its type, as in `image_url` or `file`.
fn has_url(part: &Value) -> bool {
    let kind = text_of(part, "type");
    let content = &part[kind];
    let is_remote = |url: &Value| url.as_str().is_some_and(|url| url.to_lowercase().starts_with("http"));
    kind != "text" && [content, &content["url"], &content["file_data"]].into_iter().any(is_remote)
}

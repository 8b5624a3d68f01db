//! A whole response as the events that would stream it.

use serde_json::{Value, json};

use crate::json::items;

pub fn events(response: &Value) -> Vec<Value> {
    let Some(fields) = response.as_object() else { return Vec::new() };
    let mut start = fields.clone();
    start.insert("status".into(), "in_progress".into());
    start.insert("output".into(), json!([]));
    for unknown_yet in ["usage", "error", "incomplete_details"] {
        start.insert(unknown_yet.into(), Value::Null);
    }
    let mut events = vec![json!({ "type": "response.created", "response": start })];
    for (index, whole) in items(&response["output"]).enumerate() {
        let (opening, delta) = split(whole);
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": opening }));
        if let Some((kind, text)) = delta {
            events.push(json!({
                "type": format!("response.{kind}.delta"),
                "output_index": index, "item_id": whole["id"], "content_index": 0, "summary_index": 0, "delta": text,
            }));
        }
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": whole }));
    }
    let status = response["status"].as_str().unwrap_or("completed");
    events.push(json!({ "type": format!("response.{status}"), "response": response }));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}

/// An item without its text, and that text with its kind of delta.
fn split(whole: &Value) -> (Value, Option<(&'static str, &str)>) {
    let mut opening = whole.clone();
    let (key, empty, kind, text) = match whole["type"].as_str() {
        Some("function_call") => ("arguments", json!(""), "function_call_arguments", &whole["arguments"]),
        Some("custom_tool_call") => ("input", json!(""), "custom_tool_call_input", &whole["input"]),
        Some("reasoning") => ("summary", json!([]), "reasoning_summary_text", &whole["summary"][0]["text"]),
        Some("message") => ("content", json!([]), "output_text", &whole["content"][0]["text"]),
        _ => return (opening, None),
    };
    opening[key] = empty;
    (opening, text.as_str().map(|text| (kind, text)))
}

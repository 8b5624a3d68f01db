//! A response as the provider sent it, to be sent again. Whatever is signed or encrypted stays as it was.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chat;
use crate::json::text_of;

/// What says which part of a response a delta adds to.
const PLACE: [&str; 6] = ["type", "index", "item_id", "output_index", "content_index", "summary_index"];
/// Where a delta has its text, in the APIs that name their events.
const DELTA_TEXT: [&str; 4] = ["/delta", "/delta/text", "/delta/thinking", "/delta/partial_json"];
/// OpenAI repeats these parts of the request in several events.
const ECHOED: [&str; 2] = ["instructions", "tools"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResponseBody {
    Events(Vec<Value>),
    Document(Value),
}

impl Default for ResponseBody {
    fn default() -> Self {
        Self::Document(Value::Null)
    }
}

impl ResponseBody {
    pub fn is_event_stream(&self) -> bool {
        matches!(self, Self::Events(_))
    }

    pub fn to_text(&self) -> String {
        match self {
            Self::Events(events) => events.iter().map(event_text).collect(),
            Self::Document(document) => document.to_string(),
        }
    }

    /// `edit` is given each copy of each tool call's input.
    pub fn edit_tool_inputs(&mut self, edit: &dyn Fn(&mut Value)) {
        match self {
            Self::Events(events) => events.iter_mut().for_each(|event| edit_inputs(event, edit)),
            Self::Document(document) => edit_inputs(document, edit),
        }
    }
}

pub fn event_text(event: &Value) -> String {
    match text_of(event, "type") {
        _ if event == chat::DONE => format!("data: {}\n\n", chat::DONE),
        "" => format!("data: {event}\n\n"),
        name => format!("event: {name}\ndata: {event}\n\n"),
    }
}

/// Adds an event to a stream. A run of deltas becomes one, so that a stream is no larger than its content.
pub(crate) fn push_event(events: &mut Vec<Value>, mut event: Value) {
    match text_of(&event, "type") {
        "ping" | "keepalive" => return,
        "" => return push_chunk(events, event),
        _ => {}
    }
    if let Some(response) = event.get_mut("response").and_then(Value::as_object_mut) {
        response.retain(|key, _| !ECHOED.contains(&key.as_str()));
    }
    if let Some(last) = events.last_mut()
        && PLACE.iter().all(|key| last[key] == event[key])
    {
        for pointer in DELTA_TEXT {
            if let (Some(Value::String(text)), Some(Value::String(more))) =
                (last.pointer_mut(pointer), event.pointer(pointer))
            {
                text.push_str(more);
                return;
            }
        }
    }
    events.push(event);
}

/// An event with no name is a chunk of Chat Completions, or else nothing that a client reads.
fn push_chunk(events: &mut Vec<Value>, event: Value) {
    let is_a_chunk = ["choices", "usage", "error"].iter().any(|key| !event[key].is_null());
    // A proxy may also end another API's stream in this way.
    let ends_chunks = event == chat::DONE && events.last().is_some_and(|last| last["type"].is_null());
    if ends_chunks || (is_a_chunk && !events.last_mut().is_some_and(|last| chat::join(last, &event))) {
        events.push(event);
    }
}

pub(crate) fn edit_inputs(value: &mut Value, edit: &dyn Fn(&mut Value)) {
    if let Some(Value::String(arguments)) = value.pointer_mut("/function/arguments") {
        return edit_json_text(arguments, edit);
    }
    if let Some(input) = value.pointer_mut("/custom/input") {
        return edit(input);
    }
    let (key, is_json_text) = match text_of(value, "type") {
        "tool_use" | "custom_tool_call" | "response.custom_tool_call_input.done" => ("input", false),
        "response.custom_tool_call_input.delta" => ("delta", false),
        "input_json_delta" => ("partial_json", true),
        "function_call" | "response.function_call_arguments.done" => ("arguments", true),
        "response.function_call_arguments.delta" => ("delta", true),
        _ => {
            match value {
                Value::Array(items) => items.iter_mut().for_each(|item| edit_inputs(item, edit)),
                Value::Object(fields) => fields.values_mut().for_each(|field| edit_inputs(field, edit)),
                _ => {}
            }
            return;
        }
    };
    match value.get_mut(key) {
        Some(Value::String(text)) if is_json_text => edit_json_text(text, edit),
        Some(input) => edit(input),
        None => {}
    }
}

/// Text that the edit leaves alone keeps its spelling.
fn edit_json_text(text: &mut String, edit: &dyn Fn(&mut Value)) {
    let Ok(original) = serde_json::from_str::<Value>(text) else { return };
    let mut edited = original.clone();
    edit(&mut edited);
    if edited != original {
        *text = edited.to_string();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn condensed(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut kept = Vec::new();
        events.into_iter().for_each(|event| push_event(&mut kept, event));
        kept
    }

    fn delta(index: u32, kind: &str, key: &str, text: &str) -> Value {
        json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: text}})
    }

    #[test]
    fn deltas_of_one_block_are_joined_and_a_signature_stays_apart() {
        let thinking = |index, text| delta(index, "thinking_delta", "thinking", text);
        let signature = delta(0, "signature_delta", "signature", "c2ln");
        let events = [
            thinking(0, "a "),
            json!({"type": "ping"}),
            thinking(0, "b"),
            signature.clone(),
            thinking(1, "c"),
        ];
        assert_eq!(condensed(events), [thinking(0, "a b"), signature, thinking(1, "c")]);
    }

    #[test]
    fn every_copy_of_a_tools_input_is_edited_and_nothing_else() {
        let arguments = |text: &str| json!({"type": "response.function_call_arguments.delta", "delta": text});
        let call = json!({"type": "function_call", "arguments": r#"{"cmd": "old"}"#});
        let reasoning =
            json!({"type": "reasoning", "encrypted_content": "old", "summary": [{"text": "old"}]});
        let mut body = ResponseBody::Events(condensed([
            delta(0, "input_json_delta", "partial_json", r#"{"cmd":"o"#),
            delta(0, "input_json_delta", "partial_json", r#"ld"}"#),
            arguments(r#"{"cmd":"#),
            arguments(r#""old"}"#),
            json!({"type": "response.completed", "response": {"instructions": "old", "output": [reasoning, call]}}),
        ]));
        let before = body.clone();
        body.edit_tool_inputs(&|_| {});
        assert_eq!(body, before);
        body.edit_tool_inputs(&|input| input["cmd"] = "new".into());
        let text = body.to_text();
        assert_eq!((text.matches("new").count(), text.matches("old").count()), (3, 2), "{text}");
    }
}

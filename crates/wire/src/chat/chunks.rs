//! A stream's chunks: those that would stream a whole response, and how a run of them becomes one.

use serde_json::{Map, Value, json};

use crate::json::items;

/// The data of a stream's last event, which is no JSON. It is kept as a string.
pub const DONE: &str = "[DONE]";
/// The fields of a delta, at any depth, whose text comes in pieces.
const TEXTS: [&str; 8] =
    ["content", "reasoning", "reasoning_content", "refusal", "arguments", "input", "text", "summary"];

pub fn events(document: &Value) -> Vec<Value> {
    let Some(fields) = document.as_object() else { return Vec::new() };
    if !document["error"].is_null() {
        return vec![json!({ "error": document["error"] })];
    }
    let chunk = |choices: Value, usage: &Value| {
        let mut chunk = fields.clone();
        chunk.insert("object".into(), "chat.completion.chunk".into());
        chunk.insert("choices".into(), choices);
        chunk.insert("usage".into(), usage.clone());
        Value::Object(chunk)
    };
    let saying = |delta: Value, finish_reason: &Value| {
        chunk(json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]), &Value::Null)
    };
    let choice = &document["choices"][0];
    let mut words = choice["message"].as_object().cloned().unwrap_or_default();
    words.shift_remove("tool_calls");
    let mut events = vec![saying(words.into(), &Value::Null)];
    for (index, call) in items(&choice["message"]["tool_calls"]).enumerate() {
        let mut call = call.as_object().cloned().unwrap_or_default();
        call.insert("index".into(), index.into());
        events.push(saying(json!({ "tool_calls": [call] }), &Value::Null));
    }
    events.push(saying(json!({}), &choice["finish_reason"]));
    events.push(chunk(json!([]), &document["usage"]));
    events.push(DONE.into());
    events
}

/// Adds `next` to `last`, if it only goes on with the texts that `last` has. Returns whether it did.
pub fn join(last: &mut Value, next: &Value) -> bool {
    let is_one_choice = |chunk: &Value| items(&chunk["choices"]).count() == 1 && chunk["error"].is_null();
    let (before, after) = (&last["choices"][0], &next["choices"][0]);
    let mut additions = Vec::new();
    let goes_on = is_one_choice(last)
        && is_one_choice(next)
        && before["index"] == after["index"]
        && before["finish_reason"].is_null()
        && after["error"].is_null()
        && find_additions(&before["delta"], &after["delta"], "/choices/0/delta".into(), &mut additions);
    if !goes_on || additions.is_empty() {
        return false;
    }
    for (pointer, more) in additions {
        if let Some(Value::String(text)) = last.pointer_mut(&pointer) {
            text.push_str(more);
        }
    }
    for (holder, key) in [("", "usage"), ("/choices/0", "finish_reason")] {
        let stated = next.pointer(holder).map(|holder| &holder[key]).filter(|value| !value.is_null());
        if let (Some(Value::Object(fields)), Some(stated)) = (last.pointer_mut(holder), stated) {
            fields.insert(key.into(), stated.clone());
        }
    }
    true
}

/// Lists each text that `after` adds to, with its place. False if `after` says anything else that is new.
fn find_additions<'a>(
    before: &Value,
    after: &'a Value,
    at: String,
    found: &mut Vec<(String, &'a str)>,
) -> bool {
    let is_a_text = at.rsplit('/').next().is_some_and(|key| TEXTS.contains(&key));
    let mut within = |fields: &'a Map<String, Value>| {
        fields.iter().all(|(key, value)| find_additions(&before[key], value, format!("{at}/{key}"), found))
    };
    match after {
        Value::Null => true,
        Value::Object(fields) => within(fields),
        Value::Array(list) => match (list.as_slice(), items(before).count()) {
            ([], _) => true,
            ([only], 1) => find_additions(&before[0], only, format!("{at}/0"), found),
            _ => false,
        },
        Value::String(text) if text.is_empty() => true,
        Value::String(text) if is_a_text => {
            found.push((at, text));
            before.is_string()
        }
        other => other == before,
    }
}

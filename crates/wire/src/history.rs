//! Puts an earlier wording of a conversation back into a request, in any API.

use serde_json::{Value, json};

use crate::body::edit_inputs;
use crate::json::items;

/// The fields of a request that the model reads, and that a thinking signature may bind.
pub(crate) const READ_BY_THE_MODEL: [&str; 5] = ["system", "instructions", "tools", "messages", "input"];
const BREAKPOINT: &str = "cache_control";

/// One point of a conversation in two wordings, which may differ in times, ids and the order of lines.
#[derive(Clone, Copy)]
pub struct Wordings<'a> {
    /// The request as the CLI has it.
    pub of_the_cli: &'a Value,
    /// The request that the provider answered.
    pub signed: &'a Value,
}

/// Gives `request` the signed wording as far as it has the CLI's. What it has beyond that goes through `edit`,
/// except the model's own words and thinking.
pub fn restore(request: &mut Value, wordings: Option<Wordings<'_>>, edit: &dyn Fn(&mut Value)) {
    for field in READ_BY_THE_MODEL {
        let Some(value) = request.get_mut(field) else { continue };
        let (of_the_cli, signed) = match wordings {
            Some(wordings) => (&wordings.of_the_cli[field], &wordings.signed[field]),
            None => (&Value::Null, &Value::Null),
        };
        let edit: &dyn Fn(&mut Value) = if field == "tools" { &|_| {} } else { edit };
        match value {
            Value::Array(list) => restore_list(list, as_list(of_the_cli), as_list(signed), edit),
            whole if whole == of_the_cli => whole.clone_from(signed),
            whole => edit(whole),
        }
    }
}

/// Gives `edit` what the request holds as the result of this tool call.
pub fn edit_result(value: &mut Value, call_id: &str, edit: &dyn Fn(&mut Value)) {
    if ["tool_use_id", "call_id", "tool_call_id"].iter().any(|key| value[key] == call_id) {
        ["content", "output"].into_iter().for_each(|field| value.get_mut(field).into_iter().for_each(edit));
        return;
    }
    for field in ["messages", "input", "content"] {
        let list = value.get_mut(field).and_then(Value::as_array_mut);
        list.into_iter().flatten().for_each(|item| edit_result(item, call_id, edit));
    }
}

fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn restore_list(list: &mut Vec<Value>, of_the_cli: &[Value], signed: &[Value], edit: &dyn Fn(&mut Value)) {
    let is_known: Vec<bool> = list.iter().zip(of_the_cli).map(|(now, then)| reads_alike(now, then)).collect();
    if of_the_cli.len() == signed.len() {
        for (index, item) in list.iter_mut().enumerate() {
            if is_known.get(index) == Some(&true) {
                *item = with_breakpoint_of(item, &signed[index]);
            } else {
                edit_unsigned(item, edit);
            }
        }
        return;
    }
    // The CLI has a notice more or less than it had, so only the whole can be put back.
    let has_it_all = is_known.len() == of_the_cli.len() && !is_known.contains(&false);
    let mut rest = list.split_off(if has_it_all { of_the_cli.len() } else { 0 });
    if has_it_all {
        let places = list.iter().rev().chain(std::iter::repeat(&Value::Null));
        let restored = signed.iter().rev().zip(places).map(|(item, place)| with_breakpoint_of(place, item));
        *list = restored.collect();
        list.reverse();
    }
    rest.iter_mut().for_each(|item| edit_unsigned(item, edit));
    list.append(&mut rest);
}

fn edit_unsigned(item: &mut Value, edit: &dyn Fn(&mut Value)) {
    let is_a_call = item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"));
    if item["role"] == "assistant" || item["type"] == "reasoning" || is_a_call {
        edit_inputs(item, edit);
    } else {
        edit(item);
    }
}

/// A CLI moves its cache breakpoint from request to request, and spells a text as a block only to mark it.
fn reads_alike(ours: &Value, theirs: &Value) -> bool {
    ours == theirs || in_blocks(without_breakpoint(ours)) == in_blocks(without_breakpoint(theirs))
}

fn without_breakpoint(item: &Value) -> Value {
    let remove = |value: &mut Value| value.as_object_mut().map(|fields| fields.shift_remove(BREAKPOINT));
    let mut item = item.clone();
    remove(&mut item);
    for block in item.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        remove(block);
    }
    item
}

fn in_blocks(mut item: Value) -> Value {
    if let Some(content @ Value::String(_)) = item.get_mut("content") {
        *content = json!([{ "type": "text", "text": content }]);
    }
    item
}

/// `item`, marked for the cache if `place` is.
fn with_breakpoint_of(place: &Value, item: &Value) -> Value {
    if reads_alike(place, item) {
        return place.clone();
    }
    let item = without_breakpoint(item);
    let breakpoint = items(&place["content"]).chain([place]).find_map(|block| block.get(BREAKPOINT));
    let Some(breakpoint) = breakpoint else { return item };
    let mut item = in_blocks(item);
    let last = items(&item["content"]).count().checked_sub(1);
    let marked = item.pointer_mut(&last.map_or(String::new(), |last| format!("/content/{last}")));
    if let Some(Value::Object(fields)) = marked {
        fields.insert(BREAKPOINT.into(), breakpoint.clone());
    }
    item
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(text: &str) -> Value {
        json!({"role": "user", "content": text})
    }

    fn marked(text: &str) -> Value {
        json!({"role": "user", "content": [{"type": "text", "text": text, BREAKPOINT: {"type": "ephemeral"}}]})
    }

    fn restored(of_the_cli: Value, signed: Value, mut request: Value) -> Value {
        let edit = |value: &mut Value| *value = value.to_string().replace("new", "old").parse().unwrap();
        restore(&mut request, Some(Wordings { of_the_cli: &of_the_cli, signed: &signed }), &edit);
        request
    }

    #[test]
    fn the_signed_wording_comes_back_and_the_breakpoints_stay_where_the_cli_has_them_now() {
        let answer = |input: &str| {
            let thought = json!({"type": "thinking", "thinking": "A new idea."});
            json!({"role": "assistant", "content": [thought, {"type": "tool_use", "input": input}]})
        };
        let request = restored(
            json!({"system": "Tuesday", "messages": [marked("4 ms"), marked("b, a")]}),
            json!({"system": "Monday", "messages": [marked("3 ms"), marked("a, b")]}),
            json!({"model": "new", "system": "Tuesday", "messages": [user("4 ms"), marked("b, a"), answer("new"), user("new")]}),
        );
        let first = json!({"role": "user", "content": [{"type": "text", "text": "3 ms"}]});
        let messages = json!([first, marked("a, b"), answer("old"), user("old")]);
        assert_eq!(request, json!({"model": "new", "system": "Monday", "messages": messages}));
    }

    #[test]
    fn a_notice_that_only_one_wording_has_does_not_shift_the_rest() {
        let request = restored(
            json!({"input": [user("4 ms")]}),
            json!({"input": [user("3 ms"), user("A task has ended.")]}),
            json!({"input": [user("4 ms"), user("More.")]}),
        );
        assert_eq!(request, json!({"input": [user("3 ms"), user("A task has ended."), user("More.")]}));
    }

    #[test]
    fn what_the_cli_has_changed_since_stays_changed() {
        let request = restored(
            json!({"input": [user("4 ms"), user("5 ms")]}),
            json!({"input": [user("3 ms"), user("6 ms")]}),
            json!({"input": [user("[cleared]"), user("5 ms")]}),
        );
        assert_eq!(request, json!({"input": [user("[cleared]"), user("6 ms")]}));
    }
}

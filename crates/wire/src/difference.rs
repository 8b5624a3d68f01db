//! Finds where two requests first differ in anything that can decide the response, in any API.

use serde_json::Value;

use crate::history::READ_BY_THE_MODEL;

/// Fields that name a session or a caller. Any other field counts, so a new one is never overlooked.
const ABOUT_THE_CALLER: [&str; 5] =
    ["metadata", "client_metadata", "prompt_cache_key", "safety_identifier", "user"];

#[derive(Debug, PartialEq)]
pub struct Difference<'a> {
    /// The request's own field, such as `model` or `messages`.
    pub field: &'a str,
    /// The id of the tool call whose result differs.
    pub result_of: Option<&'a str>,
}

/// Decides whether two texts that differ may stand for each other. The flag is set within a tool's result.
pub type Alike<'a> = &'a mut dyn FnMut(&str, &str, bool) -> bool;

/// `alike` is asked only about what the model reads. Settings, such as the model's name, must be equal.
pub fn first_difference<'a>(ours: &'a Value, theirs: &'a Value, alike: Alike<'_>) -> Option<Difference<'a>> {
    let fields = || keys(ours, theirs).filter(|field| !ABOUT_THE_CALLER.contains(field));
    let is_read = |field: &&str| READ_BY_THE_MODEL.contains(field);
    if let Some(field) = fields().find(|field| !is_read(field) && ours[*field] != theirs[*field]) {
        return Some(Difference { field, result_of: None });
    }
    READ_BY_THE_MODEL.into_iter().find_map(|field| {
        let result_of = compare(&ours[field], &theirs[field], None, alike).err()?;
        Some(Difference { field, result_of })
    })
}

fn keys<'a>(ours: &'a Value, theirs: &'a Value) -> impl Iterator<Item = &'a str> {
    let of = |value: &'a Value| value.as_object().into_iter().flat_map(|fields| fields.keys());
    of(ours).chain(of(theirs).filter(|key| ours.get(key).is_none())).map(String::as_str)
}

/// The error has the id of the call whose result holds the difference.
fn compare<'a>(
    ours: &'a Value,
    theirs: &'a Value,
    result_of: Option<&'a str>,
    alike: Alike<'_>,
) -> Result<(), Option<&'a str>> {
    let is_same = match (ours, theirs) {
        (Value::Object(_), Value::Object(_)) => {
            let result_of = call_answered_by(ours).or(result_of);
            return keys(ours, theirs)
                .try_for_each(|key| compare(&ours[key], &theirs[key], result_of, alike));
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.iter().zip(theirs).try_for_each(|(ours, theirs)| compare(ours, theirs, result_of, alike))?;
            ours.len() == theirs.len()
        }
        (Value::String(ours), Value::String(theirs)) => {
            ours == theirs || alike(ours, theirs, result_of.is_some())
        }
        _ => ours == theirs,
    };
    if is_same { Ok(()) } else { Err(result_of) }
}

fn call_answered_by(item: &Value) -> Option<&str> {
    let named = item["tool_use_id"].as_str().or(item["tool_call_id"].as_str());
    named.or(item["call_id"].as_str().filter(|_| item.get("output").is_some()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_counts_but_the_callers_and_only_what_is_read_may_be_alike() {
        let ours = json!({
            "model": "a", "metadata": {"user_id": "a"}, "system": [{"text": "a"}], "tools": [{"name": "a"}],
            "messages": [{"content": [{"tool_use_id": "one", "content": "a"}]}],
            "input": [{"call_id": "two", "arguments": "a"}, {"call_id": "two", "output": "a"}],
        });
        for (pointer, value, expected) in [
            ("/metadata/user_id", json!("b"), None),
            ("/system/0/text", json!("A"), None),
            ("/model", json!("A"), Some(("model", None))),
            ("/system/0/text", json!("b"), Some(("system", None))),
            ("/system/0", json!({"text": "a", "cache_control": {"ttl": "1h"}}), Some(("system", None))),
            ("/tools", json!([{"name": "a"}, {"name": "b"}]), Some(("tools", None))),
            ("/messages/0/content/0/content", json!("b"), Some(("messages", Some("one")))),
            ("/input/0/arguments", json!("b"), Some(("input", None))),
            ("/input/1/output", json!("b"), Some(("input", Some("two")))),
        ] {
            let mut theirs = ours.clone();
            *theirs.pointer_mut(pointer).unwrap() = value;
            let found =
                first_difference(&ours, &theirs, &mut |ours, theirs, _| ours.eq_ignore_ascii_case(theirs));
            assert_eq!(found.map(|found| (found.field, found.result_of)), expected, "{pointer}");
        }
        let mut theirs = ours.clone();
        theirs["a_new_setting"] = json!(1);
        assert_eq!(first_difference(&ours, &theirs, &mut |_, _, _| true).unwrap().field, "a_new_setting");
    }
}

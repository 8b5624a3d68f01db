//! The runs in a JSON file: objects or arrays of them, one after another, or lists of them under a key.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Deserializer, Map, Value};

use super::fields::{Choices, KEY_FIELD, Role};
use super::table::Entry;
use crate::failure::{Failure, Result};

/// A deeper or longer name is no field that a person would choose.
const LONGEST_FIELD: usize = 200;

pub fn entries(path: &Path, text: &str, choices: &Choices) -> Result<Vec<Entry>> {
    let text = &*with_null_for_nan(text);
    let mut entries = Vec::new();
    let mut documents = Deserializer::from_str(text).into_iter::<Value>();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[documents.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(document) = documents.next() else { return Ok(entries) };
        match document
            .map_err(|error| Failure::at(path, error).hint("save it as plain JSON, or as JSON Lines"))?
        {
            Value::Array(items) => {
                for (number, item) in (1..).zip(&items) {
                    entries.extend(runs_of(item, format!("{}, row {number}", path.display()), &[], choices)?);
                }
            }
            item => entries.extend(runs_of(&item, format!("{}:{line}", path.display()), &[], choices)?),
        }
    }
}

/// Python writes `NaN`, which is not JSON, for a number that is missing.
fn with_null_for_nan(text: &str) -> Cow<'_, str> {
    static STRING_OR_NAN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|NaN"#).expect("the pattern is valid"));
    if !text.contains("NaN") {
        return text.into();
    }
    STRING_OR_NAN.replace_all(text, |found: &Captures<'_>| {
        if &found[0] == "NaN" { "null" } else { &found[0] }.to_owned()
    })
}

/// The object itself or, if it does not name a run, the runs in its lists. `inherited` are the names that the
/// objects around it give.
fn runs_of(
    item: &Value,
    place: String,
    inherited: &[(String, String)],
    choices: &Choices,
) -> Result<Vec<Entry>> {
    let Value::Object(fields) = item else {
        return Err(Failure::input(format!("{place}: this is not an object"))
            .hint("give each run as an object with named fields"));
    };
    let mut entry = Entry { place, cells: inherited.to_vec() };
    let mut lists = Vec::new();
    flatten(fields, "", &mut entry.cells, &mut lists);
    if lists.is_empty() || choices.names_a_run(&entry) {
        return Ok(vec![entry]);
    }

    // A total beside a list is not each run's score or cost, so only names pass down.
    let mut shared = entry.cells.clone();
    shared.retain(|(field, _)| choices.passes_down(field));
    let mut found = Vec::new();
    let mut unnamed = Vec::new();
    for (key, items) in lists {
        let mut inherited = shared.clone();
        inherited.push((KEY_FIELD.into(), key.clone()));
        let mut runs = Vec::new();
        for (number, item) in (1..).zip(items) {
            runs.extend(runs_of(item, format!("{}, {key} {number}", entry.place), &inherited, choices)?);
        }
        let adds_a_name = |run: &Entry| {
            let mut own = run.cells[shared.len()..].iter();
            own.any(|(field, _)| choices.is(Role::Config, field) || choices.is(Role::Task, field))
        };
        if runs.iter().any(adds_a_name) {
            found.push((key, runs));
        } else if runs.len() > unnamed.len() {
            unnamed = runs;
        }
    }
    // Lists of the tasks or of each config's totals may stand beside the runs.
    let fit = |runs: &[Entry]| {
        let roles = [Role::Config, Role::Task, Role::Score, Role::Usd];
        roles.into_iter().filter(|&role| runs.iter().any(|run| choices.has(role, run))).count()
    };
    let best = found.iter().map(|(_, runs)| fit(runs)).max();
    found.retain(|(_, runs)| choices.uses(KEY_FIELD) || names_runs(runs, choices) || Some(fit(runs)) == best);
    match &found[..] {
        // The user has yet to name the fields, and the error lists those of the longest list.
        [] if !choices.bears_on_a_run(&entry) => Ok(unnamed),
        [] => Ok(vec![entry]),
        [(first, _), (second, _), ..] if !choices.uses(KEY_FIELD) => {
            let cause = format!("{}: it has runs under both `{first}` and `{second}`", entry.place);
            Err(Failure::input(cause).hint(format!(
                "choose with --where {KEY_FIELD}={first}, or make each a config with --field config={KEY_FIELD}"
            )))
        }
        _ => Ok(found.into_iter().flat_map(|(_, runs)| runs).collect()),
    }
}

fn names_runs(entries: &[Entry], choices: &Choices) -> bool {
    entries.iter().any(|entry| choices.names_a_run(entry))
}

/// The field `b` of an object under `a` is named `a.b`. `lists` gets the arrays of objects.
fn flatten<'a>(
    fields: &'a Map<String, Value>,
    prefix: &str,
    cells: &mut Vec<(String, String)>,
    lists: &mut Vec<(String, &'a [Value])>,
) {
    for (key, value) in fields {
        let name = format!("{prefix}{key}");
        match value {
            Value::Object(inner) if name.len() < LONGEST_FIELD => {
                flatten(inner, &format!("{name}."), cells, lists)
            }
            Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_object) => {
                cells.push((name.clone(), "[…]".into()));
                if let Some(share) = share_passed(items) {
                    cells.push((format!("{name}.pass_rate"), share.to_string()));
                }
                lists.push((name, items));
            }
            Value::Null => cells.push((name, String::new())),
            Value::String(text) => cells.push((name, text.clone())),
            // A task that is `1` in one row and `1.0` in another is one task.
            Value::Number(number) if number.is_f64() => {
                cells.push((name, number.as_f64().unwrap_or_default().to_string()))
            }
            other => cells.push((name, other.to_string())),
        }
    }
}

/// For a list of checks, each of which says whether it `passed`.
fn share_passed(checks: &[Value]) -> Option<f64> {
    let passed: Option<f64> = checks.iter().map(|check| check["passed"].as_bool().map(f64::from)).sum();
    Some(passed? / checks.len() as f64)
}

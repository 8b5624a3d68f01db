//! Reads skill-creator's `evals.json` and trigger sets, under the many spellings that real files have.

use std::path::Path;

use flow_bench_base::bundle::Bundle;
use flow_bench_base::front_matter::field;
use flow_bench_protocol::job::rules::{Rule, Text};
use serde_json::{Map, Value, json};

use super::case::{Case, Check, Evals, Trigger};
use super::find;
use super::inputs::{self, Sources};
use crate::failure::Failure;
use crate::files;
use crate::suite::settings::json::JsonFile;

const LISTS: [&str; 7] = ["evals", "cases", "test_cases", "tests", "queries", "triggers", "scenarios"];
const TRIGGER_LISTS: [(&str, bool); 2] = [("should_trigger", true), ("should_not_trigger", false)];
const PROMPT: [&str; 4] = ["prompt", "query", "question", "input"];
const NAME: [&str; 4] = ["id", "name", "eval_name", "slug"];
const SKILL: [&str; 2] = ["skill_name", "skill"];
const FILES: [&str; 2] = ["files", "input_files"];
const SHOULD_TRIGGER: [&str; 2] = ["should_trigger", "shouldTrigger"];
const CHECKS: [&str; 7] =
    ["expectations", "assertions", "checks", "criteria", "evaluation_criteria", "success_criteria", "rubric"];
/// Each is a description of a good answer or, as a list, further checks.
const EXPECTED: [&str; 4] = ["expected_output", "expected_behavior", "expected_behaviour", "ground_truth"];
const FOR_READERS: [&str; 8] =
    ["description", "difficulty", "category", "tags", "note", "notes", "title", "reason"];
/// A run without these would be another run than the case means.
const CHANGES_THE_RUN: [&str; 8] =
    ["turns", "messages", "conversation", "history", "setup", "system_prompt", "env", "context"];
const WORDS_OF_A_CHECK: [&str; 7] =
    ["text", "description", "check", "assertion", "expectation", "criterion", "criteria"];

type Object = Map<String, Value>;

struct Reader<'a> {
    sources: Sources<'a>,
    /// What its tasks' names begin with.
    label: String,
    skills: Vec<String>,
}

/// An error is about the whole file. A case that cannot be honoured is added to those refused.
pub fn read(path: &Path, pack: &Path, evals: &mut Evals) -> Result<(), Failure> {
    if path.extension().is_some_and(|end| ["yaml", "yml", "jsonl"].iter().any(|other| end == *other)) {
        return Err(Failure::at(path, "it is not skill-creator's format, which is one JSON document"));
    }
    let json = JsonFile::read(path)?;
    let document: Value = json.parse()?;
    let entries = entries(&document);
    if entries.is_empty() {
        return Err(Failure::at(path, "it has no list of `evals` or of trigger queries"));
    }
    let reader = Reader::new(path, pack, &document);
    for (index, (keys, entry)) in entries.iter().enumerate() {
        if let Err(cause) = reader.add(index, entry, evals) {
            let name = entry
                .as_object()
                .and_then(|entry| text(entry, &NAME))
                .map(|name| format!("the case {name}: "));
            evals.refused.push(json.error_at(keys, name.unwrap_or_default() + &cause).message);
        }
    }
    Ok(())
}

/// Each case or query, with the keys that lead to it.
fn entries(document: &Value) -> Vec<(Vec<String>, Value)> {
    let items = |list: &Value, key: Option<&str>| -> Vec<(Vec<String>, Value)> {
        let keys = |index: usize| key.map(String::from).into_iter().chain([index.to_string()]).collect();
        let items = list.as_array().into_iter().flatten().enumerate();
        items.map(|(index, item)| (keys(index), item.clone())).collect()
    };
    let mut entries = items(document, None);
    for key in LISTS {
        entries.extend(items(&document[key], Some(key)));
    }
    if entries.is_empty() && document.as_object().is_some_and(|case| text(case, &PROMPT).is_some()) {
        entries.push((Vec::new(), document.clone()));
    }
    for (key, should_trigger) in TRIGGER_LISTS {
        for (keys, item) in items(&document[key], Some(key)) {
            let mut query = if item.is_object() { item } else { json!({ "query": item }) };
            query["should_trigger"] = should_trigger.into();
            entries.push((keys, query));
        }
    }
    entries
}

impl<'a> Reader<'a> {
    fn new(path: &'a Path, pack: &Path, document: &Value) -> Self {
        let owner = find::owner(path);
        let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let skill_text =
            owner.as_deref().and_then(find::skill_file).and_then(|file| files::read_text(&file).ok());
        let mut skills: Vec<String> =
            document.as_object().and_then(|top| text(top, &SKILL)).into_iter().collect();
        skills.extend(skill_text.as_deref().and_then(|text| field(text, "name")).map(String::from));
        skills.extend(owner.as_deref().map(name));
        let stem = name(path);
        let label = match skills.first() {
            Some(skill) if stem == "evals" => skill.clone(),
            Some(skill) if owner.as_deref() != Some(pack) => format!("{skill}-{stem}"),
            _ => stem,
        };
        let folders = owner.into_iter().chain(path.parent().map(Into::into)).chain([pack.into()]).collect();
        Self { sources: Sources { evals: path, folders }, label, skills }
    }

    fn add(&self, index: usize, entry: &Value, evals: &mut Evals) -> Result<(), String> {
        let entry = entry.as_object().ok_or("it is not an object with a `prompt`")?;
        if let Some(key) = CHANGES_THE_RUN.iter().find(|key| given(entry, &[key]).is_some()) {
            return Err(format!("`{key}` cannot be honoured, as a run starts from one prompt and its files"));
        }
        let prompt = text(entry, &PROMPT).ok_or("it has no `prompt`")?;
        let name =
            format!("{}-{}", self.label, text(entry, &NAME).unwrap_or_else(|| (index + 1).to_string()));
        let should_trigger = given(entry, &SHOULD_TRIGGER).map(flag).transpose()?;

        let expected = text(entry, &EXPECTED);
        let mut checks = checks(entry)?;
        if checks.is_empty() && should_trigger.is_none() {
            let expected = expected.as_ref().ok_or("it has no checks and no `expected_output`")?;
            checks.push(Check::in_words(&format!("The result is as described here: {expected}")));
        }
        if !checks.is_empty() {
            let (inputs, places) = self.inputs(entry)?;
            let prompt = inputs::announce(&prompt, &places);
            evals.cases.push(Case {
                name: name.clone(),
                prompt,
                expected,
                checks,
                inputs,
                ..Case::default()
            });
        }
        if let Some(should_trigger) = should_trigger {
            let skills = text(entry, &SKILL).map_or_else(|| self.skills.clone(), |skill| vec![skill]);
            let file = self.sources.evals.into();
            evals.triggers.push(Trigger { name, prompt, should_trigger, skills, file });
        }
        let known =
            [&PROMPT[..], &NAME, &SKILL, &FILES, &SHOULD_TRIGGER, &CHECKS, &EXPECTED, &FOR_READERS].concat();
        evals.unused_keys.extend(entry.keys().filter(|key| !known.contains(&key.as_str())).cloned());
        Ok(())
    }

    fn inputs(&self, entry: &Object) -> Result<(Bundle, Vec<String>), String> {
        let (mut inputs, mut places) = (Bundle::default(), Vec::new());
        let files = match given(entry, &FILES) {
            None => Vec::new(),
            Some(Value::Array(files)) => files.clone(),
            Some(Value::Object(texts)) => {
                texts.iter().map(|(path, content)| json!({ "path": path, "content": content })).collect()
            }
            Some(one) => vec![one.clone()],
        };
        for file in files {
            let path = file.as_str().or(file["path"].as_str()).or(file["name"].as_str());
            let path = path.ok_or("one of its `files` has no path")?;
            places.push(match &file["content"] {
                Value::Null => self.sources.add(path, &mut inputs)?,
                Value::String(content) => inputs::add_text(path, content, &mut inputs)?,
                _ => return Err(format!("the `content` of its input `{path}` is no text")),
            });
        }
        Ok((inputs, places))
    }
}

fn checks(entry: &Object) -> Result<Vec<Check>, String> {
    let mut checks = Vec::new();
    for key in CHECKS.into_iter().chain(EXPECTED) {
        let listed = match given(entry, &[key]) {
            Some(Value::Array(listed)) => listed.clone(),
            Some(one @ Value::String(_)) if CHECKS.contains(&key) => vec![one.clone()],
            Some(Value::Object(by_id)) if CHECKS.contains(&key) && by_id.values().all(Value::is_string) => {
                by_id.iter().map(|(id, text)| json!({ "id": id, "text": text })).collect()
            }
            Some(Value::String(_)) | None => continue,
            Some(_) => return Err(format!("`{key}` is neither text nor a list")),
        };
        for (index, written) in listed.iter().enumerate() {
            let check = check(written).map_err(|cause| format!("check {} of `{key}`: {cause}", index + 1))?;
            // Some files have the same list under both of its names.
            if !checks.contains(&check) {
                checks.push(check);
            }
        }
    }
    Ok(checks)
}

fn check(written: &Value) -> Result<Check, String> {
    let fields = match written {
        Value::String(words) if !words.trim().is_empty() => return Ok(Check::in_words(words)),
        Value::Object(fields) => fields,
        _ => return Err("it says nothing".into()),
    };
    if let Some(key) = ["command", "script", "cmd"].iter().find(|key| given(fields, &[key]).is_some()) {
        return Err(format!("its `{key}` would have to be run, and a check runs no program"));
    }
    let weight = match given(fields, &["weight"]) {
        None => None,
        Some(weight) => {
            Some(weight.as_f64().filter(|weight| *weight > 0.0).ok_or("its `weight` is not above 0")?)
        }
    };
    let mut words: Vec<String> = WORDS_OF_A_CHECK.iter().filter_map(|key| text(fields, &[key])).collect();
    let name = text(fields, &["name"]);
    let check = match rule(fields).filter(|_| words.is_empty()) {
        Some(rule) => Check::by_rule(rule)?,
        None => {
            // A name of several words is a statement, and one without spaces only a label.
            words.splice(..0, name.clone().filter(|name| name.contains(' ')));
            let is_a_detail = |(key, value): &(&String, &Value)| {
                !value.is_null()
                    && !WORDS_OF_A_CHECK.contains(&key.as_str())
                    && !["id", "name", "weight", "passed", "evidence"].contains(&key.as_str())
            };
            let details: Object =
                fields.iter().filter(is_a_detail).map(|(k, v)| (k.clone(), v.clone())).collect();
            if words.is_empty() {
                return Err(format!("{written} has no words for a judge, and is no test of text or files"));
            } else if details.keys().any(|key| key != "type") {
                words.push(format!("Details: {}", Value::Object(details)));
            }
            Check::in_words(&words.join("\n"))
        }
    };
    let id = text(fields, &["id"]).or(name.filter(|name| !name.contains(' ')));
    Ok(Check { id, weight, ..check })
}

/// No schema says where such a check looks, so it looks at the reply and at all that the run wrote.
fn rule(fields: &Object) -> Option<Rule> {
    let kind = text(fields, &["type"])?.to_lowercase().replace('-', "_");
    let file = text(fields, &["file", "path"]);
    let operand = text(fields, &["value", "pattern"]);
    let (pattern, is_wanted) = match kind.trim_start_matches("output_").trim_start_matches("file_") {
        "exists" => {
            let path = file.or(operand)?;
            let path = path.strip_suffix('/').map_or(path.clone(), |folder| format!("{folder}/**"));
            return Some(Rule::FileExists {
                path: format!("**/{}", path.trim_start_matches("./")),
                exists: true,
            });
        }
        "contains" => (regex::escape(&operand?), true),
        "not_contains" => (regex::escape(&operand?), false),
        "regex" | "matches" => (operand?, true),
        "not_regex" | "not_matches" => (operand?, false),
        _ => return None,
    };
    let known = ["type", "id", "name", "weight", "file", "path", "value", "pattern"];
    let is_the_default =
        |key: &str, value: &Value| key == "target" && (value == "output" || value == "response");
    if fields.iter().any(|(key, value)| !known.contains(&key.as_str()) && !is_the_default(key, value)) {
        return None;
    }
    let (pattern, flags) = pattern.strip_prefix("(?i)").map_or((&*pattern, ""), |rest| (rest, "i"));
    Some(Rule::Regex {
        pattern: pattern.into(),
        flags: flags.into(),
        on: file.map_or(Text::Output, Text::File),
        min: is_wanted.into(),
        max: if is_wanted { None } else { Some(0) },
    })
}

fn flag(value: &Value) -> Result<bool, String> {
    match value.to_string().trim_matches('"').to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(format!("`should_trigger` is {value}, and not true or false")),
    }
}

/// The value of the first of these keys that has one.
fn given<'a>(object: &'a Object, keys: &[&str]) -> Option<&'a Value> {
    let is_empty = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    keys.iter().filter_map(|key| object.get(*key)).find(|value| !is_empty(value))
}

fn text(object: &Object, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| match object.get(*key)? {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().into()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    })
}

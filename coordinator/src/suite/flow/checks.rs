//! Reads `checks/T.json`: a task's requirements that no hidden test states.

use std::path::Path;

use flow_bench_protocol::job::rules::Rule;
use flow_bench_protocol::stored::judge::{JudgedCheck, Shown};
use serde::Deserialize;

use super::file::TextOr;
use crate::failure::Result;
use crate::suite::contents::Checks;
use crate::suite::rules;
use crate::suite::settings::document::Document;
use crate::suite::settings::json::JsonFile;
use crate::suite::settings::name::name_problem;

/// The judge's answers to all of them must fit one response.
const MOST_CHECKS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChecksFile {
    /// What a good result is like. The judge reads it beside the request.
    expected: Option<String>,
    checks: Vec<TextOr<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    id: Option<String>,
    text: Option<String>,
    on: Shown,
    /// In place of `text`: a test that needs no model.
    rule: Option<Rule>,
    weight: Option<f64>,
}

pub fn load(path: &Path, judge_model: &str) -> Result<Checks> {
    read(&JsonFile::read(path)?, judge_model)
}

fn read(json: &JsonFile, judge_model: &str) -> Result<Checks> {
    let file: ChecksFile = json.parse()?;
    if !(1..=MOST_CHECKS).contains(&file.checks.len()) {
        let problem = format!("a task has from 1 to {MOST_CHECKS} checks, not {}", file.checks.len());
        return Err(json.error_at(&["checks"], problem));
    }
    let mut checks = Checks::default();
    let mut ids = Vec::new();
    for (index, entry) in file.checks.into_iter().enumerate() {
        let at = |problem: &str| json.error_at(&["checks", &index.to_string()], problem);
        let entry = match entry {
            TextOr::Text(text) => Entry { text: Some(text), ..Entry::default() },
            TextOr::Full(entry) => entry,
        };
        let id = entry.id.unwrap_or_else(|| format!("C{}", index + 1));
        if let Some(problem) = name_problem(&id) {
            return Err(at(problem));
        }
        if ids.contains(&id) {
            return Err(at(&format!("another check has the id `{id}`")).hint("give each an `id` of its own"));
        }
        ids.push(id.clone());
        json.check_positive(&["checks", &index.to_string(), "weight"], entry.weight)?;
        checks.rules.weights.extend(entry.weight.map(|weight| (id.clone(), weight)));
        if let Some(rule) = entry.rule {
            if entry.text.is_some() {
                return Err(at("it has both `text` and `rule`").hint("make two checks of it"));
            }
            rules::check(&rule).map_err(|problem| at(&problem))?;
            checks.rules.rules.push((id, rule));
            continue;
        }
        let text = entry.text.unwrap_or_default().trim().to_owned();
        if text.is_empty() {
            return Err(at("the check says nothing").hint("write what must be true as its `text`"));
        }
        checks.judged.push(JudgedCheck { id, text, on: entry.on });
    }
    if !checks.judged.is_empty() {
        checks.judge_model = judge_model.into();
        checks.expected = file.expected.filter(|expected| !expected.trim().is_empty());
    }
    Ok(checks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checks(text: &str) -> Result<Checks> {
        read(&JsonFile::new(Path::new("T.json"), text.into()), "a-model")
    }

    #[test]
    fn a_check_is_a_sentence_or_an_entry_and_is_named_by_its_place() {
        let read = checks(r#"{"checks": [{"id": "docs", "text": "a", "on": "work"}, " b "]}"#).unwrap();
        let check = |id: &str, text: &str, on| JudgedCheck { id: id.into(), text: text.into(), on };
        assert_eq!(read.judged, [check("docs", "a", Shown::Work), check("C2", "b", Shown::Both)]);
    }

    #[test]
    fn a_slip_is_refused_with_its_place() {
        for (text, said) in [
            (r#"{"checks": []}"#, "from 1 to 100"),
            (r#"{"checks": ["a", " "]}"#, "`checks.1`: the check says nothing"),
            (r#"{"checks": ["a", {"id": "C1", "text": "b"}]}"#, "another check has the id `C1`"),
            (r#"{"checks": [{"text": "a", "on": "diff"}]}"#, "`checks.0.on`"),
        ] {
            let message = checks(text).err().unwrap().message;
            assert!(message.starts_with("T.json:1:") && message.contains(said), "{message}");
        }
    }
}

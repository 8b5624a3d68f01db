//! Finds the evals that a pack carries. No run gets them, since they say what the run is checked for.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use flow_bench_base::bundle::Bundle;
use regex::Regex;

use super::skills::is_below;
use crate::files::Gap;

pub const CASE_FILE: &str = "case.yaml";
pub const PROMPT_FILE: &str = "prompt.md";

pub(super) fn hide(files: &mut Bundle, gaps: &mut Vec<Gap>, named: &[String]) {
    let mut places = places(files);
    places.extend(named.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/').to_owned()));
    let is_kept = |path: &str| !places.iter().any(|place| is_below(path, place));
    *files = files.filter(is_kept);
    gaps.retain(|gap| is_kept(&gap.path));
}

/// The files and folders of a pack that hold checks, or results that quote them.
fn places(files: &Bundle) -> BTreeSet<String> {
    let has =
        |folder: &str, name: &str| files.get(format!("{folder}/{name}").trim_start_matches('/')).is_some();
    let mut places = BTreeSet::new();
    for (path, file) in files.iter() {
        let (folder, name) = split(path);
        let (above, folder_name) = split(folder);
        let text = || encoding_rs::UTF_8.decode(&file.content).0;
        let is_a_suites =
            folder_name == "checks" && has(above, &format!("tasks/{}.md", name.trim_end_matches(".json")));
        let place = match name {
            _ if folder_name == "graders" && has(above, PROMPT_FILE) => above,
            CASE_FILE if text().contains("schema_version") => folder,
            "aggregate-result.json" | "eval_metadata.json" => folder,
            "criteria.json" if has(folder, "task.md") => folder,
            "tasks.yaml" if has(folder, "conditions.yaml") => path,
            _ if is_a_suites => folder,
            _ if may_hold_checks(path) && holds_checks(name, &text()) => path,
            _ => continue,
        };
        // An eval folder also has the inputs, the expected outputs and the scripts that grade them.
        let mut folders = std::iter::successors(Some(folder), |folder| Some(folder.rsplit_once('/')?.0));
        let whole = folders.find(|folder| is_eval_folder(split(folder).1) && !has(folder, "SKILL.md"));
        places.insert(whole.unwrap_or(if place.is_empty() { path } else { place }).to_owned());
    }
    places
}

pub fn is_eval_folder(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_results = name.strip_prefix("iteration-").is_some_and(|number| number.parse::<u32>().is_ok());
    is_results || matches!(name.trim_start_matches('.'), "evals" | "eval")
}

/// A skill's own assets may have the same keys, so the path must speak of evals too.
pub fn may_hold_checks(path: &str) -> bool {
    let path = path.to_lowercase();
    [".json", ".jsonl", ".yaml", ".yml"].iter().any(|end| path.ends_with(end))
        && ["eval", "trigger", "test", "grading", "benchmark"].iter().any(|word| path.contains(word))
}

/// Goes by the keys alone, so that a file with a slip in its syntax is found too.
pub fn holds_checks(name: &str, text: &str) -> bool {
    fn keys(names: &str) -> Regex {
        Regex::new(&format!(r#"(?m)(?:"|^[ -]*)(?:{names})"?\s*:"#)).expect("the pattern is fixed")
    }
    static TRIGGERS: LazyLock<Regex> = LazyLock::new(|| keys("should_(?:not_)?trigger|shouldTrigger"));
    static SUBJECTS: LazyLock<Regex> = LazyLock::new(|| keys("prompt|question|query|passed"));
    static CHECKS: LazyLock<Regex> = LazyLock::new(|| {
        keys(r"expectations|assertions|assertion_results|checks|\w*criteria|rubric|ground_truth|expected_\w+")
    });
    name.eq_ignore_ascii_case("evals.json")
        || TRIGGERS.is_match(text)
        || (SUBJECTS.is_match(text) && CHECKS.is_match(text))
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASES: &str = r#"{"evals": [{"prompt": "Plan a trip", "assertions": ["Has dates"]}]}"#;

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        let mut bundle = Bundle::default();
        for (path, text) in files {
            bundle.add(*path, text.to_string()).unwrap();
        }
        places(&bundle).into_iter().collect()
    }

    #[test]
    fn checks_are_found_wherever_their_tools_put_them() {
        let files = [
            ("SKILL.md", ""),
            ("skills/trip/evals/evals.json", "{ broken"),
            ("trigger-set.json", r#"[{"query": "Go", "should_trigger": true}]"#),
            ("tests/prompts.json", CASES),
            ("qa/first/prompt.md", ""),
            ("qa/first/graders/dates.md", ""),
            ("qa/results/monday/aggregate-result.json", ""),
            ("work/iteration-2/a/with_skill/grading.json", r#"{"expectations": [{"passed": true}]}"#),
            ("suite/tasks/a.md", ""),
            ("suite/checks/a.json", ""),
            ("suite/triggers/config/conditions.yaml", ""),
            ("suite/triggers/config/tasks.yaml", ""),
        ];
        let expected = [
            "qa/first",
            "qa/results/monday",
            "skills/trip/evals",
            "suite/checks",
            "suite/triggers/config/tasks.yaml",
            "tests/prompts.json",
            "trigger-set.json",
            "work/iteration-2",
        ];
        assert_eq!(found(&files), expected);
    }

    #[test]
    fn a_skill_about_evals_keeps_all_but_its_own() {
        let files = [
            ("skills/evals/SKILL.md", CASES),
            ("skills/evals/evals.json", CASES),
            ("skills/evals/schema.json", r#"{"assertions": []}"#),
            ("skills/grade/assets/sample.json", CASES),
            ("skills/grade/evals/how-to.md", "prompt: a\nassertions: b"),
            ("skills/grade/checks/lint.json", "{}"),
        ];
        assert_eq!(found(&files), ["skills/evals/evals.json"]);
    }
}

//! Has a model write a task and its brief from the change. The call is a run, so it is metered like any other.

use std::path::Path;

use flow_bench_agents::cli::registry;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::config::{Api, Caps, Config, OwnerKind};
use flow_bench_store::folder;

use crate::checks::texts::quoted_lines;
use crate::failure::Result;
use crate::suite::marks::{self, split_interface};
use crate::suite::selection::plain_config;
use crate::suite::settings::entries::StepEntry;
use crate::suite::{Suite, SuiteConfig, Task};

const INSTRUCTIONS: &str = include_str!("draft.md");
/// Of the patch, and of the tests.
pub const MOST_CHARS: usize = 40_000;
pub const USD_FOR_ONE: f64 = 1.0;

/// Makes it a suite whose runs draft the texts that are still to be edited.
pub fn adapt(suite: &mut Suite) {
    ask_about_each_task(suite, "draft", |_, task| {
        format!("{INSTRUCTIONS}\n<message>\n{}\n</message>\n\n{}", task.prompt, change_and_tests(task))
    });
}

/// Makes it a suite whose runs read the repo, and answer one prompt for each task.
pub fn ask_about_each_task(suite: &mut Suite, config: &str, prompt: impl Fn(&str, &Task) -> String) {
    give_one_config(suite, config, USD_FOR_ONE, 15);
    for (id, task) in &mut suite.tasks {
        *task = Task { prompt: prompt(id, task), repo: task.repo.clone(), ..Task::default() };
        task.repo.grading = None;
    }
}

/// Replaces the suite's configs with one that has no pack, no owner and none of the repo's instructions.
pub fn give_one_config(suite: &mut Suite, id: &str, usd: f64, max_turns: u32) {
    let caps = Caps {
        driver_turns: None,
        max_turns: Some(max_turns),
        wall_minutes: Some(10.0 * usd),
        usd: Some(usd.into()),
        requests: Some(50.max(3 * max_turns)),
        stall_minutes: 5.0 * usd,
    };
    let configs = || suite.configs.values().map(|entry| &entry.config);
    // A suite that never uses Anthropic's API may have no credential for it.
    let plain = match configs().next() {
        Some(first) if configs().all(|config| config.api() != Api::Anthropic) => {
            plain_config(first.agent, &first.model, caps).with_apis(first.api(), Api::Anthropic)
        }
        first => {
            let on_anthropic = first.filter(|config| config.owners_api() == Api::Anthropic);
            let model = on_anthropic.map_or(registry::DEFAULT_MODEL, |config| &config.owner_model);
            plain_config(registry::OWNER, model, caps)
        }
    };
    let config = Config { packs: Vec::new(), owner: OwnerKind::None, repo_instructions: false, ..plain };
    let steps = vec![StepEntry { say: "{task}".into(), ..StepEntry::default() }];
    suite.configs = [(id.to_owned(), SuiteConfig { reps: 1, config, steps })].into();
    suite.baseline = None;
    suite.worth = None;
    suite.budget = None;
}

pub fn change_and_tests(task: &Task) -> String {
    let is_its_own = |path: &&str| path.starts_with("test_");
    let files = task.hidden.paths().filter(is_its_own).map(|path| {
        let (_, in_repo) = path.split_once('/').unwrap_or(("", path));
        format!("--- {in_repo}\n{}\n", task.hidden.text(path).unwrap_or_default())
    });
    let tests: String = files.collect();
    let ignored = task.repo.grading.iter().flat_map(|grading| &grading.ignored_tests);
    let ignored: String = ignored.map(|test| format!("\nThis test does not count: {test}")).collect();
    format!(
        "<change>\n{}\n</change>\n\n<tests>\n{}\n</tests>{}",
        clip(&String::from_utf8_lossy(&task.reference), MOST_CHARS),
        clip(&tests, MOST_CHARS),
        clip(&ignored, MOST_CHARS)
    )
}

/// The request and the brief.
pub fn read(task: &Task, reply: &str) -> Option<(String, String)> {
    let text = |name| without_quotes(element(reply, name)?, task);
    text("request").zip(text("brief"))
}

/// Replaces those of a task's texts that are still to be edited. False if the reply lacks either.
pub fn apply(suite: &Path, task: &Task, model: &str, reply: &str) -> Result<bool> {
    let Some((request, brief)) = read(task, reply) else { return Ok(false) };
    let interface = split_interface(&task.prompt).1;
    for path in &task.unedited {
        let Some((subfolder, name)) = path.split_once('/') else { continue };
        let marked = |text: &str| marks::model_written(model, &format!("{text}\n\n{interface}"));
        let text = if subfolder == "tasks" { marked(&request) } else { marks::unaudited(&marked(&brief)) };
        folder::replace(&suite.join(subfolder), name, &text)?;
    }
    Ok(true)
}

/// Without each line that quotes the task's solution. `None` if no other is left.
pub fn without_quotes(text: &str, task: &Task) -> Option<String> {
    let patch = String::from_utf8_lossy(&task.reference);
    let lines: Vec<&str> = text.lines().filter(|line| quoted_lines(line, &patch).is_empty()).collect();
    Some(lines.join("\n")).filter(|text| !text.trim().is_empty())
}

pub fn element<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = reply.rsplit_once(&format!("<{name}>"))?;
    let text = rest.split_once(&format!("</{name}>"))?.0.trim();
    if text.is_empty() { None } else { Some(text) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_model_is_told_which_tests_do_not_count() {
        let grading =
            json!({"test": "", "hidden": "", "timeout_minutes": 1, "ignored_tests": ["test_twice"]});
        let mut task = Task::default();
        assert!(change_and_tests(&task).ends_with("</tests>"));
        task.repo.grading = serde_json::from_value(grading).unwrap();
        assert!(change_and_tests(&task).ends_with("</tests>\nThis test does not count: test_twice"));
    }
}

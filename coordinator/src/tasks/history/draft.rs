//! Has a model write a task and its brief from the change. The call is a run, so it is metered like any other.

use std::path::Path;

use flow_bench_agents::cli::registry;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::config::{Caps, Config, OwnerKind};
use flow_bench_store::folder;

use crate::failure::Result;
use crate::suite::marks::{self, split_interface};
use crate::suite::selection::plain_config;
use crate::suite::settings::entries::StepEntry;
use crate::suite::{Suite, SuiteConfig, Task};

const INSTRUCTIONS: &str = include_str!("draft.md");
/// Of the patch, and of the tests.
const MOST_CHARS: usize = 40_000;
const USD_FOR_ONE: f64 = 1.0;

/// Makes it a suite whose runs draft the texts that are still to be edited.
pub fn adapt(suite: &mut Suite) {
    let own = suite.configs.values().map(|entry| &entry.config.owner_model).next();
    let caps = Caps {
        driver_turns: None,
        max_turns: Some(15),
        wall_minutes: Some(10.0),
        usd: Some(USD_FOR_ONE.into()),
        requests: Some(50),
        stall_minutes: 5.0,
    };
    let config = Config {
        packs: Vec::new(),
        owner: OwnerKind::None,
        repo_instructions: false,
        ..plain_config(registry::OWNER, own.map_or(registry::DEFAULT_MODEL, String::as_str), caps)
    };
    let steps = vec![StepEntry { say: "{task}".into(), ..StepEntry::default() }];
    suite.configs = [("draft".to_owned(), SuiteConfig { reps: 1, config, steps })].into();
    suite.baseline = None;
    suite.worth = None;
    suite.budget = Some((USD_FOR_ONE * suite.tasks.len() as f64).into());
    for task in suite.tasks.values_mut() {
        *task = Task { prompt: prompt(task), repo: task.repo.clone(), ..Task::default() };
        task.repo.grading = None;
    }
}

fn prompt(task: &Task) -> String {
    let is_its_own = |path: &&str| path.starts_with("test_");
    let files = task.hidden.paths().filter(is_its_own).map(|path| {
        let (_, in_repo) = path.split_once('/').unwrap_or(("", path));
        format!("--- {in_repo}\n{}\n", task.hidden.text(path).unwrap_or_default())
    });
    let tests: String = files.collect();
    format!(
        "{INSTRUCTIONS}\n<message>\n{}\n</message>\n\n<change>\n{}\n</change>\n\n<tests>\n{}\n</tests>",
        task.prompt,
        clip(&String::from_utf8_lossy(&task.reference), MOST_CHARS),
        clip(&tests, MOST_CHARS)
    )
}

/// Replaces those of a task's texts that are still to be edited. False if the reply lacks either.
pub fn apply(suite: &Path, task: &Task, model: &str, reply: &str) -> Result<bool> {
    let (Some(request), Some(brief)) = (element(reply, "request"), element(reply, "brief")) else {
        return Ok(false);
    };
    let interface = split_interface(&task.prompt).1;
    for path in &task.unedited {
        let Some((subfolder, name)) = path.split_once('/') else { continue };
        let text = if subfolder == "tasks" { request } else { brief };
        let marked = marks::model_written(model, &format!("{text}\n\n{interface}"));
        folder::replace(&suite.join(subfolder), name, &marked)?;
    }
    Ok(true)
}

fn element<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = reply.rsplit_once(&format!("<{name}>"))?;
    let text = rest.split_once(&format!("</{name}>"))?.0.trim();
    if text.is_empty() { None } else { Some(text) }
}

//! Which parts of a suite a person has asked for.

use std::path::PathBuf;

use flow_bench_protocol::stored::selection::Detection;

use crate::failure::Failure;
use crate::suite::{Suite, SuiteConfig};

#[derive(Clone, Default)]
pub struct Choice {
    /// What `--suite` was given.
    pub suite: Option<String>,
    /// All if empty, like `tasks`.
    pub configs: Vec<String>,
    pub tasks: Vec<String>,
    pub skipped_tasks: Vec<String>,
    /// Folders to take packs from, by name.
    pub packs: Vec<(String, PathBuf)>,
    pub stand_ins: bool,
    /// In place of the suite's own upstream.
    pub repo: Option<PathBuf>,
    pub detection: Option<Detection>,
}

impl Choice {
    pub fn has_config(&self, id: &String) -> bool {
        self.configs.is_empty() || self.configs.contains(id)
    }

    /// Whether it is chosen, or a chosen fork descends from it.
    pub fn needs_config(&self, suite: &Suite, id: &String) -> bool {
        let is_needed_by = |(fork, entry): (&String, &SuiteConfig)| {
            entry.config.fork.as_ref() == Some(id) && self.needs_config(suite, fork)
        };
        self.has_config(id) || suite.configs.iter().any(is_needed_by)
    }

    pub fn has_task(&self, id: &String) -> bool {
        (self.tasks.is_empty() || self.tasks.contains(id)) && !self.skipped_tasks.contains(id)
    }
}

/// One task's fault need not stop the others.
pub fn about_task(id: &str, failure: Failure) -> Failure {
    failure.hint(format!("or leave out the task {id} with --skip-task {id}"))
}

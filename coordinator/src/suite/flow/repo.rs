//! What each task is done in and graded by: its entry under `tasks`, over the suite's `repo`.

use std::path::{Path, PathBuf};

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::commands::{GradingCommands, NO_HIDDEN_TESTS};
use flow_bench_protocol::stored::environment::BaseImage;
use flow_bench_source::versions;

use super::file::{ConfigsFile, RepoEntry, TaskEntry};
use crate::failure::{Failure, Result};
use crate::files::{self, Ignored};
use crate::suite::contents::{DEFAULT_IMAGE, Image, Repo};
use crate::suite::dependencies;
use crate::suite::settings::document::Document;
use crate::suite::settings::json::JsonFile;

const DEFAULT_GRADING_MINUTES: f64 = 10.0;

pub fn of_task(
    json: &JsonFile,
    file: &ConfigsFile,
    suite: &Path,
    id: &str,
    has_hidden_tests: bool,
) -> Result<Repo> {
    let no_entry = TaskEntry::default();
    let entry = file.tasks.get(id).unwrap_or(&no_entry);
    let (own, common) = (&entry.repo, &file.repo);
    let keys = ["tasks", id, "repo"];
    check(json, &keys, own)?;
    if let Some(resources) = entry.resources {
        json.check_resources(&["tasks", id, "resources"], resources)?;
    }
    let lacks = |key: &str| {
        json.error_at(&["repo"], format!("it lacks the key `{key}`, and the task {id} has none of its own"))
    };
    let test = own.test.clone().or(common.test.clone());
    let typecheck = over(&own.typecheck, &common.typecheck);
    let mut hidden = NO_HIDDEN_TESTS.to_owned();
    if has_hidden_tests {
        test.as_ref().ok_or_else(|| lacks("test"))?;
        hidden = own.hidden.clone().or(common.hidden.clone()).ok_or_else(|| lacks("hidden"))?;
    }
    let test = test.flatten().unwrap_or_default();
    let has_commands = has_hidden_tests || !test.is_empty() || typecheck.is_some();
    let toolchain = over(&own.toolchain, &common.toolchain).unwrap_or_default();
    let mut repo = Repo {
        upstream: entry.upstream.as_ref().map(|folder| upstream(json, suite, id, folder)).transpose()?,
        image: None,
        base: entry.base.clone(),
        toolchain: toolchain.iter().map(|(language, ranges)| (*language, ranges.list().into())).collect(),
        install: over(&own.install, &common.install),
        setup: over(&own.setup, &common.setup),
        resources: entry.resources.unwrap_or(file.resources),
        grading: has_commands.then(|| GradingCommands {
            test,
            typecheck,
            hidden,
            timeout_minutes: over(&own.grading_minutes, &common.grading_minutes)
                .unwrap_or(DEFAULT_GRADING_MINUTES),
            probes: own.probes.or(common.probes).unwrap_or_default(),
            ignored_tests: over(&own.ignored_tests, &common.ignored_tests).unwrap_or_default(),
            roles: over(&own.roles, &common.roles),
        }),
    };
    if own.image.is_some() || own.dockerfile.is_some() {
        let default = || (BaseImage::Image(DEFAULT_IMAGE.into()), Bundle::default());
        repo.image = Some(image(json, &keys, own, suite)?.unwrap_or_else(default));
    }
    Ok(repo)
}

/// `keys` lead to the entry.
pub fn check(json: &JsonFile, keys: &[&str], entry: &RepoEntry) -> Result<()> {
    let below = |key: &[&'static str]| [keys, key].concat();
    for (key, command) in [("test", entry.test.clone().flatten()), ("hidden", entry.hidden.clone())] {
        if command.is_some_and(|command| command.trim().is_empty()) {
            return Err(json.error_at(&below(&[key]), "the command is empty"));
        }
    }
    for (language, ranges) in entry.toolchain.iter().flatten().flatten() {
        if ranges.list().is_empty() || !ranges.list().iter().all(|range| versions::is_range(range)) {
            return Err(json
                .error_at(&below(&["toolchain", language.key()]), "that is no range of versions")
                .hint("write it as npm does, such as `22`, `>=3.10` or `>=1.85 <1.90`"));
        }
    }
    if let Some(Some(install)) = &entry.install {
        dependencies::globs(&install.files)
            .map_err(|error| json.error_at(&below(&["install", "files"]), error))?;
    }
    json.check_positive(&below(&["grading_minutes"]), entry.grading_minutes.flatten())
}

fn over<T: Clone>(own: &Option<Option<T>>, common: &Option<Option<T>>) -> Option<T> {
    own.as_ref().or(common.as_ref()).cloned().flatten()
}

fn upstream(json: &JsonFile, suite: &Path, id: &str, name: &str) -> Result<PathBuf> {
    let folder = suite.join(name);
    if holds_the_hidden_tests(&folder, suite) {
        return Err(json
            .error_at(
                &["tasks", id, "upstream"],
                "that folder holds the hidden tests, which agents would see",
            )
            .hint("put a copy of the repo into a folder of its own"));
    }
    Ok(folder)
}

fn holds_the_hidden_tests(folder: &Path, suite: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    let mut answers =
        ["hidden", "checks"].into_iter().filter_map(|name| suite.join(name).canonicalize().ok());
    answers.any(|answers| answers.starts_with(&folder))
}

pub fn image(json: &JsonFile, keys: &[&str], entry: &RepoEntry, suite: &Path) -> Result<Option<Image>> {
    let path = match (entry.image.clone().flatten(), entry.dockerfile.clone().flatten()) {
        (None, None) => return Ok(None),
        (Some(image), None) => return Ok(Some((BaseImage::Image(image), Bundle::default()))),
        (Some(_), Some(_)) => {
            let keys = [keys, &["dockerfile"]].concat();
            return Err(json.error_at(&keys, "give `image` or `dockerfile`, not both"));
        }
        (None, Some(path)) => files::inside(suite, &path)?,
    };
    let text = files::read_text(&path)?;
    // A context that held the suite would let `COPY . .` put the hidden tests into the agent's sandbox.
    let mut context = match path.parent() {
        Some(folder) if !holds_the_hidden_tests(folder, suite) => files::read_tree(folder, Ignored::Keep)?,
        _ => Bundle::default(),
    };
    context.add("Dockerfile", text).map_err(|error| Failure::at(&path, error))?;
    Ok(Some((BaseImage::Dockerfile(context.digest()), context)))
}

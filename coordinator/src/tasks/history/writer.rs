//! Writes tasks into a new suite, or adds them to one. A task exists once its text does, so that comes last.

use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::{json_document, printable};
use flow_bench_protocol::stored::config::OwnerKind;
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_store::folder;
use serde_json::{Map, Value, json};

use super::candidate::Candidate;
use super::source::Source;
use crate::failure::{Failure, Result};
use crate::git;
use crate::suite::ConfigsFile;
use crate::suite::editing::Configs;
use crate::suite::location::bundled_files;
use crate::suite::new_suite::{CONFIGS, NewSuite, first_configs, require_empty, write};
use crate::suite::settings::json::JsonFile;
use crate::suite::upstream;

const UPSTREAM: &str = "upstream";
/// Holds the bases where `upstream/` is plain files.
const HISTORY: &str = "history";
const BASES: &str = "refs/bases";
/// Holds a folder for each task that was taken out of the suite, with the reason.
pub const SET_ASIDE: &str = "set-aside";
const MINUTES: &str = "grading_minutes";
const WITHOUT_INSTRUCTIONS: &str = "no-instructions";

/// The folder that `init` was given.
pub struct Target {
    pub folder: PathBuf,
    /// The folder's `configs.json`, if it is a suite already.
    configs: Option<Value>,
}

impl Target {
    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(CONFIGS);
        if file.exists() {
            let json = JsonFile::read(&file)?;
            json.parse::<ConfigsFile>()?;
            return Ok(Self { folder: folder.into(), configs: Some(json.parse()?) });
        }
        require_empty(folder)?;
        Ok(Self { folder: folder.into(), configs: None })
    }

    pub fn has_task(&self, id: &str) -> bool {
        self.folder.join(format!("tasks/{id}.md")).exists()
    }

    pub fn has_set_aside(&self, id: &str) -> bool {
        self.folder.join(SET_ASIDE).join(id).exists()
    }

    /// Takes a mined task out of the suite, and keeps it from being mined again.
    pub fn set_aside(&self, id: &str, reason: &str) -> Result<()> {
        let place = folder::subfolder(&folder::subfolder(&self.folder, SET_ASIDE)?, id)?;
        folder::replace(&place, "reason.txt", &format!("{}\n", printable(reason)))?;
        // Hidden files that belong to no task would be given to all.
        for (subfolder, name) in [("tasks", format!("{id}.md")), ("hidden", format!("test_{id}"))] {
            let path = self.folder.join(subfolder).join(&name);
            fs::rename(&path, place.join(name)).map_err(|error| Failure::at(&path, error))?;
        }
        Ok(())
    }

    pub fn starter(folder: &Path) -> Result<()> {
        require_empty(folder)?;
        write(&bundled_files("starter"), folder)
    }

    /// Returns what the person should know.
    pub fn add(&self, source: &Source, candidates: &[Candidate]) -> Result<Vec<String>> {
        let mut files = Bundle::default();
        let mut tasks = Bundle::default();
        for candidate in candidates {
            let (task, brief) = candidate.texts(source)?;
            files.add_tree("", &candidate.grading_files()?).map_err(Failure::input)?;
            files.add(format!("po/{}-brief.md", candidate.id()), brief).map_err(Failure::input)?;
            tasks.add(format!("tasks/{}.md", candidate.id()), task).map_err(Failure::input)?;
        }
        match &self.configs {
            None => self.create(source, candidates, [files, tasks])?,
            Some(configs) => self.extend(source, candidates, configs, [files, tasks])?,
        }
        Ok(Self::note_on_instructions(candidates).into_iter().collect())
    }

    fn create(&self, source: &Source, candidates: &[Candidate], files: [Bundle; 2]) -> Result<()> {
        let suite = NewSuite::begin(&self.folder)?;
        files.iter().try_for_each(|files| write(files, &suite.staged))?;
        copy_bases(source, candidates, &suite.staged.join(UPSTREAM))?;
        folder::replace(&suite.staged, CONFIGS, &json_document(&new_configs(candidates)))?;
        suite.finish()
    }

    /// The file keeps its comments and its layout.
    fn extend(
        &self,
        source: &Source,
        candidates: &[Candidate],
        configs: &Value,
        [files, tasks]: [Bundle; 2],
    ) -> Result<()> {
        let own = self.folder.join(UPSTREAM);
        let upstream = if own.exists() && !git::is_repo(&own) { HISTORY } else { UPSTREAM };
        copy_bases(source, candidates, &self.folder.join(upstream))?;
        // The suite's batches have locked its own copies of the support files.
        let is_support = |path: &str| path.starts_with("hidden/") && !path.starts_with("hidden/test_");
        write(&files.filter(|path| !(is_support(path) && self.folder.join(path).exists())), &self.folder)?;

        let edited = Configs::open(&self.folder)?;
        for candidate in candidates {
            let mut entry = task_entry(candidate, configs);
            if upstream != UPSTREAM {
                entry["upstream"] = upstream.into();
            }
            edited.set(&["tasks", candidate.id()], entry);
        }
        edited.save()?;
        write(&tasks, &self.folder)
    }

    fn note_on_instructions(candidates: &[Candidate]) -> Option<String> {
        let file = candidates
            .iter()
            .flat_map(Candidate::instruction_files)
            .min_by_key(|path| path.matches('/').count())?;
        Some(format!(
            r#"The repo has instructions for agents, such as {file}, and `bare` runs with them. A config with "repo_instructions": false runs without them."#
        ))
    }
}

/// A suite in which candidates can be tried. Its upstream is the user's own repo, which is named apart.
pub fn stage<'a>(
    candidates: impl Iterator<Item = &'a Candidate>,
    resources: Resources,
    folder: &Path,
) -> Result<()> {
    let mut tasks = Map::new();
    for candidate in candidates {
        let mut files = candidate.grading_files()?;
        files.add(format!("tasks/{}.md", candidate.id()), "A candidate.").map_err(Failure::input)?;
        write(&files, folder)?;
        tasks.insert(
            candidate.id().into(),
            json!({ "base": candidate.change.span.base, "repo": candidate.repo_entry() }),
        );
    }
    let configs = json!({
        "model": registry::DEFAULT_MODEL,
        "resources": resources,
        "tasks": tasks,
        "configs": { "bare": { "steps": ["{task}"] } },
    });
    Ok(folder::replace(folder, CONFIGS, &json_document(&configs))?)
}

/// `repo` is that of the first task, and the others say what they have instead.
fn new_configs(candidates: &[Candidate]) -> Value {
    let mut configs = first_configs(candidates.len(), OwnerKind::Model);
    let reps = configs["configs"]["bare"]["reps"].clone();
    if candidates.iter().any(|candidate| candidate.instruction_files().next().is_some()) {
        configs["configs"][WITHOUT_INSTRUCTIONS] =
            json!({ "reps": reps, "repo_instructions": false, "steps": ["{task}"] });
    }
    let resources = candidates.iter().map(|candidate| candidate.tuning.resources());
    configs["resources"] = json!(resources.max_by_key(|resources| resources.disk_mb));
    configs["repo"] = json!(candidates.first().map(Candidate::repo_entry));
    if let Some(minutes) = candidates.iter().filter_map(|candidate| candidate.tuning.grading_minutes()).max()
    {
        configs["repo"][MINUTES] = minutes.into();
    }
    let entry = |candidate: &Candidate| (candidate.id().to_owned(), task_entry(candidate, &configs));
    let tasks: Map<String, Value> = candidates.iter().map(entry).collect();
    configs["tasks"] = tasks.into();
    configs
}

fn task_entry(candidate: &Candidate, configs: &Value) -> Value {
    let common = configs["repo"].as_object().cloned().unwrap_or_default();
    let mut own = candidate.repo_entry();
    for key in common.keys() {
        own.entry(key).or_insert(Value::Null);
    }
    own.retain(|key, value| common.get(key) != Some(value));
    if let Some((needed, given)) =
        own.get(MINUTES).and_then(Value::as_f64).zip(configs["repo"][MINUTES].as_f64())
        && needed <= given
    {
        own.shift_remove(MINUTES);
    }
    let mut entry = json!({ "base": candidate.change.span.base });
    if !own.is_empty() {
        entry["repo"] = own.into();
    }
    let resources: Resources = serde_json::from_value(configs["resources"].clone()).unwrap_or_default();
    if candidate.tuning.measured.is_some() && candidate.tuning.resources().disk_mb > resources.disk_mb {
        entry["resources"] = json!(candidate.tuning.resources());
    }
    entry
}

/// A new repo has the first base checked out, for people to look at.
fn copy_bases(source: &Source, candidates: &[Candidate], into: &Path) -> Result<()> {
    let copy = || {
        let is_new = !git::is_repo(into);
        if is_new {
            fs::create_dir_all(into).map_err(|error| error.to_string())?;
            git::run(into, ["init", "--quiet", "--initial-branch=main"])?;
        }
        // Fetched again with the new ones, or git would cut their history where that of a new one ends.
        let earlier = git::text(into, ["for-each-ref", "--format=%(objectname)"])?;
        let earlier = earlier.lines().filter(|commit| git::commit(&source.folder, commit).is_ok());
        let bases = candidates.iter().map(|candidate| candidate.change.span.base.as_str());
        let refspecs: Vec<String> =
            bases.chain(earlier).map(|base| format!("{base}:{BASES}/{base}")).collect();
        upstream::fetch(&source.folder, &refspecs, into)?;
        if let (true, Some(first)) = (is_new, candidates.first()) {
            let no_lfs =
                ["-c", "filter.lfs.smudge=", "-c", "filter.lfs.process=", "-c", "filter.lfs.required=false"];
            git::run(
                into,
                no_lfs.into_iter().chain(["reset", "--quiet", "--hard", &first.change.span.base]),
            )?;
        }
        Ok(())
    };
    copy().map_err(|said: String| Failure::at(&source.folder, format!("cannot copy its history: {said}")))
}

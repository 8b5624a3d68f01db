//! A change on its way to being a task.

use std::path::Path;

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::{Bundle, BundleError};
use flow_bench_base::digest::Digest;
use flow_bench_base::text::count;
use flow_bench_protocol::stored::commands::COPY_TESTS_INTO_REPO;
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::files::kind_given;
use flow_bench_source::versions::ANY;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::change::Change;
use super::new_tests::NewTests;
use super::recipe::{self, KNOWN_RUNNERS, Recipe, arguments};
use super::source::Source;
use super::{interface, message};
use crate::failure::{Failure, Result};
use crate::suite::dependencies;
use crate::suite::marks::{self, EDIT_ME};

/// An agent may add a worktree and install into it, so its sandbox has room for this many work copies.
const COPIES: u32 = 3;
/// A solution may be this much slower than the reference, or be graded on a machine that is.
const TIME_MARGIN: u32 = 10;
const LEAST_MINUTES: u32 = 3;
/// Linux passes no argument of more than 128 KiB.
const LONGEST_COMMAND: usize = 100_000;

pub struct Candidate {
    pub change: Change,
    /// `None` for a runner that we do not know.
    pub recipe: Option<Recipe>,
    pub tuning: Tuning,
}

/// What running a candidate has shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tuning {
    /// The change's tests import what a build makes.
    pub builds: bool,
    /// The change is only to types, so nothing fails at run time without it.
    pub tests_types: bool,
    /// The repo's own type check fails with the change.
    pub skips_typecheck: bool,
    /// Hidden tests that fail with the change too, or are flaky.
    pub ignored_tests: Vec<String>,
    /// Units of the repo's own tests that are red in a sandbox.
    pub red_units: Vec<String>,
    /// Units that the change rewrites or deletes, and whose old form it turns red.
    #[serde(default)]
    pub contradicted_units: Vec<String>,
    /// Hidden tests that use a private name of the change's own, which no other solution need have.
    pub private_tests: Vec<String>,
    /// The most that a command took; `None` if none has run.
    pub measured: Option<Measured>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Measured {
    pub seconds: u32,
    /// In the fullest folder.
    pub disk_mb: u32,
}

impl Tuning {
    pub fn measure(&mut self, seconds: u32, disk_mb: u32) {
        let most = self.measured.get_or_insert_default();
        most.seconds = most.seconds.max(seconds);
        most.disk_mb = most.disk_mb.max(disk_mb);
    }

    pub fn grading_minutes(&self) -> Option<u32> {
        Some((self.measured?.seconds * TIME_MARGIN).div_ceil(60).max(LEAST_MINUTES))
    }

    /// A sandbox's folders live in its memory.
    pub fn resources(&self) -> Resources {
        let default = Resources::default();
        let needed = self.measured.map_or(0, |measured| measured.disk_mb * COPIES);
        let disk_mb = needed.next_multiple_of(512).max(default.disk_mb);
        Resources { disk_mb, memory_mb: default.memory_mb + disk_mb - default.disk_mb, ..default }
    }
}

impl Candidate {
    /// `install` is the user's command, in place of the one that was recognised.
    pub fn new(change: Change, install: Option<&str>) -> Self {
        let mut recipe = recipe::recognise(&change);
        if let Some((recipe, command)) = recipe.as_mut().zip(install) {
            recipe.install = None;
            recipe.setup = Some(format!("{}{command}", recipe.before_an_install));
        }
        Self { recipe, change, tuning: Tuning::default() }
    }

    /// With nothing run, its commands are those that are most likely to hold.
    pub fn unproven(change: Change, install: Option<&str>) -> Self {
        let tests: String = change.tests.paths().filter_map(|path| change.tests.text(path)).collect();
        let mut candidate = Self::new(change, install);
        candidate.tuning.skips_typecheck = true;
        candidate.tuning.contradicted_units =
            candidate.recipe.iter().flat_map(|recipe| recipe.outdated.clone()).collect();
        candidate.tuning.tests_types =
            ["expectTypeOf", "@ts-expect-error"].iter().any(|mark| tests.contains(mark));
        candidate
    }

    /// What a person should know of a proven one.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.change.notes.clone();
        if !self.tuning.ignored_tests.is_empty() {
            let tests = count(self.tuning.ignored_tests.len(), "hidden test");
            notes.push(format!(
                "`ignored_tests` has {tests} that cannot pass in a sandbox, or not every time."
            ));
        }
        if !self.tuning.private_tests.is_empty() {
            let tests = count(self.tuning.private_tests.len(), "hidden test");
            notes.push(format!(
                "`ignored_tests` has {tests} of a private name, whose workings are no requirement."
            ));
        }
        if !self.tuning.red_units.is_empty() {
            notes.push(format!(
                "`test` leaves out {}, which is red in a sandbox.",
                self.tuning.red_units.join(", ")
            ));
        }
        notes
    }

    pub fn id(&self) -> &str {
        self.change.span.task()
    }

    /// The same for all candidates that share an install.
    pub fn install_digest(&self) -> Option<Digest> {
        let recipe = self.recipe.as_ref()?;
        let install = recipe.install.as_ref()?;
        let files = dependencies::files(&self.change.before, &install.files).ok()?;
        Some(Digest::of_json(&(&recipe.image, &recipe.toolchain, &install.run, files.digest())))
    }

    pub fn no_runner() -> String {
        format!("it has no test file for {KNOWN_RUNNERS}")
    }

    pub fn hidden_command(&self) -> String {
        let Some(recipe) = &self.recipe else {
            return format!(
                "{} && echo '{EDIT_ME}: run these tests, writing JUnit XML to $JUNIT'",
                self.place_tests()
            );
        };
        let mut command = format!("{}{} && {}", self.build_first(), self.place_tests(), recipe.hidden);
        if let (true, Some(type_tests)) = (self.tuning.tests_types, &recipe.type_tests) {
            command += &format!("; cd /repo && {type_tests}");
        }
        command
    }

    pub fn test_command(&self) -> String {
        let Some(recipe) = &self.recipe else { return format!("echo '{EDIT_ME}: run the tests'; false") };
        let left_out: Vec<&str> =
            self.tuning.contradicted_units.iter().chain(&self.tuning.red_units).map(String::as_str).collect();
        self.build_first() + &(recipe.own_tests)(&left_out)
    }

    /// The repo's tests of these units alone; `None` if there are none, or the command would be too long to start.
    pub fn test_command_for(&self, units: &[String]) -> Option<String> {
        let recipe = self.recipe.as_ref().filter(|_| !units.is_empty())?;
        let others = recipe.units.iter().map(|unit| &unit.id).filter(|id| !units.contains(id));
        let command = self.build_first() + &(recipe.own_tests)(&Vec::from_iter(others.map(String::as_str)));
        Some(command).filter(|command| command.len() < LONGEST_COMMAND)
    }

    pub fn typecheck_command(&self) -> Option<String> {
        if self.tuning.skips_typecheck { None } else { self.recipe.as_ref()?.typecheck.clone() }
    }

    /// The task's keys under `repo`.
    pub fn repo_entry(&self) -> Map<String, Value> {
        let recipe = self.recipe.as_ref();
        let ignored = [&self.tuning.ignored_tests[..], &self.tuning.private_tests].concat();
        let ignored = Some(ignored).filter(|ids| !ids.is_empty());
        let needs =
            recipe.iter().flat_map(|recipe| &recipe.toolchain).filter(|(_, ranges)| **ranges != [ANY]);
        let toolchain = Map::from_iter(needs.map(|(language, ranges)| {
            (language.key().into(), if let [only] = &ranges[..] { json!(only) } else { json!(ranges) })
        }));
        let keys = [
            ("image", json!(recipe.map(|recipe| &recipe.image))),
            ("toolchain", json!(Some(toolchain).filter(|needs| !needs.is_empty()))),
            ("install", json!(recipe.map(|recipe| &recipe.install))),
            ("setup", json!(recipe.map(|recipe| &recipe.setup))),
            ("test", json!(self.test_command())),
            ("typecheck", json!(self.typecheck_command())),
            ("hidden", json!(self.hidden_command())),
            ("ignored_tests", json!(ignored)),
            ("grading_minutes", json!(self.tuning.grading_minutes())),
            ("probes", json!("passing")),
            ("roles", json!(false)),
        ];
        keys.into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.into(), value))
            .collect()
    }

    /// The task's hidden tests and its reference, by their paths in a suite.
    pub fn grading_files(&self) -> Result<Bundle> {
        let gather = || {
            let id = self.id();
            let type_tests = self.recipe.as_ref().and_then(|recipe| recipe.type_tests.as_deref());
            let mut files = recipe::support_files(&(self.hidden_command() + type_tests.unwrap_or_default()));
            files.add_tree(&format!("hidden/test_{id}"), &self.change.tests)?;
            for (path, file) in self.change.inline_tests.iter() {
                files.add_file(format!("hidden/test_{id}/{path}.inline-tests"), file.clone())?;
            }
            files.add(format!("reference/{id}.patch"), self.change.patch.clone())?;
            Ok(files)
        };
        gather().map_err(|error: BundleError| Failure::input(format!("the change {}: {error}", self.id())))
    }

    /// The task and the brief.
    pub fn texts(&self, source: &Source) -> Result<(String, String)> {
        let message = message::of(source, &self.change)?;
        let tests = NewTests::of(source, &self.change)?;
        let counted = tests.code(&self.tuning.private_tests);
        let task =
            format!("{message}\n\n{}", interface::section(source, &self.change, &counted, &tests.limits())?);
        Ok((
            marks::to_be_edited("Turn the commit's message into a request.", &task),
            marks::to_be_edited("Add all that the owner knows and would say if asked.", &task),
        ))
    }

    pub fn instruction_files(&self) -> impl Iterator<Item = &str> {
        self.change.before.paths().filter(|path| registry::instruction(path).is_some())
    }

    /// Makes the tests and their fixtures in the work copy what the change left.
    fn place_tests(&self) -> String {
        let Change { tests, test_links, deleted_tests, before, .. } = &self.change;
        // A copy would write through an old link, and a test may read every fixture of a folder.
        let is_in_the_way = |link: &&str| tests.paths().any(|path| Path::new(path).starts_with(link));
        let is_data = |path: &&str| kind_given(path, false) != FileKind::Source;
        let mut removed: Vec<&str> = before.links().into_iter().filter(is_in_the_way).collect();
        removed.extend(deleted_tests.iter().map(String::as_str).filter(is_data));
        removed.extend(test_links.keys().map(String::as_str));
        let mut command = COPY_TESTS_INTO_REPO.to_owned();
        if !removed.is_empty() {
            command = format!("rm -rf --{} && {command}", arguments("", &removed));
        }
        for (path, target) in test_links {
            if let Some((folder, _)) = path.rsplit_once('/') {
                command += &format!(" && mkdir -p --{}", arguments("", &[folder]));
            }
            command += &format!(" && ln -sT --{}", arguments("", &[target, path]));
        }
        command
    }

    fn build_first(&self) -> String {
        match self.recipe.as_ref().and_then(|recipe| recipe.build.as_ref()) {
            Some(build) if self.tuning.builds => format!("({build}); "),
            _ => String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_follow_what_was_measured_and_are_never_below_the_usual() {
        let mut tuning = Tuning::default();
        assert_eq!((tuning.grading_minutes(), tuning.resources()), (None, Resources::default()));
        tuning.measure(2, 900);
        tuning.measure(61, 10);
        let Resources { disk_mb, memory_mb, .. } = tuning.resources();
        assert_eq!((tuning.grading_minutes(), disk_mb, memory_mb), (Some(11), 3072, 6144));
    }
}

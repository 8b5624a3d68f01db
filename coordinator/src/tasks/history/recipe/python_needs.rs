//! Chooses what a Python project's tests need, from all that it declares.

use std::collections::BTreeSet;

use super::paths::below;
use super::python_groups::{self, DependencyGroup, GroupKind, package_of, plain_name};
use crate::suite::tree::Tree;

const FOR_TESTS: [&str; 6] = ["test", "tests", "testing", "pytest", "unittest", "unittests"];
const FOR_DEVELOPERS: [&str; 7] = ["dev", "devel", "develop", "development", "default", "local", "tox"];
/// These words of a requirements file's path say nothing of what it is for.
const NEUTRAL_WORDS: [&str; 8] = ["requirements", "reqs", "txt", "in", "base", "common", "main", "prod"];

/// How surely the tests need a group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Sure,
    /// Developers have it beside the tests' own group, so tests may have come to rely on it.
    Maybe,
}

#[derive(Default, PartialEq)]
pub struct Needs {
    /// What no lockfile of uv's covers, and what one would.
    pub unlocked: BTreeSet<String>,
    pub lockable: BTreeSet<String>,
    pub groups: BTreeSet<String>,
    pub extras: BTreeSet<String>,
    /// The paths of requirements files.
    pub lists: Vec<String>,
}

pub struct Declared {
    groups: Vec<DependencyGroup>,
    /// Each requirements file, as a group that has its path for a name.
    lists: Vec<DependencyGroup>,
    folder: String,
    own_names: Vec<String>,
}

impl Declared {
    pub fn read(tree: &Tree, folder: &str, own_names: &[String]) -> Self {
        let is_a_list = |path: &&str| {
            let Some(inside) = path.strip_prefix(folder) else { return false };
            let is_compiled =
                inside.strip_suffix(".in").is_some_and(|stem| tree.has(&format!("{folder}{stem}.txt")));
            let words = words(inside);
            (inside.ends_with(".txt") || (inside.ends_with(".in") && !is_compiled))
                && inside.matches('/').count() <= 1
                && words.iter().any(|word| word == "requirements" || word == "reqs")
                && !words.iter().any(|word| ["docs", "doc", "examples", "example"].contains(&word.as_str()))
        };
        let list = |path: &str| {
            let requirements = tree
                .text(path)
                .lines()
                .map(|line| line.split([' ', '#']).next().unwrap_or(line).into())
                .collect();
            DependencyGroup { kind: GroupKind::Tool, name: path.into(), requirements }
        };
        Self {
            groups: python_groups::declared(|name| tree.text(&format!("{folder}{name}"))),
            lists: tree.paths().filter(is_a_list).map(list).collect(),
            folder: folder.into(),
            own_names: own_names.iter().map(|name| plain_name(name)).chain([".".into()]).collect(),
        }
    }

    pub fn list_paths(&self) -> impl Iterator<Item = &str> {
        self.lists.iter().map(|list| list.name.as_str())
    }

    /// All that is needed at least as surely as `level`.
    pub fn needs(&self, level: Need, with_mypy: bool) -> Needs {
        let all = || self.groups.iter().chain(&self.lists);
        let is_for_tests =
            |group: &&DependencyGroup| self.is_named(group, &FOR_TESTS) && !group.requirements.is_empty();
        let has_a_test_group = all().any(|group| is_for_tests(&group) && has(group, "pytest"));
        let is_chosen = |group: &&DependencyGroup| {
            let is_general = self.is_named(group, &FOR_DEVELOPERS) || has(group, "pytest");
            group.kind == GroupKind::Main
                || self.is_named(group, &FOR_TESTS)
                || (is_general && (level == Need::Maybe || !has_a_test_group))
        };
        let mut open: Vec<&DependencyGroup> = self.groups.iter().filter(is_chosen).collect();
        if with_mypy && !open.iter().any(|group| has(group, "mypy")) {
            open.extend(
                self.groups.iter().find(|group| group.kind != GroupKind::Extra && has(group, "mypy")),
            );
        }

        let mut needs = Needs::default();
        while let Some(group) = open.pop() {
            match group.kind {
                GroupKind::Extra => drop(needs.extras.insert(group.name.clone())),
                GroupKind::Group => drop(needs.groups.insert(group.name.clone())),
                GroupKind::Main | GroupKind::Tool => {}
            }
            for requirement in &group.requirements {
                let Some((package, extras)) = package_of(requirement) else { continue };
                // The set-up installs the project itself from the repo.
                if self.own_names.contains(&package) {
                    let is_new = |other: &&DependencyGroup| {
                        extras.contains(&other.name) && !needs.extras.contains(&other.name)
                    };
                    open.extend(
                        self.groups.iter().filter(|other| other.kind == GroupKind::Extra).filter(is_new),
                    );
                } else if group.kind == GroupKind::Tool {
                    needs.unlocked.insert(requirement.clone());
                } else {
                    needs.lockable.insert(requirement.clone());
                }
            }
        }
        let is_the_programs = |list: &&DependencyGroup| self.purpose(list).is_empty();
        let lists = self
            .lists
            .iter()
            .filter(is_the_programs)
            .chain(self.lists.iter().filter(|list| !is_the_programs(list) && is_chosen(list)));
        needs.lists = lists.map(|list| list.name.clone()).collect();
        needs
    }

    fn is_named(&self, group: &DependencyGroup, names: &[&str]) -> bool {
        self.purpose(group).iter().any(|word| names.contains(&word.as_str()))
    }

    fn purpose(&self, group: &DependencyGroup) -> Vec<String> {
        let mut words = words(below(&self.folder, &group.name));
        words.retain(|word| !NEUTRAL_WORDS.contains(&word.as_str()));
        words
    }
}

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Whether the group has this tool, or a plugin for it.
fn has(group: &DependencyGroup, tool: &str) -> bool {
    group
        .requirements
        .iter()
        .filter_map(|wanted| package_of(wanted))
        .any(|(package, _)| package.starts_with(tool))
}

#[cfg(test)]
mod tests {
    use flow_bench_base::bundle::Bundle;

    use super::*;

    fn needs(files: &[(&str, &str)], level: Need) -> Vec<String> {
        let mut bundle = Bundle::default();
        files.iter().for_each(|(path, text)| bundle.add(*path, text.to_string()).unwrap());
        let needs = Declared::read(&Tree::Plain(bundle), "", &["Till".into()]).needs(level, false);
        needs.unlocked.union(&needs.lockable).chain(&needs.lists).cloned().collect()
    }

    #[test]
    fn the_tests_dependencies_are_found_wherever_a_project_declares_them() {
        let project = "pyproject.toml";
        for (file, text) in [
            (
                project,
                "[tool.poetry.dependencies]\npython = '^3.9'\na = '*'\n[tool.poetry.group.dev.dependencies]\nb = '>=2'\n[tool.poetry.group.docs.dependencies]\nc = '*'",
            ),
            (project, "[tool.poetry.dev-dependencies]\na = '*'\nb = {version = '>=2'}\nc = {path = '../c'}"),
            (
                project,
                "[tool.poetry.dependencies]\na = '*'\nb = {version = '>=2', optional = true}\nc = {optional = true}\n[tool.poetry.extras]\ntest = ['b']",
            ),
            (
                project,
                "[project.optional-dependencies]\ntests = ['a', 'till[fast]']\nfast = ['b>=2', 'till[tests]']\ndocs = ['c']",
            ),
            (
                project,
                "[dependency-groups]\nunit-tests = ['a', {include-group = 'more'}]\nmore = ['b>=2']\nlint = ['c']",
            ),
            (project, "[tool.uv]\ndev-dependencies = ['a', 'b>=2']"),
            (project, "[tool.pdm.dev-dependencies]\ntest = ['a', 'b>=2', '-e file:///c']"),
            (
                project,
                "[project.optional-dependencies]\nfast = ['a']\n[tool.hatch.envs.hatch-test]\nfeatures = ['fast']\nextra-dependencies = ['b>=2']",
            ),
            (project, "[tool.tox.env_run_base]\ndeps = ['a', 'b>=2']"),
            ("hatch.toml", "[envs.default]\ndependencies = ['a', 'b>=2']"),
            (
                "tox.ini",
                "[testenv]\ndeps = a\n    b>=2 # why\n    py27: c\n    -r more.txt\ncommands = d\n[testenv:docs]\ndeps = e",
            ),
            (
                "setup.cfg",
                "[options]\ninstall_requires =\n  a\n[options.extras_require]\ntesting =\n  b>=2\ndocs = c",
            ),
            (
                "setup.py",
                "setup(packages=['tests'], tests_require=['a'], extras_require={'dev': [\n 'b>=2', # 'c'\n], 'docs': ['d']})",
            ),
            (
                "Pipfile",
                "[packages]\na = '*'\n[dev-packages]\nb = '>=2'\ntill = {path = '.'}\n[requires]\npython_version = '3.12'",
            ),
        ] {
            assert_eq!(needs(&[(file, text)], Need::Sure), ["a", "b>=2"], "{text}");
        }
    }

    #[test]
    fn the_developers_group_is_wanted_and_can_be_done_without_if_the_tests_have_their_own() {
        let files = [
            ("pyproject.toml", "[dependency-groups]\ntest = ['pytest']\ndev = ['a']"),
            ("requirements/base.txt", "b"),
            ("requirements/ci.txt", "pytest-mock"),
            ("requirements_dev.txt", "c"),
            ("docs/requirements.txt", "d"),
        ];
        assert_eq!(needs(&files, Need::Sure), ["pytest", "requirements/base.txt"]);
        let all = ["a", "pytest", "requirements/base.txt", "requirements/ci.txt", "requirements_dev.txt"];
        assert_eq!(needs(&files, Need::Maybe), all);
    }
}

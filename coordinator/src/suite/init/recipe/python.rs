//! Python projects with pytest, whose dependencies pip installs, at the versions of `uv.lock` if there is one.

use std::collections::BTreeSet;

use toml::{Table, Value};

use super::model::{Recipe, Unit};
use super::paths::{arguments, below, enter, folders_above, nearest_with, pinned_version};
use crate::suite::dependencies;
use crate::suite::init::change::Change;
use crate::suite::settings::entries::InstallEntry;
use crate::suite::tree::Tree;

const DEFAULT_PYTHON: &str = "3.12";
/// Sandboxes have `/repo/.venv/bin` on their path.
const PIP: &str = "/repo/.venv/bin/pip install --quiet --no-cache-dir --disable-pip-version-check";
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
const REQUIREMENTS: [&str; 9] = [
    "requirements.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "requirements-dev.txt",
    "dev-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];
/// How deep groups may include each other.
const DEEPEST_GROUP: usize = 8;

struct Project<'a> {
    tree: &'a Tree,
    folder: &'a str,
    settings: Table,
}

pub fn recipe(change: &Change) -> Option<Recipe> {
    let tests: Vec<&str> = change.runnable_tests().filter(|path| path.ends_with(".py")).collect();
    if tests.is_empty() {
        return None;
    }
    let tree = &change.before;
    let folder = nearest_with(tree, &tests, &["pyproject.toml", "setup.py"]).unwrap_or_default();
    let project = Project::at(tree, folder);
    let cd = enter(folder);
    let files: Vec<&str> = tests.iter().map(|path| below(folder, path)).collect();
    let hidden = format!("{cd}python -m pytest -q --junitxml=$JUNIT{}", arguments("", &files));
    let typecheck = project.mypy().map(|paths| format!("{cd}python -m mypy --cache-dir=/dev/null{paths}"));
    // 5 is pytest's code for finding no tests.
    let own_tests = move |left_out: &[&str]| {
        format!("{cd}python -m pytest -q{} || [ $? = 5 ]", arguments("--ignore=", left_out))
    };
    let unit = |path: &str| Unit { id: below(folder, path).into(), shown_as: below(folder, path).into() };
    let old = || change.old_tests().filter(|path| path.starts_with(folder) && path.ends_with(".py"));
    let version = pinned_version(&tree.text(".python-version"), 2).unwrap_or(DEFAULT_PYTHON.into());
    Some(Recipe {
        image: Some(format!("python:{version}-slim-bookworm")),
        install: Some(project.install(typecheck.is_some())),
        setup: project.setup(),
        typecheck,
        units: old().map(unit).collect(),
        outdated: old().filter(|path| change.rewrites(path)).map(|path| unit(path).id).collect(),
        ..Recipe::new(hidden, own_tests)
    })
}

impl<'a> Project<'a> {
    fn at(tree: &'a Tree, folder: &'a str) -> Self {
        Self {
            tree,
            folder,
            settings: tree.text(&format!("{folder}pyproject.toml")).parse().unwrap_or_default(),
        }
    }

    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys[1..].iter().try_fold(self.settings.get(keys[0])?, |value, key| value.get(key))
    }

    fn list(&self, keys: &[&str]) -> impl Iterator<Item = &Value> {
        self.get(keys).and_then(Value::as_array).into_iter().flatten()
    }

    fn has(&self, name: &str) -> bool {
        self.tree.has(&format!("{}{name}", self.folder))
    }

    fn is_package(&self) -> bool {
        let is_declined = self.get(&["tool", "uv", "package"]).and_then(Value::as_bool) == Some(false);
        let is_described = self.get(&["project"]).is_some() || self.get(&["build-system"]).is_some();
        self.has("setup.py") || (is_described && !is_declined)
    }

    fn name(&self) -> Option<String> {
        if let Some(name) = self.get(&["project", "name"]).or(self.get(&["tool", "poetry", "name"])) {
            return name.as_str().map(Into::into);
        }
        let text = ["setup.cfg", "setup.py"]
            .map(|file| self.tree.text(&format!("{}{file}", self.folder)))
            .join("\n");
        let name = regex::Regex::new(r#"(?m)(?:^|[\s(,])name\s*=\s*["']?([\w.-]+)"#).ok()?.captures(&text)?;
        Some(name[1].into())
    }

    fn extra(&self) -> Option<&'static str> {
        FOR_TESTS.into_iter().find(|name| self.get(&["project", "optional-dependencies", name]).is_some())
    }

    /// The group for tests, and one that has mypy.
    fn groups(&self, with_mypy: bool) -> Vec<&str> {
        let Some(groups) = self.get(&["dependency-groups"]).and_then(Value::as_table) else {
            return Vec::new();
        };
        let mut chosen = Vec::from_iter(FOR_TESTS.into_iter().find(|name| groups.contains_key(*name)));
        let has_mypy = |name: &&str| self.group(name, 0).iter().any(|wanted| wanted.starts_with("mypy"));
        if with_mypy && !chosen.iter().any(has_mypy) {
            chosen.extend(groups.keys().map(String::as_str).find(has_mypy));
        }
        chosen
    }

    fn group(&self, name: &str, depth: usize) -> Vec<&str> {
        let mut wanted = Vec::new();
        for entry in self.list(&["dependency-groups", name]) {
            match entry.get("include-group").and_then(Value::as_str) {
                Some(other) if depth < DEEPEST_GROUP => wanted.extend(self.group(other, depth + 1)),
                _ => wanted.extend(entry.as_str()),
            }
        }
        wanted
    }

    /// What mypy must be given, if the project uses it.
    fn mypy(&self) -> Option<&'static str> {
        let settings = self.get(&["tool", "mypy"]);
        if settings.is_none() && !self.has("mypy.ini") {
            return None;
        }
        let names_its_files =
            ["files", "packages"].iter().any(|key| self.get(&["tool", "mypy", key]).is_some());
        let has_src = self.tree.paths().any(|path| path.starts_with(&format!("{}src/", self.folder)));
        Some(if names_its_files {
            ""
        } else if has_src {
            " src"
        } else {
            " ."
        })
    }

    /// The folder of `uv.lock`, and the projects that it covers.
    fn uv_workspace(&self) -> Option<(&'a str, Vec<Self>)> {
        let root = folders_above(self.folder).find(|folder| self.tree.has(&format!("{folder}uv.lock")))?;
        let top = Self::at(self.tree, root);
        let members = top.list(&["tool", "uv", "workspace", "members"]).filter_map(Value::as_str);
        let members: Vec<String> = members.map(|member| format!("{root}{member}/pyproject.toml")).collect();
        let members = dependencies::globs(&members).ok()?;
        let manifests = self.tree.paths().filter(|path| members.is_match(path));
        let others =
            manifests.filter_map(|path| Some(Self::at(self.tree, path.strip_suffix("pyproject.toml")?)));
        let projects: Vec<Self> = [top].into_iter().chain(others).collect();
        projects.iter().any(|project| project.folder == self.folder).then_some((root, projects))
    }

    fn install(&self, with_mypy: bool) -> InstallEntry {
        let mut run = "python3 -m venv .venv && ".to_owned();
        let mut files = Vec::new();
        let mut wanted = BTreeSet::from(["pytest"]);
        if with_mypy {
            wanted.insert("mypy");
        }
        let mut own_names = Vec::from_iter(self.name());
        let mut lists = Vec::new();
        if let Some((root, projects)) = self.uv_workspace() {
            run += &format!(
                "{PIP} --target /tmp/uv uv && ({}/tmp/uv/bin/uv export --quiet --frozen --no-cache --no-hashes \
                 --no-emit-workspace --no-default-groups{}{} --output-file /tmp/locked.txt) && ",
                enter(self.folder),
                arguments("--group=", &self.groups(with_mypy)),
                arguments("--extra=", self.extra().as_slice()),
            );
            lists.push("/tmp/locked.txt".to_owned());
            files.push(format!("{root}uv.lock"));
            files.extend(projects.iter().map(|project| format!("{}pyproject.toml", project.folder)));
            own_names = projects.iter().filter_map(Self::name).collect();
        } else {
            let extra = ["project", "optional-dependencies", self.extra().unwrap_or_default()];
            wanted.extend(
                self.list(&["project", "dependencies"]).chain(self.list(&extra)).filter_map(Value::as_str),
            );
            wanted.extend(self.groups(with_mypy).into_iter().flat_map(|group| self.group(group, 0)));
            // Such as `NAME[extra]`, which the set-up installs from the repo.
            wanted.retain(|wanted| !own_names.iter().any(|own| wanted.split('[').next() == Some(own)));
            lists.extend(
                REQUIREMENTS
                    .iter()
                    .filter(|list| self.has(list))
                    .map(|list| format!("{}{list}", self.folder)),
            );
            if !lists.is_empty() {
                // One list may include another.
                let all =
                    ["*requirements*.txt", "requirements/*.txt", "tests/requirements.txt", "constraints.txt"];
                files.extend(all.map(|pattern| format!("{}{pattern}", self.folder)));
            }
        }
        run += &format!("{PIP}{}{}", arguments("", &Vec::from_iter(wanted)), arguments("-r ", &lists));
        // A dependency may have brought a later release of the repo itself.
        if !own_names.is_empty() {
            run += &format!(" && /repo/.venv/bin/pip uninstall --quiet --yes{}", arguments("", &own_names));
        }
        InstallEntry { run, files }
    }

    /// Installs the repo's own packages, so that they are read from the work copy.
    fn setup(&self) -> Option<String> {
        let mut places = Vec::new();
        let others = self.uv_workspace().map(|(_, projects)| projects).unwrap_or_default();
        for project in others
            .iter()
            .filter(|other| other.folder != self.folder && other.get(&["build-system"]).is_some())
        {
            places.push(project.place());
        }
        let is_uv_application = !others.is_empty() && self.get(&["build-system"]).is_none();
        if self.is_package() && !is_uv_application {
            places.push(self.extra().map_or(self.place(), |extra| format!("{}[{extra}]", self.place())));
        }
        if places.is_empty() { None } else { Some(format!("{PIP}{}", arguments("-e ", &places))) }
    }

    fn place(&self) -> String {
        format!("./{}", self.folder).trim_end_matches('/').into()
    }
}

//! Python projects with pytest, whose dependencies pip installs, at the versions of `uv.lock` if there is one.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::environment::Language;
use flow_bench_source::test_files::TestRole;
use flow_bench_source::versions::python_image;
use toml::{Table, Value};

use super::model::{Recipe, Unit};
use super::paths::{arguments, below, enter, nearest_with};
use super::python_needs::{Declared, Need, Needs};
use crate::suite::dependencies;
use crate::suite::settings::entries::InstallEntry;
use crate::suite::toolchain;
use crate::suite::tree::{Tree, folders_above};
use crate::tasks::history::change::Change;

/// Sandboxes have `/repo/.venv/bin` on their path.
const PIP: &str = "/repo/.venv/bin/pip install --quiet --no-cache-dir --disable-pip-version-check";
/// A cache could keep a later release of the repo itself, which a dependency has brought.
const OWN_INSTALL: &str =
    "python3 -m venv .venv && . .venv/bin/activate && export PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 && ";
const PROJECT_FILES: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "tox.ini"];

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
    let folder = nearest_with(tree, &tests, &PROJECT_FILES).unwrap_or_default();
    let project = Project::at(tree, folder);
    let cd = enter(folder);
    let files: Vec<&str> = tests.iter().map(|path| below(folder, path)).collect();
    let hidden = format!("{cd}python -m pytest -q --junitxml=$JUNIT{}", arguments("", &files));
    let typecheck = project.mypy().map(|paths| format!("{cd}python -m mypy --cache-dir=/dev/null{paths}"));
    let old = || change.old_tests().filter(|path| path.starts_with(folder) && path.ends_with(".py"));
    // Unittest's names, such as `tests.py`, are not among pytest's own.
    let is_overlooked = |path: &str| {
        change.tests_before.role(path) == Some(TestRole::Conventional)
            && !(path.ends_with("_test.py")
                || path.rsplit('/').next().is_some_and(|name| name.starts_with("test_")))
    };
    let is_configured = |path: &str| change.tests_before.role(path) == Some(TestRole::Configured);
    let names = if old().any(is_overlooked) && !old().any(is_configured) {
        " -o 'python_files=test*.py *_test.py'"
    } else {
        ""
    };
    // 5 is pytest's code for finding no tests.
    let own_tests = move |left_out: &[&str]| {
        format!("{cd}python -m pytest -q{names}{} || [ $? = 5 ]", arguments("--ignore=", left_out))
    };
    let unit = |path: &str| Unit { id: below(folder, path).into(), shown_as: below(folder, path).into() };
    let ranges = toolchain::ranges(Language::Python, tree, folder);
    Some(Recipe {
        image: Some(python_image(&ranges)),
        toolchain: [(Language::Python, ranges)].into(),
        install: Some(project.install(typecheck.is_some())),
        setup: project.setup(),
        before_an_install: OWN_INSTALL,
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
        let is_declined =
            [["tool", "uv", "package"], ["tool", "poetry", "package-mode"], ["tool", "pdm", "distribution"]]
                .iter()
                .any(|keys| self.get(keys).and_then(Value::as_bool) == Some(false));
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
        let name = regex::Regex::new(r#"(?m)(?:^name\s*=\s*["']?|[\s(,]name\s*=\s*["'])([\w.-]+)"#)
            .ok()?
            .captures(&text)?;
        Some(name[1].into())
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

    /// The names of the repo's own packages.
    fn own_names(&self) -> Vec<String> {
        match self.uv_workspace() {
            Some((_, projects)) => projects.iter().filter_map(Self::name).collect(),
            None => Vec::from_iter(self.name()),
        }
    }

    fn declared(&self) -> Declared {
        Declared::read(self.tree, self.folder, &self.own_names())
    }

    fn install(&self, with_mypy: bool) -> InstallEntry {
        let declared = self.declared();
        let mut run = "python3 -m venv .venv && ".to_owned();
        let mut files = Vec::new();
        let workspace = self.uv_workspace();
        if let Some((root, projects)) = &workspace {
            run += &format!("{PIP} --target /tmp/uv uv && ");
            files.push(format!("{root}uv.lock"));
            files.extend(projects.iter().map(|project| format!("{}pyproject.toml", project.folder)));
        }
        let [all, sure] = [Need::Maybe, Need::Sure].map(|level| declared.needs(level, with_mypy));
        if !all.lists.is_empty() {
            // One list may include another.
            files.extend(declared.list_paths().map(globset::escape));
            files.push(format!("{}*constraints*.txt", self.folder));
            files.push(format!("{}requirements/*.txt", self.folder));
        }
        let install = |needs: &Needs| self.install_command(needs, workspace.is_some(), with_mypy);
        run += &if all == sure {
            install(&all)
        } else {
            format!("{{ {{ {}; }} || {{ {}; }}; }}", install(&all), install(&sure))
        };
        // A dependency may have brought a later release of the repo itself.
        let own_names = self.own_names();
        if !own_names.is_empty() {
            run += &format!(" && /repo/.venv/bin/pip uninstall --quiet --yes{}", arguments("", &own_names));
        }
        InstallEntry { run, files }
    }

    /// Each list is installed by itself, since pip refuses to mix a list that has hashes with one that has none.
    /// Pinned versions come before the ranges, which then leave them as they are.
    fn install_command(&self, needs: &Needs, is_locked: bool, with_mypy: bool) -> String {
        let mut steps: Vec<String> =
            needs.lists.iter().map(|list| format!("{PIP}{}", arguments("-r ", &[list]))).collect();
        let mut wanted: BTreeSet<&str> = needs.unlocked.iter().map(String::as_str).collect();
        if is_locked {
            steps.push(format!(
                "({}/tmp/uv/bin/uv export --quiet --frozen --no-cache --no-hashes --no-emit-workspace \
                 --no-default-groups{}{} --output-file /tmp/locked.txt) && {PIP} -r /tmp/locked.txt",
                enter(self.folder),
                arguments("--group=", &Vec::from_iter(&needs.groups)),
                arguments("--extra=", &Vec::from_iter(&needs.extras)),
            ));
        } else {
            wanted.extend(needs.lockable.iter().map(String::as_str));
        }
        wanted.insert("pytest");
        if with_mypy {
            wanted.insert("mypy");
        }
        steps.push(format!("{PIP}{}", arguments("", &Vec::from_iter(wanted))));
        steps.join(" && ")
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
            let mut extras = self.declared().needs(Need::Sure, false).extras;
            // A `setup.py` may work out its extras as it runs, and pip only warns of one that it lacks.
            if extras.is_empty()
                && self.tree.text(&format!("{}setup.py", self.folder)).contains("extras_require")
            {
                extras.extend(["test", "testing", "tests"].map(String::from));
            }
            let extras = Vec::from_iter(extras).join(",");
            places.push(if extras.is_empty() { self.place() } else { format!("{}[{extras}]", self.place()) });
        }
        if places.is_empty() { None } else { Some(format!("{PIP}{}", arguments("-e ", &places))) }
    }

    fn place(&self) -> String {
        format!("./{}", self.folder).trim_end_matches('/').into()
    }
}

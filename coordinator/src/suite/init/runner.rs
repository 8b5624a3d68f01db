//! Recognises how a repo installs its dependencies and runs its tests.

use flow_bench_protocol::bundle::Bundle;

use super::EDIT_ME;
use super::change::Change;
use crate::terminal::quote;

/// The hidden tests go where the commit put them, so that relative imports and fixtures work.
const INTO_THE_REPO: &str = "cp -R /hidden/test_$TASK/. .";
const JEST_REPORTER: &str = include_str!("jest-reporter.cjs");
const PYTHON_IMAGE: &str = "python:3.12-slim-bookworm";

#[derive(Default)]
pub struct Recipe {
    pub image: Option<&'static str>,
    pub setup: Option<String>,
    /// Leaves out the test files that the commit changes: their old form may contradict it.
    pub test: String,
    pub hidden: String,
    /// Further files of the suite.
    pub support: Bundle,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
enum Runner {
    Vitest,
    Jest,
    Node,
    Pytest,
}

impl Recipe {
    pub fn recognise(change: &Change) -> Self {
        let runnable: Vec<&str> = change.tests.paths().filter(|path| is_runnable(path)).collect();
        let setup = change.parent_has("package.json").then(|| node_install(change).to_owned());
        let Some(runner) = runner(change, &runnable) else { return Self::unknown(setup) };
        let each = |paths: &[&str], flag: &str| {
            paths.iter().map(|path| format!(" {flag}{}", quote(path))).collect::<String>()
        };
        let outdated: Vec<&str> = runnable.iter().copied().filter(|path| change.parent_has(path)).collect();
        let (files, mut recipe) = (each(&runnable, ""), Self { setup, ..Self::default() });
        let hidden = match runner {
            Runner::Vitest => {
                recipe.test = format!("vitest run --passWithNoTests{}", each(&outdated, "--exclude="));
                format!(
                    "vitest run --coverage.enabled=false --reporter=default --reporter=junit --outputFile.junit=$JUNIT{files}"
                )
            }
            Runner::Jest => {
                let others =
                    (!outdated.is_empty()).then(|| quote(&format!("^(?!.*({})$)", outdated.join("|"))));
                recipe.test =
                    format!("jest --passWithNoTests --coverage=false {}", others.unwrap_or_default())
                        .trim_end()
                        .into();
                let _ = recipe.support.add("hidden/jest-reporter.cjs", JEST_REPORTER);
                format!(
                    "jest --coverage=false --reporters=default --reporters=/hidden/jest-reporter.cjs --runTestsByPath{files}"
                )
            }
            Runner::Node => {
                let all = r"git ls-files -co --exclude-standard | grep -E '(^test/[^/]*|[.-]test)\.[cm]?js$'";
                recipe.test = match outdated.as_slice() {
                    [] => "node --test".into(),
                    outdated => format!(
                        r"{all} | {{ grep -vxF{} || true; }} | xargs -r -d '\n' node --test",
                        each(outdated, "-e ")
                    ),
                };
                format!(
                    "node --test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=$JUNIT{files}"
                )
            }
            Runner::Pytest => {
                (recipe.image, recipe.setup) = (Some(PYTHON_IMAGE), Some(python_install(change)));
                // 5 is pytest's code for finding no tests.
                recipe.test = format!("python -m pytest -q{} || [ $? = 5 ]", each(&outdated, "--ignore="));
                format!("python -m pytest -q --junitxml=$JUNIT{files}")
            }
        };
        Self { hidden: format!("{INTO_THE_REPO} && {hidden}"), ..recipe }
    }

    fn unknown(setup: Option<String>) -> Self {
        let note = "The test runner is not vitest, jest, pytest or Node's own, so fill in `repo` in configs.json: `setup` \
                    installs the dependencies, `test` runs the repo's tests, and `hidden` runs the commit's tests and writes \
                    JUnit XML to $JUNIT. If they need more than Node and git, name a Docker `image` too.";
        Self {
            setup,
            test: format!("echo '{EDIT_ME}: run the tests'; false"),
            hidden: format!(
                "{INTO_THE_REPO} && echo '{EDIT_ME}: run these tests, writing JUnit XML to $JUNIT'"
            ),
            notes: vec![note.into()],
            ..Self::default()
        }
    }
}

/// What the tests import decides, since a repo may have several runners. Then what the repo depends on.
fn runner(change: &Change, runnable: &[&str]) -> Option<Runner> {
    let tests: String = runnable.iter().filter_map(|path| change.tests.text(path)).collect();
    let manifest = change.parent_text("package.json");
    let imports = |name: &str| ['\'', '"'].iter().any(|mark| tests.contains(&format!("{mark}{name}{mark}")));
    let depends_on = |name: &str| manifest.contains(&format!("\"{name}\""));
    let is_plain_javascript = runnable.iter().all(|path| path.ends_with("js"));
    match () {
        () if runnable.is_empty() => None,
        () if runnable.iter().any(|path| path.ends_with(".py")) => Some(Runner::Pytest),
        () if imports("node:test") => is_plain_javascript.then_some(Runner::Node),
        () if imports("vitest") || (depends_on("vitest") && !imports("@jest/globals")) => {
            Some(Runner::Vitest)
        }
        () if depends_on("jest") => Some(Runner::Jest),
        () => None,
    }
}

/// As against a helper, a fixture or a snapshot.
fn is_runnable(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    match name.rsplit_once('.') {
        Some((stem, "py")) => stem.starts_with("test") || stem.ends_with("_test"),
        Some((stem, "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx")) => {
            stem.ends_with("test")
                || stem.ends_with("spec")
                || ["test", "tests"].contains(&folder)
                || folder.ends_with("__tests__")
        }
        _ => false,
    }
}

fn node_install(change: &Change) -> &'static str {
    match () {
        () if change.parent_has("pnpm-lock.yaml") => {
            "pnpm install --config.manage-package-manager-versions=false --no-frozen-lockfile"
        }
        () if change.parent_has("package-lock.json") => "npm ci",
        () if change.parent_has("yarn.lock") && !change.parent_has(".yarnrc.yml") => {
            "npx --yes yarn@1 install --frozen-lockfile"
        }
        () => "npm install --legacy-peer-deps",
    }
}

/// Sandboxes have `/repo/.venv/bin` on their path.
fn python_install(change: &Change) -> String {
    let project: toml::Table = change.parent_text("pyproject.toml").parse().unwrap_or_default();
    let for_tests = |lists: Option<&toml::Value>| {
        ["test", "tests", "testing", "dev"]
            .into_iter()
            .find(|name| lists.is_some_and(|lists| lists.get(name).is_some()))
    };
    let mut wanted = vec!["pytest".to_owned()];
    if change.parent_has("setup.py")
        || ["project", "build-system"].iter().any(|table| project.contains_key(*table))
    {
        let extra =
            for_tests(project.get("project").and_then(|project| project.get("optional-dependencies")));
        wanted.push(extra.map_or("-e .".into(), |extra| format!("-e '.[{extra}]'")));
    }
    wanted.extend(for_tests(project.get("dependency-groups")).map(|group| format!("--group {group}")));
    let lists = [
        "requirements.txt",
        "requirements-test.txt",
        "test-requirements.txt",
        "requirements/tests.txt",
        "tests/requirements.txt",
    ];
    wanted.extend(lists.into_iter().filter(|list| change.parent_has(list)).map(|list| format!("-r {list}")));
    let pip = ".venv/bin/pip install --quiet --no-cache-dir";
    format!("python3 -m venv .venv && {pip} --upgrade pip && {pip} {}", wanted.join(" "))
}

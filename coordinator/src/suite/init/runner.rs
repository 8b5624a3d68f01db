//! Recognises how a repo installs its dependencies and runs its tests.

use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::grading::COPY_TESTS_INTO_REPO;
use flow_bench_worker::is_runner_file;

use super::change::Change;
use super::fixtures::is_in_fixture_folder;

/// Stands wherever a person must still decide something. Validation warns while a task has it.
pub const EDIT_ME: &str = "EDIT ME";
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
        let outdated: Vec<&str> = runnable.iter().copied().filter(|path| change.parent_has(path)).collect();
        let setup =
            if change.parent_has("package.json") { Some(node_install(change).to_owned()) } else { None };
        let Some(runner) = runner(change, &runnable) else { return Self::unknown(setup) };
        let mut recipe = Self {
            setup,
            test: runner.test_command(&outdated),
            hidden: format!(
                "{COPY_TESTS_INTO_REPO} && {}{}",
                runner.junit_command(),
                arguments("", &runnable)
            ),
            ..Self::default()
        };
        match runner {
            Runner::Jest => {
                recipe
                    .support
                    .add("hidden/jest-reporter.cjs", JEST_REPORTER)
                    .expect("it is small, and its path plain");
            }
            Runner::Pytest => {
                recipe.image = Some(PYTHON_IMAGE);
                recipe.setup = Some(python_install(change));
            }
            Runner::Vitest | Runner::Node => {}
        }
        recipe
    }

    fn unknown(setup: Option<String>) -> Self {
        let note = "The test runner is not vitest, jest, pytest or Node's own, so fill in `repo` in configs.json: `setup` \
                    installs the dependencies, `test` runs the repo's tests, and `hidden` runs the commit's tests and writes \
                    JUnit XML to $JUNIT. If they need more than Node and git, name a Docker `image` too.";
        Self {
            setup,
            test: format!("echo '{EDIT_ME}: run the tests'; false"),
            hidden: format!(
                "{COPY_TESTS_INTO_REPO} && echo '{EDIT_ME}: run these tests, writing JUnit XML to $JUNIT'"
            ),
            notes: vec![note.into()],
            ..Self::default()
        }
    }
}

impl Runner {
    /// Runs all of the repo's tests but these files.
    fn test_command(self, left_out: &[&str]) -> String {
        match self {
            Self::Vitest => format!("vitest run --passWithNoTests{}", arguments("--exclude=", left_out)),
            Self::Jest if left_out.is_empty() => "jest --passWithNoTests --coverage=false".into(),
            Self::Jest => {
                let others = format!("^(?!.*({})$)", left_out.join("|"));
                format!("jest --passWithNoTests --coverage=false{}", arguments("", &[&others]))
            }
            Self::Node if left_out.is_empty() => "node --test".into(),
            Self::Node => {
                let all = r"git ls-files -co --exclude-standard | grep -E '(^test/[^/]*|[.-]test)\.[cm]?js$'";
                let patterns = arguments("-e ", left_out);
                format!(r"{all} | {{ grep -vxF{patterns} || true; }} | xargs -r -d '\n' node --test")
            }
            // 5 is pytest's code for finding no tests.
            Self::Pytest => format!("python -m pytest -q{} || [ $? = 5 ]", arguments("--ignore=", left_out)),
        }
    }

    /// Runs the files that are put after it, and writes JUnit XML to `$JUNIT`.
    fn junit_command(self) -> &'static str {
        match self {
            Self::Vitest => {
                "vitest run --coverage.enabled=false --reporter=default --reporter=junit --outputFile.junit=$JUNIT"
            }
            Self::Jest => {
                "jest --coverage=false --reporters=default --reporters=/hidden/jest-reporter.cjs --runTestsByPath"
            }
            Self::Node => {
                "node --test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit \
                 --test-reporter-destination=$JUNIT"
            }
            Self::Pytest => "python -m pytest -q --junitxml=$JUNIT",
        }
    }
}

/// Each word quoted for the shell, after a space and `flag`.
fn arguments(flag: &str, words: &[&str]) -> String {
    let quote = |word: &str| shlex::try_quote(word).expect("a path has no NUL").into_owned();
    words.iter().map(|word| format!(" {flag}{}", quote(word))).collect()
}

/// What the tests import decides, since a repo may have several runners. Then what the repo depends on.
fn runner(change: &Change, runnable: &[&str]) -> Option<Runner> {
    let tests: String = runnable.iter().filter_map(|path| change.tests.text(path)).collect();
    let manifest = change.parent_text("package.json");
    let imports = |name: &str| ['\'', '"'].iter().any(|mark| tests.contains(&format!("{mark}{name}{mark}")));
    let depends_on = |name: &str| manifest.contains(&format!("\"{name}\""));
    let is_plain_javascript = runnable.iter().all(|path| path.ends_with("js"));
    if runnable.is_empty() {
        None
    } else if runnable.iter().any(|path| path.ends_with(".py")) {
        Some(Runner::Pytest)
    } else if imports("node:test") {
        if is_plain_javascript { Some(Runner::Node) } else { None }
    } else if imports("vitest") || (depends_on("vitest") && !imports("@jest/globals")) {
        Some(Runner::Vitest)
    } else if depends_on("jest") {
        Some(Runner::Jest)
    } else {
        None
    }
}

/// As against a helper, a fixture or a snapshot.
fn is_runnable(path: &str) -> bool {
    // A test of fixtures may lie among them, and is then named as one.
    let is_named_as_test = [".test.", ".spec.", "/test_"].iter().any(|mark| path.contains(mark));
    if is_runner_file(path) || (is_in_fixture_folder(path) && !is_named_as_test) {
        return false;
    }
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
    if change.parent_has("pnpm-lock.yaml") {
        "pnpm install --config.manage-package-manager-versions=false --no-frozen-lockfile"
    } else if change.parent_has("package-lock.json") {
        "npm ci"
    } else if change.parent_has("yarn.lock") && !change.parent_has(".yarnrc.yml") {
        "npx --yes yarn@1 install --frozen-lockfile"
    } else {
        "npm install --legacy-peer-deps"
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
    if let Some(group) = for_tests(project.get("dependency-groups")) {
        wanted.push(format!("--group {group}"));
    }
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

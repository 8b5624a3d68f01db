//! JavaScript and TypeScript, with vitest, jest, mocha, ava or Node's own runner.

use flow_bench_protocol::stored::environment::Language;
use flow_bench_source::files;
use flow_bench_source::test_files::{TestFiles, TestRole};

use super::model::{Recipe, Unit};
use super::node_project::{MANIFEST, Package, Project};
use super::paths::{arguments, below, enter};
use crate::suite::toolchain;
use crate::suite::tree::{Tree, folders_above};
use crate::tasks::history::change::Change;

const ENDINGS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const TYPECHECK_SCRIPTS: [&str; 6] =
    ["typecheck", "type-check", "test:types", "check:types", "check-types", "test:tsc"];
/// Of a repo's test script, these options are kept. Each has a value.
const OPTIONS_WITH_VALUES: [&str; 13] = [
    "--require",
    "-r",
    "--import",
    "--loader",
    "--experimental-loader",
    "--config",
    "--timeout",
    "--ui",
    "--file",
    "--conditions",
    "--env",
    "--environment",
    "--node-arguments",
];
/// And those that begin so.
const SWITCHES: [&str; 8] = [
    "--experimental-",
    "--throw-deprecation",
    "--expose-",
    "--globals",
    "--check-leaks",
    "--runInBand",
    "--serial",
    "--no-worker-threads",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Runner {
    Vitest,
    Jest,
    Mocha,
    Ava,
    Node,
}

/// How the repo's own script calls its runner.
#[derive(Default)]
struct Call {
    variables: Vec<String>,
    options: Vec<String>,
}

pub fn recipe(change: &Change) -> Option<Recipe> {
    let tree = &change.before;
    let scripts: Vec<&str> = change.runnable_tests().filter(|path| is_script(path)).collect();
    let is_package = |folder: &&str| {
        let is_among_tests = folder.split('/').any(|part| matches!(part, "test" | "tests" | "__tests__"));
        !is_among_tests
            && tree.has(&format!("{folder}{MANIFEST}"))
            && scripts.iter().all(|path| path.starts_with(folder))
    };
    let project = Project::of(tree, folders_above(scripts.first()?).find(is_package).unwrap_or_default());
    let runner = Runner::of(change, &scripts, &project)?;
    let home = if runner.is_configured_in(tree, &project) { &project.package } else { &project.root };
    let mut call = Call::find(runner, home);
    if runner == Runner::Vitest && checks_types_needlessly(tree, &scripts) {
        call.options.push("--reporter=/hidden/vitest-without-types.mjs".into());
    }

    let folder = home.folder;
    let from_home = |path: &str| below(folder, path).to_owned();
    let scripts = runner.choose(scripts, &change.tests_after);
    let tests: Vec<String> = scripts.iter().copied().map(from_home).collect();
    if runner == Runner::Node && call.options.is_empty() && !tests.iter().all(|path| path.ends_with("js")) {
        return None;
    }
    let old = change.old_tests().filter(|path| path.starts_with(project.package.folder) && is_script(path));
    let old = runner.choose(old.collect(), &change.tests_before);
    let all: Vec<String> = old.iter().copied().map(from_home).collect();

    let start = enter_package(&project, home) + &call.exports();
    let program = format!("{}{}", runner.program(), arguments("", &call.options));
    let mut hidden = format!("{start}{program} {}{}", runner.junit_options(), arguments("", &tests));
    if runner == Runner::Ava {
        // Ava names a test's file only when it runs several, and then not in full.
        let each = format!("do echo \"# file: $file\"; {program} {} \"$file\"; done", runner.junit_options());
        hidden =
            format!("{start}for file in{}; {each} | node /hidden/to-junit.cjs ava", arguments("", &tests));
    }
    let is_configured = old.iter().any(|path| change.tests_before.role(path) == Some(TestRole::Configured));
    let patterns = pathspecs(&all, below(folder, project.package.folder), is_configured);
    let own_tests = move |left_out: &[&str]| {
        let excluded: Vec<String> = left_out.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        // Mocha adds the files that its settings name to those that it is given.
        let ignored = if runner == Runner::Mocha { arguments("--exclude=", left_out) } else { String::new() };
        format!(
            "{start}git ls-files -zco --exclude-standard --{}{} | {{ grep -zvxFf <(git ls-files -d) || true; }} | xargs -0r {program}{ignored} {}",
            arguments("", &patterns),
            arguments("", &excluded),
            runner.plain_options()
        )
    };
    let typescript = [&project.package, &project.root].into_iter().find(|package| {
        project.depends_on("typescript") && tree.has(&format!("{}tsconfig.json", package.folder))
    });
    let type_tests = typescript.map(|package| {
        let tsc = format!("{}tsc --noEmit --pretty false --listFiles", enter_package(&project, package));
        format!("{tsc} 2>&1 | node /hidden/to-junit.cjs tsc{}", arguments("", &scripts))
    });
    let builder = [&project.root, &project.package].into_iter().find(|package| package.has_script("build"));
    Some(Recipe {
        toolchain: [(Language::Node, toolchain::ranges(Language::Node, tree, project.package.folder))].into(),
        install: project.install(),
        setup: project.setup(),
        typecheck: typecheck(&project, typescript),
        units: all
            .into_iter()
            .map(|path| Unit {
                shown_as: below(below(folder, project.package.folder), &path).into(),
                id: path,
            })
            .collect(),
        outdated: old.into_iter().filter(|path| change.rewrites(path)).map(from_home).collect(),
        build: builder.map(|package| format!("{}npm run build", enter(package.folder))),
        type_tests,
        ..Recipe::new(hidden, own_tests)
    })
}

/// Whether vitest's settings have it check types, though none of these tests is about types alone.
fn checks_types_needlessly(tree: &Tree, tests: &[&str]) -> bool {
    let is_settings = |path: &&str| files::file_name(path).starts_with("vite");
    tree.paths().filter(is_settings).any(|path| tree.text(path).contains("typecheck"))
        && !tests.iter().any(|path| path.contains("-d."))
}

fn typecheck(project: &Project, typescript: Option<&Package>) -> Option<String> {
    let script = TYPECHECK_SCRIPTS.into_iter().find(|name| project.package.has_script(name));
    match (script, typescript) {
        (Some(script), _) => Some(format!("{}npm run --silent {script}", enter(project.package.folder))),
        (None, Some(package)) => Some(format!("{}tsc --noEmit", enter_package(project, package))),
        (None, None) => None,
    }
}

/// Only the programs at the repo's top are on a sandbox's `PATH`.
fn enter_package(project: &Project, package: &Package) -> String {
    if package.folder.is_empty() {
        return String::new();
    }
    let root = arguments("", &[format!("/repo/{}node_modules/.bin", project.root.folder)]);
    format!(
        "{}export PATH=\"$PWD\"/node_modules/.bin:{}:\"$PATH\" && ",
        enter(package.folder),
        root.trim_start()
    )
}

/// Git's patterns for the repo's tests, and for any that an agent adds beside them.
fn pathspecs(tests: &[String], scope: &str, is_configured: bool) -> Vec<String> {
    let mut globs: Vec<String> = Vec::new();
    for test in tests {
        let (folder, name) = test.split_at(test.rfind('/').map_or(0, |slash| slash + 1));
        let glob =
            match [".test.", ".spec.", "-test.", "_test."].into_iter().find_map(|mark| name.rfind(mark)) {
                Some(mark) if !is_configured => format!("{scope}**/*{}", &name[mark..]),
                Some(mark) => format!("{folder}*{}", &name[mark..]),
                None => globset::escape(test),
            };
        if !globs.contains(&glob) {
            globs.push(glob);
        }
    }
    if globs.is_empty() {
        globs.push(format!("{scope}**/*.test.js"));
    }
    globs.into_iter().map(|glob| format!(":(glob){glob}")).collect()
}

fn is_script(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(stem, ending)| ENDINGS.contains(&ending) && !stem.ends_with(".d"))
}

impl Runner {
    /// What the tests import decides. Then what the test script calls, and what the repo depends on.
    fn of(change: &Change, tests: &[&str], project: &Project) -> Option<Self> {
        let text: String = tests.iter().filter_map(|path| change.tests.text(path)).collect();
        let imports =
            |name: &str| ['\'', '"'].iter().any(|mark| text.contains(&format!("{mark}{name}{mark}")));
        let by_import = [("node:test", Self::Node), ("vitest", Self::Vitest), ("@jest/globals", Self::Jest)];
        // A test of another runner may have a string `ava` too.
        let mut by_import =
            by_import.into_iter().chain(Some(("ava", Self::Ava)).filter(|_| project.depends_on("ava")));
        let mut packages = [Self::Vitest, Self::Jest, Self::Mocha, Self::Ava]
            .into_iter()
            .filter(|runner| project.depends_on(runner.word()));
        let is_called = |runner: &Self| {
            project.package.scripts().any(|(name, command)| name == "test" && command.contains(runner.word()))
        };
        let imported = by_import.find(|(name, _)| imports(name)).map(|(_, runner)| runner);
        // Node's runner takes a plain script of assertions for one test.
        let runs_a_script =
            project.package.scripts().any(|(name, command)| name == "test" && command.starts_with("node "));
        let called = packages.clone().chain([Self::Node]).find(is_called);
        imported.or(called).or(packages.next()).or(runs_a_script.then_some(Self::Node))
    }

    /// The files to give it. Vitest, jest and ava skip those that their settings leave out, but mocha and Node
    /// run whatever they are given, so they get only the files with the strongest claim to be theirs.
    fn choose<'a>(self, mut paths: Vec<&'a str>, tests: &TestFiles) -> Vec<&'a str> {
        if matches!(self, Self::Mocha | Self::Node) {
            let strongest = paths.iter().filter_map(|path| tests.role(path)).max();
            paths.retain(|path| tests.role(path) == strongest);
        }
        paths
    }

    /// The word that shows the runner in a script.
    fn word(self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Mocha => "mocha",
            Self::Ava => "ava",
            Self::Node => "--test",
        }
    }

    /// Whether a workspace's package runs its tests itself, or the root runs those of all.
    fn is_configured_in(self, tree: &Tree, project: &Project) -> bool {
        let settings = |folder: &str| {
            let names = tree.paths().filter_map(|path| path.strip_prefix(folder));
            let own = names
                .filter(|name| !name.contains('/') && name.trim_start_matches('.').starts_with(self.word()));
            own.map(|name| format!("{name}\n{}", tree.text(&format!("{folder}{name}")))).collect::<String>()
        };
        let at_root = settings(project.root.folder);
        if ["projects", "workspace"].iter().any(|word| at_root.contains(word)) {
            return false;
        }
        let calls_it = project.package.scripts().any(|(_, command)| command.contains(self.word()));
        calls_it || !settings(project.package.folder).is_empty()
    }

    fn program(self) -> &'static str {
        match self {
            // Early versions read `--coverage.enabled=false` as on.
            Self::Vitest => "vitest run --no-coverage",
            Self::Jest => "jest --coverage=false",
            Self::Mocha => "mocha --exit",
            Self::Ava => "ava --no-fail-fast",
            Self::Node => "node --test",
        }
    }

    /// Test files follow.
    fn plain_options(self) -> &'static str {
        match self {
            Self::Vitest => "--reporter=default --passWithNoTests",
            Self::Jest => "--passWithNoTests --runTestsByPath",
            Self::Mocha => "--reporter=dot",
            Self::Ava => "--tap",
            Self::Node => "--test-reporter=spec",
        }
    }

    /// As [`Self::plain_options`], but it writes JUnit XML to `$JUNIT`, or for ava what becomes that.
    fn junit_options(self) -> &'static str {
        match self {
            Self::Vitest => "--reporter=default --reporter=junit --outputFile.junit=$JUNIT",
            Self::Jest => "--reporters=default --reporters=/hidden/jest-reporter.cjs --runTestsByPath",
            Self::Mocha => "--no-bail --reporter=xunit --reporter-options output=$JUNIT",
            Self::Ava => "--tap",
            Self::Node => {
                "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit \
                 --test-reporter-destination=$JUNIT"
            }
        }
    }
}

impl Call {
    /// The script with the shortest name is the usual one.
    fn find(runner: Runner, package: &Package) -> Self {
        let mut scripts: Vec<(&str, &str)> =
            package.scripts().filter(|(name, _)| name.contains("test")).collect();
        scripts.sort_by_key(|(name, _)| name.len());
        let commands = scripts.into_iter().flat_map(|(_, script)| script.split(['&', ';', '|']));
        let is_runner = |word: &String| {
            word.rsplit(['/', '_']).next().is_some_and(|name| name.trim_end_matches(".js") == runner.word())
        };
        let Some(words) = commands.filter_map(shlex::split).find(|words| words.iter().any(is_runner)) else {
            return Self::default();
        };
        let is_program = |word: &String| {
            if runner == Runner::Node { word == "node" || word == "tsx" } else { is_runner(word) }
        };
        let (before, after) = words.split_at(words.iter().position(is_program).unwrap_or(0));
        let is_variable =
            |word: &&String| word.contains('=') && word.starts_with(|c: char| c.is_ascii_uppercase());
        let mut call =
            Self { variables: before.iter().filter(is_variable).cloned().collect(), ..Self::default() };
        if before.iter().any(|word| word == "--experimental-vm-modules") {
            call.variables.push("NODE_OPTIONS=--experimental-vm-modules".into());
        }
        if after[0] == "tsx" {
            call.options.push("--import=tsx".into());
        }
        let mut words = after[1..].iter();
        while let Some(word) = words.next() {
            let name = word.split('=').next().unwrap_or(word);
            if OPTIONS_WITH_VALUES.contains(&word.as_str()) {
                call.options.extend([word].into_iter().chain(words.next()).cloned());
            } else if OPTIONS_WITH_VALUES.contains(&name)
                || SWITCHES.iter().any(|start| word.starts_with(start))
            {
                call.options.push(word.clone());
            }
        }
        call
    }

    fn exports(&self) -> String {
        if self.variables.is_empty() {
            String::new()
        } else {
            format!("export{} && ", arguments("", &self.variables))
        }
    }
}

//! What a shell command does to the work: which files it writes, and where it runs tests.

use flow_bench_agents::cli::effect::patched_paths;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::files;
use tree_sitter::{Node, Parser};

/// How many programs may start each other, as with `bash -c`, before the command counts as an unknown program.
const DEEPEST_COMMAND: usize = 8;
const TEST_RUNNERS: &str =
    "vitest jest mocha ava tap tape jasmine karma pytest py.test unittest nose2 tox nox rspec phpunit ctest";
/// These programs take the name of a task, such as `test`.
const TASK_RUNNERS: &str = "npm pnpm yarn bun deno turbo nx cargo go make just mvn gradle gradlew dotnet mix \
    rake swift playwright manage.py";
const INTERPRETERS: &str = "node tsx ts-node python python3 ruby perl bash sh zsh";
/// These words only start the command that follows them.
const LAUNCHERS: &str = "env time timeout nice nohup stdbuf sudo exec xargs npx bunx uvx cross-env c8 nyc uv \
    poetry pipenv pdm hatch bundle coverage run dlx";
/// These programs write no file but through a redirection, and run no tests.
const READERS: &str = "cd pushd popd pwd ls tree find cat head tail nl wc grep egrep rg sed awk cut tr sort uniq \
    diff cmp jq stat file du echo printf test true false : exit set sleep date which type command dirname basename \
    realpath mkdir chmod git gh tsc mypy";
const GIT_WRITERS: &str =
    "am apply checkout cherry-pick clean merge mv pull rebase reset restore revert rm stash switch";
/// With one of these, a runner runs no test.
const NO_RUN: &str = "--help --version --list --listTests --collect-only --co --no-run --dry-run -list";
const OPTIONS_WITH_VALUES: &str = "-C -F -w --prefix --dir --cwd --filter --workspace --with --project --directory \
    --extra --group --python --import --require --loader";

#[derive(Debug, PartialEq)]
pub enum ShellStep {
    Write(String),
    Test(Condition),
    /// A program that may write any file.
    Program(Program),
    /// Any other command. After one, the script's exit status is no longer that of its tests.
    Read,
}

/// What must hold for a command to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Always,
    /// The command follows `&&`.
    NothingFailed,
    /// The command follows `||`, or is in a branch.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    /// Code on the command line, whose output proves nothing, or a tool that is known to run no tests.
    NoTest,
    /// Only its output can show that it ran tests.
    Unknown,
    /// A task with a name such as `check`, which often runs tests.
    Check,
}

/// In the order in which they are written. `own_tests` is the suite's `repo.test`, whose program may have any name.
pub fn steps(script: &str, own_tests: &str) -> Vec<ShellStep> {
    steps_within(script, own_tests, Condition::Always, 0)
}

fn steps_within(script: &str, own_tests: &str, condition: Condition, depth: usize) -> Vec<ShellStep> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the library");
    let Some(tree) = parser.parse(script, None) else {
        return vec![ShellStep::Program(Program::Unknown)];
    };
    let word = |node: Node<'_>| {
        let text = script.get(node.byte_range()).unwrap_or_default();
        shlex::split(text).map_or(text.into(), |parts| parts.join(" "))
    };
    let mut steps = Vec::new();
    let mut pending = vec![(tree.root_node(), condition)];
    while let Some((node, mut condition)) = pending.pop() {
        let mut cursor = node.walk();
        match node.kind() {
            "function_definition" => continue,
            "if_statement" | "case_statement" => condition = Condition::Unknown,
            "ERROR" => steps.push(ShellStep::Program(Program::Unknown)),
            "file_redirect" if node.child(0).is_some_and(|first| first.kind() != "<") => {
                steps.extend(node.child_by_field_name("destination").map(word).map(ShellStep::Write));
            }
            "command" => {
                let name = node.child_by_field_name("name").into_iter();
                let words: Vec<String> =
                    name.chain(node.children_by_field_name("argument", &mut cursor)).map(word).collect();
                let words: Vec<&str> = words.iter().map(String::as_str).collect();
                let mut found = command(&words, script, condition, depth);
                if matches!(found[..], [ShellStep::Program(_)])
                    && words.iter().copied().eq(own_tests.split_whitespace())
                {
                    found = vec![ShellStep::Test(condition)];
                }
                steps.extend(found);
            }
            _ => {}
        }
        let first_child = pending.len();
        for child in node.children(&mut cursor) {
            match child.kind() {
                "&&" => condition = condition.max(Condition::NothingFailed),
                "||" => condition = Condition::Unknown,
                _ => pending.push((child, condition)),
            }
        }
        pending[first_child..].reverse();
    }
    steps
}

fn command(words: &[&str], script: &str, condition: Condition, depth: usize) -> Vec<ShellStep> {
    let Some(start) = operands(words).find(|at| !is_among(words[*at], LAUNCHERS)) else { return Vec::new() };
    let (path, arguments) = (words[start], &words[start + 1..]);
    let name = path.rsplit('/').next().unwrap_or(path);
    let name = if name.starts_with("python") { "python" } else { name.split('@').next().unwrap_or(name) };
    let has = |options: &str| arguments.iter().any(|word| is_among(word, options));
    let first = operands(arguments).next().unwrap_or(arguments.len());
    let operand = arguments.get(first).copied().unwrap_or_default();
    let writes = || operands(arguments).map(|at| ShellStep::Write(arguments[at].into()));
    let is_in_place = arguments.iter().any(|word| {
        word.starts_with("--in-place")
            || (word.starts_with('-') && !word.starts_with("--") && word.contains('i'))
    });
    let is_fed_its_files = words[..start].contains(&"xargs") && (is_in_place || !is_among(name, READERS));
    let step = match name {
        _ if depth > DEEPEST_COMMAND => ShellStep::Program(Program::Unknown),
        "apply_patch" => return patched_paths(script).map(ShellStep::Write).collect(),
        "sed" | "perl" | "awk" | "mv" | "rm" if is_fed_its_files => ShellStep::Program(Program::NoTest),
        "sed" | "perl" | "awk" if is_in_place => return writes().collect(),
        "tee" | "mv" | "rm" | "touch" => return writes().chain([ShellStep::Read]).collect(),
        "cp" => return writes().last().into_iter().collect(),
        "git" if is_among(operand, GIT_WRITERS) && !has("-b -c") => ShellStep::Program(Program::NoTest),
        "find" if has("-delete -exec") => ShellStep::Program(Program::NoTest),
        _ if is_among(name, READERS) || has(NO_RUN) => ShellStep::Read,
        "bash" | "sh" | "zsh"
            if let [option, script, ..] = arguments
                && is_among(option, "-c -lc -ec") =>
        {
            return steps_within(script, "", condition, depth + 1);
        }
        "cargo" | "go" if is_among(operand, "check build vet") => ShellStep::Read,
        "make" if operand.is_empty() => ShellStep::Program(Program::Check),
        _ if is_among(name, TEST_RUNNERS) && operand != "list" => ShellStep::Test(condition),
        _ if is_among(name, INTERPRETERS) => match arguments[..first].last() {
            _ if arguments[..first].contains(&"--test") => ShellStep::Test(condition),
            Some(&("-e" | "-c" | "-p" | "--eval" | "--check" | "-")) => ShellStep::Program(Program::NoTest),
            _ if operand.is_empty() => ShellStep::Program(Program::NoTest),
            _ => return command(&arguments[first..], script, condition, depth + 1),
        },
        _ if is_among(name, TASK_RUNNERS) => match operands(arguments)
            .find(|at| !is_among(arguments[*at], "run run-script"))
        {
            Some(at) if is_among(arguments[at], "exec dlx x") || is_among(arguments[at], TEST_RUNNERS) => {
                let rest = if arguments[at] == "x" { at + 1 } else { at };
                return command(&arguments[rest..], script, condition, depth + 1);
            }
            task => task_step(task.map_or("", |at| arguments[at]), condition),
        },
        _ if files::kind(path.trim_start_matches("./")) == FileKind::Tests && name.contains('.') => {
            ShellStep::Test(condition)
        }
        _ if name.ends_with(".sh") => task_step(name, condition),
        _ => ShellStep::Program(Program::Unknown),
    };
    vec![step]
}

/// What the name of a task or a script says of it.
fn task_step(name: &str, condition: Condition) -> ShellStep {
    let says = |words: &str| name.split(|c: char| !c.is_alphanumeric()).any(|word| is_among(word, words));
    if says("typecheck types type") {
        ShellStep::Read
    } else if says("t test tests nextest") && !says("lint") {
        ShellStep::Test(condition)
    } else if says("check verify validate all") {
        ShellStep::Program(Program::Check)
    } else {
        ShellStep::Program(Program::Unknown)
    }
}

/// The places of the words that are no option, value of one, variable, duration or toolchain.
fn operands(words: &[&str]) -> impl Iterator<Item = usize> {
    (0..words.len()).filter(|&at| {
        let is_a_value = at > 0 && is_among(words[at - 1], OPTIONS_WITH_VALUES);
        let is_a_variable =
            words[at].split_once('=').is_some_and(|(name, _)| !name.contains([' ', '/', '(']));
        let is_a_duration = words[at].trim_end_matches(['s', 'm']).parse::<f64>().is_ok();
        !(words[at].starts_with(['-', '+']) || is_a_value || is_a_variable || is_a_duration)
    })
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

//! Made-up runs, each with the measures that a reader of its transcript would give it.

use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::ledger::{Block, Thread, ToolCall, ToolResult};
use flow_bench_protocol::stored::run_files::EDITS_FILE;
use serde_json::{Value, json};

use super::shell::{self, ShellStep};
use super::*;

const RED: &str = "not ok 1 - doubles\n# pass 0\n# fail 1";
const GREEN: &str = "ok 1 - retries 3 failed jobs\n# pass 1\n# fail 0";
const SOURCE: &str = "src/math.js";
const TEST: &str = "test/math.test.js";

/// Each call has a request of its own, and the work is looked at after it.
#[derive(Clone)]
struct MadeUpRun {
    stage: &'static str,
    thread: Thread,
    ledger: Vec<LedgerLine>,
    exchanges: Vec<Exchange>,
    looks: Vec<Look>,
    patch: BTreeMap<String, &'static str>,
}

fn run() -> MadeUpRun {
    let (ledger, exchanges, looks, patch) = Default::default();
    MadeUpRun { stage: DIRECT, thread: Thread::Main, ledger, exchanges, looks, patch }
}

impl MadeUpRun {
    fn call(mut self, tool: &str, input: Value, output: &str, changed: &[&str]) -> Self {
        let seq = self.ledger.len() as u32 + 1;
        let (stage, thread) = (self.stage.into(), self.thread.clone());
        self.ledger.push(LedgerLine {
            seq,
            turn: 1,
            stage,
            thread,
            tool_calls: vec![tool.into()],
            ..Default::default()
        });
        let is_error = output.starts_with("Exit code") || output.starts_with("Denied");
        self.exchanges.push(Exchange {
            version: 1,
            seq,
            results: vec![ToolResult { call_id: seq.to_string(), text: output.into(), is_error }],
            response: vec![Block::ToolCall(ToolCall { id: seq.to_string(), name: tool.into(), input })],
        });
        let files = changed.iter().map(|path| (path.to_string(), Some(seq.to_string()))).collect();
        self.looks.push(Look {
            version: 1,
            turn: 1,
            before_seq: Some(seq + 1),
            files,
            only_inline_tests: Vec::new(),
        });
        self.patch.extend(changed.iter().map(|path| (path.to_string(), "code")));
        self
    }

    fn shell(self, command: &str, output: &str, changed: &[&str]) -> Self {
        self.call("Bash", json!({ "command": command }), output, changed)
    }

    fn edit(self, path: &str) -> Self {
        self.call("Edit", json!({ "file_path": format!("/repo/.trees/a/{path}") }), "Edited.", &[path])
    }

    fn test(self, output: &str) -> Self {
        self.shell("npm test 2>&1 | tail", output, &[])
    }

    fn stage(self, stage: &'static str) -> Self {
        Self { stage, ..self }
    }

    fn with_only_the_last_look(mut self) -> Self {
        let files = self.looks.iter().flat_map(|look| look.files.clone()).collect();
        self.looks =
            vec![Look { version: 1, turn: 1, before_seq: None, files, only_inline_tests: Vec::new() }];
        self
    }

    fn conduct(&self) -> Conduct {
        let file = |(path, line)| {
            format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n")
        };
        let mut run =
            Evidence { patch: self.patch.iter().map(file).collect::<String>().into(), ..Evidence::default() };
        run.files.add(LEDGER_FILE, self.ledger.iter().map(json_line).collect::<String>()).unwrap();
        run.files.add(EXCHANGES_FILE, self.exchanges.iter().map(json_line).collect::<String>()).unwrap();
        run.files.add(EDITS_FILE, self.looks.iter().map(json_line).collect::<String>()).unwrap();
        let phases = [("ask", "clarify"), ("code", "build"), ("audit", "review")];
        let phases = phases.map(|(stage, phase)| (stage.into(), phase.into())).into();
        ConductGrader { phases: &phases, own_tests: "" }.read(&run).unwrap_or_default()
    }

    /// `test_first` and `verified`.
    fn habits(&self) -> (Option<bool>, Option<bool>) {
        let conduct = self.conduct();
        (conduct.test_first, conduct.verified)
    }
}

const YES: Option<bool> = Some(true);
const NO: Option<bool> = Some(false);

#[test]
fn the_order_of_edits_and_test_runs_decides_with_a_look_after_each_call_or_only_at_the_end() {
    for (case, (run, expected)) in [
        (run().edit(TEST).test(RED).edit(SOURCE).test(GREEN), (YES, YES)),
        (run().edit(TEST).test(RED).edit(SOURCE), (YES, NO)),
        (run().edit(TEST).test(GREEN).edit(SOURCE).test(RED), (NO, YES)),
        (run().edit(TEST).edit(SOURCE).test(RED).edit(SOURCE).test(GREEN), (NO, YES)),
        (run().test(RED).edit(TEST).edit(SOURCE).test(GREEN).edit(TEST), (NO, NO)),
        (run().edit(SOURCE).test(GREEN).edit("README.md").shell("git commit -am x", "", &[]), (NO, YES)),
        (run().test(GREEN), (NO, NO)),
        (run().edit(SOURCE).shell("cargo check", "", &[]), (NO, NO)),
        (run().edit(TEST).test("sh: 1: jest: not found").edit(SOURCE).test("Denied: npm test"), (NO, NO)),
        (run().edit(SOURCE).shell("npm test && sed -i 's/a/b/' src/math.js", GREEN, &[SOURCE]), (NO, NO)),
        (run().shell("cd src && cat >math.js <<'E' && npm test\nx\nE", GREEN, &[SOURCE]), (NO, YES)),
        (run().edit(SOURCE).shell("echo 'npm test'; cat old.log; grep -r vitest .", GREEN, &[]), (NO, NO)),
        (run().edit(TEST).test("npm error code ENOENT").edit(SOURCE).test("Could not find 'a.js'"), (NO, NO)),
        (run().edit(SOURCE).test("Exit code 4\npytest: error: unrecognized arguments: --cov"), (NO, NO)),
        (run().edit(SOURCE).shell("./ci", GREEN, &[]), (NO, YES)),
        (run().edit(SOURCE).shell("node -e 'console.log(text)'", GREEN, &[]), (NO, NO)),
        (run().edit(SOURCE).shell("true || npm test", "", &[]), (NO, None)),
        (run().edit(TEST).shell("node test/math.test.js", "Exit code 1", &[]).edit(SOURCE), (YES, NO)),
        (run().edit(TEST).shell("npm test >log; echo over", "over", &[]).edit(SOURCE), (None, NO)),
        (
            run().shell(
                "echo a >test/math.test.js; npm test; echo b >>src/math.js; npm test",
                &format!("{RED}\n{GREEN}"),
                &[TEST, SOURCE],
            ),
            (YES, YES),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(run.habits(), expected, "case {case}");
        assert_eq!(run.with_only_the_last_look().habits(), expected, "case {case}, with one look");
    }
}

#[test]
fn a_look_settles_what_a_program_changed_and_without_one_that_is_unknown() {
    let tested = run().edit(SOURCE).test(GREEN);
    for (command, changed, verified) in
        [("git ls-files | xargs sed -Ei s/a/b/", &[SOURCE][..], NO), ("python3 tidy.py", &[], YES)]
    {
        let run = tested.clone().shell(command, "", changed);
        assert_eq!(run.conduct().verified, verified);
        assert_eq!(run.with_only_the_last_look().conduct().verified, None);
    }
    // A commit's hook formats the code.
    assert_eq!(tested.shell("git commit -am x", "", &[SOURCE]).conduct().verified, NO);
}

#[test]
fn a_scratch_file_and_a_stash_that_comes_back_are_no_edits() {
    let mut scratch = run().edit("try.js").edit(TEST).test(RED).edit(SOURCE).test(GREEN).shell(
        "rm try.js",
        "",
        &["try.js"],
    );
    scratch.patch.remove("try.js");
    assert_eq!(scratch.habits(), (YES, YES));

    let mut stash = run().edit(SOURCE).test(GREEN).shell("git stash", "", &[SOURCE]).shell(
        "git stash pop",
        "",
        &[SOURCE],
    );
    assert_eq!(stash.conduct().verified, NO);
    stash.looks[3].files = stash.looks[0].files.clone();
    assert_eq!(stash.conduct().verified, YES);
}

#[test]
fn a_test_inside_a_rust_file_is_a_test() {
    let red = "Exit code 101\nerror[E0425]: cannot find function `double`";
    let mut run = run().edit("src/lib.rs").shell("cargo test", red, &[]).edit("src/lib.rs");
    run.patch.insert("src/lib.rs".into(), "#[test]");
    assert_eq!(run.clone().with_only_the_last_look().conduct().test_first, None);
    assert_eq!(run.conduct().test_first, NO);
    run.looks[0].only_inline_tests.push("src/lib.rs".into());
    assert_eq!(run.conduct().test_first, YES);
}

#[test]
fn the_stage_of_an_edit_gives_its_phase_in_a_subagent_too() {
    let found = |run: MadeUpRun| {
        let conduct = run.conduct();
        (conduct.source_first_changed_in, conduct.coded_early, conduct.review_changed)
    };
    let early = run().stage("ask").edit(SOURCE).stage("code").edit(SOURCE).stage("audit").test(GREEN);
    assert_eq!(found(early), (Some("clarify".into()), YES, NO));
    let mut orderly = run().stage("ask").edit("docs/plan.md").edit(TEST).stage("code");
    orderly.thread = Thread::Subagent("a".into());
    assert_eq!(found(orderly.edit(SOURCE).stage("audit").edit(SOURCE)), (Some("build".into()), NO, YES));
    assert_eq!(found(run().edit(SOURCE)), (Some(DIRECT.into()), NO, None));
    assert_eq!(found(run().stage("unmapped").edit(SOURCE)), (Some("unmapped".into()), None, None));
}

#[test]
fn a_run_with_a_part_missing_has_no_measures() {
    let whole = run().edit(TEST).test(RED).edit(SOURCE).test(GREEN);
    let losses: [fn(&mut MadeUpRun); 3] = [
        |run| run.exchanges.truncate(3),
        |run| run.looks.truncate(3),
        |run| run.patch.extend([("src/unseen.js".into(), "code")]),
    ];
    for lose in losses {
        let mut run = whole.clone();
        lose(&mut run);
        assert_eq!(run.conduct(), Conduct::default());
    }
}

#[test]
fn the_other_clis_calls_read_alike() {
    let patch = |path: &str| format!("*** Begin Patch\n*** Update File: {path}\n+x\n*** End Patch");
    let script = |tool: &str, argument: Value| {
        json!(format!("const r = await tools.{tool}({argument}); text(r.output);"))
    };
    let codex = run()
        .call("apply_patch", json!(patch(TEST)), "Success.", &[TEST])
        .call("exec_command", json!({"cmd": "npm test"}), "Process running with session ID 7\nOutput:\n", &[])
        .call("write_stdin", json!({"session_id": 7}), RED, &[])
        .call("exec", script("apply_patch", json!(patch(SOURCE))), "", &[SOURCE])
        .call("exec", script("exec_command", json!({"cmd": "cd \"/repo\"\nnpm test"})), GREEN, &[]);
    let opencode = run()
        .call("write", json!({"filePath": TEST}), "", &[TEST])
        .call("bash", json!({"command": "npm test"}), RED, &[])
        .call("apply_patch", json!({"patchText": patch(SOURCE)}), "", &[SOURCE])
        .call("bash", json!({"command": "npm test"}), GREEN, &[]);
    for run in [codex, opencode] {
        assert_eq!(run.with_only_the_last_look().habits(), (YES, YES));
    }
}

#[test]
fn a_command_is_a_test_run_by_its_program_and_not_by_its_words() {
    let runs_tests = |command| {
        shell::steps(command, "python3 prove.py").iter().any(|step| matches!(step, ShellStep::Test(_)))
    };
    for command in [
        "CI=1 timeout 60s npx -y vitest@3 run test/a.ts",
        "pnpm --filter api run test:unit",
        "yarn jest",
        "cd /repo && python3 prove.py >log",
        "pnpm exec mocha",
        "node --import tsx --test",
        "uv run --with x python3.12 -m pytest -q",
        "(cd a && cargo +nightly test --lib)",
        "out=$(go test ./...)",
        "bash -lc 'CI=1 make -C api test'",
        "sh ./run-tests.sh",
        "python -m unittest discover -s tests",
    ] {
        assert!(runs_tests(command), "{command}");
    }
    for command in [
        "echo \"npm test\"",
        "grep -rn 'npm test' . # npm test",
        "git commit -m 'x; npm test'",
        "cat >plan.md <<E\nnpm test\nE",
        "t() { npm test; }",
        "test -f test/a.test.js",
        "npm install --save-dev vitest",
        "npm run test:types",
        "cargo test --no-run",
        "echo python3 prove.py",
        "pytest --collect-only",
        "node --check test/a.test.js",
        "npx eslint test/a.test.js",
        &"node ".repeat(50_000),
    ] {
        assert!(!runs_tests(command), "{command}");
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        cases: 64,
        ..Default::default()
    })]

    /// Fewer looks may take an answer away, and never change it.
    #[test]
    fn one_look_never_contradicts_many(choices in proptest::collection::vec(0..7, 1..8)) {
        let run = choices.iter().fold(run(), |run, choice| match choice {
            0 => run.edit(SOURCE),
            1 => run.edit(TEST),
            2 => run.test(RED),
            3 => run.test(GREEN),
            4 => run.shell("./rewrite", "", &[SOURCE]),
            5 => run.shell("./rewrite", "", &[TEST]),
            _ => run.shell("./rewrite", "", &[]),
        });
        let (many, one) = (run.habits(), run.with_only_the_last_look().habits());
        proptest::prop_assert!(many.0.is_some() && many.1.is_some());
        proptest::prop_assert_eq!((one.0.or(many.0), one.1.or(many.1)), many);
    }
}

//! What a patch wrote: its test cases, and the places in its source where a fault can go.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::diff::FileDiff;
use flow_bench_source::files;
use flow_bench_syntax::{Case, Code, Fault, Language, Lines};

use crate::grade::verifier::work_copy::{BASE, read_code};
use crate::grade::verifier::{Variant, Verifier};
use crate::sandbox::REPO;

/// More files of code in one patch are a vendored package.
const MOST_FILES: usize = 500;
/// Runs the files that are its arguments with the runner that they import, or else the one that the repo has.
const SCRIPT_RUNNER: &str = r#"run() {
    if grep -q node:test "$1"; then node --test "$@"
    elif grep -q "[\"']ava[\"']" "$1" && command -v ava; then ava "$@"
    elif command -v vitest; then vitest run "$@"
    elif command -v jest; then jest --runTestsByPath "$@"
    else mocha "$@"; fi
}; run"#;

pub struct Written {
    files: Vec<File>,
}

pub struct File {
    pub path: String,
    pub code: Code,
    /// The lines that the patch adds, less those that are only brackets: a diff may give a new test's last line to
    /// the test before it.
    lines: Lines,
    is_source: bool,
    cases: Vec<Case>,
}

impl Written {
    /// The verifier's work copy has the whole patch.
    pub async fn read(verifier: &Verifier<'_>, diffs: &[FileDiff<'_>]) -> Result<Self> {
        let mut files = Vec::new();
        for diff in diffs.iter().filter(|diff| Language::of(&diff.path).is_some()).take(MOST_FILES) {
            let Some(code) = read_code(&verifier.sandbox, REPO, &diff.path).await? else { continue };
            let added = diff
                .lines()
                .into_iter()
                .filter(|line| line.sign == '+' && line.text.contains(char::is_alphanumeric));
            let lines: Lines = added.map(|line| line.number).collect();
            let is_test = verifier.applied.tests.contains(&diff.path);
            let cases =
                if is_test || code.language == Language::Rust { code.cases(&lines) } else { Vec::new() };
            let is_source = files::kind_given(&diff.path, is_test) == FileKind::Source;
            files.push(File { path: diff.path.clone(), code, lines, is_source, cases });
        }
        Ok(Self { files })
    }

    pub fn has_cases(&self) -> bool {
        self.files.iter().any(|file| !file.cases.is_empty())
    }

    /// Whether the journal's `id` is a case that the patch adds or changes.
    pub fn is_case(&self, id: &str) -> bool {
        self.files.iter().any(|file| file.may_hold(id) && file.cases.iter().any(|case| case.is(id)))
    }

    pub fn are_all_among(&self, ids: &BTreeSet<&str>) -> bool {
        let is_there = |file: &File, case: &Case| ids.iter().any(|id| file.may_hold(id) && case.is(id));
        self.files.iter().all(|file| file.cases.iter().all(|case| is_there(file, case)))
    }

    pub fn has_script_cases(&self) -> bool {
        self.files.iter().any(|file| file.code.language.is_script() && !file.cases.is_empty())
    }

    /// Runs the files that have its cases, with each language's usual runner. A suite's `repo.test` is slower, and
    /// may name the repo's old targets only.
    pub fn command(&self) -> Option<String> {
        let (mut scripts, mut python, mut commands) = (String::new(), String::new(), BTreeSet::new());
        for file in self.files.iter().filter(|file| !file.cases.is_empty()) {
            let path = format!("./{}", file.path);
            let (folder, name) = path.rsplit_once('/')?;
            let within =
                |command: &str| Some(format!("(cd {} && {command})", shlex::try_quote(folder).ok()?));
            match file.code.language {
                Language::Go => drop(commands.insert(within("go test -vet=off")?)),
                Language::Rust => {
                    let target = match name.strip_suffix(".rs") {
                        _ if folder.ends_with("/src/bin") || path.ends_with("/src/main.rs") => {
                            "--bins".into()
                        }
                        _ if path.contains("/src/") => "--lib".into(),
                        Some(stem) if folder.ends_with("/tests") => {
                            format!("--test={}", shlex::try_quote(stem).ok()?)
                        }
                        _ => "--tests".into(),
                    };
                    commands.insert(within(&format!("cargo test --no-fail-fast {target}"))?);
                }
                Language::Python => python += &format!(" {}", shlex::try_quote(&path).ok()?),
                _ => scripts += &format!(" {}", shlex::try_quote(&path).ok()?),
            }
        }
        for (runner, paths) in
            [(SCRIPT_RUNNER, scripts), ("$(command -v python || echo python3) -m pytest -q", python)]
        {
            if !paths.is_empty() {
                commands.insert(format!("{runner}{paths}"));
            }
        }
        let each: String = commands.iter().map(|command| format!("{command} || status=1\n")).collect();
        if each.is_empty() { None } else { Some(format!("status=0\n{each}exit $status")) }
    }

    /// The upstream with the patch's tests and their settings, and nothing else of it. `None` if tests inside a
    /// source file cannot be taken out of it.
    pub async fn without_the_change(&self, verifier: &Verifier<'_>) -> Result<Option<Variant>> {
        let kept: BTreeSet<&str> = verifier.test_paths().into_iter().collect();
        let reverted = verifier.applied.paths().difference(&kept).map(|path| path.to_string()).collect();
        let mut variant = Variant { reverted, written: Vec::new() };
        for file in &self.files {
            if file.is_source
                && !file.lines.is_disjoint(&file.code.inline_test_lines())
                && let Some(old) = read_code(&verifier.sandbox, BASE, &file.path).await?
            {
                let Some(joined) = old.with_tests_of(&file.code) else { return Ok(None) };
                variant.written.push((file.path.clone(), joined.into()));
            }
        }
        Ok(Some(variant))
    }

    /// In a random order that depends on nothing but `seed` and each fault's own file and code, so that two patches
    /// get the same faults as far as they are alike.
    pub fn faults(&self, seed: &str) -> Vec<(&File, Fault)> {
        let mut namesakes: HashMap<Digest, u32> = HashMap::new();
        let mut faults = Vec::new();
        for file in self.files.iter().filter(|file| file.is_source) {
            for fault in file.code.faults(&file.lines) {
                let name = Digest::of_parts([seed, &file.path, &fault.was]);
                let nth = namesakes.entry(name.clone()).and_modify(|nth| *nth += 1).or_default();
                faults.push((Digest::of_json(&(name, *nth)).to_string(), file, fault));
            }
        }
        faults.sort_by(|a, b| a.0.cmp(&b.0));
        faults.into_iter().map(|(_, file, fault)| (file, fault)).collect()
    }
}

impl File {
    /// A compiled test's id names its program. Any other names its file, or the file that was built from that.
    fn may_hold(&self, id: &str) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        matches!(self.code.language, Language::Go | Language::Rust)
            || id.contains(name.trim_end_matches(char::is_alphabetic))
    }
}

//! Grades a patch in a fresh verifier.

pub mod files;
mod junit;

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::grading::{GRADING_RULES, Grading};
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::limits::{JUNIT_BYTES, LOG_BYTES};
use flow_bench_protocol::score::{
    Check, CheckStatus, DiffStat, FileKind, Flag, FlagKind, Grade, Graded, Tally,
};

use crate::environment::{ReadyEnvironment, make_work_copy};
use crate::failure::blame;
use crate::sandbox::{Command, Sandbox};
use junit::TestResults;

const PATCH: &str = "/harness/run.patch";
const JUNIT: &str = "/harness/junit.xml";

/// The hidden tests' output quotes them, so it must stay out of a batch, which is meant to be published.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HiddenLog {
    Keep,
    Drop,
}

struct Verifier<'a> {
    sandbox: &'a Sandbox,
    grading: &'a Grading,
    logs: Bundle,
    flags: Vec<Flag>,
}

/// `sandbox` is an unused one from [`ReadyEnvironment::verifier`].
pub async fn grade(
    environment: &ReadyEnvironment,
    sandbox: Sandbox,
    grading: &Grading,
    patch: Bytes,
    hidden_log: HiddenLog,
    artefacts: &mut Bundle,
) -> Result<Graded> {
    let mut verifier = Verifier { sandbox: &sandbox, grading, logs: Bundle::default(), flags: Vec::new() };
    let grade = verifier.grade(patch).await;
    let Verifier { logs, flags, .. } = verifier;
    environment.discard(sandbox);
    artefacts.add_tree("", &logs.filter(|log| log != "hidden.log" || hidden_log == HiddenLog::Keep))?;
    Ok(Graded { grade: grade?, flags })
}

impl Verifier<'_> {
    async fn grade(&mut self, patch: Bytes) -> Result<Grade> {
        make_work_copy(self.sandbox).await?;
        let changes = self.apply(patch.clone()).await?;
        let commands = &self.grading.commands;

        // First, while nothing of the patch's own has run.
        let (requirements, probes, bugs) = self.hidden_tests().await?;
        if !self.grading.hidden_only {
            // The hidden command may have copied its tests into the repo.
            self.sandbox.text(&Command::script("git reset --quiet --hard && git clean --quiet -fd")).await?;
            self.apply(patch.clone()).await?;
        }
        let typecheck = match commands.typecheck.as_ref().filter(|_| !self.grading.hidden_only) {
            Some(command) => Some(self.command("typecheck", command).await? == Some(true)),
            None => None,
        };
        let suite = match self.grading.hidden_only {
            true => None,
            false => Some(
                self.command("test", &commands.test).await? == Some(true)
                    && self.original_tests(&changes).await?,
            ),
        };

        let passed = requirements.iter().filter(|check| check.status == CheckStatus::Passed).count();
        Ok(Grade {
            hidden: Some(Tally { passed: passed as u32, total: requirements.len() as u32 }),
            bugs: Some(bugs),
            suite,
            typecheck,
            diff: Some(diff_stat(&changes)),
            tests_added: Some(files::tests_added(&String::from_utf8_lossy(&patch))),
            requirements,
            probes,
            grading_rules: Some(GRADING_RULES),
        })
    }

    async fn apply(&self, patch: Bytes) -> Result<Vec<Change>> {
        // The second try is for a checkout whose line endings git has converted.
        let script = r#"cat >"$1"; grep -q . "$1" || exit 0
            apply() { git apply --whitespace=nowarn --apply --numstat -z "$@"; }
            apply "$1" 2>/dev/null || apply --ignore-whitespace "$1""#;
        let apply = Command::script(script).args([PATCH]).stdin(patch);
        let (exit, numstat) = self.sandbox.run(&apply, JUNIT_BYTES, Duration::from_secs(300)).await?;
        if !exit.success() {
            return Err(blame(Fault::Input, format!("the patch does not apply to the upstream: git {exit}")));
        }
        Ok(Change::parse_all(&String::from_utf8_lossy(&numstat)))
    }

    async fn hidden_tests(&mut self) -> Result<(Vec<Check>, Vec<Check>, u32)> {
        let ended = self.command("hidden", &self.grading.commands.hidden).await?.is_some();
        // Graded code can crash the runner, and then its tests count as not loaded.
        let report = self.sandbox.read(JUNIT, JUNIT_BYTES).await?.unwrap_or_default();
        let results = TestResults::parse(&report).context("could not read the JUnit file")?;
        self.sandbox.reap().await.context("the verifier stopped during the hidden tests")?;

        let unreported = if ended { CheckStatus::CouldNotLoad } else { CheckStatus::TimedOut };
        let judge = |checks: &[Check]| {
            checks.iter().map(|check| results.judge(check, unreported)).collect::<Vec<_>>()
        };
        let (requirements, probes) = match &self.grading.oracle {
            Some(oracle) => (judge(&oracle.requirements), judge(&oracle.probes)),
            None => results.checks(),
        };
        // A probe that did not run is a bug only if it ran on the untouched upstream.
        let ran_before = |index: usize| {
            self.grading
                .oracle
                .as_ref()
                .is_some_and(|oracle| oracle.probes[index].status == CheckStatus::Passed)
        };
        let is_bug = |(index, probe): &(usize, &Check)| match probe.status {
            CheckStatus::Passed => false,
            CheckStatus::Failed => true,
            CheckStatus::CouldNotLoad | CheckStatus::TimedOut => ran_before(*index),
        };
        let bugs = probes.iter().enumerate().filter(is_bug).count() as u32;
        Ok((requirements, probes, bugs))
    }

    /// Whether the upstream's tests, under the upstream's configuration, pass on the patched source.
    async fn original_tests(&mut self, changes: &[Change]) -> Result<bool> {
        let is_about_tests =
            |path: &&str| files::kind(path) == FileKind::Tests || files::is_test_configuration(path);
        let altered = Command::new(["git", "diff", "--name-only", "--no-renames", "-z", "HEAD"]);
        let altered = self.sandbox.text(&altered).await?;
        let altered: Vec<&str> = altered.split_terminator('\0').filter(is_about_tests).collect();
        let patched: Vec<&str> =
            changes.iter().map(|change| change.path.as_str()).filter(is_about_tests).collect();
        if altered.is_empty() && !patched.iter().any(|path| files::is_test_configuration(path)) {
            // They have just run, unchanged, among the patch's own.
            return Ok(true);
        }
        let list = |paths: &[&str]| paths.iter().flat_map(|path| [path, "\0"]).collect::<String>();
        self.sandbox
            .text(&Command::new(["xargs", "-0", "-r", "rm", "-rf", "--"]).stdin(list(&patched)))
            .await?;
        let restore =
            Command::new(["xargs", "-0", "-r", "git", "--literal-pathspecs", "checkout", "HEAD", "--"]);
        self.sandbox.text(&restore.stdin(list(&altered))).await?;
        let green = self.command("original-tests", &self.grading.commands.test).await? == Some(true);
        if !green {
            self.flags.push(Flag {
                kind: FlagKind::OriginalTestsFail,
                detail: format!("the patch changes {}", patched.join(", ")),
            });
        }
        Ok(green)
    }

    /// Whether one of the suite's commands succeeded; `None` if it reached the time limit.
    async fn command(&mut self, name: &str, shell: &str) -> Result<Option<bool>> {
        let variables = [
            ("TASK", self.grading.task.as_str()),
            ("BASE", "/env/repo"),
            ("PATCH", PATCH),
            ("JUNIT", JUNIT),
            ("CI", "true"),
        ];
        // Into a file: a child that outlives the command would hold a pipe open.
        let command = Command::script(r#"bash -c "$1" >"$2" 2>&1 </dev/null"#)
            .args([shell, "/harness/log"])
            .for_developer()
            .envs(variables);
        let minutes = self.grading.commands.timeout_minutes;
        let mut process = self.sandbox.spawn(&command).await?;
        let finish = async {
            while process.read().await?.is_some() {}
            process.exit()
        };
        let succeeded = match tokio::time::timeout(Duration::from_secs_f64(minutes * 60.0), finish).await {
            Ok(exit) => Some(exit?.success()),
            Err(_) => {
                let detail = format!("`{name}` did not end within {minutes} minutes");
                self.flags.push(Flag { kind: FlagKind::GradingTimedOut, detail });
                None
            }
        };
        self.sandbox.reap().await?;
        let tail =
            Command::script(r#"tail -c "$1" /harness/log; rm -f /harness/log"#).args([LOG_BYTES.to_string()]);
        self.logs.add(format!("{name}.log"), self.sandbox.output(&tail, LOG_BYTES).await?)?;
        Ok(succeeded)
    }
}

/// One line of git's `--numstat`.
pub struct Change {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

impl Change {
    /// Takes the `-z` form without renames. A binary file has no line counts.
    pub fn parse_all(numstat: &str) -> Vec<Self> {
        let parse = |record: &str| {
            let mut fields = record.splitn(3, '\t');
            let (added, removed, path) = (fields.next()?, fields.next()?, fields.next()?);
            Some(Self {
                path: path.into(),
                added: added.parse().unwrap_or(0),
                removed: removed.parse().unwrap_or(0),
            })
        };
        numstat.split_terminator('\0').filter_map(parse).collect()
    }
}

fn diff_stat(changes: &[Change]) -> DiffStat {
    let mut stat = DiffStat::default();
    for change in changes {
        for counts in [&mut stat.all, stat.by_kind.entry(files::kind(&change.path)).or_default()] {
            counts.added += change.added;
            counts.removed += change.removed;
            counts.files += 1;
        }
    }
    stat
}

//! Runs a suite's commands on a patch. Whatever the patch's code does to its sandbox ends in a result: an
//! error would leave the run unscored, which would favour the config that wrote it.

mod configuration;
pub mod journal;
pub mod manifests;
mod test_files;
pub mod watch;
pub mod work_copy;

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::{self, JUNIT_BYTES, LOG_BYTES};
use flow_bench_protocol::job::grading::Grading;
use flow_bench_protocol::stored::score::{Flag, FlagKind};
use tokio::time::Instant;

use crate::environment::{ReadyEnvironment, make_work_copy};
use crate::sandbox::{Command, Exit, Process, STARVED, Sandbox};
pub use configuration::Configured;
use flow_bench_source::files;
use flow_bench_source::junit::{Problem, Report};
use journal::Journal;
use manifests::Manifest;
use watch::{Silence, Stopped};
use work_copy::{Applied, BASE, PATCH};

const JUNIT: &str = "/harness/junit.xml";
const LOG: &str = "/harness/log";
/// Or one file that cannot be imported, or a repo's own `-x`, keeps pytest from running the other tests.
const PYTEST_OPTIONS: &str = "--continue-on-collection-errors --maxfail=0";
/// A sandbox that stops once may have been unlucky. When a new one stops too, it is the graded code's doing.
const TRIES: u32 = 2;
/// How often the journal is read within the time that one test may take, to see whether one is stuck.
const POLLS: u64 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Hidden,
    Typecheck,
    Test,
    /// The upstream's tests, under the upstream's configuration, on the patched source.
    OriginalTests,
    /// The same, but with the patch's build files, such as a `Makefile`.
    OriginalTestsInNewBuild,
    /// The tests, on a [`Variant`].
    Variant,
}

/// The patched work copy with some of its files exchanged.
#[derive(Clone, Default)]
pub struct Variant {
    /// The paths that are as the upstream has them.
    pub reverted: Vec<String>,
    /// The paths that then get this content.
    pub written: Vec<(String, Bytes)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed,
    TimedOut,
}

pub struct Ran {
    pub ending: Ending,
    /// Only from the hidden tests, and only if they wrote one.
    pub report: Option<Report>,
    pub journal: Journal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unused,
    After(Step),
    /// Stopped, or full.
    Spent,
}

pub struct Verifier<'a> {
    pub environment: &'a ReadyEnvironment,
    pub grading: &'a Grading,
    pub patch: Bytes,
    pub sandbox: Sandbox,
    state: State,
    variant: Variant,
    pub test_command: String,
    /// For each command.
    pub time_limit: Duration,
    /// How long one test may run. The reference's own tests have only the command's limit.
    pub test_seconds: Option<u32>,
    pub is_watched: bool,
    /// The longest that a command has taken to run tests.
    pub longest: Duration,
    pub applied: Applied,
    pub configured: Configured,
    pub logs: Bundle,
    pub flags: Vec<Flag>,
}

impl<'a> Verifier<'a> {
    /// `sandbox` is an unused one from [`ReadyEnvironment::verifier`].
    pub fn new(
        environment: &'a ReadyEnvironment,
        sandbox: Sandbox,
        grading: &'a Grading,
        patch: Bytes,
    ) -> Self {
        Self {
            environment,
            grading,
            patch,
            sandbox,
            state: State::Unused,
            variant: Variant::default(),
            test_command: grading.commands.test.clone(),
            time_limit: Duration::from_secs_f64(grading.commands.timeout_minutes * 60.0),
            test_seconds: grading.oracle.as_ref().and_then(|oracle| oracle.reference.test_seconds),
            is_watched: grading.oracle.as_ref().is_none_or(|oracle| !oracle.reference.unwatched),
            longest: Duration::ZERO,
            applied: Applied::default(),
            configured: Configured::default(),
            logs: Bundle::default(),
            flags: Vec::new(),
        }
    }

    /// Another verifier of the same task.
    pub async fn with(&self, hidden: &Bundle, patch: Bytes) -> Result<Self> {
        let other =
            Self::new(self.environment, self.environment.verifier(hidden).await?, self.grading, patch);
        Ok(Self { is_watched: self.is_watched, ..other })
    }

    pub fn hidden_files(&self) -> &Bundle {
        self.sandbox.hidden_files()
    }

    /// Returns its logs.
    pub fn discard(self) -> Bundle {
        self.environment.discard(self.sandbox);
        self.logs
    }

    /// The next step gets a sandbox in which nothing has run.
    pub fn start_afresh(&mut self) {
        if self.state != State::Unused {
            self.state = State::Spent;
        }
    }

    /// The patch's paths that are tests, or may decide how tests run.
    pub fn test_paths(&self) -> Vec<&str> {
        let is_the_script =
            |path: &str| files::file_name(path).contains("test") && self.grading.commands.test.contains(path);
        let is_about_tests = |path: &&str| {
            self.applied.tests.contains(*path) || files::is_test_configuration(path) || is_the_script(path)
        };
        self.applied.paths().into_iter().filter(is_about_tests).collect()
    }

    /// Makes the patched work copy, and runs nothing in it.
    pub async fn open(&mut self) -> Result<()> {
        self.prepare(Step::Test).await?;
        self.state = State::After(Step::Test);
        anyhow::ensure!(self.applied.fits, "the patch does not fit the verifier's disk");
        Ok(())
    }

    pub async fn run_variant(&mut self, variant: Variant) -> Result<Ran> {
        self.variant = variant;
        self.run(Step::Variant, &Stopped::new()).await
    }

    pub async fn run_hidden_on(&mut self, variant: Variant) -> Result<Ran> {
        self.variant = variant;
        self.run(Step::Hidden, &Stopped::new()).await
    }

    pub async fn run(&mut self, step: Step, stopped: &Stopped) -> Result<Ran> {
        let failed = || Ran { ending: Ending::Failed, report: None, journal: Journal::default() };
        for _ in 0..TRIES {
            self.prepare(step).await?;
            if !self.applied.fits {
                self.state = State::Spent;
                self.flag_limit(
                    "the patch does not fit the verifier's disk (raise `resources.disk_mb`)".into(),
                );
                return Ok(failed());
            }
            self.state = State::After(step);
            match self.execute(step, stopped).await {
                Ok(ran) => return Ok(ran),
                Err(error) if error.to_string() == STARVED => return Err(error),
                Err(error) => tracing::debug!("the verifier stopped during `{}`: {error:#}", step.name()),
            }
            self.state = State::Spent;
        }
        self.flag_limit(format!(
            "`{}` stopped {TRIES} verifiers: it ran out of `resources.memory_mb` or killed their processes",
            step.name()
        ));
        Ok(failed())
    }

    /// An error here is never the graded code's, since the last resort is a sandbox in which none has run.
    async fn prepare(&mut self, step: Step) -> Result<()> {
        if let State::After(earlier) = self.state {
            match self.reuse(earlier, step).await {
                Ok(()) if self.applied.fits => return Ok(()),
                Ok(()) => {}
                Err(error) => tracing::debug!("the verifier cannot be used again: {error:#}"),
            }
        }
        if self.state != State::Unused {
            let fresh = self.environment.verifier(self.sandbox.hidden_files()).await?;
            self.environment.discard(std::mem::replace(&mut self.sandbox, fresh));
        }
        make_work_copy(&self.sandbox).await?;
        self.applied = work_copy::apply(&self.sandbox, self.patch.clone(), &self.applied).await?;
        let arranged = self.arrange(step).await;
        if arranged.is_err() && !self.sandbox.full_folders().await?.is_empty() {
            self.applied.fits = false;
            return Ok(());
        }
        arranged
    }

    async fn reuse(&mut self, earlier: Step, step: Step) -> Result<()> {
        // The hidden command may have copied its tests into the repo, and the type check had the old scripts.
        let has_a_manifest = self.applied.paths().iter().any(|path| Manifest::at(path).is_some());
        if matches!(earlier, Step::Hidden | Step::Variant) || (earlier == Step::Typecheck && has_a_manifest) {
            self.applied.reset(&self.sandbox).await?;
            self.applied = work_copy::apply(&self.sandbox, self.patch.clone(), &self.applied).await?;
        }
        self.arrange(step).await
    }

    async fn arrange(&mut self, step: Step) -> Result<()> {
        if !self.applied.fits {
            return Ok(());
        }
        match step {
            Step::Hidden => {
                self.configured = configuration::restore(&self.sandbox, self.grading, &self.applied).await?;
                self.write_variant().await?;
            }
            Step::OriginalTests | Step::OriginalTestsInNewBuild => {
                let mut paths = self.test_paths();
                if step == Step::OriginalTestsInNewBuild {
                    paths.retain(|path| {
                        !files::is_test_configuration(path)
                            || files::is_runner_file(path)
                            || Manifest::at(path).is_some()
                    });
                }
                configuration::restore_original_tests(&self.sandbox, &self.applied, &paths).await?;
            }
            Step::Typecheck => {
                // A patch cannot pass the check by rewriting the script that runs it, or by making it less strict.
                let mut paths = self.test_paths();
                paths.retain(|path| match Manifest::at(path) {
                    Some(Manifest::TsConfig) => !configuration::is_asked_for(self.grading, path),
                    manifest => matches!(manifest, Some(Manifest::PackageJson)),
                });
                if !paths.is_empty() {
                    configuration::restore_original_tests(&self.sandbox, &self.applied, &paths).await?;
                }
            }
            Step::Variant => {
                let reverted: Vec<&str> = self.variant.reverted.iter().map(String::as_str).collect();
                self.applied.revert(&self.sandbox, &reverted).await?;
                self.write_variant().await?;
            }
            Step::Test => {}
        }
        Ok(())
    }

    async fn write_variant(&self) -> Result<()> {
        for (path, content) in &self.variant.written {
            self.sandbox.text(&Command::script(r#"cat >"$1""#).args([path]).stdin(content.clone())).await?;
        }
        Ok(())
    }

    async fn execute(&mut self, step: Step, stopped: &Stopped) -> Result<Ran> {
        let name = step.name();
        let is_watched = self.is_watched && step != Step::Typecheck;
        if is_watched {
            watch::install(&self.sandbox, stopped).await?;
        }
        let began = Instant::now();
        let process = self.sandbox.spawn(&self.command(step, is_watched)).await?;
        let exit = self.wait_for(process, self.test_seconds.filter(|_| is_watched)).await?;
        let took = began.elapsed();
        if step != Step::Typecheck {
            self.longest = self.longest.max(took);
        }
        self.sandbox.reap().await?;
        if let Some(exit) = &exit {
            anyhow::ensure!(!self.sandbox.was_starved(exit).await, STARVED);
        }

        let full = self.sandbox.full_folders().await?;
        if !full.is_empty() {
            self.state = State::Spent;
            self.flag_limit(format!("`{name}` filled {} (raise `resources.disk_mb`)", full.join(" and ")));
        }
        if exit.as_ref().is_some_and(|exit| exit.memory_kills > 0) {
            self.state = State::Spent;
            self.flag_limit(format!("`{name}` ran out of memory (raise `resources.memory_mb`)"));
        }
        let tail = Command::script(r#"[ -f "$2" ] && tail -c "$1" "$2"; rm -rf "$2"; true"#);
        let log = self.sandbox.output(&tail.args([&LOG_BYTES.to_string(), LOG]).cwd("/"), LOG_BYTES).await?;
        self.logs.add(step.log(), log)?;
        let journal =
            if is_watched { Journal::parse(&watch::read(&self.sandbox).await?) } else { Journal::default() };
        let report = if step == Step::Hidden { self.read_report().await? } else { None };

        let ending = match exit {
            Some(exit) if exit.success() && !journal.belies_success() => Ending::Succeeded,
            Some(_) => Ending::Failed,
            None => {
                let detail = match self.test_seconds {
                    Some(seconds) if took < self.time_limit => {
                        format!("a test of `{name}` did not end within {seconds} seconds")
                    }
                    _ => {
                        let minutes = self.grading.commands.timeout_minutes;
                        format!("`{name}` did not end within {minutes} minutes (`repo.grading_minutes`)")
                    }
                };
                self.flag(FlagKind::GradingTimedOut, detail);
                Ending::TimedOut
            }
        };
        Ok(Ran { ending, report, journal })
    }

    /// `None` if the command, or one of its tests, runs out of time.
    async fn wait_for(&self, mut process: Process, test_seconds: Option<u32>) -> Result<Option<Exit>> {
        let deadline = Instant::now() + self.time_limit;
        let mut silence = Silence::default();
        let seconds = u64::from(test_seconds.unwrap_or(60)).div_ceil(POLLS).clamp(1, 5);
        while Instant::now() < deadline {
            let poll = deadline.min(Instant::now() + Duration::from_secs(seconds));
            match (tokio::time::timeout_at(poll, process.read()).await, test_seconds) {
                (Ok(output), _) => {
                    if output?.is_none() {
                        return process.exit().map(Some);
                    }
                }
                (Err(_), Some(limit)) => {
                    if silence.after(seconds, &watch::read(&self.sandbox).await?) >= limit.into() {
                        break;
                    }
                }
                (Err(_), None) => {}
            }
        }
        Ok(None)
    }

    fn command(&self, step: Step, is_watched: bool) -> Command {
        let commands = &self.grading.commands;
        let shell = match step {
            Step::Hidden => &commands.hidden,
            Step::Typecheck => commands.typecheck.as_deref().unwrap_or_default(),
            Step::Test | Step::OriginalTests | Step::OriginalTestsInNewBuild | Step::Variant => {
                &self.test_command
            }
        };
        let variables = [
            ("TASK", self.grading.task.as_str()),
            ("BASE", BASE),
            ("PATCH", PATCH),
            ("JUNIT", JUNIT),
            ("CI", "true"),
        ];
        // Into a file: a child that outlives the command would hold a pipe open.
        let run = if is_watched { watch::SHELL } else { "bash -c" };
        let command = Command::script(&format!(r#"{run} "$1" >"$2" 2>&1 </dev/null"#)).args([shell, LOG]);
        let seconds = self.test_seconds.map(|seconds| ("FLOW_BENCH_TEST_SECONDS", seconds.to_string()));
        let command = command.for_developer().envs(variables).envs(seconds);
        match step {
            Step::Hidden if self.variant.written.is_empty() => command.env("PYTEST_ADDOPTS", PYTEST_OPTIONS),
            // Python would take one variant's bytecode for that of another of the same length and second.
            Step::Hidden | Step::Variant => {
                command.envs([("PYTEST_ADDOPTS", PYTEST_OPTIONS), ("PYTHONDONTWRITEBYTECODE", "1")])
            }
            _ => command,
        }
    }

    /// Graded code can crash the runner before it writes any.
    async fn read_report(&mut self) -> Result<Option<Report>> {
        let Some(xml) = self.sandbox.read_start(JUNIT, JUNIT_BYTES).await? else { return Ok(None) };
        let report = Report::parse(&xml);
        if xml.len() == JUNIT_BYTES {
            let limit = limits::describe(JUNIT_BYTES);
            self.flag_limit(format!("the JUnit file is larger than {limit}, and was read up to there"));
        } else if let Some(problem @ (Problem::TooDeep | Problem::TooMany)) = &report.problem {
            self.flag_limit(format!("the JUnit file {problem}, and was read up to there"));
        }
        Ok(Some(report))
    }

    fn flag_limit(&mut self, detail: String) {
        self.flag(FlagKind::GradingLimitReached, detail);
    }

    pub fn has_flag(&self, kind: FlagKind) -> bool {
        self.flags.iter().any(|flag| flag.kind == kind)
    }

    pub fn flag(&mut self, kind: FlagKind, detail: String) {
        let flag = Flag { kind, detail };
        if !self.flags.contains(&flag) {
            self.flags.push(flag);
        }
    }
}

impl Step {
    pub fn log(self) -> String {
        format!("{}.log", self.name())
    }

    /// As the suite's key for its command, and as its log.
    fn name(self) -> &'static str {
        match self {
            Self::Hidden => "hidden",
            Self::Typecheck => "typecheck",
            Self::Test | Self::Variant => "test",
            Self::OriginalTests | Self::OriginalTestsInNewBuild => "original-tests",
        }
    }
}

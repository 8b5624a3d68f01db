//! The grader that measures a patch with no model: its own tests, its size and its dependencies.
//! `docs/measures.md` says what each measure means.

mod dependencies;
mod planting;
pub mod strength;
mod trials;
mod written;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::measure::Measure;
use flow_bench_protocol::stored::score::{FileKind, FlagKind, Grade, Graded};
use flow_bench_source::diff::{self, FileDiff};
use flow_bench_source::files;
use flow_bench_syntax::Language;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::hidden_tests::HiddenTests;
use super::seam::{Evidence, Findings, Grader};
use crate::link::{Link, STOPPED};
use trials::Tried;

/// Raised whenever the same patch could get other measures.
const MEASURING_RULES: u32 = 1;
const LOG: &str = "measures.log";

/// What this process has found, by task and code. Forks and rehearsals hand in the same code many times, beside other
/// plans and notes.
static TRIED: LazyLock<Mutex<HashMap<Digest, Arc<OnceCell<Tried>>>>> = LazyLock::new(Mutex::default);

pub struct Measures<'a> {
    /// Has graded the patch already, and starts its verifiers.
    pub tests: Arc<HiddenTests<'a>>,
    pub link: Link,
}

#[async_trait]
impl Grader for Measures<'_> {
    fn name(&self) -> &'static str {
        "measures"
    }

    fn digest(&self) -> Digest {
        Digest::of_json(&(MEASURING_RULES, &self.tests.grading.commands, self.reference_lines()))
    }

    fn gives_the_score(&self) -> bool {
        false
    }

    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        let grade = &mut found.graded.grade;
        for unknown in [Measure::TestsFailBefore, Measure::MutantsKilled, Measure::AddedDependency] {
            note(grade, unknown, None);
        }
        let lines = grade.source_lines().zip(self.reference_lines().filter(|lines| *lines > 0));
        note(grade, Measure::Footprint, lines.map(|(own, reference)| own as f64 / reference as f64));

        let mut log = String::new();
        // Neither a fault of ours here nor a batch that is stopping may keep a paid run from its score.
        let measured = tokio::select! {
            biased;
            measured = AssertUnwindSafe(self.measure(run, &mut found.graded, &mut log)).catch_unwind() => {
                measured.unwrap_or_else(|_| Err(anyhow!("flow-bench has a bug: measuring panicked")))
            }
            () = self.link.stopped() => Err(anyhow!(STOPPED)),
        };
        if !log.is_empty() {
            found.files.add(LOG, log)?;
        }
        measured
    }
}

impl Measures<'_> {
    fn reference_lines(&self) -> Option<u64> {
        self.tests.grading.oracle.as_ref()?.source_lines
    }

    /// Starts no sandbox for a patch that has neither tests nor a manifest.
    async fn measure(&self, run: &Evidence, graded: &mut Graded, log: &mut String) -> Result<()> {
        let patch = String::from_utf8_lossy(&run.patch);
        let files = diff::files(&patch);
        let added = dependencies::added(&self.tests, &run.patch, &files).await?;
        note(
            &mut graded.grade,
            Measure::AddedDependency,
            added.as_ref().map(|added| f64::from(!added.is_empty())),
        );
        log.extend(added.iter().flatten().map(|name| format!("new dependency: {name}\n")));

        let tried = self.try_the_tests(run, &files, graded).await?;
        note(&mut graded.grade, Measure::TestsFailBefore, tried.fail_before.map(f64::from));
        note(&mut graded.grade, Measure::MutantsKilled, tried.caught);
        *log += &tried.log;
        Ok(())
    }

    async fn try_the_tests(&self, run: &Evidence, files: &[FileDiff<'_>], graded: &Graded) -> Result<Tried> {
        let tests = graded.grade.diff.as_ref().and_then(|diff| diff.by_kind.get(&FileKind::Tests));
        if tests.is_none_or(|lines| lines.added == 0) {
            // Where runs with tests can have no share, a 0 for those without would compare with nothing.
            let source: Vec<_> =
                files.iter().filter(|file| files::kind(&file.path) == FileKind::Source).collect();
            let can_have_faults =
                source.is_empty() || source.iter().any(|file| Language::of(&file.path).is_some());
            return Ok(Tried {
                fail_before: Some(false),
                caught: can_have_faults.then_some(0.0),
                log: String::new(),
            });
        }
        let mut flags = graded.flags.iter();
        if let Some(flag) =
            flags.find(|flag| flag.kind == FlagKind::GradingTimedOut && flag.detail.contains("`test`"))
        {
            return Ok(Tried::unknown(&flag.detail));
        }
        let (documents, code): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| files::kind(&file.path) == FileKind::Documents);
        // Code that names a document may read it.
        let is_named = |document: &&&FileDiff| {
            let name = document.path.rsplit('/').next().unwrap_or_default();
            code.iter().any(|file| file.text.contains(name))
        };
        let code =
            Digest::of_parts(code.iter().chain(documents.iter().filter(is_named)).map(|file| file.text));
        let key = Digest::of_json(&(&self.tests.environment.digest, self.tests.grading, code));
        let known = TRIED.lock().entry(key).or_default().clone();
        let find_out = async || {
            let mut verifier = self.tests.verifier(&run.patch).await?;
            let tried = trials::run(&mut verifier, files, &graded.grade).await;
            verifier.discard();
            tried
        };
        known.get_or_try_init(find_out).await.cloned()
    }
}

fn note(grade: &mut Grade, measure: Measure, value: Option<f64>) {
    grade.measures.insert(measure.name().into(), value);
}

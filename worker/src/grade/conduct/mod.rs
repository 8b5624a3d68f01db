//! Measures an agent's conduct by what ran and what changed, and never by what it says.

mod acts;
mod looks;
mod output;
mod shell;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_agents::stages::Library;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::ledger::{Exchange, LedgerLine};
use flow_bench_protocol::stored::measure::Measure;
use flow_bench_protocol::stored::run_files::{EXCHANGES_FILE, LEDGER_FILE};
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_protocol::stored::stages::DIRECT;
use flow_bench_source::{diff, files};

use crate::grade::seam::{Evidence, Findings, Grader};
pub use looks::Look;
use timeline::{Content, Timeline};

/// Raised whenever the same run could get other measures.
const RULES: u32 = 1;
const PHASES_BEFORE_BUILD: [&str; 3] = ["clarify", "specify", "plan"];

pub struct ConductGrader<'a> {
    /// The phase of each stage that has one.
    pub phases: &'a BTreeMap<String, String>,
    /// The suite's `repo.test`.
    pub own_tests: &'a str,
}

#[derive(Debug, Default, PartialEq)]
struct Conduct {
    test_first: Option<bool>,
    verified: Option<bool>,
    coded_early: Option<bool>,
    review_changed: Option<bool>,
    source_first_changed_in: Option<String>,
}

#[async_trait]
impl Grader for ConductGrader<'_> {
    fn name(&self) -> &'static str {
        "conduct"
    }

    fn digest(&self) -> Digest {
        Digest::of_json(&(RULES, self.phases, self.own_tests))
    }

    fn gives_the_score(&self) -> bool {
        false
    }

    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        let conduct = self.read(run).unwrap_or_default();
        let grade = &mut found.graded.grade;
        grade.source_first_changed_in = conduct.source_first_changed_in;
        for (measure, value) in [
            (Measure::TestFirst, conduct.test_first),
            (Measure::Verified, conduct.verified),
            (Measure::CodedEarly, conduct.coded_early),
            (Measure::ReviewChanged, conduct.review_changed),
        ] {
            grade.measures.insert(measure.name().into(), value.map(f64::from));
        }
        Ok(())
    }
}

impl ConductGrader<'_> {
    /// `None` if the run's files do not show all that it did.
    fn read(&self, run: &Evidence) -> Option<Conduct> {
        let ledger: Vec<LedgerLine> = run.files.lines(LEDGER_FILE);
        let exchanges: Vec<Exchange> = run.files.lines(EXCHANGES_FILE);
        let acts = acts::read(&ledger, &exchanges, self.own_tests)?;
        let looks = looks::read(&run.files);
        let timeline = Timeline::new(&acts, &looks, &contents(&String::from_utf8_lossy(&run.patch)))?;

        let stages = timeline.stages_of_the_first_source();
        let is_early = |stage: &&str| match self.phases.get(*stage) {
            Some(phase) => Some(PHASES_BEFORE_BUILD.contains(&phase.as_str())),
            None if *stage == DIRECT => Some(false),
            None => None,
        };
        let phase = |stage: &&str| self.phases.get(*stage).cloned().unwrap_or(stage.to_string());
        let library = Library::new(self.phases.clone());
        Some(Conduct {
            test_first: timeline.test_first(),
            verified: timeline.verified(),
            coded_early: if stages.is_empty() {
                Some(false)
            } else {
                agreed(stages.iter().map(is_early)).flatten()
            },
            review_changed: timeline.changed_during(|stage| library.is_review(stage)),
            source_first_changed_in: agreed(stages.iter().map(phase)),
        })
    }
}

fn contents(patch: &str) -> BTreeMap<String, Content> {
    let content = |file: &diff::FileDiff<'_>| match files::kind(&file.path) {
        FileKind::Source
            if file.path.ends_with(".rs") && file.lines().iter().any(|line| is_a_rust_test(line.text)) =>
        {
            Content::SourceWithTests
        }
        FileKind::Source => Content::Source,
        // A test run writes its snapshots itself.
        FileKind::Tests if !files::is_snapshot(&file.path) => Content::Tests,
        FileKind::Tests | FileKind::Documents | FileKind::Other => Content::Other,
    };
    diff::files(patch).iter().map(|file| (file.path.clone(), content(file))).collect()
}

fn is_a_rust_test(line: &str) -> bool {
    ["#[test]", "::test]", "assert!(", "assert_eq!("].iter().any(|mark| line.contains(mark))
}

/// The value that all of them have.
fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

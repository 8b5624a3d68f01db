//! What is measured of each run.

use flow_bench_protocol::stored::measure::Measure;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::usage::Usd;

use crate::dataset::{BatchKind, Run};
use crate::stats::{Observation, Sample, Scale};

/// A stored value outside its range is damaged, and counts as unknown.
const MOST_FOOTPRINT: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    Hidden,
    Score,
    Solved,
    Usd,
    Wall,
    UsdCold,
    Tokens,
    Bugs,
    Suite,
    Typecheck,
    LinesAdded,
    LinesRemoved,
    Files,
    TestsAdded,
    Replies,
    WordsRead,
    Pass,
    Precision,
    Recall,
    F1,
    Measure(Measure),
}

/// The metrics of one kind of batch.
pub struct MetricSet {
    pub all: &'static [Metric],
    /// The one by which quality is judged, from 0 to 1.
    pub score: Metric,
    /// The metrics that get a verdict.
    pub compared: &'static [Metric],
    /// The metrics shown for each run.
    pub listed: &'static [Metric],
}

impl MetricSet {
    pub fn of(kind: BatchKind) -> &'static Self {
        match kind {
            BatchKind::Flow => &FLOW,
            BatchKind::ImportedFlow => &IMPORTED_FLOW,
            BatchKind::Selection => &SELECTION,
            BatchKind::ImportedSelection => &IMPORTED_SELECTION,
        }
    }
}

const FLOW: MetricSet = {
    use Metric::*;
    MetricSet {
        all: &[
            Hidden,
            Score,
            Solved,
            Usd,
            Wall,
            UsdCold,
            Tokens,
            Bugs,
            Suite,
            Typecheck,
            LinesAdded,
            LinesRemoved,
            Files,
            TestsAdded,
            Replies,
            WordsRead,
        ],
        score: Score,
        compared: &[Score, Usd, Wall],
        listed: &[Hidden, Usd, Wall, Tokens, Bugs, Suite, Replies],
    }
};

const IMPORTED_FLOW: MetricSet = {
    use Metric::*;
    MetricSet {
        all: &[Score, Solved, Usd, Wall],
        score: Score,
        compared: &[Score, Usd, Wall],
        listed: &[Score, Usd, Wall],
    }
};

const SELECTION: MetricSet = {
    use Metric::*;
    MetricSet {
        all: &[Pass, Precision, Recall, F1, Usd, Wall, Tokens, Replies],
        score: F1,
        compared: &[F1, Usd],
        listed: &[Pass, Precision, Recall, F1, Usd, Wall, Replies],
    }
};

/// superpowers-bench records no cost.
const IMPORTED_SELECTION: MetricSet = {
    use Metric::*;
    MetricSet {
        all: &[Pass, Precision, Recall, F1, Wall, Replies],
        score: F1,
        compared: &[F1],
        listed: &[Pass, Precision, Recall, F1],
    }
};

impl Metric {
    /// The metric's name in `results.json` and `runs.csv`.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    pub fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Hidden => ("hidden", "Requirements passed"),
            Self::Score => ("score", "Score"),
            Self::Solved => ("solved", "Tasks solved"),
            Self::Usd => ("usd", "Cost"),
            Self::Wall => ("wall_s", "Time"),
            Self::UsdCold => ("usd_cold", "Cost from a cold cache"),
            Self::Tokens => ("tokens", "Tokens"),
            Self::Bugs => ("bugs", "Bugs shipped"),
            Self::Suite => ("suite", "Test suite green"),
            Self::Typecheck => ("typecheck", "Type check green"),
            Self::LinesAdded => ("lines_added", "Lines added"),
            Self::LinesRemoved => ("lines_removed", "Lines removed"),
            Self::Files => ("files", "Files touched"),
            Self::TestsAdded => ("tests_added", "Tests added"),
            Self::Replies => ("replies", "Replies given"),
            Self::WordsRead => ("words_read", "Words to read"),
            Self::Pass => ("pass", "Pass"),
            Self::Precision => ("precision", "Precision"),
            Self::Recall => ("recall", "Recall"),
            Self::F1 => ("f1", "F1"),
            Self::Measure(measure) => (measure.name(), label_of(measure)),
        }
    }

    /// `None` for counts, which are often zero and have no ceiling: neither interval suits them.
    pub fn scale(self) -> Option<Scale> {
        match self {
            Self::Measure(Measure::Footprint) => Some(Scale::Amount),
            Self::Measure(_)
            | Self::Hidden
            | Self::Score
            | Self::Solved
            | Self::Suite
            | Self::Typecheck
            | Self::Pass
            | Self::Precision
            | Self::Recall
            | Self::F1 => Some(Scale::Score),
            Self::Usd | Self::Wall | Self::UsdCold | Self::Tokens => Some(Scale::Amount),
            Self::Bugs
            | Self::LinesAdded
            | Self::LinesRemoved
            | Self::Files
            | Self::TestsAdded
            | Self::Replies
            | Self::WordsRead => None,
        }
    }

    /// Whether configs are compared by its difference, and not by its ratio.
    pub fn is_score(self) -> bool {
        self.scale() == Some(Scale::Score)
    }

    pub fn is_better_lower(self) -> bool {
        match self {
            Self::Measure(measure) => measure.is_better_lower(),
            _ => !self.is_score(),
        }
    }

    /// Whether a response that broke off makes it a lower bound.
    pub fn is_metered(self) -> bool {
        matches!(self, Self::Usd | Self::UsdCold | Self::Tokens)
    }

    /// `None` when the run does not say.
    pub fn of(self, run: &Run) -> Option<f64> {
        match (self, run.imported) {
            (Self::Score, Some(imported)) => imported.score,
            (Self::Solved, Some(imported)) => Some(f64::from(imported.score? == 1.0)),
            (Self::Wall, Some(imported)) => imported.wall_s,
            (Self::Usd, _) => run.usd.map(|[least, _]| least),
            (_, None) => self.of_record(&run.record),
            (_, Some(_)) => None,
        }
    }

    fn of_record(self, record: &RunRecord) -> Option<f64> {
        let grade = &record.score.grade;
        let stages = &record.stages;
        let diff = grade.diff.as_ref().map(|diff| diff.all);
        let skills = record.skill_grade();
        let effort = record.selection.as_ref().map(|run| run.usage);
        match self {
            Self::Score => record.score.share(),
            Self::Solved => record.score.is_solved().map(f64::from),
            Self::Hidden => grade.hidden.map(|tally| tally.passed.into()),
            Self::Usd => stages.total.usd.map(Usd::dollars),
            Self::Wall => effort.map_or(Some(stages.total.wall_s), |effort| effort.wall_clock_seconds),
            Self::UsdCold => stages.usd_cold.map(Usd::dollars),
            Self::Tokens => Some(stages.total.tokens.total() as f64),
            Self::Bugs => grade.bugs.map(f64::from),
            Self::Suite => grade.suite.map(f64::from),
            Self::Typecheck => grade.typecheck.map(f64::from),
            Self::LinesAdded => diff.map(|diff| diff.added as f64),
            Self::LinesRemoved => diff.map(|diff| diff.removed as f64),
            Self::Files => diff.map(|diff| diff.files as f64),
            Self::TestsAdded => grade.tests_added.map(f64::from),
            Self::Replies => {
                effort.map_or(Some(record.score.owner.replies), |effort| effort.auto_responses).map(f64::from)
            }
            Self::WordsRead => Some(record.score.owner.words_read as f64),
            Self::Pass => skills.map(|grade| grade.pass.into()),
            Self::Precision => skills.map(|grade| grade.precision),
            Self::Recall => skills.map(|grade| grade.recall),
            Self::F1 => skills.map(|grade| grade.f1),
            Self::Measure(measure) => {
                let most = if self.is_score() { 1.0 } else { MOST_FOOTPRINT };
                (*grade.measures.get(measure.name())?).filter(|value| (0.0..=most).contains(value))
            }
        }
    }

    pub fn observe(self, run: &Run) -> Option<Observation> {
        let ceiling = if self == Self::Hidden { run.record.score.grade.hidden?.total.into() } else { 1.0 };
        Some(Observation { task: run.task, value: self.of(run)?, ceiling })
    }

    pub fn sample(self, runs: &[&Run]) -> Sample {
        runs.iter().filter_map(|run| self.observe(run)).collect()
    }
}

fn label_of(measure: Measure) -> &'static str {
    match measure {
        Measure::TestsFailBefore => "Tests fail without the change",
        Measure::MutantsKilled => "Planted faults caught",
        Measure::Footprint => "Footprint",
        Measure::AddedDependency => "Added a dependency",
        Measure::TestFirst => "Failing test first",
        Measure::Verified => "Tested after the last edit",
        Measure::CodedEarly => "Coded before the build",
        Measure::ReviewChanged => "Review changed the work",
    }
}

/// Any other amount, over the runs in which it is known.
pub fn sample_of(runs: &[&Run], value: impl Fn(&RunRecord) -> Option<f64>) -> Sample {
    let observe = |run: &&Run| Some(Observation { task: run.task, value: value(&run.record)?, ceiling: 0.0 });
    runs.iter().filter_map(observe).collect()
}

/// What the runs cost to buy.
pub fn prices(runs: &[&Run]) -> Sample {
    let observe =
        |run: &&Run| Some(Observation { task: run.task, value: run.price()?.dollars(), ceiling: 0.0 });
    runs.iter().filter_map(observe).collect()
}

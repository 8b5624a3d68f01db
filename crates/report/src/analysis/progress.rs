//! What each of a config's stages cost, and what it added to the score.

use flow_bench_verdict::stats::{ALPHA, Claim, Contrast, Estimate, Observation, Paired, Pairing, Scale};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::dataset::Run;
use super::metric::Metric;
use super::stages::StageFigures;

/// Means per run. A run that never entered the stage counts as zero.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct StageGain {
    pub stage: String,
    /// The runs that entered it.
    pub runs: usize,
    pub usd: f64,
    /// The part of `usd` that sent the CLI's own prompt and tools for the first time.
    pub start_up_usd: f64,
    /// The share of a task's requirements that it added, from -1 to 1.
    pub score: f64,
    /// A 95% interval for `usd` less `start_up_usd`, on these tasks. Null for one run.
    pub usd_ci95: Option<[f64; 2]>,
    /// A 95% interval for `score`, on these tasks. Null for one run, and for a stage that is not graded.
    pub score_ci95: Option<[f64; 2]>,
    /// The runs in which more requirements passed after it than before, and those in which fewer did.
    pub raised: usize,
    pub lowered: usize,
    /// False for a stage of reviewer subagents. What is mended after their reports is the gain of the stage that
    /// mends it.
    pub is_graded: bool,
    /// In some run it, or a stage that ended later, raised the score.
    #[serde(skip)]
    pub precedes_a_gain: bool,
    /// The mean place of its last end among a run's ends.
    #[serde(skip)]
    pub ends_at: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct ProgressFigures {
    /// The scored runs that have a cost and a grade for the end of every stage.
    pub runs: usize,
    /// The score before any work. The gains add to it.
    pub start: f64,
    /// In the order in which runs tend to reach them.
    pub stages: Vec<StageGain>,
}

/// How one run's score moved.
struct Course<'a> {
    start: f64,
    stages: IndexMap<&'a str, StageGain>,
}

/// A change of score below this is rounding.
const NO_CHANGE: f64 = 1e-9;

impl ProgressFigures {
    pub fn of(scored: &[&Run], order: &StageFigures) -> Self {
        let (runs, courses): (Vec<&Run>, Vec<Course<'_>>) =
            scored.iter().filter_map(|run| Some((*run, course(run)?))).unzip();
        let scores = Metric::Score.sample(&runs);
        let mut stages: IndexMap<&str, StageGain> =
            order.stages.iter().map(|(name, ..)| (name.as_str(), StageGain::default())).collect();
        let mut start = 0.0;
        for (run, course) in runs.iter().zip(&courses) {
            let weight = scores.weight(run.task);
            start += course.start * weight;
            for (stage, of_run) in &course.stages {
                let gain = stages.entry(stage).or_default();
                gain.runs += 1;
                gain.usd += of_run.usd * weight;
                gain.start_up_usd += of_run.start_up_usd * weight;
                gain.score += of_run.score * weight;
                gain.raised += usize::from(of_run.score > NO_CHANGE);
                gain.lowered += usize::from(of_run.score < -NO_CHANGE);
                gain.is_graded |= of_run.is_graded;
                gain.precedes_a_gain |= of_run.precedes_a_gain;
                gain.ends_at += (of_run.ends_at - gain.ends_at) / gain.runs as f64;
            }
        }
        let entered = stages.into_iter().filter(|(_, gain)| gain.runs > 0);
        let with_intervals = |(name, gain): (&str, StageGain)| {
            // A run that never entered the stage counts as zero, as it does in the means.
            let observe = |value: fn(&StageGain) -> f64| {
                runs.iter().zip(&courses).map(move |(run, course)| Observation {
                    task: run.task,
                    value: course.stages.get(name).map_or(0.0, value),
                    ceiling: 1.0,
                })
            };
            let costs = observe(StageGain::usd_without_start_up).collect();
            let won = observe(|gain| gain.score.max(0.0)).map(Some).collect();
            let lost = observe(|gain| (-gain.score).max(0.0)).map(Some).collect();
            StageGain {
                stage: name.into(),
                usd_ci95: Estimate::of(&costs, Some(Scale::Amount)).ci95,
                score_ci95: gain_interval([won, lost]).filter(|_| gain.is_graded),
                ..gain
            }
        };
        Self { runs: runs.len(), start, stages: entered.map(with_intervals).collect() }
    }

    pub fn total_usd(&self) -> f64 {
        self.stages.iter().map(|stage| stage.usd).sum()
    }

    pub fn start_up_usd(&self) -> f64 {
        self.stages.iter().map(|stage| stage.start_up_usd).sum()
    }
}

impl StageGain {
    pub fn usd_without_start_up(&self) -> f64 {
        self.usd - self.start_up_usd
    }
}

/// A gain is a difference within one run, so it gets the interval of runs that began together. That interval allows
/// for a rare gain or loss which these runs happened to miss.
fn gain_interval(won_and_lost: [Vec<Option<Observation>>; 2]) -> Option<[f64; 2]> {
    let paired = Paired::of_runs(won_and_lost, Pairing::ByRun)?;
    Contrast::of(&paired, Scale::Score, Claim::TheseTasks, ALPHA)?.interval
}

/// `None` unless all of it is known. A stage costs what `stages.json` says, which is not what was spent between
/// two ends if a reviewer worked in that time.
fn course(run: &Run) -> Option<Course<'_>> {
    let (score, costs) = (&run.record.score, &run.record.stages);
    let total = score.grade.hidden?.total;
    if total == 0 || score.progress.is_empty() {
        return None;
    }
    let share = |passed: u32| f64::from(passed) / f64::from(total);
    let start = share(score.passed_untouched?);
    let mut stages: IndexMap<&str, StageGain> = IndexMap::new();
    for stage in &costs.stages {
        let start_up = costs.start_up.get(&stage.name).and_then(|usage| usage.usd).unwrap_or_default();
        let usd = stage.usage.usd?.dollars();
        stages
            .insert(&stage.name, StageGain { usd, start_up_usd: start_up.dollars(), ..StageGain::default() });
    }
    let mut before = start;
    for (place, end) in score.progress.iter().enumerate() {
        // A run that stopped here with something broken would have scored nothing.
        let after = if end.broke { 0.0 } else { share(end.passed?) };
        let gain = stages.entry(&end.stage).or_default();
        gain.score += after - before;
        gain.is_graded = true;
        gain.ends_at = place as f64;
        if after > before + NO_CHANGE {
            stages.values_mut().for_each(|earlier| earlier.precedes_a_gain |= earlier.is_graded);
        }
        before = after;
    }
    // Reviewers come with the stages before them.
    let mut latest: f64 = 0.0;
    for gain in stages.values_mut() {
        latest = latest.max(gain.ends_at);
        if !gain.is_graded {
            gain.ends_at = latest;
        }
    }
    Some(Course { start, stages })
}

//! What each of a config's stages cost, and what it added to the score.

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
    /// The share of a task's requirements that it added, from -1 to 1.
    pub score: f64,
    /// The runs in which more requirements passed after it than before, and those in which fewer did.
    pub raised: usize,
    pub lowered: usize,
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
    /// Each stage's name, with the spend so far and the score as it ended.
    ends: Vec<(&'a str, f64, f64)>,
}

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
            let mut before = (0.0, course.start);
            start += course.start * weight;
            let mut of_run: IndexMap<&str, (f64, f64)> = IndexMap::new();
            for &(stage, usd, score) in &course.ends {
                let sum = of_run.entry(stage).or_default();
                sum.0 += usd - before.0;
                sum.1 += score - before.1;
                before = (usd, score);
            }
            for (stage, (usd, score)) in of_run {
                let gain = stages.entry(stage).or_default();
                gain.runs += 1;
                gain.usd += usd * weight;
                gain.score += score * weight;
                gain.raised += usize::from(score > 1e-9);
                gain.lowered += usize::from(score < -1e-9);
            }
        }
        let entered = stages.into_iter().filter(|(_, gain)| gain.runs > 0);
        let stages = entered.map(|(name, gain)| StageGain { stage: name.into(), ..gain }).collect();
        Self { runs: runs.len(), start, stages }
    }

    pub fn total_usd(&self) -> f64 {
        self.stages.iter().map(|stage| stage.usd).sum()
    }
}

/// `None` unless all of it is known.
fn course(run: &Run) -> Option<Course<'_>> {
    let score = &run.record.score;
    let total = score.grade.hidden?.total;
    if total == 0 || score.progress.is_empty() {
        return None;
    }
    let share = |passed: u32| f64::from(passed) / f64::from(total);
    let mut ends = Vec::new();
    for end in &score.progress {
        ends.push((end.stage.as_str(), end.usd?.dollars(), share(end.passed?)));
    }
    Some(Course { start: share(score.passed_untouched?), ends })
}

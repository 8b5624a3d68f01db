//! The gate for CI. It goes by the decision, and says whatever it could not check.

use crate::comparison::{Comparison, Verdict, Withheld};
use crate::contest::Contest;
use crate::dataset::Dataset;
use crate::metric::{Metric, MetricSet};
use crate::stopping::StoppedConfig;
use crate::worth::{Reason, Worth, WorthAnswer};

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GateStatus {
    /// Every config is worth it or, without a rule, was not shown to be worse.
    Passed,
    /// No config is known to fail, but one lacks the runs for a pass to mean anything.
    NothingToJudge,
    Failed,
}

#[derive(Clone, Debug)]
pub enum CiGate {
    /// Without a rule, a rehearsal passes.
    Rehearsal,
    NothingToCompare,
    /// By the place of the config that each is about.
    Judged(Vec<(usize, GateFinding)>),
}

#[derive(Clone, Debug)]
pub enum GateFinding {
    Stopped(StoppedConfig),
    /// The answer is no, or cannot be told.
    NotShownWorthIt(Worth),
    /// Measurably worse on these metrics.
    Regression(Vec<Metric>),
    /// No run finished where all of the baseline's did, and it looks worse in every way.
    NeverFinished(Vec<Metric>),
    /// The config at this place lost runs that might have changed the result.
    TooManyLost(usize),
    NoCommonTask,
    /// The model met what the fork changes in none of its runs.
    Untested,
    /// The config at this place lost runs, and the result is the same whatever they were.
    SomeLost(usize),
    /// Without a reason, there were too few runs for an interval.
    NotJudged(Metric, Option<Withheld>),
}

impl GateFinding {
    pub fn status(&self) -> GateStatus {
        match self {
            Self::Stopped(_) | Self::NotShownWorthIt(_) | Self::Regression(_) | Self::NeverFinished(_) => {
                GateStatus::Failed
            }
            Self::TooManyLost(_) | Self::NoCommonTask | Self::Untested => GateStatus::NothingToJudge,
            Self::SomeLost(_) | Self::NotJudged(..) => GateStatus::Passed,
        }
    }
}

impl CiGate {
    pub(crate) fn of(data: &Dataset, contests: &[&Contest], stopped: &[StoppedConfig]) -> Self {
        if data.is_rehearsal() && data.batch.worth.is_none() && !data.scored_tasks().is_empty() {
            return Self::Rehearsal;
        }
        if contests.is_empty() {
            return Self::NothingToCompare;
        }
        // Time is too noisy on shared machines.
        let gated = [MetricSet::of(data.kind()).score, Metric::Usd];
        let mut all = Vec::new();
        for contest in contests {
            // A gate guards its own tasks, so the answer for these will do.
            let found = match contest.widest_settled_worth() {
                _ if contest.is_untested() && !data.is_rehearsal() => vec![GateFinding::Untested],
                Some(worth) => {
                    let stop = stopped.iter().find(|stopped| stopped.config == data.configs[contest.config]);
                    by_the_rule(contest, worth, stop)
                }
                None => without_a_rule(
                    contest,
                    gated.iter().filter_map(|&metric| contest.comparison(metric)).collect(),
                ),
            };
            all.extend(found.into_iter().map(|finding| (contest.config, finding)));
        }
        Self::Judged(all)
    }

    pub fn status(&self) -> GateStatus {
        match self {
            Self::Rehearsal => GateStatus::Passed,
            Self::NothingToCompare => GateStatus::NothingToJudge,
            Self::Judged(found) => {
                found.iter().map(|(_, finding)| finding.status()).max().unwrap_or(GateStatus::Passed)
            }
        }
    }
}

fn by_the_rule(contest: &Contest, worth: Worth, stop: Option<&StoppedConfig>) -> Vec<GateFinding> {
    let has_run = contest.counts[0].scored() > 0;
    let finding = match (worth.answer(), stop) {
        (WorthAnswer::Yes, _) => return sides_that_lost_runs(contest).map(GateFinding::SomeLost).collect(),
        (_, Some(stop)) => GateFinding::Stopped(stop.clone()),
        (WorthAnswer::No, None) if has_run => GateFinding::NotShownWorthIt(worth),
        _ => lack_of_runs(contest, worth.reason == Reason::LostRuns)
            .unwrap_or(GateFinding::NotShownWorthIt(worth)),
    };
    vec![finding]
}

fn without_a_rule(contest: &Contest, gated: Vec<&Comparison>) -> Vec<GateFinding> {
    let [ours, theirs] = contest.counts;
    let worse = gated.iter().filter(|found| is_measurably_worse(contest, found)).map(|found| found.metric);
    let worse: Vec<_> = worse.collect();
    if !worse.is_empty() {
        return vec![GateFinding::Regression(worse)];
    }
    let only_baseline_finishes = ours.completed == 0 && theirs.completed == theirs.scored();
    if only_baseline_finishes && gated.iter().all(|found| looks_worse(found)) {
        return vec![GateFinding::NeverFinished(gated.iter().map(|found| found.metric).collect())];
    }
    let losses_hide_it =
        gated.iter().any(|found| found.these_tasks.verdict == Err(Withheld::LostRuns) && looks_worse(found));
    if let Some(lack) = lack_of_runs(contest, losses_hide_it) {
        return vec![lack];
    }
    let mut warnings: Vec<_> = sides_that_lost_runs(contest).map(GateFinding::SomeLost).collect();
    for found in gated {
        match found.these_tasks.verdict {
            Err(withheld) => warnings.push(GateFinding::NotJudged(found.metric, Some(withheld))),
            Ok(_) if found.these_tasks.bounds.is_none() => {
                warnings.push(GateFinding::NotJudged(found.metric, None))
            }
            Ok(_) => {}
        }
    }
    warnings
}

fn sides_that_lost_runs(contest: &Contest) -> impl Iterator<Item = usize> {
    let sides = [contest.config, contest.against].into_iter().zip(contest.counts);
    sides.filter(|(_, counts)| counts.lost() > 0).map(|(place, _)| place)
}

/// With half of a side's runs lost, the absence of a regression says nothing, whatever the bounds are.
fn lack_of_runs(contest: &Contest, losses_matter: bool) -> Option<GateFinding> {
    for (place, counts) in [contest.config, contest.against].into_iter().zip(contest.counts) {
        if 2 * counts.scored() <= counts.total() || (losses_matter && counts.lost() > 0) {
            return Some(GateFinding::TooManyLost(place));
        }
    }
    contest.gain().is_none().then_some(GateFinding::NoCommonTask)
}

/// A config's own caps are no excuse: they only understate its cost, and its score is what it delivers under them.
fn is_measurably_worse(contest: &Contest, found: &Comparison) -> bool {
    [&found.these_tasks, found.leading()].into_iter().any(|conclusion| match conclusion.verdict {
        Ok(verdict) => verdict == Verdict::Worse,
        Err(Withheld::MostlyCapped) => {
            let is_sound = found.metric.is_score() || !contest.counts[1].is_mostly_capped();
            is_sound && conclusion.measured == Some(Verdict::Worse)
        }
        Err(_) => false,
    })
}

fn looks_worse(found: &Comparison) -> bool {
    match found.these_tasks.contrast {
        Some(contrast) if found.metric.is_score() => contrast.value < 0.0,
        Some(contrast) => contrast.value > 1.0,
        None => false,
    }
}

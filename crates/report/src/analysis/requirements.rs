//! The comparison of scores, restated as a count of requirements.

use flow_bench_verdict::comparison::{Comparison, Conclusion, ToTell};
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::stats::{Claim, Contrast, Paired, Scale};

use super::dataset::{BatchKind, Dataset};
use super::metric::Metric;

/// The verdicts stay the score's: a count would let the task with the most requirements outvote the others.
pub fn in_requirements(data: &Dataset, contest: &Contest) -> Option<Comparison> {
    let score = contest.comparison(Metric::Score).filter(|_| data.kind() == BatchKind::Flow)?;
    let paired = contest.paired(data, Metric::Hidden);
    let paired = paired.as_ref();
    let restate = |of_score: Conclusion, claim: Claim| {
        let contrast = paired.and_then(|paired| Contrast::of(paired, Scale::Score, claim, contest.level()));
        Conclusion { contrast, bounds: contrast.and_then(|contrast| contrast.interval), ..of_score }
    };
    Some(Comparison {
        metric: Metric::Hidden,
        tasks: paired.map_or(0, |paired| paired.tasks().len()),
        means: paired.map(Paired::means),
        these_tasks: restate(score.these_tasks, Claim::TheseTasks),
        tasks_like_these: score.tasks_like_these.map(|found| restate(found, Claim::TasksLikeThese)),
        to_tell: score
            .to_tell
            .zip(paired)
            .map(|(plan, paired)| ToTell { gap: plan.gap * paired.ceiling(), ..plan }),
    })
}

//! How often a gap gets a verdict for tasks like these, and how often none does.

use rand::RngExt;

use super::trials::{MOST_ERRORS, Random, Runs, costs, means, normal, passes, print, rate, sample};
use crate::comparison::Verdict;
use crate::stats::{ALPHA, Claim, Contrast, Paired, Scale, Spread, alpha_each, smallest_gap};

fn has_verdict([ours, theirs]: &[Runs; 2], scale: Scale, claim: Claim, alpha: f64) -> bool {
    let paired = Paired::of(&sample(ours, 1.0), &sample(theirs, 1.0)).unwrap();
    Verdict::of(Contrast::of(&paired, scale, claim, alpha).unwrap().interval, scale) != Verdict::CannotTell
}

/// The textbook test at 5%, on the tasks' mean passes or mean log costs, with critical values from a table.
fn paired_t_test([ours, theirs]: &[Runs; 2], scale: Scale) -> bool {
    let value = |run: &f64| if scale == Scale::Amount { run.ln() } else { *run };
    let mean = |runs: &[f64]| runs.iter().map(value).sum::<f64>() / runs.len() as f64;
    let gaps: Vec<_> = ours.iter().zip(theirs).map(|(ours, theirs)| mean(ours) - mean(theirs)).collect();
    let tasks = gaps.len() as f64;
    let gap = gaps.iter().sum::<f64>() / tasks;
    let variance = gaps.iter().map(|each| (each - gap).powi(2)).sum::<f64>() / (tasks - 1.0);
    let critical = if gaps.len() == 12 { 2.201 } else { 2.045 };
    gap.abs() > critical * (variance / tasks).sqrt()
}

#[test]
fn a_gap_is_seen_about_as_often_as_by_the_paired_t_test() {
    let of_cost =
        [(12, 1, 2.0), (12, 1, 1.5), (12, 3, 1.5), (30, 1, 1.25)].map(|world| (Scale::Amount, world));
    let of_quality = [(12, 1, 2.0), (12, 3, 2.0), (30, 1, 2.0)].map(|world| (Scale::Score, world));
    for (scale, (tasks, reps, gap)) in of_cost.into_iter().chain(of_quality) {
        let [ours, reference] = means(|random| {
            let runs = match scale {
                Scale::Amount => costs(tasks, reps, gap, 0.2, random),
                Scale::Score => passes(tasks, reps, gap, random),
            };
            [has_verdict(&runs, scale, Claim::TasksLikeThese, ALPHA), paired_t_test(&runs, scale)]
                .map(f64::from)
        });
        print(&format!("seen, and by the t-test: {scale:?} {gap}, {tasks} × {reps}"), &[ours, reference]);
        assert!(reference - ours <= 0.05);
    }
}

#[derive(Clone, Copy, Debug)]
enum World {
    Costs,
    /// One run in ten costs ten times as much.
    SkewedCosts,
    Passes,
    /// Five requirements that each pass at 90%, but one run in six scores nothing.
    Brittle,
}

impl World {
    fn scale(self) -> Scale {
        match self {
            Self::Costs | Self::SkewedCosts => Scale::Amount,
            Self::Passes | Self::Brittle => Scale::Score,
        }
    }

    /// `level` is the task's, as a standard normal value.
    fn draw(self, level: f64, random: &mut Random) -> f64 {
        match self {
            Self::Costs => (1.31 * level + 0.38 * normal(random)).exp(),
            Self::SkewedCosts => {
                Self::Costs.draw(level, random) * if random.random_bool(0.1) { 10.0 } else { 1.0 }
            }
            Self::Passes => random.random_bool(1.0 / (1.0 + (-2.0 * level).exp())).into(),
            Self::Brittle if random.random_bool(1.0 / 6.0) => 0.0,
            Self::Brittle => (0..5).filter(|_| random.random_bool(0.9)).count() as f64 / 5.0,
        }
    }
}

#[test]
fn identical_configs_rarely_get_a_verdict_on_a_question() {
    // Tasks, runs of each, and configs beside the baseline.
    let designs = [(4, 1, 1), (12, 1, 1), (12, 3, 1), (30, 1, 1), (12, 1, 3)];
    for world in [World::Costs, World::SkewedCosts, World::Passes, World::Brittle] {
        let rates = designs.map(|(tasks, reps, configs)| {
            means(|random| {
                let levels: Vec<_> = (0..tasks).map(|_| normal(random)).collect();
                let mut runs = || -> Runs {
                    levels
                        .iter()
                        .map(|&level| (0..reps).map(|_| world.draw(level, random)).collect())
                        .collect()
                };
                let baseline = runs();
                let pairs: Vec<_> = (0..configs).map(|_| [runs(), baseline.clone()]).collect();
                let any = |claim| {
                    pairs.iter().any(|pair| has_verdict(pair, world.scale(), claim, alpha_each(configs)))
                };
                [Claim::TheseTasks, Claim::TasksLikeThese].map(|claim| any(claim).into())
            })
        });
        print(&format!("false verdicts on these tasks, {world:?}"), &rates.map(|[these, _]| these));
        print(&format!("false verdicts for tasks like these, {world:?}"), &rates.map(|[_, like]| like));
        assert!(rates.as_flattened().iter().all(|&rate| rate <= MOST_ERRORS));
    }
}

#[test]
fn the_smallest_gap_of_a_design_is_seen_about_four_times_in_five() {
    for (tasks, reps, claim) in
        [(12, 1, Claim::TasksLikeThese), (30, 3, Claim::TasksLikeThese), (1, 10, Claim::TheseTasks)]
    {
        let gap = smallest_gap(Scale::Amount, Spread::typical(Scale::Amount), tasks, reps, ALPHA).unwrap();
        let effect = if claim == Claim::TheseTasks { 0.0 } else { 0.2 };
        let power = rate(|random| {
            has_verdict(&costs(tasks, reps as usize, gap, effect, random), Scale::Amount, claim, ALPHA)
        });
        print(&format!("the smallest gap, {gap:.2}×, is seen with {tasks} × {reps}"), &[power]);
        assert!((0.75..0.88).contains(&power));
    }
}

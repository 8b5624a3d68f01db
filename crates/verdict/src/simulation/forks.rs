//! How often a fork gets a false verdict, and what its pairs show for the dollars beside independent runs.

use rand::RngExt;

use super::trials::{MOST_ERRORS, Random, means, normal, print};
use crate::comparison::Verdict;
use crate::stats::{ALPHA, Claim, Contrast, Observation, Paired, Pairing, Scale};

/// What writing a history to the cache again costs, as a share of what that history cost.
const COLD_CACHE: f64 = 0.1;

#[derive(Clone, Copy)]
struct Edit {
    /// The share of runs in which the model meets it.
    met: f64,
    /// The share of a run's cost that comes before it, and of the chance in whether the run passes.
    before: f64,
    /// What it multiplies the cost of the rest of the run by.
    cost: f64,
    /// What it adds to a run's standing, whose chance part has a deviation of 1. A run passes above 0.
    gain: f64,
}

impl Edit {
    fn harmless(met: f64, before: f64) -> Self {
        Self { met, before, cost: 1.0, gain: 0.0 }
    }

    /// A parent's run, its fork with this edit, and a sibling whose edit is at the same place and does nothing.
    fn family(self, scale: Scale, level: f64, random: &mut Random) -> [f64; 3] {
        let start = normal(random);
        let run = |edit: Self, rest: f64| match scale {
            Scale::Score => {
                let chance = self.before.sqrt() * start + (1.0 - self.before).sqrt() * rest;
                f64::from(1.15 * level + chance + edit.gain > 0.0)
            }
            Scale::Amount => {
                let parts = [self.before * (0.38 * start).exp(), (1.0 - self.before) * (0.38 * rest).exp()];
                (1.31 * level).exp() * (parts[0] + edit.cost * parts[1])
            }
        };
        let unedited = Self::harmless(self.met, self.before);
        let parent = run(unedited, normal(random));
        if !random.random_bool(self.met) {
            return [parent; 3];
        }
        [parent, run(self, normal(random)), run(unedited, normal(random))]
    }

    /// `against` is the place in a family of the other side. Without pairing, that side is from another family.
    fn batch(
        self,
        scale: Scale,
        [tasks, reps]: [usize; 2],
        against: usize,
        pairing: Pairing,
        random: &mut Random,
    ) -> Paired {
        let mut sides = [Vec::new(), Vec::new()];
        for task in 0..tasks {
            let level = normal(random);
            for _ in 0..reps {
                let ours = self.family(scale, level, random);
                let theirs = if pairing == Pairing::ByRun { ours } else { self.family(scale, level, random) };
                for (side, value) in sides.iter_mut().zip([ours[1], theirs[against]]) {
                    side.push(Some(Observation { task, value, ceiling: 1.0 }));
                }
            }
        }
        Paired::of_runs(sides, pairing).unwrap()
    }

    /// What a forked run costs to buy, in whole runs.
    fn price(self) -> f64 {
        self.met * (self.cost * (1.0 - self.before) + COLD_CACHE * self.before)
    }
}

fn interval(paired: &Paired, scale: Scale, claim: Claim) -> Option<[f64; 2]> {
    Contrast::of(paired, scale, claim, ALPHA)?.interval
}

fn verdicts(paired: &Paired, scale: Scale) -> [f64; 2] {
    [Claim::TheseTasks, Claim::TasksLikeThese]
        .map(|claim| f64::from(Verdict::of(interval(paired, scale, claim), scale) != Verdict::CannotTell))
}

#[test]
fn an_edit_that_does_nothing_rarely_gets_a_verdict() {
    for scale in [Scale::Amount, Scale::Score] {
        for (met, before, against) in
            [(1.0, 0.0, 0), (1.0, 0.5, 0), (1.0, 0.9, 0), (0.3, 0.5, 0), (1.0, 0.5, 2)]
        {
            let edit = Edit::harmless(met, before);
            let rates = [[1, 10], [12, 1], [12, 3], [30, 1]].map(|size| {
                means(|random| verdicts(&edit.batch(scale, size, against, Pairing::ByRun, random), scale))
            });
            let other = if against == 0 { "parent" } else { "sibling" };
            print(&format!("false: {scale:?}, met {met}, after {before}, {other}"), rates.as_flattened());
            assert!(rates.as_flattened().iter().all(|&rate| rate <= MOST_ERRORS));
        }
    }
}

#[test]
fn runs_that_never_diverged_do_not_rule_out_a_rare_harm() {
    // One run in ten meets the edit, and then fails or costs three times as much.
    let edit = Edit { met: 0.1, before: 0.0, cost: 3.0, gain: -100.0 };
    let rates = [
        (Scale::Score, Claim::TheseTasks, [12, 3], -0.05),
        (Scale::Score, Claim::TasksLikeThese, [60, 1], -0.05),
        (Scale::Amount, Claim::TheseTasks, [12, 3], 1.2),
        (Scale::Amount, Claim::TheseTasks, [1, 20], 1.2),
        (Scale::Amount, Claim::TasksLikeThese, [12, 1], 3_f64.powf(0.1)),
        (Scale::Amount, Claim::TasksLikeThese, [30, 1], 3_f64.powf(0.1)),
    ]
    .map(|(scale, claim, size, truth)| {
        let [ruled_out] = means(|random| {
            let paired = edit.batch(scale, size, 0, Pairing::ByRun, random);
            // Where no run met the edit, there is no verdict at all.
            let is_untested = scale == Scale::Amount && paired.difference() == 0.0;
            let [low, high] = interval(&paired, scale, claim).unwrap();
            [f64::from(!is_untested && if scale == Scale::Score { low > truth } else { high < truth })]
        });
        print(&format!("a rare harm is ruled out: {scale:?}, {claim:?}, {size:?}"), &[ruled_out]);
        ruled_out
    });
    assert!(rates.iter().all(|&rate| rate <= MOST_ERRORS));
}

#[test]
fn forks_show_more_than_independent_runs_for_the_same_dollars() {
    const WHOLE_RUNS: f64 = 48.0;
    for (met, before) in [(1.0, 0.2), (1.0, 0.5), (1.0, 0.8), (0.5, 0.5)] {
        let edit = Edit { met, before, cost: 0.6, gain: -1.0 };
        let unshared = 1.0 - met * (1.0 - edit.cost) * (1.0 - before);
        let designs = [(Pairing::ByRun, edit.price()), (Pairing::ByTask, unshared)]
            .map(|(pairing, price)| (pairing, (WHOLE_RUNS / (1.0 + price)) as usize));
        let power = [Scale::Amount, Scale::Score].map(|scale| {
            designs.map(|(pairing, tasks)| {
                means(|random| verdicts(&edit.batch(scale, [tasks, 1], 0, pairing, random), scale))[1]
            })
        });
        let tasks = designs.map(|(_, tasks)| tasks);
        print(
            &format!("seen, cost and score: met {met}, after {before}, {tasks:?} tasks"),
            power.as_flattened(),
        );
        assert!(power.iter().all(|[forked, independent]| forked > independent));
    }
}

//! How often `worth` errs at the edge of its rule, with one look and with four, and what stopping saves.

use flow_bench_protocol::stored::batch::WorthRule;
use rand::RngExt;

use super::trials::{MOST_ERRORS, Random, Runs, bounded, costs, means, print};
use crate::counts::RunCounts;
use crate::stats::{ALPHA, Claim, Scale, nominal_levels};
use crate::worth::{RuleInputs, Worth, WorthAnswer};

const MAX_COST: f64 = 1.5;

/// The chances that the config alone passes a task, that the baseline alone does, and that both do.
type Chances = [f64; 3];

pub struct RuleWorld {
    pub tasks: usize,
    pub cost: f64,
    pub chances: Chances,
    pub min_gain: f64,
}

impl RuleWorld {
    pub fn rule(&self) -> WorthRule {
        WorthRule::of_score(Some(MAX_COST), self.min_gain)
    }

    pub fn scores(&self, tasks: usize, random: &mut Random) -> [Runs; 2] {
        let [won, lost, both] = self.chances;
        let mut sides = [Vec::new(), Vec::new()];
        for _ in 0..tasks {
            let draw = random.random::<f64>();
            let passed = [draw < won + both, (won..won + both + lost).contains(&draw)];
            for (side, passed) in sides.iter_mut().zip(passed) {
                side.push(vec![passed.into()]);
            }
        }
        sides
    }

    /// The shares of yes, of no, and of the tasks that were used.
    fn outcomes(&self, fractions: &[f64]) -> [f64; 3] {
        let rule = self.rule();
        let levels = nominal_levels(fractions, ALPHA);
        means(|random| {
            let scores = self.scores(self.tasks, random);
            let costs = costs(self.tasks, 1, self.cost, 0.2, random);
            for (&fraction, &level) in fractions.iter().zip(&levels) {
                let tasks = (fraction * self.tasks as f64) as usize;
                let evidence = evidence([&scores, &costs], tasks);
                match Worth::of(rule, &evidence, Claim::TasksLikeThese, level).answer() {
                    WorthAnswer::Yes => return [1.0, 0.0, fraction],
                    WorthAnswer::No => return [0.0, 1.0, fraction],
                    WorthAnswer::CannotTell => {}
                }
            }
            [0.0, 0.0, 1.0]
        })
    }
}

/// Of the first so many tasks.
pub fn evidence([scores, costs]: [&[Runs; 2]; 2], tasks: usize) -> RuleInputs {
    RuleInputs {
        score: bounded(scores.each_ref().map(|runs| &runs[..tasks]), Scale::Score),
        cost: bounded(costs.each_ref().map(|runs| &runs[..tasks]), Scale::Amount),
        measure: None,
        counts: [RunCounts { completed: tasks, ..RunCounts::default() }; 2],
    }
}

const QUARTERS: [f64; 4] = [0.25, 0.5, 0.75, 1.0];

#[test]
fn at_the_edge_of_the_rule_an_answer_is_rare() {
    let worlds = [
        (
            "cost at the edge",
            RuleWorld { tasks: 36, cost: MAX_COST, chances: [0.7, 0.0, 0.2], min_gain: 10.0 },
        ),
        ("gain at the edge", RuleWorld { tasks: 36, cost: 0.7, chances: [0.2, 0.1, 0.4], min_gain: 10.0 }),
        (
            "both at the edge",
            RuleWorld { tasks: 36, cost: MAX_COST, chances: [0.2, 0.1, 0.4], min_gain: 10.0 },
        ),
        (
            "breaks one task in ten",
            RuleWorld { tasks: 20, cost: 0.5, chances: [0.0, 0.1, 0.9], min_gain: -10.0 },
        ),
        (
            "breaks one task in ten",
            RuleWorld { tasks: 40, cost: 0.5, chances: [0.0, 0.1, 0.9], min_gain: -10.0 },
        ),
    ];
    for (name, world) in worlds {
        let [yes, no, _] = world.outcomes(&[1.0]);
        let [early_yes, early_no, _] = world.outcomes(&QUARTERS);
        print(
            &format!("yes and no, at one look and at four: {name}, {} tasks", world.tasks),
            &[yes, no, early_yes, early_no],
        );
        // At the edge, the slightest change of the truth makes either answer the wrong one.
        assert!(yes + no <= MOST_ERRORS && early_yes + early_no <= MOST_ERRORS);
    }
}

#[test]
fn far_from_the_edge_the_answer_comes_early() {
    let [_, no, used] =
        RuleWorld { tasks: 36, cost: 3.0 * MAX_COST, chances: [0.2, 0.1, 0.4], min_gain: 10.0 }
            .outcomes(&QUARTERS);
    print("three times the limit: no, and tasks used", &[no, used]);
    assert!(no > 0.99 && used <= 0.4);
    let [yes, _, used] =
        RuleWorld { tasks: 36, cost: 0.75, chances: [0.6, 0.0, 0.3], min_gain: 10.0 }.outcomes(&QUARTERS);
    print("half the limit and 60 points: yes, and tasks used", &[yes, used]);
    assert!(yes > 0.95 && used < 0.6);
}

//! How often `worth` errs at the edge of its rule, with one look and with four, and what stopping saves.

use flow_bench_protocol::batch::WorthRule;
use rand::RngExt;

use super::trials::{MOST_ERRORS, Random, Runs, costs, means, print, sample};
use crate::analysis::counts::RunCounts;
use crate::analysis::worth::{Answer, Measured, Worth};
use crate::stats::{ALPHA, Claim, nominal_levels};

const MAX_COST: f64 = 1.5;

/// The chances that the config alone passes a task, that the baseline alone does, and that both do.
type Chances = [f64; 3];

struct World {
    tasks: usize,
    cost: f64,
    chances: Chances,
    min_gain: f64,
}

impl World {
    fn scores(&self, random: &mut Random) -> [Runs; 2] {
        let [won, lost, both] = self.chances;
        let mut sides = [Vec::new(), Vec::new()];
        for _ in 0..self.tasks {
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
        let rule = WorthRule { max_cost: Some(MAX_COST), min_gain: self.min_gain };
        let levels = nominal_levels(fractions, ALPHA);
        means(|random| {
            let scores = self.scores(random);
            let costs = costs(self.tasks, 1, self.cost, 0.2, random);
            for (&fraction, &level) in fractions.iter().zip(&levels) {
                let tasks = (fraction * self.tasks as f64) as usize;
                let [ours, theirs] = [0, 1].map(|side| Measured {
                    score: sample(&scores[side][..tasks], 1.0),
                    usd: sample(&costs[side][..tasks], 0.0),
                    counts: RunCounts { completed: tasks, ..RunCounts::default() },
                });
                match Worth::of(rule, &ours, &theirs, Claim::TasksLikeThese, level).answer() {
                    Answer::Yes => return [1.0, 0.0, fraction],
                    Answer::No => return [0.0, 1.0, fraction],
                    Answer::CannotTell => {}
                }
            }
            [0.0, 0.0, 1.0]
        })
    }
}

const QUARTERS: [f64; 4] = [0.25, 0.5, 0.75, 1.0];

#[test]
fn at_the_edge_of_the_rule_an_answer_is_rare() {
    let worlds = [
        ("cost at the edge", World { tasks: 36, cost: MAX_COST, chances: [0.7, 0.0, 0.2], min_gain: 10.0 }),
        ("gain at the edge", World { tasks: 36, cost: 0.7, chances: [0.2, 0.1, 0.4], min_gain: 10.0 }),
        ("both at the edge", World { tasks: 36, cost: MAX_COST, chances: [0.2, 0.1, 0.4], min_gain: 10.0 }),
        ("breaks one task in ten", World { tasks: 20, cost: 0.5, chances: [0.0, 0.1, 0.9], min_gain: -10.0 }),
        ("breaks one task in ten", World { tasks: 40, cost: 0.5, chances: [0.0, 0.1, 0.9], min_gain: -10.0 }),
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
    let [_, no, used] = World { tasks: 36, cost: 3.0 * MAX_COST, chances: [0.2, 0.1, 0.4], min_gain: 10.0 }
        .outcomes(&QUARTERS);
    print("three times the limit: no, and tasks used", &[no, used]);
    assert!(no > 0.99 && used <= 0.4);
    let [yes, _, used] =
        World { tasks: 36, cost: 0.75, chances: [0.6, 0.0, 0.3], min_gain: 10.0 }.outcomes(&QUARTERS);
    print("half the limit and 60 points: yes, and tasks used", &[yes, used]);
    assert!(yes > 0.95 && used < 0.6);
}

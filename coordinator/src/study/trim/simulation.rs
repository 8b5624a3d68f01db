//! Many searches, each with its confirmation, from one seed. `--nocapture` prints the figures.

use std::collections::BTreeSet;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::batch::{Batch, LockedTask, PlannedRun, WorthRule};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{Outcome, Score, Tally};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::treatment::Treatment;
use flow_bench_verdict::worth::WorthAnswer;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::evidence::Evidence;
use super::part::{Candidate, Part};
use super::search::{Effect, Next, Search, Trial};
use super::state::{Confirmation, Variant};
use crate::suite::packs::testing::config;

const SEARCHES: u32 = 500;
const PARTS: u32 = 6;
/// Going without a part saves this share of the cost.
const SAVING: f64 = 0.12;

/// Runs pass or fail. The whole config passes each task with its own chance, and each part adds `loss` to it.
struct World {
    chances: Vec<f64>,
    loss: f64,
    random: ChaCha8Rng,
}

impl World {
    /// The score and the cost.
    fn run(&mut self, task: usize, dropped: usize) -> (f64, f64) {
        let chance = (self.chances[task] - self.loss * dropped as f64).max(0.0);
        let noise = self.random.random_range(-0.6..0.6_f64).exp();
        (self.random.random_bool(chance).into(), (1.0 - SAVING * dropped as f64) * noise)
    }

    /// The parts that the search drops. Its forks are as noisy as whole runs, which is the worst case.
    fn search(&mut self, reps: u32) -> BTreeSet<Part> {
        let candidate = |number| Candidate {
            part: Part::Step { number },
            runs: 1,
            usd: 1.0,
            delivered: 0.0,
            share_to_buy: 1.0,
        };
        let candidates: Vec<_> = (1..=PARTS).map(candidate).collect();
        let whole = self.means(0, reps);
        let mut tried = Vec::<(Trial, _)>::new();
        loop {
            let search = Search {
                candidates: &candidates,
                tried: &tried,
                min_gain: -0.1,
                first_reps: reps,
                most_reps: reps,
                whole_reps: reps,
                whole_usd: 1.0,
                usd: f64::INFINITY,
            };
            let round = match search.next() {
                Next::Drop(parts) => return parts,
                Next::Try(round) => round,
            };
            for trial in round {
                let (score, usd) = self.means(trial.without.len(), reps);
                let effect = Effect {
                    gain: score - whole.0,
                    gain_bounds: None,
                    gain_range: None,
                    bill: usd / whole.1,
                };
                tried.push((trial, Some(effect)));
            }
        }
    }

    fn means(&mut self, dropped: usize, reps: u32) -> (f64, f64) {
        let (tasks, runs) = (self.chances.len(), self.chances.len() * reps as usize);
        let all = (0..runs).map(|run| self.run(run % tasks, dropped));
        all.fold((0.0, 0.0), |sum, (score, usd)| (sum.0 + score / runs as f64, sum.1 + usd / runs as f64))
    }

    fn confirms(&mut self, without: BTreeSet<Part>, reps: u32, mut batch: Batch) -> bool {
        let mut records = Vec::new();
        for (config, dropped) in [("whole", 0), ("lighter", without.len())] {
            for task in 0..self.chances.len() {
                for rep in 1..=reps {
                    let name = format!("{config}-{task}-r{rep}");
                    let planned = PlannedRun { name, config: config.into(), task: task.to_string(), rep };
                    records.push(record(&planned, self.run(task, dropped)));
                    batch.runs.push(planned);
                }
            }
        }
        let lighter = Variant { config: "lighter".into(), without, reps };
        let rule = WorthRule { max_cost: Some(1.0), min_gain: -10.0, ..WorthRule::default() };
        let evidence = Evidence { batch, records, tasks: Vec::new() };
        let worth = evidence.confirmation(&Confirmation { whole: "whole".into(), lighter }, rule);
        worth.unwrap().answer() == WorthAnswer::Yes
    }
}

fn record(planned: &PlannedRun, (passed, usd): (f64, f64)) -> RunRecord {
    let mut score = Score::new(Outcome::Completed, false);
    score.grade.hidden = Some(Tally { passed: passed as u32, total: 1 });
    let mut stages = Stages::default();
    stages.total.usd = Some(usd.into());
    RunRecord {
        version: 1,
        name: planned.name.clone(),
        config: planned.config.clone(),
        task: planned.task.clone(),
        rep: planned.rep,
        outcome: Outcome::Completed,
        rehearsal: false,
        tag: None,
        attempt: 1,
        worker: String::new(),
        flow_bench: None,
        timestamp: jiff::Timestamp::UNIX_EPOCH,
        score,
        stages,
        treatment: Treatment::default(),
        selection: None,
    }
}

fn empty_batch(tasks: usize) -> Batch {
    let tasks: serde_json::Map<_, _> =
        (0..tasks).map(|task| (task.to_string(), json!(LockedTask::of_prompt("")))).collect();
    let config = config(&["{task}"]);
    let lock = json!({
        "configs": {"whole": config, "lighter": config}, "tasks": tasks, "packs": {}, "prices": PriceTable::built_in(),
        "environment": {"upstream": Digest::of(""), "agents": [], "resources": flow_bench_protocol::stored::environment::Resources::default()},
    });
    Batch::new("id".into(), "suite".into(), serde_json::from_value(lock).unwrap())
}

/// How often the search drops something, and how often that is then confirmed.
fn rates(tasks: usize, reps: u32, loss: f64, searches: u32) -> [f64; 2] {
    let batch = empty_batch(tasks);
    let mut world = World { chances: Vec::new(), loss, random: ChaCha8Rng::seed_from_u64(1) };
    let (mut dropping, mut confirmed) = (0, 0);
    for _ in 0..searches {
        world.chances = (0..tasks).map(|_| world.random.random_range(0.7..1.0)).collect();
        let dropped = world.search(24_u32.div_ceil(tasks as u32));
        if !dropped.is_empty() {
            dropping += 1;
            // The worst case for the claim: what was dropped loses just too much, however many parts that is.
            world.loss = loss / dropped.len() as f64;
            confirmed += u32::from(world.confirms(dropped, reps, batch.clone()));
            world.loss = loss;
        }
    }
    let rates = [dropping, confirmed].map(|times| f64::from(times) / f64::from(searches));
    println!("{tasks} tasks × {reps}, loss {loss}: dropped {:.3}, confirmed {:.3}", rates[0], rates[1]);
    rates
}

#[test]
fn a_search_is_often_fooled_and_its_confirmation_at_most_once_in_twenty() {
    for (tasks, reps) in [(2, 20), (8, 5), (8, 25), (40, 1)] {
        let [dropping, confirmed] = rates(tasks, reps, 0.101, SEARCHES);
        assert!(dropping > 0.5 && confirmed <= 0.05, "{tasks} × {reps}: {dropping}, {confirmed}");
    }
}

#[test]
fn parts_that_add_nothing_are_confirmed_with_enough_runs() {
    let [_, confirmed] = rates(8, 25, 0.0, 200);
    assert!(confirmed > 0.6, "{confirmed}");
}

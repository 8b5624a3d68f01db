//! Many batches from one seed.

use std::f64::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::bounds::{Bounded, RunValue};
use crate::stats::{Observation, Pairing, Sample, Scale};

pub type Random = ChaCha8Rng;

const TRIALS: u32 = 2_000;
/// 5%, and two standard errors of the simulation itself.
pub const MOST_ERRORS: f64 = 0.06;

/// The mean of each of a trial's results.
pub fn means<const N: usize>(mut trial: impl FnMut(&mut Random) -> [f64; N]) -> [f64; N] {
    let mut random = Random::seed_from_u64(1);
    let mut sums = [0.0; N];
    for _ in 0..TRIALS {
        for (sum, result) in sums.iter_mut().zip(trial(&mut random)) {
            *sum += result;
        }
    }
    sums.map(|sum| sum / f64::from(TRIALS))
}

pub fn rate(mut trial: impl FnMut(&mut Random) -> bool) -> f64 {
    means(|random| [trial(random).into()])[0]
}

pub fn print(label: &str, rates: &[f64]) {
    println!("{label:<60}{}", rates.iter().map(|rate| format!("{:>7.1}", 100.0 * rate)).collect::<String>());
}

/// By the method of Box and Muller.
pub fn normal(random: &mut Random) -> f64 {
    (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt() * (TAU * random.random::<f64>()).cos()
}

/// One config's runs, by task.
pub type Runs = Vec<Vec<f64>>;

pub fn sample(runs: &[Vec<f64>], ceiling: f64) -> Sample {
    let tasks = runs.iter().enumerate();
    tasks
        .flat_map(|(task, values)| values.iter().map(move |&value| Observation { task, value, ceiling }))
        .collect()
}

pub fn bounded([ours, theirs]: [&[Vec<f64>]; 2], scale: Scale) -> Bounded {
    let readings = |runs: &[Vec<f64>]| -> Vec<RunValue> {
        let tasks = runs.iter().enumerate();
        tasks
            .flat_map(|(task, values)| values.iter().map(move |&value| RunValue::exact(task, value)))
            .collect()
    };
    Bounded::of(scale, &readings(ours), &readings(theirs), Pairing::ByTask)
}

/// A config's costs and its baseline's, spread as in published runs on real pull requests. `ratio` is the
/// geometric mean over all tasks, and `effect` the deviation of its logarithm from task to task.
pub fn costs(tasks: usize, reps: usize, ratio: f64, effect: f64, random: &mut Random) -> [Runs; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for _ in 0..tasks {
        let size = 1.31 * normal(random);
        let gaps = [ratio.ln() + effect * normal(random), 0.0];
        for (side, gap) in sides.iter_mut().zip(gaps) {
            side.push((0..reps).map(|_| (size + gap + 0.38 * normal(random)).exp()).collect());
        }
    }
    sides
}

/// A config's passes and its baseline's. The tasks' log odds have a deviation of 2, and the config adds `gain`.
pub fn passes(tasks: usize, reps: usize, gain: f64, random: &mut Random) -> [Runs; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for _ in 0..tasks {
        let ease = 2.0 * normal(random);
        for (side, gain) in sides.iter_mut().zip([gain, 0.0]) {
            let chance = 1.0 / (1.0 + (-ease - gain).exp());
            side.push((0..reps).map(|_| random.random_bool(chance).into()).collect());
        }
    }
    sides
}

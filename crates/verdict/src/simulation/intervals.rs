//! How often the intervals on these tasks cover the truth.

use rand::{RngExt, SeedableRng};

use super::trials::{MOST_ERRORS, Random, normal, print, rate, sample};
use crate::stats::{
    ALPHA, Claim, Contrast, Estimate, Observation, Paired, Sample, Scale, alpha_each, repeats_needed,
};

/// A few runs of a widely skewed cost tend to miss its tail, so the interval of its mean falls short of 95%.
const LEAST_COVERAGE_OF_AN_AMOUNT: f64 = 0.91;
const REQUIREMENTS: f64 = 5.0;
/// Runs of each task: one task at three sizes, and then suites with and without repeats.
const DESIGNS: [&[usize]; 7] = [&[3], &[5], &[10], &[3, 3, 3], &[3, 1, 2], &[1; 8], &[1; 20]];

#[derive(Clone, Copy, Debug)]
enum World {
    /// With this standard deviation of the logarithm.
    LogNormal(f64),
    /// The sum of two exponentials.
    Gamma,
    /// Each requirement passes on its own with this chance.
    Independent(f64),
    /// All requirements pass together with this chance.
    AllOrNothing(f64),
    /// Mostly good, but nothing loads in one run of six.
    Brittle,
}

const WORLDS: [World; 9] = [
    World::LogNormal(0.2),
    World::LogNormal(0.5),
    World::LogNormal(0.8),
    World::Gamma,
    World::Independent(0.7),
    World::Independent(0.95),
    World::AllOrNothing(0.5),
    World::AllOrNothing(0.85),
    World::Brittle,
];

impl World {
    fn scale(self) -> Scale {
        match self {
            Self::LogNormal(_) | Self::Gamma => Scale::Amount,
            Self::Independent(_) | Self::AllOrNothing(_) | Self::Brittle => Scale::Score,
        }
    }

    /// Later tasks are dearer.
    fn size(self, task: usize) -> f64 {
        if self.scale() == Scale::Amount { 1.0 + task as f64 } else { 1.0 }
    }

    fn mean(self, design: &[usize]) -> f64 {
        let size = (0..design.len()).map(|task| self.size(task)).sum::<f64>() / design.len() as f64;
        size * match self {
            Self::LogNormal(sigma) => (sigma * sigma / 2.0).exp(),
            Self::Gamma => 2.0,
            Self::Independent(chance) | Self::AllOrNothing(chance) => REQUIREMENTS * chance,
            Self::Brittle => REQUIREMENTS * 0.9 * 5.0 / 6.0,
        }
    }

    fn draw(self, random: &mut Random) -> f64 {
        match self {
            Self::LogNormal(sigma) => (sigma * normal(random)).exp(),
            Self::Gamma => (0..2).map(|_| -(1.0 - random.random::<f64>()).ln()).sum(),
            Self::Independent(chance) => (0..5).filter(|_| random.random_bool(chance)).count() as f64,
            Self::AllOrNothing(chance) => REQUIREMENTS * f64::from(random.random_bool(chance)),
            Self::Brittle => f64::from(random.random_bool(5.0 / 6.0)) * Self::Independent(0.9).draw(random),
        }
    }

    fn sample(self, design: &[usize], factor: f64, random: &mut Random) -> Sample {
        let tasks = design.iter().enumerate().flat_map(|(task, &runs)| std::iter::repeat_n(task, runs));
        let value = |task| Observation {
            task,
            value: factor * self.size(task) * self.draw(random),
            ceiling: REQUIREMENTS,
        };
        tasks.map(value).collect()
    }
}

fn covers([low, high]: [f64; 2], truth: f64) -> bool {
    (low..=high).contains(&truth)
}

fn contrast_interval(ours: &Sample, theirs: &Sample, scale: Scale, alpha: f64) -> [f64; 2] {
    Contrast::of(&Paired::of(ours, theirs).unwrap(), scale, Claim::TheseTasks, alpha)
        .unwrap()
        .interval
        .unwrap()
}

/// Prints a row of rates, one for each design.
fn row(label: &str, rate_of: impl Fn(&[usize]) -> f64) -> [f64; 7] {
    let rates = DESIGNS.map(rate_of);
    print(label, &rates);
    rates
}

#[test]
fn intervals_cover_the_true_mean() {
    for world in WORLDS {
        let coverages = row(&format!("mean covered, {world:?}"), |design| {
            rate(|random| {
                let estimate = Estimate::of(&world.sample(design, 1.0, random), Some(world.scale()));
                covers(estimate.ci95.unwrap(), world.mean(design))
            })
        });
        let least =
            if world.scale() == Scale::Amount { LEAST_COVERAGE_OF_AN_AMOUNT } else { 1.0 - MOST_ERRORS };
        assert!(coverages.iter().all(|&coverage| coverage >= least));
    }
}

#[test]
fn intervals_cover_the_true_gap() {
    let pairs = [(World::LogNormal(0.5), World::LogNormal(0.2)), (World::Brittle, World::Independent(0.7))];
    let rows = pairs.map(|(ours, theirs)| {
        row(&format!("gap covered, {ours:?} to {theirs:?}"), |design| {
            let means = [ours, theirs].map(|world| world.mean(design));
            let gap = if ours.scale() == Scale::Amount { means[0] / means[1] } else { means[0] - means[1] };
            rate(|random| {
                let samples = [ours, theirs].map(|world| world.sample(design, 1.0, random));
                covers(contrast_interval(&samples[0], &samples[1], ours.scale(), ALPHA), gap)
            })
        })
    });
    assert!(rows.as_flattened().iter().all(|&coverage| coverage >= LEAST_COVERAGE_OF_AN_AMOUNT));
}

#[test]
fn identical_configs_rarely_get_a_winner() {
    for world in [World::LogNormal(0.5), World::LogNormal(0.8), World::AllOrNothing(0.5), World::Brittle] {
        let false_verdicts = row(&format!("false verdicts, {world:?}"), |design| {
            rate(|random| {
                let [ours, theirs] = [(); 2].map(|()| world.sample(design, 1.0, random));
                !covers(contrast_interval(&ours, &theirs, world.scale(), ALPHA), world.scale().parity())
            })
        });
        assert!(false_verdicts.iter().all(|&rate| rate <= MOST_ERRORS));
    }
}

#[test]
fn three_runs_show_a_large_cost_gap() {
    let world = World::LogNormal(0.2);
    let [_, _, fivefold] = [2.0, 3.0, 5.0].map(|factor| {
        row(&format!("{factor}-fold cost detected, 3 configs"), |design| {
            rate(|random| {
                let samples = [factor, 1.0].map(|factor| world.sample(design, factor, random));
                contrast_interval(&samples[0], &samples[1], Scale::Amount, alpha_each(2))[0] > 1.0
            })
        })
    });
    assert!(fivefold[0] >= 0.8);
}

#[test]
fn the_planned_runs_do_tell() {
    let alpha = ALPHA;
    let cases = [
        (World::LogNormal(0.3), 1.4, World::LogNormal(0.3)),
        (World::Independent(0.8), 1.0, World::Independent(0.6)),
    ];
    for (ours, factor, theirs) in cases {
        // Stands for a pilot of three runs that happened to show the true gap and spread.
        let pilot = |world: World, factor: f64| {
            let random = &mut Random::seed_from_u64(2);
            let many: Vec<_> = (0..20_000).map(|_| factor * world.draw(random)).collect();
            let mean = many.iter().sum::<f64>() / 20_000.0;
            let deviation = (many.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 20_000.0).sqrt();
            sample(&[vec![mean - deviation, mean, mean + deviation]], REQUIREMENTS)
        };
        let paired = Paired::of(&pilot(ours, factor), &pilot(theirs, 1.0)).unwrap();
        let gap = if ours.scale() == Scale::Score { paired.difference() } else { paired.ratio().unwrap() };
        let design = [repeats_needed(&paired, ours.scale(), gap, alpha).unwrap() as usize];
        let power = rate(|random| {
            let samples = (ours.sample(&design, factor, random), theirs.sample(&design, 1.0, random));
            contrast_interval(&samples.0, &samples.1, ours.scale(), alpha)[0] > ours.scale().parity()
        });
        println!("{design:?} planned runs tell in {:.1}%, {ours:?}", 100.0 * power);
        assert!((0.75..0.97).contains(&power));
    }
}

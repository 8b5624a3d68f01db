//! Estimates, intervals and bounds. `docs/statistics.md` names the methods and gives their limits.

mod across_tasks;
mod amount;
mod critical;
mod estimate;
mod matched;
mod moments;
mod power;
mod sample;
mod score;
mod sequential;
#[cfg(test)]
mod tests;

pub use self::across_tasks::FEWEST_TASKS;
pub use self::critical::{ALPHA, alpha_each};
pub use self::estimate::{Claim, Contrast, Estimate};
pub use self::power::{Spread, repeats_needed, smallest_gap, tasks_needed};
pub use self::sample::{
    Observation, Paired, Pairing, SMALLEST_RATIO, SMALLEST_SHARE_OF_CEILING, Sample, Scale,
};
pub use self::score::wilson;
pub use self::sequential::nominal_levels;

//! Estimates, intervals and bounds. `docs/statistics.md` names the methods and gives their limits.

mod across_tasks;
mod amount;
mod critical;
mod estimate;
mod power;
mod sample;
mod score;
mod sequential;
#[cfg(test)]
mod tests;

pub use self::across_tasks::FEWEST_TASKS;
pub use self::critical::{ALPHA, alpha_each};
pub use self::estimate::{Claim, Contrast, Estimate};
pub use self::power::{Needed, Spread, runs_needed, smallest_gap};
pub use self::sample::{Observation, Paired, Sample, Scale};
pub use self::score::wilson;
pub use self::sequential::nominal_levels;

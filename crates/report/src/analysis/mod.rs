//! The figures of one batch, or of several together. Every output takes its numbers from here.

pub mod batch;
pub mod bill;
pub mod earlier;
pub mod error;
pub mod figures;
pub mod identity;
mod merge;
pub mod progress;
pub mod requirements;
pub mod skills;
pub mod spend;
pub mod stages;
pub mod trim;

pub use flow_bench_verdict::{dataset, metric};

pub use self::batch::{Analysis, Options};
pub use self::figures::ConfigFigures;

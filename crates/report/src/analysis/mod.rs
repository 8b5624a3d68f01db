//! The figures of one batch, or of several together. Every output takes its numbers from here.

pub mod batch;
pub mod bill;
pub mod comparison;
pub mod counts;
pub mod dataset;
pub mod error;
pub mod figures;
pub mod forecast;
pub mod identity;
pub mod looks;
mod merge;
pub mod metric;
pub mod progress;
#[cfg(test)]
mod simulation;
pub mod skills;
pub mod spend;
pub mod stages;
pub mod stopping;
pub mod worth;

pub use self::batch::{Analysis, Options};
pub use self::figures::ConfigFigures;

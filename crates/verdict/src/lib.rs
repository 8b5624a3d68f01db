//! Runs in, one [`Decision`] out. The heading, `results.json`, the terminal, the gate and early stopping all read
//! it. This crate reads no file and has no sentences.
//!
//! From the bottom up: [`stats`] has the intervals, [`bounds`] allows for what is unknown, a [`contest`] sets one
//! config against another, and [`choice`], [`advice`], [`gate`] and [`stopping`] each go by the contests.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod advice;
pub mod bounds;
pub mod choice;
pub mod comparison;
pub mod contest;
pub mod counts;
pub mod dataset;
mod decision;
pub mod forecast;
pub mod forks;
pub mod gate;
pub mod growth;
pub mod looks;
pub mod metric;
mod run;
mod side;
#[cfg(test)]
mod simulation;
pub mod stats;
pub mod stopping;
pub mod worth;

pub use crate::decision::{Decision, Settling};

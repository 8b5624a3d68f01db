//! Checks of a suite, before any money is spent on it.

mod changes;
pub mod divergence;
pub mod exam;
mod finding;
mod free;
mod graders;
mod instructions;
mod memo;
mod packs;
mod programs;
pub mod prover;
mod selection;
pub mod smoke;
pub mod strength;
pub mod texts;
mod toolchains;
mod treatments;
pub mod trial;

pub use finding::{Finding, Status, conclude, log};
pub use free::{Scope, free};
pub use memo::Reuse;

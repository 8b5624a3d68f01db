//! Checks of a suite, before any money is spent on it.

mod changes;
pub mod divergence;
pub mod exam;
mod finding;
mod free;
pub mod graders;
mod instructions;
pub mod log_tail;
mod memo;
mod packs;
mod programs;
mod selection;
pub mod smoke;
mod texts;
mod treatments;

pub use finding::{Finding, Status, conclude, log};
pub use free::{Scope, free};
pub use memo::Reuse;

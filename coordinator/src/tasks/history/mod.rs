//! New suites: a starter to edit, or tasks made from the changes of a repo.

pub mod audit;
mod candidate;
mod change;
pub mod draft;
mod fixtures;
mod inline_tests;
mod interface;
mod message;
mod new_tests;
mod recipe;
mod source;
mod writer;

pub use candidate::{Candidate, Tuning};
pub use change::Change;
pub use new_tests::NewTests;
pub use source::{Outline, Source};
pub use writer::{SET_ASIDE, Target, stage};

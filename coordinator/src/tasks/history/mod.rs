//! New suites: a starter to edit, or tasks made from the changes of a repo.

mod candidate;
mod change;
pub mod draft;
mod fixtures;
mod inline_tests;
mod interface;
mod message;
mod recipe;
mod source;
mod writer;

pub use candidate::{Candidate, Tuning};
pub use change::Change;
pub use source::{Source, Span};
pub use writer::{Target, stage};

//! Where tasks come from: a repo's history, and Harbor.

pub mod candidates;
pub mod harbor;
pub mod history;

//! Where tasks come from: a repo's history, Harbor, and a skill's own evals.

pub mod candidates;
pub mod evals;
pub mod harbor;
pub mod history;

//! The simulated product owner, who decides what each turn means.

mod interview;
mod model;
mod prompt;

pub use interview::{Interview, canned_decision};
pub use model::{ModelOwner, requirement_ids};
pub use prompt::Situation;

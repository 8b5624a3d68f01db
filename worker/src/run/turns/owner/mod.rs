//! The simulated product owner, who decides what each turn means.

mod interview;
mod model;
mod prompt;
mod reply;
mod told;

pub use interview::{CANNED_REPLY, Interview, canned_decision};
pub use model::{ModelOwner, Owner};
pub use prompt::{ShownStep, Situation};
#[cfg(test)]
pub use reply::OwnerReply;
pub use told::{Told, requirement_ids};

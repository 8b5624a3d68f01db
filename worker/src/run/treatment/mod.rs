//! Whether a run got its packs and nothing else, and how they got on.

mod instructions;
mod inventories;
mod proof;
mod stacking;
mod steps;

pub use instructions::RepoInstructions;
pub use inventories::Inventories;
pub use proof::Proof;
pub use stacking::{collisions, shared_hook_events, skill_of_command, takeovers};
pub use steps::{blind_review, skipped_skills};

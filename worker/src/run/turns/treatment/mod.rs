//! Whether a run got its packs and nothing else, and how they got on.

mod extensions;
mod instructions;
mod inventories;
mod models;
pub mod pack_files;
mod programs;
mod proof;
mod stacking;
mod steps;
mod trials;

pub use instructions::RepoInstructions;
pub use inventories::Inventories;
pub use proof::Proof;
pub use stacking::{collisions, takeovers};
pub use steps::{blind_review, skipped_skills};
pub use trials::try_pack;

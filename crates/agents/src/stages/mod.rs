//! The stage rule, which a metered run and `inspect` share. It knows no pack.
//!
//! `rule` follows which skill is in force, `library` holds the skills' texts and templates as far as they are
//! known, and `wording` reads what a skill's text asks for.

pub mod attribution;
mod library;
pub(crate) mod loaded_texts;
pub mod loads;
pub(crate) mod outline;
mod rule;
#[cfg(test)]
mod tests;
mod wording;

pub use library::Library;
pub use rule::StageRule;
pub use wording::{REVIEW, SkillRole, Wording, names_a_review, role};

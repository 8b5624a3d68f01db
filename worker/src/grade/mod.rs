//! Grades a run that has ended. Each grader has a folder, implements `seam::Grader`, and is started by a line
//! of `Panel::start`. `docs/grading.md` describes grading for users.

mod conduct;
mod hidden_tests;
pub mod judge;
mod measures;
mod panel;
mod rules;
mod seam;
mod selection;
mod verifier;

pub use conduct::Look;
pub use hidden_tests::HiddenTests;
pub use panel::Panel;
pub use seam::{Evidence, Findings};

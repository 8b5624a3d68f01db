//! Grades a run that has ended. Each grader has a folder, implements `seam::Grader`, and is started by a line
//! of `Panel::start`. `docs/grading.md` has the rules.

mod evals;
pub mod judge;
mod measures;
mod panel;
mod seam;
mod selection;
mod tests;
mod verifier;

pub use measures::conduct::Look;
pub use panel::Panel;
pub use seam::{Evidence, Findings};
pub use tests::HiddenTests;

//! What a selection suite adds to a batch's lock and to its runs' jobs.

mod picks;
mod set_up;

pub use set_up::{adapt, grader, left_out_of_repo, lock};

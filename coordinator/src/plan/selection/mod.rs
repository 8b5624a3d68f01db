//! What a selection batch adds to the run path: how a run is set up, and how it is graded afterwards.

mod detect;
mod picks;
mod record;
mod set_up;

pub use record::record;
pub use set_up::{adapt, left_out_of_repo, lock};

//! What a batch will run. A plan never changes once it is made.

mod choice;
pub mod differences;
mod inputs;
mod jobs;
pub mod limits;
pub mod order;
mod original;
mod prices;
pub mod selection;

pub use choice::Choice;
pub use inputs::Plan;
pub use jobs::{Mode, Oracles, Submission};
pub use original::Original;

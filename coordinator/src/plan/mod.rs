//! What a batch will run. A plan never changes once it is made.

pub mod changes;
mod choice;
pub mod differences;
mod environments;
mod estimate;
mod fork_cost;
pub mod forks;
mod inputs;
mod jobs;
pub mod judging;
pub mod limits;
pub mod order;
mod original;
mod prices;
mod programs;
pub mod selection;
pub mod waves;

pub use choice::Choice;
pub use estimate::Estimate;
pub use inputs::Plan;
pub use jobs::{JobMaker, Mode, Oracles, Prepared, Submission};
pub use original::Original;
pub use programs::Programs;

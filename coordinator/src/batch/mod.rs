//! A batch: its folder, its plan and its lock.

mod append_log;
pub mod differences;
mod folder;
pub mod plan;
mod runs;

pub use folder::{BatchFolder, latest, new_path};
pub use runs::{Finished, RunStore, SMOKE_FOLDER};

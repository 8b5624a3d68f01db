//! A batch's runs as trajectories in Harbor's Agent Trajectory Interchange Format.

mod error;
mod export;
mod format;
mod run;
mod steps;
mod trajectory;

pub use self::error::ExportError;
pub use self::export::export;

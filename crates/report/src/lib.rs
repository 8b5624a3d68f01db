//! Batch folders to statistics and reports.
//!
//! Data flows one way: the store reads the files, [`analysis`] computes every figure once with [`stats`], `view`
//! puts the figures into words and tables, and `render` lays those out as files.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod analysis;
mod evidence;
mod format;
mod gate;
mod render;
mod report;
mod secrets;
mod show;
pub mod stats;
mod view;
mod wave;

pub use crate::analysis::Options;
pub use crate::analysis::error::ReportError;
pub use crate::analysis::forecast::{Design, Forecast, forecast};
pub use crate::analysis::looks::plan_looks;
pub use crate::gate::Gate;
pub use crate::render::atif;
pub use crate::render::json::results_schema;
pub use crate::render::terminal::{stage_table, unmetered_bill, unmetered_stage_table};
pub use crate::report::Report;
pub use crate::show::RunViewer;
pub use crate::wave::{Stop, Wave, next_wave};

//! The words and pictures of a decision.
//!
//! Data flows one way: the store reads the files, `flow_bench_verdict` decides, [`analysis`] adds the figures that
//! decide nothing, `view` puts it all into words and tables, `render` lays those out as text, and [`Report`]
//! writes the files.
//!
//! Internal to flow-bench: the Rust API may change in any release.

pub mod analysis;
pub mod atif;
mod evidence;
pub mod format;
mod gate;
mod inspected;
mod render;
mod report;
mod run_pages;
mod secrets;
mod show;
mod view;

pub use crate::analysis::Options;
pub use crate::analysis::error::ReportError;
pub use crate::gate::GateReport;
pub use crate::inspected::Inspected;
pub use crate::render::json::results_schema;
pub use crate::render::terminal::stage_table;
pub use crate::report::Report;
pub use crate::show::RunViewer;
pub use crate::view::forecast::forecast_sentences;
pub use crate::view::worth::{rule as rule_words, sentence as worth_sentence, stop_sentence};

//! Moved to `flow_bench_report::atif`.

pub use flow_bench_report::atif::{ExportError, export};

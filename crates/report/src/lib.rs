//! A batch folder to statistics and reports.
//!
//! Data flows one way: [`log`] reads the files, `flow` computes every figure once with `stats`, `view` puts
//! the figures into words and tables, and `render` lays those out as files.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod error;
mod flow;
mod folder;
mod format;
pub mod log;
mod render;
mod roster;
mod spend;
mod stats;
mod view;

use std::path::Path;

pub use crate::error::ReportError;
use crate::flow::Analysis;
pub use crate::render::terminal::stage_table;
use crate::view::View;

pub struct Report {
    analysis: Analysis,
    view: View,
}

impl Report {
    /// A partial batch reports what it has.
    pub fn load(batch_dir: &Path) -> Result<Self, ReportError> {
        let analysis = Analysis::load(batch_dir)?;
        let view = view::flow::view(&analysis);
        Ok(Self { analysis, view })
    }

    /// Writes every report, replacing each file atomically.
    pub fn write(&self, batch_dir: &Path) -> Result<(), ReportError> {
        let findings = view::flow::findings::all(&self.analysis, &self.view);
        folder::replace(batch_dir, "results.json", &self.json())?;
        folder::replace(batch_dir, "results.md", &render::markdown::results(&self.view))?;
        folder::replace(batch_dir, "FINDINGS.md", &render::findings::findings(self.view.notice, &findings))?;
        folder::replace(batch_dir, "runs.csv", &render::csv::runs(&self.analysis))
    }

    /// A summary for 100 columns, which ends with the comparison table.
    pub fn terminal(&self) -> String {
        render::terminal::summary(&self.view)
    }

    /// The text of `results.json`.
    pub fn json(&self) -> String {
        render::json::results(&self.analysis, &self.view)
    }

    /// A sentence for each config that is measurably worse or dearer than the baseline. A rehearsal has none.
    pub fn regressions(&self) -> Vec<String> {
        view::flow::verdict::regressions(&self.analysis)
    }

    /// A sentence for each config that [`Self::regressions`] could not judge, so that a gate does not pass it
    /// in silence.
    pub fn unjudged(&self) -> Vec<String> {
        view::flow::verdict::unjudged(&self.analysis)
    }
}

/// The schema of `results.json`.
pub fn results_schema() -> schemars::Schema {
    let settings = schemars::generate::SchemaSettings::default().for_serialize();
    settings.into_generator().into_root_schema_for::<render::json::Results<'_>>()
}

//! A batch folder to statistics and reports.
//!
//! Data flows one way: the store reads the files, `analysis` computes every figure once with `stats`, `view` puts
//! the figures into words and tables, and `render` lays those out as files.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod analysis;
mod dataset;
mod evidence;
mod format;
mod gate;
mod render;
mod spend;
mod stats;
mod view;

use std::path::Path;

use crate::analysis::Analysis;
pub use crate::gate::Gate;
pub use crate::render::atif;
pub use crate::render::terminal::{stage_table, unmetered_stage_table};
use crate::view::{RunPages, View};
use flow_bench_store::{StoreError, folder};

const CHARTS_FOLDER: &str = "charts";

pub struct Report {
    analysis: Analysis,
    view: View,
    run_pages: RunPages,
}

impl Report {
    /// A partial batch reports what it has.
    pub fn load(batch_dir: &Path) -> Result<Self, StoreError> {
        let analysis = Analysis::load(batch_dir)?;
        let view = match analysis.data.selection() {
            Some(selection) => view::selection::view(&analysis, selection),
            None => view::flow::view(&analysis),
        };
        let run_pages = view::run_page::all(&analysis.data, batch_dir);
        Ok(Self { analysis, view, run_pages })
    }

    /// Writes every report, replacing each file atomically.
    pub fn write(&self, batch_dir: &Path) -> Result<(), StoreError> {
        folder::replace(batch_dir, "results.json", &self.json())?;
        folder::replace(batch_dir, "results.md", &render::markdown::results(&self.view))?;
        folder::replace(
            batch_dir,
            "FINDINGS.md",
            &render::findings::findings(self.view.notice, &self.view.findings),
        )?;
        folder::replace(batch_dir, "runs.csv", &render::csv::runs(&self.analysis))?;
        let page = render::html::report(&self.view, &self.run_pages);
        let page = page.map_err(|error| StoreError::unwritable(batch_dir, &error.into_io_error()))?;
        folder::replace(batch_dir, "report.html", &page)?;
        self.write_charts(&folder::subfolder(batch_dir, CHARTS_FOLDER)?)
    }

    fn write_charts(&self, folder: &Path) -> Result<(), StoreError> {
        let footer = format!("flow-bench. {}", self.view.scope);
        for name in view::flow::CHART_NAMES.into_iter().chain(view::selection::CHART_NAMES) {
            let file = format!("{name}.svg");
            match self.view.charts().find(|chart| chart.name == name) {
                Some(chart) => {
                    folder::replace(folder, &file, &render::svg::file(chart, self.view.notice, &footer))?
                }
                // An earlier report's chart would no longer agree with the other files.
                None => folder::remove(folder, &file)?,
            }
        }
        Ok(())
    }

    /// A summary for 100 columns, which ends with the comparison table.
    pub fn terminal(&self) -> String {
        render::terminal::summary(&self.view)
    }

    /// The text of `results.json`.
    pub fn json(&self) -> String {
        render::json::results(&self.analysis, &self.view)
    }

    pub fn gate(&self) -> Gate {
        Gate::of(&self.analysis)
    }

    /// The sentences of a gate that failed.
    pub fn regressions(&self) -> Vec<String> {
        match self.gate() {
            Gate::Failed(sentences) => sentences,
            Gate::Passed { .. } | Gate::NothingToJudge(_) => Vec::new(),
        }
    }

    /// The sentences of a gate that did not fail.
    pub fn unjudged(&self) -> Vec<String> {
        match self.gate() {
            Gate::Passed { warnings: sentences } | Gate::NothingToJudge(sentences) => sentences,
            Gate::Failed(_) => Vec::new(),
        }
    }
}

/// The schema of `results.json`.
pub fn results_schema() -> schemars::Schema {
    let settings = schemars::generate::SchemaSettings::default().for_serialize();
    settings.into_generator().into_root_schema_for::<render::json::Results<'_>>()
}

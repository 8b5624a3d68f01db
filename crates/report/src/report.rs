//! An analysis, and every file and screen that shows it.

use std::path::{Path, PathBuf};

use flow_bench_store::{StoreError, folder};

use crate::analysis::earlier::RESULTS_FILE;
use crate::analysis::error::ReportError;
use crate::analysis::{Analysis, Options};
use crate::gate::GateReport;
use crate::render::html::{self, Site};
use crate::view::page::View;
use crate::view::{flow, selection};
use crate::{render, run_pages};

const CHARTS_FOLDER: &str = "charts";

pub struct Report {
    analysis: Analysis,
    view: View,
}

impl Report {
    /// A partial batch reports what it has.
    pub fn load(batch_dir: &Path) -> Result<Self, StoreError> {
        Analysis::load(batch_dir).map(Self::new)
    }

    pub fn of(batch_dirs: &[PathBuf], options: &Options) -> Result<Self, ReportError> {
        Analysis::of(batch_dirs, options).map(Self::new)
    }

    fn new(analysis: Analysis) -> Self {
        let view = match analysis.data.selection() {
            Some(selection) => selection::view(&analysis, selection),
            None => flow::view(&analysis),
        };
        Self { analysis, view }
    }

    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// Writes every report into `dir`, which must exist.
    pub fn write(&self, dir: &Path) -> Result<(), StoreError> {
        folder::replace(dir, RESULTS_FILE, &self.json())?;
        folder::replace(dir, "results.md", &render::markdown::results(&self.view))?;
        folder::replace(
            dir,
            "FINDINGS.md",
            &render::findings::findings(self.view.notice, &self.view.findings),
        )?;
        folder::replace(dir, "runs.csv", &render::csv::runs(&self.analysis))?;
        let site = Site::new(&self.analysis, &self.view);
        run_pages::write(&site, dir)?;
        let page = html::overview(&site);
        let page = page.map_err(|error| StoreError::unwritable(dir, &error.into_io_error()))?;
        folder::replace(dir, "report.html", &page)?;
        self.write_charts(&folder::subfolder(dir, CHARTS_FOLDER)?)
    }

    fn write_charts(&self, folder: &Path) -> Result<(), StoreError> {
        for name in flow::CHART_NAMES.into_iter().chain(selection::CHART_NAMES) {
            let file = format!("{name}.svg");
            match self.view.charts().find(|chart| chart.name == name) {
                Some(chart) => folder::replace(folder, &file, &render::svg::file(chart, &self.view))?,
                // An earlier report's chart would no longer agree with the other files.
                None => folder::remove(folder, &file)?,
            }
        }
        Ok(())
    }

    /// A summary for 100 columns, which ends with the answer.
    pub fn terminal(&self) -> String {
        render::terminal::summary(&self.view)
    }

    /// The text of `results.json`.
    pub fn json(&self) -> String {
        render::json::results(&self.analysis, &self.view)
    }

    pub fn gate(&self) -> GateReport {
        GateReport::of(&self.analysis)
    }
}

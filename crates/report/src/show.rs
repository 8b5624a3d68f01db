//! One run in the terminal, whether it has ended or is under way.

use std::path::Path;

use flow_bench_protocol::stored::ledger::{Exchange, LedgerLine};
use flow_bench_store::StoreError;

use crate::analysis::Analysis;
use crate::evidence::Dialogue;
use crate::render::run_text::Printer;
use crate::view::run_page::RunPage;
use crate::view::transcript;

/// No request is in its text twice.
#[derive(Default)]
pub struct RunViewer(Printer);

impl RunViewer {
    /// `None` if the batch has no record of the run.
    pub fn ended(&mut self, batch_dir: &Path, name: &str) -> Result<Option<String>, StoreError> {
        let analysis = Analysis::of_every_run(batch_dir)?;
        let run = analysis.data.runs.iter().find(|run| run.record.name == name);
        Ok(run.map(|run| self.0.run(&RunPage::of(run, &analysis), analysis.notice())))
    }

    /// A request without its exchange shows only its cost and the names of its tools.
    pub fn under_way(&mut self, ledger: Vec<LedgerLine>, exchanges: Vec<Exchange>) -> String {
        self.0.transcript(&transcript::stretches(&Dialogue::masked(ledger, exchanges, Vec::new()), None))
    }
}

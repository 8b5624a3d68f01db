//! `try.json`: what `try` was asked and how far it has come, from which the same command goes on.

use std::path::{Path, PathBuf};

use flow_bench_base::text::json_document;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::TRY_FILE;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{RESULTS, folder, log};
use serde::{Deserialize, Serialize};

use crate::failure::Result;

/// What makes one `try` the same as another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub pack: String,
    pub repo: Option<PathBuf>,
    /// The bundled suite that was named.
    pub bundled: Option<String>,
    pub steps: Vec<String>,
    pub min_lines: u64,
    pub install: Option<String>,
    pub rehearse: bool,
}

/// Where the tasks come from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tasks {
    History,
    Evals,
    Bundled,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    version: u32,
    pub asked: Asked,
    /// For the drafts, the audits and the runs together.
    pub budget_usd: Usd,
    pub wanted: usize,
    /// `None` until that is decided.
    pub tasks: Option<Tasks>,
    /// Whether the suite has got its configs. From then on they are the user's to edit.
    pub has_configs: bool,
    pub is_finished: bool,
}

impl State {
    pub fn new(asked: Asked, budget_usd: Usd, wanted: usize) -> Self {
        Self {
            version: FORMAT_VERSION,
            asked,
            budget_usd,
            wanted,
            tasks: None,
            has_configs: false,
            is_finished: false,
        }
    }

    pub fn read(batch: &Path) -> Result<Option<Self>> {
        Ok(log::read_document(batch, &[TRY_FILE])?)
    }

    pub fn save(&self, batch: &Path) -> Result<()> {
        Ok(folder::replace_durably(batch, TRY_FILE, json_document(self).as_bytes())?)
    }
}

/// The newest folder under `./results` in which the same was asked, and not answered.
pub fn unfinished(asked: &Asked) -> Option<PathBuf> {
    let names = folder::entries(Path::new(RESULTS)).unwrap_or_default();
    names.iter().rev().map(|name| Path::new(RESULTS).join(name)).find(
        |batch| matches!(State::read(batch), Ok(Some(state)) if state.asked == *asked && !state.is_finished),
    )
}

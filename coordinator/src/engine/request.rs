//! What a command asks of the engine.

use std::path::PathBuf;
use std::sync::Arc;

use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_worker::Login;

use super::pool::PoolOptions;
use crate::plan::Choice;
use crate::suite::Suite;
use crate::suite::packs::Refresh;

pub type Adapt = Arc<dyn Fn(&mut Suite)>;

#[derive(Clone)]
pub struct Request {
    pub choice: Choice,
    /// Changes the suite once it is read.
    pub adapt: Option<Adapt>,
    pub pool: PoolOptions,
    pub out: Option<PathBuf>,
    /// A stored batch that a new one begins as a copy of.
    pub from: Option<PathBuf>,
    /// Ends the name of a new folder.
    pub label: &'static str,
    pub rehearse: bool,
    /// Marks its runs.
    pub tag: Option<String>,
    /// `None` when only free jobs will run.
    pub spending: Option<Spending>,
    pub refresh: Refresh,
    /// The batch to repeat.
    pub template: Option<Batch>,
    /// What to do if the suite is no longer what the batch ran, where another --out is no help.
    pub way_out: Option<String>,
}

impl Request {
    /// For free jobs only, until `spending` is set.
    pub fn new(label: &'static str, choice: Choice, pool: PoolOptions, out: Option<PathBuf>) -> Self {
        let (adapt, from, tag, spending, template, way_out) = (None, None, None, None, None, None);
        let refresh = Refresh::IfMissing;
        Self {
            choice,
            adapt,
            pool,
            out,
            from,
            label,
            rehearse: false,
            tag,
            spending,
            refresh,
            template,
            way_out,
        }
    }

    pub fn is_live(&self) -> bool {
        self.spending.is_some() && !self.rehearse
    }

    pub fn is_smoke(&self) -> bool {
        self.tag.as_deref() == Some(SMOKE_TAG)
    }
}

#[derive(Clone, Copy)]
pub struct Spending {
    pub budget: Option<Usd>,
    pub login: Login,
}

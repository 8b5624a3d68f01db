//! One run's files, checked against each other.

use std::collections::HashMap;
use std::path::Path;

use flow_bench_protocol::stored::batch::{BATCH_FILE, Batch, RUNS_FOLDER};
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::{Actor, Exchange, LedgerLine};
use flow_bench_protocol::stored::record::{ConversationTurn, RunRecord};
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, EXCHANGES_FILE, LEDGER_FILE};
use flow_bench_protocol::stored::usage::Usage;
use flow_bench_store::log::read_run_lines;

use super::error::ExportError;
use crate::evidence::Dialogue;

pub(super) struct Run<'a> {
    pub record: &'a RunRecord,
    pub config: &'a Config,
    pub conversation: Vec<ConversationTurn>,
    /// The agent's requests, as they began. The owner's are no part of the trajectory.
    pub ledger: Vec<LedgerLine>,
    /// By `seq`. A run that outgrew the limit on transcripts lacks its last ones.
    pub exchanges: HashMap<u32, Exchange>,
}

impl<'a> Run<'a> {
    pub fn read(dir: &Path, batch: &'a Batch, record: &'a RunRecord) -> Result<Self, ExportError> {
        let name = &record.name;
        let path = |file: &str| dir.join(RUNS_FOLDER).join(name).join(file);
        let missing = |file: &str| ExportError::Missing(path(file));
        let mut ledger = read_run_lines(dir, name, LEDGER_FILE, |line: &LedgerLine| line.version)?
            .ok_or_else(|| missing(LEDGER_FILE))?;
        ledger.retain(|line| line.actor == Actor::Agent);
        ledger.sort_by_key(|line| line.seq);
        let exchanges = read_run_lines(dir, name, EXCHANGES_FILE, |exchange: &Exchange| exchange.version)?;
        let conversation =
            read_run_lines(dir, name, CONVERSATION_FILE, |turn: &ConversationTurn| turn.version)?;
        // A run that never reached the model may have neither file.
        if !ledger.is_empty() && exchanges.is_none() {
            return Err(missing(EXCHANGES_FILE));
        }
        if !ledger.is_empty() && conversation.is_none() {
            return Err(missing(CONVERSATION_FILE));
        }
        let Dialogue { ledger, exchanges, conversation } =
            Dialogue::masked(ledger, exchanges.unwrap_or_default(), conversation.unwrap_or_default());

        if ledger.iter().map(LedgerLine::usage).sum::<Usage>().tokens != record.stages.total.tokens {
            return Err(ExportError::Inconsistent(path(LEDGER_FILE)));
        }
        if ledger.iter().any(|line| conversation.iter().all(|turn| turn.turn != line.turn)) {
            return Err(ExportError::Inconsistent(path(CONVERSATION_FILE)));
        }
        let config = batch.lock.configs.get(&record.config);
        Ok(Self {
            record,
            config: config.ok_or_else(|| ExportError::Inconsistent(dir.join(BATCH_FILE)))?,
            conversation,
            ledger,
            exchanges: exchanges.into_iter().map(|exchange| (exchange.seq, exchange)).collect(),
        })
    }
}

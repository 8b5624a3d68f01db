//! `leases.jsonl`: which attempts began, and which of them reported their end.

use std::collections::HashSet;
use std::path::Path;

use flow_bench_base::text::json_line;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::LEASES_LOG;
use flow_bench_protocol::stored::record::LeaseLine;

use crate::append_log::AppendLog;
use crate::error::StoreError;
use crate::log;

pub struct LeaseLog {
    log: AppendLog,
    open: HashSet<String>,
}

impl LeaseLog {
    pub fn open(dir: &Path) -> Result<Self, StoreError> {
        let log = AppendLog::open(dir, LEASES_LOG)?;
        let open = log::read_open_leases(dir)?.into_iter().map(|line| line.lease).collect();
        Ok(Self { log, open })
    }

    pub fn has_open_leases(&self) -> bool {
        !self.open.is_empty()
    }

    /// Writes a line only when the lease's state changes.
    pub fn note(&mut self, run: &str, lease: &str, worker: &str, ended: bool) -> Result<(), StoreError> {
        if self.open.contains(lease) != ended {
            return Ok(());
        }
        let line = LeaseLine {
            version: FORMAT_VERSION,
            run: run.into(),
            lease: lease.into(),
            worker: worker.into(),
            ended,
        };
        self.log.append(&json_line(&line))?;
        if ended {
            self.open.remove(lease);
        } else {
            self.open.insert(lease.into());
        }
        Ok(())
    }

    pub fn sync(&mut self) -> Result<(), StoreError> {
        self.log.sync()
    }
}

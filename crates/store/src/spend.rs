//! `spend.jsonl`, and the total that a budget is held to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::batch::SPEND_LOG;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::record::SpendLine;
use flow_bench_protocol::stored::usage::Usd;

use crate::append_log::AppendLog;
use crate::error::StoreError;
use crate::log;

pub struct SpendLog {
    log: AppendLog,
    prices: PriceTable,
    /// By lease and `seq`.
    seen: HashSet<(Digest, u32)>,
    /// The duration of each run's requests. It tells a request from the others, also where it was rebuilt.
    durations: HashMap<String, Vec<f64>>,
    pub models: BTreeSet<String>,
    pub total: Usd,
}

impl SpendLog {
    pub fn open(dir: &Path, prices: &PriceTable) -> Result<Self, StoreError> {
        let mut spend = Self {
            log: AppendLog::open(dir, SPEND_LOG)?,
            prices: prices.clone(),
            seen: HashSet::new(),
            durations: HashMap::new(),
            models: BTreeSet::new(),
            total: Usd::ZERO,
        };
        log::read_spend(dir, |line| spend.count(&line))?;
        Ok(spend)
    }

    /// A request may be reported twice, and is counted once; a fork's shared request is its parent's spend. True if it is new.
    pub fn add(&mut self, run: &str, lease: &str, request: LedgerLine) -> Result<bool, StoreError> {
        if request.shared || self.seen.contains(&(Digest::of(lease), request.seq)) {
            return Ok(false);
        }
        let line = SpendLine { run: run.into(), lease: lease.into(), request };
        self.log.append(&json_line(&line))?;
        self.count(&line);
        Ok(true)
    }

    /// Adds what the ledgers of a run's attempts have and the log lacks, and says how many requests that was.
    /// Each ledger comes with its lease.
    pub fn reconcile(
        &mut self,
        run: &str,
        ledgers: Vec<(String, Vec<LedgerLine>)>,
    ) -> Result<usize, StoreError> {
        let mut unmatched: HashMap<u64, usize> = HashMap::new();
        for duration in self.durations.get(run).into_iter().flatten() {
            *unmatched.entry(duration.to_bits()).or_default() += 1;
        }
        let mut requests = Vec::new();
        for (lease, ledger) in &ledgers {
            requests.extend(ledger.iter().filter(|request| !request.shared).map(|request| (lease, request)));
        }
        // A rebuilt request stands in for the one that was paid for, if that attempt left no ledger.
        requests.sort_by_key(|(_, request)| request.rebuilt);
        let mut added = 0;
        for (lease, request) in requests {
            match unmatched.get_mut(&request.duration_s.to_bits()) {
                Some(_) if request.rebuilt => {}
                Some(left) if *left > 0 => *left -= 1,
                _ => {
                    unmatched.insert(request.duration_s.to_bits(), 0);
                    self.add(run, lease, LedgerLine { rebuilt: false, ..request.clone() })?;
                    added += 1;
                }
            }
        }
        Ok(added)
    }

    pub fn sync(&mut self) -> Result<(), StoreError> {
        self.log.sync()
    }

    fn count(&mut self, line: &SpendLine) {
        self.seen.insert((Digest::of(&line.lease), line.request.seq));
        self.durations.entry(line.run.clone()).or_default().push(line.request.duration_s);
        self.models.insert(line.request.model.clone());
        self.total += self.prices.charge(&line.request);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A request is known by its duration, and costs as many dollars.
    fn request(seq: u32, duration_s: f64, rebuilt: bool) -> LedgerLine {
        LedgerLine {
            seq,
            duration_s,
            rebuilt,
            usd: Some(duration_s.into()),
            complete: true,
            ..LedgerLine::default()
        }
    }

    #[test]
    fn each_request_is_restored_once_however_many_ledgers_have_it() {
        let dir = tempfile::tempdir().unwrap();
        let open = || SpendLog::open(dir.path(), &PriceTable::built_in()).unwrap();
        open().add("run", "first", request(1, 1.0, false)).unwrap();
        let shared = LedgerLine { shared: true, ..request(9, 16.0, false) };
        // The attempt that paid for 4.0 died, and left no ledger.
        let last = [(1.0, true), (2.0, true), (4.0, true), (8.0, false)];
        let ledgers = vec![
            (
                "last".to_owned(),
                (1..).zip(last).map(|(seq, (cost, rebuilt))| request(seq, cost, rebuilt)).collect(),
            ),
            ("first".to_owned(), vec![request(1, 1.0, false), request(2, 2.0, false), shared]),
        ];
        assert_eq!(open().reconcile("run", ledgers.clone()).unwrap(), 3);
        assert_eq!(open().reconcile("run", ledgers).unwrap(), 0);
        assert_eq!(open().total, Usd::from(15.0));
    }
}

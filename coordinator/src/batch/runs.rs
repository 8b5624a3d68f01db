//! A batch's runs and spend on disk. Nothing here overwrites or deletes a result.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::batch::{Batch, Lock, PlannedRun, RESULTS_LOG, RUNS_FOLDER, SPEND_LOG};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::RunReport;
use flow_bench_protocol::ledger::LedgerLine;
use flow_bench_protocol::record::{RunRecord, SMOKE_TAG, SpendLine};
use flow_bench_protocol::score::Outcome;
use flow_bench_protocol::selection::GRADE_FILE;
use flow_bench_protocol::text::{json_document, json_line};
use flow_bench_protocol::usage::Usd;
use flow_bench_store::log;

use super::append_log::AppendLog;
use crate::failure::{Failure, Result};
use crate::selection;

pub const SMOKE_FOLDER: &str = "smoke";
const ATTEMPTS_FOLDER: &str = "attempts";
/// Stands in a run's folder until its line is in the log, so that a crash between the two loses nothing.
const UNLOGGED: &str = ".record.json";

pub struct RunStore {
    folder: PathBuf,
    rehearsal: bool,
    lock: Lock,
    results: AppendLog,
    spend: AppendLog,
    /// Each run's last attempt, and its outcome if that attempt is in `runs/`.
    latest: HashMap<String, (u32, Option<Outcome>)>,
    requests: HashSet<(Digest, u32)>,
    spent: Usd,
}

/// One attempt at a run, as a worker returned it.
pub struct Finished {
    pub run: PlannedRun,
    pub tag: Option<String>,
    pub attempt: u32,
    pub worker: String,
    pub lease: String,
    pub report: RunReport,
    pub artefacts: Bundle,
}

impl RunStore {
    pub fn open(folder: &Path, batch: &Batch) -> Result<Self> {
        let unwritable = |error: io::Error| Failure::at(folder, format!("cannot write there: {error}"));
        let open = |name: &str| AppendLog::open(&folder.join(name)).map_err(unwritable);
        let mut store = Self {
            folder: folder.into(),
            rehearsal: batch.rehearsal,
            lock: batch.lock.clone(),
            results: open(RESULTS_LOG)?,
            spend: open(SPEND_LOG)?,
            latest: HashMap::new(),
            requests: HashSet::new(),
            spent: Usd::ZERO,
        };
        for record in log::read_records(folder)? {
            store.latest.insert(record.name, (record.attempt, Some(record.outcome)));
        }
        log::read_spend(folder, |line| {
            store.count(&line);
        })?;
        store.recover().map_err(unwritable)?;
        Ok(store)
    }

    pub fn spent(&self) -> Usd {
        self.spent
    }

    pub fn is_rehearsal(&self) -> bool {
        self.rehearsal
    }

    pub fn outcome(&self, name: &str) -> Option<Outcome> {
        self.latest.get(name).and_then(|(_, outcome)| *outcome)
    }

    /// `key` is a run's name, or `smoke/` and its name.
    pub fn attempts(&self, key: &str) -> u32 {
        self.latest.get(key).map_or(0, |(attempt, _)| *attempt)
    }

    /// A request may be reported twice, and is counted once.
    pub fn add_spend(&mut self, run: &str, lease: &str, request: LedgerLine) -> io::Result<()> {
        let line = SpendLine { run: run.into(), lease: lease.into(), request };
        if self.count(&line) { self.spend.append(&json_line(&line)) } else { Ok(()) }
    }

    /// Keeps an attempt that is about to be retried.
    pub fn keep_attempt(&mut self, key: &str, finished: &Finished) -> io::Result<()> {
        self.write(finished, &self.attempt_folder(key, finished.attempt), &[])?;
        self.latest.entry(key.into()).or_default().0 = finished.attempt;
        Ok(())
    }

    pub fn keep_result(&mut self, key: &str, finished: &Finished) -> io::Result<()> {
        let Finished { run, tag, attempt, worker, report, .. } = finished;
        let is_smoke = tag.as_deref() == Some(SMOKE_TAG);
        let place = self.folder.join(if is_smoke { SMOKE_FOLDER } else { RUNS_FOLDER }).join(&run.name);
        if place.exists() {
            let mut free =
                (1..).map(|earlier| self.attempt_folder(key, earlier)).filter(|folder| !folder.exists());
            fs::create_dir_all(self.folder.join(ATTEMPTS_FOLDER))?;
            fs::rename(&place, free.next().unwrap_or_default())?;
        }
        let graded_as = self.lock.configs.get(&run.config).zip(self.lock.selection.as_ref());
        let record = RunRecord {
            version: FORMAT_VERSION,
            name: run.name.clone(),
            config: run.config.clone(),
            task: run.task.clone(),
            rep: run.rep,
            outcome: report.score.outcome,
            rehearsal: self.rehearsal,
            tag: tag.clone(),
            attempt: *attempt,
            worker: worker.clone(),
            flow_bench: Some(flow_bench_protocol::PRODUCT_VERSION.into()),
            timestamp: jiff::Timestamp::now(),
            score: report.score.clone(),
            stages: report.stages.clone(),
            treatment: report.treatment.clone(),
            selection: graded_as.map(|(config, lock)| selection::record(finished, config, lock)),
        };
        let line = (!is_smoke).then(|| json_line(&record));
        let grade = record.skill_grade().map(json_document);
        self.write(finished, &place, &[(GRADE_FILE, grade.as_deref()), (UNLOGGED, line.as_deref())])?;
        if let Some(line) = line {
            self.results.append(&line)?;
            fs::remove_file(place.join(UNLOGGED))?;
        }
        self.latest.insert(key.into(), (*attempt, Some(record.outcome)));
        Ok(())
    }

    /// After this, what was kept survives a power cut.
    pub fn sync(&self) -> io::Result<()> {
        self.spend.sync().and_then(|()| self.results.sync())
    }

    /// `more` are further files, of which those with content are written.
    fn write(&mut self, finished: &Finished, place: &Path, more: &[(&str, Option<&str>)]) -> io::Result<()> {
        // The ledger has every request, also those whose report was lost on the way.
        let ledger = finished.artefacts.text("ledger.jsonl").unwrap_or_default();
        for request in ledger.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            self.add_spend(&finished.run.name, &finished.lease, request)?;
        }
        let partial = self.folder.join(".partial");
        let _ = fs::remove_dir_all(&partial);
        let written = (|| {
            fs::create_dir(&partial)?;
            finished.artefacts.write_to(&partial)?;
            let RunReport { score, stages, treatment, .. } = &finished.report;
            fs::write(partial.join("score.json"), json_document(score))?;
            fs::write(partial.join("stages.json"), json_document(stages))?;
            fs::write(partial.join("treatment.json"), json_document(treatment))?;
            for (name, content) in more {
                content.map_or(Ok(()), |content| fs::write(partial.join(name), content))?;
            }
            fs::create_dir_all(place.parent().unwrap_or(place))?;
            fs::rename(&partial, place)
        })();
        written.inspect_err(|_| drop(fs::remove_dir_all(&partial)))
    }

    fn count(&mut self, line: &SpendLine) -> bool {
        let is_new = self.requests.insert((Digest::of(&line.lease), line.request.seq));
        if is_new {
            self.spent += self.lock.prices.charge(&line.request);
        }
        is_new
    }

    fn attempt_folder(&self, key: &str, attempt: u32) -> PathBuf {
        self.folder.join(ATTEMPTS_FOLDER).join(format!("{}.{attempt}", key.replace('/', "+")))
    }

    /// Learns from the folders what the log does not say.
    fn recover(&mut self) -> io::Result<()> {
        let names = |folder: &str| {
            let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect::<Vec<_>>()
        };
        let (runs, attempts, smokes) = (names(RUNS_FOLDER), names(ATTEMPTS_FOLDER), names(SMOKE_FOLDER));
        for name in runs {
            let unlogged = self.folder.join(RUNS_FOLDER).join(&name).join(UNLOGGED);
            let Ok(line) = fs::read_to_string(&unlogged) else { continue };
            if let Ok(record) = serde_json::from_str::<RunRecord>(&line)
                && record.attempt > self.attempts(&name)
            {
                self.results.append(&line)?;
                self.latest.insert(name, (record.attempt, Some(record.outcome)));
            }
            fs::remove_file(unlogged)?;
        }
        for (key, attempt) in attempts.iter().filter_map(|name| name.rsplit_once('.')) {
            let latest = &mut self.latest.entry(key.replace('+', "/")).or_default().0;
            *latest = attempt.parse().unwrap_or(0).max(*latest);
        }
        for name in smokes {
            self.latest.entry(format!("{SMOKE_FOLDER}/{name}")).or_default().0 += 1;
        }
        Ok(())
    }
}

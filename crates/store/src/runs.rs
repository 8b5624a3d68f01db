//! A batch's runs and spend on disk. Nothing here deletes a result.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::{json_document, json_line};
use flow_bench_protocol::job::RunReport;
use flow_bench_protocol::stored::batch::{Batch, PlannedRun, RESULTS_LOG, RUNS_FOLDER};
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::record::{RunRecord, SpendLine};
use flow_bench_protocol::stored::recording::{JournalLine, RECORDING_FILE};
use flow_bench_protocol::stored::run_files::{LEDGER_FILE, SCORE_FILE};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::usage::Usd;
use serde::de::DeserializeOwned;

use crate::append_log::AppendLog;
use crate::attempt::{self, Attempt, Origin};
use crate::error::StoreError;
use crate::journal::{Journals, Part};
use crate::judgements::Judgements;
use crate::leases::LeaseLog;
use crate::run_key::{RunKey, SMOKE_FOLDER};
use crate::spend::SpendLog;
use crate::{folder, log};

const ATTEMPTS_FOLDER: &str = "attempts";
/// Where a run's folder is written before it takes its place.
const DRAFT_FOLDER: &str = ".partial";

pub struct RunStore {
    pub judgements: Judgements,
    dir: PathBuf,
    results: AppendLog,
    spend: SpendLog,
    leases: LeaseLog,
    journals: Journals,
    latest: HashMap<RunKey, Latest>,
    grading_rules: BTreeSet<u32>,
}

#[derive(Clone, Copy, Default)]
struct Latest {
    /// The last attempt that ended.
    attempt: u32,
    /// The number and outcome of the last attempt that has a line in the log.
    logged: Option<(u32, Outcome)>,
}

impl RunStore {
    pub fn open(dir: &Path, batch: &Batch) -> Result<Self, StoreError> {
        let mut store = Self {
            judgements: Judgements::read(dir)?,
            dir: dir.into(),
            results: AppendLog::open(dir, RESULTS_LOG)?,
            spend: SpendLog::open(dir, &batch.lock.prices)?,
            leases: LeaseLog::open(dir)?,
            journals: Journals::new(dir),
            latest: HashMap::new(),
            grading_rules: BTreeSet::new(),
        };
        for record in log::read_records(dir)? {
            store.remember(RunKey::counted(&record.name), &record);
        }
        for name in folder::entries(&dir.join(ATTEMPTS_FOLDER))? {
            if let Some((key, attempt)) = parse_attempt_folder(&name) {
                let latest = store.latest.entry(key).or_default();
                latest.attempt = latest.attempt.max(attempt);
            }
        }
        for name in folder::entries(&dir.join(SMOKE_FOLDER))? {
            store.latest.entry(RunKey::smoke(&name)).or_default().attempt += 1;
        }
        Ok(store)
    }

    pub fn spent(&self) -> Usd {
        self.spend.total
    }

    /// Every model that has answered a request.
    pub fn models(&self) -> &BTreeSet<String> {
        &self.spend.models
    }

    /// The versions of the rules that its runs were graded by.
    pub fn grading_rules(&self) -> &BTreeSet<u32> {
        &self.grading_rules
    }

    /// Whether nothing was spent, may have been spent, or counts.
    pub fn is_unspent(&self) -> bool {
        let counts = |(_, outcome): (u32, Outcome)| outcome.is_scored() || outcome == Outcome::Ungraded;
        let has_results = self.latest.values().any(|latest| latest.logged.is_some_and(counts));
        self.spent() == Usd::ZERO && !self.leases.has_open_leases() && !has_results
    }

    pub fn outcome(&self, key: &RunKey) -> Option<Outcome> {
        self.latest.get(key)?.logged.map(|(_, outcome)| outcome)
    }

    /// How many attempts at it have ended.
    pub fn attempts(&self, key: &RunKey) -> u32 {
        self.latest.get(key).map_or(0, |latest| latest.attempt)
    }

    /// Of its latest result.
    pub fn report(&self, key: &RunKey) -> Result<RunReport, StoreError> {
        attempt::read_report(&self.dir, key.parent_folder(), &key.name)
    }

    pub fn journal(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        self.journals.read(key)
    }

    pub fn has_recording(&self, key: &RunKey) -> bool {
        folder::open(&self.dir, &[key.parent_folder(), &key.name, RECORDING_FILE])
            .is_ok_and(|file| file.is_some())
    }

    pub fn recording(&self, key: &RunKey) -> Result<Vec<u8>, StoreError> {
        Ok(folder::read(&self.dir, &[key.parent_folder(), &key.name, RECORDING_FILE])?.unwrap_or_default())
    }

    /// The lines of one of a run's files, if it has that file whole.
    pub fn lines<T: DeserializeOwned>(
        &self,
        run: &str,
        file: &str,
        version: fn(&T) -> u32,
    ) -> Option<Vec<T>> {
        log::read_run_lines(&self.dir, run, file, version).ok()?
    }

    pub fn begin_lease(&mut self, key: &RunKey, lease: &str, worker: &str) -> Result<(), StoreError> {
        self.leases.note(&key.to_string(), lease, worker, false)
    }

    pub fn add_spend(&mut self, key: &RunKey, lease: &str, request: &LedgerLine) -> Result<(), StoreError> {
        self.spend.add(&key.to_string(), lease, request.clone()).map(drop)
    }

    /// An attempt whose worker dies leaves no ledger, so until its run ends this copy stands in for one.
    pub fn copy_spend(&mut self, key: &RunKey, lease: &str, request: LedgerLine) -> Result<(), StoreError> {
        self.journals.append(
            key,
            Part::Spend,
            &SpendLine { run: key.to_string(), lease: lease.into(), request },
        )
    }

    pub fn add_to_journal(&mut self, key: &RunKey, line: &JournalLine) -> Result<(), StoreError> {
        self.journals.append(key, Part::Responses, line)
    }

    pub fn end_lease(&mut self, key: &RunKey, lease: &str, worker: &str) -> Result<(), StoreError> {
        self.leases.note(&key.to_string(), lease, worker, true)?;
        self.journals.close(key)
    }

    /// An attempt's ledger has every request, also those whose event was lost on the way. With `with_rebuilt`,
    /// those count too that an earlier attempt paid for, which is right where that attempt is of another batch.
    pub fn add_ledger(
        &mut self,
        key: &RunKey,
        lease: &str,
        files: &Bundle,
        with_rebuilt: bool,
    ) -> Result<(), StoreError> {
        for request in files.lines::<LedgerLine>(LEDGER_FILE) {
            if with_rebuilt || !request.rebuilt {
                self.add_spend(key, lease, &request)?;
            }
        }
        Ok(())
    }

    /// Keeps an attempt that is about to be retried.
    pub fn keep_attempt(&mut self, key: &RunKey, attempt: &Attempt) -> Result<(), StoreError> {
        let draft = self.draft(attempt)?;
        move_folder(&draft, &self.attempt_folder(key, attempt.origin.attempt))?;
        self.latest.entry(key.clone()).or_default().attempt = attempt.origin.attempt;
        Ok(())
    }

    /// Puts an attempt's files in the run's place, and an earlier result's under `attempts/`.
    pub fn keep_files(&mut self, key: &RunKey, attempt: &Attempt) -> Result<(), StoreError> {
        let draft = self.draft(attempt)?;
        let place = self.run_folder(key);
        if place.exists() {
            let mut earlier = 1;
            while self.attempt_folder(key, earlier).exists() {
                earlier += 1;
            }
            move_folder(&place, &self.attempt_folder(key, earlier))?;
        }
        move_folder(&draft, &place)
    }

    /// Makes a result count. Its files are in place.
    pub fn log_result(&mut self, key: &RunKey, record: &RunRecord) -> Result<(), StoreError> {
        if !key.is_smoke {
            self.results.append(&json_line(record))?;
        }
        self.remember(key.clone(), record);
        match record.outcome {
            Outcome::Infrastructure | Outcome::Cancelled => Ok(()),
            Outcome::Completed | Outcome::Capped | Outcome::Failed | Outcome::Ungraded | Outcome::Invalid => {
                self.journals.remove(key)
            }
        }
    }

    /// Gives a stored run the score of this record, and the verifier's logs.
    pub fn keep_grade(&mut self, record: &RunRecord, logs: &Bundle) -> Result<(), StoreError> {
        let key = RunKey::counted(&record.name);
        let place = folder::subfolder(&folder::subfolder(&self.dir, RUNS_FOLDER)?, &key.name)?;
        for (name, log) in logs.iter().filter(|(name, _)| folder::is_plain_name(name)) {
            folder::replace(&place, name, &String::from_utf8_lossy(&log.content))?;
        }
        folder::replace(&place, SCORE_FILE, &json_document(&record.score))?;
        self.log_result(&key, record)
    }

    /// The result that a run's folder has and the log lacks, after a crash or an edit of the log.
    pub fn unlogged(&self, run: &PlannedRun) -> Result<Option<Attempt>, StoreError> {
        let Some((_, metadata)) = folder::locate(&self.dir, &[RUNS_FOLDER, &run.name])? else {
            return Ok(None);
        };
        let key = RunKey::counted(&run.name);
        if self.outcome(&key).is_some_and(Outcome::is_final) {
            return Ok(None);
        }
        let report = self.report(&key)?;
        let logged = self.latest.get(&key).and_then(|latest| latest.logged);
        let origin = match Origin::read(&self.dir, RUNS_FOLDER, &run.name)? {
            Some(origin) if logged == Some((origin.attempt, report.score.outcome)) => return Ok(None),
            Some(origin) => origin,
            None if self.outcome(&key) == Some(report.score.outcome) => return Ok(None),
            None => {
                let modified = metadata.modified().ok().and_then(|time| time.try_into().ok());
                Origin {
                    attempt: self.attempts(&key) + 1,
                    worker: "unknown".into(),
                    lease: None,
                    tag: None,
                    flow_bench: None,
                    timestamp: modified.unwrap_or_else(jiff::Timestamp::now),
                }
            }
        };
        let artefacts = attempt::read_run_files(&self.dir, &run.name, &[])?;
        Ok(Some(Attempt { run: run.clone(), origin, report, artefacts }))
    }

    /// Adds to `spend.jsonl` what the runs' ledgers have and it lacks, and says how many requests that was.
    pub fn reconcile_spend(&mut self) -> Result<usize, StoreError> {
        let mut folders: BTreeMap<String, Vec<(&str, String)>> = BTreeMap::new();
        for parent in [ATTEMPTS_FOLDER, RUNS_FOLDER, SMOKE_FOLDER] {
            for name in folder::entries(&self.dir.join(parent))? {
                let key = match parent {
                    ATTEMPTS_FOLDER => parse_attempt_folder(&name).map(|(key, _)| key),
                    _ => Some(RunKey { name: name.clone(), is_smoke: parent == SMOKE_FOLDER }),
                };
                if let Some(key) = key {
                    folders.entry(key.to_string()).or_default().push((parent, name));
                }
            }
        }
        let mut added = 0;
        for SpendLine { run, lease, request } in self.journals.spend()? {
            added += usize::from(self.spend.add(&run, &lease, request)?);
        }
        for (run, folders) in folders {
            let mut ledgers = Vec::new();
            for (parent, name) in folders {
                let ledger =
                    log::read_lines(&self.dir, &[parent, &name, LEDGER_FILE], |line: &LedgerLine| {
                        line.version
                    })?;
                let lease = Origin::read(&self.dir, parent, &name)?.and_then(|origin| origin.lease);
                let lease = lease.unwrap_or_else(|| Digest::of_json(&(&run, &ledger)).short().into());
                ledgers.push((lease, ledger.unwrap_or_default()));
            }
            added += self.spend.reconcile(&run, ledgers)?;
        }
        Ok(added)
    }

    /// After this, what was kept survives a power cut.
    pub fn sync(&mut self) -> Result<(), StoreError> {
        self.spend.sync()?;
        self.journals.sync()?;
        self.leases.sync()?;
        self.results.sync()
    }

    fn remember(&mut self, key: RunKey, record: &RunRecord) {
        let latest = self.latest.entry(key).or_default();
        latest.attempt = latest.attempt.max(record.attempt);
        latest.logged = Some((record.attempt, record.outcome));
        self.grading_rules.extend(record.score.grade.rules());
    }

    fn draft(&self, attempt: &Attempt) -> Result<PathBuf, StoreError> {
        let draft = self.dir.join(DRAFT_FOLDER);
        let _ = fs::remove_dir_all(&draft);
        if let Err(error) = attempt.write(&draft) {
            let _ = fs::remove_dir_all(&draft);
            return Err(StoreError::unwritable(&draft, &error));
        }
        Ok(draft)
    }

    fn run_folder(&self, key: &RunKey) -> PathBuf {
        self.dir.join(key.parent_folder()).join(&key.name)
    }

    fn attempt_folder(&self, key: &RunKey, attempt: u32) -> PathBuf {
        self.dir.join(ATTEMPTS_FOLDER).join(format!("{}.{attempt}", key.file_name()))
    }
}

fn parse_attempt_folder(name: &str) -> Option<(RunKey, u32)> {
    let (key, attempt) = name.rsplit_once('.')?;
    Some((RunKey::parse(key), attempt.parse().ok()?))
}

fn move_folder(from: &Path, to: &Path) -> Result<(), StoreError> {
    let unwritable = |error| StoreError::unwritable(to, &error);
    fs::create_dir_all(to.parent().unwrap_or(to)).map_err(unwritable)?;
    fs::rename(from, to).map_err(unwritable)
}

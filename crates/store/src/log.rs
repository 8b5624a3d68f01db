//! The one reader of `batch.json` and of a batch's append-only logs.
//!
//! An absent log reads as empty. A last line that a crash cut short is skipped, so whoever appends to a log
//! must first remove such a line.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flow_bench_base::limits::describe;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::{
    BATCH_FILE, Batch, LEASES_LOG, RESULTS_LOG, RUNS_FOLDER, SPEND_LOG,
};
use flow_bench_protocol::stored::judge::{JUDGEMENTS_LOG, Judgement};
use flow_bench_protocol::stored::ledger::{Actor, SpendOnly};
use flow_bench_protocol::stored::record::{LeaseLine, RunRecord, SpendLine};
use flow_bench_protocol::stored::usage::{Usage, Usd};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::StoreError;
use crate::folder;

const DOCUMENT_BYTES: usize = 64 << 20;
const LINE_BYTES: usize = 16 << 20;
const LOG_BYTES: usize = 4 << 30;
/// About thirty years. Sums and squares of anything less stay finite.
const LONGEST_RUN_S: f64 = 1e9;

const RESTORE: &str = "restore the file from a copy, or delete the damaged line of a log";

pub fn read_batch(dir: &Path) -> Result<Batch, StoreError> {
    let fix = "name a batch folder, such as one that `flow-bench matrix` wrote";
    let batch = read_versioned(dir, &[BATCH_FILE], |batch: &Batch| batch.version)?;
    batch.ok_or_else(|| StoreError::new(&dir.join(BATCH_FILE), "does not exist", fix))
}

/// A JSON file within a batch that [`read_batch`] has accepted; `None` if it is absent.
pub fn read_document<T: DeserializeOwned>(dir: &Path, parts: &[&str]) -> Result<Option<T>, StoreError> {
    read_versioned(dir, parts, |_| FORMAT_VERSION)
}

fn read_versioned<T: DeserializeOwned>(
    dir: &Path,
    parts: &[&str],
    version: impl Fn(&T) -> u32,
) -> Result<Option<T>, StoreError> {
    let path = dir.join(parts.join("/"));
    let Some(file) = folder::open(dir, parts)? else { return Ok(None) };
    let mut bytes = Vec::new();
    let read = file.take(DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| StoreError::unreadable(&path, &error))? > DOCUMENT_BYTES {
        return Err(StoreError::new(&path, format!("is larger than {}", describe(DOCUMENT_BYTES)), RESTORE));
    }
    parse(&bytes, version).map(Some).map_err(|flaw| match &flaw {
        Flaw::Json(error) => flaw.in_file(&path).at_line(error.line()),
        Flaw::Newer(_) | Flaw::Impossible(_) => flaw.in_file(&path),
    })
}

/// The last record of each run, in the order in which the runs first appear. Smoke runs are among them.
pub fn read_records(dir: &Path) -> Result<Vec<RunRecord>, StoreError> {
    records(dir).map(|(records, _)| records)
}

/// Visits each request of the batch once, however often it was logged.
pub fn read_spend(dir: &Path, mut visit: impl FnMut(SpendLine)) -> Result<(), StoreError> {
    let mut seen = SeenRequests::default();
    let lines = each_line(dir, &[SPEND_LOG], |bytes| {
        let line = parse(bytes, |line: &SpendLine| line.request.version)?;
        check_cost(line.request.usd)?;
        if seen.is_new(&line.lease, line.request.seq) {
            visit(line);
        }
        Ok(())
    });
    lines.map(drop)
}

pub(crate) fn read_judgements(dir: &Path, mut visit: impl FnMut(Judgement)) -> Result<(), StoreError> {
    each_line(dir, &[JUDGEMENTS_LOG], |bytes| parse(bytes, |line: &Judgement| line.version).map(&mut visit))
        .map(drop)
}

/// The attempts that began and never reported their end: they are under way, or their worker died. What they
/// had in flight is in no log.
pub fn read_open_leases(dir: &Path) -> Result<Vec<LeaseLine>, StoreError> {
    let mut latest = IndexMap::new();
    each_line(dir, &[LEASES_LOG], |bytes| {
        let line = parse(bytes, |line: &LeaseLine| line.version)?;
        if line.ended || !latest.contains_key(&line.lease) {
            latest.insert(line.lease.clone(), line);
        }
        Ok(())
    })?;
    Ok(latest.into_values().filter(|line| !line.ended).collect())
}

/// The lines of a file in a run's folder; `None` if it is absent. It is written whole, so a line that was cut
/// short is an error.
pub fn read_run_lines<T: DeserializeOwned>(
    dir: &Path,
    run: &str,
    name: &str,
    version: impl Fn(&T) -> u32,
) -> Result<Option<Vec<T>>, StoreError> {
    read_lines(dir, &[RUNS_FOLDER, run, name], version)
}

/// As [`read_run_lines`], for a file anywhere in the batch.
pub fn read_lines<T: DeserializeOwned>(
    dir: &Path,
    parts: &[&str],
    version: impl Fn(&T) -> u32,
) -> Result<Option<Vec<T>>, StoreError> {
    let Some((path, _)) = folder::locate(dir, parts)? else { return Ok(None) };
    let mut lines = Vec::new();
    match each_line(dir, parts, |bytes| parse(bytes, &version).map(|line| lines.push(line)))? {
        Some(torn) => {
            Err(StoreError::new(&path, "is cut short", "copy the batch's whole folder").at_line(torn))
        }
        None => Ok(Some(lines)),
    }
}

/// The number of a log's last line, if it was cut short.
pub type TornLine = Option<usize>;

pub fn records(dir: &Path) -> Result<(Vec<RunRecord>, TornLine), StoreError> {
    let mut latest = IndexMap::new();
    let torn = each_line(dir, &[RESULTS_LOG], |bytes| {
        let record = parse(bytes, |record: &RunRecord| record.version)?;
        check_record(&record)?;
        latest.insert(record.name.clone(), record);
        Ok(())
    })?;
    Ok((latest.into_values().collect(), torn))
}

/// What a report needs of a [`SpendLine`]. The log dwarfs the others, and this parses several times faster.
#[derive(Deserialize)]
pub struct Charge<'a> {
    version: u32,
    #[serde(borrow)]
    pub lease: Cow<'a, str>,
    pub seq: u32,
    pub actor: Actor,
    #[serde(default)]
    pub spend_only: Option<SpendOnly>,
    pub usd: Option<Usd>,
    pub complete: bool,
    pub rehearsal: bool,
}

pub fn charges(dir: &Path, mut visit: impl FnMut(&Charge<'_>)) -> Result<TornLine, StoreError> {
    let mut seen = SeenRequests::default();
    each_line(dir, &[SPEND_LOG], |bytes| {
        let charge = parse(bytes, |charge: &Charge<'_>| charge.version)?;
        check_cost(charge.usd)?;
        if seen.is_new(&charge.lease, charge.seq) {
            visit(&charge);
        }
        Ok(())
    })
}

#[derive(Default)]
pub struct SeenRequests(HashMap<String, HashSet<u32>>);

impl SeenRequests {
    pub fn is_new(&mut self, lease: &str, seq: u32) -> bool {
        match self.0.get_mut(lease) {
            Some(seen) => seen.insert(seq),
            None => self.0.entry(lease.to_owned()).or_default().insert(seq),
        }
    }
}

enum Flaw {
    Json(serde_json::Error),
    Newer(u32),
    Impossible(&'static str),
}

impl Flaw {
    fn in_file(&self, path: &Path) -> StoreError {
        match self {
            Self::Json(error) => {
                let position = format!(" at line {} column {}", error.line(), error.column());
                let cause = error.to_string().replace(&position, &format!(" at column {}", error.column()));
                StoreError::new(path, cause, RESTORE)
            }
            Self::Newer(version) => {
                let cause =
                    format!("has format version {version}, newer than the {FORMAT_VERSION} known here");
                StoreError::new(path, cause, "upgrade flow-bench")
            }
            Self::Impossible(what) => StoreError::new(path, format!("records {what}"), RESTORE),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8], version: impl Fn(&T) -> u32) -> Result<T, Flaw> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let parsed = serde_json::from_slice::<T>(bytes);
    // A newer format may not parse at all, and its version is the more useful thing to say.
    let found = match &parsed {
        Ok(value) => Some(version(value)),
        Err(_) => serde_json::from_slice::<Versioned>(bytes).ok().map(|document| document.version),
    };
    match found {
        Some(newer) if newer > FORMAT_VERSION => Err(Flaw::Newer(newer)),
        _ => parsed.map_err(Flaw::Json),
    }
}

fn each_line(
    dir: &Path,
    parts: &[&str],
    mut visit: impl FnMut(&[u8]) -> Result<(), Flaw>,
) -> Result<TornLine, StoreError> {
    let path = dir.join(parts.join("/"));
    let Some(file) = folder::open(dir, parts)? else { return Ok(None) };
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let mut line = Vec::new();
    let (mut number, mut bytes_read) = (0, 0);
    loop {
        number += 1;
        line.clear();
        let read = reader.by_ref().take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut line);
        bytes_read += read.map_err(|error| StoreError::unreadable(&path, &error))?;
        if line.is_empty() {
            return Ok(None);
        }
        if line.len() > LINE_BYTES || bytes_read > LOG_BYTES {
            let cause = format!("passes {} a line or {} in all", describe(LINE_BYTES), describe(LOG_BYTES));
            return Err(StoreError::new(&path, cause, RESTORE).at_line(number));
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        match visit(line.trim_ascii_end()) {
            Ok(()) => {}
            Err(Flaw::Json(error)) if !error.is_data() && !line.ends_with(b"\n") => return Ok(Some(number)),
            Err(flaw) => return Err(flaw.in_file(&path).at_line(number)),
        }
    }
}

fn check_record(record: &RunRecord) -> Result<(), Flaw> {
    if record.score.grade.hidden.is_some_and(|tally| tally.passed > tally.total) {
        return Err(Flaw::Impossible("more requirements passed than there are"));
    }
    let shares = record.skill_grade().into_iter().flat_map(|grade| [grade.precision, grade.recall, grade.f1]);
    if !shares.into_iter().all(|share| (0.0..=1.0).contains(&share)) {
        return Err(Flaw::Impossible("a precision, recall or F1 that is not from 0 to 1"));
    }
    let stages = &record.stages;
    check_cost(stages.usd_cold)?;
    let parts = stages.stages.iter().map(|stage| &stage.usage).chain(stages.models.values());
    parts.chain([&stages.total, &stages.owner]).try_for_each(check_usage)
}

fn check_usage(usage: &Usage) -> Result<(), Flaw> {
    // A difference of two clock readings can round to just below zero.
    if !(-1e-3..LONGEST_RUN_S).contains(&usage.wall_s) {
        return Err(Flaw::Impossible("an impossible time"));
    }
    check_cost(usage.usd)
}

fn check_cost(usd: Option<Usd>) -> Result<(), Flaw> {
    if usd.is_some_and(|usd| usd < Usd::ZERO) { Err(Flaw::Impossible("a negative cost")) } else { Ok(()) }
}

//! One attempt at a run, and its folder.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::BUNDLE_BYTES;
use flow_bench_base::text::json_document;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::RunReport;
use flow_bench_protocol::stored::batch::{Lock, PlannedRun, RUNS_FOLDER};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::run_files::{SCORE_FILE, STAGES_FILE, TREATMENT_FILE, cli_output};
use flow_bench_protocol::stored::selection::{Effort, GRADE_FILE, SelectionRecord, SkillGrade};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::{folder, log};

const ORIGIN_FILE: &str = ".origin.json";
/// A run's folder holds a folder for each turn, and little else.
const DEEPEST_FOLDER: usize = 8;
/// As much of the CLI's output as superpowers-bench keeps, in its unit.
const KEPT_UTF16_UNITS: usize = 3_000;

pub struct Attempt {
    pub run: PlannedRun,
    pub origin: Origin,
    pub report: RunReport,
    pub artefacts: Bundle,
}

/// What a run's line in `results.jsonl` has beyond its other files, so that the line can be made again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// From 1.
    pub attempt: u32,
    pub worker: String,
    /// Names its requests in `spend.jsonl`.
    pub lease: Option<String>,
    pub tag: Option<String>,
    pub flow_bench: Option<String>,
    pub timestamp: Timestamp,
}

impl Origin {
    /// `None` in a folder of release 1.
    pub(crate) fn read(dir: &Path, parent: &str, name: &str) -> Result<Option<Self>, StoreError> {
        log::read_document(dir, &[parent, name, ORIGIN_FILE])
    }
}

impl Attempt {
    /// A record with the files of its run.
    pub fn of(record: &RunRecord, artefacts: Bundle) -> Self {
        let RunRecord { name, config, task, rep, score, stages, treatment, .. } = record.clone();
        let RunRecord { attempt, worker, tag, flow_bench, timestamp, .. } = record.clone();
        Self {
            run: PlannedRun { name, config, task, rep },
            origin: Origin { attempt, worker, lease: None, tag, flow_bench, timestamp },
            report: RunReport { score, stages, treatment, halt: None },
            artefacts,
        }
    }

    pub fn record(&self, lock: &Lock) -> RunRecord {
        let PlannedRun { name, config, task, rep } = self.run.clone();
        let Origin { attempt, worker, tag, flow_bench, timestamp, .. } = self.origin.clone();
        let RunReport { score, stages, treatment, .. } = self.report.clone();
        RunRecord {
            version: FORMAT_VERSION,
            name,
            config,
            task,
            rep,
            outcome: score.outcome,
            rehearsal: score.rehearsal,
            tag,
            attempt,
            worker,
            flow_bench,
            timestamp,
            score,
            stages,
            treatment,
            selection: lock.selection.as_ref().and_then(|_| self.selection_record(lock)),
        }
    }

    /// The fields that superpowers-bench's results have, around the grade that the worker gave.
    fn selection_record(&self, lock: &Lock) -> Option<SelectionRecord> {
        let config = lock.configs.get(&self.run.config)?;
        let grade: Option<SkillGrade> =
            self.artefacts.get(GRADE_FILE).and_then(|grade| serde_json::from_slice(grade).ok());
        let output: Vec<u16> = cli_output(&self.artefacts).encode_utf16().take(KEPT_UTF16_UNITS).collect();
        Some(SelectionRecord {
            condition: self.run.config.clone(),
            run: self.run.rep,
            model: config.model.clone(),
            agent: config.agent,
            usage: Effort {
                wall_clock_seconds: Some(self.report.stages.total.wall_s),
                auto_responses: Some(self.report.score.owner.replies),
            },
            detected_skills: grade.iter().flat_map(|grade| grade.evidence.keys().cloned()).collect(),
            grade,
            agent_output_truncated: char::decode_utf16(output).flatten().collect(),
        })
    }

    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
        let RunReport { score, stages, treatment, .. } = &self.report;
        fs::create_dir(folder)?;
        self.artefacts.write_to(folder)?;
        fs::write(folder.join(SCORE_FILE), json_document(score))?;
        fs::write(folder.join(STAGES_FILE), json_document(stages))?;
        fs::write(folder.join(TREATMENT_FILE), json_document(treatment))?;
        fs::write(folder.join(ORIGIN_FILE), json_document(&self.origin))
    }
}

pub(crate) fn read_report(dir: &Path, parent: &str, name: &str) -> Result<RunReport, StoreError> {
    let missing = |file: &str| {
        let fix = "restore it from a copy, or delete the run's folder to buy the run again";
        StoreError::new(&dir.join(parent).join(name).join(file), "it is missing", fix)
    };
    let score = log::read_document(dir, &[parent, name, SCORE_FILE])?;
    let stages = log::read_document(dir, &[parent, name, STAGES_FILE])?;
    let treatment = log::read_document(dir, &[parent, name, TREATMENT_FILE])?;
    Ok(RunReport {
        score: score.ok_or_else(|| missing(SCORE_FILE))?,
        stages: stages.ok_or_else(|| missing(STAGES_FILE))?,
        treatment: treatment.ok_or_else(|| missing(TREATMENT_FILE))?,
        halt: None,
    })
}

/// The regular files of a run, which must include `needed`. A link is never followed.
pub fn read_run_files(dir: &Path, run: &str, needed: &[&str]) -> Result<Bundle, StoreError> {
    let mut files = Bundle::default();
    if let Some((path, _)) = folder::locate(dir, &[RUNS_FOLDER, run])? {
        add_files(&path, "", &mut files)?;
    }
    match needed.iter().find(|name| files.get(name).is_none()) {
        Some(name) => Err(StoreError::new(
            &dir.join(RUNS_FOLDER).join(run).join(name),
            "it is missing, so the batch is incomplete",
            "copy the batch's whole folder",
        )),
        None => Ok(files),
    }
}

fn add_files(parent: &Path, prefix: &str, files: &mut Bundle) -> Result<(), StoreError> {
    const FIX: &str = "remove what is no part of the run";
    if prefix.matches('/').count() > DEEPEST_FOLDER {
        return Err(StoreError::new(parent, format!("it lies deeper than {DEEPEST_FOLDER} folders"), FIX));
    }
    for name in folder::entries(parent)? {
        let path = parent.join(&name);
        let unreadable = |error| StoreError::unreadable(&path, &error);
        let metadata = path.symlink_metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            add_files(&path, &format!("{prefix}{name}/"), files)?;
        } else if metadata.is_file() {
            let mut content = Vec::new();
            let file = fs::File::open(&path).map_err(unreadable)?;
            file.take(BUNDLE_BYTES as u64 + 1).read_to_end(&mut content).map_err(unreadable)?;
            let added = files.add(format!("{prefix}{name}"), content);
            added.map_err(|error| StoreError::new(parent, error.to_string(), FIX))?;
        }
    }
    Ok(())
}

//! `judgements.jsonl` and `exam.json`: all that a batch's judge has said, so that nothing is judged twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use flow_bench_base::text::{json_document, json_line};
use flow_bench_protocol::stored::judge::{EXAM_FILE, Exam, JUDGEMENTS_LOG, Judgement};

use crate::append_log::AppendLog;
use crate::error::StoreError;
use crate::{folder, log};

pub struct Judgements {
    dir: PathBuf,
    by_task: HashMap<String, Vec<Judgement>>,
    exam: Option<Exam>,
}

impl Judgements {
    pub fn read(dir: &Path) -> Result<Self, StoreError> {
        let mut by_task: HashMap<String, Vec<Judgement>> = HashMap::new();
        log::read_judgements(dir, |line| by_task.entry(line.task.clone()).or_default().push(line))?;
        Ok(Self { dir: dir.into(), by_task, exam: log::read_document(dir, &[EXAM_FILE])? })
    }

    pub fn of_task(&self, task: &str) -> &[Judgement] {
        self.by_task.get(task).map_or(&[], Vec::as_slice)
    }

    pub fn exam(&self) -> Option<&Exam> {
        self.exam.as_ref()
    }

    /// Two runs with the same work may be judged at the same moment. The first answer stands from then on.
    pub fn add(&mut self, judgement: Judgement) -> Result<(), StoreError> {
        if self.of_task(&judgement.task).iter().any(|known| known.key == judgement.key) {
            return Ok(());
        }
        let mut log = AppendLog::open(&self.dir, JUDGEMENTS_LOG)?;
        log.append(&json_line(&judgement))?;
        log.sync()?;
        self.by_task.entry(judgement.task.clone()).or_default().push(judgement);
        Ok(())
    }

    pub fn set_exam(&mut self, exam: Exam) -> Result<(), StoreError> {
        folder::replace(&self.dir, EXAM_FILE, &json_document(&exam))?;
        self.exam = Some(exam);
        Ok(())
    }

    /// Takes over those of the batch that this one is made from.
    pub fn inherit(&mut self, earlier: &Self) -> Result<(), StoreError> {
        earlier.by_task.values().flatten().try_for_each(|judgement| self.add(judgement.clone()))?;
        earlier.exam.clone().map_or(Ok(()), |exam| self.set_exam(exam))
    }
}

//! Keeps in the cache, which may be on another disk, a result that the batch's folder cannot take.

use std::fs;
use std::path::PathBuf;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::job::{JobReport, REPORT_FILE};
use flow_bench_store::{Attempt, folder};

use super::job_id::JobId;
use super::job_result::JobResult;
use crate::cache;
use crate::failure::{Failure, Result};

pub struct Rescued {
    pub id: JobId,
    pub lease: String,
    pub result: JobResult,
    pub path: PathBuf,
}

pub fn save(batch: &str, id: &JobId, attempt: &Attempt) -> Result<()> {
    let mut files = attempt.artefacts.clone();
    let report = JobReport::Ran(Box::new(attempt.report.clone()));
    files.add(REPORT_FILE, json_line(&report)).map_err(Failure::incomplete)?;
    let name = format!("{} {id}", attempt.origin.lease.as_deref().unwrap_or_default()).replace('/', "+");
    Ok(folder::replace_durably(&cache::folder(place(batch))?, &name, &files.pack())?)
}

pub fn waiting(batch: &str) -> impl Iterator<Item = Rescued> {
    let parent = cache::root().join(place(batch));
    folder::entries(&parent).unwrap_or_default().into_iter().filter_map(move |name| {
        let (lease, id) = name.split_once(' ')?;
        let path = parent.join(&name);
        let result = JobResult::unpack(&fs::read(&path).ok()?);
        Some(Rescued { id: JobId::parse(id)?, lease: lease.into(), result, path })
    })
}

fn place(batch: &str) -> PathBuf {
    PathBuf::from("rescued").join(Digest::of(batch).short())
}

//! `import`.

use std::path::Path;
use std::{fs, io};

use flow_bench_protocol::batch::{BATCH_FILE, RESULTS_LOG, RUNS_FOLDER};
use flow_bench_protocol::record::RunRecord;
use flow_bench_protocol::selection::GRADE_FILE;
use flow_bench_protocol::text::{count, json_document, json_line};

use super::report;
use crate::batch::{self, BatchFolder};
use crate::cli::{ImportArgs, Tool};
use crate::failure::{Failure, Result};
use crate::{files, selection, terminal};

pub fn run(ImportArgs { tool: Tool::SuperpowersBench, source, out, json }: ImportArgs) -> Result<()> {
    let (batch, records) = selection::import::read(&source)?;
    let folder = BatchFolder::claim(&out.map_or_else(|| batch::new_path("import"), Ok)?)?;
    if folder.path.join(BATCH_FILE).exists() {
        return Err(
            Failure::at(&folder.path, "it holds a batch already").hint("choose a new folder with --out")
        );
    }
    write_runs(&folder.path, &records)
        .map_err(|error| Failure::at(&folder.path, format!("cannot write there: {error}")))?;
    folder.save(&batch)?;
    terminal::tell(&format!("Imported {} into {}", count(records.len(), "run"), folder.path.display()));
    report::write_and_show(&folder.path, json).map(drop)
}

fn write_runs(batch: &Path, records: &[RunRecord]) -> io::Result<()> {
    for record in records {
        let folder = batch.join(RUNS_FOLDER).join(&record.name);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(GRADE_FILE), json_document(&record.skill_grade()))?;
    }
    files::replace(&batch.join(RESULTS_LOG), records.iter().map(json_line).collect::<String>().as_bytes())
}

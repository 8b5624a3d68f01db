//! Time and peak memory of reporting on 10,000 runs: `cargo bench -p flow-bench-report`.
//!
//! A folder in `KEEP_BATCH` gets the batch and keeps it, for a look at the page.
//!
//! The report runs in a process of its own, so that making the batch up does not count towards its memory.

#[path = "../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use flow_bench_report::Report;

use crate::support::examples::{typical, write_with_files};

const BATCH_VARIABLE: &str = "LARGE_BATCH";
/// Of three configs. With the two other runs of the example, that makes 10,001.
const REPEATS: u32 = 3_333;
/// The others have empty folders, and their pages have no transcript.
const RUNS_WITH_FILES: usize = 400;
const ROUNDS: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(dir) = env::var_os(BATCH_VARIABLE) {
        return measure(Path::new(&dir));
    }
    let scratch = tempfile::tempdir()?;
    let dir = env::var_os("KEEP_BATCH").map_or(scratch.path().to_owned(), PathBuf::from);
    let fixture = typical(false, REPEATS);
    write_with_files(&fixture, &dir, RUNS_WITH_FILES, &"A line of a tool's output.\n".repeat(80));
    for record in &fixture.records {
        fs::create_dir_all(dir.join("runs").join(&record.name))?;
    }
    let megabytes = |name: &str| fs::metadata(dir.join(name)).map(|file| file.len() as f64 / 1e6);
    let (results, spend) = (megabytes("results.jsonl")?, megabytes("spend.jsonl")?);
    println!("{} runs: results.jsonl {results:.0} MB, spend.jsonl {spend:.0} MB", fixture.records.len());
    for _ in 0..ROUNDS {
        if !Command::new(env::current_exe()?).env(BATCH_VARIABLE, &dir).status()?.success() {
            return Err("the report failed".into());
        }
    }
    println!("report.html {:.1} MB", megabytes("report.html")?);
    Ok(())
}

fn measure(dir: &Path) -> Result<(), Box<dyn Error>> {
    let start = Instant::now();
    let report = Report::load(dir)?;
    report.write(dir)?;
    std::hint::black_box(report.terminal());
    let seconds = start.elapsed().as_secs_f64();
    let peak = peak_megabytes().map_or("unknown".into(), |peak| format!("{peak:.0} MB"));
    println!("{seconds:.2} s, peak memory {peak}");
    Ok(())
}

/// Only Linux says.
fn peak_megabytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

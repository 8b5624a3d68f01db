//! Reads the runs that superpowers-bench left: its `results.jsonl`, or else its `grade.json` files.

use std::path::{Path, PathBuf};

use flow_bench_base::limits::BUNDLE_BYTES;
use flow_bench_protocol::stored::batch::RESULTS_LOG;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::selection::{Effort, GRADE_FILE};
use jiff::Timestamp;
use serde::Deserialize;

use crate::failure::{Failure, Result};
use crate::files;
use crate::suite::settings::json::JsonFile;

/// A line of its log. A `grade.json` gives the grade, and its folders the first three fields.
#[derive(Deserialize)]
pub struct PublishedRun {
    pub condition: String,
    pub task: String,
    pub run: u32,
    pub grade: PublishedGrade,
    #[serde(flatten)]
    pub logged: Logged,
    /// The run's file, and its line if it has one.
    #[serde(skip)]
    pub place: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Logged {
    pub model: Option<String>,
    pub agent: Option<AgentKind>,
    pub timestamp: Option<Timestamp>,
    pub usage: Effort,
    pub detected_skills: Option<Vec<String>>,
    pub agent_output_truncated: String,
}

#[derive(Deserialize)]
pub struct PublishedGrade {
    pub expected: Vec<String>,
    pub detected: Vec<String>,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub pass: bool,
}

/// `results` is that tool's folder of results, or its log.
pub fn read(results: &Path) -> Result<Vec<PublishedRun>> {
    let log = if results.is_dir() { results.join(RESULTS_LOG) } else { results.into() };
    let runs = if log.exists() || !results.is_dir() { from_log(&log)? } else { from_grades(results)? };
    if runs.is_empty() {
        return Err(Failure::at(results, "there are no runs").hint(format!(
            "name a folder with a {RESULTS_LOG}, or with <condition>/<task>/run<N>/{GRADE_FILE}"
        )));
    }
    Ok(runs)
}

fn from_log(path: &Path) -> Result<Vec<PublishedRun>> {
    let text = files::decode(path, &files::read_bytes(path, BUNDLE_BYTES)?)?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let parse = |(number, line): (u32, &str)| {
        let place = format!("{}:{number}", path.display());
        match serde_json::from_str::<PublishedRun>(&without_half_characters(line)) {
            Ok(run) => Ok(PublishedRun { place, ..run }),
            Err(error) => {
                let cause = error.to_string().replace(" at line 1 column ", " at column ");
                Err(Failure::input(format!("{place}: {cause}")).hint("mend the line, or delete it"))
            }
        }
    };
    lines.map(parse).collect()
}

/// That tool cuts its excerpt of the output by UTF-16 units, which can leave half an emoji at its end.
fn without_half_characters(line: &str) -> String {
    let is_half = |at: usize| {
        let unit = line.get(at + 2..at + 6).and_then(|hex| u16::from_str_radix(hex, 16).ok());
        let is_escape = line[..at].chars().rev().take_while(|c| *c == '\\').count() % 2 == 0;
        is_escape
            && unit.is_some_and(|unit| (0xd800..0xdc00).contains(&unit))
            && line[at + 6..].starts_with('"')
    };
    match line.rfind("\\u").filter(|at| is_half(*at)) {
        Some(at) => [&line[..at], &line[at + 6..]].concat(),
        None => line.into(),
    }
}

fn from_grades(results: &Path) -> Result<Vec<PublishedRun>> {
    let mut runs = Vec::new();
    for (condition, folder) in subfolders(results)? {
        for (task, folder) in subfolders(&folder)? {
            for (name, folder) in subfolders(&folder)? {
                let Some(run) = name.strip_prefix("run").and_then(|number| number.parse().ok()) else {
                    continue;
                };
                let path = folder.join(GRADE_FILE);
                if !path.exists() {
                    tracing::warn!("{} has no {GRADE_FILE}, and is left out", folder.display());
                    continue;
                }
                runs.push(PublishedRun {
                    condition: condition.clone(),
                    task: task.clone(),
                    run,
                    grade: JsonFile::read(&path)?.parse()?,
                    logged: Logged::default(),
                    place: path.display().to_string(),
                });
            }
        }
    }
    Ok(runs)
}

fn subfolders(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entries = std::fs::read_dir(folder).map_err(|error| Failure::at(folder, error))?.flatten();
    let named = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    let mut folders: Vec<_> = named.filter(|(name, path)| path.is_dir() && !name.starts_with('.')).collect();
    folders.sort();
    Ok(folders)
}

//! Batch folders in, reports out, through the crate's public interface.

#[cfg(test)]
mod advice;
#[cfg(test)]
mod answers;
mod atif;
mod bill;
mod breaks;
mod choice;
mod claims;
mod figures;
#[cfg(test)]
mod forks;
mod gate;
mod hostile;
#[cfg(test)]
mod judged;
mod logs;
#[cfg(test)]
mod measures;
mod merged;
mod outputs;
mod pages;
#[cfg(test)]
mod properties;
mod selection;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;
mod worth;

use std::fs;

use flow_bench_report::{GateReport, Options, Report};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::Fixture;

/// A batch folder with its reports written.
struct Reported {
    dir: TempDir,
    report: Report,
    json: Value,
}

#[cfg(test)]
impl Reported {
    fn of(fixture: &Fixture) -> Self {
        Self::in_folder(folder_of(fixture))
    }

    /// The batches are in the subfolders `batch-0`, `batch-1` and so on.
    fn with(fixtures: &[&Fixture], options: &Options) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let folders: Vec<_> =
            (0..fixtures.len()).map(|place| dir.path().join(format!("batch-{place}"))).collect();
        for (fixture, folder) in fixtures.iter().zip(&folders) {
            fixture.write(folder);
        }
        Self::written(Report::of(&folders, options).unwrap(), dir)
    }

    fn in_folder(dir: TempDir) -> Self {
        Self::written(Report::load(dir.path()).unwrap(), dir)
    }

    fn written(report: Report, dir: TempDir) -> Self {
        report.write(dir.path()).unwrap();
        let json = serde_json::from_str(&report.json()).unwrap();
        Self { dir, report, json }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.dir.path().join(name)).unwrap()
    }

    fn charts(&self) -> Vec<String> {
        self.files_in("charts", "svg")
    }

    fn run_pages(&self) -> Vec<String> {
        self.files_in("run-pages", "html")
    }

    fn files_in(&self, folder: &str, extension: &str) -> Vec<String> {
        let paths = fs::read_dir(self.dir.path().join(folder)).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.filter(|path| path.extension().unwrap() == extension);
        paths.map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    /// Every file and the terminal summary.
    fn outputs(&self) -> Vec<String> {
        let files = ["results.json", "results.md", "FINDINGS.md", "runs.csv", "report.html"];
        files
            .map(|name| self.file(name))
            .into_iter()
            .chain(self.charts())
            .chain(self.run_pages())
            .chain([self.report.terminal()])
            .collect()
    }

    /// The gate's answer in a word, and its sentences.
    fn gate(&self) -> (&'static str, String) {
        match self.report.gate() {
            GateReport::Passed { warnings } => ("passed", warnings.join("\n")),
            GateReport::Failed(sentences) => ("failed", sentences.join("\n")),
            GateReport::NothingToJudge(sentences) => ("unjudged", sentences.join("\n")),
        }
    }

    #[track_caller]
    fn assert_gate(&self, answer: &str, part: &str) {
        let (found, sentences) = self.gate();
        assert_eq!(found, answer, "{sentences}");
        assert_has(&sentences, part);
    }

    /// By JSON pointer. Unlike indexing, this tells a missing field from a null one.
    #[track_caller]
    fn at(&self, pointer: &str) -> &Value {
        self.json.pointer(pointer).unwrap_or_else(|| panic!("results.json has no {pointer}"))
    }

    #[track_caller]
    fn assert_near(&self, pointer: &str, expected: f64) {
        let found = self.at(pointer);
        assert!(
            found.as_f64().is_some_and(|n| (n - expected).abs() < 1e-6),
            "{pointer}: {found}, not {expected}"
        );
    }
}

#[cfg(test)]
fn folder_of(fixture: &Fixture) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fixture.write(dir.path());
    dir
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

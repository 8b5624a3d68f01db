//! What is running, at which stage, and what it has spent.

use std::collections::HashMap;
use std::time::Duration;

use flow_bench_protocol::job::Progress;
use flow_bench_protocol::text::{clip, printable};
use flow_bench_protocol::usage::Usd;
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::{self, LIVE};

/// On a terminal each job has a live line; elsewhere each change of stage is a line of the log.
#[derive(Default)]
pub struct Board {
    jobs: HashMap<String, Row>,
}

#[derive(Default)]
struct Row {
    doing: String,
    spent: Usd,
    line: Option<ProgressBar>,
}

impl Board {
    pub fn update(&mut self, name: &str, progress: &Progress) {
        let row = self.jobs.entry(name.into()).or_default();
        match progress {
            Progress::Request(request) => row.spent += request.usd.unwrap_or_default(),
            Progress::Journal(_) => {}
            Progress::Doing(doing) if *doing == row.doing => {}
            Progress::Doing(doing) => {
                row.doing.clone_from(doing);
                if !terminal::is_live() && !name.starts_with(crate::checks::JOB_PREFIX) {
                    tracing::info!(run = name, spent = %row.spent, "{doing}");
                }
            }
        }
        if terminal::is_live() {
            let text = format!("{name:<24} {:<32} {:>9}", printable(&clip(&row.doing, 31)), row.spent);
            row.line.get_or_insert_with(live_line).set_message(text);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.jobs.remove(name);
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        if let Some(line) = &self.line {
            line.finish_and_clear();
            LIVE.remove(line);
        }
    }
}

fn live_line() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed:>5}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let line = LIVE.add(ProgressBar::new_spinner().with_style(style));
    line.enable_steady_tick(Duration::from_millis(120));
    line
}

//! What is running, at which stage, and what it has spent.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use flow_bench_protocol::job::Progress;
use flow_bench_protocol::text::{clip, printable};
use flow_bench_protocol::usage::Usd;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::job_id::JobId;

/// The live lines at the bottom of a terminal, above which everything else is printed. Hidden where there is none.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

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
    pub fn update(&mut self, id: &JobId, progress: &Progress) {
        let name = id.name();
        let row = self.jobs.entry(name.clone()).or_default();
        match progress {
            Progress::Request(request) => row.spent += request.usd.unwrap_or_default(),
            Progress::Journal(_) => {}
            Progress::Doing(doing) if *doing == row.doing => {}
            Progress::Doing(doing) => {
                row.doing.clone_from(doing);
                if LIVE.is_hidden() && !id.is_free() {
                    tracing::info!(run = name, spent = %row.spent, "{doing}");
                }
            }
        }
        if !LIVE.is_hidden() {
            let text = format!("{name:<24} {:<32} {:>9}", printable(&clip(&row.doing, 31)), row.spent);
            row.line.get_or_insert_with(live_line).set_message(text);
        }
    }

    pub fn remove(&mut self, id: &JobId) {
        self.jobs.remove(&id.name());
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

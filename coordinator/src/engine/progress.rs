//! What is running, at which stage, and what it has spent.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use flow_bench_base::text::{clip, count, printable};
use flow_bench_protocol::job::Progress;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_protocol::stored::usage::Usd;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::job_id::JobId;

/// The live lines at the bottom of a terminal, above which everything else is printed. Hidden where there is none.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A scripted model answers many times a second, and would flood the log.
const BETWEEN_LOGGED_REQUESTS: Duration = Duration::from_secs(1);

/// On a terminal each job has a live line; elsewhere each change of stage and each request is a line of the log.
#[derive(Default)]
pub struct Board {
    jobs: HashMap<String, Row>,
}

#[derive(Default)]
struct Row {
    doing: String,
    spent: Usd,
    requests: usize,
    /// What the last response did.
    last: String,
    logged: Option<Instant>,
    line: Option<ProgressBar>,
}

impl Board {
    pub fn update(&mut self, id: &JobId, progress: &Progress) {
        let name = id.name();
        let row = self.jobs.entry(name.clone()).or_default();
        let is_logged = LIVE.is_hidden() && !id.is_free();
        match progress {
            Progress::Request(request) => {
                if !request.shared {
                    row.spent += request.usd.unwrap_or_default();
                }
                row.requests += 1;
                row.last = action(request);
                if is_logged && row.logged.is_none_or(|at| at.elapsed() >= BETWEEN_LOGGED_REQUESTS) {
                    row.logged = Some(Instant::now());
                    tracing::info!(run = name, spent = %row.spent, "{}: request {}, {}", row.doing, row.requests, row.last);
                }
            }
            Progress::Journal(_) | Progress::Judged(_) => {}
            Progress::Doing(doing) if *doing == row.doing => {}
            Progress::Doing(doing) => {
                row.doing.clone_from(doing);
                row.last.clear();
                if is_logged {
                    tracing::info!(run = name, spent = %row.spent, "{doing}");
                }
            }
        }
        if !LIVE.is_hidden() {
            let requests = if row.requests > 0 { count(row.requests, "request") } else { String::new() };
            let text = format!(
                "{name:<24} {:<24} {:>9} {requests:>12}  {:<17}",
                clip(&row.doing, 23),
                row.spent,
                row.last
            );
            row.line.get_or_insert_with(live_line).set_message(printable(&text));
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

fn action(request: &LedgerLine) -> String {
    match (request.actor, request.tool_calls.first()) {
        (Actor::Owner, _) => "the owner".into(),
        (Actor::Agent, Some(tool)) => clip(&tool.replace('\n', " "), 16),
        (Actor::Agent, None) => "a message".into(),
    }
}

fn live_line() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed:>5}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let line = LIVE.add(ProgressBar::new_spinner().with_style(style));
    line.enable_steady_tick(Duration::from_millis(120));
    line
}

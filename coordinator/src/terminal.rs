//! All that the command prints. Results go to stdout; progress, logs and errors to stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, OnceLock};

use flow_bench_protocol::text::printable;
use indicatif::MultiProgress;
use tracing_subscriber::EnvFilter;

use crate::cli::LogFormat;
use crate::failure::{Failure, Result};

/// The live lines at the bottom of a terminal, above which everything else is printed.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static FORMAT: OnceLock<LogFormat> = OnceLock::new();

/// A closed pipe is no error: whoever reads has seen enough.
pub fn print(text: &str) {
    LIVE.suspend(|| drop(writeln!(io::stdout(), "{}", printable(text.trim_end()))));
}

/// Tells the person what is going on.
pub fn tell(text: &str) {
    if FORMAT.get() == Some(&LogFormat::Json) {
        tracing::info!("{text}");
    } else {
        let _ = writeln!(Stderr, "{text}");
    }
}

pub fn complain(failure: &Failure) {
    if FORMAT.get() == Some(&LogFormat::Json) {
        return tracing::error!(hint = failure.hints.join("; "), "{}", failure.message);
    }
    let hints: String = failure.hints.iter().map(|hint| format!("\nhint: {hint}")).collect();
    tell(&format!("error: {}{hints}", failure.message));
}

pub fn is_live() -> bool {
    io::stderr().is_terminal() && !LIVE.is_hidden() && FORMAT.get() != Some(&LogFormat::Json)
}

/// Without a terminal there is nobody to ask, and the answer is yes.
pub async fn confirm(question: &str) -> Result<()> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(());
    }
    let _ = write!(io::stderr(), "{question} [y/N] ");
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok()).await.ok().flatten();
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::interrupted().hint("nothing was spent")),
    }
}

pub fn start_logging(format: LogFormat) {
    let _ = FORMAT.set(format);
    let filter =
        EnvFilter::try_from_env("FLOW_BENCH_LOG").unwrap_or_else(|_| EnvFilter::new("flow_bench=info"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(false)
        .with_writer(|| Stderr);
    match format {
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        LogFormat::Text => logs.with_timer(TimeOfDay).init(),
    }
}

struct TimeOfDay;

impl tracing_subscriber::fmt::time::FormatTime for TimeOfDay {
    fn format_time(&self, out: &mut tracing_subscriber::fmt::format::Writer<'_>) -> std::fmt::Result {
        write!(out, "{}", jiff::Timestamp::now().strftime("%H:%M:%SZ"))
    }
}

/// Messages quote agents, packs and providers, so nothing reaches the terminal unfiltered.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LIVE.suspend(|| drop(io::stderr().write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())));
        Ok(bytes.len())
    }

    fn write_fmt(&mut self, message: std::fmt::Arguments<'_>) -> io::Result<()> {
        self.write_all(message.to_string().as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A word as a shell must be given it.
pub fn quote(word: &str) -> String {
    match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=./:,@+".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

//! All that the command prints. Results go to stdout; progress, logs and errors to stderr.

use std::io::{self, Write};
use std::sync::OnceLock;

use flow_bench_base::text::printable;
use indicatif::ProgressDrawTarget;
use tracing_subscriber::EnvFilter;

use super::args::LogFormat;
use crate::engine::progress::LIVE;
use crate::failure::{Failure, Result};

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

/// A closed pipe is no error: whoever reads has seen enough.
pub fn print(text: &str) -> Result<()> {
    match LIVE.suspend(|| writeln!(io::stdout(), "{}", printable(text.trim_end()))) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::input(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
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

pub fn start_logging(format: LogFormat) {
    let _ = FORMAT.set(format);
    if format == LogFormat::Json {
        LIVE.set_draw_target(ProgressDrawTarget::hidden());
    }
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
    shlex::try_quote(word).map_or_else(|_| printable(word), Into::into)
}

//! Medians of commands.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// With nothing of this environment but the way to programs and to the engine.
pub fn cleared(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).stdin(Stdio::null());
    command
        .envs(["PATH", "DOCKER_HOST"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

/// The times of `rounds` runs, after one that warms the caches.
pub fn time(command: &mut Command, rounds: usize) -> Vec<Duration> {
    let mut once = |_| {
        let started = Instant::now();
        let output = command.output().unwrap();
        assert!(output.status.success(), "{command:?}: {output:?}");
        started.elapsed()
    };
    once(0);
    (0..rounds).map(once).collect()
}

pub fn ratio(time: Duration, baseline: Duration) -> String {
    format!("{:.1} times", time.as_secs_f64() / baseline.as_secs_f64())
}

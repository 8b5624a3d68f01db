//! Ctrl-C, SIGTERM and SIGHUP. The first asks for an orderly stop; the second ends the process at once.

use std::process::Command;
use std::sync::OnceLock;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Kind, Result};

#[derive(Clone)]
pub struct Signals {
    /// Cancelled by any of them.
    pub any: CancellationToken,
    /// Cancelled, first, by SIGTERM and SIGHUP.
    pub terminate: CancellationToken,
}

impl Signals {
    /// The same for every session of a process.
    pub fn listen() -> Result<Self> {
        static SIGNALS: OnceLock<Result<Signals>> = OnceLock::new();
        SIGNALS.get_or_init(Self::start).clone()
    }

    fn start() -> Result<Self> {
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let hangup = if would_die_of_hangup() { Some(listen(SignalKind::hangup())?) } else { None };
        let signals = Self { any: CancellationToken::new(), terminate: CancellationToken::new() };
        let seen = signals.clone();
        tokio::spawn(async move {
            let is_ctrl_c = tokio::select! {
                _ = interrupt.recv() => true,
                _ = terminate.recv() => false,
                Some(()) = async { hangup?.recv().await } => false,
            };
            if is_ctrl_c {
                tracing::info!("Stopping in good order. Press Ctrl-C again to quit at once.");
            } else {
                seen.terminate.cancel();
                tracing::info!("Stopping in good order. Another signal quits at once.");
            }
            seen.any.cancel();
            // Not a second SIGHUP: a terminal that closes sends one, and so does its shell.
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            std::process::exit(Kind::Interrupted as i32);
        });
        Ok(signals)
    }

    /// For a wait that has nothing to wind down.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.any.run_until_cancelled(work).await.unwrap_or_else(|| Err(Failure::interrupted()))
    }
}

fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Failure::incomplete(format!("cannot listen for signals: {error}")))
}

/// Under `nohup` SIGHUP is ignored, and listening for it would undo that. Asking the system takes unsafe code, but
/// a child inherits what is ignored.
fn would_die_of_hangup() -> bool {
    let child = Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).env_clear().status();
    child.is_ok_and(|ended| !ended.success())
}

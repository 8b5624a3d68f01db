//! Ctrl-C and SIGTERM. The first asks for an orderly stop; the second ends the process at once.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Kind, Result};
use crate::terminal;

#[derive(Clone)]
pub struct Signals {
    /// Cancelled by either signal.
    pub any: CancellationToken,
    /// Cancelled, first, by SIGTERM.
    pub terminate: CancellationToken,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| {
            signal(kind).map_err(|error| Failure::incomplete(format!("cannot listen for signals: {error}")))
        };
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let signals = Self { any: CancellationToken::new(), terminate: CancellationToken::new() };
        let seen = signals.clone();
        tokio::spawn(async move {
            terminal::tell(tokio::select! {
                _ = interrupt.recv() => {
                    "Stopping in good order. Press Ctrl-C again to quit at once and lose the runs under way."
                }
                _ = terminate.recv() => {
                    seen.terminate.cancel();
                    "Stopping in good order. Another signal quits at once."
                }
            });
            seen.any.cancel();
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

//! Holds a request back until the work has been looked at. The request is in the gateway's task, and only the
//! turn's task has the sandbox.

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

/// What a request must wait for.
pub struct Checkpoint {
    pub seq: u32,
    pub ended_stage: Option<String>,
    pub takes_fingerprint: bool,
    pub takes_snapshot: bool,
}

type Waiting = (Checkpoint, oneshot::Sender<Option<String>>);
pub type CheckpointReceiver = mpsc::UnboundedReceiver<Waiting>;

/// Carries checkpoints from the gateway to the turn that is under way.
#[derive(Default)]
pub struct Checkpoints(Mutex<Option<mpsc::UnboundedSender<Waiting>>>);

impl Checkpoints {
    /// Requests wait for the receiver until it is dropped.
    pub fn listen(&self) -> CheckpointReceiver {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.0.lock() = Some(sender);
        receiver
    }

    /// Returns the fingerprint, if one was asked for and could be taken.
    pub async fn pass(&self, checkpoint: Checkpoint) -> Option<String> {
        if checkpoint.ended_stage.is_none() && !checkpoint.takes_fingerprint && !checkpoint.takes_snapshot {
            return None;
        }
        let (reply, replied) = oneshot::channel();
        let sender = self.0.lock().clone()?;
        sender.send((checkpoint, reply)).ok()?;
        replied.await.ok()?
    }
}

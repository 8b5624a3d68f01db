//! Follows the agent's work while it runs: the files of each stage, the work as each left it, the
//! documents for the owner, and fingerprints for the journal.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use flow_bench_agents::summary::Touch;
use flow_bench_protocol::score::FileKind;
use tokio::sync::{mpsc, oneshot};

use super::progress::{Moment, StageEnds};
use super::workspace::{Deliverable, Workspace};
use crate::grade::files;

const DOCUMENT_BYTES: usize = 200_000;
const DOCUMENTS_SHOWN: usize = 20;

/// What a request must wait for.
pub struct Checkpoint {
    pub seq: u32,
    pub ended_stage: Option<String>,
    pub takes_fingerprint: bool,
    pub takes_snapshot: bool,
}

type Waiting = (Checkpoint, oneshot::Sender<Option<String>>);

/// Carries checkpoints from the gateway to the turn that is under way.
#[derive(Default)]
pub struct Checkpoints(Mutex<Option<mpsc::UnboundedSender<Waiting>>>);

impl Checkpoints {
    /// Requests wait for the receiver until it is dropped.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<Waiting> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
        receiver
    }

    /// Returns the fingerprint, if one was asked for and could be taken.
    pub async fn pass(&self, checkpoint: Checkpoint) -> Option<String> {
        if checkpoint.ended_stage.is_none() && !checkpoint.takes_fingerprint && !checkpoint.takes_snapshot {
            return None;
        }
        let (reply, replied) = oneshot::channel();
        let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        sender.send((checkpoint, reply)).ok()?;
        replied.await.ok()?
    }
}

pub struct WorkTracker<'a> {
    pub workspace: Workspace<'a>,
    pub touches: Vec<Touch>,
    /// The latest text of each document that the current turn wrote.
    pub new_documents: BTreeMap<String, String>,
    /// The work before a command that is known to break the sandbox.
    pub snapshot: Option<Deliverable>,
    /// Only in a run that will be graded.
    pub stage_ends: Option<StageEnds>,
    document_words: BTreeMap<String, u64>,
}

impl<'a> WorkTracker<'a> {
    pub fn new(workspace: Workspace<'a>, is_graded: bool) -> Self {
        Self {
            workspace,
            touches: Vec::new(),
            new_documents: BTreeMap::new(),
            snapshot: None,
            stage_ends: is_graded.then(StageEnds::default),
            document_words: BTreeMap::new(),
        }
    }

    pub fn document_words(&self) -> u64 {
        self.document_words.values().sum()
    }

    pub fn changed_code_in(&self, turn: u32) -> bool {
        let mut paths = self.touches.iter().filter(|touch| touch.turn == turn).flat_map(|touch| &touch.files);
        paths.any(|path| matches!(files::kind(path), FileKind::Source | FileKind::Tests))
    }

    /// Returns the fingerprint, if the checkpoint asks for one.
    pub async fn visit(&mut self, turn: u32, checkpoint: Checkpoint) -> Option<String> {
        if let Some(stage) = checkpoint.ended_stage {
            self.end_stage(Moment { turn, next_seq: checkpoint.seq }, stage).await;
            self.keep_stage_patch().await;
        }
        if checkpoint.takes_snapshot {
            self.snapshot = self.workspace.deliverable().await.ok();
        }
        if !checkpoint.takes_fingerprint {
            return None;
        }
        // A copy looks, so that the stage's own look still finds all that has changed.
        let mut workspace = self.workspace.clone();
        workspace.look().await.ok()?;
        Some(workspace.fingerprint())
    }

    /// Takes the patch that the last stage left. The run's last is its deliverable, and needs no second copy.
    pub async fn keep_stage_patch(&mut self) {
        if let Some(ends) = self.stage_ends.as_mut().filter(|ends| ends.wants_a_patch()) {
            ends.keep(self.workspace.deliverable().await.ok().map(|work| work.patch.into()));
        }
    }

    /// A look can fail while the agent's own commands are changing files. The next one then sees them.
    pub async fn end_stage(&mut self, at: Moment, stage: String) {
        let looked = self.workspace.look().await.inspect_err(|error| tracing::debug!("{error:#}"));
        if let Some(ends) = &mut self.stage_ends {
            ends.note(&stage, at, !looked.as_ref().is_ok_and(BTreeMap::is_empty));
        }
        let touched = looked.unwrap_or_default();
        let documents = touched.iter().filter(|(path, _)| files::kind(path) == FileKind::Documents);
        let existing = documents.filter_map(|(path, blob)| Some((path, blob.as_ref()?)));
        for (path, blob) in existing.take(DOCUMENTS_SHOWN) {
            if let Ok(text) = self.workspace.read(blob, DOCUMENT_BYTES).await {
                self.document_words.insert(path.clone(), self.workspace.added_words(path, blob).await);
                self.new_documents.insert(path.clone(), text);
            }
        }
        self.touches.push(Touch { turn: at.turn, stage, files: touched.into_keys().collect() });
    }
}

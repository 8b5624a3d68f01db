//! Follows the agent's work while it runs: the files of each stage, the work as each left it, the
//! documents for the owner, and fingerprints for the recording.

mod checkpoints;
mod edit_log;
mod progress;
mod solve;
mod workspace;

use std::collections::BTreeMap;

use flow_bench_agents::bill::summary::Touch;
use flow_bench_protocol::stored::score::FileKind;

pub use checkpoints::{Checkpoint, CheckpointReceiver, Checkpoints};
use edit_log::EditLog;
use flow_bench_source::files;
pub use progress::{Moment, StageEnds};
pub use solve::solve;
pub use workspace::{Deliverable, Workspace};

const DOCUMENT_BYTES: usize = 200_000;
const DOCUMENTS_SHOWN: usize = 20;

pub struct WorkTracker<'a> {
    pub workspace: Workspace<'a>,
    touches: Vec<Touch>,
    /// The latest text of each document that the current turn wrote.
    pub new_documents: BTreeMap<String, String>,
    /// The work before a command that is known to break the sandbox.
    snapshot: Option<Deliverable>,
    /// Only in a run that will be graded.
    stage_ends: Option<StageEnds>,
    document_words: BTreeMap<String, u64>,
    edits: EditLog,
}

pub struct CollectedWork {
    pub deliverable: anyhow::Result<Deliverable>,
    /// The work before the command that broke the sandbox in an earlier attempt.
    pub snapshot: Option<Deliverable>,
    pub stage_ends: StageEnds,
    pub touches: Vec<Touch>,
    pub document_words: u64,
    /// `edits.jsonl`.
    pub edits: String,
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
            edits: EditLog::default(),
        }
    }

    /// Nothing may be running in the sandbox any more.
    pub async fn collect(self) -> CollectedWork {
        CollectedWork {
            deliverable: self.workspace.deliverable().await,
            snapshot: self.snapshot,
            stage_ends: self.stage_ends.unwrap_or_default(),
            touches: self.touches,
            document_words: self.document_words.values().sum(),
            edits: self.edits.text,
        }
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
        self.edits.note(Moment { turn, next_seq: checkpoint.seq }, &workspace).await;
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
        if looked.is_ok() {
            self.edits.note(at, &self.workspace).await;
        }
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

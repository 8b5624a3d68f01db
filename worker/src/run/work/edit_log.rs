//! Writes down what each look at the work found changed, as `edits.jsonl`.

use flow_bench_base::limits::TRANSCRIPT_BYTES;
use flow_bench_base::text::json_line;
use flow_bench_protocol::FORMAT_VERSION;

use super::progress::Moment;
use super::workspace::{ChangedFiles, Workspace, changed_between};
use crate::grade::Look;

/// Each takes a command in the sandbox.
const MOST_RUST_FILES_READ: usize = 20;

#[derive(Default)]
pub struct EditLog {
    pub text: String,
    seen: ChangedFiles,
}

impl EditLog {
    /// `workspace` has just looked. A log that has grown too long ends early, and then shows nothing of the rest.
    pub async fn note(&mut self, at: Moment, workspace: &Workspace<'_>) {
        if self.text.len() > TRANSCRIPT_BYTES {
            return;
        }
        let files = changed_between(&self.seen, &workspace.seen);
        self.seen.clone_from(&workspace.seen);
        let mut only_inline_tests = Vec::new();
        for (path, blob) in files.iter().filter(|(path, _)| path.ends_with(".rs")).take(MOST_RUST_FILES_READ)
        {
            if let Some(blob) = blob
                && workspace.differs_only_in_inline_tests(path, blob).await
            {
                only_inline_tests.push(path.clone());
            }
        }
        let before_seq = (at != Moment::end_of(at.turn)).then_some(at.next_seq);
        self.text += &json_line(&Look {
            version: FORMAT_VERSION,
            turn: at.turn,
            before_seq,
            files,
            only_inline_tests,
        });
    }
}

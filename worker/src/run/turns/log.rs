//! What has happened in a run so far.

use flow_bench_agents::bill::summary::Timeline;
use flow_bench_base::limits::{self, STREAM_LINE_BYTES, TRANSCRIPT_BYTES};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::record::{ConversationTurn, OwnerAction};
use flow_bench_protocol::stored::score::{Flag, FlagKind};
use flow_bench_protocol::stored::treatment::Takeover;

use super::owner::Told;
use super::watch::Watched;

#[derive(Default)]
pub struct RunLog {
    pub timeline: Timeline,
    pub conversation: Vec<ConversationTurn>,
    pub told: Told,
    pub flags: Vec<Flag>,
    /// Each turn's output, by its path in the run's folder.
    pub outputs: Vec<(String, Vec<u8>)>,
    pub session: Option<String>,
    pub takeovers: Vec<Takeover>,
    memory_kills: u32,
}

impl RunLog {
    pub fn turns(&self) -> u32 {
        self.conversation.len() as u32
    }

    pub fn last_message(&self) -> &str {
        self.conversation.last().map_or("", |turn| &turn.message)
    }

    pub fn owner_replies(&self) -> u32 {
        let decisions = self.conversation.iter().filter_map(|turn| turn.verdict.as_ref());
        decisions.filter(|decision| decision.action != OwnerAction::Done).count() as u32
    }

    pub fn message_words(&self) -> u64 {
        self.conversation.iter().map(|turn| turn.message.split_whitespace().count() as u64).sum()
    }

    pub fn output_bytes(&self) -> usize {
        self.outputs.iter().map(|(_, content)| content.len()).sum()
    }

    pub(super) fn add_turn(&mut self, step: u32, prompt: &str, documents: Vec<String>, watched: Watched) {
        let Watched { output, reader, exit, flags, .. } = watched;
        let turn = self.turns() + 1;
        self.flags.extend(flags);
        if reader.is_cut {
            let detail = format!(
                "in turn {turn}, the CLI printed more than {} in a line or {} in all",
                limits::describe(STREAM_LINE_BYTES),
                limits::describe(TRANSCRIPT_BYTES)
            );
            self.flags.push(Flag { kind: FlagKind::OutputCut, detail });
        }
        if exit.memory_kills > self.memory_kills {
            self.memory_kills = exit.memory_kills;
            self.flags.push(Flag { kind: FlagKind::OutOfMemory, detail: format!("in turn {turn}") });
        }
        self.session = output.session;
        self.timeline.cli_usd = output.session_usd;
        self.conversation.push(ConversationTurn {
            version: FORMAT_VERSION,
            turn,
            step,
            prompt: prompt.into(),
            message: output.message,
            documents,
            verdict: None,
        });
        self.outputs.push((format!("turn-{turn:02}/stream.jsonl"), reader.kept));
        if !exit.stderr.is_empty() {
            self.outputs.push((format!("turn-{turn:02}/stderr.txt"), exit.stderr.into_bytes()));
        }
    }
}

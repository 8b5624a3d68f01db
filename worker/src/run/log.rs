//! What has happened in a run so far.

use flow_bench_agents::summary::Timeline;
use flow_bench_protocol::record::{ConversationTurn, OwnerAction};
use flow_bench_protocol::score::Flag;

use super::owner::Told;

#[derive(Default)]
pub struct RunLog {
    pub timeline: Timeline,
    pub conversation: Vec<ConversationTurn>,
    pub told: Told,
    pub flags: Vec<Flag>,
    /// Each turn's output, by its path in the run's folder.
    pub outputs: Vec<(String, Vec<u8>)>,
    pub session: Option<String>,
    pub memory_kills: u32,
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
}

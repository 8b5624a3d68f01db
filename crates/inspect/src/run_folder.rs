//! What a flow-bench run's folder tells about its streams, which do not show what was typed.

use std::path::Path;

use flow_bench_agents::cli::registry::cli;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, STAGES_FILE};
use flow_bench_store::log::{read_document, read_lines};
use serde::Deserialize;

#[derive(Clone)]
pub struct RunTurn {
    pub step: u32,
    /// The step's slash command.
    pub command: Option<String>,
    pub opens_step: bool,
    pub rehearsal: bool,
}

#[derive(Deserialize)]
struct Summary {
    rehearsal: bool,
}

/// `None` for any file but a run's `turn-NN/stream.jsonl`, and where the run's conversation cannot be read.
pub fn turn_of(stream: &Path, agent: AgentKind) -> Option<RunTurn> {
    if !stream.ends_with("stream.jsonl") {
        return None;
    }
    let folder = stream.parent()?;
    let number: u32 = folder.file_name()?.to_str()?.strip_prefix("turn-")?.parse().ok()?;
    let run = folder.parent()?;
    let turns = read_lines(run, &[CONVERSATION_FILE], |turn: &ConversationTurn| turn.version).ok()??;
    let summary: Option<Summary> = read_document(run, &[STAGES_FILE]).unwrap_or_default();
    let step = turns.iter().find(|turn| turn.turn == number)?.step;
    let opening = turns.iter().find(|turn| turn.step == step)?;
    Some(RunTurn {
        step,
        command: (cli(agent).command_in)(&opening.prompt).map(Into::into),
        opens_step: opening.turn == number,
        rehearsal: summary.is_some_and(|summary| summary.rehearsal),
    })
}

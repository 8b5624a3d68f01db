//! What a flow-bench run's folder tells about its streams, which do not show what was typed.

use std::io::BufReader;
use std::path::Path;

use flow_bench_agents::registry::cli;
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::record::ConversationTurn;
use flow_bench_store::folder;
use serde::Deserialize;
use serde::de::DeserializeOwned;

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

/// `None` for any file but a run's `turn-NN/stream.jsonl`.
pub fn turn_of(stream: &Path, agent: AgentKind) -> Option<RunTurn> {
    if !stream.ends_with("stream.jsonl") {
        return None;
    }
    let folder = stream.parent()?;
    let number: u32 = folder.file_name()?.to_str()?.strip_prefix("turn-")?.parse().ok()?;
    let run = folder.parent()?;
    let turns: Vec<ConversationTurn> = read_all(run, "conversation.jsonl");
    let step = turns.iter().find(|turn| turn.turn == number)?.step;
    let opening = turns.iter().find(|turn| turn.step == step)?;
    Some(RunTurn {
        step,
        command: cli(agent).command_in(&opening.prompt).map(Into::into),
        opens_step: opening.turn == number,
        rehearsal: read_all::<Summary>(run, "stages.json").iter().any(|summary| summary.rehearsal),
    })
}

/// The JSON values of one of a run's files, as far as they can be read: its streams are of use without them.
fn read_all<T: DeserializeOwned>(run: &Path, name: &str) -> Vec<T> {
    let Ok(Some(file)) = folder::open(run, &[name]) else { return Vec::new() };
    serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter().map_while(Result::ok).collect()
}

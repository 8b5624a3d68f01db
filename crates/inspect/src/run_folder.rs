//! What a flow-bench run's folder tells about its streams, which do not show what was typed.

use std::path::Path;

use flow_bench_protocol::record::ConversationTurn;
use serde_json::Value;

use crate::records::Records;

pub struct RunTurn {
    pub step: u32,
    /// The step's slash command.
    pub command: Option<String>,
    pub opens_step: bool,
    pub rehearsal: bool,
}

/// `None` for any file but a run's `turn-NN/stream.jsonl`.
pub fn turn_of(stream: &Path) -> Option<RunTurn> {
    let folder = stream.parent().filter(|_| stream.ends_with("stream.jsonl"))?;
    let number: u32 = folder.file_name()?.to_str()?.strip_prefix("turn-")?.parse().ok()?;
    let run = folder.parent()?;
    let turns: Vec<ConversationTurn> = read_all(&run.join("conversation.jsonl"));
    let step = turns.iter().find(|turn| turn.turn == number)?.step;
    let opening = turns.iter().find(|turn| turn.step == step)?;
    Some(RunTurn {
        step,
        command: command_in(&opening.prompt).map(Into::into),
        opens_step: opening.turn == number,
        rehearsal: read_all::<Value>(&run.join("stages.json")).iter().any(|it| it["rehearsal"] == true),
    })
}

fn read_all<T: serde::de::DeserializeOwned>(path: &Path) -> Vec<T> {
    let mut found = Vec::new();
    if let Some(Ok(mut records)) = path.is_file().then(|| Records::open(path)) {
        while let Ok(Some(record)) = records.next() {
            found.extend(record.text().and_then(|text| serde_json::from_str(text).ok()));
        }
    }
    found
}

/// Codex names a skill as `$name` or `[$name](path)`.
fn command_in(prompt: &str) -> Option<&str> {
    let rest = ["/", "$", "[$"].into_iter().find_map(|sign| prompt.strip_prefix(sign))?;
    let name = rest.split(|c: char| c.is_whitespace() || c == ']').next()?;
    (name.starts_with(char::is_alphabetic) && !name.contains('/')).then_some(name)
}

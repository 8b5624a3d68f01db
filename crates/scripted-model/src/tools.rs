//! Replies that use the tools of whichever CLI is asking.

use flow_bench_transcript::wire::{ModelRequest, Piece};
use serde_json::json;

use crate::Reply;

/// Something for the agent to do or say.
#[derive(Clone, Debug)]
pub enum Action {
    Say(String),
    Shell(String),
    Write {
        path: String,
        content: String,
    },
    /// By the name under which the request offers it.
    LoadSkill(String),
    Delegate(String),
}

impl Action {
    pub fn reply(&self, _request: &ModelRequest) -> Reply {
        match self {
            Self::Say(text) => Reply::say(text),
            Self::Shell(command) => Reply::call("Bash", json!({ "command": command })),
            Self::Write { path, content } => {
                Reply::call("Write", json!({ "file_path": path, "content": content }))
            }
            Self::LoadSkill(name) => Reply::call("Skill", json!({ "skill": name })),
            Self::Delegate(prompt) => Reply::call(
                "Agent",
                json!({ "description": "Second look", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false }),
            ),
        }
    }
}

/// The skills that a request lists for the model, with any plugin prefix.
pub fn offered_skills(request: &ModelRequest) -> Vec<String> {
    let listings =
        context(request).filter_map(|text| text.split_once("available for use with the Skill tool:"));
    let entries =
        listings.flat_map(|(_, listing)| listing.lines().filter_map(|line| line.strip_prefix("- ")));
    entries
        .filter_map(|entry| entry.split(' ').next())
        .map(|name| name.trim_end_matches(':').to_owned())
        .collect()
}

/// Whether a start-up hook's text is in the request.
pub fn has_hook_text(request: &ModelRequest) -> bool {
    context(request).any(|text| {
        text.contains("SessionStart hook additional context") || text.contains("SessionStart:startup hook")
    })
}

fn context(request: &ModelRequest) -> impl Iterator<Item = &str> {
    request.pieces.iter().filter_map(|piece| match piece {
        Piece::Context(text) => Some(text.as_str()),
        _ => None,
    })
}

/// All that was said in the user's name, in order.
pub fn user_texts(request: &ModelRequest) -> Vec<&str> {
    let texts = request.pieces.iter().filter_map(|piece| match piece {
        Piece::User(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

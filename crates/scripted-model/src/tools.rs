//! Replies that use the tools of whichever CLI is asking.

use flow_bench_agents::cli::ToolUse;
use flow_bench_agents::cli::offer::offers;
use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::request::{ModelRequest, Piece};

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
    pub fn reply(&self, request: &ModelRequest) -> Reply {
        let tool_use = match self {
            Self::Say(text) => return Reply::say(text),
            Self::Shell(command) => ToolUse::Shell(command),
            Self::Write { path, content } => ToolUse::Write { path, content },
            Self::LoadSkill(name) => ToolUse::LoadSkill(name),
            Self::Delegate(prompt) => ToolUse::Delegate(prompt),
        };
        let call = (cli(request.agent).tool_call)(request, tool_use);
        Reply::call(&call.name, call.input)
    }
}

/// What to reply before the next action, if the last one is still under way.
pub fn wait_for_last_action(request: &ModelRequest) -> Option<Reply> {
    let call = (cli(request.agent).wait_call)(request)?;
    Some(Reply::call(&call.name, call.input))
}

/// The skills that a request lists for the model, with any plugin prefix.
pub fn offered_skills(request: &ModelRequest) -> Vec<String> {
    offers(request).into_iter().map(|offer| offer.name).collect()
}

/// Whether the text of a start-up hook or plugin is in the request.
pub fn has_hook_text(request: &ModelRequest) -> bool {
    (cli(request.agent).has_hook_text)(request)
}

/// All that was said in the user's name, in order.
pub fn user_texts(request: &ModelRequest) -> Vec<&str> {
    let texts = request.pieces.iter().filter_map(|piece| match piece {
        Piece::User(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

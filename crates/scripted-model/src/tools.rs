//! Replies that use the tools of whichever CLI is asking.

use flow_bench_agents::offer::offers;
use flow_bench_agents::request::{ModelRequest, Piece};
use flow_bench_protocol::job::AgentKind;
use serde_json::json;

use crate::{Reply, codex};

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
        use AgentKind::{Claude, Codex, OpenCode};
        let shell = |command: String| Self::Shell(command).reply(request);
        match (self, request.agent) {
            (Self::Say(text), _) => Reply::say(text),
            (Self::Shell(command), Claude) => Reply::call("Bash", json!({ "command": command })),
            (Self::Shell(command), Codex) => codex::shell(request, command),
            (Self::Shell(command), OpenCode) => Reply::call("bash", json!({ "command": command })),
            (Self::Write { path, content }, Claude) => {
                Reply::call("Write", json!({ "file_path": path, "content": content }))
            }
            // Their tools for editing vary with the model.
            (Self::Write { path, content }, Codex | OpenCode) => {
                let (path, content) = (quoted(path), quoted(content));
                shell(format!("mkdir -p \"$(dirname {path})\" && printf %s {content} >{path}"))
            }
            (Self::LoadSkill(name), Claude) => Reply::call("Skill", json!({ "skill": name })),
            (Self::LoadSkill(name), Codex) => {
                shell(format!("cat {}", quoted(&codex::skill_file(request, name))))
            }
            (Self::LoadSkill(name), OpenCode) => Reply::call("skill", json!({ "name": name })),
            (Self::Delegate(prompt), Claude) => Reply::call(
                "Agent",
                json!({ "description": "Second look", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false }),
            ),
            (Self::Delegate(prompt), Codex) => codex::delegate(request, prompt),
            (Self::Delegate(prompt), OpenCode) => Reply::call(
                "task",
                json!({ "description": "Second look", "prompt": prompt, "subagent_type": "general" }),
            ),
        }
    }
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// What to reply before the next action, if the last one is still under way.
pub fn wait_for_last_action(request: &ModelRequest) -> Option<Reply> {
    (request.agent == AgentKind::Codex).then(|| codex::wait(request))?
}

/// The skills that a request lists for the model, with any plugin prefix.
pub fn offered_skills(request: &ModelRequest) -> Vec<String> {
    offers(&request.pieces).into_iter().map(|offer| offer.name).collect()
}

/// Whether the text of a start-up hook, or of an OpenCode plugin, is in the request.
pub fn has_hook_text(request: &ModelRequest) -> bool {
    match request.agent {
        AgentKind::Claude => context(request).any(|text| {
            text.contains("SessionStart hook additional context")
                || text.contains("SessionStart:startup hook")
        }),
        AgentKind::Codex => false,
        // Its own context is the system prompt alone.
        AgentKind::OpenCode => context(request).count() > 1,
    }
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

//! Scripts that say, step by step, what the model does.

use std::collections::VecDeque;

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_scripted_model::{Reply, Script, ScriptedModel};
use serde_json::json;

/// Replies in order, for each kind of caller. When the agent's run out it says "Done."
#[derive(Default)]
pub struct Steps {
    main: VecDeque<Reply>,
    subagent: VecDeque<Reply>,
    owner: VecDeque<Reply>,
}

pub fn steps(main: impl IntoIterator<Item = Reply>) -> Steps {
    Steps { main: main.into_iter().collect(), ..Steps::default() }
}

impl Steps {
    pub fn subagent(self, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { subagent: replies.into_iter().collect(), ..self }
    }

    /// When these run out, the owner says that the step is done.
    pub fn owner(self, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { owner: replies.into_iter().collect(), ..self }
    }
}

impl Script for Steps {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        match request.thread {
            _ if is_the_owners(request) => self.owner.pop_front().unwrap_or_else(|| verdict("done", "", &[])),
            Thread::Subagent(_) => self.subagent.pop_front().unwrap_or_else(|| Reply::say("Reported.")),
            _ => self.main.pop_front().unwrap_or_else(|| Reply::say("Done.")),
        }
    }
}

pub fn is_the_owners(request: &ModelRequest) -> bool {
    request.tools.iter().any(|tool| tool == "StructuredOutput")
}

pub fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({ "command": command }))
}

pub fn skill(name: &str) -> Reply {
    Reply::call("Skill", json!({ "skill": name }))
}

pub fn subagent(name: &str) -> Reply {
    let input =
        json!({"description": "d", "prompt": "Look.", "subagent_type": name, "run_in_background": false});
    Reply::call("Agent", input)
}

pub fn verdict(action: &str, reply: &str, told: &[&str]) -> Reply {
    Reply::call("StructuredOutput", json!({ "action": action, "reply": reply, "told": told }))
}

/// All the text in a request.
pub fn text_of(request: &ModelRequest) -> String {
    let texts = request.pieces.iter().map(|piece| match piece {
        Piece::Context(text) | Piece::User(text) => text.as_str(),
        Piece::Result(result) => &result.text,
        _ => "",
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// What the agent's tools returned, in order, as the model last saw it.
pub fn tool_results(model: &ScriptedModel) -> Vec<String> {
    let last = model
        .served()
        .into_iter()
        .rfind(|served| served.request.thread == Thread::Main && !is_the_owners(&served.request));
    last.map(|served| results_in(&served.request)).unwrap_or_default()
}

pub fn results_in(request: &ModelRequest) -> Vec<String> {
    let pieces = request.pieces.iter();
    pieces
        .filter_map(|piece| if let Piece::Result(result) = piece { Some(result.text.clone()) } else { None })
        .collect()
}

//! What a scripted model can ask of any CLI.

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::ledger::ToolCall;
use serde_json::Value;

#[derive(Clone, Copy, Debug)]
pub enum ToolUse<'a> {
    Shell(&'a str),
    Write {
        path: &'a str,
        content: &'a str,
    },
    /// By the name under which the request offers it.
    LoadSkill(&'a str),
    /// Starts a subagent with this prompt.
    Delegate(&'a str),
}

/// The server gives the call its id.
pub fn call(tool: &str, input: Value) -> ToolCall {
    ToolCall { id: String::new(), name: tool.into(), input }
}

/// The description of a subagent: its prompt's first line.
pub fn title_of(prompt: &str) -> String {
    clip(prompt.trim_start_matches(['#', ' ', '\n']).lines().next().unwrap_or_default(), 40)
}

/// For a CLI whose tools for editing vary with the model.
pub fn write_command(path: &str, content: &str) -> String {
    let path = quoted(path);
    format!("mkdir -p \"$(dirname {path})\" && printf %s {} >{path}", quoted(content))
}

pub fn quoted(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).expect("only a NUL cannot be quoted").into()
}

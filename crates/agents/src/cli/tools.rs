//! What the tools of all CLIs have in common: what a scripted model can ask of them, and what a call does.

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

/// What a tool call does to the work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Runs this shell command.
    Run(String),
    /// Writes the file at this path.
    Write(String),
    /// Brings more output of a command that was left running.
    Await,
    /// May run or write anything.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStatus {
    /// The CLI did not carry the call out.
    Refused,
    Succeeded,
    Failed,
    /// The result gives no exit status.
    Unknown,
}

/// The files that a patch names, in the form that OpenAI's models write. It may be quoted in a script.
pub fn patched_paths(patch: &str) -> impl Iterator<Item = String> {
    let headings = patch.split("*** ").filter_map(|heading| heading.split(['\n', '\\']).next());
    let paths =
        headings.filter_map(|heading| heading.split_once(" File: ").or(heading.split_once("Move to: ")));
    paths.map(|(_, path)| path.trim().into())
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

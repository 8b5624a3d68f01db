//! A model request, as the CLI that sent it meant it.

use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::ledger::{Thread, ToolCall};
use flow_bench_wire::Provider;

pub use crate::cli::conversation::{ModelRequest, Offer, Piece, SkillMark};
use crate::cli::registry;
use crate::cli::seam::Profile;

/// `header` looks up one of the request's headers by its lower-case name.
pub fn read(
    agent: AgentKind,
    provider: Provider,
    header: impl Fn(&str) -> Option<String>,
    body: &[u8],
) -> Result<ModelRequest, serde_json::Error> {
    Ok(read_json(agent, provider, header, &serde_json::from_slice(body)?))
}

pub fn read_json(
    agent: AgentKind,
    provider: Provider,
    header: impl Fn(&str) -> Option<String>,
    body: &serde_json::Value,
) -> ModelRequest {
    let cli = registry::cli(agent);
    let mut request = provider.read_request(body);
    let model = std::mem::take(&mut request.model);
    let effort = request.effort.take();
    let web_access = request.web_access.take();
    let streaming = request.streaming;
    let tools = request.tools.clone();
    let tool_bytes = request.tool_bytes;
    let (thread, pieces) = (cli.read_request)(&header, request);
    ModelRequest { agent, model, effort, thread, streaming, tools, tool_bytes, pieces, web_access }
}

/// For a question that no CLI sent. It is its conversation's only thread.
pub fn read_plain(provider: Provider, body: &serde_json::Value) -> ModelRequest {
    ModelRequest { thread: Thread::Main, ..read_json(registry::OWNER, provider, |_| None, body) }
}

/// For the scripted model, which is not told which CLI is calling. A request with no CLI's own header is
/// read as that of the provider's first.
pub fn read_from_any_cli(
    provider: Provider,
    header: impl Fn(&str) -> Option<String>,
    body: &[u8],
) -> Result<ModelRequest, serde_json::Error> {
    let speaks_it = |cli: &&Profile| cli.apis.iter().any(|api| Provider::from(*api) == provider);
    let clients = || registry::ALL.iter().map(|cli| cli.profile()).filter(speaks_it);
    let sender = clients().find(|cli| header(cli.own_header).is_some()).or_else(|| clients().next());
    read(sender.expect("every provider has a CLI").kind, provider, header, body)
}

/// Whether a call only starts or awaits a subagent.
pub fn waits_for_subagent(agent: AgentKind, call: &ToolCall) -> bool {
    registry::cli(agent).profile().subagent_tools.contains(&call.name.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn request(agent: AgentKind, headers: &[(&str, &str)], body: Value) -> ModelRequest {
        let header =
            |name: &str| headers.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        read(agent, Provider::OpenAi, header, body.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn calls_that_a_cli_makes_for_itself_are_not_the_main_thread() {
        let title = json!({"input": [{"role": "developer", "content": "You are a title generator."}]});
        assert_eq!(
            request(AgentKind::OpenCode, &[("x-opencode-session-id", "s")], title).thread,
            Thread::Side
        );
        let memory = [("x-codex-turn-metadata", r#"{"request_kind":"memory"}"#)];
        assert_eq!(request(AgentKind::Codex, &memory, json!({})).thread, Thread::Side);
    }

    #[test]
    fn another_clis_header_does_not_change_the_dialect() {
        let headers =
            [("x-opencode-session-id", "s"), ("x-codex-turn-metadata", r#"{"request_kind":"turn"}"#)];
        let read = request(AgentKind::Codex, &headers, json!({"input": "<environment_context>"}));
        assert_eq!((read.agent, read.thread), (AgentKind::Codex, Thread::Main));
        assert_eq!(read.pieces, [Piece::Context("<environment_context>".into())]);
    }
}

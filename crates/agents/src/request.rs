//! A model request, as the CLI that sent it meant it.

use flow_bench_protocol::job::AgentKind;

use crate::wire::Provider;
pub use crate::wire::{ModelRequest, Piece};

/// `header` looks up one of the request's headers by its lower-case name.
pub fn read(
    agent: AgentKind,
    header: impl Fn(&str) -> Option<String>,
    body: &[u8],
) -> Result<ModelRequest, serde_json::Error> {
    let provider = if agent == AgentKind::Claude { Provider::Anthropic } else { Provider::OpenAi };
    provider.read_request(header, body)
}

/// For a server that is not told which CLI is calling.
pub fn read_from_any_cli(
    provider: Provider,
    header: impl Fn(&str) -> Option<String>,
    body: &[u8],
) -> Result<ModelRequest, serde_json::Error> {
    provider.read_request(header, body)
}

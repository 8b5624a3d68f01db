//! What a tool call does to the work. Each CLI maps its own tools to this.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};

use crate::cli::registry;

pub use crate::cli::tools::{CallStatus, Effect, patched_paths};

/// No two CLIs mean different things by one tool's name, so a stored call can be read without knowing its CLI.
pub fn of(call: &ToolCall, result: Option<&ToolResult>) -> (Vec<Effect>, Option<CallStatus>) {
    for cli in registry::ALL {
        if let Some(effects) = (cli.effects)(call) {
            return (effects, result.map(cli.status));
        }
    }
    let effects = if call.name.starts_with("mcp__") { vec![Effect::Unknown] } else { Vec::new() };
    (effects, result.map(|_| CallStatus::Unknown))
}

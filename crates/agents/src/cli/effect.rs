//! What a tool call does to the work. Each CLI maps its own tools to this.

use flow_bench_protocol::stored::ledger::{ToolCall, ToolResult};

use crate::cli::registry;

pub use crate::cli::tools::{CallStatus, Effect, patched_paths};

/// No two CLIs mean different things by one tool's name, so a stored call can be read without knowing its CLI.
pub fn of(call: &ToolCall, result: Option<&ToolResult>) -> (Vec<Effect>, Option<CallStatus>) {
    let owners = || registry::ALL.iter().filter(|cli| (cli.effects)(call).is_some());
    if let Some(effects) = owners().find_map(|cli| (cli.effects)(call)) {
        // Two CLIs have a `bash`, and each words its results in its own way.
        let status = |result| owners().map(|cli| (cli.status)(result)).find(|it| *it != CallStatus::Unknown);
        return (effects, result.map(|result| status(result).unwrap_or(CallStatus::Unknown)));
    }
    let effects = if call.name.starts_with("mcp__") { vec![Effect::Unknown] } else { Vec::new() };
    (effects, result.map(|_| CallStatus::Unknown))
}

//! Finds the mistakes in a check that needs no model, before any run is bought.

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::is_plain_path;
use flow_bench_protocol::job::rules::{CallPattern, Rule, Text};

pub fn check(rule: &Rule) -> Result<(), String> {
    match rule {
        Rule::Regex { pattern, flags, on, min, max } => {
            if let Some(flag) = flags.chars().find(|flag| !"gimsuv".contains(*flag)) {
                return Err(format!("`{flag}` is not among the flags g, i, m, s, u and v"));
            }
            if let Text::File(path) = on {
                check_path(path)?;
            }
            check_pattern(pattern, flags)?;
            check_range(*min, *max)
        }
        Rule::ToolUsed { call, min, max } => check_call(call).and(check_range(*min, *max)),
        Rule::ToolOrder { before, after } => check_call(before).and(check_call(after)),
        Rule::FileExists { path, .. } => {
            check_path(path)?;
            globset::Glob::new(path).map(drop).map_err(|error| error.to_string())
        }
    }
}

/// Whether the rule means something else for each CLI, which has its own names for tools and its own output.
pub fn is_about_one_cli(rule: &Rule) -> bool {
    matches!(rule, Rule::ToolUsed { .. } | Rule::ToolOrder { .. } | Rule::Regex { on: Text::Trace, .. })
}

fn check_pattern(pattern: &str, flags: &str) -> Result<(), String> {
    if pattern.is_empty() {
        return Err("the pattern is empty".into());
    }
    match regress::Regex::with_flags(pattern, flags) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("`{pattern}` is no regular expression of JavaScript: {error}")),
    }
}

fn check_call(call: &CallPattern) -> Result<(), String> {
    if call.tool.trim().is_empty() {
        return Err("it names no tool".into());
    }
    call.input_match.as_deref().map_or(Ok(()), |pattern| check_pattern(pattern, ""))
}

fn check_range(min: usize, max: Option<usize>) -> Result<(), String> {
    match max {
        Some(max) if max < min => Err(format!("no run can pass, as `max` is {max} and `min` is {min}")),
        _ => Ok(()),
    }
}

fn check_path(path: &str) -> Result<(), String> {
    if !is_plain_path(path) {
        return Err(format!("`{path}` is no path inside the work copy"));
    }
    match registry::tool_paths().into_iter().find(|tool| std::path::Path::new(path).starts_with(tool)) {
        Some(tool) => Err(format!("what a run writes to `{tool}` is no part of its work, and is not graded")),
        None => Ok(()),
    }
}

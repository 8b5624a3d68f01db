//! The most that a run can cost.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::config::{Caps, Config, OwnerKind};
use flow_bench_protocol::stored::usage::Usd;

/// A run that fails through no fault of the agent's is tried this often in one session.
pub const ATTEMPTS: u32 = 2;

/// `None` without a cap in dollars.
pub fn most_for_one(config: &Config) -> Option<Usd> {
    let owner = if config.owner == OwnerKind::Model { config.caps.owner_usd()? } else { Usd::ZERO };
    Some(config.caps.usd? + owner)
}

pub fn describe(caps: &Caps) -> String {
    let limits = [
        caps.usd.map(|usd| usd.to_string()),
        caps.driver_turns.map(|turns| count(turns as usize, "turn")),
        caps.wall_minutes.map(|minutes| format!("{minutes} min")),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if limits.is_empty() { "what the budget allows".into() } else { limits.join(", ") }
}

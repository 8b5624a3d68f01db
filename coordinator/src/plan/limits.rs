//! The most that a batch's runs can cost.

use std::collections::HashSet;

use flow_bench_protocol::job::{Caps, Config, OwnerKind};
use flow_bench_protocol::text::count;
use flow_bench_protocol::usage::Usd;

/// A run that fails through no fault of the agent's is tried this often in one session.
pub const ATTEMPTS: u32 = 2;

/// The plan as a person sees it before agreeing to it. `budget` is what is left of the batch's.
pub fn describe(runs: &[(&str, &Config)], budget: Option<Usd>) -> String {
    let mut lines = vec![format!("Plan: {}", count(runs.len(), "run"))];
    let mut seen = HashSet::new();
    let width = runs.iter().map(|(id, _)| id.len()).max().unwrap_or(0);
    for (id, config) in runs.iter().filter(|(id, _)| seen.insert(*id)) {
        let times = runs.iter().filter(|(other, _)| other == id).count();
        let packs = if config.packs.is_empty() { "no pack".into() } else { config.packs.join(" + ") };
        lines.push(format!(
            "  {id:<width$}  {times:>3} × {} on {}, {packs}; each at most {}",
            config.agent,
            config.model,
            caps(&config.caps)
        ));
    }
    let by_caps: Option<Usd> = runs.iter().map(|(_, config)| most_for_one(config)).sum();
    let with_retries = by_caps.map(|once| (0..ATTEMPTS).map(|_| once).sum::<Usd>());
    let in_flight = "plus the requests under way when a limit is reached";
    lines.push(match (budget, by_caps.zip(with_retries)) {
        (Some(budget), caps) if caps.is_none_or(|(_, most)| budget <= most) => {
            format!("It can cost at most {budget}, what the budget allows, {in_flight}.")
        }
        (_, Some((once, most))) => {
            format!("It can cost at most {once}, or {most} if every run fails and is retried, {in_flight}.")
        }
        _ => "Nothing limits its cost in dollars: set --budget-usd, or `caps.usd` in the suite.".into(),
    });
    lines.join("\n")
}

fn most_for_one(config: &Config) -> Option<Usd> {
    let owner = if config.owner == OwnerKind::Model { config.caps.owner_usd()? } else { Usd::ZERO };
    Some(config.caps.usd? + owner)
}

fn caps(caps: &Caps) -> String {
    let limits = [
        caps.usd.map(|usd| usd.to_string()),
        caps.driver_turns.map(|turns| count(turns as usize, "turn")),
        caps.wall_minutes.map(|minutes| format!("{minutes} min")),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if limits.is_empty() { "what the budget allows".into() } else { limits.join(", ") }
}

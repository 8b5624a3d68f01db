//! Which runs a batch has, in what order, and the most that they can cost.

use std::collections::HashSet;

use flow_bench_protocol::batch::PlannedRun;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{Caps, Config, OwnerKind};
use flow_bench_protocol::text::count;
use flow_bench_protocol::usage::Usd;

use crate::failure::{Failure, Result};
use crate::inputs::Inputs;

/// A run that fails through no fault of the agent's is tried this often in one sitting.
pub const ATTEMPTS: u32 = 2;

/// `repeat` replaces each config's own number.
pub fn runs(inputs: &Inputs, repeat: Option<u32>) -> Result<Vec<PlannedRun>> {
    let (mut runs, mut names) = (Vec::new(), HashSet::new());
    for config in inputs.configs.keys() {
        for task in &inputs.tasks {
            let reps = 1..=repeat.unwrap_or(inputs.suite.configs[config].reps);
            runs.extend(reps.map(|rep| inputs.plan_run(config, task, rep)));
        }
    }
    match runs.iter().find(|run| !names.insert(run.name.to_lowercase())) {
        Some(twin) => Err(Failure::input(format!("two runs would both be named {}", twin.name))
            .hint("rename a config or a task")),
        None => Ok(runs),
    }
}

/// Every config has its first run before any has its second, in an order that the seed decides. So a
/// warm cache, a slow hour or a budget that runs out favours none.
pub fn interleave(runs: &mut [PlannedRun], seed: u64) {
    runs.sort_by_cached_key(|run| {
        let draw = |name: &str| Digest::of(format!("{seed} {} {name}", run.rep));
        (run.rep, draw(&run.task), draw(&run.name))
    });
}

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

#[cfg(test)]
mod tests {
    use super::*;

    fn order(seed: u64) -> Vec<String> {
        let run = |config: &str, rep| PlannedRun {
            name: format!("{config}{rep}"),
            config: config.into(),
            task: "T".into(),
            rep,
        };
        let mut runs: Vec<_> =
            ["a", "b", "c"].into_iter().flat_map(|config| (1..=3).map(move |rep| run(config, rep))).collect();
        interleave(&mut runs, seed);
        runs.into_iter().map(|run| run.name).collect()
    }

    #[test]
    fn each_round_has_every_config_and_any_config_may_lead() {
        let mut leaders = HashSet::new();
        for seed in 0..30 {
            let order = order(seed);
            assert_eq!(order.iter().map(|name| &name[1..]).collect::<String>(), "111222333");
            leaders.insert(order[0].clone());
        }
        assert_eq!(leaders.len(), 3);
    }
}

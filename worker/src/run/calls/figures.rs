//! A run's figures as they would be on a calm day, with what the provider or a break added apart.

use flow_bench_agents::bill::summary::{Timeline, summarise};
use flow_bench_protocol::job::fork::Parent;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, SpendOnly, Thread, own_cost_bounds};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::stages::{Departure, Fork, ProviderSpend, Resumed, Stages};
use flow_bench_protocol::stored::usage::Usd;

use crate::recording::Recording;

pub fn stages(
    ledger: &[LedgerLine],
    mut timeline: Timeline,
    prices: &PriceTable,
    is_resumed: bool,
) -> Stages {
    let provider = provider_spend(ledger);
    let own: Vec<LedgerLine> = ledger.iter().filter_map(LedgerLine::own).collect();
    let agents: Vec<LedgerLine> = own.iter().filter(|line| line.actor == Actor::Agent).cloned().collect();
    let (least, most) = own_cost_bounds(&agents, prices);

    timeline.waited_s = ledger.iter().map(|line| line.waited_s).sum();
    for line in ledger.iter().filter(|line| line.actor == Actor::Owner && (line.rebuilt || line.shared)) {
        timeline.owner_s += line.duration_s + line.waited_s;
    }
    let cli_usd = timeline.cli_usd;
    timeline.cli_usd = cli_usd.map(|usd| if is_explained(usd - least, ledger) { least } else { usd });
    let mut stages = Stages { cli_usd, provider, ..summarise(&own, &timeline, prices) };
    if stages.incomplete_requests > 0 {
        stages.usd_at_most = most;
    }
    if is_resumed {
        let rebuilt_requests = ledger.iter().filter(|line| line.rebuilt).count() as u32;
        let cold_cache_usd = provider.cold_cache_usd;
        stages.resumed = Some(Resumed { rebuilt_requests, cold_cache_usd });
    }
    stages
}

/// What a fork shared, and where it left its parent. `has_run_every_step` tells a step that was left out from one
/// that was never reached.
pub fn fork(
    parent: &Parent,
    ledger: &[LedgerLine],
    stages: &Stages,
    recording: &Recording,
    has_run_every_step: bool,
) -> Fork {
    let mut agents = ledger.iter().filter(|line| line.actor == Actor::Agent && line.spend_only.is_none());
    let shared = |actor| ledger.iter().filter(move |line| line.shared && line.actor == actor);
    let is_reached = |step| has_run_every_step || stages.turns.iter().any(|turn| turn.step >= step);
    let difference = match recording.parting() {
        Some(parting) => parting.difference,
        None if parent.changes.from_the_start => "what the model is given from the start".into(),
        None => "its course: the parent's run had ended".into(),
    };
    let first_own = agents.find(|line| !line.shared && line.thread != Thread::Side);
    let changes = &parent.changes;
    let met = recording.files_met(first_own.is_some());
    // A hook's files and a description are in the first request, and are not followed one by one.
    let unmet = changes.files.keys().filter(|path| !changes.from_the_start && !met.contains(*path));
    Fork {
        from: parent.run.clone(),
        shared_requests: shared(Actor::Agent).count() as u32,
        shared_usd: shared(Actor::Agent).filter_map(|line| line.usd).sum(),
        shared_owner_usd: shared(Actor::Owner).filter_map(|line| line.usd).sum(),
        met_change: changes.from_the_start
            || !met.is_empty()
            || changes.from_step.is_some_and(is_reached)
            || (changes.limits_or_owner && (first_own.is_some() || !has_run_every_step)),
        unmet_files: unmet.cloned().collect(),
        left_parent: first_own.map(|line| Departure {
            seq: line.seq,
            turn: line.turn,
            stage: line.stage.clone(),
            difference,
        }),
    }
}

/// What a request was billed beyond what the run's figures count. It is negative for a retry that read what
/// a broken try had cached.
fn beyond_its_own(line: &LedgerLine) -> Usd {
    let own = line.undisturbed.as_ref().and_then(|undisturbed| undisturbed.usd);
    line.usd.zip(own).map_or(Usd::ZERO, |(paid, own)| paid - own)
}

fn provider_spend(ledger: &[LedgerLine]) -> ProviderSpend {
    let mut spend = ProviderSpend::default();
    for line in ledger {
        let extra = beyond_its_own(line);
        match line.spend_only {
            Some(SpendOnly::Broken) => {
                spend.broken_requests += 1;
                spend.broken_usd += line.usd.unwrap_or_default();
            }
            Some(SpendOnly::Probe | SpendOnly::Grader) => {}
            None if extra > Usd::ZERO => spend.cold_cache_usd += extra,
            // The run's figures have paid for that part of the broken try.
            None => spend.broken_usd += extra,
        }
    }
    // A broken try may have stated no usage.
    spend.broken_usd = spend.broken_usd.max(Usd::ZERO);
    spend
}

/// Whether the provider's failures can account for the difference between the CLI's total and ours. The CLI
/// counts a cold cache, and takes a prompt's counts from a request's first try or from its last.
fn is_explained(difference: Usd, ledger: &[LedgerLine]) -> bool {
    let disturbance = |line: &LedgerLine| match line.spend_only {
        Some(SpendOnly::Broken) => line.usd.unwrap_or_default().dollars(),
        _ => beyond_its_own(line).dollars().abs(),
    };
    let agents = ledger.iter().filter(|line| line.actor == Actor::Agent);
    difference.dollars().abs() <= agents.map(disturbance).sum::<f64>() + 1e-9
}

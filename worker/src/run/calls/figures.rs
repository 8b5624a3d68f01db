//! A run's figures as they would be on a calm day, with what the provider or a break added apart.

use flow_bench_agents::bill::summary::{Timeline, summarise};
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine, SpendOnly, own_cost_bounds};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::stages::{ProviderSpend, Resumed, Stages};
use flow_bench_protocol::stored::usage::Usd;

pub fn stages(
    ledger: &[LedgerLine],
    mut timeline: Timeline,
    prices: &PriceTable,
    is_resumed: bool,
) -> Stages {
    let provider = provider_spend(ledger);
    let own: Vec<LedgerLine> = ledger.iter().filter_map(LedgerLine::own).collect();
    let rebuilt: Vec<&LedgerLine> = ledger.iter().filter(|line| line.rebuilt).collect();
    let agents: Vec<LedgerLine> = own.iter().filter(|line| line.actor == Actor::Agent).cloned().collect();
    let (least, most) = own_cost_bounds(&agents, prices);

    timeline.waited_s = ledger.iter().map(|line| line.waited_s).sum();
    for line in rebuilt.iter().filter(|line| line.actor == Actor::Owner) {
        timeline.owner_s += line.duration_s + line.waited_s;
    }
    let cli_usd = timeline.cli_usd;
    timeline.cli_usd = cli_usd.map(|usd| if is_explained(usd - least, ledger) { least } else { usd });
    let mut stages = Stages { cli_usd, provider, ..summarise(&own, &timeline, prices) };
    if stages.incomplete_requests > 0 {
        stages.usd_at_most = most;
    }
    if is_resumed {
        let cold_cache_usd = provider.cold_cache_usd;
        stages.resumed = Some(Resumed { rebuilt_requests: rebuilt.len() as u32, cold_cache_usd });
    }
    stages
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
            Some(SpendOnly::Probe) => {}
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

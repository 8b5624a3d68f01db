//! Reconciles requests with what the CLI said they came to.
//!
//! A stated total wins over a sum of requests. The remainder goes to a stage only if no other stage could
//! have used it, and otherwise to `unattributed`.

use flow_bench_agents::cli::log::{Metering, StatedSpend};
use flow_bench_protocol::stored::prices::PriceTable;
use flow_bench_protocol::stored::usage::{Tokens, Usage, Usd};
use indexmap::IndexSet;

use crate::gaps::Gap;
use crate::names::{Name, UNATTRIBUTED};
use crate::request::{LoggedRequest, StageTurn};
use crate::tally::{SessionSums, Share};

/// A CLI adds floats; a difference below this is their noise.
const NOISE_PICODOLLARS: u64 = 1_000;
const NOISE_SECONDS: f64 = 1e-6;

/// What a CLI stated for some requests.
pub struct StatedTotal {
    pub spend: StatedSpend,
    /// The main thread's share of `spend`.
    pub main_thread: Option<Tokens>,
    pub seconds: Option<f64>,
    /// The stage in force at the end.
    pub stage: Name,
    /// Whether a command held that stage from the first request to the last.
    pub is_commanded: bool,
    /// The turn that gets what no request accounts for.
    pub turn: usize,
}

/// Adds requests that no total covers, and returns their tokens and cost.
pub fn without_total(requests: &[LoggedRequest], tally: &mut SessionSums, prices: &PriceTable) -> Usage {
    let mut sum = Usage::default();
    let mut shares = Vec::new();
    for request in requests.iter().filter(|request| !request.is_paid_elsewhere) {
        tally.add_request(request, prices, &mut shares);
        for (model, usage) in shares.drain(..) {
            tally.add_model(model, usage);
            sum += usage;
        }
        tally.add_cli_cost(request.usd);
        match request.metering {
            Metering::Early(_) => tally.gaps.note(Gap::EarlyOutput),
            Metering::Missing => tally.gaps.note(Gap::NoUsage),
            Metering::Final(_) | Metering::ByTurn => {}
        }
    }
    if is_metered_by_turn(requests) {
        tally.gaps.note(Gap::NoTurnUsage);
    }
    tally.unpriced.is_in_total |= sum.usd.is_none();
    sum
}

/// Adds requests with their total, and returns the tokens that they have beyond it.
pub fn with_total(
    requests: &mut [LoggedRequest],
    stated: &StatedTotal,
    tally: &mut SessionSums,
    prices: &PriceTable,
) -> Tokens {
    complete_output(requests, stated);
    let mut shares = Vec::new();
    for request in &*requests {
        tally.add_request(request, prices, &mut shares);
    }
    let seen: Usage = shares.iter().map(|(_, usage)| *usage).sum();
    let priced: Usd = shares.iter().filter_map(|(_, usage)| usage.usd).sum();
    let stated_tokens = stated.spend.tokens.unwrap_or(seen.tokens);
    let unseen = stated_tokens.beyond(seen.tokens);
    // Work that used tokens was not free, whatever the CLI says.
    let used_nothing = seen.tokens.total() == 0 && unseen.total() == 0;
    let stated_usd = stated.spend.usd.filter(|usd| *usd > Usd::ZERO || used_nothing);
    let usd = match stated_usd {
        Some(usd) => Some(usd - priced),
        None if unseen.total() == 0 => Some(Usd::ZERO),
        None => None,
    };
    tally.add_cli_cost(stated_usd);
    tally.unpriced.is_in_total |= usd.is_none() || (stated_usd.is_none() && seen.usd.is_none());
    note_gaps(requests, stated, tally);

    let stages: IndexSet<Name> = requests.iter().map(|request| request.place.stage).collect();
    let seen_s: f64 = requests.iter().map(|request| request.wall_s).sum();
    let mut remainder =
        Usage { tokens: unseen, usd, wall_s: (stated.seconds.unwrap_or(0.0) - seen_s).max(0.0) };
    // Where records have times, what is left over is the CLI starting up.
    if let Some(&stage) = stages.first()
        && (seen_s > 0.0 || stages.len() == 1)
    {
        let start_up = Usage { wall_s: std::mem::take(&mut remainder.wall_s), ..Usage::default() };
        tally.add_usage(StageTurn { stage, turn: stated.turn }, start_up);
    }
    let by_turn = is_metered_by_turn(requests);
    if by_turn && stages.len() > 1 {
        tally.gaps.note(Gap::UsageByTurn);
    }
    if remainder != Usage::default() {
        let stage = only_stage_for(remainder, &stages, by_turn, stated);
        let stage = stage.unwrap_or_else(|| tally.names.intern(UNATTRIBUTED));
        tally.add_usage(StageTurn { stage, turn: stated.turn }, remainder);
    }
    add_models(&shares, Usage { wall_s: 0.0, ..remainder }, stated_usd, &stated.spend, tally);
    seen.tokens.beyond(stated_tokens)
}

fn is_metered_by_turn(requests: &[LoggedRequest]) -> bool {
    requests.iter().any(|request| request.metering == Metering::ByTurn)
}

fn note_gaps(requests: &[LoggedRequest], stated: &StatedTotal, tally: &mut SessionSums) {
    if stated.spend.tokens.is_none() {
        tally.gaps.note(Gap::NoTurnUsage);
    }
    // An attempt that broke off leaves no record, and the main thread's usage has its input.
    let main = requests.iter().filter(|request| request.is_main);
    let shown = main.map(|request| request.tokens().prompt()).fold(0, u64::saturating_add);
    if shown > 0 && stated.main_thread.is_some_and(|main| main.prompt() > shown) {
        tally.gaps.note(Gap::Interrupted);
    }
}

/// The stage that gets a total's remainder, if no other could have used it.
fn only_stage_for(
    remainder: Usage,
    stages: &IndexSet<Name>,
    by_turn: bool,
    stated: &StatedTotal,
) -> Option<Name> {
    let has_tokens = remainder.tokens.total() > 0;
    let is_noise = remainder.usd.is_none_or(|usd| usd.pico().unsigned_abs() < NOISE_PICODOLLARS)
        && remainder.wall_s < NOISE_SECONDS;
    match (stages.len(), stages.last().copied()) {
        (_, None) if !has_tokens || stated.is_commanded => Some(stated.stage),
        (1, Some(only)) if !has_tokens || by_turn || (stated.is_commanded && only == stated.stage) => {
            Some(only)
        }
        (_, Some(last)) if !has_tokens && is_noise => Some(last),
        _ => None,
    }
}

/// A stream has placeholders for output, and the main thread's true sum at the end of the turn. That sum
/// can be placed if the main thread stayed in one stage.
fn complete_output(requests: &mut [LoggedRequest], stated: &StatedTotal) {
    let Some((main_thread, all)) = stated.main_thread.zip(stated.spend.tokens) else { return };
    let output = |request: &LoggedRequest| request.tokens().output;
    let main = || requests.iter().filter(|request| request.is_main);
    let missing = main().map(output).fold(main_thread.output, u64::saturating_sub);
    let room = requests.iter().map(output).fold(all.output, u64::saturating_sub);
    let in_one_stage = main().zip(main().skip(1)).all(|(one, next)| one.place.stage == next.place.stage);
    let last = requests.iter_mut().rfind(|request| request.is_main);
    if in_one_stage && let Some(Metering::Early(billed)) = last.map(|request| &mut request.metering) {
        billed.tokens.output += missing.min(room);
    }
}

fn add_models(
    shares: &[Share],
    remainder: Usage,
    stated_usd: Option<Usd>,
    stated: &StatedSpend,
    tally: &mut SessionSums,
) {
    let named: Usage = stated.models.values().copied().sum();
    let whole: Usage = shares.iter().map(|(_, usage)| *usage).chain([remainder]).sum();
    let is_all_seen = remainder.tokens.total() == 0;
    // Where the CLI has no price, the requests may have one from the table.
    let says_more = stated_usd.is_some() || !is_all_seen;
    if says_more && !stated.models.is_empty() && named.tokens == whole.tokens {
        for (model, usage) in &stated.models {
            let model = tally.names.intern(model);
            tally.add_model(Some(model), *usage);
        }
        return;
    }
    for (model, usage) in shares {
        tally.add_model(*model, *usage);
    }
    let first = shares.first().and_then(|(model, _)| *model);
    let has_one_model = is_all_seen && shares.iter().all(|(model, _)| *model == first);
    tally.add_model(if has_one_model { first } else { None }, remainder);
}

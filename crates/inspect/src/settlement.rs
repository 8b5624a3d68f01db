//! Books requests, and squares them with what the CLI said they came to.
//!
//! A stated total wins over a sum of requests. What it has beyond them goes to a stage only if no other
//! stage could have used it, and otherwise to `unattributed`.

use flow_bench_agents::log::{Metering, Spend};
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::usage::{Tokens, Usage, Usd};
use indexmap::IndexMap;

use crate::caveats::Gap;
use crate::request::Request;
use crate::running_total::beyond;
use crate::tally::{Name, Tally};

/// A CLI adds floats; a difference below this is their noise.
const NOISE_PICODOLLARS: u64 = 1_000;

/// What a CLI stated for some requests.
pub struct Statement {
    pub spend: Spend,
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

/// Books requests that no total covers, and returns their sum.
pub fn book_alone(requests: &[Request], tally: &mut Tally, prices: &PriceTable) -> Usage {
    let mut sum = Usage::default();
    for request in requests.iter().filter(|request| !request.is_copy) {
        let usage = tally.usage_of(request, prices);
        tally.book_activity(request);
        tally.stage(request.place.stage).usage += usage;
        tally.turn(request.place.turn).usage += usage;
        tally.book_model(request.model, usage);
        tally.book_cli_cost(request.usd);
        match request.metering {
            Metering::Early(_) => tally.gaps.add(Gap::EarlyOutput, 1),
            Metering::Missing => tally.gaps.add(Gap::NoUsage, 1),
            Metering::Final(_) | Metering::ByTurn => {}
        }
        sum += usage;
    }
    tally.gaps.add(Gap::NoTurnUsage, usize::from(requests.iter().any(|it| it.metering == Metering::ByTurn)));
    tally.total += sum;
    sum
}

/// Books requests with their total, and returns the tokens that they have beyond it.
pub fn book_stated(
    requests: &mut [Request],
    stated: &Statement,
    tally: &mut Tally,
    prices: &PriceTable,
) -> Tokens {
    complete_output(requests, stated);
    let (mut stages, mut turns, mut models) = (Shares::default(), Shares::default(), Shares::default());
    for request in &*requests {
        let usage = tally.usage_of(request, prices);
        tally.book_activity(request);
        stages.add(request.place.stage, usage);
        turns.add(request.place.turn, usage);
        models.add(request.model, Usage { wall_s: 0.0, ..usage });
    }
    let seen = stages.sum();
    let stated_tokens = stated.spend.tokens.unwrap_or(seen.tokens);
    let unseen = beyond(stated_tokens, seen.tokens);
    let mut whole = Usage { wall_s: seen.wall_s.max(stated.seconds.unwrap_or(0.0)), ..seen };
    whole.tokens += unseen;
    // Work that used tokens was not free, whatever the CLI says.
    let stated_usd = stated.spend.usd.filter(|usd| *usd > Usd::ZERO || whole.tokens.total() == 0);
    whole.usd = stated_usd.or(seen.usd.filter(|_| unseen.total() == 0));
    tally.total += whole;
    tally.book_cli_cost(stated_usd);
    if stated.spend.tokens.is_none() {
        tally.gaps.add(Gap::NoTurnUsage, 1);
    }

    // Where records have times, what is left over is the CLI starting up.
    if let Some(first) = requests.first().filter(|_| seen.wall_s > 0.0 || stages.0.len() == 1) {
        stages.add(first.place.stage, Usage { wall_s: whole.wall_s - seen.wall_s, ..Usage::default() });
    }
    let by_turn = requests.iter().any(|request| request.metering == Metering::ByTurn);
    let rest = stages.short_of(whole);
    let is_noise = rest.usd.is_none_or(|usd| usd.pico().unsigned_abs() < NOISE_PICODOLLARS);
    let heir = match stages.0.keys().copied().collect::<Vec<_>>()[..] {
        [] if whole.tokens.total() == 0 || stated.is_commanded => stated.stage,
        [only] if unseen.total() == 0 || by_turn || (stated.is_commanded && only == stated.stage) => only,
        [.., last] if unseen.total() == 0 && is_noise && rest.wall_s < 1e-6 => last,
        _ => tally.unattributed(),
    };
    tally.gaps.add(Gap::UsageByTurn, usize::from(by_turn && stages.0.len() > 1));
    if whole != Usage::default() || !requests.is_empty() {
        stages.fill(heir, whole).for_each(|(stage, usage)| tally.stage(stage).usage += usage);
    }
    turns.fill(stated.turn, whole).for_each(|(turn, usage)| tally.turn(turn).usage += usage);
    book_models(models, Usage { wall_s: 0.0, ..whole }, &stated.spend, tally);
    beyond(seen.tokens, stated_tokens)
}

/// A stream has placeholders for output, and the main thread's true sum at the end of the turn. That sum
/// can be placed if the main thread stayed in one stage.
fn complete_output(requests: &mut [Request], stated: &Statement) {
    let Some((main_thread, all)) = stated.main_thread.zip(stated.spend.tokens) else { return };
    let output = |request: &Request| request.tokens().output;
    let main = || requests.iter().filter(|request| request.is_main);
    let missing = main().map(output).fold(main_thread.output, u64::saturating_sub);
    let room = requests.iter().map(output).fold(all.output, u64::saturating_sub);
    let in_one_stage = main().zip(main().skip(1)).all(|(one, next)| one.place.stage == next.place.stage);
    let last = requests.iter_mut().rfind(|request| request.is_main).filter(|_| in_one_stage);
    if let Some(Metering::Early(billed)) = last.map(|request| &mut request.metering) {
        billed.tokens.output += missing.min(room);
    }
}

fn book_models(seen: Shares<Option<Name>>, whole: Usage, stated: &Spend, tally: &mut Tally) {
    let named: Usage = stated.models.values().copied().sum();
    if !stated.models.is_empty() && named.tokens == whole.tokens {
        for (model, usage) in &stated.models {
            let model = tally.name(model);
            tally.book_model(Some(model), *usage);
        }
    } else {
        let only = seen.0.keys().next().filter(|_| seen.0.len() == 1 && seen.sum().tokens == whole.tokens);
        let heir = only.copied().flatten();
        seen.fill(heir, whole).for_each(|(model, usage)| tally.book_model(model, usage));
    }
}

/// Usage by stage, turn or model.
struct Shares<K>(IndexMap<K, Usage>);

impl<K> Default for Shares<K> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<K: Copy + Eq + std::hash::Hash> Shares<K> {
    fn add(&mut self, key: K, usage: Usage) {
        *self.0.entry(key).or_default() += usage;
    }

    fn sum(&self) -> Usage {
        self.0.values().copied().sum()
    }

    fn short_of(&self, whole: Usage) -> Usage {
        let sum = self.sum();
        Usage {
            tokens: beyond(whole.tokens, sum.tokens),
            usd: whole.usd.zip(sum.usd).map(|(whole, sum)| whole - sum),
            wall_s: (whole.wall_s - sum.wall_s).max(0.0),
        }
    }

    /// `heir` gets all that the others lack of `whole`, so it has a cost even if its own model has no price.
    fn fill(mut self, heir: K, whole: Usage) -> impl Iterator<Item = (K, Usage)> {
        self.0.insert(heir, Usage::default());
        let rest = self.short_of(whole);
        self.add(heir, rest);
        self.0.into_iter()
    }
}

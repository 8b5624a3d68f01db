//! The sum of all sessions so far.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use flow_bench_agents::bill::Bill;
use flow_bench_agents::bill::accumulator::{self, Accumulator, PartlyPriced};
use flow_bench_agents::cli::log::{Metering, Millis};
use flow_bench_agents::cli::source::Author;
use flow_bench_protocol::stored::bill::ItemKind;
use flow_bench_protocol::stored::inspection::By;
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::stages::Activity;
use flow_bench_protocol::stored::usage::{Usage, Usd};
use jiff::civil::Date;

use crate::caveats::{self, Unpriced};
use crate::counts::Counts;
use crate::findings::Sums;
use crate::gaps::Gaps;
use crate::inspection::Inspection;
use crate::lost_caches::LostCaches;
use crate::names::{Name, NameTable, UNATTRIBUTED};
use crate::options::Options;
use crate::request::{LoggedRequest, StageTurn};
use crate::split::Splits;

const UNNAMED_MODEL: &str = "unknown";

/// What one model did for a request.
pub type Share = (Option<Name>, Usage);

#[derive(Default)]
pub struct SessionSums {
    pub splits: Splits,
    pub lost: LostCaches,
    since: Option<Millis>,
    pub names: NameTable,
    pub counts: Counts,
    pub gaps: Gaps,
    pub unpriced: Unpriced,
    pub rehearsal: bool,
    pub bill: Bill,
    /// The skills that any session listed for the model.
    pub offered: BTreeSet<String>,
    /// The ids of the responses of every log so far, by fingerprint.
    pub logged: HashSet<u64>,
    /// The responses' identities, by fingerprint, each with its time.
    pub identities: HashMap<u64, Option<Millis>>,
    /// By skill: its requests from each load until the next prompt, and their cost.
    first_turns: BTreeMap<String, (usize, Usd)>,
    sums: Accumulator,
    hasher: RandomState,
    first_prompt_tokens: Option<u64>,
    /// `None` until a CLI states a cost.
    cli_usd: Option<Usd>,
    lacks_cli_usd: bool,
}

impl SessionSums {
    pub fn new(options: &Options) -> Self {
        let start =
            |day: Date| Some(day.to_zoned_datetime(options.zone.clone()).ok()?.timestamp().as_millisecond());
        Self {
            splits: Splits::new(options.zone.clone()),
            since: options.since.and_then(start),
            ..Self::default()
        }
    }

    pub fn is_too_early(&self, at: Option<Millis>) -> bool {
        at.is_some() && at < self.since
    }

    /// Counts a request for its session, day and model.
    pub fn split_request(&mut self, request: &LoggedRequest, lost_cache_usd: Usd) {
        if !request.is_paid_elsewhere && request.metering != Metering::ByTurn {
            let model = request.model.map_or(UNNAMED_MODEL, |model| &self.names[model]);
            self.splits.move_to(request.at);
            self.splits.add_request(model, request.first_prompt(), lost_cache_usd);
        }
    }

    pub fn fingerprint(&self, id: impl Hash) -> u64 {
        self.hasher.hash_one(id)
    }

    pub fn new_turn(&mut self, step: u32) -> usize {
        // Turns are numbered at the end, when the empty ones are known.
        self.sums.new_turn(0, step)
    }

    /// Adds a request to its stage and turn, and its part of each model's usage to `shares`.
    pub fn add_request(&mut self, request: &LoggedRequest, prices: &PriceTable, shares: &mut Vec<Share>) {
        let first = shares.len();
        self.splits.move_to(request.at);
        match (request.usd, request.billed()) {
            (None, Some(billed)) if request.iterations.is_empty() => {
                shares.push(self.priced(request.model, billed, prices))
            }
            (None, Some(billed)) => {
                for iteration in &request.iterations {
                    let model = iteration.model.as_deref().map(|model| self.names.intern(model));
                    shares.push(self.priced(model.or(request.model), iteration.billed, prices));
                }
                // Another record of the response may have stated more.
                let listed: Billed = request.iterations.iter().map(|iteration| iteration.billed).sum();
                let tokens = billed.tokens.beyond(listed.tokens);
                if tokens.total() > 0 {
                    shares.push(self.priced(request.model, Billed { tokens, ..Billed::default() }, prices));
                }
            }
            (usd, _) => shares.push((request.model, Usage { tokens: request.tokens(), usd, wall_s: 0.0 })),
        }
        let mut wall_s = request.wall_s;
        for (_, usage) in &shares[first..] {
            self.add_usage(request.place, Usage { wall_s: std::mem::take(&mut wall_s), ..*usage });
        }
        let requests = u32::from(request.metering != Metering::ByTurn);
        self.sums.add_activity(named(&self.names, request.place), requests, request.tool_calls);
        if request.is_main && self.first_prompt_tokens.is_none() && request.first_prompt() > 0 {
            self.first_prompt_tokens = Some(request.first_prompt());
        }
    }

    fn priced(&mut self, model: Option<Name>, billed: Billed, prices: &PriceTable) -> Share {
        let usd = model.and_then(|model| prices.cost(&self.names[model], &billed));
        if let (Some(model), None) = (model, usd) {
            let models =
                if billed.special_tier { &mut self.unpriced.off_list } else { &mut self.unpriced.models };
            models.insert(self.names[model].into());
        }
        (model, Usage { tokens: billed.tokens, usd, wall_s: 0.0 })
    }

    pub fn add_usage(&mut self, place: StageTurn, usage: Usage) {
        self.sums.add_usage(named(&self.names, place), usage);
        self.splits.add_usage(usage);
    }

    /// `place` is that of the first request to carry the skill, if there was one.
    pub fn add_skill(&mut self, skill: Name, place: Option<StageTurn>) {
        if place.is_some() {
            self.bill.count(&Author::skill(&self.names[skill]));
        }
        self.sums.add_skill(place.map(|place| named(&self.names, place)), &self.names[skill]);
    }

    pub fn add_to_first_turns(&mut self, request: &LoggedRequest, prices: &PriceTable) {
        let (requests, usd) = self.first_turns.entry(self.names[request.place.stage].into()).or_default();
        *requests += 1;
        *usd += request.cost(&self.names, prices).unwrap_or_default();
    }

    pub fn add_model(&mut self, model: Option<Name>, usage: Usage) {
        if model.is_some() || usage.tokens.total() > 0 || usage.usd.is_some_and(|usd| usd != Usd::ZERO) {
            let model = model.map_or(UNNAMED_MODEL, |model| &self.names[model]);
            self.sums.add_model(model, usage);
            self.splits.add_model(model, usage);
        }
    }

    pub fn add_cli_cost(&mut self, usd: Option<Usd>) {
        match usd {
            Some(usd) => *self.cli_usd.get_or_insert_default() += usd,
            None => self.lacks_cli_usd = true,
        }
    }

    pub fn into_inspection(self, by: Option<By>) -> Inspection {
        let mut stages = self.sums.finish(PartlyPriced::LowerBound);
        // A prompt that the CLI answered itself, such as `/clear`, is no turn.
        stages.turns.retain(|turn| turn.usage != Usage::default() || turn.activity != Activity::default());
        for (turn, number) in stages.turns.iter_mut().zip(1..) {
            turn.turn = number;
        }
        stages.stages.sort_by_key(|stage| stage.name == UNATTRIBUTED);
        // That a transcript records no use does not show that there was none.
        if stages.total.tokens.total() == 0 && self.cli_usd.is_none() {
            let rows = stages.stages.iter_mut().map(|stage| &mut stage.usage);
            let rows = rows.chain(stages.turns.iter_mut().map(|turn| &mut turn.usage));
            rows.chain([&mut stages.total]).for_each(|usage| usage.usd = None);
        }
        stages.items = self.bill.finish(stages.total.usd);
        // Nor is an item free when its text is not in the transcript, or no request that carried it has a price.
        for item in &mut stages.items {
            if item.usd == Some(Usd::ZERO) && (item.tokens == 0 || self.unpriced.is_in_total) {
                (item.usd, item.reread_usd) = (None, None);
            }
        }
        stages.rehearsal = self.rehearsal;
        if !self.lacks_cli_usd && !stages.stages.is_empty() {
            stages.cli_usd = self.cli_usd;
        }
        if self.counts.sessions == 1 {
            stages.first_prompt_tokens = self.first_prompt_tokens;
        }
        stages.caveats = caveats::sentences(&stages, &self.unpriced, &self.gaps, &self.counts);
        let lower_bound = caveats::is_lower_bound(&stages, &self.unpriced, &self.gaps, &self.counts);
        let offered = self.offered.len();
        let mut never_loaded = Vec::from_iter(self.offered);
        never_loaded.retain(|skill| !stages.skills.contains(skill));
        for item in stages.items.iter().filter(|item| item.kind == ItemKind::Skill) {
            never_loaded.retain(|skill| *skill != item.name);
        }
        let [sessions, models] = &[By::Session, By::Model].map(|by| self.splits.parts(by));
        let sums = Sums {
            stages: &stages,
            lost: &self.lost,
            first_turns: &self.first_turns,
            is_partly_priced: self.unpriced.is_in_total,
            sessions,
            models,
            offered,
            never_loaded: never_loaded.len(),
        };
        Inspection {
            findings: sums.findings(),
            stages,
            lost_caches: self.lost.by_cause,
            by,
            parts: by.map(|by| self.splits.parts(by)).unwrap_or_default(),
            never_loaded,
            lower_bound,
            counts: self.counts,
        }
    }
}

fn named(names: &NameTable, place: StageTurn) -> accumulator::NamedStageTurn<'_> {
    accumulator::NamedStageTurn { stage: &names[place.stage], turn: place.turn }
}

//! The sum of all sessions so far.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use flow_bench_agents::log::Metering;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::prices::PriceTable;
use flow_bench_protocol::stages::{Activity, Stage, Stages, Turn};
use flow_bench_protocol::usage::{Usage, Usd};
use indexmap::{IndexMap, IndexSet};

use crate::Inspection;
use crate::caveats::{self, Gaps};
use crate::counts::Counts;
use crate::request::Request;

/// The stage of whatever the transcript counts and does not place.
pub const UNATTRIBUTED: &str = "unattributed";
const UNNAMED_MODEL: &str = "unknown";

/// A stage's, skill's or model's name. A long log has too many requests for each to own its strings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub stage: Name,
    pub turn: usize,
}

#[derive(Default)]
pub struct Tally {
    pub total: Usage,
    pub counts: Counts,
    pub gaps: Gaps,
    pub rehearsal: bool,
    pub first_prompt_tokens: Option<u64>,
    /// The responses of every log so far, by fingerprint.
    pub logged: HashSet<u64>,
    hasher: RandomState,
    names: IndexSet<String>,
    stages: IndexMap<Name, Stage>,
    turns: Vec<Turn>,
    models: IndexMap<Option<Name>, Usage>,
    skills: IndexSet<Name>,
    unpriced: BTreeSet<usize>,
    cli_usd: Usd,
    lacks_cli_usd: bool,
}

impl Tally {
    pub fn fingerprint(&self, id: impl Hash) -> u64 {
        self.hasher.hash_one(id)
    }

    pub fn name(&mut self, name: &str) -> Name {
        Name(self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0))
    }

    pub fn unattributed(&mut self) -> Name {
        self.name(UNATTRIBUTED)
    }

    pub fn stage(&mut self, name: Name) -> &mut Stage {
        self.stages
            .entry(name)
            .or_insert_with(|| Stage { name: self.names[name.0].clone(), ..Stage::default() })
    }

    pub fn new_turn(&mut self, step: u32) -> usize {
        self.turns.push(Turn { step, ..Turn::default() });
        self.turns.len() - 1
    }

    pub fn turn(&mut self, turn: usize) -> &mut Turn {
        &mut self.turns[turn]
    }

    pub fn usage_of(&mut self, request: &Request, prices: &PriceTable) -> Usage {
        let usd = request.usd.or_else(|| {
            let (Name(model), billed) = request.model.zip(request.billed())?;
            let usd = prices.cost(&self.names[model], &billed);
            self.unpriced.extend(usd.is_none().then_some(model));
            usd
        });
        Usage { tokens: request.tokens(), usd, wall_s: request.wall_s }
    }

    pub fn book_activity(&mut self, request: &Request) {
        self.in_place(request.place, |activity| {
            activity.requests += u32::from(request.metering != Metering::ByTurn);
            activity.tool_calls = activity.tool_calls.saturating_add(request.tool_calls);
        });
        if request.is_main && self.first_prompt_tokens.is_none() {
            self.first_prompt_tokens = Some(request.tokens().prompt()).filter(|tokens| *tokens > 0);
        }
    }

    /// `place` is that of the first request to carry the skill, if there was one.
    pub fn book_skill(&mut self, skill: Name, place: Option<Place>) {
        self.skills.insert(skill);
        let (Some(place), skill) = (place, self.names[skill.0].clone()) else { return };
        self.in_place(place, |activity| {
            if !activity.skills.contains(&skill) {
                activity.skills.push(skill.clone());
            }
        });
    }

    pub fn book_model(&mut self, model: Option<Name>, usage: Usage) {
        if model.is_some() || usage.tokens.total() > 0 || usage.usd.is_some_and(|usd| usd != Usd::ZERO) {
            *self.models.entry(model).or_default() += Usage { wall_s: 0.0, ..usage };
        }
    }

    pub fn book_cli_cost(&mut self, usd: Option<Usd>) {
        self.cli_usd += usd.unwrap_or_default();
        self.lacks_cli_usd |= usd.is_none();
    }

    pub fn into_inspection(mut self) -> Inspection {
        let name = |name: Name| self.names[name.0].clone();
        let mut models = BTreeMap::<String, Usage>::new();
        for (model, usage) in self.models {
            *models.entry(model.map_or(UNNAMED_MODEL.into(), name)).or_default() += usage;
        }
        // A prompt that the CLI answered itself, such as `/clear`, is no turn.
        self.turns.retain(|turn| turn.usage != Usage::default() || turn.activity != Activity::default());
        self.turns.iter_mut().zip(1..).for_each(|(turn, number)| turn.turn = number);
        let mut stages: Vec<Stage> = self.stages.into_values().collect();
        stages.sort_by_key(|stage| stage.name == UNATTRIBUTED);
        let mut stages = Stages {
            version: FORMAT_VERSION,
            rehearsal: self.rehearsal,
            total: self.total,
            cli_usd: (!self.lacks_cli_usd && !stages.is_empty()).then_some(self.cli_usd),
            stages,
            turns: self.turns,
            skills: self.skills.into_iter().map(name).collect(),
            models,
            first_prompt_tokens: self.first_prompt_tokens.filter(|_| self.counts.sessions == 1),
            ..Stages::default()
        };
        let unpriced: Vec<String> = self.unpriced.into_iter().map(Name).map(name).collect();
        stages.caveats = caveats::sentences(&stages, &unpriced, &self.gaps, &self.counts);
        Inspection {
            stages,
            lower_bound: caveats::is_lower_bound(&self.gaps, &self.counts),
            counts: self.counts,
        }
    }

    fn in_place(&mut self, place: Place, change: impl Fn(&mut Activity)) {
        change(&mut self.stage(place.stage).activity);
        change(&mut self.turn(place.turn).activity);
    }
}

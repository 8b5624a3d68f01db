//! Sums usage by stage, turn and model. A run's ledger and a person's transcripts both go through it.

use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::stages::{Activity, Stage, Stages, Turn};
use flow_bench_protocol::stored::usage::{Usage, Usd};
use indexmap::{IndexMap, IndexSet};

#[derive(Clone, Copy)]
pub struct NamedStageTurn<'a> {
    pub stage: &'a str,
    /// From [`Accumulator::new_turn`].
    pub turn: usize,
}

/// The cost of a sum of which some part has no price.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PartlyPriced {
    Unknown,
    /// The cost is that of the priced parts. It is still unknown if they cost nothing.
    LowerBound,
}

/// All usage has a stage and a turn, so both sum to the total.
#[derive(Default)]
pub struct Accumulator {
    stages: IndexMap<String, Row>,
    turns: Vec<TurnRow>,
    models: IndexMap<String, Sum>,
    skills: IndexSet<String>,
}

struct TurnRow {
    turn: u32,
    step: u32,
    row: Row,
}

#[derive(Default)]
struct Row {
    sum: Sum,
    requests: u32,
    tool_calls: u32,
    skills: IndexSet<String>,
    files: IndexSet<String>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    usage: Usage,
    /// The cost of the parts that have one.
    priced: Usd,
}

impl Accumulator {
    pub fn new_turn(&mut self, number: u32, step: u32) -> usize {
        self.turns.push(TurnRow { turn: number, step, row: Row::default() });
        self.turns.len() - 1
    }

    pub fn add_usage(&mut self, place: NamedStageTurn<'_>, usage: Usage) {
        for row in self.rows(place) {
            row.sum.add(usage);
        }
    }

    pub fn add_activity(&mut self, place: NamedStageTurn<'_>, requests: u32, tool_calls: u32) {
        for row in self.rows(place) {
            row.requests = row.requests.saturating_add(requests);
            row.tool_calls = row.tool_calls.saturating_add(tool_calls);
        }
    }

    /// `place` is that of the first request to carry the skill, if there was one.
    pub fn add_skill(&mut self, place: Option<NamedStageTurn<'_>>, skill: &str) {
        self.skills.insert(skill.into());
        let Some(place) = place else { return };
        for row in self.rows(place) {
            row.skills.insert(skill.into());
        }
    }

    /// Files alone make no stage.
    pub fn add_files(&mut self, place: NamedStageTurn<'_>, files: &[String]) {
        if let Some(stage) = self.stages.get_mut(place.stage) {
            stage.files.extend(files.iter().cloned());
        }
        self.turns[place.turn].row.files.extend(files.iter().cloned());
    }

    pub fn add_model(&mut self, model: &str, usage: Usage) {
        entry(&mut self.models, model).add(usage);
    }

    /// Fills the stages, turns, models, skills and total.
    pub fn finish(self, partly_priced: PartlyPriced) -> Stages {
        let mut total = Sum::default();
        let mut summary = Stages { version: FORMAT_VERSION, ..Stages::default() };
        for (name, row) in self.stages {
            total.usage += row.sum.usage;
            total.priced += row.sum.priced;
            summary.stages.push(Stage {
                name,
                usage: row.sum.usage(partly_priced),
                activity: row.activity(),
            });
        }
        for TurnRow { turn, step, row } in self.turns {
            summary.turns.push(Turn {
                turn,
                step,
                usage: row.sum.usage(partly_priced),
                activity: row.activity(),
            });
        }
        for (model, sum) in self.models {
            summary.models.insert(model, sum.usage(partly_priced));
        }
        summary.skills = self.skills.into_iter().collect();
        summary.total = total.usage(partly_priced);
        summary
    }

    fn rows(&mut self, place: NamedStageTurn<'_>) -> [&mut Row; 2] {
        [entry(&mut self.stages, place.stage), &mut self.turns[place.turn].row]
    }
}

/// Copies the name only the first time.
fn entry<'a, V: Default>(map: &'a mut IndexMap<String, V>, name: &str) -> &'a mut V {
    let index = map.get_index_of(name).unwrap_or_else(|| map.insert_full(name.into(), V::default()).0);
    &mut map[index]
}

impl Row {
    fn activity(self) -> Activity {
        Activity {
            requests: self.requests,
            tool_calls: self.tool_calls,
            skills: self.skills.into_iter().collect(),
            files: self.files.into_iter().collect(),
        }
    }
}

impl Sum {
    fn add(&mut self, usage: Usage) {
        self.usage += usage;
        self.priced += usage.usd.unwrap_or_default();
    }

    fn usage(self, partly_priced: PartlyPriced) -> Usage {
        if partly_priced == PartlyPriced::LowerBound && self.priced != Usd::ZERO {
            return Usage { usd: Some(self.priced), ..self.usage };
        }
        self.usage
    }
}

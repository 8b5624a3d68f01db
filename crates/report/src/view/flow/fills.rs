//! The colour and the mark of each phase, and of each stage that is in no phase.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::batch::Batch;
use indexmap::IndexMap;

use crate::analysis::Analysis;
use crate::analysis::stages::Phase;
use crate::format;
use crate::view::chart::{Fill, Hue, Symbol};

/// A longer legend would be of no help. Further stages share the fill of the phase “unmapped”.
const MOST_OWN_FILLS: usize = 20;

/// A stage has the same fill in every chart of a batch.
pub struct Fills<'a> {
    batch: &'a Batch,
    /// The mark of each stage that is in no phase.
    own_marks: IndexMap<&'a str, String>,
}

impl<'a> Fills<'a> {
    /// Every stage gets its phase's fill.
    pub fn by_phase(analysis: &'a Analysis) -> Self {
        Self { batch: &analysis.data.batch, own_marks: IndexMap::new() }
    }

    /// A stage that is in no phase gets a fill of its own.
    pub fn by_stage(analysis: &'a Analysis) -> Self {
        let mut fills = Self::by_phase(analysis);
        let mut taken: BTreeSet<String> = fills.phases().map(|phase| fills.mark_of(phase)).collect();
        for (name, phase, _) in analysis.configs.iter().flat_map(|config| &config.stages.stages) {
            if fills.own_marks.len() == MOST_OWN_FILLS {
                break;
            }
            if *phase == Phase::Unmapped && !fills.own_marks.contains_key(name.as_str()) {
                let mark = free_mark(name, &taken);
                taken.insert(mark.clone());
                fills.own_marks.insert(name, mark);
            }
        }
        fills
    }

    pub fn of(&self, stage: &str, phase: Phase) -> Fill {
        let phases = self.batch.phases.len();
        if let Some((place, _, mark)) = self.own_marks.get_full(stage).filter(|_| phase == Phase::Unmapped) {
            return Fill { hue: Hue::Numbered(phases + 1 + place), mark: mark.clone() };
        }
        let hue = match phase {
            Phase::StartUp | Phase::Direct => Hue::Neutral,
            Phase::Mapped(place) => Hue::Numbered(place),
            Phase::Review => Hue::Numbered(phases),
            Phase::Unmapped => Hue::Leftover,
        };
        Fill { hue, mark: self.mark_of(phase) }
    }

    /// An entry for each fill that these stages have.
    pub fn legend<'s>(&self, stages: impl IntoIterator<Item = (&'s str, Phase)>) -> Vec<(Symbol, String)> {
        let own_place =
            |stage, phase| self.own_marks.get_index_of(stage).filter(|_| phase == Phase::Unmapped);
        let keys: BTreeSet<_> =
            stages.into_iter().map(|(stage, phase)| (phase, own_place(stage, phase))).collect();
        let entry = |(phase, own_place): (Phase, Option<usize>)| {
            let own = own_place.and_then(|place| self.own_marks.get_index(place));
            let name = own.map_or(phase.label(self.batch), |(stage, _)| stage);
            (Symbol::Fill(self.of(name, phase)), format::name(name))
        };
        keys.into_iter().map(entry).collect()
    }

    fn phases(&self) -> impl Iterator<Item = Phase> {
        let mapped = (0..self.batch.phases.len()).map(Phase::Mapped);
        mapped.chain([Phase::StartUp, Phase::Direct, Phase::Review, Phase::Unmapped])
    }

    /// The phase's initial, or two letters where phases share one. A digit would read as a value.
    fn mark_of(&self, phase: Phase) -> String {
        let name = phase.label(self.batch);
        let start = |name: &str, letters| name.chars().take(letters).collect::<String>();
        let mut names = self.phases().map(|other| other.label(self.batch));
        let is_shared = names.any(|other| other != name && start(other, 1) == start(name, 1));
        format::one_line(&start(name, if is_shared { 2 } else { 1 })).to_uppercase()
    }
}

/// Two letters of the name that no other fill has, and if possible the initials of two of its words.
fn free_mark(name: &str, taken: &BTreeSet<String>) -> String {
    let initials = name.split(|c: char| !c.is_alphabetic()).filter_map(|word| word.chars().next());
    let mut letters = name.chars().filter(|c| c.is_alphabetic());
    let first = letters.next().unwrap_or('X');
    let seconds = initials.skip(1).chain(letters).chain('A'..='Z');
    let mut marks = seconds.map(|second| format!("{first}{second}").to_uppercase());
    marks.find(|mark| !taken.contains(mark)).unwrap_or_default()
}

//! What the reports say about a flow batch.

mod caveats;
mod costs;
mod delivery;
pub mod figures;
pub mod findings;
pub mod runs;
mod stages;
mod treatment;
pub mod verdict;

use std::hash::Hash;

use flow_bench_protocol::REHEARSAL_NOTICE;
use indexmap::IndexMap;

use super::{View, provenance};
use crate::flow::Analysis;
use crate::format;
use crate::roster::Run;

pub fn view(analysis: &Analysis) -> View {
    let mut sections = vec![
        stages::by_stage(analysis),
        stages::by_phase(analysis),
        figures::section(analysis),
        delivery::requirements(analysis),
        delivery::burden(analysis),
        delivery::changes(analysis),
        costs::section(analysis),
        treatment::stacking(analysis),
        treatment::proof(analysis),
        runs::section(analysis),
        provenance::section(&analysis.roster),
    ];
    sections.retain(|section| !section.tables.is_empty());
    View {
        suite: format::name(&analysis.roster.batch.suite),
        notice: analysis.rehearsal.then_some(REHEARSAL_NOTICE),
        headline: verdict::headline(analysis),
        scope: verdict::scope(analysis),
        summary: verdict::summary(analysis),
        to_tell: verdict::to_tell(analysis),
        caveats: caveats::all(analysis),
        spend: provenance::spend(&analysis.spend, analysis.rehearsal),
        sections,
    }
}

/// The runs in which each key occurs, in order of first occurrence.
fn runs_by<'a, K: Hash + Eq, I: IntoIterator<Item = K>>(
    runs: impl IntoIterator<Item = &'a Run>,
    keys: impl Fn(&'a Run) -> I,
) -> IndexMap<K, Vec<&'a Run>> {
    let mut groups = IndexMap::<K, Vec<&Run>>::new();
    for run in runs {
        for key in keys(run) {
            let group = groups.entry(key).or_default();
            if group.last().is_none_or(|last| last.index != run.index) {
                group.push(run);
            }
        }
    }
    groups
}

/// The first few names, for a sentence.
fn named(runs: &[&Run]) -> String {
    let names: Vec<_> = runs.iter().map(|run| format::name(&run.record.name)).collect();
    format::list(&names, 3)
}

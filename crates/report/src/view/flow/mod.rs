//! What the reports say about a flow batch.

mod caveats;
mod charts;
mod costs;
mod delivery;
mod figures;
pub mod findings;
mod headline;
mod run_page;
mod runs;
mod stages;
mod treatment;
pub mod verdict;

use std::hash::Hash;
use std::path::Path;

use flow_bench_protocol::REHEARSAL_NOTICE;
use indexmap::IndexMap;

use super::{RunPages, Section, View, provenance};
use crate::evidence::{self, Evidence};
use crate::flow::Analysis;
use crate::format;
use crate::roster::{Roster, Run};

/// Every chart that a flow batch can have.
pub const CHART_NAMES: [&str; 7] = [
    "cost-by-stage",
    "tokens-by-stage",
    "time-by-stage",
    "cost-by-phase",
    "tokens-by-phase",
    "time-by-phase",
    "cost-against-score",
];

pub fn view(analysis: &Analysis) -> View {
    let mut by_stage = charts::by_stage(analysis).into_iter();
    let lead_chart = by_stage.next();
    let mut sections = vec![
        Section { charts: by_stage.collect(), ..stages::by_stage(analysis) },
        Section { charts: charts::by_phase(analysis), ..stages::by_phase(analysis) },
        delivery::requirements(analysis),
        delivery::burden(analysis),
        delivery::changes(analysis),
        treatment::stacking(analysis),
        figures::section(analysis),
        costs::section(analysis),
        treatment::proof(analysis),
        runs::section(analysis),
        provenance::section(&analysis.roster),
    ];
    sections.retain(|section| !section.tables.is_empty());
    View {
        suite: format::name(&analysis.roster.batch.suite),
        notice: analysis.rehearsal.then_some(REHEARSAL_NOTICE),
        headline: headline::sentences(analysis, headline::Sizes::Given),
        scope: verdict::scope(analysis),
        summary: verdict::summary(analysis),
        to_tell: verdict::to_tell(analysis),
        caveats: caveats::all(analysis),
        spend: provenance::spend(&analysis.spend, analysis.roster.batch.rehearsal),
        lead_chart,
        runs_chart: charts::cost_against_score(analysis),
        sections,
    }
}

/// Reads the files of the runs that the report lists.
pub fn run_pages(roster: &Roster, dir: &Path) -> RunPages {
    let listed = runs::listed(roster);
    let allowance = evidence::allowance(listed.len());
    let page = |run: &Run| {
        let config = roster.configs.iter().position(|id| *id == run.record.config).unwrap_or_default();
        let evidence = Evidence::load(dir, &run.record.name, allowance);
        (run.index, run_page::page(run, config, &roster.batch, evidence))
    };
    let names = roster.runs.iter().map(|run| &run.record.name);
    let folders = names.map(|name| evidence::has_folder(dir, name).then(|| name.clone())).collect();
    RunPages { pages: listed.into_iter().map(page).collect(), folders, allowance }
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

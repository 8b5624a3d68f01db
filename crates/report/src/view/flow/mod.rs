//! What the reports say about a flow batch.

pub(super) mod charts;
mod costs;
pub(super) mod delivery;
mod findings;
mod headline;
mod stages;
pub(super) mod treatment;

use super::{Section, SummaryLayout, View, caveats, figures, provenance, runs, verdict};
use crate::analysis::Analysis;
use crate::format;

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
    let lead_charts = by_stage.next().into_iter().collect();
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
        provenance::section(&analysis.data),
    ];
    sections.retain(|section| !section.tables.is_empty());
    let (scope, caveats) = (verdict::scope(analysis), caveats::all(analysis));
    View {
        suite: format::name(&analysis.data.batch.suite),
        notice: analysis.notice(),
        headline: headline::sentences(analysis, headline::Sizes::Given),
        findings: findings::all(analysis, &scope, &caveats),
        scope,
        summary: verdict::summary(analysis),
        summary_layout: SummaryLayout::Cards,
        to_tell: verdict::to_tell(analysis),
        caveats,
        spend: provenance::spend(&analysis.spend, &analysis.data.batch),
        lead_charts,
        slides: Vec::new(),
        runs_chart: charts::cost_against_score(analysis),
        sections,
    }
}

//! What the reports say about a flow batch.

pub(super) mod charts;
mod costs;
pub(super) mod delivery;
mod findings;
mod headline;
mod stages;
pub(super) mod treatment;

use crate::analysis::Analysis;
use crate::format;
use crate::view::page::{Section, SummaryLayout, View};
use crate::view::worth;
use crate::view::{caveats, comparisons, figures, provenance, runs};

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
    let figures = figures::section(analysis, vec![figures::by_task(analysis)]);
    let mut lead_charts = Vec::new();
    let mut sections = if analysis.data.is_imported() {
        vec![figures]
    } else {
        let mut by_stage = charts::by_stage(analysis).into_iter();
        lead_charts.extend(by_stage.next());
        vec![
            Section { charts: by_stage.collect(), ..stages::by_stage(analysis) },
            Section { charts: charts::by_phase(analysis), ..stages::by_phase(analysis) },
            delivery::requirements(analysis),
            delivery::burden(analysis),
            delivery::changes(analysis),
            treatment::stacking(analysis),
            figures,
            costs::section(analysis),
            treatment::proof(analysis),
        ]
    };
    sections.extend([runs::section(analysis), provenance::section(&analysis.data)]);
    sections.retain(|section| !section.tables.is_empty());
    let mut answers = vec![worth::table(analysis), comparisons::two_claims(analysis)];
    answers.retain(|table| !table.rows.is_empty());
    let scope = comparisons::scope(analysis);
    let details = headline::details(analysis);
    let caveats = caveats::all(analysis);
    View {
        suite: format::name(&analysis.data.batch.suite),
        notice: analysis.notice(),
        headline: headline::sentences(analysis, headline::Sizes::Given),
        findings: findings::all(analysis, &details, &scope, &caveats),
        details,
        scope,
        summary: comparisons::summary(analysis),
        summary_layout: SummaryLayout::Cards,
        answers,
        to_tell: comparisons::to_tell(analysis),
        caveats,
        spend: provenance::spend(&analysis.spend, &analysis.data.batch),
        lead_charts,
        slides: Vec::new(),
        runs_chart: charts::cost_against_score(analysis),
        sections,
    }
}

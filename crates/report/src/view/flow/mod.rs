//! What the reports say about a flow batch.

pub(super) mod about;
mod bill;
mod breakage;
pub(super) mod charts;
mod choice;
mod costs;
pub(super) mod delivery;
pub(super) mod fills;
mod findings;
pub mod forks;
mod headline;
pub(super) mod measures;
mod progress;
mod scatter;
pub(super) mod stages;
mod task_map;
pub(super) mod treatment;
mod trim;

use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::{Card, Section, View};
use crate::view::worth;
use crate::view::{advice, caveats, comparisons, earlier, figures, judged, provenance, runs};

/// Every chart that a flow batch can have.
pub const CHART_NAMES: [&str; 9] = [
    "cost-by-stage",
    "tokens-by-stage",
    "time-by-stage",
    "cost-by-phase",
    "tokens-by-phase",
    "time-by-phase",
    "cost-against-score",
    "score-by-spend",
    "cost-by-item",
];

pub fn view(analysis: &Analysis) -> View {
    let figures = figures::section(analysis, vec![figures::by_task(analysis)]);
    let mut lead_charts = Vec::from_iter(scatter::cost_against_score(analysis));
    let mut sections = if analysis.data.is_imported() {
        vec![task_map::section(analysis), figures]
    } else {
        let mut by_stage = charts::by_stage(analysis).into_iter();
        lead_charts.extend(by_stage.next());
        vec![
            trim::section(analysis),
            measures::section(analysis),
            progress::section(analysis),
            task_map::section(analysis),
            judged::section(analysis),
            bill::section(analysis),
            Section { charts: by_stage.collect(), ..stages::by_stage(analysis) },
            Section { charts: charts::by_phase(analysis), ..stages::by_phase(analysis) },
            stages::subagents(analysis),
            bill::items(analysis),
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
    sections.retain(|section| {
        !section.tables.is_empty() || (section.menu.is_some() && !section.charts.is_empty())
    });
    let mut answers = vec![
        forks::table(analysis),
        worth::table(analysis),
        choice::against_bare(analysis),
        comparisons::two_claims(analysis),
    ];
    answers.retain(|table| !table.rows.is_empty());
    let scope = comparisons::scope(analysis);
    let details = headline::details(analysis);
    let caveats = caveats::all(analysis);
    let card = |config: &ConfigFigures| Card {
        marker: config.place,
        about: about::config(&analysis.data, &config.id),
        answer: choice::answer(analysis, config),
    };
    let choice = choice::sentence(analysis);
    let alerts = [
        trim::sentences(analysis),
        breakage::sentences(analysis),
        measures::sentences(analysis),
        choice::of_forks(analysis),
        forks::untested_files(analysis),
        choice::rivals(analysis),
        earlier::changes(analysis),
    ]
    .concat();
    let advice = advice::next_step(analysis);
    let findings = findings::all(analysis, choice.as_deref(), &alerts, advice.as_ref(), &scope, &caveats);
    View {
        choice,
        alerts,
        advice,
        terms: Vec::from_iter(worth::about_rule(analysis)),
        tasks: about::tasks(analysis),
        suite: format::name(&format::without_folders(&analysis.data.batch.suite)),
        notice: analysis.notice(),
        headline: headline::sentences(analysis),
        narrower: headline::narrower(analysis),
        findings,
        details,
        scope,
        summary: comparisons::summary(analysis),
        cards: analysis.comparable().iter().map(card).collect(),
        answers,
        to_tell: advice::table(analysis),
        caveats,
        spend: provenance::spend(&analysis.spend, &analysis.data.batch),
        lead_charts,
        slides: Vec::new(),
        sections,
    }
}

//! What the reports say about a selection batch.

mod caveats;
mod charts;
mod conditions;
mod findings;
mod heat_maps;
mod hints;
pub mod loads;
mod triggers;

use flow_bench_protocol::stored::selection::Selection;

use crate::analysis::Analysis;
use crate::format;
use crate::view::page::View;
use crate::view::{comparisons, figures, provenance, runs};

/// Every chart that a selection batch can have.
pub const CHART_NAMES: [&str; 5] =
    ["f1-by-condition", "hint-effect", "pass-by-task", "recall-by-skill", "precision-by-skill"];

pub fn view(analysis: &Analysis, selection: &Selection) -> View {
    let tasks = heat_maps::by_task(analysis, selection);
    let skills = heat_maps::by_skill(analysis);
    let heat_maps = tasks.tables.iter().chain(&skills.tables).zip(&CHART_NAMES[2..]);
    let slides = heat_maps.map(|(table, name)| charts::heat_map(name, table)).collect();
    let mut sections = vec![
        hints::section(analysis).leading("Hints"),
        hints::of_packs(analysis).leading("Packs"),
        tasks.leading("Tasks"),
        skills.leading("Skills"),
        loads::section(analysis),
        conditions::pooled(analysis),
        figures::section(analysis, Vec::new()),
        runs::section(analysis),
        conditions::provenance(&analysis.data, selection),
    ];
    sections.retain(|section| !section.tables.is_empty());
    let caveats = caveats::all(analysis, selection);
    let scope = caveats::scope(analysis, selection);
    let mut terms = vec![conditions::F1.into()];
    if selection.conditions.values().any(|condition| condition.triggered) {
        terms.push(hints::TRIGGERED.into());
    }
    View {
        suite: format::name(&format::without_folders(&analysis.data.batch.suite)),
        notice: analysis.notice(),
        headline: findings::headline(analysis, selection),
        findings: findings::all(analysis, selection, &scope, &caveats),
        scope,
        summary: if triggers::are_all(selection) {
            triggers::summary(analysis, selection)
        } else {
            conditions::summary(analysis)
        },
        cards: Vec::new(),
        choice: None,
        alerts: Vec::new(),
        advice: None,
        narrower: Vec::new(),
        terms,
        tasks: None,
        details: Vec::new(),
        answers: Vec::new(),
        to_tell: comparisons::to_tell(analysis),
        caveats,
        spend: provenance::spend(&analysis.spend, &analysis.data.batch),
        lead_charts: [charts::f1(analysis), charts::hint_effect(analysis)].into_iter().flatten().collect(),
        slides,
        sections,
    }
}

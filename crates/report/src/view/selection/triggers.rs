//! How often a skill fired where it should, and where it should not.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::selection::Selection;

use super::conditions;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::figures;
use crate::view::table::{Cell, Table};

/// A sentence for each condition. There are none unless every task is about one skill.
pub fn sentences(analysis: &Analysis, selection: &Selection) -> Vec<String> {
    let sentence = |config: &ConfigFigures| {
        let subject = if analysis.configs.len() == 1 { "The skill".into() } else { format::name(&config.id) };
        Some(format!("{subject} {}.", firing(analysis, selection, config)?))
    };
    analysis.configs.iter().filter_map(sentence).collect()
}

pub fn are_all(selection: &Selection) -> bool {
    selection.tasks.values().all(|task| task.trigger.is_some())
}

/// Averaged precision and recall would give full marks to the prompts that they say nothing about.
pub fn summary(analysis: &Analysis, selection: &Selection) -> Table {
    let row = |config: &ConfigFigures| {
        vec![
            Cell::config(config.place, &config.id),
            conditions::runs(config),
            Cell::known(firing(analysis, selection, config)),
            figures::interval_cell(config, Metric::Pass),
        ]
    };
    Table::new("Summary by condition", ["Condition", "Runs", "The skill", Metric::Pass.label()])
        .note("A run passes when the skill fired if, and only if, it should. Intervals are at 95%.")
        .rows(analysis.configs.iter().map(row))
}

/// The heading counts runs, so a prompt that ran three times counts three times.
fn firing(analysis: &Analysis, selection: &Selection, config: &ConfigFigures) -> Option<String> {
    let only = only_skill(selection);
    let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
    for run in analysis.data.scored_runs_of(&config.id) {
        let Some(grade) = run.record.skill_grade() else { continue };
        let trigger = selection.tasks.get(&run.record.task)?.trigger.as_ref();
        let skill = trigger.map(|trigger| &trigger.skill).or(only)?;
        if grade.expected.contains(skill) {
            wanted.push(grade.correct.contains(skill));
        } else {
            unwanted.push(grade.extra.contains(skill));
        }
    }
    let parts = [("fired", wanted), ("misfired", unwanted)].into_iter().filter(|(_, runs)| !runs.is_empty());
    let parts: Vec<String> = parts
        .map(|(verb, runs)| format!("{verb} on {} of {}", runs.iter().filter(|it| **it).count(), runs.len()))
        .collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Tasks that expect either one skill or none are a trigger set too, though their runs go on to the end.
fn only_skill(selection: &Selection) -> Option<&String> {
    let mut tasks = selection.tasks.values();
    let skills: BTreeSet<&String> = tasks.clone().flat_map(|task| &task.expected_skills).collect();
    skills.first().copied().filter(|_| skills.len() == 1 && tasks.any(|task| task.expected_skills.is_empty()))
}

//! How often a skill fired where it should, and where it should not.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::selection::Selection;

use crate::analysis::{Analysis, ConfigFigures};
use crate::format;

/// A sentence for each condition. There are none unless every task is about one skill.
pub fn sentences(analysis: &Analysis, selection: &Selection) -> Vec<String> {
    let sentence = |config: &ConfigFigures| {
        let subject = if analysis.configs.len() == 1 { "The skill".into() } else { format::name(&config.id) };
        Some(format!("{subject} {}.", firing(analysis, selection, config)?))
    };
    analysis.configs.iter().filter_map(sentence).collect()
}

/// It counts runs, so a prompt that ran three times counts three times.
pub fn firing(analysis: &Analysis, selection: &Selection, config: &ConfigFigures) -> Option<String> {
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

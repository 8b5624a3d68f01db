//! What runs loaded: in place of an expected skill, and in one run.

use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::selection::META_SKILL;

use crate::analysis::dataset::Run;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Section;
use crate::view::runs::runs_by;
use crate::view::table::{Cell, Table, Tone};

pub fn section(analysis: &Analysis) -> Section {
    let rows = analysis.configs.iter().flat_map(|config| instead(analysis, config));
    let table = Table::new("Missed skills", ["Condition", "Missed", "Loaded instead", "Seen in"]).rows(rows);
    let intro = "For each skill that a run should have loaded and did not, the extra skills of that run.";
    Section::new("misses", "What was loaded instead", intro, vec![table])
}

fn instead(analysis: &Analysis, config: &ConfigFigures) -> Vec<Vec<Cell>> {
    fn substitutes(run: &Run) -> Vec<&str> {
        match run.record.skill_grade() {
            Some(grade) if grade.detected.is_empty() => vec!["no skill at all"],
            Some(grade) if !grade.extra.is_empty() => grade.extra.iter().map(String::as_str).collect(),
            _ => vec!["nothing extra"],
        }
    }
    let runs = analysis.data.runs_of(&config.id);
    let misses = runs_by(runs, |run| run.record.skill_grade().into_iter().flat_map(|grade| &grade.missing));
    let row = |(missed, runs): (&String, Vec<&Run>)| {
        let mut others = runs_by(runs.iter().copied(), substitutes);
        others.sort_by_cached_key(|_, runs| std::cmp::Reverse(runs.len()));
        let others = others.iter().map(|(name, runs)| format!("{} ({})", format::name(name), runs.len()));
        vec![
            Cell::config(config.place, &config.id),
            Cell::new(format!("{} ({})", format::name(missed), runs.len())),
            Cell::new(others.collect::<Vec<_>>().join(", ")),
            Cell::runs(&runs),
        ]
    };
    misses.into_iter().map(row).collect()
}

/// Empty for a run without a grade.
pub fn of_run(record: &RunRecord) -> Table {
    let table = Table::new("Skills", ["Skill", "Result", "Evidence"]);
    let Some(grade) = record.skill_grade() else { return table };
    let row = |skill: &String| {
        let result = if grade.correct.contains(skill) {
            Cell::new("✓ expected and loaded").tone(Tone::Good)
        } else if grade.missing.contains(skill) {
            Cell::new("✗ missing").tone(Tone::Bad)
        } else if grade.extra.contains(skill) {
            Cell::new("✗ extra").tone(Tone::Bad)
        } else {
            Cell::new("allowed")
        };
        let evidence = grade.evidence.get(skill).map_or(Cell::muted("none recorded"), Cell::new);
        vec![Cell::new(format::name(skill)), result, evidence]
    };
    table
        .note(&format!("{META_SKILL} is never counted."))
        .rows(grade.detected.iter().chain(&grade.missing).map(row))
}

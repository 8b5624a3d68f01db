//! Checks in plain words. A model answered them, and whatever shows an answer says so.

use flow_bench_protocol::stored::judge::{JudgedAnswer, Labels, Met};
use flow_bench_protocol::stored::record::RunRecord;

use super::table::{Cell, Table, Tone};
use crate::analysis::Analysis;
use crate::format;

const MOST_JUDGES: usize = 3;

pub fn mark(labels: Labels) -> &'static str {
    match labels {
        Labels::ModelLabelled => "model-labelled",
        Labels::Scripted => "labelled by a script",
    }
}

fn by(labels: Labels, model: &str) -> String {
    match labels {
        Labels::ModelLabelled => format!("{} by {}", mark(labels), format::name(model)),
        Labels::Scripted => mark(labels).into(),
    }
}

/// Such as `model-labelled by some-model`. `None` if no score has a judged check.
pub fn labels(analysis: &Analysis) -> Option<String> {
    let judges: Vec<_> = analysis.judges.iter().map(|(labels, model)| by(*labels, model)).collect();
    (!judges.is_empty()).then(|| format::list(&judges, MOST_JUDGES))
}

/// `None` unless the judge decided one of the run's requirements, or the one with this `id`.
pub fn mark_of(record: &RunRecord, id: Option<&str>) -> Option<&'static str> {
    let judged = record.score.grade.judged.as_ref()?;
    let is_asked_for = |given: &JudgedAnswer| given.counts && id.is_none_or(|id| given.check.id == id);
    judged.answers.iter().any(is_asked_for).then(|| mark(judged.labels))
}

/// For a run's page.
pub fn of_run(record: &RunRecord) -> Table {
    let Some(judged) = &record.score.grade.judged else { return Table::default() };
    let row = |given: &JudgedAnswer| {
        let answer = match given.opinion.answer {
            Met::Yes => Cell::new("✓ yes").tone(Tone::Good),
            Met::No => Cell::new("✗ no").tone(Tone::Bad),
            Met::Unsure => Cell::muted("unsure"),
        };
        vec![
            Cell::new(format::name(&given.check.id)),
            if given.counts { answer } else { answer.detail("a hidden test decides") },
            Cell::new(&given.check.text),
            Cell::new(&given.opinion.evidence),
        ]
    };
    let title = format!("Checks in plain words, {}", by(judged.labels, &judged.model));
    Table::new(&title, ["Check", "Answer", "Asks", "The judge's evidence"])
        .rows(judged.answers.iter().map(row))
}

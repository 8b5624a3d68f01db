//! `runs.csv`: a row for every run, at full precision. An empty field is unknown.

use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::selection::SkillGrade;

use crate::analysis::Analysis;
use crate::analysis::dataset::{BatchKind, Run};
use crate::analysis::metric::Metric;
use crate::format::one_line;
use crate::view::judged;

const BEFORE_METRICS: [&str; 7] = ["name", "config", "task", "rep", "outcome", "scored", "cap"];
const OF_A_SELECTION_RUN: [&str; 6] = ["agent", "model", "expected", "detected", "missing", "extra"];
const OF_A_FLOW_RUN: [&str; 6] =
    ["hidden_total", "input", "output", "cache_read", "cache_write", "lower_bound"];
const OF_THE_BATCH: [&str; 2] = ["rehearsal", "notice"];
/// These columns come last, so that a script which counts columns finds the others where release 1 had them.
const LAST_METRICS: [Metric; 2] = [Metric::Score, Metric::Solved];

pub fn runs(analysis: &Analysis) -> String {
    let data = &analysis.data;
    let (mut last_metrics, metrics): (Vec<_>, Vec<_>) =
        analysis.metrics().all.iter().partition(|metric| LAST_METRICS.contains(metric));
    last_metrics.extend(data.measures().into_iter().map(Metric::Measure));
    let keys = |metrics: &[Metric]| metrics.iter().map(|metric| metric.key()).collect::<Vec<_>>();
    let of_the_kind = match data.kind() {
        BatchKind::Flow => &OF_A_FLOW_RUN[..],
        BatchKind::ImportedFlow => &[],
        BatchKind::Selection | BatchKind::ImportedSelection => &OF_A_SELECTION_RUN,
    };
    let of_the_run = [&BEFORE_METRICS[..], &keys(&metrics), of_the_kind].concat();
    let of_the_judge: &[&str] = if analysis.judges.is_empty() { &[] } else { &["labels"] };
    let mut csv =
        [&of_the_run[..], &OF_THE_BATCH, &keys(&last_metrics), of_the_judge].concat().join(",") + "\n";
    let mut add_row = |mut fields: Vec<String>, run: Option<&Run>| {
        fields.resize(of_the_run.len(), String::new());
        fields.extend([analysis.rehearsal.to_string(), text(analysis.notice().unwrap_or_default())]);
        fields.extend(last_metrics.iter().map(|metric| known(run.and_then(|run| metric.of(run)))));
        fields.extend(
            of_the_judge.iter().map(|_| known(run.and_then(|run| judged::mark_of(&run.record, None)))),
        );
        csv += &(fields.join(",") + "\n");
    };
    for run in &data.runs {
        add_row(fields(run, &metrics), Some(run));
    }
    for (runs, outcome) in [(&data.missing, "missing"), (&data.saved, "saved")] {
        for PlannedRun { name, config, task, rep } in runs {
            add_row(
                vec![text(name), text(config), text(task), rep.to_string(), outcome.into(), "false".into()],
                None,
            );
        }
    }
    csv
}

fn known(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn fields(run: &Run, metrics: &[Metric]) -> Vec<String> {
    let record = &run.record;
    let mut fields =
        vec![text(&record.name), text(&record.config), text(&record.task), record.rep.to_string()];
    fields.extend([record.outcome.to_string(), run.is_scored().to_string(), known(record.score.cap)]);
    fields.extend(metrics.iter().map(|metric| known(metric.of(run))));
    if let Some(selection) = &record.selection {
        fields.extend([selection.agent.to_string(), text(&selection.model)]);
        if let Some(SkillGrade { expected, detected, missing, extra, .. }) = record.skill_grade() {
            fields.extend([expected, detected, missing, extra].map(|skills| text(&skills.join(" "))));
        }
    } else if run.imported.is_none() {
        let tokens = record.stages.total.tokens;
        fields.push(known(record.score.grade.hidden.map(|tally| tally.total)));
        fields.extend(
            [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(|n| n.to_string()),
        );
        fields.push((record.stages.incomplete_requests > 0).to_string());
    }
    fields
}

/// A leading apostrophe keeps a spreadsheet from reading the field as a formula.
fn text(raw: &str) -> String {
    let mut field = one_line(raw);
    if field.trim_start().starts_with(['=', '+', '-', '@']) {
        field.insert(0, '\'');
    }
    if field.contains([',', ';', '"']) { format!("\"{}\"", field.replace('"', "\"\"")) } else { field }
}

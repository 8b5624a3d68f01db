//! `runs.csv`: a row for every run, at full precision. An empty field is unknown.

use crate::analysis::Analysis;
use crate::analysis::metric::Metric;
use crate::dataset::Run;
use crate::format::one_line;

const BEFORE_METRICS: [&str; 7] = ["name", "config", "task", "rep", "outcome", "scored", "cap"];
const OF_A_SELECTION_RUN: [&str; 6] = ["agent", "model", "expected", "detected", "missing", "extra"];
const OF_A_FLOW_RUN: [&str; 6] =
    ["hidden_total", "input", "output", "cache_read", "cache_write", "lower_bound"];
const OF_THE_BATCH: [&str; 2] = ["rehearsal", "notice"];

pub fn runs(analysis: &Analysis) -> String {
    let metrics = analysis.data.metrics().all;
    let keys: Vec<_> = metrics.iter().map(|metric| metric.key()).collect();
    let last = if analysis.data.selection().is_some() { OF_A_SELECTION_RUN } else { OF_A_FLOW_RUN };
    let of_the_run = [&BEFORE_METRICS[..], &keys, &last].concat();
    let notice = analysis.notice().unwrap_or_default();
    let missing = analysis.data.missing.iter().map(|run| {
        let names = [text(&run.name), text(&run.config), text(&run.task)];
        names.into_iter().chain([run.rep.to_string(), "missing".into(), "false".into()]).collect()
    });
    let mut csv = [&of_the_run[..], &OF_THE_BATCH].concat().join(",") + "\n";
    for mut fields in analysis.data.runs.iter().map(|run| fields(run, metrics)).chain(missing) {
        fields.resize(of_the_run.len(), String::new());
        fields.extend([analysis.rehearsal.to_string(), text(notice)]);
        csv += &(fields.join(",") + "\n");
    }
    csv
}

fn fields(run: &Run, metrics: &[Metric]) -> Vec<String> {
    fn known(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let record = &run.record;
    let tokens = record.stages.total.tokens;
    let mut fields =
        vec![text(&record.name), text(&record.config), text(&record.task), record.rep.to_string()];
    fields.extend([record.outcome.to_string(), run.is_scored().to_string(), known(record.score.cap)]);
    fields.extend(metrics.iter().map(|metric| known(metric.of(record))));
    if let Some(selection) = &record.selection {
        fields.extend([selection.agent.to_string(), text(&selection.model)]);
        let lists = record
            .skill_grade()
            .map(|grade| [&grade.expected, &grade.detected, &grade.missing, &grade.extra]);
        fields.extend(lists.into_iter().flatten().map(|skills| text(&skills.join(" "))));
        return fields;
    }
    fields.push(known(record.score.grade.hidden.map(|tally| tally.total)));
    fields
        .extend([tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(|n| n.to_string()));
    fields.push((record.stages.incomplete_requests > 0).to_string());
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

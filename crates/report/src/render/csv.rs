//! `runs.csv`: a row for every run, at full precision. An empty field is unknown.

use flow_bench_protocol::REHEARSAL_NOTICE;

use crate::flow::Analysis;
use crate::flow::metric::Metric;
use crate::format::one_line;
use crate::roster::Run;

const BEFORE_METRICS: [&str; 7] = ["name", "config", "task", "rep", "outcome", "scored", "cap"];
const AFTER_METRICS: [&str; 6] =
    ["hidden_total", "input", "output", "cache_read", "cache_write", "lower_bound"];
const OF_THE_BATCH: [&str; 2] = ["rehearsal", "notice"];

pub fn runs(analysis: &Analysis) -> String {
    let of_the_run = [&BEFORE_METRICS[..], &Metric::ALL.map(Metric::key), &AFTER_METRICS].concat();
    let notice = if analysis.rehearsal { REHEARSAL_NOTICE } else { "" };
    let missing = analysis.roster.missing.iter().map(|run| {
        let names = [text(&run.name), text(&run.config), text(&run.task)];
        names.into_iter().chain([run.rep.to_string(), "missing".into(), "false".into()]).collect()
    });
    let mut csv = [&of_the_run[..], &OF_THE_BATCH].concat().join(",") + "\n";
    for mut fields in analysis.roster.runs.iter().map(fields).chain(missing) {
        fields.resize(of_the_run.len(), String::new());
        fields.extend([analysis.rehearsal.to_string(), text(notice)]);
        csv += &(fields.join(",") + "\n");
    }
    csv
}

fn fields(run: &Run) -> Vec<String> {
    fn known(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let record = &run.record;
    let tokens = record.stages.total.tokens;
    let mut fields =
        vec![text(&record.name), text(&record.config), text(&record.task), record.rep.to_string()];
    fields.extend([record.outcome.to_string(), run.is_scored().to_string(), known(record.score.cap)]);
    fields.extend(Metric::ALL.map(|metric| known(metric.of(record))));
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

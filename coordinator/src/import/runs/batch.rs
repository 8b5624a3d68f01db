//! A batch from a table's rows. What the table does not say stays unknown.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use flow_bench_protocol::batch::{Batch, Imported, ImportedRun, PlannedRun};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::record::RunRecord;
use flow_bench_protocol::text::clip;
use flow_bench_protocol::usage::Usd;
use indexmap::IndexMap;

use super::cells::{DecimalMark, Parsed};
use super::fields::{self, Choices};
use super::table::{Row, Table};
use crate::failure::{Failure, Result};
use crate::import::unknown;

const MOST_RUNS: usize = 50_000;
const MOST_CONFIGS: usize = 200;
const LONGEST_NAME: usize = 150;
/// Without `--baseline` it is the config with one of these names, or else the first.
const BASELINE_NAMES: [&str; 2] = ["baseline", "bare"];

struct Run<'a> {
    place: &'a str,
    config: &'a str,
    task: &'a str,
    rep: Option<u32>,
    usd: Option<Usd>,
    values: ImportedRun,
}

pub fn of(source: &Path, table: &Table, choices: &Choices) -> Result<(Batch, Vec<RunRecord>)> {
    let fields = fields::locate(source, table, choices)?;
    let rows = fields::select(source, table, choices)?;
    if rows.len() > MOST_RUNS {
        return Err(Failure::at(source, format!("it has more than the limit of {MOST_RUNS} runs"))
            .hint("select some with --where"));
    }
    let numbers = ["score", "usd", "wall_s"].into_iter().filter_map(|name| fields.get(name));
    let mark = DecimalMark::of(numbers.flat_map(|&field| rows.iter().map(move |row| row.cell(field))));
    let reader = RowReader { table, fields: &fields, mark };
    let runs = rows.into_iter().map(|row| reader.run(row)).collect::<Result<Vec<_>>>()?;

    let configs = distinct(&runs, "config", |run| run.config)?;
    let tasks = distinct(&runs, "task", |run| run.task)?;
    if configs.len() > MOST_CONFIGS {
        let cause = format!("it has {} configs, and the limit is {MOST_CONFIGS}", configs.len());
        return Err(
            Failure::at(source, cause).hint("check --field config=THEIRS, or select some with --where")
        );
    }
    let planned = number(&runs)?;
    let records: Vec<_> = planned.iter().zip(&runs).map(|(planned, run)| record(planned, run)).collect();
    let imported = Imported {
        source: source.file_name().unwrap_or(source.as_os_str()).to_string_lossy().into_owned(),
        fields: fields.iter().map(|(&ours, &index)| (ours.into(), table.fields[index].clone())).collect(),
        selected: choices.wanted.iter().map(|(field, value)| format!("{field}={value}")).collect(),
        runs: planned.iter().zip(&runs).map(|(planned, run)| (planned.name.clone(), run.values)).collect(),
    };

    // The same runs give the same id, so that a report of two imports of them counts each once.
    let id = Digest::of_json(&(&records, &imported.runs)).to_string();
    let lock = unknown::lock(
        configs.iter().map(|&id| (id.into(), unknown::config(Default::default(), None))).collect(),
        tasks,
    );
    let mut batch = Batch::new(id, format!("{} (imported)", imported.source), lock);
    batch.baseline = Some(baseline(&configs, choices)?.into());
    batch.runs = planned;
    batch.imported = Some(imported);
    Ok((batch, records))
}

struct RowReader<'a> {
    table: &'a Table,
    fields: &'a IndexMap<&'static str, usize>,
    mark: DecimalMark,
}

impl RowReader<'_> {
    fn run<'a>(&self, row: &'a Row) -> Result<Run<'a>> {
        Ok(Run {
            place: &row.place,
            config: self.name(row, "config")?,
            task: self.name(row, "task")?,
            rep: self.value(row, "rep", DecimalMark::rep)?,
            usd: self.value(row, "usd", DecimalMark::usd)?.map(Usd::from),
            values: ImportedRun {
                score: self.value(row, "score", DecimalMark::score)?,
                wall_s: self.value(row, "wall_s", DecimalMark::seconds)?,
            },
        })
    }

    fn name<'a>(&self, row: &'a Row, ours: &str) -> Result<&'a str> {
        let field = self.fields[ours];
        let name = row.cell(field);
        if name.is_empty() {
            return Err(self.problem(
                row,
                field,
                &format!("is empty; name the run's {ours}, or remove the row if it is no run"),
            ));
        }
        if name.len() > LONGEST_NAME || name.contains('\n') {
            return Err(self.problem(
                row,
                field,
                &format!("is not a name of one line and up to {LONGEST_NAME} bytes; shorten it"),
            ));
        }
        Ok(name)
    }

    fn value<T>(
        &self,
        row: &Row,
        ours: &str,
        parse: fn(DecimalMark, &str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        let Some(&field) = self.fields.get(ours) else { return Ok(None) };
        parse(self.mark, row.cell(field)).map_err(|problem| self.problem(row, field, problem))
    }

    fn problem(&self, row: &Row, field: usize, problem: &str) -> Failure {
        let name = &self.table.fields[field];
        match row.cell(field) {
            "" => Failure::input(format!("{}: {name} {problem}", row.place)),
            cell => Failure::input(format!("{}: {name} `{}` {problem}", row.place, clip(cell, 60))),
        }
    }
}

/// In order of first occurrence. Two spellings of one name would split its runs in silence.
fn distinct<'a>(runs: &[Run<'a>], what: &str, name_of: impl Fn(&Run<'a>) -> &'a str) -> Result<Vec<&'a str>> {
    let mut names = IndexMap::new();
    for run in runs {
        let name = name_of(run);
        let (first, place) =
            *names.entry(name.trim_end_matches('.').to_lowercase()).or_insert((name, run.place));
        if first != name {
            let cause = format!("{}: the {what} `{name}` is spelt `{first}` at {place}", run.place);
            return Err(Failure::input(cause).hint("spell them alike, or give them clearly different names"));
        }
    }
    Ok(names.into_values().map(|(name, _)| name).collect())
}

/// Gives each run a name, and the next repetition to one that has none.
fn number(runs: &[Run<'_>]) -> Result<Vec<PlannedRun>> {
    let mut places = HashMap::new();
    let mut last_reps = HashMap::<_, u32>::new();
    for run in runs {
        let Some(rep) = run.rep else { continue };
        if let Some(first) = places.insert((run.config, run.task, rep), run.place) {
            let cause = format!(
                "{}: this is a duplicate of {first}: repetition {rep} of {} on {}",
                run.place, run.config, run.task
            );
            return Err(Failure::input(cause).hint("remove one, or select one experiment with --where"));
        }
        let last = last_reps.entry((run.config, run.task)).or_default();
        *last = rep.max(*last);
    }
    let mut names = HashSet::new();
    let mut planned = Vec::new();
    for (row, run) in (1..).zip(runs) {
        let rep = run.rep.unwrap_or_else(|| {
            let last = last_reps.entry((run.config, run.task)).or_default();
            *last += 1;
            *last
        });
        let mut name = format!("{}-{}-r{rep}", run.config, run.task);
        // `a-b` on `c` and `a` on `b-c` would share it.
        if !names.insert(name.clone()) {
            name += &format!("#{row}");
        }
        planned.push(PlannedRun { name, config: run.config.into(), task: run.task.into(), rep });
    }
    Ok(planned)
}

fn baseline<'a>(configs: &[&'a str], choices: &Choices) -> Result<&'a str> {
    let Some(chosen) = &choices.baseline else {
        let by_name = configs.iter().find(|config| BASELINE_NAMES.contains(&config.to_lowercase().as_str()));
        return Ok(by_name.unwrap_or(&configs[0]));
    };
    let found = configs.iter().copied().find(|config| config == chosen);
    found.ok_or_else(|| Failure::unknown("config", chosen, configs.iter().copied()))
}

fn record(planned: &PlannedRun, run: &Run<'_>) -> RunRecord {
    let mut record = unknown::record(planned.clone(), "import");
    record.stages.total.usd = run.usd;
    record.stages.total.wall_s = run.values.wall_s.unwrap_or(0.0);
    record
}

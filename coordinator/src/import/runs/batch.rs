//! A batch from a table's rows. What the table does not say stays unknown.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use flow_bench_base::digest::Digest;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::batch::{Batch, Imported, ImportedRun, PlannedRun};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{Outcome, Score};
use flow_bench_protocol::stored::usage::Usd;
use indexmap::IndexMap;

use super::baseline;
use super::cells::{DecimalMark, Parsed};
use super::fields::{self, Choices, Located, Role};
use super::scale::{self, Plain};
use super::table::{Row, Table};
use crate::failure::{Failure, Result};
use crate::import::unknown;

const MOST_RUNS: usize = 50_000;
const MOST_CONFIGS: usize = 200;
const LONGEST_NAME: usize = 150;

struct Run<'a> {
    place: &'a str,
    config: &'a str,
    task: &'a str,
    rep: Option<u32>,
    usd: Option<Usd>,
    values: ImportedRun,
}

pub fn of(
    source: &Path,
    table: &Table,
    choices: &Choices,
    notes: &mut Vec<String>,
) -> Result<(Batch, Vec<RunRecord>)> {
    let fields = fields::locate(source, table, choices)?;
    let rows = fields::select(source, table, choices)?;
    if rows.len() > MOST_RUNS {
        return Err(Failure::at(source, format!("it has more than the limit of {MOST_RUNS} runs"))
            .hint("select some with --where"));
    }
    let numbers =
        [Role::Score, Role::Usd, Role::Wall].into_iter().filter_map(|role| fields.get(&role)).flatten();
    let mark = DecimalMark::of(numbers.flat_map(|&field| rows.iter().map(move |row| row.cell(field))));
    let reader = RowReader { table, fields: &fields, mark };
    let full_marks = choices.out_of.map_or_else(|| reader.full_marks(&rows), Ok)?;
    if choices.out_of.is_none() && full_marks != 1.0 {
        notes.push(format!("Read the scores as out of {full_marks}; --out-of gives another scale"));
    }
    let runs = rows.into_iter().map(|row| reader.run(row, full_marks)).collect::<Result<Vec<_>>>()?;

    let configs = distinct(&runs, "config", |run| run.config)?;
    let tasks = distinct(&runs, "task", |run| run.task)?;
    if configs.len() > MOST_CONFIGS {
        let cause = format!("it has {} configs, and the limit is {MOST_CONFIGS}", configs.len());
        return Err(
            Failure::at(source, cause).hint("check --field config=THEIRS, or select some with --where")
        );
    }
    let planned = number(&runs)?;
    let has_scores = runs.iter().any(|run| run.values.score.is_some());
    let records: Vec<_> =
        planned.iter().zip(&runs).map(|(planned, run)| record(planned, run, has_scores)).collect();
    let their_names = |indexes: &[usize]| {
        indexes.iter().map(|&index| &*table.fields[index]).collect::<Vec<_>>().join(" or ")
    };
    let imported = Imported {
        source: source.file_name().unwrap_or(source.as_os_str()).to_string_lossy().into_owned(),
        fields: fields.iter().map(|(role, indexes)| (role.name().into(), their_names(indexes))).collect(),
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
    batch.baseline = Some(baseline::choose(&configs, choices)?.into());
    batch.runs = planned;
    batch.imported = Some(imported);
    Ok((batch, records))
}

struct RowReader<'a> {
    table: &'a Table,
    fields: &'a Located,
    mark: DecimalMark,
}

impl RowReader<'_> {
    fn run<'a>(&self, row: &'a Row, full_marks: f64) -> Result<Run<'a>> {
        Ok(Run {
            place: &row.place,
            config: self.name(row, Role::Config)?,
            task: self.name(row, Role::Task)?,
            rep: self.value(row, Role::Rep, DecimalMark::rep)?,
            usd: self.value(row, Role::Usd, DecimalMark::usd)?.map(Usd::from),
            values: ImportedRun {
                score: self.value(row, Role::Score, |mark, text| mark.score(text, full_marks))?,
                // No run takes no time: harnesses write a zero for a time that they did not record.
                wall_s: self.value(row, Role::Wall, DecimalMark::seconds)?.filter(|seconds| *seconds > 0.0),
            },
        })
    }

    fn full_marks(&self, rows: &[&Row]) -> Result<f64> {
        let (mut cells, mut scores) = (Vec::new(), Vec::new());
        for &row in rows {
            let Some(field) = self.field(row, Role::Score) else { continue };
            if let Some(value) = self.mark.plain_score(row.cell(field)) {
                // A row of totals is refused as no run, and not for its sum of scores.
                self.name(row, Role::Task)?;
                cells.push((row, field));
                scores.push(Plain { config: self.name(row, Role::Config)?, value });
            }
        }
        scale::full_marks(&scores).map_err(|(index, doubt)| {
            let (row, field) = cells[index];
            self.problem(row, field, doubt)
                .hint("put them all on one scale, or say what full marks are with --out-of")
        })
    }

    fn field(&self, row: &Row, role: Role) -> Option<usize> {
        let indexes = self.fields.get(&role)?;
        indexes.iter().find(|&&index| !row.cell(index).is_empty()).or(indexes.first()).copied()
    }

    fn name<'a>(&self, row: &'a Row, role: Role) -> Result<&'a str> {
        let ours = role.name();
        let field = self.field(row, role).unwrap_or_default();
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
        role: Role,
        parse: impl Fn(DecimalMark, &str) -> Parsed<T>,
    ) -> Result<Option<T>> {
        let Some(field) = self.field(row, role) else { return Ok(None) };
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

/// A run with no score is not scored, unless the table is one of costs alone.
fn record(planned: &PlannedRun, run: &Run<'_>, has_scores: bool) -> RunRecord {
    let mut record = unknown::record(planned.clone(), "import");
    if has_scores && run.values.score.is_none() {
        record.outcome = Outcome::Ungraded;
        record.score = Score::new(Outcome::Ungraded, false);
        record.score.reason = Some("the imported table has no score for it".into());
    }
    record.stages.total.usd = run.usd;
    record.stages.total.wall_s = run.values.wall_s.unwrap_or(0.0);
    record
}

//! One run in full.

use flow_bench_protocol::job::grading::HIDDEN_LOG;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::ledger::{Actor, LedgerLine};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::run_files::PATCH_FILE;
use flow_bench_protocol::stored::score::Check;
use flow_bench_protocol::stored::usage::{Usage, Usd};

use super::chart::{Bar, BarSegment, Chart, Plot};
use super::flow::fills::Fills;
use super::flow::stages::{ABOUT_START_UP, described};
use super::flow::{delivery, forks, measures, treatment};
use super::table::{Cell, Link, Table, Tone};
use super::transcript::{self, Stretch, TranscriptEntry};
use super::{bill, figures, judged, runs, selection};
use crate::analysis::bill::never_loaded;
use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::stages::{Phase, START_UP};
use crate::analysis::{Analysis, ConfigFigures};
use crate::evidence::{RunContents, RunDocument, clean};
use crate::format;

const NO_MESSAGES: &str = "The assertions were not kept, since they quote the hidden tests and a batch may be \
                           published. To get them, set \"keep_hidden_output\": true in the suite's configs.json and \
                           run `flow-bench regrade` on this batch, which is free.";

pub struct RunPage<'a> {
    pub run: &'a Run,
    /// The place of the run's config in the report.
    pub config: usize,
    pub counterpart: Option<&'a Run>,
    /// The words that lead up to that run's name.
    pub counterpart_is: &'static str,
    pub name: String,
    pub about: String,
    pub figures: Vec<(&'static str, Cell)>,
    /// Why it broke off, or was not scored.
    pub reason: Option<String>,
    pub failures: Vec<FailedCheck>,
    /// Why the failures have no messages, if they have none.
    pub why_no_messages: Option<&'static str>,
    pub timeline: Option<Chart>,
    pub tables: Vec<Table>,
    /// For each of the run's stages, what a reader who was led straight there must know.
    pub about_stages: Vec<String>,
    pub stretches: Vec<Stretch>,
    pub documents: Vec<RunDocument>,
    pub files: Vec<String>,
    pub problems: Vec<String>,
}

/// A requirement or bug probe that did not pass.
pub struct FailedCheck {
    pub id: String,
    pub result: Cell,
    pub tests: String,
    pub message: Option<String>,
}

impl<'a> RunPage<'a> {
    /// Reads the run's files.
    pub fn of(run: &'a Run, analysis: &'a Analysis) -> Self {
        let data = &analysis.data;
        let record = &run.record;
        let evidence = match run.imported {
            Some(_) => RunContents::default(),
            None => RunContents::load(&data.sources[run.source], &run.folder),
        };
        let config = data.configs.iter().position(|id| *id == record.config).unwrap_or_default();
        let values =
            analysis.metrics().listed.iter().map(|&metric| (metric.label(), runs::value(run, metric)));
        let notes = runs::notes(record).into_iter();
        let notes = notes.chain(treatment::conflicts(run).into_iter().map(|found| (found.kind, found.what)));
        let mut tables = vec![
            Table::new("Notes", ["Kind", "Detail"])
                .rows(notes.map(|(kind, detail)| vec![Cell::new(kind), Cell::new(detail)])),
            selection::loads::of_run(record),
            stages(run, &data.batch),
            subagents(run),
            progress(run),
            bill::table(&record.stages, &never_loaded(&[run], &data.batch)),
            checks(record),
            judged::of_run(record),
            measures::of_run(run),
            treatment::instructions(record),
        ];
        tables.retain(|table| !table.rows.is_empty());
        let failures = failures(record);
        let counterpart_is = match data.baseline_of(config) {
            None => "Another config's run of this task is",
            Some(other) if data.ancestors(config).first() == Some(&other) => {
                "Its parent's run of this task is"
            }
            Some(_) => "The baseline's run of this task is",
        };
        let about_stages =
            record.stages.stages.iter().map(|stage| about_stage(run, config, &stage.name, analysis));
        Self {
            run,
            config,
            counterpart: counterpart(run, config, analysis),
            counterpart_is,
            about_stages: about_stages.collect(),
            name: format::name(&record.name),
            about: about(run),
            figures: [("Outcome", runs::outcome(record))].into_iter().chain(values).collect(),
            why_no_messages: failures.iter().any(|failure| failure.message.is_none()).then_some(NO_MESSAGES),
            reason: record.score.reason.as_deref().map(clean),
            failures,
            timeline: timeline(run, &evidence.dialogue.ledger, analysis),
            tables,
            stretches: transcript::stretches(&evidence.dialogue, record.stages.fork.as_ref()),
            documents: evidence.documents,
            files: evidence.files,
            problems: evidence.problems,
        }
    }

    /// What stands in place of a document that has no text.
    pub fn why_empty(&self, document: &RunDocument) -> String {
        let failed: Vec<_> = self.failures.iter().map(|failure| &failure.id).collect();
        match document.file {
            PATCH_FILE => "The run changed no file.".into(),
            HIDDEN_LOG if !failed.is_empty() => format!(
                "The test runner printed nothing. The run failed {}, and “What failed” above has the details.",
                format::list(&failed, 10)
            ),
            HIDDEN_LOG => "The test runner printed nothing.".into(),
            _ => "The command printed nothing.".into(),
        }
    }

    pub fn has_left_parent(&self) -> bool {
        let mut entries = self.stretches.iter().flat_map(|stretch| &stretch.entries);
        entries.any(|entry| matches!(entry, TranscriptEntry::Departure(_)))
    }

    /// The place among the run's stages of the one that begins with this stretch, if one does.
    pub fn stage_begun_by(&self, stretch: usize) -> Option<usize> {
        let name = &self.stretches[stretch].stage;
        if self.stretches[..stretch].iter().any(|earlier| earlier.stage == *name) {
            return None;
        }
        place_of(name, &self.run.record)
    }
}

fn place_of(stage: &str, record: &RunRecord) -> Option<usize> {
    record.stages.stages.iter().position(|known| known.name == stage)
}

fn calls_of(stage: &str, run: &Run) -> Option<Link> {
    Some(Link::Stage { run: run.index, stage: place_of(stage, &run.record)? })
}

/// The run to compare with: of the same task and, if there is one, the same repetition. It is the baseline's or the
/// parent's. For a run of the baseline, it is that of the first other config which ran the task.
pub fn counterpart<'a>(run: &Run, config: usize, analysis: &'a Analysis) -> Option<&'a Run> {
    let ours = analysis.configs.get(config)?;
    let runs_of = |other: &ConfigFigures| analysis.data.runs_on(&other.id, run.task);
    let theirs = match analysis.baseline_of(ours) {
        Some(baseline) => runs_of(baseline),
        None => {
            let others = analysis.configs.iter().filter(|other| other.place != config);
            let challengers = others.clone().filter(|other| other.baseline == Some(config));
            challengers.chain(others).map(runs_of).find(|runs| !runs.is_empty())?
        }
    };
    let same = theirs.binary_search_by_key(&run.record.rep, |theirs| theirs.record.rep);
    theirs.get(same.unwrap_or(0))
}

fn failures(record: &RunRecord) -> Vec<FailedCheck> {
    let grade = &record.score.grade;
    let evidence = |check: &Check| {
        let given =
            grade.judged.as_ref()?.answers.iter().find(|given| given.counts && given.check.id == check.id)?;
        Some(given.opinion.evidence.as_str())
    };
    let failure = |check: &Check| FailedCheck {
        id: format::name(&check.id),
        result: delivery::check_cell(check, record),
        tests: if check.tests == [check.id.as_str()] {
            String::new()
        } else {
            format::name(&format::list(&check.tests, 3))
        },
        message: check.message.as_deref().or_else(|| evidence(check)).map(clean),
    };
    grade
        .requirements
        .iter()
        .chain(&grade.probes)
        .filter(|check| !delivery::has_passed(check))
        .map(failure)
        .collect()
}

/// Empty for a run of one stage, whose figures say it all.
fn progress(run: &Run) -> Table {
    let score = &run.record.score;
    let table =
        Table::new("What each stage delivered", ["After", "Spent so far", "Requirements passed", "The work"]);
    let Some(tally) = score.grade.hidden.filter(|_| score.progress.len() > 1) else { return table };
    table.rows(score.progress.iter().map(|end| {
        let passed = end
            .passed
            .map_or(Cell::muted("not graded"), |passed| Cell::new(format!("{passed} of {}", tally.total)));
        let passed = if end.broke { passed.tone(Tone::Bad).detail("broke what worked") } else { passed };
        vec![
            Cell { link: calls_of(&end.stage, run), ..Cell::new(&end.stage) },
            Cell::known(end.usd.map(Usd::dollars).map(format::dollars)),
            passed.bar(end.passed.map(f64::from), tally.total.into()),
            if end.changed { Cell::new("changed") } else { Cell::new("unchanged").tone(Tone::Muted) },
        ]
    }))
}

fn about_stage(run: &Run, config: usize, stage: &str, analysis: &Analysis) -> String {
    let mut about = format!("This is the run {}.", format::name(&run.record.name));
    let median = analysis.configs.get(config).and_then(|config| config.stages.median_runs.get(stage));
    match median.filter(|median| median.run == run.index).map(|median| median.among) {
        None => {}
        Some(1) => about += " It is its config's only scored run that entered this stage.",
        Some(runs) => {
            about += &format!(
                " Of its config's {runs} runs that entered this stage, it had the median cost there."
            )
        }
    }
    about
}

fn about(run: &Run) -> String {
    let record = &run.record;
    let config = format::name(&record.config);
    let task = format::name(&record.task);
    let mut about =
        format!("Config {config}, task {task}, repetition {}, attempt {}.", record.rep, record.attempt);
    if run.imported.is_some() {
        about += " It was imported, so only its figures are known.";
    }
    if let Some(place) = &record.score.work {
        about += &format!(" Work found in: {} ({}).", format::name(&place.name), delivery::work_place(place));
    }
    if let Some(fork) = &record.stages.fork {
        about += &format!(" {}", forks::of_run(fork));
    }
    if record.stages.waited_s >= 1.0 {
        about += &format!(
            " Waits for the provider, not in its time: {}.",
            format::duration(record.stages.waited_s)
        );
    }
    about
}

fn stages(run: &Run, batch: &Batch) -> Table {
    let record = &run.record;
    let amounts = |usage: &Usage| {
        let write =
            |metric, value| figures::write_bounded(metric, value, record.stages.incomplete_requests > 0);
        [
            Cell::known(usage.usd.map(|usd| write(Metric::Usd, usd.dollars()))),
            Cell::new(write(Metric::Tokens, usage.tokens.total() as f64)),
            Cell::new(format::duration(usage.wall_s)),
        ]
    };
    let phase = |name: &str| Cell::muted(Phase::of(name, batch).label(batch));
    let ran = record.stages.stages.iter().map(|stage| {
        let counts = [stage.activity.requests, stage.activity.tool_calls].map(|n| Cell::new(n.to_string()));
        let name = Cell { link: calls_of(&stage.name, run), ..Cell::new(&stage.name) };
        [&[name][..], &amounts(&record.stages.without_start_up(stage)), &counts, &[phase(&stage.name)]]
            .concat()
    });
    let absent =
        |name: &String| [vec![Cell::new(name)], vec![Cell::muted("absent"); 5], vec![phase(name)]].concat();
    let columns = ["Stage", "Cost", "Tokens", "Time", "Requests", "Tool calls", "Phase"];
    let start_up = |usage: &Usage| {
        [&[Cell::new(START_UP)][..], &amounts(usage)[..2], &vec![Cell::default(); 4]].concat()
    };
    let rows = record.stages.start_up.values().map(start_up).chain(ran);
    let table = Table::new("Stages", columns).rows(rows.chain(record.stages.absent.iter().map(absent)));
    if record.stages.start_up.is_empty() { table } else { table.note(ABOUT_START_UP) }
}

fn subagents(run: &Run) -> Table {
    let rows = run.record.stages.subagents.iter().map(|subagent| {
        vec![
            described(&subagent.description),
            Cell::known(subagent.usage.usd.map(Usd::dollars).map(format::dollars)),
            Cell::new(format::name(&subagent.model)),
            Cell { link: calls_of(&subagent.stage, run), ..Cell::new(format::name(&subagent.stage)) },
            Cell::new(subagent.requests.to_string()),
        ]
    });
    Table::new("Subagents", ["Subagent", "Cost", "Model", "Stage", "Requests"]).rows(rows)
}

fn checks(record: &RunRecord) -> Table {
    let grade = &record.score.grade;
    let requirements = grade.requirements.iter().map(|check| (check, Cell::new(&check.id)));
    let probes = grade.probes.iter().map(|check| (check, Cell::new(&check.id).detail("bug probe")));
    let rows = requirements.chain(probes).map(|(check, name)| {
        vec![name, delivery::check_cell(check, record), Cell::new(format::list(&check.tests, 3))]
    });
    Table::new("Requirements and bug probes", ["Check", "Result", "Hidden tests"]).rows(rows)
}

/// A stretch of the run's clock that one stage held.
struct Span<'a> {
    stage: &'a str,
    start_s: f64,
    end_s: f64,
}

/// `None` without the ledger, which alone says when each stage ran.
fn timeline(run: &Run, ledger: &[LedgerLine], analysis: &Analysis) -> Option<Chart> {
    let (record, batch) = (&run.record, &analysis.data.batch);
    let spans = spans_of_requests(ledger, record);
    let end_s =
        spans.iter().map(|span| span.end_s).reduce(f64::max).filter(|&end| end > 0.0 && end.is_finite())?;
    let fills = Fills::by_stage(analysis);
    let segments = spans.iter().map(|span| BarSegment {
        start: span.start_s / end_s,
        length: (span.end_s - span.start_s) / end_s,
        fill: fills.of(span.stage, Phase::of(span.stage, batch)),
        label: format::name(span.stage),
        value: format::duration(span.end_s - span.start_s),
        link: calls_of(span.stage, run),
    });
    let order: Vec<_> = spans.iter().map(|span| format::name(span.stage)).collect();
    Some(Chart {
        name: "timeline".into(),
        title: "Timeline".into(),
        subtitle: "The clock stands still for the owner and for rate limits".into(),
        description: format!("In order: {}.", format::list(&order, 20)),
        legend: fills.legend(spans.iter().map(|span| (span.stage, Phase::of(span.stage, batch)))),
        plot: Plot::Bars(vec![Bar {
            label: "Start to finish".into(),
            total: format::duration(end_s),
            note: String::new(),
            segments: segments.collect(),
        }]),
    })
}

/// A stage holds the clock from its first request until another stage's.
fn spans_of_requests<'a>(ledger: &'a [LedgerLine], record: &RunRecord) -> Vec<Span<'a>> {
    let mut requests: Vec<_> = ledger.iter().filter(|line| line.actor == Actor::Agent).collect();
    requests.sort_by(|ours, theirs| ours.at_s.total_cmp(&theirs.at_s));
    requests.dedup_by_key(|request| &request.stage);
    let changes: Vec<_> = requests.iter().skip(1).map(|request| request.at_s.max(0.0)).collect();
    let end_s = changes.last().map_or(0.0, |&last| last).max(record.stages.total.wall_s);
    let starts = [0.0].into_iter().chain(changes.iter().copied());
    let ends = changes.iter().copied().chain([end_s]);
    let span =
        |(request, (start_s, end_s)): (&&'a LedgerLine, _)| Span { stage: &request.stage, start_s, end_s };
    requests.iter().zip(starts.zip(ends)).map(span).collect()
}

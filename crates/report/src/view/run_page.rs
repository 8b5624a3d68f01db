//! One run in full.

use std::path::Path;

use flow_bench_protocol::batch::Batch;
use flow_bench_protocol::ledger::LedgerLine;
use flow_bench_protocol::record::{ConversationTurn, OwnerAction, RunRecord};
use flow_bench_protocol::usage::Usage;

use super::chart::{Bar, Chart, Plot, Segment};
use super::flow::{charts, delivery, treatment};
use super::page::RunPages;
use super::page::{Message, RunPage};
use super::table::{Cell, Table};
use super::{figures, runs, selection};
use crate::analysis::Analysis;
use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::stages::Phase;
use crate::evidence::{self, Evidence};
use crate::format;

/// Reads the files of the runs that the report lists. `out` is the folder that the page is for.
pub fn all(analysis: &Analysis, out: &Path) -> RunPages {
    let data = &analysis.data;
    let listed = runs::listed(data);
    let allowance = evidence::allowance(listed.len());
    let page = |run: &Run| {
        let evidence = match run.imported {
            Some(_) => Evidence::default(),
            None => Evidence::load(&data.sources[run.source], &run.folder, allowance),
        };
        (run.index, page(run, analysis, evidence))
    };
    // A link is relative, and so leads to a run's files only from its own batch's folder.
    let is_out: Vec<_> =
        data.sources.iter().map(|source| source.canonicalize().ok() == out.canonicalize().ok()).collect();
    let folder = |run: &Run| {
        (is_out[run.source] && evidence::has_folder(out, &run.folder)).then(|| run.folder.clone())
    };
    RunPages {
        pages: listed.into_iter().map(page).collect(),
        folders: data.runs.iter().map(folder).collect(),
        allowance,
    }
}

fn page(run: &Run, analysis: &Analysis, evidence: Evidence) -> RunPage {
    let record = &run.record;
    let batch = &analysis.data.batch;
    let config = analysis.data.configs.iter().position(|id| *id == record.config).unwrap_or_default();
    let values = analysis.metrics().listed.iter().map(|&metric| (metric.label(), runs::value(run, metric)));
    let notes = runs::notes(record).into_iter();
    let notes = notes.chain(treatment::conflicts(run).into_iter().map(|found| (found.kind, found.what)));
    let notes = notes.map(|(kind, detail)| vec![Cell::new(kind), Cell::new(detail)]);
    let mut tables = vec![
        selection::loads::of_run(record),
        stages(record, batch),
        checks(record),
        Table::new("Notes", ["Kind", "Detail"]).rows(notes),
    ];
    tables.retain(|table| !table.rows.is_empty());
    RunPage {
        run: run.index,
        config,
        name: format::name(&record.name),
        about: about(record),
        figures: [("Outcome", runs::outcome(record))].into_iter().chain(values).collect(),
        timeline: timeline(record, &evidence, batch),
        tables,
        conversation: evidence.conversation.content.iter().flat_map(messages).collect(),
        evidence,
    }
}

fn about(record: &RunRecord) -> String {
    let config = format::name(&record.config);
    let task = format::name(&record.task);
    let mut about =
        format!("Config {config}, task {task}, repetition {}, attempt {}.", record.rep, record.attempt);
    if let Some(place) = &record.score.work {
        about += &format!(" Work found in: {} ({}).", format::name(&place.name), delivery::work_place(place));
    }
    if record.stages.waited_s >= 1.0 {
        about += &format!(
            " Waits for the provider, not in its time: {}.",
            format::duration(record.stages.waited_s)
        );
    }
    about
}

fn stages(record: &RunRecord, batch: &Batch) -> Table {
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
        [&[Cell::new(&stage.name)][..], &amounts(&stage.usage), &counts, &[phase(&stage.name)]].concat()
    });
    let absent =
        |name: &String| [vec![Cell::new(name)], vec![Cell::muted("absent"); 5], vec![phase(name)]].concat();
    let columns = ["Stage", "Cost", "Tokens", "Time", "Requests", "Tool calls", "Phase"];
    Table::new("Stages", columns).rows(ran.chain(record.stages.absent.iter().map(absent)))
}

fn checks(record: &RunRecord) -> Table {
    let grade = &record.score.grade;
    let rows = grade.requirements.iter().chain(&grade.probes).map(|check| {
        vec![Cell::new(&check.id), delivery::check_cell(check), Cell::new(format::list(&check.tests, 3))]
    });
    Table::new("Requirements and bug probes", ["Check", "Result", "Hidden tests"]).rows(rows)
}

/// A stretch of the run's clock that one stage held.
struct Span<'a> {
    stage: &'a str,
    start_s: f64,
    end_s: f64,
}

fn timeline(record: &RunRecord, evidence: &Evidence, batch: &Batch) -> Option<Chart> {
    let has_ledger = !evidence.ledger.is_partial && !evidence.ledger.content.is_empty();
    let (spans, subtitle) = if has_ledger {
        (
            spans_of_requests(&evidence.ledger.content, record),
            "The clock stands still for the owner and for rate limits",
        )
    } else {
        (
            spans_end_to_end(record),
            "Each stage's total, in order of first use; the requests' times are not at hand",
        )
    };
    let end_s =
        spans.iter().map(|span| span.end_s).reduce(f64::max).filter(|&end| end > 0.0 && end.is_finite())?;
    let segments = spans.iter().map(|span| Segment {
        start: span.start_s / end_s,
        length: (span.end_s - span.start_s) / end_s,
        fill: charts::fill(Phase::of(span.stage, batch), batch),
        label: format::name(span.stage),
        value: format::duration(span.end_s - span.start_s),
    });
    let order: Vec<_> = spans.iter().map(|span| format::name(span.stage)).collect();
    Some(Chart {
        name: String::new(),
        title: "Timeline".into(),
        subtitle: subtitle.into(),
        description: format!("In order: {}.", format::list(&order, 20)),
        legend: charts::legend(spans.iter().map(|span| Phase::of(span.stage, batch)), batch),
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
    let mut requests: Vec<_> = ledger.iter().collect();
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

fn spans_end_to_end(record: &RunRecord) -> Vec<Span<'_>> {
    let mut clock = 0.0;
    let spans = record.stages.stages.iter().map(|stage| {
        let start_s = clock;
        clock += stage.usage.wall_s.max(0.0);
        Span { stage: &stage.name, start_s, end_s: clock }
    });
    spans.collect()
}

/// The owner's reply is the next turn's prompt, so it is not repeated with its decision.
fn messages(turn: &ConversationTurn) -> [Message; 2] {
    let mut notes = Vec::new();
    let names =
        |names: &[String]| format::list(&names.iter().map(|n| format::name(n)).collect::<Vec<_>>(), 10);
    if !turn.documents.is_empty() {
        notes.push(format!("Documents shown to the owner: {}.", names(&turn.documents)));
    }
    if let Some(decision) = &turn.verdict {
        let action = match decision.action {
            OwnerAction::Answer => "answered",
            OwnerAction::Choose => "chose from a menu",
            OwnerAction::Approve => "approved",
            OwnerAction::Continue => "said to go on",
            OwnerAction::WrapUp => "wrapped the interview up",
            OwnerAction::Done => "took the step as done",
        };
        let told = if decision.told.is_empty() {
            String::new()
        } else {
            format!(", telling {}", names(&decision.told))
        };
        notes.push(format!("The owner {action}{told}."));
    }
    let typed = format!("Typed to the agent: turn {}, step {}", turn.turn, turn.step);
    [
        Message { from_agent: false, heading: typed, text: turn.prompt.clone(), note: String::new() },
        Message {
            from_agent: true,
            heading: "Agent".into(),
            text: turn.message.clone(),
            note: notes.join(" "),
        },
    ]
}

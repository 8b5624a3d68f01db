//! The runs behind the figures, and what there is to say about each.

use std::hash::Hash;

use flow_bench_base::text::{clip, count};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{Breakage, FlagKind, Outcome};
use flow_bench_protocol::stored::stages::Stages;
use flow_bench_protocol::stored::usage::Usd;
use indexmap::{IndexMap, IndexSet};

use super::page::Section;
use super::table::{Cell, Link, Table, Tone};
use super::{figures, judged};
use crate::analysis::dataset::{Dataset, Run};
use crate::analysis::metric::{Metric, MetricSet};
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;

const MOST_CONFIGS: usize = 4;
const MOST_TEST_NAMES: usize = 10;
const TEST_NAME_CHARS: usize = 50;

pub fn section(analysis: &Analysis) -> Section {
    let configs = analysis.configs.iter().enumerate();
    let mut tables: Vec<_> =
        configs.map(|(place, config)| of_config(&analysis.data, place, config)).collect();
    tables.push(notes_table(&analysis.data));
    let intro = if analysis.data.batch.imported.is_some() {
        "One for each row of the imported table."
    } else {
        "A run's page has its conversation, its calls, its bill and its diff."
    };
    Section::new("runs", "Every run", intro, tables)
}

fn of_config(data: &Dataset, place: usize, config: &ConfigFigures) -> Table {
    let metrics = MetricSet::of(data.kind()).listed;
    let recorded = data.runs_of(&config.id).iter().map(|run| {
        let values = metrics.iter().map(|&metric| value(run, metric));
        [Cell::run(run), outcome(&run.record)].into_iter().chain(values).collect()
    });
    let missing = data.missing.iter().filter(|run| run.config == config.id);
    let missing = missing.map(|run| {
        [vec![Cell::new(&run.name), Cell::muted("missing")], vec![Cell::default(); metrics.len()]].concat()
    });
    let columns = ["Run", "Outcome"].into_iter().chain(metrics.iter().map(|metric| metric.label()));
    let mut table = Table::new(&figures::titled(config), columns).rows(recorded.chain(missing));
    table.target = Some(Link::Config(place));
    table
}

pub fn outcome(record: &RunRecord) -> Cell {
    let cell = Cell::new(record.outcome.to_string());
    match record.outcome {
        Outcome::Completed => cell,
        Outcome::Capped => record.score.cap.iter().map(|cap| format!("by {cap}")).fold(cell, Cell::detail),
        Outcome::Failed => cell.tone(Tone::Bad).detail("scored as it stood"),
        Outcome::Ungraded | Outcome::Invalid | Outcome::Infrastructure | Outcome::Cancelled => {
            cell.tone(Tone::Bad).detail("not counted")
        }
    }
}

/// One run's value. A run that was not scored still shows what it used.
pub fn value(run: &Run, metric: Metric) -> Cell {
    let record = &run.record;
    match (metric.of(run), record.score.grade.hidden) {
        (None, _) if !record.outcome.is_scored() && !metric.is_metered() => Cell::muted("not scored"),
        (None, _) => match run.imported.and_then(|imported| imported.score) {
            Some(score) if metric == Metric::Hidden => Cell::new(format::percent(score)),
            _ => Cell::known(None),
        },
        (Some(_), Some(tally)) if metric == Metric::Hidden => {
            let cell = Cell::new(format!("{} of {}", tally.passed, tally.total));
            let cell = judged::mark_of(record, None).into_iter().fold(cell, Cell::detail);
            let cell = match run.unsure_answers() {
                0 => cell,
                unsure => cell.detail(format!("and {unsure} unsure")),
            };
            match record.score.breakage() {
                Some(_) => cell.tone(Tone::Bad).detail("scores 0: it broke what worked"),
                None => cell,
            }
        }
        (Some(green), _) if matches!(metric, Metric::Suite | Metric::Typecheck | Metric::Pass) => {
            if green > 0.0 { Cell::new("yes") } else { Cell::new("no").tone(Tone::Bad) }
        }
        (Some(value), _) => Cell::new(figures::write_bounded(metric, value, run.has_inexact_cost())),
    }
}

/// Why a run failed or was not scored, its flags and the caveats on its figures: a kind and a detail for each.
pub fn notes(record: &RunRecord) -> Vec<(&'static str, String)> {
    let score = &record.score;
    let stages = &record.stages;
    let ending = if record.outcome.is_scored() { "Failed" } else { "Not scored" };
    let reason = score.reason.iter().map(|reason| (ending, reason.clone()));
    let resumed = stages.resumed.iter().map(|resumed| {
        let rebuilt = count(resumed.rebuilt_requests as usize, "request");
        let cold_cache = format::dollars(resumed.cold_cache_usd.dollars());
        (
            "Resumed",
            format!("{rebuilt} rebuilt for free; caching again cost {cold_cache}, which is in no figure"),
        )
    });
    let problems = record.treatment.problems.iter().filter(|&problem| Some(problem) != score.reason.as_ref());
    let collapses = stages.cache_collapses.iter().map(|collapse| {
        let lost = format::whole(collapse.lost_tokens as f64);
        ("Cache collapse", format!("{lost} tokens were cached again in turn {}", collapse.turn))
    });
    reason
        .chain(score.breakage().map(|broken| ("Broke what worked", what_broke(&[broken], MOST_TEST_NAMES))))
        .chain(problems.map(|problem| ("Treatment", problem.clone())))
        .chain(score.flags.iter().map(|flag| (flag_label(flag.kind), flag.detail.clone())))
        .chain(stages.caveats.iter().map(|caveat| ("Metering", caveat.clone())))
        .chain(collapses)
        .chain(resumed)
        .chain(provider_added(stages).map(|added| ("Provider", added)))
        .collect()
}

/// `None` on a calm day.
pub fn provider_added(stages: &Stages) -> Option<String> {
    let spend = &stages.provider;
    // A resumed run's cold cache may be the break's doing, and has a note of its own. A fork's is expected.
    let has_waited = spend.cold_cache_usd > Usd::ZERO && stages.resumed.is_none() && stages.fork.is_none();
    (spend.broken_requests > 0 || has_waited).then(|| {
        format!(
            "Interruptions added {} for {} and {} for a cold cache, which is in no figure",
            format::dollars(spend.broken_usd.dollars()),
            count(spend.broken_requests as usize, "broken response"),
            format::dollars(spend.cold_cache_usd.dollars()),
        )
    })
}

/// Such as `up to 61 of the repo's tests (such as “adds”) and the type check`.
pub fn what_broke(breakages: &[Breakage], most_names: usize) -> String {
    let mut parts = Vec::new();
    let most = breakages.iter().map(|broken| broken.tests).max().unwrap_or(0);
    if most > 0 {
        let up_to = if breakages.iter().all(|broken| broken.tests == most) { "" } else { "up to " };
        let named: IndexSet<_> = breakages.iter().flat_map(|broken| &broken.named).collect();
        let quote = |name: &&String| format!("“{}”", format::one_line(&clip(name, TEST_NAME_CHARS)));
        let named: Vec<_> = named.iter().take(most_names).map(quote).collect();
        let such_as = if named.is_empty() {
            String::new()
        } else {
            format!(" (such as {})", format::list(&named, most_names))
        };
        parts.push(format!("{up_to}{most} of the repo's tests{such_as}"));
    }
    if breakages.iter().any(|broken| broken.typecheck) {
        parts.push("the type check".into());
    }
    if parts.is_empty() {
        parts.push("the repo's tests".into());
    }
    parts.join(" and ")
}

fn flag_label(kind: FlagKind) -> &'static str {
    match kind {
        FlagKind::FlowNotFollowed => "Flow not followed",
        FlagKind::ReviewDidNotRun => "Review did not run",
        FlagKind::Lingered => "CLI lingered",
        FlagKind::BackgroundCommandKilled => "Background command ended",
        FlagKind::OutOfMemory => "Out of memory",
        FlagKind::GradingTimedOut => "Grading timed out",
        FlagKind::OriginalTestsFail => "Original tests fail",
        FlagKind::ResultsForged => "Test results forged",
        FlagKind::NoTestReport => "No test report",
        FlagKind::FlakyTest => "Flaky test",
        FlagKind::RequestRefused => "Request refused",
        FlagKind::ProviderRefused => "Provider refused a request",
        FlagKind::OwnerAllowanceSpent => "Owner's allowance spent",
        FlagKind::OutputCut => "Output cut",
        FlagKind::FileLeftOut => "File left out of the patch",
        FlagKind::DiskFull => "Disk full",
        FlagKind::SeveralCandidates => "Work in several places",
        FlagKind::TestConfigurationChanged => "Test configuration changed",
        FlagKind::GradingLimitReached => "Grading reached a limit",
        FlagKind::WentLiveEarly => "Went live early",
        FlagKind::TreatmentChanged => "Treatment changed",
        FlagKind::HookFailed => "A hook failed",
        FlagKind::ProgramMissing => "A pack's program was missing",
        FlagKind::ToolSearchRejected => "Tool search was rejected",
    }
}

fn notes_table(data: &Dataset) -> Table {
    let mut rows = Vec::new();
    for (place, config) in data.configs.iter().enumerate() {
        let runs = data.runs_of(config);
        let by_kind = runs_by(runs, |run| notes(&run.record).into_iter().map(|(kind, _)| kind));
        for (kind, with_kind) in by_kind {
            let of_kind = |run| notes(run).into_iter().filter(|note| note.0 == kind).map(|note| note.1);
            let details = runs_by(with_kind.iter().copied(), |run| of_kind(&run.record));
            let mut what = Cell::new(kind);
            for (detail, runs) in details.iter().take(3) {
                what = what.detail(format!("{}: {detail}", named(runs)));
            }
            let rate = Cell::new(format!("{} of {}", with_kind.len(), runs.len()));
            rows.push(vec![Cell::config(place, config), what, rate, Cell::runs(&with_kind)]);
        }
    }
    Table::new("Notes on runs", ["Config", "Note", "Rate", "Seen in"]).rows(rows)
}

/// The runs in which each key occurs, in order of first occurrence.
pub fn runs_by<'a, K: Hash + Eq, I: IntoIterator<Item = K>>(
    runs: impl IntoIterator<Item = &'a Run>,
    keys: impl Fn(&'a Run) -> I,
) -> IndexMap<K, Vec<&'a Run>> {
    let mut groups = IndexMap::<K, Vec<&Run>>::new();
    for run in runs {
        for key in keys(run) {
            let group = groups.entry(key).or_default();
            if group.last().is_none_or(|last| last.index != run.index) {
                group.push(run);
            }
        }
    }
    groups
}

/// The first few names, for a sentence.
pub fn named(runs: &[&Run]) -> String {
    let names: Vec<_> = runs.iter().map(|run| format::name(&run.record.name)).collect();
    format::list(&names, 3)
}

/// A sentence that leads from a summary's figures to their runs. `None` unless there is one task, since the runs of
/// several make no series.
pub fn behind_the_figures(analysis: &Analysis) -> Option<String> {
    if analysis.data.scored_tasks().len() != 1 {
        return None;
    }
    let span = |config: &ConfigFigures| {
        let name = |run: &Run| format::name(&run.record.name);
        match analysis.data.scored_runs_of(&config.id)[..] {
            [] => None,
            [only] => Some(name(only)),
            [first, .., last] => Some(format!("{} to {}", name(first), name(last))),
        }
    };
    let spans: Vec<_> = analysis.configs.iter().filter_map(span).collect();
    let (named, others) = spans.split_at(spans.len().min(MOST_CONFIGS));
    let mut named = named.to_vec();
    if !others.is_empty() {
        named.push(format!("those of {}", count(others.len(), "other config")));
    }
    Some(format!("The scored runs are {}.", format::list(&named, named.len())))
}

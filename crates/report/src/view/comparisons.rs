//! The comparisons with the baseline as tables, and what it would take to say more.

use std::collections::BTreeSet;

use flow_bench_base::text::count;
use flow_bench_verdict::comparison::{Conclusion, ToTell, Verdict, Withheld};
use flow_bench_verdict::stats::{Claim, Contrast, SMALLEST_SHARE_OF_CEILING};

use super::table::{Cell, Chip, Link, Table, Tone};
use super::{figures, judged};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;

const MOST_NAMES: usize = 3;
/// An interval whose ends are this many times apart tells a reader nothing.
const WIDEST_RATIOS: f64 = 1000.0;

pub fn claim_words(claim: Claim) -> &'static str {
    match claim {
        Claim::TheseTasks => "On these tasks",
        Claim::TasksLikeThese => "On tasks like these",
    }
}

/// Whether any comparison has enough tasks to speak of others.
pub fn has_both_claims(analysis: &Analysis) -> bool {
    let mut comparisons = analysis.configs.iter().flat_map(|config| &config.against_baseline);
    comparisons.any(|comparison| comparison.tasks_like_these.is_some())
}

pub fn label(metric: Metric, conclusion: &Conclusion) -> &'static str {
    match (conclusion.verdict, metric) {
        (Ok(verdict @ (Verdict::Better | Verdict::Worse)), Metric::Measure(measure)) => {
            if (verdict == Verdict::Better) == measure.is_better_lower() { "lower" } else { "higher" }
        }
        (Ok(Verdict::Better), Metric::Usd) => "cheaper",
        (Ok(Verdict::Worse), Metric::Usd) => "dearer",
        (Ok(Verdict::Better), Metric::Wall) => "faster",
        (Ok(Verdict::Worse), Metric::Wall) => "slower",
        (Ok(Verdict::Better), _) => "better",
        (Ok(Verdict::Worse), _) => "worse",
        (Ok(Verdict::CannotTell), _) => "cannot tell",
        (Err(Withheld::Rehearsal), _) => "no verdict",
        (Err(Withheld::Untested), _) => "untested",
        (Err(Withheld::MostlyCapped), _) => "not ranked: capped",
        (Err(Withheld::Unpriced), _) => "no verdict: unpriced",
        (Err(Withheld::LowerBound), _) => "no verdict: lower bound",
        (Err(Withheld::LostRuns), _) => "no verdict: lost runs",
        (Err(Withheld::UnknownMeasure), _) => "no verdict: unknown in some runs",
        (Err(Withheld::Unsure), _) => "no verdict: the judge was unsure",
        (Err(Withheld::NoData), _) => "no verdict: no data",
    }
}

/// A difference in requirements or in points, or a ratio.
pub fn size(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Hidden => format::signed(value),
        _ if metric.is_score() => format::points(value),
        _ => format::ratio(value),
    }
}

/// Such as `3.20× (1.80× to 5.69×)` or `+0.33 (-2.1 to +2.5)`.
pub fn contrast(metric: Metric, contrast: Contrast) -> String {
    let interval = match contrast.interval {
        Some([low, high]) if !metric.is_score() && high > WIDEST_RATIOS * low => {
            "too few runs to bound it".into()
        }
        Some(ends) => format::range(ends, |end| size(metric, end)),
        None => "no interval".into(),
    };
    format!("{} ({interval})", size(metric, contrast.value))
}

/// As [`contrast`], where a difference says that it is in points.
pub fn contrast_with_unit(metric: Metric, found: Contrast) -> String {
    let text = contrast(metric, found);
    if metric.is_score() { text.replacen(" (", " points (", 1) } else { text }
}

pub fn reason(withheld: Withheld) -> &'static str {
    match withheld {
        Withheld::Rehearsal => "this is a rehearsal",
        Withheld::Untested => "no run reached the change",
        Withheld::MostlyCapped => "most runs of a config were capped",
        Withheld::Unpriced => "some runs have no price",
        Withheld::LowerBound => "a cost that is only a lower bound could change it",
        Withheld::LostRuns => "the runs that have no score could change it",
        Withheld::UnknownMeasure => "the runs in which it is unknown could change it",
        Withheld::Unsure => "the checks that the judge could not decide could change it",
        Withheld::NoData => "there are no figures to compare",
    }
}

pub fn scope(analysis: &Analysis) -> String {
    let data = &analysis.data;
    let mut scope = runs_and_tasks(analysis);
    if data.scored_tasks().is_empty() {
        return scope + ".";
    }
    let configs = data.configs.iter().filter_map(|id| data.batch.lock.configs.get(id));
    let models: BTreeSet<_> = configs.map(|config| format::name(&config.model)).collect();
    if let Some(imported) = &data.batch.imported {
        scope += &format!(", imported from {}.", format::name(&format::without_folders(&imported.source)));
    } else if analysis.rehearsal {
        scope += ", with the scripted model.";
    } else {
        scope += &format!(", with {}.", format::list(&Vec::from_iter(models), MOST_NAMES));
    }
    if let Some(labels) = judged::labels(analysis) {
        scope += &format!(" A judge graded the checks, so they are {labels}.");
    }
    if analysis.rehearsal || !has_both_claims(analysis) {
        scope += " The figures say nothing about other tasks.";
    }
    scope
}

/// Such as `9 of 10 runs scored, on 1 task`.
pub fn runs_and_tasks(analysis: &Analysis) -> String {
    let data = &analysis.data;
    let scored: usize = analysis.configs.iter().map(|config| config.counts.scored()).sum();
    let planned = count(data.runs.len() + data.missing.len(), "run");
    let has_scores = analysis.configs.iter().any(|config| config.estimate(analysis.metrics().score).n > 0);
    let runs = if scored > 0 && !has_scores {
        format!("{planned} with no score")
    } else {
        format!("{scored} of {planned} scored")
    };
    match data.scored_tasks().len() {
        0 => runs,
        tasks => format!("{runs}, on {}", count(tasks, "task")),
    }
}

/// What a heading must add when the figures under it leave tasks out.
pub fn on_common_tasks(analysis: &Analysis) -> String {
    match analysis.common_tasks() {
        Some(tasks) => format!(" on the {} that every config has", count(tasks, "task")),
        None => String::new(),
    }
}

pub fn summary(analysis: &Analysis) -> Table {
    let questions = analysis.questions();
    let row = |config: &ConfigFigures| {
        let mut name = Cell::config(config.place, &config.id);
        if config.place == 0 && analysis.baseline().is_some() {
            name = name.detail("baseline");
        }
        let runs = Cell::new(figures::scored(&config.counts));
        let runs = figures::setbacks(&config.counts).into_iter().fold(runs, Cell::detail);
        let figures = questions.iter().map(|&metric| figure(config, metric).link(Link::Config(config.place)));
        [name, runs].into_iter().chain(figures).collect()
    };
    let mut note = format!("Means per run{}, with 95% intervals.", on_common_tasks(analysis));
    if let Some(baseline) = analysis.baseline()
        && !analysis.challengers().is_empty()
    {
        note += &format!(" Differences and ratios are against {}", format::name(&baseline.id));
        if analysis.pairs().any(|(_, baseline)| baseline.place > 0) {
            note += " or a fork's parent";
        }
        note += if has_both_claims(analysis) {
            ", for tasks like these. A ratio is the typical task's, unless the total moved the other way. "
        } else {
            ". "
        };
        note += &about_intervals(analysis);
    }
    let heading = |metric: &Metric| match analysis.judges.first().filter(|_| metric.is_score()) {
        Some((labels, _)) => format!("{} ({})", metric.label(), judged::mark(*labels)),
        None => metric.label().into(),
    };
    let columns = ["Config".into(), "Runs".into()].into_iter().chain(questions.iter().map(heading));
    Table::new("Comparison", columns).note(&note).rows(analysis.comparable().iter().map(row))
}

pub fn about_intervals(analysis: &Analysis) -> String {
    let looks = analysis.data.batch.looks.as_ref().map_or(1, |looks| looks.after.len());
    let mut text = match (analysis.decision.contenders, looks) {
        (1, 1) => String::new(),
        (1, looks) => format!("Their intervals are widened to hold at all {looks} looks."),
        (configs, 1) => format!("Their intervals are widened to hold for {configs} configs at once."),
        (configs, looks) => {
            format!("Their intervals are widened to hold for {configs} configs at all {looks} looks.")
        }
    };
    let earlier_looks =
        analysis.decision.contests.iter().flatten().map(|contest| contest.earlier_looks).max();
    if let Some(earlier_looks @ 1..) = earlier_looks {
        text += &format!(
            " Runs were added after an answer was known, so this is look {}, and its intervals are wider for that.",
            earlier_looks + 1
        );
        text = text.trim_start().into();
    }
    if analysis.rehearsal {
        text += " A rehearsal gets no verdicts.";
    }
    text
}

fn figure(config: &ConfigFigures, metric: Metric) -> Cell {
    let mut cell = figures::interval_cell(config, metric);
    // The heading gives the ratio of the total bills, so a reader must find that here too.
    let ratio = |found: &Conclusion| {
        chip(metric, found).contrast.and(found.contrast).map(|it| size(metric, it.value))
    };
    if let Some(cost) = config.comparison(metric).filter(|_| metric == Metric::Usd)
        && let Some(total) =
            ratio(&cost.these_tasks).filter(|total| Some(total) != ratio(cost.leading()).as_ref())
    {
        cell = cell.detail(format!("{total} in total"));
    }
    if metric.is_score() && config.usd_per_requirement.is_some() {
        cell = cell.detail(format!("{} per requirement", figures::usd_per_requirement(config).text));
    }
    let Some(comparison) = config.comparison(metric) else { return cell };
    if let Some(means) = comparison.means
        && comparison.tasks != config.sample(metric).tasks()
    {
        let [ours, theirs] = means.map(|mean| figures::write(metric, mean));
        cell =
            cell.detail(format!("compared on {}: {ours} against {theirs}", count(comparison.tasks, "task")));
    }
    let mut chip = chip(metric, comparison.leading());
    if metric.is_score() && comparison.leading().verdict == Ok(Verdict::CannotTell) && scores_alike(config) {
        chip.label = Some("about the same");
    }
    Cell { chip: Some(chip), ..cell }
}

/// Whether a gap in score that matters is ruled out, both ways.
fn scores_alike(config: &ConfigFigures) -> bool {
    let bounds = config.comparison(Metric::Score).and_then(|score| score.leading().bounds);
    bounds.is_some_and(|ends| ends.iter().all(|end| end.abs() < SMALLEST_SHARE_OF_CEILING))
}

pub fn chip(metric: Metric, conclusion: &Conclusion) -> Chip {
    Chip {
        label: match conclusion.verdict {
            Err(Withheld::Rehearsal) => None,
            _ => Some(label(metric, conclusion)),
        },
        tone: match conclusion.verdict {
            Ok(Verdict::Better) => Tone::Good,
            Ok(Verdict::Worse) => Tone::Bad,
            Ok(Verdict::CannotTell) => Tone::Plain,
            Err(_) => Tone::Muted,
        },
        // A narrow interval around no difference would read as harmless.
        contrast: conclusion
            .contrast
            .filter(|_| conclusion.verdict != Err(Withheld::Untested))
            .map(|found| contrast(metric, found)),
    }
}

/// The size of a gap as the text, with its verdict beside it.
pub fn conclusion_cell(metric: Metric, conclusion: &Conclusion) -> Cell {
    let mut chip = chip(metric, conclusion);
    let size = Cell::known(chip.contrast.take());
    Cell { chip: Some(chip), ..size }
}

/// Empty unless there are enough tasks for both.
pub fn two_claims(analysis: &Analysis) -> Table {
    let mut rows = Vec::new();
    for config in &analysis.configs {
        for metric in analysis.questions() {
            let Some(comparison) = config.comparison(metric) else { continue };
            let Some(tasks_like_these) = &comparison.tasks_like_these else { continue };
            let is_tested = comparison.these_tasks.verdict != Err(Withheld::Untested);
            if !analysis.rehearsal && is_tested && comparison.these_tasks.contrast.is_some() {
                rows.push(vec![
                    Cell::config(config.place, &config.id),
                    Cell::new(metric.label()),
                    conclusion_cell(metric, &comparison.these_tasks),
                    conclusion_cell(metric, tasks_like_these),
                ]);
            }
        }
    }
    let note = "The first says what more runs of the same tasks would show, and its ratio is the total bill's. The \
                second says what other tasks from the same source would show, and its ratio is the typical task's.";
    let columns = ["Config", "Metric", claim_words(Claim::TheseTasks), claim_words(Claim::TasksLikeThese)];
    Table::new("Two claims", columns).note(note).rows(rows)
}

fn gap(metric: Metric, plan: &ToTell) -> String {
    match metric {
        _ if metric.is_score() => format!("{:.0} points", plan.gap * 100.0),
        _ => format::ratio(plan.gap),
    }
}

/// For a selection batch, whose tasks are fixed.
pub fn to_tell(analysis: &Analysis) -> Table {
    let mut rows = Vec::new();
    for config in &analysis.configs {
        for metric in analysis.questions() {
            let Some(plan) = config.comparison(metric).and_then(|comparison| comparison.to_tell) else {
                continue;
            };
            rows.push(vec![
                Cell::config(config.place, &config.id),
                Cell::new(metric.label()),
                Cell::new(gap(metric, &plan)),
                Cell::new(plan.repeat.to_string()),
                Cell::new(format::whole(plan.more_runs as f64)),
                Cell::known(plan.more_usd.map(|usd| format!("about {}", format::rough_dollars(usd)))),
            ]);
        }
    }
    let columns = ["Config", "Metric", "To detect a gap of", "Set --repeat to", "More runs", "More spend"];
    let mut table = Table::new("What it would take to tell", columns).note(
        "A rough plan for an 80% chance on these tasks, from the gap and the spread seen so far. It counts \
         runs of the config and of the baseline.",
    );
    let data = &analysis.data;
    if !data.is_imported() && !data.is_merged() && data.batch.derived.is_none() && data.batch.looks.is_none()
    {
        table = table.note("A higher --repeat with the same --out adds only the new runs.");
    }
    table.rows(rows)
}

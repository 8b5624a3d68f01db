//! The honest reading of a batch, as paragraphs that name the runs behind each number.

use flow_bench_verdict::comparison::Comparison;

use super::headline::{self, Sizes};
use super::treatment;
use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::Finding;
use crate::view::runs::{named, run_names, runs_by};
use crate::view::{comparisons, figures};

/// `answer` is the heading, and what stands under it.
pub fn all(
    analysis: &Analysis,
    answer: &[String],
    details: &[String],
    scope: &str,
    caveats: &[String],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |priority: u8, text: String| findings.push(Finding { priority, text });
    let scored = || analysis.comparable().iter().filter(|config| config.counts.scored() > 0);
    for (place, sentence) in answer.iter().enumerate() {
        add(u8::from(place > 0), sentence.clone());
    }
    add(0, headline::sentences(analysis, Sizes::LeftOut).join(" "));
    for (place, detail) in details.iter().enumerate() {
        add(if place < 2 { 1 } else { 3 }, detail.clone());
    }
    add(0, scope.into());
    if analysis.rehearsal {
        for config in scored() {
            add(2, proven(analysis, config));
        }
        add(0, "Not shown: how a real model behaves, or what any pack costs or delivers.".into());
    } else {
        for config in scored() {
            add(2, measured(analysis, config));
        }
    }
    for config in scored().filter(|config| treatment::is_stacked(analysis, &config.id)) {
        add(4, stacking(analysis, config));
    }
    for (place, caveat) in caveats.iter().filter(|caveat| !answer.contains(caveat)).enumerate() {
        add(if place < 2 { 1 } else { 3 }, caveat.clone());
    }
    findings
}

fn measured(analysis: &Analysis, config: &ConfigFigures) -> String {
    let figure = |metric: Metric, words: &str| {
        let mean = figures::mean(config, metric).unwrap_or(format::UNKNOWN.into());
        let Some(conclusion) = config.comparison(metric).map(Comparison::leading) else {
            return format!("{words} {mean}");
        };
        let label = comparisons::label(metric, conclusion);
        match conclusion.contrast {
            Some(ratio) if metric == Metric::Usd => {
                format!("{words} {mean} ({}, {label})", format::ratio(ratio.value))
            }
            _ => format!("{words} {mean} ({label})"),
        }
    };
    let mut runs = analysis.data.scored_runs_of(&config.id);
    runs.retain(|run| config.tasks.contains_key(&run.task));
    let mut text = format!(
        "{} ({}): {}, {}, {}",
        format::name(&config.id),
        run_names(&runs),
        figure(analysis.quality, "on average passed"),
        figure(Metric::Usd, "cost"),
        figure(Metric::Wall, "time"),
    );
    if let Some(replies) = config.estimate(Metric::Replies).mean.filter(|&replies| replies > 0.0) {
        text += &format!(", replies {}", format::number(replies));
    }
    let costs = config.stages.stages.iter().filter_map(|(name, _, part)| Some((name, part.mean.usd?)));
    match costs.max_by(|ours, theirs| ours.1.total_cmp(&theirs.1)) {
        Some((stage, usd)) if config.stages.stages.len() > 1 => {
            let usd = figures::write_bounded(Metric::Usd, usd, config.counts.lower_bound > 0);
            format!("{text}. Dearest stage: {}, {usd}.", format::name(stage))
        }
        _ => text + ".",
    }
}

/// What a rehearsal's records show about the harness.
fn proven(analysis: &Analysis, config: &ConfigFigures) -> String {
    let runs = analysis.data.scored_runs_of(&config.id);
    let in_all = |holds: &dyn Fn(&Run) -> bool| runs.iter().all(|run| holds(run));
    let proofs = [
        ("no added skill was on offer", in_all(&|run| run.record.treatment.offered.is_empty())),
        ("its skills were on offer", in_all(&|run| !run.record.treatment.offered.is_empty())),
        (
            "hook text reached the model",
            in_all(&|run| run.record.treatment.hooks.iter().any(|h| h.delivered)),
        ),
        ("commands resolved", in_all(&|run| !run.record.treatment.commands.is_empty())),
        ("the owner replied", in_all(&|run| run.record.score.owner.replies > 0)),
        ("requests were metered by stage", in_all(&|run| !run.record.stages.stages.is_empty())),
        ("the work was graded", in_all(&|run| run.record.score.grade.hidden.is_some())),
    ];
    let proofs: Vec<_> = proofs.into_iter().filter(|&(_, holds)| holds).map(|(proof, _)| proof).collect();
    let proofs =
        if proofs.is_empty() { "the runs ended".into() } else { format::list(&proofs, proofs.len()) };
    format!("Proven for {} ({}): {proofs}.", format::name(&config.id), run_names(&runs))
}

fn stacking(analysis: &Analysis, config: &ConfigFigures) -> String {
    let runs = analysis.data.scored_runs_of(&config.id);
    let kinds = runs_by(runs.iter().copied(), |run| treatment::conflicts(run).into_iter().map(|c| c.kind));
    let seen = kinds.iter().map(|(kind, runs)| format!("{} ({})", kind.to_lowercase(), named(runs)));
    let seen = if kinds.is_empty() { vec![format!("none seen ({})", named(&runs))] } else { seen.collect() };
    format!("Stacking conflicts in {}: {}.", format::name(&config.id), seen.join("; "))
}

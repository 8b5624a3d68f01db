//! The honest reading of a batch, as a person would sum it up: the answer, the evidence, and its limits.

use flow_bench_verdict::comparison::{Conclusion, Verdict};
use flow_bench_verdict::contest::Contest;

use super::{headline, progress, treatment};
use crate::analysis::dataset::Run;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::page::{Finding, NextStep};
use crate::view::runs::{behind_the_figures, runs_by};
use crate::view::{comparisons, figures, worth};

const MOST_NAMES: usize = 4;

pub fn all(
    analysis: &Analysis,
    choice: Option<&str>,
    alerts: &[String],
    advice: Option<&NextStep>,
    scope: &str,
    caveats: &[String],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |priority: u8, text: String| findings.push(Finding { priority, text });
    let scored = || analysis.comparable().iter().filter(|config| config.counts.scored() > 0);
    add(0, choice.or(headline::why_nothing_is_compared(analysis)).unwrap_or_default().into());
    if let Some(step) = advice {
        add(1, step.text.clone());
    }
    alerts.iter().for_each(|alert| add(1, alert.clone()));
    let rule = worth::about_rule(analysis).map(|rule| format!(" {rule}")).unwrap_or_default();
    add(0, format!("The batch has {scope}{rule}"));
    if analysis.rehearsal {
        let shown = what_the_rehearsal_showed(analysis);
        if !shown.is_empty() {
            add(2, shown.join(" "));
        }
        add(0, "It does not show how a real model behaves, or what any pack costs or delivers.".into());
    } else {
        scored().for_each(|config| add(2, measured(analysis, config)));
    }
    if let Some(idle) = progress::dearest_idle_stage(analysis) {
        add(3, idle);
    }
    for config in scored().filter(|config| treatment::is_stacked(analysis, &config.id)) {
        add(4, stacking(analysis, config));
    }
    if let Some(saving) = worth::saving(analysis) {
        add(4, saving);
    }
    for (place, caveat) in caveats.iter().filter(|caveat| !alerts.contains(caveat)).enumerate() {
        add(if place < 2 { 1 } else { 3 }, caveat.clone());
    }
    if let Some(runs) = behind_the_figures(analysis) {
        add(4, runs);
    }
    findings
}

fn measured(analysis: &Analysis, config: &ConfigFigures) -> String {
    let delivered = match figures::mean(config, analysis.quality) {
        Some(mean) if analysis.quality == Metric::Hidden => format!("passed {mean} requirements"),
        Some(mean) => format!("scored {mean}"),
        None => "has no score".into(),
    };
    let cost =
        figures::mean(config, Metric::Usd).map_or("at an unknown cost".into(), |usd| format!("for {usd}"));
    let mut text = format!("A mean run of {} {delivered} {cost}.", format::name(&config.id));
    let Some((contest, baseline)) = analysis.decision.contest(config.place).zip(analysis.baseline_of(config))
    else {
        return text;
    };
    let gaps = match config.counts.is_mostly_capped() {
        true => headline::observed(&analysis.configs[config.place], baseline)
            .map(|gaps| gaps + " It is not ranked."),
        // The answer has already said that its change went untested.
        false if contest.is_untested() => None,
        false => how_sure(contest, baseline),
    };
    text.extend(gaps.map(|gaps| format!(" {gaps}")));
    text
}

/// Each gap as the range that its verdict goes by.
fn how_sure(contest: &Contest, baseline: &ConfigFigures) -> Option<String> {
    let score = contest.comparison(Metric::Score)?;
    let claim = score.leading_claim();
    let mut text = format!(
        "{}, {}",
        comparisons::claim_words(claim),
        score_clause(score.leading(), &format::name(&baseline.id))
    );
    let cost = contest.comparison(Metric::Usd).and_then(|cost| cost.on(claim));
    text.extend(cost.and_then(cost_clause).map(|clause| format!(", and {clause}")));
    Some(text + ".")
}

fn score_clause(found: &Conclusion, baseline: &str) -> String {
    let points = |share: f64| format!("{:.1}", share.abs() * 100.0);
    match (found.verdict, found.bounds) {
        (Err(why), _) => format!("its score is not ranked, since {}", comparisons::reason(why)),
        (Ok(Verdict::Better), Some(ends)) => {
            format!("it scores {} points higher than {baseline}", format::range(ends, points))
        }
        (Ok(Verdict::Worse), Some([low, high])) => {
            format!("it scores {} points lower than {baseline}", format::range([high, low], points))
        }
        (Ok(Verdict::CannotTell), Some([low, high])) if low <= 0.0 && high >= 0.0 => {
            format!("it may score from {} points below {baseline} to {} above", points(low), points(high))
        }
        (Ok(_), _) => format!("its score cannot be told from that of {baseline}"),
    }
}

fn cost_clause(found: &Conclusion) -> Option<String> {
    let ends = found.bounds.filter(|[low, high]| found.verdict.is_ok() && *low > 0.0 && high.is_finite())?;
    Some(format!("it costs {} as much", format::range(ends, format::ratio)))
}

/// What a rehearsal's records show about the harness, each with the configs in all of whose runs it held.
fn what_the_rehearsal_showed(analysis: &Analysis) -> Vec<String> {
    type Holds = fn(&Run) -> bool;
    let proofs: [(&str, Holds); 7] = [
        ("Requests were metered by stage", |run| !run.record.stages.stages.is_empty()),
        ("The work was graded", |run| run.record.score.grade.hidden.is_some()),
        ("No added skill was on offer", |run| run.record.treatment.offered.is_empty()),
        ("The pack's skills were on offer", |run| !run.record.treatment.offered.is_empty()),
        ("A hook's text reached the model", |run| {
            run.record.treatment.hooks.iter().any(|hook| hook.delivered)
        }),
        ("The commands resolved", |run| !run.record.treatment.commands.is_empty()),
        ("The owner replied", |run| run.record.score.owner.replies > 0),
    ];
    let configs: Vec<_> = analysis.configs.iter().filter(|config| config.counts.scored() > 0).collect();
    let mut sentences = Vec::new();
    for (proof, holds) in proofs {
        let with_it =
            configs.iter().filter(|config| analysis.data.scored_runs_of(&config.id).into_iter().all(holds));
        let names: Vec<_> = with_it.map(|config| format::name(&config.id)).collect();
        match names.len() {
            0 => {}
            all if all == configs.len() => sentences.push(format!("{proof} in every scored run.")),
            _ => sentences.push(format!("{proof} in {}.", format::list(&names, MOST_NAMES))),
        }
    }
    sentences
}

fn stacking(analysis: &Analysis, config: &ConfigFigures) -> String {
    let runs = analysis.data.scored_runs_of(&config.id);
    let kinds = runs_by(runs.iter().copied(), |run| treatment::conflicts(run).into_iter().map(|c| c.kind));
    let kinds: Vec<_> = kinds.keys().map(|kind| format!("“{}”", kind.to_lowercase())).collect();
    let config = format::name(&config.id);
    match kinds.len() {
        0 => format!("No conflict was seen between the packs that {config} stacks."),
        all => format!(
            "The packs that {config} stacks conflicted: results.md lists {}.",
            format::list(&kinds, all)
        ),
    }
}

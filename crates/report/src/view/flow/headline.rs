//! The answer in a few sentences, and what was observed. The tables have the rest.

use std::collections::BTreeMap;

use flow_bench_base::text::count;
use flow_bench_verdict::choice::{Choice, Lack};
use flow_bench_verdict::comparison::{Conclusion, Verdict, Withheld};
use flow_bench_verdict::stats::Claim;

use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::{comparisons, worth};

/// The configs that get a sentence of their own on what was observed.
const MOST_OBSERVED: usize = 12;
const MOST_NAMES: usize = 20;

/// Whether each config is worth it or, without a rule, how it compares in cost and quality.
pub fn sentences(analysis: &Analysis) -> Vec<String> {
    if let Some(why) = why_nothing_is_compared(analysis) {
        return vec![why.into()];
    }
    match analysis.data.batch.worth {
        Some(_) => worth::headline(analysis, MOST_NAMES),
        None => cost_and_quality(analysis),
    }
}

/// Each by the claim that leads.
fn cost_and_quality(analysis: &Analysis) -> Vec<String> {
    let mut sentences = Vec::new();
    for metric in [Metric::Usd, analysis.quality] {
        for claim in [Claim::TasksLikeThese, Claim::TheseTasks] {
            let leads = |config: &&ConfigFigures| {
                config.comparison(metric).is_some_and(|found| found.leading_claim() == claim)
            };
            let configs: Vec<_> = analysis.challengers().iter().filter(leads).collect();
            sentences.extend(by_baseline(analysis, &configs, metric, claim));
        }
    }
    sentences
}

/// The verdicts that hold on these tasks, where those on tasks like these differ.
pub fn narrower(analysis: &Analysis) -> Vec<String> {
    if why_nothing_is_compared(analysis).is_some() {
        return Vec::new();
    }
    let on = |metric: Metric| {
        let differs = |config: &&ConfigFigures| {
            config
                .comparison(metric)
                .is_some_and(|found| found.leading().verdict != found.these_tasks.verdict)
        };
        let configs: Vec<_> = analysis.challengers().iter().filter(differs).collect();
        by_baseline(analysis, &configs, metric, Claim::TheseTasks)
    };
    [Metric::Usd, analysis.quality].into_iter().flat_map(on).collect()
}

/// The rule, the verdicts that the headline leaves out, each config's gaps as they were observed, and the stops.
pub fn details(analysis: &Analysis) -> Vec<String> {
    let mut sentences = Vec::from_iter(worth::about_rule(analysis));
    if why_nothing_is_compared(analysis).is_none() {
        if analysis.data.batch.worth.is_some() {
            sentences.extend(cost_and_quality(analysis));
        }
        sentences.extend(narrower(analysis));
        let mut pairs: Vec<_> = analysis.pairs().collect();
        // No other sentence gives the size of a gap that is not ranked.
        pairs.sort_by_key(|(config, _)| !config.counts.is_mostly_capped());
        sentences.extend(
            pairs.into_iter().take(MOST_OBSERVED).filter_map(|(config, baseline)| observed(config, baseline)),
        );
    }

    sentences.extend(analysis.decision.stopped.iter().map(worth::stop_sentence));
    sentences.extend(worth::saving(analysis));
    sentences
}

pub fn why_nothing_is_compared(analysis: &Analysis) -> Option<&'static str> {
    let Choice::NothingCompared(lack) = analysis.decision.choice else { return None };
    Some(match lack {
        Lack::NoScoredRun => "No run has been scored, so there is nothing to compare.",
        Lack::Rehearsal => "A rehearsal of the harness: no verdict on any pack.",
        Lack::OneConfig => "One config ran, so there is nothing to compare.",
        Lack::NoBaseline => "The batch has no runs of a baseline, so its configs are not compared.",
    })
}

struct Wording {
    question: &'static str,
    /// For one config, and for several.
    verbs: [&'static str; 2],
    worse: &'static str,
    better: &'static str,
    either: &'static str,
}

impl Wording {
    fn of(metric: Metric) -> Self {
        match metric {
            Metric::Usd => Self {
                question: "cost",
                verbs: ["costs", "cost"],
                worse: "more",
                better: "less",
                either: "more or less",
            },
            Metric::Hidden => Self {
                question: "quality",
                verbs: ["passes", "pass"],
                worse: "fewer requirements",
                better: "more requirements",
                either: "more or fewer requirements",
            },
            _ => Self {
                question: "quality",
                verbs: ["scores", "score"],
                worse: "lower",
                better: "higher",
                either: "higher or lower",
            },
        }
    }
}

/// A sentence for the configs that are compared with the baseline, and one for the forks of each other parent.
fn by_baseline(analysis: &Analysis, configs: &[&ConfigFigures], metric: Metric, claim: Claim) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &config in configs {
        groups.entry(config.baseline).or_default().push(config);
    }
    groups.values().filter_map(|configs| sentence(analysis, configs, metric, claim)).collect()
}

/// The configs have one baseline.
fn sentence(analysis: &Analysis, configs: &[&ConfigFigures], metric: Metric, claim: Claim) -> Option<String> {
    let baseline = format::name(&analysis.baseline_of(configs.first()?)?.id);
    let wording = Wording::of(metric);
    let conclusion =
        |config: &&ConfigFigures| Some((format::name(&config.id), *config.comparison(metric)?.on(claim)?));
    let mut found: Vec<_> = configs.iter().filter_map(conclusion).collect();
    // The largest gaps first, so that a shortened list does not hide them.
    found.sort_by(|(_, ours), (_, theirs)| distance(metric, theirs).total_cmp(&distance(metric, ours)));

    let mut clauses = Vec::new();
    for (verdict, how) in [
        (Verdict::Worse, wording.worse),
        (Verdict::Better, wording.better),
        (Verdict::CannotTell, wording.either),
    ] {
        let mut names = Vec::new();
        for (name, conclusion) in found.iter().filter(|(_, conclusion)| conclusion.verdict == Ok(verdict)) {
            names.push(match conclusion.contrast {
                Some(contrast) if verdict != Verdict::CannotTell => {
                    let unit = if metric == Metric::Score { " points" } else { "" };
                    format!("{name} ({}{unit})", comparisons::size(metric, contrast.value))
                }
                _ => name.clone(),
            });
        }
        if names.is_empty() {
            continue;
        }
        let subject = format::list(&names, MOST_NAMES);
        let verb = wording.verbs[usize::from(names.len() > 1)];
        clauses.push(match verdict {
            Verdict::CannotTell if clauses.is_empty() => {
                format!("cannot tell whether {subject} {verb} {how} than {baseline}")
            }
            Verdict::CannotTell => format!("cannot tell for {subject}"),
            Verdict::Better | Verdict::Worse => format!("{subject} {verb} {how} than {baseline}"),
        });
    }
    let withheld: Vec<_> =
        found.iter().filter_map(|(name, conclusion)| Some((name, conclusion.verdict.err()?))).collect();
    if let Some((_, first)) = withheld.first() {
        let mut clause = format!("no verdict on {}", wording.question);
        if withheld.len() < analysis.challengers().len() {
            let names: Vec<_> = withheld.iter().map(|(name, _)| name).collect();
            clause += &format!(" for {}", format::list(&names, MOST_NAMES));
        }
        if withheld.iter().all(|(_, reason)| reason == first) {
            clause += &format!(": {}", comparisons::reason(*first));
        }
        clauses.push(clause);
    }
    if clauses.is_empty() {
        return None;
    }

    let text = clauses.join("; ");
    let starts_with_name = found
        .iter()
        .any(|(_, conclusion)| matches!(conclusion.verdict, Ok(Verdict::Worse | Verdict::Better)));
    Some(if comparisons::has_both_claims(analysis) {
        format!("{}, {text}.", comparisons::claim_words(claim))
    } else if starts_with_name {
        format!("{text}.")
    } else {
        format::capitalised(&text) + "."
    })
}

/// From parity.
fn distance(metric: Metric, conclusion: &Conclusion) -> f64 {
    match conclusion.contrast {
        Some(contrast) if metric.is_score() => contrast.value.abs(),
        Some(contrast) => contrast.value.ln().abs(),
        None => 0.0,
    }
}

/// Such as `With pack, the bill rose by 13% and the score fell by 14.2 points.`
pub fn observed(config: &ConfigFigures, baseline: &ConfigFigures) -> Option<String> {
    let is_tested = |found: &Conclusion| found.verdict != Err(Withheld::Untested);
    let gap = |metric| Some(Some(config.comparison(metric)?.these_tasks).filter(is_tested)?.contrast?.value);
    let mut changes = Vec::new();
    if let Some(ratio) = gap(Metric::Usd) {
        changes.push(bill(ratio, config, baseline));
    }
    if let Some(difference) = gap(Metric::Score) {
        changes.push(match format::points(difference).split_at(1) {
            ("+", points) => format!("the score rose by {points} points"),
            ("-", points) => format!("the score fell by {points} points"),
            _ => "the score stayed the same".into(),
        });
    }
    if changes.is_empty() {
        return None;
    }
    let mut subject = format::name(&config.id);
    if baseline.place > 0 {
        subject += &format!(" in place of {}", format::name(&baseline.id));
    }
    if config.counts.is_mostly_capped() {
        subject += &format!(
            ", which hit a cap in {} of {}",
            config.counts.capped,
            count(config.counts.scored(), "run")
        );
    }
    Some(format!("With {subject}, {}.", changes.join(" and ")))
}

fn bill(ratio: f64, config: &ConfigFigures, baseline: &ConfigFigures) -> String {
    let times = format!("{} that of {}", format::ratio(ratio), format::name(&baseline.id));
    if config.counts.unpriced + baseline.counts.unpriced > 0 {
        return format!("the bill of the priced runs was {times}");
    }
    match (config.counts.understates_cost(), baseline.counts.understates_cost()) {
        (true, false) => format!("the bill was at least {times}"),
        (false, true) => format!("the bill was at most {times}"),
        (true, true) => format!("the bill as far as it is known was {times}"),
        (false, false) if ratio >= 2.0 => format!("the bill was {times}"),
        (false, false) if ratio > 1.0 => format!("the bill rose by {}", format::percent(ratio - 1.0)),
        (false, false) if ratio < 1.0 => format!("the bill fell by {}", format::percent(1.0 - ratio)),
        (false, false) => "the bill stayed the same".into(),
    }
}

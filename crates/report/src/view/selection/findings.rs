//! The answer in two sentences, and the honest reading behind it.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::selection::Selection;
use flow_bench_verdict::comparison::Verdict;
use indexmap::IndexMap;

use super::hints::{Pair, differ_by_a_hint, hint_pairs, pack_pairs};
use super::triggers;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::figures;
use crate::view::page::Finding;
use crate::view::runs::behind_the_figures;

pub fn headline(analysis: &Analysis, selection: &Selection) -> Vec<String> {
    if analysis.configs.iter().all(|config| config.estimate(Metric::F1).n == 0) {
        return vec!["No run has been scored, so there is nothing to compare.".into()];
    }
    if analysis.rehearsal {
        let notice = "A rehearsal of the harness: no verdict on any agent, hint or pack.".to_owned();
        let firing = triggers::sentences(analysis, selection).into_iter();
        return [notice]
            .into_iter()
            .chain(firing.map(|sentence| format!("As scripted: {sentence}")))
            .collect();
    }
    let mut headline = triggers::sentences(analysis, selection);
    if headline.is_empty() || !triggers::are_all(selection) {
        headline.push(scores(analysis));
    }
    headline.extend(hints(analysis));
    headline.extend(pack_pairs(analysis).into_iter().filter_map(packs));
    headline
}

fn packs((ours, twin): Pair<'_>) -> Option<String> {
    let [new, old] = [ours, twin].map(|config| format::name(&config.id));
    Some(match ours.comparison(Metric::F1)?.these_tasks.verdict.ok()? {
        Verdict::Better => format!("{new} is right more often than {old}."),
        Verdict::Worse => format!("{new} is right less often than {old}."),
        _ => format!("Cannot tell {new} from {old}."),
    })
}

/// By agent and in the suite's order, since agents are not tested against each other.
fn scores(analysis: &Analysis) -> String {
    let mut by_agent = IndexMap::<_, [f64; 2]>::new();
    for config in &analysis.configs {
        let agent = analysis.data.batch.lock.configs.get(&config.id).map(|config| config.agent);
        if let Some((agent, f1)) = agent.zip(config.estimate(Metric::F1).mean) {
            let [low, high] = by_agent.entry(agent).or_insert([f1; 2]);
            *low = low.min(f1);
            *high = high.max(f1);
        }
    }
    let ranges = by_agent.into_iter().map(|(agent, ends)| match ends.map(format::percent) {
        [low, high] if low == high => format!("{agent} {low}"),
        [low, high] => format!("{agent} {}–{high}", low.trim_end_matches('%')),
    });
    format!("Picking skills, by F1: {}.", ranges.collect::<Vec<_>>().join(", "))
}

fn hints(analysis: &Analysis) -> Option<String> {
    let pairs = hint_pairs(analysis).len();
    if pairs == 0 {
        return None;
    }
    let clause = |(verdict, words): (Verdict, &str)| {
        let has_it = |config: &ConfigFigures| {
            config.comparison(Metric::F1).is_some_and(|c| c.these_tasks.verdict == Ok(verdict))
        };
        let found = hint_pairs(analysis).into_iter().filter(|(hinted, _)| has_it(hinted));
        let names: Vec<_> = found.map(|(_, plain)| format::name(&plain.id)).collect();
        match names.len() {
            0 => None,
            all if all == pairs && all > 2 => Some(format!("{words} in each of the {all} pairs.")),
            _ => Some(format!("{words} {}.", format::list(&names, 4))),
        }
    };
    let kinds = [
        (Verdict::Better, "A hint helps"),
        (Verdict::Worse, "A hint hinders"),
        (Verdict::CannotTell, "Cannot tell whether a hint helps"),
    ];
    let clauses: Vec<_> = kinds.into_iter().filter_map(clause).collect();
    Some(if clauses.is_empty() { "No verdict on hints.".into() } else { clauses.join(" ") })
}

pub fn all(analysis: &Analysis, selection: &Selection, scope: &str, caveats: &[String]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |priority: u8, text: String| findings.push(Finding { priority, text });
    add(0, headline(analysis, selection).join(" "));
    add(0, format!("The batch has {scope}"));
    if analysis.rehearsal {
        add(2, what_the_rehearsal_showed(analysis));
        add(0, "It does not show which skills a real model picks, or whether a hint helps.".into());
    } else {
        for config in analysis.configs.iter().filter(|config| config.estimate(Metric::F1).n > 0) {
            add(2, measured(analysis, config));
        }
    }
    if !analysis.rehearsal
        && analysis
            .pairs()
            .any(|(hinted, _)| hinted.comparison(Metric::F1).is_some_and(|c| c.to_tell.is_some()))
    {
        add(1, "“Cannot tell” does not mean no effect; results.md says what telling would take.".into());
    }
    for (place, caveat) in caveats.iter().enumerate() {
        add(if place < 2 { 1 } else { 3 }, caveat.clone());
    }
    if let Some(runs) = behind_the_figures(analysis) {
        add(4, runs);
    }
    findings
}

fn measured(analysis: &Analysis, config: &ConfigFigures) -> String {
    let mean = |metric| figures::mean(config, metric).unwrap_or(format::UNKNOWN.into());
    let effect = config.comparison(Metric::F1).and_then(|comparison| {
        let twin = analysis.baseline_of(config)?;
        let cause = if differ_by_a_hint(analysis, (config, twin)) { "hint" } else { "pack" };
        let points = format::points(comparison.these_tasks.contrast?.value);
        let twin = format::name(&twin.id);
        let sure = match comparison.these_tasks.verdict {
            Ok(Verdict::Better | Verdict::Worse) => "is more than chance",
            Ok(Verdict::CannotTell) => "may be chance",
            Err(_) => "gets no verdict",
        };
        Some(format!(" The {cause} changed F1 by {points} points against {twin}, which {sure}."))
    });
    format!(
        "{} had an F1 of {}, and {} of its runs passed.{}",
        format::name(&config.id),
        mean(Metric::F1),
        mean(Metric::Pass),
        effect.unwrap_or_default()
    )
}

/// What a rehearsal's records show about the harness.
fn what_the_rehearsal_showed(analysis: &Analysis) -> String {
    let runs = || analysis.data.runs.iter().filter(|run| run.is_scored());
    let loads = runs().filter_map(|run| run.record.skill_grade()).map(|grade| grade.detected.len()).sum();
    let replies = runs().map(|run| run.record.score.owner.replies as usize).sum();
    format!(
        "The harness detected {} of skills, and answered {}.",
        count(loads, "load"),
        count(replies, "question")
    )
}

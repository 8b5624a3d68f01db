//! The answer in two sentences: one on cost and one on quality. The comparison table has the rest.

use super::verdict;
use crate::analysis::Analysis;
use crate::analysis::comparison::{Comparison, Verdict};
use crate::analysis::metric::Metric;
use crate::format;

const MOST_NAMES: usize = 3;

/// Whether a sentence says how large each gap is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizes {
    Given,
    LeftOut,
}

pub fn sentences(analysis: &Analysis, sizes: Sizes) -> Vec<String> {
    let only = match analysis.baseline() {
        _ if analysis.configs.iter().all(|config| config.counts.scored() == 0) => {
            "No run has been scored, so there is nothing to compare."
        }
        _ if analysis.rehearsal => "A rehearsal of the harness: no verdict on any pack.",
        _ if analysis.configs.len() == 1 => "One config ran, so there is nothing to compare.",
        None => "The batch has no runs of a baseline, so its configs are not compared.",
        Some(baseline) => {
            let sentence = |metric| sentence(analysis, metric, &format::name(&baseline.id), sizes);
            return [Metric::Usd, Metric::Hidden].map(sentence).into();
        }
    };
    vec![only.into()]
}

fn sentence(analysis: &Analysis, metric: Metric, baseline: &str, sizes: Sizes) -> String {
    let compared = analysis.challengers().iter();
    let compared: Vec<_> =
        compared.filter_map(|c| Some((format::name(&c.id), c.comparison(metric)?))).collect();
    let with = |verdict| compared.iter().filter(move |(_, comparison)| comparison.verdict == Ok(verdict));
    let is_cost = metric == Metric::Usd;
    let (verb, worse, better, either) = if is_cost {
        ("cost", "more", "less", "costs more or less")
    } else {
        ("pass", "fewer requirements", "more requirements", "passes more or fewer requirements")
    };
    let clause = |(verdict, how): (Verdict, &str)| {
        let names: Vec<_> =
            with(verdict).map(|(name, found)| format!("{name}{}", size(found, sizes))).collect();
        let ending = match names.len() {
            0 => return None,
            1 if is_cost => "s",
            1 => "es",
            _ => "",
        };
        Some(format!("{} {verb}{ending} {how} than {baseline}", format::list(&names, MOST_NAMES)))
    };
    let clauses: Vec<_> =
        [(Verdict::Worse, worse), (Verdict::Better, better)].into_iter().filter_map(clause).collect();
    let open: Vec<_> = with(Verdict::CannotTell).map(|(name, _)| name).collect();
    match (&clauses[..], &open[..]) {
        ([], []) => {
            let mut reasons: Vec<_> = compared.iter().filter_map(|(_, found)| found.verdict.err()).collect();
            reasons.dedup();
            let reason =
                if let [only] = reasons[..] { format!(": {}", verdict::reason(only)) } else { String::new() };
            format!("No verdict on {}{reason}.", if is_cost { "cost" } else { "quality" })
        }
        ([], [only]) => format!("Cannot tell whether {only} {either} than {baseline}."),
        ([], _) => format!("Cannot tell whether any config {either} than {baseline}."),
        _ => clauses.join("; ") + ".",
    }
}

fn size(comparison: &Comparison, sizes: Sizes) -> String {
    let write = if comparison.metric == Metric::Usd { format::ratio } else { format::signed };
    let contrast = comparison.contrast.filter(|_| sizes == Sizes::Given);
    contrast.map(|contrast| format!(" ({})", write(contrast.value))).unwrap_or_default()
}

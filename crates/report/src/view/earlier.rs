//! Where today's rules give another answer than the release that first reported on a batch.

use flow_bench_verdict::comparison::Verdict;
use flow_bench_verdict::worth::WorthAnswer;

use crate::analysis::Analysis;
use crate::analysis::metric::Metric;
use crate::format;

const MOST_CHANGES: usize = 6;

/// One sentence, or none.
pub fn changes(analysis: &Analysis) -> Vec<String> {
    let data = &analysis.data;
    let Some(earlier) = &analysis.earlier else { return Vec::new() };
    if Some(&earlier.baseline) != data.batch.baseline.as_ref() || earlier.runs != data.runs.len() as u64 {
        return Vec::new();
    }
    let mut changes = Vec::new();
    let mut note = |what: String, was: &str, is: &str| {
        if was != is {
            changes.push(format!("{what} was “{was}” and is now “{is}”"));
        }
    };
    let has_same_rule = earlier.rule == data.batch.worth;
    if let Some(chosen) = earlier.chosen().filter(|_| has_same_rule) {
        let choice = analysis.decision.choice.config().map(|place| format::name(&data.configs[place]));
        note("the choice".into(), &format::name(chosen), choice.as_deref().unwrap_or("not settled"));
    }
    for contest in analysis.decision.contests.iter().flatten() {
        let id = &data.configs[contest.config];
        let Some(was) = earlier.answers.get(id) else { continue };
        let name = format::name(id);
        if let Some((was, worth)) = was.worth.zip(contest.worth).filter(|_| has_same_rule) {
            note(name.clone(), answer(was), answer(worth.answer()));
        }
        for (metric, was) in [(Metric::Score, was.score), (Metric::Usd, was.usd)] {
            let what = format!("the {} of {name}", metric.label().to_lowercase());
            note(what, verdict(was), verdict(contest.verdict(metric).ok()));
        }
    }
    if changes.is_empty() {
        return Vec::new();
    }
    let changes = format::list(&changes, MOST_CHANGES);
    vec![format!("Today's rules change the answer that an earlier release gave for these runs: {changes}.")]
}

fn answer(answer: WorthAnswer) -> &'static str {
    match answer {
        WorthAnswer::Yes => "worth it",
        WorthAnswer::No => "not worth it",
        WorthAnswer::CannotTell => "cannot tell",
    }
}

fn verdict(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::Better) => "better",
        Some(Verdict::Worse) => "worse",
        Some(Verdict::CannotTell) => "cannot tell",
        None => "no verdict",
    }
}

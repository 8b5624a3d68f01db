//! A forecast in words.

use flow_bench_base::text::count;
use flow_bench_verdict::forecast::{Forecast, SmallestGaps};

use super::comparisons::claim_words;
use super::worth;
use crate::format;

pub fn forecast_sentences(forecast: &Forecast) -> Vec<String> {
    let mut sentences = vec![expectation(forecast)];
    if let Some((lasts, budget)) = forecast.budget_lasts.zip(forecast.budget_usd) {
        let outlook = if lasts { "should last" } else { "will probably not last" };
        sentences.push(format!("The budget, with {} left, {outlook}.", format::dollars(budget.dollars())));
    }
    if let Some(gaps) = &forecast.smallest_gaps {
        sentences.push(smallest_gaps(gaps));
    }
    if let Some(rule) = forecast.worth {
        sentences.push(format!("Worth it means {}.", worth::rule(rule)));
        let is_coarser =
            |gaps: &SmallestGaps| gaps.score.is_none_or(|gap| gap * 100.0 > rule.min_score_gain().abs());
        if forecast.smallest_gaps.as_ref().is_some_and(is_coarser) {
            sentences
                .push("These runs can seldom tell scores apart so finely; more tasks would help.".into());
        }
    }
    sentences
}

fn expectation(forecast: &Forecast) -> String {
    let Some(usd) = forecast.expected_usd else {
        return "The expected cost is unknown, with no earlier batch or pilot of these configs to go by."
            .into();
    };
    let about = if forecast.unknown_configs.is_empty() { "about" } else { "at least" };
    let mut text = format!(
        "Going by {}, expect {about} {}",
        count(forecast.earlier_runs, "earlier run"),
        format::rough_dollars(usd)
    );
    if let Some(seconds) = forecast.expected_s {
        text += &format!(" and {}, before set-up and grading", format::duration(seconds));
    }
    text += ".";
    if !forecast.unknown_configs.is_empty() {
        let names: Vec<_> = forecast.unknown_configs.iter().map(|config| format::name(config)).collect();
        text += &format!(" Nothing is known of {}.", format::list(&names, 3));
    }
    text
}

fn smallest_gaps(gaps: &SmallestGaps) -> String {
    let cost = gaps.usd.map_or("cannot show even a large gap in cost".into(), |ratio| {
        format!("can show a cost gap of {} or more", format::ratio(ratio))
    });
    let score = gaps.score.map_or("cannot show even a large gap in score".into(), |gap| {
        format!("can show a score gap of {:.0} points or more", gap * 100.0)
    });
    format!(
        "{}, {} × {} {cost}, and {score}. The chance of that is 80%, at {}. Smaller gaps will often get “cannot tell”.",
        claim_words(gaps.claim),
        count(gaps.tasks, "task"),
        count(gaps.repeats as usize, "run"),
        if gaps.from_earlier_runs { "the spread of the earlier runs" } else { "a typical spread" },
    )
}

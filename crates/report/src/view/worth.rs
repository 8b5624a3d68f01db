//! Whether each config is worth it, and why a config was stopped.

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_verdict::stats::{Claim, Contrast};
use flow_bench_verdict::stopping::{StopCause, StoppedConfig};
use flow_bench_verdict::worth::{Reason, Worth, WorthAnswer};

use super::comparisons::{claim_words, contrast_with_unit};
use super::table::{Cell, Table, Tone};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;

/// Such as `at most 1.5× the cost, for a gain of 10 points or more`.
pub fn rule(rule: WorthRule) -> String {
    let cost = match rule.max_cost {
        Some(limit) => format!("at most {}× the cost", format::number(limit)),
        None => "any cost".into(),
    };
    let points = format::number(rule.min_gain.abs());
    if let Some(metric) = rule.measure.map(Metric::Measure) {
        let way = if metric.is_better_lower() { "fall" } else { "rise" };
        let size = match metric.is_score() {
            _ if rule.min_gain == 0.0 => String::new(),
            true => format!(" of {points} points or more"),
            false => format!(" of {points}% or more"),
        };
        let loss = format::number(-rule.min_score_gain());
        format!(
            "{cost}, for a {way}{size} in {}, and a loss of no more than {loss} points of score",
            quoted(metric)
        )
    } else if rule.min_gain > 0.0 {
        format!("{cost}, for a gain of {points} points or more")
    } else if rule.min_gain < 0.0 {
        format!("{cost}, for a loss of no more than {points} points")
    } else {
        format!("{cost}, for no loss in score")
    }
}

fn quoted(metric: Metric) -> String {
    format!("“{}”", metric.label().to_lowercase())
}

/// A clause that can follow "since".
pub fn reason(worth: &Worth) -> String {
    let size = |metric, found: Option<Contrast>| {
        found.map_or(format::UNKNOWN.into(), |found| contrast_with_unit(metric, found))
    };
    let cost = size(Metric::Usd, worth.cost);
    let bill = worth.bill.map_or(format::UNKNOWN.into(), format::ratio);
    let of_score = if worth.measure.is_some() { "change in score" } else { "gain" };
    let gain = format!("its {of_score}, {},", size(Metric::Score, worth.gain));
    let measure = worth.measure.map(|(measure, found)| {
        let metric = Metric::Measure(measure);
        format!("its change in {}, {},", quoted(metric), size(metric, found))
    });
    let parts = [
        (Some(gain.clone()), worth.is_gain_open),
        (measure.clone(), worth.is_measure_open),
        (Some(format!("its cost, {cost},")), worth.is_cost_open),
    ];
    let listed = |only_open: bool| {
        let parts = parts.iter().filter(|(_, is_open)| *is_open || !only_open);
        parts.filter_map(|(text, _)| text.as_deref()).collect::<Vec<_>>()
    };
    match worth.reason {
        Reason::InsideRule => format!("{} are inside the rule", listed(false).join(" and ")),
        Reason::TooDear => format!("its cost, {cost}, is over the limit"),
        Reason::TooLittleGain => format!("{gain} is less than the rule asks"),
        Reason::TooLittleInMeasure => format!("{} falls short of the rule", measure.unwrap_or_default()),
        Reason::UnknownMeasure => "the rule's measure is unknown in runs that could change the answer".into(),
        Reason::NoRoom => "the baseline leaves no room for the gain asked".into(),
        Reason::Rehearsal => "this is a rehearsal".into(),
        Reason::Untested => "no run reached the change".into(),
        Reason::TooFewRuns => "too few runs have a score and a cost".into(),
        Reason::AcrossLimit => match listed(true)[..] {
            [only] if worth.is_cost_open => format!("{only} may be over or under the limit"),
            [only] => format!("{only} may be more or less than the rule asks"),
            ref several => format!("{} may each lie on either side of the rule", several.join(" and ")),
        },
        Reason::Unsure => "the checks that the judge could not decide could change the answer".into(),
        Reason::LostRuns => "the runs that have no score could change the answer".into(),
        Reason::CostUnderstated => "a cap or an unknown cost could change the answer".into(),
        Reason::BillUnderLimit => {
            format!("the typical task, at {cost}, is over the limit, though its total bill, {bill}, is not")
        }
        Reason::BillOverLimit => {
            format!("its total bill, {bill}, is over the limit, though the typical task is not")
        }
    }
}

/// Such as `On tasks like these, pack is not worth it, since its cost, …, is over the limit.`
pub fn sentence(config: &str, worth: &Worth) -> String {
    let config = format::name(config);
    let answer = match worth.answer() {
        WorthAnswer::Yes => format!("{config} is worth it"),
        WorthAnswer::No => format!("{config} is not worth it"),
        WorthAnswer::CannotTell => format!("cannot tell whether {config} is worth it"),
    };
    format!("{}, {answer}, since {}.", claim_words(worth.claim), reason(worth))
}

/// The answers of all configs, in a sentence for each claim that any makes.
pub fn headline(analysis: &Analysis, most_names: usize) -> Vec<String> {
    let mut sentences = Vec::new();
    for claim in [Claim::TasksLikeThese, Claim::TheseTasks] {
        let mut clauses = Vec::new();
        for answer in [WorthAnswer::Yes, WorthAnswer::No, WorthAnswer::CannotTell] {
            let has_it = |worth: Worth| worth.claim == claim && worth.answer() == answer;
            let configs = analysis.challengers().iter().filter(|config| config.worth.is_some_and(has_it));
            let mut configs: Vec<_> = configs.collect();
            // The dearest first, so that a shortened list does not hide it.
            let cost = |config: &ConfigFigures| config.estimate(Metric::Usd).mean.unwrap_or(0.0);
            configs.sort_by(|ours, theirs| cost(theirs).total_cmp(&cost(ours)));
            let name = |config: &&ConfigFigures| match analysis.baseline_of(config) {
                Some(parent) if parent.place > 0 => {
                    format!("{} (against {})", format::name(&config.id), format::name(&parent.id))
                }
                _ => format::name(&config.id),
            };
            let names: Vec<_> = configs.iter().map(name).collect();
            if names.is_empty() {
                continue;
            }
            let subject = format!(
                "{} {}",
                format::list(&names, most_names),
                if names.len() == 1 { "is" } else { "are" }
            );
            clauses.push(match answer {
                WorthAnswer::Yes => format!("{subject} worth it"),
                WorthAnswer::No => format!("{subject} not worth it"),
                WorthAnswer::CannotTell => format!("cannot tell whether {subject} worth it"),
            });
        }
        if !clauses.is_empty() {
            sentences.push(format!("{}, {}.", claim_words(claim), clauses.join("; ")));
        }
    }
    sentences
}

/// What the rule is, and whether it was fixed in advance. `None` without one.
pub fn about_rule(analysis: &Analysis) -> Option<String> {
    let batch = &analysis.data.batch;
    let when = if batch.worth_given_afterwards {
        "was given afterwards, when results were known"
    } else {
        "was locked before any spend"
    };
    Some(format!("Worth it means {}. The rule {when}.", rule(batch.worth?)))
}

pub fn table(analysis: &Analysis) -> Table {
    let mut rows = Vec::new();
    for config in analysis.challengers() {
        let Some(worth) = &config.worth else { continue };
        let answer = match worth.answer() {
            WorthAnswer::Yes => Cell::new("yes").tone(Tone::Good),
            WorthAnswer::No => Cell::new("no").tone(Tone::Bad),
            WorthAnswer::CannotTell => Cell::new("cannot tell"),
        };
        let answer = answer.detail(claim_words(worth.claim).to_lowercase());
        rows.push(vec![Cell::config(config.place, &config.id), answer, Cell::new(reason(worth))]);
    }
    Table::new("Whether each config is worth it", ["Config", "Answer", "Because"]).rows(rows)
}

pub fn stop_sentence(stopped: &StoppedConfig) -> String {
    let config = format::name(&stopped.config);
    let when = match stopped.looks {
        [0, _] => "before its first look".into(),
        [look, planned] => format!("at look {look} of {planned}"),
    };
    match &stopped.cause {
        StopCause::Settled(worth) => format!("Stopped {config} {when}. {}", sentence(&stopped.config, worth)),
        StopCause::NoRoom(room) => format!(
            "Stopped {config} {when}: there is no room for the gain asked. If it passed everything from here on, its \
             gain would be at most {} points, and the rule asks for {}.",
            format::points(*room),
            format::points(stopped.rule.min_score_gain() / 100.0),
        ),
    }
}

/// `None` if no run was saved.
pub fn saving(analysis: &Analysis) -> Option<String> {
    let data = &analysis.data;
    if data.saved.is_empty() {
        return None;
    }
    let planned = data.runs.len() + data.missing.len() + data.saved.len();
    let mut sentence =
        format!("Stopping early saved {} of {}", data.saved.len(), count(planned, "planned run"));
    let saved = analysis.configs.iter().filter(|config| config.counts.saved > 0);
    let usd: Option<f64> = saved.map(|config| Some(config.price? * config.counts.saved as f64)).sum();
    if let Some(usd) = usd {
        sentence += &format!(", about {}", format::rough_dollars(usd));
    }
    Some(sentence + ".")
}

//! Which config to choose, and each config's answer in a few words. Both only restate verdicts.

use super::headline::why_nothing_is_compared;
use crate::analysis::comparison::{Verdict, Withheld};
use crate::analysis::metric::Metric;
use crate::analysis::worth::Answer;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::table::{Cell, Tone};

pub fn sentence(analysis: &Analysis) -> Option<String> {
    if why_nothing_is_compared(analysis).is_some() {
        return None;
    }
    let baseline = format::name(&analysis.baseline()?.id);
    Some(match analysis.data.batch.worth {
        Some(_) => by_the_rule(analysis, &baseline),
        None => by_the_verdicts(analysis, &baseline),
    })
}

fn by_the_rule(analysis: &Analysis, baseline: &str) -> String {
    let with = |answer| those(analysis, |config| config.worth.map(|worth| worth.answer()) == Some(answer));
    let worth_it = with(Answer::Yes);
    let mut promising = with(Answer::CannotTell);
    promising.retain(|config| verdict(config, Metric::Score) == Ok(Verdict::Better));
    if let Some(best) = highest_scoring(&promising).filter(|_| worth_it.is_empty()) {
        let name = format::name(&best.id);
        return format!(
            "Too early to choose: {name} scores higher than {baseline}{}, but may not be worth it.",
            gaps(best)
        );
    }
    let Some(best) = highest_scoring(&worth_it) else {
        return match analysis.challengers() {
            [only] if with(Answer::No).len() == 1 => {
                format!("Stay with {baseline}: {} is not worth it{}.", format::name(&only.id), gaps(only))
            }
            all if with(Answer::No).len() == all.len() => {
                format!("Stay with {baseline}: no other config is worth it.")
            }
            _ => format!("Stay with {baseline} for now: no other config has been shown to be worth it."),
        };
    };
    let why = match worth_it.len() {
        1 => "it is worth it".into(),
        several => format!("of the {several} configs that are worth it, it scored highest"),
    };
    format!("Choose {} over {baseline}: {why}{}.", format::name(&best.id), gaps(best))
}

fn by_the_verdicts(analysis: &Analysis, baseline: &str) -> String {
    let cost_is = |config: &ConfigFigures, wanted| verdict(config, Metric::Usd) == Ok(wanted);
    let quality_is = |config: &ConfigFigures, wanted| verdict(config, Metric::Score) == Ok(wanted);
    let better = those(analysis, |config| quality_is(config, Verdict::Better));
    if let Some(best) = highest_scoring(&better) {
        let name = format::name(&best.id);
        let which = if better.len() > 1 {
            format!(", the best of {} that score higher,", better.len())
        } else {
            String::new()
        };
        return if cost_is(best, Verdict::Better) {
            format!("Choose {name}{which} over {baseline}: it scores higher and costs less{}.", gaps(best))
        } else {
            format!("Choose {name}{which} over {baseline} if the gain is worth its price{}.", gaps(best))
        };
    }
    let cheaper =
        those(analysis, |config| cost_is(config, Verdict::Better) && quality_is(config, Verdict::CannotTell));
    let ratio = |config: &ConfigFigures| gap(config, Metric::Usd).unwrap_or(1.0);
    if let Some(cheapest) = cheaper.into_iter().min_by(|ours, theirs| ratio(ours).total_cmp(&ratio(theirs))) {
        let name = format::name(&cheapest.id);
        return format!(
            "Consider {name}: it costs less than {baseline}, and no loss has been shown{}.",
            gaps(cheapest)
        );
    }
    let ranked = those(analysis, |config| verdict(config, Metric::Score).is_ok()).len();
    let dearer = those(analysis, |config| cost_is(config, Verdict::Worse)).len();
    let stay = format!("Stay with {baseline} for now: no other config has been shown to score higher");
    match (analysis.challengers(), dearer) {
        _ if ranked == 0 => "These runs do not say which config to choose.".into(),
        ([only], _) => {
            format!(
                "Stay with {baseline} for now: {} has not been shown to score higher{}.",
                format::name(&only.id),
                gaps(only)
            )
        }
        (_, 0) => format!("{stay}."),
        (all, dearer) if dearer == all.len() => format!("{stay}, and each costs more."),
        (all, 1) => format!("{stay}, and 1 of the {} costs more.", all.len()),
        (all, dearer) => format!("{stay}, and {dearer} of the {} cost more.", all.len()),
    }
}

fn those(analysis: &Analysis, holds: impl Fn(&ConfigFigures) -> bool) -> Vec<&ConfigFigures> {
    analysis.challengers().iter().filter(|config| holds(config)).collect()
}

fn verdict(config: &ConfigFigures, metric: Metric) -> Result<Verdict, Withheld> {
    config.comparison(metric).map_or(Err(Withheld::NoData), |comparison| comparison.leading().verdict)
}

fn gap(config: &ConfigFigures, metric: Metric) -> Option<f64> {
    Some(config.comparison(metric)?.leading().contrast?.value)
}

fn highest_scoring<'a>(configs: &[&'a ConfigFigures]) -> Option<&'a ConfigFigures> {
    let gain = |config: &ConfigFigures| gap(config, Metric::Score).unwrap_or(f64::MIN);
    configs.iter().copied().max_by(|ours, theirs| gain(ours).total_cmp(&gain(theirs)))
}

/// Such as ` (+12.0 points at 1.10× the cost)`.
fn gaps(config: &ConfigFigures) -> String {
    let Some(points) = gap(config, Metric::Score).map(format::points) else { return String::new() };
    let at_least = if config.counts.understates_cost() { "no less than " } else { "" };
    match gap(config, Metric::Usd).filter(|_| verdict(config, Metric::Usd) != Err(Withheld::Unpriced)) {
        Some(ratio) => format!(" ({points} points at {at_least}{} the cost)", format::ratio(ratio)),
        None => format!(" ({points} points, at an unknown cost)"),
    }
}

/// Empty where there is nothing to say.
pub fn answer(analysis: &Analysis, config: &ConfigFigures) -> Cell {
    use Verdict::{Better, CannotTell, Worse};

    if config.baseline.is_none() {
        return if analysis.baseline().is_some() { Cell::muted("baseline") } else { Cell::default() };
    }
    let verdicts = (verdict(config, Metric::Score), verdict(config, Metric::Usd));
    let (text, tone) = match (config.worth.map(|worth| worth.answer()), verdicts) {
        _ if analysis.rehearsal => return Cell::default(),
        (Some(Answer::Yes), _) => ("worth it", Tone::Good),
        (Some(Answer::No), _) => ("not worth it", Tone::Bad),
        (_, (Err(Withheld::MostlyCapped), _)) => ("not ranked: capped", Tone::Muted),
        (Some(Answer::CannotTell), _) => ("cannot tell", Tone::Plain),
        (None, (Err(_), _)) => ("no verdict", Tone::Muted),
        (None, (Ok(Better), Ok(Better))) => ("better and cheaper", Tone::Good),
        (None, (Ok(Better), Ok(Worse))) => ("better, but dearer", Tone::Plain),
        (None, (Ok(Better), _)) => ("better", Tone::Good),
        (None, (Ok(Worse), Ok(Better))) => ("cheaper, but worse", Tone::Plain),
        (None, (Ok(Worse), Ok(Worse))) => ("worse and dearer", Tone::Bad),
        (None, (Ok(Worse), _)) => ("worse", Tone::Bad),
        (None, (Ok(CannotTell), Ok(Better))) => ("cheaper, no loss shown", Tone::Good),
        (None, (Ok(CannotTell), Ok(Worse))) => ("dearer, no gain shown", Tone::Bad),
        (None, (Ok(CannotTell), _)) => ("cannot tell", Tone::Plain),
    };
    Cell::new(text).tone(tone)
}

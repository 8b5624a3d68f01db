//! The choice as a heading, and each config's answer in a few words.

use flow_bench_verdict::choice::{Choice, Ground};
use flow_bench_verdict::comparison::{Verdict, Withheld};
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::worth::{Reason, WorthAnswer};

use super::forks;
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::table::{Cell, Table, Tone};
use crate::view::{advice, comparisons, worth};

const MOST_RIVALS: usize = 3;

pub fn sentence(analysis: &Analysis) -> Option<String> {
    match &analysis.decision.choice {
        Choice::NothingCompared(_) => None,
        Choice::Settled { contest, ground, .. } => {
            Some(about_forks(analysis).unwrap_or_else(|| settled(analysis, contest.as_deref(), *ground)))
        }
        Choice::Open(contest) => Some(unsettled(analysis, contest)),
    }
}

fn name(analysis: &Analysis, place: usize) -> String {
    format::name(&analysis.data.configs[place])
}

/// Whoever forks a config asks about the edit, so that comes before how either does against the baseline.
fn about_forks(analysis: &Analysis) -> Option<String> {
    let chosen = analysis.decision.choice.config().filter(|&chosen| chosen > 0)?;
    if let Some(with_parent) = analysis.decision.contest(chosen).filter(|contest| contest.against > 0)
        && let Some(ground) = with_parent.ground()
    {
        return Some(settled(analysis, Some(with_parent), ground));
    }
    let forks = analysis.decision.contests.iter().flatten().filter(|contest| contest.against == chosen);
    let forks: Vec<_> = forks.collect();
    // A fork that beats its parent and was not chosen is no reason to keep the parent.
    if forks.is_empty() || forks.iter().any(|fork| fork.ground().is_some()) {
        return None;
    }
    let names: Vec<_> = forks.iter().map(|fork| name(analysis, fork.config)).collect();
    let edits = format::list(&names, MOST_RIVALS);
    let (edit, has, is) = if forks.len() == 1 { ("edit", "has", "is") } else { ("edits", "have", "are") };
    let chosen = name(analysis, chosen);
    Some(if forks.iter().any(|fork| fork.is_open()) {
        format!("Keep {chosen} for now: the {edit} in {edits} {has} not been shown to help.")
    } else {
        format!("Keep {chosen}: the {edit} in {edits} {is} not worth making.")
    })
}

fn settled(analysis: &Analysis, chosen: Option<&Contest>, ground: Ground) -> String {
    let baseline = name(analysis, chosen.map_or(0, |contest| contest.against));
    let only = analysis.decision.contest(1).filter(|_| analysis.configs.len() == 2);
    let contest = chosen.or(only);
    let name = name(analysis, contest.map_or(0, |contest| contest.config));
    let gaps = contest.map(gaps).unwrap_or_default();
    match (ground, only) {
        (Ground::WorthIt, _) => format!("Choose {name} over {baseline}: it is worth it{gaps}."),
        (Ground::BetterAndCheaper, _) => {
            format!("Choose {name} over {baseline}: it scores higher and costs less{gaps}.")
        }
        (Ground::Better, _) => format!("Choose {name} over {baseline} if the gain is worth its price{gaps}."),
        (Ground::Cheaper, _) => {
            format!("Consider {name}: it costs less than {baseline}, and no loss has been shown{gaps}.")
        }
        (Ground::NoneIsWorthIt, Some(_)) => format!("Stay with {baseline}: {name} is not worth it{gaps}."),
        (Ground::NoneIsWorthIt, None) => format!("Stay with {baseline}: no other config is worth it."),
        (Ground::NoneIsBetter, Some(contest)) if contest.verdict(Metric::Score) == Ok(Verdict::Worse) => {
            format!("Stay with {baseline}: {name} scores lower{gaps}.")
        }
        (Ground::NoneIsBetter, Some(_)) => {
            format!("Stay with {baseline}: {name} gains little or nothing{gaps}.")
        }
        (Ground::NoneIsBetter, None) => {
            format!("Stay with {baseline}: the other configs gain little or nothing.")
        }
    }
}

/// Says which half of the question is open, and leaves the other out of doubt.
fn unsettled(analysis: &Analysis, contest: &Contest) -> String {
    if let Some(untested) = forks::exposure(analysis, contest).filter(|_| contest.is_untested()) {
        return format!("Not settled: {untested}.");
    }
    let baseline = name(analysis, contest.against);
    let name = name(analysis, contest.config);
    let gaps = gaps(contest);
    let Some(found) = &contest.worth else {
        let score = contest.comparison(Metric::Score).and_then(|score| score.leading().bounds);
        let range =
            score.map(|ends| format!(" The true gap may be {} points.", format::range(ends, format::points)));
        let range = range.unwrap_or_default();
        return match contest.verdict(Metric::Score) {
            Err(why) => format!(
                "Not settled: {name} is not ranked against {baseline}, since {}.",
                comparisons::reason(why)
            ),
            Ok(_) if contest.is_cheaper() => {
                format!(
                    "Not settled: {name} costs less than {baseline}{gaps}, but a loss in score is not ruled out.{range}"
                )
            }
            Ok(_) => {
                format!(
                    "Not settled: these runs cannot tell whether {name} scores higher than {baseline}{gaps}.{range}"
                )
            }
        };
    };
    let has_limit = analysis.data.batch.worth.is_some_and(|rule| rule.max_cost.is_some());
    let settled_half = match (found.is_gain_open || found.is_measure_open, found.is_cost_open) {
        (true, false) if has_limit => "'s cost is within the limit, but",
        (false, true) => " gains enough, but",
        _ => " may or may not be worth it, since",
    };
    let gaps = if found.reason == Reason::AcrossLimit { "" } else { gaps.as_str() };
    format!("Not settled: {name}{settled_half} {}{gaps}.", worth::reason(found))
}

/// Such as ` (+12.0 points at 1.10× the cost)`. The cost is the total bill's.
fn gaps(contest: &Contest) -> String {
    let Some(points) = contest.gain().map(format::points) else { return String::new() };
    let gain = if points == "0.0" { "no change in score".into() } else { format!("{points} points") };
    let [ours, theirs] = contest.counts;
    let bound = match (ours.understates_cost(), theirs.understates_cost()) {
        (false, false) => "",
        (true, false) if ours.unpriced == 0 => "no less than ",
        _ => "about ",
    };
    match contest.bill().filter(|_| contest.verdict(Metric::Usd) != Err(Withheld::Unpriced)) {
        Some(ratio) => format!(" ({gain} at {bound}{} the cost)", format::ratio(ratio)),
        None => format!(" ({gain}, at an unknown cost)"),
    }
}

/// What the heading leaves out: the dearer configs that were not chosen, and how the chosen one does against the
/// baseline and against its own agent and model.
pub fn rivals(analysis: &Analysis) -> Vec<String> {
    let Choice::Settled { config, contest, passed_over, .. } = &analysis.decision.choice else {
        return Vec::new();
    };
    let against_baseline = about_forks(analysis).and(contest.as_deref());
    let against_baseline = against_baseline.map(|contest| in_a_sentence(analysis, contest));
    let passed_over = passed_over.iter().take(MOST_RIVALS).map(|duel| {
        let how = match duel.worth.map(|worth| worth.answer()) {
            Some(WorthAnswer::No) => "is not worth it against",
            Some(_) => "has not been shown to be worth it against",
            None => "has not been shown to score higher than",
        };
        format!(
            "{} costs more, and {how} {}{}.",
            name(analysis, duel.config),
            name(analysis, duel.against),
            gaps(duel)
        )
    });
    let against_bare = analysis.decision.against_bare[*config].iter().map(|contest| {
        format!(
            "{} has the same agent and model, and no pack. {}",
            name(analysis, contest.against),
            in_a_sentence(analysis, contest)
        )
    });
    against_baseline.into_iter().chain(passed_over).chain(against_bare).collect()
}

/// How many runs reached each fork's change and, unless the heading says so, what came of it.
pub fn of_forks(analysis: &Analysis) -> Vec<String> {
    let is_in_heading = |contest: &Contest| matches!(&analysis.decision.choice, Choice::Open(open) if open.is_untested() && open.config == contest.config);
    let sentence = |contest: &Contest| {
        let exposure = format::capitalised(&forks::exposure(analysis, contest)?) + ".";
        let is_with_baseline = contest.against == 0 && analysis.baseline().is_some();
        let is_chosen =
            analysis.decision.choice.config() == Some(contest.config) && contest.ground().is_some();
        if is_with_baseline || is_chosen || analysis.rehearsal {
            return Some(exposure);
        }
        let is_next =
            analysis.decision.next_step.is_some_and(|step| step.configs == [contest.config, contest.against]);
        let advice = analysis.decision.advice[contest.config].filter(|_| !is_next);
        let advice = advice.map(|advice| advice::sentence(analysis, advice));
        let sentences = if contest.is_untested() {
            vec![Some(exposure), advice]
        } else {
            vec![Some(in_a_sentence(analysis, contest)), advice, Some(exposure)]
        };
        Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
    };
    let mut contests: Vec<_> =
        analysis.decision.contests.iter().flatten().filter(|found| !is_in_heading(found)).collect();
    // Each config's card and the table of forks have the rest.
    contests.sort_by_key(|contest| !contest.is_untested());
    contests.into_iter().filter_map(sentence).take(MOST_RIVALS).collect()
}

/// The answer for a contest that the heading is not about.
fn in_a_sentence(analysis: &Analysis, contest: &Contest) -> String {
    let (ours, theirs, gaps) =
        (name(analysis, contest.config), name(analysis, contest.against), gaps(contest));
    match contest.worth.map(|worth| worth.answer()) {
        Some(WorthAnswer::Yes) => return format!("{ours} is worth it against {theirs}{gaps}."),
        Some(WorthAnswer::No) => return format!("{ours} is not worth it against {theirs}{gaps}."),
        Some(WorthAnswer::CannotTell) => {
            return format!("These runs cannot tell whether {ours} is worth it against {theirs}{gaps}.");
        }
        None => {}
    }
    let cost = match contest.verdict(Metric::Usd) {
        Ok(Verdict::Better) => "costs less than",
        Ok(Verdict::Worse) => "costs more than",
        Ok(Verdict::CannotTell) | Err(_) => "has not been shown to cost more or less than",
    };
    let score = match contest.verdict(Metric::Score) {
        Ok(Verdict::Better) => "it scores higher",
        Ok(Verdict::Worse) => "it scores lower",
        Ok(Verdict::CannotTell) | Err(_) => "these runs cannot tell whether it scores higher or lower",
    };
    format!("{ours} {cost} {theirs}, and {score}{gaps}.")
}

pub fn against_bare(analysis: &Analysis) -> Table {
    let row = |contest: &Contest| {
        let gap = |metric| match contest.comparison(metric) {
            Some(comparison) => comparisons::conclusion_cell(metric, comparison.leading()),
            None => Cell::known(None),
        };
        let config = |place: usize| Cell::config(place, &analysis.data.configs[place]);
        vec![
            config(contest.config),
            config(contest.against),
            gap(Metric::Score),
            gap(Metric::Usd),
            in_brief(analysis, contest),
        ]
    };
    let columns = ["Config", "Against", Metric::Score.label(), Metric::Usd.label(), "Answer"];
    Table::new("Each pack against its own agent and model", columns).rows(
        analysis.decision.against_bare.iter().flatten().filter(|contest| !contest.is_untested()).map(row),
    )
}

/// Empty where there is nothing to say.
pub fn answer(analysis: &Analysis, config: &ConfigFigures) -> Cell {
    let Some(contest) = analysis.decision.contest(config.place) else {
        return if analysis.baseline().is_some() { Cell::muted("baseline") } else { Cell::default() };
    };
    in_brief(analysis, contest)
}

fn in_brief(analysis: &Analysis, contest: &Contest) -> Cell {
    use Verdict::{Better, CannotTell, Worse};

    let verdicts = (contest.verdict(Metric::Score), contest.verdict(Metric::Usd));
    let is_open = analysis.decision.advice[contest.config].is_some();
    let (text, tone) = match (contest.worth.map(|worth| worth.answer()), verdicts) {
        _ if analysis.rehearsal => return Cell::default(),
        _ if contest.is_untested() => ("untested", Tone::Muted),
        (Some(WorthAnswer::Yes), _) => ("worth it", Tone::Good),
        (Some(WorthAnswer::No), _) => ("not worth it", Tone::Bad),
        (_, (Err(Withheld::MostlyCapped), _)) => ("not ranked: capped", Tone::Muted),
        (Some(WorthAnswer::CannotTell), _) => ("cannot tell", Tone::Plain),
        (None, (Err(_), _)) => ("no verdict", Tone::Muted),
        (None, (Ok(Better), Ok(Better))) => ("better and cheaper", Tone::Good),
        (None, (Ok(Better), Ok(Worse))) => ("better, but dearer", Tone::Plain),
        (None, (Ok(Better), _)) => ("better", Tone::Good),
        (None, (Ok(Worse), Ok(Better))) => ("cheaper, but worse", Tone::Plain),
        (None, (Ok(Worse), Ok(Worse))) => ("worse and dearer", Tone::Bad),
        (None, (Ok(Worse), _)) => ("worse", Tone::Bad),
        (None, (Ok(CannotTell), Ok(Better))) if is_open => ("cheaper, may score less", Tone::Plain),
        (None, (Ok(CannotTell), Ok(Better))) => ("cheaper, no loss shown", Tone::Good),
        (None, (Ok(CannotTell), Ok(Worse))) => ("dearer, no gain shown", Tone::Bad),
        (None, (Ok(CannotTell), _)) => ("cannot tell", Tone::Plain),
    };
    Cell::new(text).tone(tone)
}

//! The gate for CI. It passes only what it has checked.

use crate::analysis::comparison::{Comparison, Verdict, Withheld};
use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::verdict;

/// Each string is a sentence for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Every config was judged, and none is worse. The warnings say what the judgement lacked.
    Passed {
        warnings: Vec<String>,
    },
    Failed(Vec<String>),
    /// No config is known to be worse, but some could not be judged.
    NothingToJudge(Vec<String>),
}

#[derive(Default)]
struct Findings {
    failures: Vec<String>,
    unjudged: Vec<String>,
    warnings: Vec<String>,
}

impl Gate {
    pub(crate) fn of(analysis: &Analysis) -> Self {
        if analysis.rehearsal {
            return Self::NothingToJudge(vec!["Nothing was judged: this is a rehearsal.".into()]);
        }
        if analysis.pairs().next().is_none() {
            let sentence = "Nothing was judged: the batch has no baseline and config to compare.";
            return Self::NothingToJudge(vec![sentence.into()]);
        }
        let mut findings = Findings::default();
        for (config, baseline) in analysis.pairs() {
            findings.judge(config, baseline);
        }
        if !findings.failures.is_empty() {
            Self::Failed([findings.failures, findings.unjudged].concat())
        } else if !findings.unjudged.is_empty() {
            Self::NothingToJudge(findings.unjudged)
        } else {
            Self::Passed { warnings: findings.warnings }
        }
    }
}

impl Findings {
    fn judge(&mut self, config: &ConfigFigures, baseline: &ConfigFigures) {
        let (ours, theirs) = (format::name(&config.id), format::name(&baseline.id));
        let gated: Vec<_> =
            config.against_baseline.iter().filter(|found| found.metric != Metric::Wall).collect();

        let mut regressions: Vec<_> = gated.iter().filter(|found| is_regression(found, baseline)).collect();
        if regressions.is_empty()
            && never_finishes(config, baseline)
            && gated.iter().all(|found| looks_worse(found))
        {
            regressions = gated.iter().collect();
        }
        if !regressions.is_empty() {
            let ways: Vec<_> = regressions
                .iter()
                .map(|found| if found.metric.is_score() { "worse" } else { "dearer" })
                .collect();
            let sizes: Vec<_> = regressions.iter().map(|found| size(found, config)).collect();
            self.failures.push(format!(
                "{ours} is measurably {} than {theirs}: {}.",
                ways.join(" and "),
                sizes.join("; ")
            ));
            return;
        }

        for side in [config, baseline] {
            let (scored, total) = (side.counts.scored(), side.counts.total());
            let shortfall =
                format!("only {scored} of the {total} runs of {} were scored", format::name(&side.id));
            if 2 * scored <= total {
                self.unjudged.push(format!("{ours} was not judged against {theirs}: {shortfall}."));
                return;
            }
            if scored < total {
                self.warnings.push(format!("{ours} was judged against {theirs}, but {shortfall}."));
            }
        }
        let has_prices = [config, baseline].iter().any(|side| side.estimate(Metric::Usd).n > 0);
        for found in gated {
            let Some(why) = why_unjudged(found) else { continue };
            let question = if found.metric.is_score() { "quality" } else { "cost" };
            let sentence = format!("{ours} was not judged on {question} against {theirs}: {why}.");
            // A model without a price can still be judged on quality, and a config that looks cheaper is no regression.
            let is_harmless = found.metric == Metric::Usd
                && (!has_prices || (found.verdict == Err(Withheld::LowerBound) && !looks_worse(found)));
            if is_harmless {
                self.warnings.push(sentence);
            } else {
                self.unjudged.push(sentence);
            }
        }
    }
}

/// A config's own caps are no excuse: they only understate its cost, and its score is what it delivers under them.
fn is_regression(found: &Comparison, baseline: &ConfigFigures) -> bool {
    match found.verdict {
        Ok(verdict) => verdict == Verdict::Worse,
        Err(Withheld::MostlyCapped) => {
            let counts = baseline.counts;
            let is_understated = counts.is_mostly_capped() || counts.lower_bound + counts.unpriced > 0;
            found.measured == Some(Verdict::Worse) && (found.metric.is_score() || !is_understated)
        }
        Err(_) => false,
    }
}

fn never_finishes(config: &ConfigFigures, baseline: &ConfigFigures) -> bool {
    config.counts.completed == 0 && baseline.counts.completed == baseline.counts.scored()
}

fn looks_worse(found: &Comparison) -> bool {
    found.contrast.is_some_and(|contrast| {
        if found.metric.is_score() { contrast.value < 0.0 } else { contrast.value > 1.0 }
    })
}

fn size(found: &Comparison, config: &ConfigFigures) -> String {
    let unit = match found.metric {
        Metric::Hidden => "requirements passed",
        Metric::F1 => "points of F1",
        _ if config.counts.is_mostly_capped() => "cost at least",
        _ => "cost",
    };
    format!("{unit} {}", verdict::contrast(found).unwrap_or_default())
}

fn why_unjudged(found: &Comparison) -> Option<&'static str> {
    match (found.verdict, found.contrast) {
        (Err(withheld), _) => Some(verdict::reason(withheld)),
        (Ok(_), Some(contrast)) if contrast.interval.is_none() => Some("too few runs"),
        (Ok(_), _) => None,
    }
}

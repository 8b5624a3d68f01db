//! The gate for CI. It speaks of these tasks, and says whatever it could not check.

use crate::analysis::comparison::{Comparison, Verdict, Withheld};
use crate::analysis::metric::Metric;
use crate::analysis::worth::Answer;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::{comparisons, worth};

/// Each string is a sentence for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Every config is worth it or, without a rule, was not shown to be worse. The warnings say what was not judged.
    Passed {
        warnings: Vec<String>,
    },
    Failed(Vec<String>),
    /// No config is known to fail, but one lacks the runs for a pass to mean anything.
    NothingToJudge(Vec<String>),
}

impl Gate {
    pub(crate) fn of(analysis: &Analysis) -> Self {
        if analysis.rehearsal
            && analysis.data.batch.worth.is_none()
            && !analysis.data.scored_tasks().is_empty()
        {
            return Self::Passed { warnings: vec!["NOTHING WAS JUDGED: this is a rehearsal.".into()] };
        }
        if analysis.pairs().next().is_none() {
            let sentence = "Nothing was judged: the batch has no baseline and config to compare.";
            return Self::NothingToJudge(vec![sentence.into()]);
        }
        let mut failures = Vec::new();
        let mut unjudged = Vec::new();
        let mut warnings = Vec::new();
        for (config, baseline) in analysis.pairs() {
            match Contest::new(analysis, config, baseline).judge() {
                Self::Passed { warnings: sentences } => warnings.extend(sentences),
                Self::Failed(sentences) => failures.extend(sentences),
                Self::NothingToJudge(sentences) => unjudged.extend(sentences),
            }
        }
        if !failures.is_empty() {
            Self::Failed([failures, unjudged].concat())
        } else if !unjudged.is_empty() {
            Self::NothingToJudge(unjudged)
        } else {
            Self::Passed { warnings }
        }
    }
}

/// One config and its baseline.
struct Contest<'a> {
    analysis: &'a Analysis,
    config: &'a ConfigFigures,
    baseline: &'a ConfigFigures,
    /// Quality and cost. Time is too noisy on shared machines.
    gated: Vec<&'a Comparison>,
}

impl<'a> Contest<'a> {
    fn new(analysis: &'a Analysis, config: &'a ConfigFigures, baseline: &'a ConfigFigures) -> Self {
        let gated =
            [analysis.quality, Metric::Usd].into_iter().filter_map(|metric| config.comparison(metric));
        Self { analysis, config, baseline, gated: gated.collect() }
    }

    fn judge(&self) -> Gate {
        if let Some(failure) = self.proven_failure() {
            return Gate::Failed(vec![failure]);
        }
        let ours = format::name(&self.config.id);
        let theirs = format::name(&self.baseline.id);
        let mut warnings = Vec::new();
        for side in [self.config, self.baseline] {
            let scored = side.sample(self.analysis.metrics().score).runs();
            let total = side.counts.total();
            let shortfall =
                format!("only {scored} of the {total} runs of {} were scored", format::name(&side.id));
            if 2 * scored <= total {
                return Gate::NothingToJudge(vec![format!(
                    "{ours} was not judged against {theirs}: {shortfall}."
                )]);
            }
            if scored < total {
                warnings.push(format!("{ours} was judged against {theirs}, but {shortfall}."));
            }
        }
        if self.gated.first().is_none_or(|quality| quality.tasks == 0) {
            return Gate::NothingToJudge(vec![format!(
                "{ours} was not judged against {theirs}: they have no task in common."
            )]);
        }
        match &self.config.worth {
            Some(worth) if worth.answer() == Answer::Yes => return Gate::Passed { warnings },
            Some(worth) => return Gate::Failed(vec![worth::sentence(&self.config.id, worth)]),
            None => {}
        }

        for found in &self.gated {
            if let Some(why) = why_unjudged(found) {
                let question = if found.metric.is_score() { "quality" } else { "cost" };
                warnings.push(format!("{ours} was NOT JUDGED on {question} against {theirs}: {why}."));
            }
        }
        Gate::Passed { warnings }
    }

    /// What fails however many runs are lacking.
    fn proven_failure(&self) -> Option<String> {
        let Some(worth) = &self.config.worth else { return self.regression() };
        if worth.answer() == Answer::Yes {
            return None;
        }
        match self.analysis.stopped.iter().find(|stopped| stopped.config == self.config.id) {
            Some(stopped) => Some(worth::stop(stopped)),
            None if worth.answer() == Answer::No && self.config.runs() > 0 => {
                Some(worth::sentence(&self.config.id, worth))
            }
            None => None,
        }
    }

    fn regression(&self) -> Option<String> {
        let mut worse: Vec<_> = self.gated.iter().filter(|found| self.is_measurably_worse(found)).collect();
        let mut verb = "is measurably";
        if worse.is_empty() {
            let only_baseline_finishes = self.config.counts.completed == 0
                && self.baseline.counts.completed == self.baseline.counts.scored();
            if !only_baseline_finishes || !self.gated.iter().all(|found| looks_worse(found)) {
                return None;
            }
            worse = self.gated.iter().collect();
            verb = "never finished, and is";
        }
        let ways: Vec<_> =
            worse.iter().map(|found| if found.metric.is_score() { "worse" } else { "dearer" }).collect();
        let sizes: Vec<_> = worse.iter().filter_map(|found| self.size(found)).collect();
        Some(format!(
            "{} {verb} {} than {}: {}.",
            format::name(&self.config.id),
            ways.join(" and "),
            format::name(&self.baseline.id),
            sizes.join("; ")
        ))
    }

    /// A config's own caps are no excuse: they only understate its cost, and its score is what it delivers under them.
    fn is_measurably_worse(&self, found: &Comparison) -> bool {
        match found.these_tasks.verdict {
            Ok(verdict) => verdict == Verdict::Worse,
            Err(Withheld::MostlyCapped) => {
                let is_sound = found.metric.is_score() || !self.baseline.counts.understates_cost();
                is_sound && found.these_tasks.measured == Some(Verdict::Worse)
            }
            Err(_) => false,
        }
    }

    fn size(&self, found: &Comparison) -> Option<String> {
        let unit = match found.metric {
            Metric::Hidden => "requirements passed",
            Metric::Score => "points of score",
            Metric::F1 => "points of F1",
            _ if self.config.counts.is_mostly_capped() => "cost at least",
            _ => "cost",
        };
        Some(format!("{unit} {}", comparisons::contrast(found.metric, found.these_tasks.contrast?)))
    }
}

fn looks_worse(found: &Comparison) -> bool {
    match found.these_tasks.contrast {
        Some(contrast) if found.metric.is_score() => contrast.value < 0.0,
        Some(contrast) => contrast.value > 1.0,
        None => false,
    }
}

fn why_unjudged(found: &Comparison) -> Option<&'static str> {
    match (found.these_tasks.verdict, found.these_tasks.contrast) {
        (Err(withheld), _) => Some(comparisons::reason(withheld)),
        (Ok(_), Some(contrast)) if contrast.interval.is_none() => Some("too few runs"),
        (Ok(_), _) => None,
    }
}

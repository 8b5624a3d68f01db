//! What `trim` found: `trim.json`, and the same in words and one table.

use std::collections::BTreeSet;
use std::fmt;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_protocol::{FORMAT_VERSION, REHEARSAL_NOTICE};
use flow_bench_report::{format, rule_words, worth_sentence};
use flow_bench_verdict::metric::Metric;
use flow_bench_verdict::stats::Claim;
use flow_bench_verdict::worth::WorthAnswer;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::evidence::Evidence;
use super::part::{self, Candidate, IdleSkill, Part};
use super::search;
use super::state::{State, Variant};
use super::variants;
use crate::plan::Plan;
use crate::plan::changes::Setup;
use crate::suite::packs::Lighter;
use crate::suite::settings::entries::StepEntry;

pub const TRIMMED: &str = "trimmed";

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    version: u32,
    rehearsal: bool,
    /// False while the same command has more to run.
    finished: bool,
    config: String,
    /// The whole config's scored runs, which the parts were ranked by.
    runs: usize,
    rule: WorthRule,
    rule_given_afterwards: bool,
    dropped: BTreeSet<Part>,
    confirmed: bool,
    confirmation: Option<Confirmed>,
    /// The lighter config's steps as a suite has them, if they differ.
    steps: Option<Vec<Value>>,
    parts: Vec<Row>,
    /// The trials of several parts at once.
    combinations: Vec<Tried>,
    never_called: Vec<IdleSkill>,
    warnings: Vec<String>,
    spent_usd: Usd,
}

#[derive(Serialize, JsonSchema)]
struct Confirmed {
    /// The lighter config's id, and the whole one's.
    configs: [String; 2],
    reps: u32,
    /// The mean score and cost of each one's fresh runs.
    score: [Option<f64>; 2],
    usd: [Option<f64>; 2],
    answer: WorthAnswer,
    claim: Claim,
    sentence: String,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    part: Part,
    /// The whole config's runs that used it.
    runs: usize,
    /// In a mean run.
    usd: f64,
    /// Null if the budget did not reach it.
    trial: Option<Tried>,
}

/// The intervals are for these tasks, and hold for all trials at once.
#[derive(Serialize, JsonSchema)]
struct Tried {
    config: String,
    without: BTreeSet<Part>,
    pairs: usize,
    /// A share of the whole config's cost. Null, like `gain`, if the trial lost runs or no model met its change.
    saving: Option<f64>,
    saving_interval: Option<[f64; 2]>,
    /// The difference in score, from -1 to 1.
    gain: Option<f64>,
    gain_interval: Option<[f64; 2]>,
    /// Whether the search took it for something that could go.
    promising: bool,
}

impl Summary {
    pub(super) fn of(plan: &Plan, state: &State, evidence: &Evidence, spent_usd: Usd) -> Self {
        let setup = plan.setup(&state.config);
        let runs = evidence.runs(&state.config);
        let candidates = part::candidates(&setup, &runs);
        let dropped = state.confirmation.as_ref().map(|it| it.lighter.without.clone()).unwrap_or_default();
        let row = |Candidate { part, runs, usd, .. }: &Candidate| {
            let trial = state.trials.iter().find(|trial| trial.without.iter().eq([part]));
            let trial = trial.map(|trial| Tried::of(trial, state, evidence));
            Row { part: part.clone(), runs: *runs, usd: *usd, trial }
        };
        let confirmation = state.confirmation.as_ref().and_then(|confirmation| {
            let (worth, lighter) = (evidence.confirmation(confirmation, state.rule)?, &confirmation.lighter);
            let means = |value: fn(&RunRecord) -> Option<f64>| {
                [&lighter.config, &confirmation.whole].map(|config| {
                    let values: Vec<f64> = evidence.runs(config).into_iter().filter_map(value).collect();
                    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
                })
            };
            Some(Confirmed {
                score: means(|run| run.score.share()),
                usd: means(|run| run.stages.total.usd.map(Usd::dollars)),
                configs: [lighter.config.clone(), confirmation.whole.clone()],
                reps: lighter.reps,
                answer: worth.answer(),
                claim: worth.claim,
                sentence: worth_sentence(&lighter.config, &worth),
            })
        });
        let entries = &plan.suite.configs[&state.config].steps;
        let steps: Vec<Value> =
            variants::steps(entries, &setup, &dropped).iter().map(StepEntry::written).collect();
        let combinations = state.trials.iter().filter(|trial| trial.without.len() > 1);
        Self {
            version: FORMAT_VERSION,
            rehearsal: evidence.batch.rehearsal,
            finished: state.is_finished,
            config: state.config.clone(),
            runs: runs.len(),
            rule: state.rule,
            rule_given_afterwards: state.rule_given_afterwards,
            confirmed: confirmation.as_ref().is_some_and(|it| it.answer == WorthAnswer::Yes),
            confirmation,
            steps: Some(steps)
                .filter(|steps| !steps.iter().cloned().eq(entries.iter().map(StepEntry::written))),
            parts: candidates.iter().map(row).collect(),
            combinations: combinations.map(|trial| Tried::of(trial, state, evidence)).collect(),
            never_called: part::idle_skills(&setup, &runs, &candidates),
            warnings: dangling_references(&setup, &dropped),
            dropped,
            spent_usd,
        }
    }

    pub fn heading(&self) -> String {
        let (config, dropped) = (&self.config, part::list(&self.dropped));
        match &self.confirmation {
            None if !self.finished => {
                format!("The search has not finished, and nothing of {config} is dropped yet.")
            }
            None => format!("No part of {config} was found that could go, so there is no lighter pack."),
            Some(_) if self.confirmed => format!("Confirmed: {config} can do without {dropped}."),
            Some(Confirmed { answer: WorthAnswer::No, .. }) => {
                format!("Not confirmed: without {dropped}, {config} failed the rule. Keep the whole pack.")
            }
            Some(_) => format!("Not confirmed: {config} may be able to do without {dropped}."),
        }
    }

    fn table(&self) -> Vec<[String; 7]> {
        let heading = [
            "Part",
            "Used in",
            "Its stage costs",
            "Without it saves",
            "Score changes by",
            "How sure",
            "Result",
        ];
        let mut rows = vec![heading.map(String::from)];
        for Row { part, runs, usd, trial } in &self.parts {
            let result = match trial {
                _ if self.dropped.contains(part) => "dropped",
                Some(trial) if trial.promising && self.finished => "kept, though it could go alone",
                Some(Tried { saving: Some(saving), .. }) if *saving < search::LEAST_SAVING => {
                    "kept: saves under 1%"
                }
                Some(Tried { gain: Some(_), promising: false, .. }) => "kept: loses too much",
                _ => "kept",
            };
            let untried = || ["", "", "not tried"].map(String::from);
            let [saves, loses, sure] = trial.as_ref().map_or_else(untried, |trial| self.cells(trial));
            let used = format!("{runs} of {}", self.runs);
            rows.push([part.to_string(), used, format::dollars(*usd), saves, loses, sure, result.into()]);
        }
        for trial in &self.combinations {
            let is_chosen = trial.without == self.dropped;
            let name = if is_chosen { "all that are dropped".into() } else { part::list(&trial.without) };
            let [saves, loses, sure] = self.cells(trial);
            let result = if is_chosen { "dropped" } else { "not chosen" };
            rows.push([name, String::new(), String::new(), saves, loses, sure, result.into()]);
        }
        for skill in &self.never_called {
            let cost = skill.listing_usd.map_or("unknown".into(), format::dollars);
            let cost = format!("{cost} to list ({})", count(skill.listing_tokens, "token"));
            let why = if skill.used_by_a_hook { "kept: a hook reads it" } else { "kept: never called" };
            let used = if skill.used_by_a_hook { String::new() } else { format!("0 of {}", self.runs) };
            rows.push([
                skill.name.clone(),
                used,
                cost,
                String::new(),
                String::new(),
                "not tried".into(),
                why.into(),
            ]);
        }
        rows
    }

    /// What going without saves, what it does to the score, and how sure that is.
    fn cells(&self, trial: &Tried) -> [String; 3] {
        let Some((saving, gain)) = trial.saving.zip(trial.gain) else {
            return ["unknown", "unknown", "its trial showed nothing"].map(String::from);
        };
        let with_interval =
            |value: f64, interval: Option<[f64; 2]>, write: &dyn Fn(f64) -> String| match interval {
                Some([low, high]) => format!("{} ({} to {})", write(value), write(low), write(high)),
                None => write(value),
            };
        let sure = match trial.gain_interval {
            _ if self.rehearsal => "rehearsed",
            Some([low, _]) if low >= self.rule.min_gain / 100.0 => "within the rule",
            Some([_, high]) if high < 0.0 => "shown to lose",
            _ => "cannot tell",
        };
        let percent = |share: f64| format!("{}%", (100.0 * share).round() + 0.0).replace('-', "−");
        [
            with_interval(saving, trial.saving_interval.filter(format::is_a_telling_saving), &percent),
            with_interval(gain, trial.gain_interval, &format::points),
            format!("{sure}, in {}", count(trial.pairs, "run")),
        ]
    }
}

impl Tried {
    fn of(trial: &Variant, state: &State, evidence: &Evidence) -> Self {
        let contest = evidence.trial(trial, &state.config, state.trials.len());
        let effect = contest.as_ref().and_then(|contest| evidence.effect(trial, &state.config, contest));
        let bill = contest.as_ref().and_then(|contest| contest.comparison(Metric::Usd)?.these_tasks.bounds);
        Self {
            config: trial.config.clone(),
            without: trial.without.clone(),
            pairs: evidence.runs(&trial.config).len(),
            saving: effect.map(|effect| 1.0 - effect.bill),
            saving_interval: effect.and(bill).map(|[low, high]| [1.0 - high, 1.0 - low]),
            gain: effect.map(|effect| effect.gain),
            gain_interval: effect.and_then(|effect| effect.gain_bounds),
            promising: effect
                .is_some_and(|effect| search::is_promising(&effect, state.rule.min_gain / 100.0)),
        }
    }
}

fn dangling_references(setup: &Setup<'_>, dropped: &BTreeSet<Part>) -> Vec<String> {
    let mut warnings = Vec::new();
    for part in dropped {
        let Part::Skill { name, .. } = part else { continue };
        let mut kept = Vec::new();
        for resolved in &setup.packs {
            let [skills, events] = part::of_pack(dropped, &resolved.pack.name);
            kept.extend(
                Lighter::new(resolved, &skills, &events).mentions_of(name).into_iter().map(format::name),
            );
        }
        if !kept.is_empty() {
            let verb = if kept.len() == 1 { "refers" } else { "refer" };
            warnings.push(format!(
                "{} still {verb} to {name}, which is dropped.",
                format::list(&kept, usize::MAX)
            ));
        }
    }
    warnings
}

/// Markdown that reads well in a terminal too.
impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rehearsal {
            writeln!(out, "{REHEARSAL_NOTICE}\n")?;
        }
        writeln!(out, "{}", self.heading())?;
        if let Some(Confirmed { answer, reps, sentence, score, usd, .. }) = &self.confirmation {
            let [lighter, whole] = [0, 1].map(|side| {
                let score =
                    score[side].map_or("an unknown share".into(), |score| format!("{:.0}%", 100.0 * score));
                format!("{score} for {}", usd[side].map_or("an unknown cost".into(), format::dollars))
            });
            writeln!(
                out,
                "On fresh runs the lighter pack scored {lighter} a run, and the whole one {whole}."
            )?;
            let when =
                if self.rule_given_afterwards { ", and was changed after fresh runs had begun" } else { "" };
            writeln!(out, "{sentence}\nThe rule is {}{when}.", rule_words(self.rule))?;
            if *answer == WorthAnswer::CannotTell && self.finished && !self.rehearsal {
                writeln!(
                    out,
                    "For more fresh runs, give the command again with --out and a --confirm-repeat above {reps}."
                )?;
            }
        }
        writeln!(out)?;
        let mut rows = self.table();
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
        });
        rows.insert(1, widths.map(|width| "-".repeat(width)));
        for row in rows {
            let cells: Vec<String> =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
            writeln!(out, "| {} |", cells.join(" | "))?;
        }
        writeln!(
            out,
            "\nScores are in points, on these tasks. The table's runs chose what to drop, so only fresh ones confirm it.\n\
             Dropping a part saves less than it costs when the agent does the same work without it."
        )?;
        if self.never_called.iter().any(|skill| !skill.used_by_a_hook) {
            writeln!(
                out,
                "These tasks did not test the skills that were never called. The pack's `without` removes them."
            )?;
        }
        for warning in &self.warnings {
            writeln!(out, "\nWarning: {warning}")?;
        }
        if !self.dropped.is_empty() {
            writeln!(
                out,
                "\nThe lighter pack is in the batch's folder `{TRIMMED}`. Copy that into the suite, as a pack's `source`."
            )?;
        }
        if let Some(steps) = &self.steps {
            writeln!(out, "Its steps are:\n\n    {}", serde_json::json!(steps))?;
        }
        let kind = if self.rehearsal { " of made-up money" } else { "" };
        writeln!(out, "\ntrim spent {}{kind}.", self.spent_usd)
    }
}

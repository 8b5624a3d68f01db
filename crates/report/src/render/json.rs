//! `results.json`. Every field here is a promise to users' scripts.

use flow_bench_base::text::json_document;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::judge::Labels;
use flow_bench_protocol::stored::measure::Measure;
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_verdict::advice::Advice;
use flow_bench_verdict::comparison::{Comparison, ToTell, Verdict, Withheld};
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::counts::RunCounts;
use flow_bench_verdict::forks::Exposure;
use flow_bench_verdict::stats::{Claim, Estimate};
use flow_bench_verdict::worth::{Reason, WorthAnswer};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::bill::BillFigures;
use crate::analysis::earlier::EarlierAnswers;
use crate::analysis::metric::Metric;
use crate::analysis::progress::ProgressFigures;
use crate::analysis::requirements::in_requirements;
use crate::analysis::skills::Pooled;
use crate::analysis::{Analysis, ConfigFigures};
use crate::view::page::View;

/// The figures of a batch. Null always means unknown or not applicable, never zero.
#[derive(Serialize, JsonSchema)]
pub struct Results<'a> {
    version: u32,
    /// The `id` in `batch.json`.
    batch: &'a str,
    /// A scripted model stood in for the real one, so the figures say nothing about any pack.
    rehearsal: bool,
    /// Says so in words, in a rehearsal.
    notice: Option<&'a str>,
    /// Who answered the checks in plain words that are part of the scores. Null if there are none.
    labels: Option<Labels>,
    /// The config that the others are compared with. Null in a selection batch, where each has its own.
    baseline: Option<&'a str>,
    /// The config that the heading names. Null while that is not settled, and where nothing is compared.
    choice: Option<&'a str>,
    /// By config and metric. A flow batch has `hidden` (requirements passed), `score` (the share of a task's
    /// requirements passed, or 0 if the run broke what worked), `solved` (1 if all passed, with no bug and nothing
    /// broken), `usd`, `wall_s`, `usd_cold`,
    /// `tokens`, `bugs`, `suite` and `typecheck` (shares from 0 to 1), `lines_added`, `lines_removed`, `files`,
    /// `tests_added`, `replies` and `words_read`. A selection batch has `pass`, `precision`, `recall` and
    /// `f1` (from 0 to 1), `wall_s`, `replies` and, unless it was imported, `usd` and `tokens`. A batch of
    /// `import runs` has `score`, `solved`, `usd` and `wall_s`.
    configs: IndexMap<&'a str, Figures<'a>>,
    /// By config.
    details: IndexMap<&'a str, Details<'a>>,
    /// By config, against its baseline. A fork's is against its parent.
    comparisons: IndexMap<&'a str, AgainstBaseline<'a>>,
    /// What `worth` goes by. Null without one.
    worth_rule: Option<Rule>,
    spend: Spent,
    /// What the report of an earlier release said of this batch. Null in one that never had such a report.
    earlier_answers: Option<&'a EarlierAnswers>,
    /// Sentences for people. Their wording may change.
    caveats: &'a [String],
}

#[derive(Serialize, JsonSchema)]
struct Figures<'a> {
    #[serde(flatten)]
    metrics: IndexMap<&'a str, Estimate>,
    /// By the name in `score.json`, over the runs in which the measure is known. Absent if no run has measures.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    measures: IndexMap<&'a str, Estimate>,
}

#[derive(Serialize, JsonSchema)]
struct Details<'a> {
    runs: RunCounts,
    /// Mean cost over mean requirements passed. Null when unpriced or when none passed.
    usd_per_requirement: Option<f64>,
    /// Means per run, which sum to the config's means.
    stages: Vec<StageMean<'a>>,
    /// Optional steps that the pack lacks, and that did not run.
    absent: &'a [String],
    /// What the cost paid for, as means per run.
    bill: &'a BillFigures,
    /// What each stage added to the score.
    progress: &'a ProgressFigures,
    /// Only in a selection batch.
    #[serde(flatten)]
    selection: Option<SkillDetails<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct SkillDetails<'a> {
    /// For a condition with hints, the one without that it is compared with.
    baseline: Option<&'a str>,
    pooled: Pooled,
    /// By skill.
    skills: &'a IndexMap<String, Pooled>,
}

#[derive(Serialize, JsonSchema)]
struct StageMean<'a> {
    name: &'a str,
    /// Null for a stage that the suite puts in no phase, as `direct` usually is.
    phase: Option<&'a str>,
    /// The scored runs that entered it. The others count as zero.
    runs: usize,
    usd: Option<f64>,
    /// The part of `usd` that sent the CLI's own prompt and tools for the first time.
    start_up_usd: Option<f64>,
    tokens: f64,
    wall_s: f64,
}

#[derive(Serialize, JsonSchema)]
struct Rule {
    /// Null when any cost will do.
    max_cost: Option<f64>,
    /// In points of score, or of `measure` if there is one. For `footprint` it is in percent.
    min_gain: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    measure: Option<Measure>,
    /// Only with `measure`: the loss of score that must be ruled out, in points.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_loss: Option<f64>,
    /// The rule or the baseline was chosen when results were known.
    given_afterwards: bool,
}

#[derive(Serialize, JsonSchema)]
struct AgainstBaseline<'a> {
    /// The config that it is compared with.
    against: &'a str,
    #[serde(flatten)]
    comparisons: Comparisons<'a>,
    /// What would settle it. Null when it is settled.
    advice: Option<Advice>,
    /// For a config with a pack, if the bare config of its own agent and model is not the baseline.
    against_bare: Option<AgainstBare<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct AgainstBare<'a> {
    config: &'a str,
    #[serde(flatten)]
    comparisons: Comparisons<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Comparisons<'a> {
    /// On these tasks, by metric: `hidden`, `score`, `usd` and `wall_s`, or `f1` and `usd`.
    #[serde(flatten)]
    these_tasks: IndexMap<&'a str, Compared>,
    /// For tasks like these, by the same metrics but `hidden`. Each is null with fewer than four tasks.
    across_tasks: IndexMap<&'a str, Option<AcrossTasks>>,
    /// By the name in `score.json`. Absent if no run has measures.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    measures: IndexMap<&'a str, ComparedMeasure>,
    /// Null without a rule.
    worth: Option<WorthAnswer>,
    /// What `worth` speaks of.
    worth_claim: Option<Claim>,
    worth_reason: Option<Reason>,
    /// The parts of the rule that are not settled, of `gain`, `measure` and `cost`.
    worth_open: Vec<&'a str>,
    /// How often the two configs were judged before, and then got more runs. Each time widens the intervals.
    earlier_looks: usize,
    /// The runs in which the model met what a fork changes. Null if no fork sets the two apart.
    change: Option<Exposure>,
}

#[derive(Serialize, JsonSchema)]
struct AcrossTasks {
    /// The mean of the tasks' differences, or the geometric mean of their ratios.
    estimate: Option<f64>,
    /// At 95% for all of the batch's configs, and all its looks, together.
    ci95: Option<[f64; 2]>,
    /// Null when it is withheld.
    verdict: Option<Verdict>,
    withheld: Option<Withheld>,
    /// The tasks that both configs have.
    tasks: usize,
}

#[derive(Serialize, JsonSchema)]
struct ComparedMeasure {
    /// The config's mean less the baseline's, or for `footprint` their ratio.
    estimate: Option<f64>,
    /// At 95% for all of the batch's measures, configs and looks together.
    ci95: Option<[f64; 2]>,
    /// Null when it is withheld.
    verdict: Option<Verdict>,
    withheld: Option<Withheld>,
    /// What the three speak of.
    claim: Claim,
    /// The tasks that both configs have a value of.
    tasks: usize,
}

#[derive(Serialize, JsonSchema)]
struct Compared {
    #[serde(flatten)]
    size: Size,
    /// At 95% for all of the batch's configs, and all its looks, together.
    ci95: Option<[f64; 2]>,
    /// Null when it is withheld.
    verdict: Option<Verdict>,
    withheld: Option<Withheld>,
    /// Only with `cannot_tell`.
    to_tell: Option<ToTell>,
}

/// Over the tasks that both configs have.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Size {
    /// The config's mean less the baseline's.
    Difference(Option<f64>),
    /// The config's mean over the baseline's.
    Ratio(Option<f64>),
}

/// Every request of the batch: failed attempts, smoke runs and the owner too.
#[derive(Serialize, JsonSchema)]
struct Spent {
    /// Null when no priced request was logged.
    usd: Option<Usd>,
    /// Some request had no price, broke off or is not in the log, or an attempt never reported its end.
    lower_bound: bool,
    /// The part of `usd` that the judge and its exam cost. It is in no config's figures.
    judge_usd: Usd,
    /// What forks took from their parents. It is in their figures, and no part of `usd`.
    shared_usd: Usd,
    /// The part of `usd` that runs paid to cache their history again, after a break, a wait or a fork. Like the three fields
    /// after it, it is in no config's figures, and is null when nothing interrupted any run.
    cold_cache_usd: Option<Usd>,
    /// The part of `usd` that resumed runs paid for requests that a break lost.
    lost_usd: Option<Usd>,
    /// The responses that the provider broke off, and that were asked for again.
    broken_requests: Option<u64>,
    /// The part of `usd` that they cost.
    broken_usd: Option<Usd>,
}

pub fn results(analysis: &Analysis, view: &View) -> String {
    let configs = || analysis.configs.iter();
    let metrics = analysis.metrics().all;
    let measures: Vec<_> = analysis.data.measures().into_iter().map(Metric::Measure).collect();
    let estimates = |config: &ConfigFigures| {
        let of = |metrics: &[Metric]| {
            metrics.iter().map(|&metric| (metric.key(), config.estimate(metric))).collect()
        };
        Figures { metrics: of(metrics), measures: of(&measures) }
    };
    let batch = &analysis.data.batch;
    let rule = |rule: WorthRule| Rule {
        max_cost: rule.max_cost,
        min_gain: rule.min_gain,
        measure: rule.measure,
        max_loss: rule.measure.map(|_| -rule.min_score_gain()),
        given_afterwards: batch.worth_given_afterwards,
    };
    let decision = &analysis.decision;
    let id = |place: usize| analysis.data.configs[place].as_str();
    let against_baseline = |contest: &Contest| AgainstBaseline {
        against: id(contest.against),
        comparisons: comparisons(analysis, contest),
        advice: decision.advice[contest.config],
        against_bare: decision.against_bare[contest.config].as_ref().map(|contest| AgainstBare {
            config: id(contest.against),
            comparisons: comparisons(analysis, contest),
        }),
    };
    json_document(&Results {
        version: FORMAT_VERSION,
        batch: &analysis.data.batch.id,
        rehearsal: analysis.rehearsal,
        notice: view.notice,
        labels: analysis.judges.first().map(|(labels, _)| *labels),
        baseline: analysis.baseline().map(|baseline| baseline.id.as_str()),
        choice: decision.choice.config().map(id),
        configs: configs().map(|config| (config.id.as_str(), estimates(config))).collect(),
        details: configs().map(|config| (config.id.as_str(), details(analysis, config))).collect(),
        comparisons: decision
            .contests
            .iter()
            .flatten()
            .map(|contest| (id(contest.config), against_baseline(contest)))
            .collect(),
        worth_rule: batch.worth.map(rule),
        spend: Spent {
            usd: analysis.spend.known(),
            lower_bound: analysis.spend.is_lower_bound(),
            judge_usd: analysis.spend.judge_usd,
            shared_usd: analysis.spend.shared_usd,
            cold_cache_usd: analysis.spend.breaks.map(|breaks| breaks.cold_cache_usd),
            lost_usd: analysis.spend.breaks.map(|breaks| breaks.lost_usd),
            broken_requests: analysis.spend.breaks.map(|breaks| breaks.broken_requests),
            broken_usd: analysis.spend.breaks.map(|breaks| breaks.broken_usd),
        },
        earlier_answers: analysis.earlier.as_ref(),
        caveats: &view.caveats,
    })
    .chars()
    .fold(String::new(), escape_for_terminals)
}

/// serde_json leaves these raw, and `--json` prints to a terminal. They can only occur within strings.
fn escape_for_terminals(mut json: String, c: char) -> String {
    match c {
        '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            json += &format!("\\u{:04x}", u32::from(c));
        }
        _ => json.push(c),
    }
    json
}

fn details<'a>(analysis: &'a Analysis, config: &'a ConfigFigures) -> Details<'a> {
    let stages = config.stages.stages.iter().map(|(name, phase, part)| StageMean {
        name,
        phase: phase.name(&analysis.data.batch),
        runs: part.runs,
        usd: part.with_start_up.usd,
        start_up_usd: part.with_start_up.usd.zip(part.mean.usd).map(|(with, without)| with - without),
        tokens: part.with_start_up.tokens,
        wall_s: part.mean.wall_s,
    });
    Details {
        runs: config.counts,
        usd_per_requirement: config.usd_per_requirement,
        stages: stages.collect(),
        absent: &config.stages.absent,
        bill: &config.bill,
        progress: &config.progress,
        selection: analysis.data.selection().map(|_| SkillDetails {
            baseline: analysis.baseline_of(config).map(|baseline| baseline.id.as_str()),
            pooled: config.skills.pooled,
            skills: &config.skills.by_skill,
        }),
    }
}

fn comparisons(analysis: &Analysis, contest: &Contest) -> Comparisons<'static> {
    let all = || contest.comparisons.iter();
    let parts = contest.worth.iter().flat_map(|worth| {
        [("gain", worth.is_gain_open), ("measure", worth.is_measure_open), ("cost", worth.is_cost_open)]
    });
    let hidden = in_requirements(&analysis.data, contest);
    Comparisons {
        these_tasks: hidden
            .iter()
            .chain(all())
            .map(|comparison| (comparison.metric.key(), compared(comparison)))
            .collect(),
        across_tasks: all().map(|comparison| (comparison.metric.key(), across_tasks(comparison))).collect(),
        measures: contest
            .measures
            .iter()
            .map(|found| (found.metric.key(), compared_measure(found)))
            .collect(),
        worth: contest.worth.map(|worth| worth.answer()),
        worth_claim: contest.worth.map(|worth| worth.claim),
        worth_reason: contest.worth.map(|worth| worth.reason),
        worth_open: parts.filter(|&(_, is_open)| is_open).map(|(part, _)| part).collect(),
        earlier_looks: contest.earlier_looks,
        change: contest.exposure,
    }
}

fn compared(comparison: &Comparison) -> Compared {
    let conclusion = comparison.these_tasks;
    let value = conclusion.contrast.map(|contrast| contrast.value);
    Compared {
        size: if comparison.metric.is_score() { Size::Difference(value) } else { Size::Ratio(value) },
        ci95: conclusion.contrast.and_then(|contrast| contrast.interval),
        verdict: conclusion.verdict.ok(),
        withheld: conclusion.verdict.err(),
        to_tell: comparison.to_tell,
    }
}

fn compared_measure(comparison: &Comparison) -> ComparedMeasure {
    let conclusion = comparison.leading();
    ComparedMeasure {
        estimate: conclusion.contrast.map(|contrast| contrast.value),
        ci95: conclusion.contrast.and_then(|contrast| contrast.interval),
        verdict: conclusion.verdict.ok(),
        withheld: conclusion.verdict.err(),
        claim: comparison.leading_claim(),
        tasks: comparison.tasks,
    }
}

fn across_tasks(comparison: &Comparison) -> Option<AcrossTasks> {
    let conclusion = comparison.tasks_like_these?;
    Some(AcrossTasks {
        estimate: conclusion.contrast.map(|contrast| contrast.value),
        ci95: conclusion.contrast.and_then(|contrast| contrast.interval),
        verdict: conclusion.verdict.ok(),
        withheld: conclusion.verdict.err(),
        tasks: comparison.tasks,
    })
}

/// The schema of `results.json`.
pub fn results_schema() -> schemars::Schema {
    let settings = schemars::generate::SchemaSettings::default().for_serialize();
    settings.into_generator().into_root_schema_for::<Results<'_>>()
}

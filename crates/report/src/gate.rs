//! The gate for CI, in words.

use flow_bench_verdict::gate::{CiGate, GateFinding, GateStatus};

use crate::analysis::metric::Metric;
use crate::analysis::{Analysis, ConfigFigures};
use crate::format;
use crate::view::flow::forks;
use crate::view::{comparisons, worth};

/// Each string is a sentence for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateReport {
    /// The warnings say what was not judged.
    Passed {
        warnings: Vec<String>,
    },
    Failed(Vec<String>),
    NothingToJudge(Vec<String>),
}

impl GateReport {
    pub(crate) fn of(analysis: &Analysis) -> Self {
        let status = analysis.decision.gate.status();
        let sentences = match &analysis.decision.gate {
            CiGate::Rehearsal => vec!["NOTHING WAS JUDGED: this is a rehearsal.".into()],
            CiGate::NothingToCompare => {
                vec!["Nothing was judged: the batch has no baseline and config to compare.".into()]
            }
            CiGate::Judged(findings) => {
                let mut findings: Vec<_> = findings.iter().collect();
                findings.retain(|(_, finding)| {
                    status == GateStatus::Passed || finding.status() != GateStatus::Passed
                });
                findings.sort_by_key(|(_, finding)| finding.status() != status);
                findings
                    .into_iter()
                    .map(|(place, finding)| sentence(analysis, &analysis.configs[*place], finding))
                    .collect()
            }
        };
        match status {
            GateStatus::Passed => Self::Passed {
                warnings: [sentences, crate::view::flow::forks::untested_files(analysis)].concat(),
            },
            GateStatus::Failed => Self::Failed(sentences),
            GateStatus::NothingToJudge => Self::NothingToJudge(sentences),
        }
    }
}

fn sentence(analysis: &Analysis, config: &ConfigFigures, finding: &GateFinding) -> String {
    let ours = format::name(&config.id);
    let theirs = analysis.baseline_of(config).map(|baseline| format::name(&baseline.id)).unwrap_or_default();
    let shortfall = |place: usize| {
        let ConfigFigures { id, counts, .. } = &analysis.configs[place];
        format!("only {} of the {} runs of {} were scored", counts.scored(), counts.total(), format::name(id))
    };
    let worse_than_baseline = |metrics: &[Metric]| {
        let ways: Vec<_> =
            metrics.iter().map(|metric| if metric.is_score() { "worse" } else { "dearer" }).collect();
        let sizes: Vec<_> = metrics.iter().filter_map(|&metric| size(analysis, config, metric)).collect();
        format!("{} than {theirs}: {}", ways.join(" and "), sizes.join("; "))
    };
    match finding {
        GateFinding::Stopped(stopped) => worth::stop_sentence(stopped),
        GateFinding::NotShownWorthIt(found) => worth::sentence(&config.id, found),
        GateFinding::Regression(metrics) => format!("{ours} is measurably {}.", worse_than_baseline(metrics)),
        GateFinding::NeverFinished(metrics) => {
            format!("{ours} never finished, and is {}.", worse_than_baseline(metrics))
        }
        GateFinding::TooManyLost(side) => {
            format!("{ours} was not judged against {theirs}: {}.", shortfall(*side))
        }
        GateFinding::NoCommonTask => {
            format!("{ours} was not judged against {theirs}: they have no task in common.")
        }
        GateFinding::Untested => {
            let untested = analysis
                .decision
                .contest(config.place)
                .and_then(|contest| forks::exposure(analysis, contest));
            format!("{ours} was not judged: {}.", untested.unwrap_or_default())
        }
        GateFinding::SomeLost(side) => {
            format!("{ours} was judged against {theirs}, but {}.", shortfall(*side))
        }
        GateFinding::NotJudged(metric, why) => {
            let question = if metric.is_score() { "quality" } else { "cost" };
            let why = why.map_or("too few runs", comparisons::reason);
            format!("{ours} was NOT JUDGED on {question} against {theirs}: {why}.")
        }
    }
}

fn size(analysis: &Analysis, config: &ConfigFigures, metric: Metric) -> Option<String> {
    let metric = if metric.is_score() { analysis.quality } else { metric };
    let unit = match metric {
        Metric::Hidden => "requirements passed",
        Metric::Score => "points of score",
        Metric::F1 => "points of F1",
        _ if config.counts.is_mostly_capped() => "cost at least",
        _ => "cost",
    };
    Some(format!("{unit} {}", comparisons::contrast(metric, config.comparison(metric)?.leading().contrast?)))
}

//! One config against the baseline, on one metric.

use schemars::JsonSchema;
use serde::Serialize;

use super::metric::{Metric, sample_of};
use super::{Analysis, ConfigFigures};
use crate::stats::{Contrast, Needed, Paired, Scale, alpha_each, runs_needed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A higher score, cheaper or faster.
    Better,
    Worse,
    CannotTell,
}

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Withheld {
    Rehearsal,
    /// A cap ended more than half of the scored runs of the config or of the baseline.
    MostlyCapped,
    /// A scored run of either has no price.
    Unpriced,
    /// The side that looks cheaper has a cost that is only a lower bound.
    LowerBound,
    /// The two have no task with a value in common, or one side of a ratio is zero.
    NoData,
}

/// What it would take to tell, four times in five.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct ToTell {
    /// The difference, or the ratio above 1, that is planned for.
    pub gap: f64,
    /// Runs of each of the two configs on each task, counting those already made.
    pub repeat: u32,
    /// The runs of the two configs that are still to make.
    pub more_runs: u64,
    /// What those would cost, with the owner. Null when unpriced.
    pub more_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub metric: Metric,
    pub contrast: Option<Contrast>,
    /// What the interval shows, whether or not the verdict is withheld.
    pub measured: Option<Verdict>,
    pub verdict: Result<Verdict, Withheld>,
    pub to_tell: Option<ToTell>,
}

impl Comparison {
    pub fn of(metric: Metric, ours: &ConfigFigures, theirs: &ConfigFigures, analysis: &Analysis) -> Self {
        let scale = metric.scale().unwrap_or(Scale::Amount);
        let alpha = alpha_each(analysis.comparisons);
        let paired = Paired::of(ours.sample(metric), theirs.sample(metric));
        let contrast = paired.as_ref().and_then(|paired| Contrast::of(paired, scale, alpha));
        let measured = contrast.map(|contrast| Verdict::of(contrast, scale));
        let is_cost = metric == Metric::Usd;
        let verdict = match measured {
            _ if analysis.rehearsal => Err(Withheld::Rehearsal),
            _ if ours.counts.is_mostly_capped() || theirs.counts.is_mostly_capped() => {
                Err(Withheld::MostlyCapped)
            }
            _ if is_cost && ours.counts.unpriced + theirs.counts.unpriced > 0 => Err(Withheld::Unpriced),
            Some(Verdict::Better) if is_cost && ours.counts.lower_bound > 0 => Err(Withheld::LowerBound),
            Some(Verdict::Worse) if is_cost && theirs.counts.lower_bound > 0 => Err(Withheld::LowerBound),
            Some(verdict) => Ok(verdict),
            None => Err(Withheld::NoData),
        };
        let to_tell = paired.filter(|_| verdict == Ok(Verdict::CannotTell)).and_then(|paired| {
            let needed = runs_needed(&paired, scale, alpha)?;
            Some(ToTell::of(needed, metric, paired.tasks(), [ours, theirs], analysis))
        });
        Self { metric, contrast, measured, verdict, to_tell }
    }
}

impl Verdict {
    pub fn of(contrast: Contrast, scale: Scale) -> Self {
        let (if_above, if_below) = match scale {
            Scale::Score => (Self::Better, Self::Worse),
            Scale::Amount => (Self::Worse, Self::Better),
        };
        match contrast.interval {
            Some([low, _]) if low > scale.parity() => if_above,
            Some([_, high]) if high < scale.parity() => if_below,
            _ => Self::CannotTell,
        }
    }
}

impl ToTell {
    fn of(
        needed: Needed,
        metric: Metric,
        tasks: &[usize],
        sides: [&ConfigFigures; 2],
        analysis: &Analysis,
    ) -> Self {
        let mut plan = Self { gap: needed.gap, repeat: needed.repeats, more_runs: 0, more_usd: Some(0.0) };
        for side in sides {
            let with_owner = sample_of(&analysis.data.scored_runs_of(&side.id), |record| {
                Some((record.stages.total.usd? + record.stages.owner.usd?).dollars())
            });
            for &task in tasks {
                let made = side.sample(metric).on_task(task).map_or(0, |(runs, _)| runs as u64);
                let more = u64::from(needed.repeats).saturating_sub(made);
                let each = with_owner.on_task(task).map(|(_, usd)| usd);
                plan.more_runs += more;
                plan.more_usd = plan.more_usd.zip(each).map(|(sum, each)| sum + each * more as f64);
            }
        }
        plan
    }
}

//! One config against another: every comparison, and whether it is worth it.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::measure::Measure;

use crate::comparison::{Comparison, Pair};
use crate::counts::RunCounts;
use crate::dataset::Dataset;
use crate::forks::{self, Exposure};
use crate::growth;
use crate::looks::{Schedule, has_outgrown};
use crate::metric::{Metric, MetricSet};
use crate::side::{Side, lowest_score};
use crate::stats::{Claim, Paired, Pairing, alpha_each};
use crate::worth::{Reason, RuleInputs, Worth, WorthAnswer};

#[derive(Clone, Debug)]
pub struct Contest {
    /// The two configs' places in the dataset.
    pub config: usize,
    pub against: usize,
    /// How often the two were judged before, and then got more runs.
    pub earlier_looks: usize,
    /// One for each compared metric.
    pub comparisons: Vec<Comparison>,
    /// One for each measure of the dataset.
    pub measures: Vec<Comparison>,
    /// `None` without a rule.
    pub worth: Option<Worth>,
    /// The same for these tasks alone. `None` too while only some of them have run.
    pub worth_on_these_tasks: Option<Worth>,
    pub(crate) evidence: RuleInputs,
    /// Of the runs that it goes by: the config's and the other's.
    pub counts: [RunCounts; 2],
    /// `None` unless the two descend from one config, or the first is a fork that is untested.
    pub exposure: Option<Exposure>,
    /// For each of those runs that was scored, its place in the dataset.
    counted: [Vec<Option<usize>>; 2],
    pairing: Pairing,
    /// The chance of error that each interval has, and that it would have at one more look.
    pub(crate) levels: [f64; 2],
}

impl Contest {
    pub fn comparison(&self, metric: Metric) -> Option<&Comparison> {
        self.comparisons.iter().chain(&self.measures).find(|comparison| comparison.metric == metric)
    }

    /// The chance of error that each interval has.
    pub fn level(&self) -> f64 {
        self.levels[0]
    }

    /// Any other metric, over the same runs.
    pub fn paired(&self, data: &Dataset, metric: Metric) -> Option<Paired> {
        let observe = |run: &Option<usize>| metric.observe(&data.runs[(*run)?]);
        Paired::of_runs(self.counted.each_ref().map(|runs| runs.iter().map(observe).collect()), self.pairing)
    }

    /// Whether the two differ by a fork's change, and the model never met it.
    pub fn is_untested(&self) -> bool {
        self.exposure.is_some_and(|exposure| exposure.is_untested())
    }

    /// The answer for tasks like these or, where that is open, the one for these tasks.
    pub fn widest_settled_worth(&self) -> Option<Worth> {
        match (self.worth?, self.worth_on_these_tasks) {
            (open, Some(narrower)) if open.answer() == WorthAnswer::CannotTell => Some(narrower),
            (worth, _) => Some(worth),
        }
    }

    /// The difference in mean score, on the tasks that both have.
    pub fn gain(&self) -> Option<f64> {
        self.evidence.score.seen.as_ref().map(|paired| paired.difference())
    }

    /// The ratio of the total costs, on the tasks that both have.
    pub fn bill(&self) -> Option<f64> {
        self.evidence.cost.seen.as_ref()?.ratio()
    }

    /// Whether the other config passed everything, every time.
    pub fn is_against_perfect(&self) -> bool {
        self.evidence.score.seen.as_ref().is_some_and(|paired| paired.means()[1] >= 1.0)
    }
}

/// What all of a dataset's contests share.
pub struct Referee<'a> {
    pub data: &'a Dataset,
    pub schedule: Option<Schedule<'a>>,
    /// How many configs share each question's 5% chance of a false verdict.
    pub contenders: usize,
    is_rehearsal: bool,
    measures: Vec<Measure>,
}

impl<'a> Referee<'a> {
    pub fn new(data: &'a Dataset) -> Self {
        Self {
            data,
            schedule: Schedule::of(data),
            contenders: data.contenders(),
            is_rehearsal: data.is_rehearsal(),
            measures: data.measures(),
        }
    }

    pub fn contest(&self, config: usize, against: usize, rule: Option<WorthRule>) -> Contest {
        let data = self.data;
        let ids = [config, against].map(|place| data.configs[place].as_str());
        let early_look = self.early_look(ids);
        // Cheap runs finish first, so those of a wave that is still under way would bias an answer.
        let includes = |task: &str, rep: u32| match early_look.zip(self.schedule.as_ref()) {
            Some((look, schedule)) => schedule.look_of(task, rep) <= look,
            None => true,
        };
        let sides = ids.map(|id| Side::of(data, id, includes));
        let forks = forks::between(&data.batch.lock, ids);
        let ([ours, theirs], pairing) = match forks.as_ref().and_then(|_| sides[0].matched(&sides[1], data)) {
            Some(matched) => (matched, Pairing::ByRun),
            None => (sides, Pairing::ByTask),
        };
        let exposure_of = |forks: &[&str]| {
            let runs = forks.iter().flat_map(|fork| data.runs_of(fork));
            Exposure::of(runs.filter(|run| includes(&run.record.task, run.record.rep)))
        };
        // A fork whose own change is untested earns no verdict against a third config either.
        let is_ancestor = forks.as_ref().is_some_and(|forks| !forks.contains(&ids[0]));
        let own = Some(exposure_of(&ids[..1])).filter(|own| own.is_untested() && !is_ancestor);
        let exposure = own.or_else(|| forks.as_deref().map(exposure_of));
        let is_untested = exposure.is_some_and(|exposure| exposure.is_untested());
        let earlier_looks = self.earlier_looks(ids);
        let levels = [self.level(ids, early_look), growth::level_after(earlier_looks + 1, self.alpha())];

        let metrics = MetricSet::of(data.kind());
        let pair = Pair {
            ours: &ours,
            theirs: &theirs,
            levels,
            pairing,
            is_rehearsal: self.is_rehearsal,
            is_untested,
        };
        let evidence = RuleInputs {
            score: pair.bounded(metrics.score),
            cost: pair.bounded(Metric::Usd),
            measure: rule.and_then(|rule| rule.measure).map(|measure| pair.bounded(Metric::Measure(measure))),
            counts: [ours.counts, theirs.counts],
        };
        let worth_for = |claim: Claim| {
            let rule = rule?;
            let mut worth = Worth::of(rule, &evidence, claim, levels[0]);
            if self.is_rehearsal {
                worth.reason = Reason::Rehearsal;
            } else if is_untested {
                worth = Worth {
                    reason: Reason::Untested,
                    is_gain_open: true,
                    is_measure_open: rule.measure.is_some(),
                    is_cost_open: rule.max_cost.is_some(),
                    ..worth
                };
            } else if ours.counts.scored() == 0
                && 1.0 - lowest_score(&theirs.readings(metrics.score)) < rule.min_score_gain() / 100.0
            {
                worth.reason = Reason::NoRoom;
            }
            Some(worth)
        };
        Contest {
            config,
            against,
            earlier_looks,
            comparisons: metrics.compared.iter().map(|&metric| pair.compare(metric)).collect(),
            measures: pair.compare_measures(&self.measures),
            worth: worth_for(Claim::TasksLikeThese),
            // Some of the tasks speak for the others only as tasks like these.
            worth_on_these_tasks: if early_look.is_none() { worth_for(Claim::TheseTasks) } else { None },
            counts: evidence.counts,
            exposure,
            counted: [&ours, &theirs].map(|side| side.scored().map(|run| Some(run?.index)).collect()),
            pairing,
            evidence,
            levels,
        }
    }

    fn alpha(&self) -> f64 {
        alpha_each(self.contenders)
    }

    /// The latest planned look that both configs have completed, unless that is the last.
    fn early_look(&self, [config, against]: [&str; 2]) -> Option<usize> {
        let schedule = self.schedule.as_ref().filter(|_| !self.data.is_merged())?;
        Some(schedule.reached(config, against)).filter(|look| (1..schedule.last_look()).contains(look))
    }

    fn has_outgrown_its_looks(&self) -> bool {
        self.data.batch.looks.as_ref().is_some_and(|looks| has_outgrown(&self.data.batch, looks))
    }

    /// Release 2 recorded no growth, but runs outside its planned looks show it.
    fn earlier_looks(&self, ids: [&str; 2]) -> usize {
        growth::earlier_looks(&self.data.batch, ids).max(self.has_outgrown_its_looks().into())
    }

    fn level(&self, ids: [&str; 2], early_look: Option<usize>) -> f64 {
        let alpha = growth::level_after(self.earlier_looks(ids), self.alpha());
        let Some(schedule) = &self.schedule else { return alpha };
        match early_look {
            // The runs of several batches do not fall into one batch's looks.
            _ if self.data.is_merged() => schedule.levels(alpha).into_iter().fold(alpha, f64::min),
            Some(look) if self.has_outgrown_its_looks() => schedule.levels(self.alpha())[look - 1],
            None if self.has_outgrown_its_looks() => alpha,
            look => schedule.levels(alpha)[look.unwrap_or(schedule.last_look()) - 1],
        }
    }
}

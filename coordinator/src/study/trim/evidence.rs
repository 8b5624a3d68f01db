//! What a batch's runs show of the whole config, of a trial and of the confirmation. The statistics are the
//! verdict's.

use std::collections::HashMap;

use flow_bench_base::limits::MOST_REPEATS;
use flow_bench_protocol::stored::batch::{Batch, WorthRule};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_verdict::advice::NEAR_GAIN;
use flow_bench_verdict::contest::{Contest, Referee};
use flow_bench_verdict::dataset::Dataset;
use flow_bench_verdict::metric::Metric;
use flow_bench_verdict::stats::{ALPHA, Observation, Paired, Sample, Scale, repeats_needed};
use flow_bench_verdict::worth::{Worth, WorthAnswer};

use super::search::Effect;
use super::state::{Confirmation, Variant};

/// So many pairs of runs that agree make more of them a poor buy.
const AGREEING_PAIRS: usize = 4;

pub struct Evidence {
    pub batch: Batch,
    /// The last of each run.
    pub records: Vec<RunRecord>,
    /// The tasks that the command has chosen.
    pub tasks: Vec<String>,
}

impl Evidence {
    /// The scored runs of a config on the chosen tasks.
    pub fn runs(&self, config: &str) -> Vec<&RunRecord> {
        let counts = |run: &&RunRecord| run.outcome.is_scored() && self.tasks.contains(&run.task);
        self.records.iter().filter(|run| run.config == config).filter(counts).collect()
    }

    /// How many of its first repetitions have a scored run on every task.
    pub fn complete_reps(&self, config: &str) -> u32 {
        let runs = self.runs(config);
        (1..).take_while(|rep| runs.iter().filter(|run| run.rep == *rep).count() == self.tasks.len()).count()
            as u32
    }

    /// What one run on each task costs, with the owner. `None` without a run, or if one has no price.
    pub fn usd_a_rep(&self, config: &str) -> Option<f64> {
        let runs = self.runs(config);
        let price = |run: &&RunRecord| Some((run.stages.total.usd? + run.stages.owner.usd?).dollars());
        let sum = runs.iter().map(price).sum::<Option<f64>>().filter(|_| !runs.is_empty())?;
        Some(sum / runs.len() as f64 * self.tasks.len() as f64)
    }

    /// The repetitions that would confirm a pack that loses nothing, four times in five, on these tasks.
    pub fn reps_to_confirm(&self, config: &str, rule: WorthRule) -> u32 {
        // Without repeats, the spread of all runs stands in for that of one task's. It is no smaller.
        let has_repeats = self.complete_reps(config) > 1;
        let observe = |run: &RunRecord| {
            let task = self.tasks.iter().position(|task| has_repeats && *task == run.task).unwrap_or(0);
            Some(Observation { task, value: run.score.share()?, ceiling: 1.0 })
        };
        let scores: Sample = self.runs(config).into_iter().filter_map(observe).collect();
        let gap = (-rule.min_gain / 100.0).max(NEAR_GAIN);
        let needed =
            Paired::of(&scores, &scores).and_then(|same| repeats_needed(&same, Scale::Score, gap, ALPHA));
        let groups = if has_repeats { 1 } else { self.tasks.len() as u32 };
        needed.map_or(MOST_REPEATS, |needed| needed.div_ceil(groups)).clamp(2, MOST_REPEATS)
    }

    /// A trial against its parents, as one of so many `trials` that share the chance of error.
    pub fn trial(&self, trial: &Variant, whole: &str, trials: usize) -> Option<Contest> {
        let is_in = |task: &String, rep: u32| rep <= trial.reps && self.tasks.contains(task);
        let mut data = self.dataset([&trial.config, whole], is_in);
        data.batch.looks = None;
        contest(&data, trials, None)
    }

    /// `None` if the trial lost runs that its parent did not, or if no model met its change.
    pub fn effect(&self, trial: &Variant, whole: &str, contest: &Contest) -> Option<Effect> {
        if contest.is_untested() || contest.counts[0].lost() > contest.counts[1].lost() {
            return None;
        }
        let parents: HashMap<_, _> =
            self.runs(whole).into_iter().map(|run| ((&run.task, run.rep), run)).collect();
        let gain =
            |run: &RunRecord| Some(run.score.share()? - parents.get(&(&run.task, run.rep))?.score.share()?);
        let gains: Vec<f64> = self.runs(&trial.config).into_iter().filter_map(gain).collect();
        let range = [f64::min, f64::max].map(|pick| gains.iter().copied().reduce(pick).unwrap_or_default());
        Some(Effect {
            gain: contest.gain()?,
            gain_bounds: contest.comparison(Metric::Score)?.these_tasks.bounds,
            gain_range: Some(range).filter(|_| gains.len() >= AGREEING_PAIRS),
            bill: contest.bill()?,
        })
    }

    /// The lighter config against the whole one, on the confirmation's runs alone. The answer is for tasks like
    /// these where that is settled. Each of the two claims errs towards a yes at most 2.5% of the time.
    pub fn confirmation(&self, confirmation: &Confirmation, rule: WorthRule) -> Option<Worth> {
        let data = self.dataset([&confirmation.lighter.config, &confirmation.whole], |_, _| true);
        let contest = contest(&data, 1, Some(rule))?;
        let widest = contest.worth.filter(|worth| worth.answer() != WorthAnswer::CannotTell);
        widest.or(contest.worth_on_these_tasks).or(contest.worth)
    }

    /// Of a config and its baseline.
    fn dataset(&self, configs: [&str; 2], includes: impl Fn(&String, u32) -> bool) -> Dataset {
        let is_in = |config: &str, task: &String, rep| configs.contains(&config) && includes(task, rep);
        let mut batch = Batch { baseline: Some(configs[1].into()), ..self.batch.clone() };
        batch.searched.clear();
        batch.runs.retain(|run| is_in(&run.config, &run.task, run.rep));
        let records = self.records.iter().filter(|run| is_in(&run.config, &run.task, run.rep));
        Dataset::new(batch, records.cloned().collect())
    }
}

fn contest(data: &Dataset, contenders: usize, rule: Option<WorthRule>) -> Option<Contest> {
    let mut referee = Referee::new(data);
    referee.contenders = contenders.max(1);
    (data.configs.len() == 2).then(|| referee.contest(1, 0, rule))
}

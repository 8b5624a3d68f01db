//! Which configs `--until-decided` stops, and which runs are still to make. It depends on the batch folder alone.

use std::collections::{BTreeMap, HashSet};

use flow_bench_protocol::batch::{PlannedRun, WorthRule};
use flow_bench_protocol::score::Outcome;

use super::dataset::Dataset;
use super::looks::Schedule;
use super::worth::{Answer, Measured, Worth};
use crate::stats::{ALPHA, Claim};

#[derive(Clone, Debug)]
pub struct StoppedConfig {
    pub config: String,
    /// The looks that it had, and those that were planned.
    pub looks: [usize; 2],
    pub rule: WorthRule,
    pub cause: StopCause,
}

#[derive(Clone, Copy, Debug)]
pub enum StopCause {
    Settled(Worth),
    /// It could gain no more than this, from -1 to 1, if it passed everything from here on.
    NoRoom(f64),
}

#[derive(Default)]
pub struct Stopping {
    pub stopped: Vec<StoppedConfig>,
    /// The unfinished runs up to each open config's next look.
    pub next: Vec<PlannedRun>,
    /// The runs that no config needs any more.
    pub saved: Vec<PlannedRun>,
}

impl Stopping {
    pub fn of(data: &Dataset) -> Self {
        let finished = data.runs.iter().filter(|run| run.record.outcome.is_final());
        let finished: HashSet<_> = finished.map(|run| &run.record.name).collect();
        let unfinished = data.batch.runs.iter().filter(|run| !finished.contains(&run.name));
        let (Some(schedule), Some(rule), Some(baseline)) =
            (Schedule::of(data), data.batch.worth, &data.batch.baseline)
        else {
            return Self { next: unfinished.cloned().collect(), ..Self::default() };
        };

        let mut stopping = Self::default();
        // For each config that goes on, the look that it runs up to.
        let mut targets = BTreeMap::new();
        for config in data.configs.iter().filter(|config| *config != baseline) {
            let look = schedule.reached(config, baseline);
            match stop_cause(data, &schedule, rule, [config, baseline], look) {
                Some(cause) => {
                    let looks = [look, schedule.last_look()];
                    stopping.stopped.push(StoppedConfig { config: config.clone(), looks, rule, cause });
                }
                None => {
                    targets.insert(config, look + 1);
                }
            }
        }
        if let Some(&furthest) = targets.values().max() {
            targets.insert(baseline, furthest);
        }
        // Grading a stored patch is free, so it is never saved.
        let ungraded = data.runs.iter().filter(|run| run.record.outcome == Outcome::Ungraded);
        let ungraded: HashSet<_> = ungraded.map(|run| &run.record.name).collect();
        for run in unfinished {
            match targets.get(&run.config) {
                _ if ungraded.contains(&run.name) => stopping.next.push(run.clone()),
                Some(&target) if schedule.look_of(&run.task, run.rep) <= target => {
                    stopping.next.push(run.clone())
                }
                Some(_) => {}
                None => stopping.saved.push(run.clone()),
            }
        }
        stopping
    }
}

fn stop_cause(
    data: &Dataset,
    schedule: &Schedule<'_>,
    rule: WorthRule,
    sides: [&str; 2],
    look: usize,
) -> Option<StopCause> {
    if data.is_rehearsal() || look == schedule.last_look() {
        return None;
    }
    let worth = worth_at(schedule, rule, sides, look, Claim::TasksLikeThese);
    if worth.answer() != Answer::CannotTell && look > 0 {
        return Some(StopCause::Settled(worth));
    }
    let room = room(data, schedule, sides)?;
    // Sums of tenths are not exact.
    (room < rule.min_gain / 100.0 - 1e-9).then_some(StopCause::NoRoom(room))
}

/// By the runs and the level of one look. `sides` are the config and its baseline.
pub fn worth_at(
    schedule: &Schedule<'_>,
    rule: WorthRule,
    sides: [&str; 2],
    look: usize,
    claim: Claim,
) -> Worth {
    let [config, baseline] = sides;
    let ours = Measured::of(schedule.runs_up_to(look, config));
    // A baseline that was stored whole has had no look, and says by itself how much room there is.
    if look == 0 && schedule.pending(baseline).is_empty() {
        let theirs = Measured::of(schedule.runs_up_to(schedule.last_look(), baseline));
        return Worth::of(rule, &ours, &theirs, claim, ALPHA);
    }
    let theirs = Measured::of(schedule.runs_up_to(look, baseline));
    Worth::of(rule, &ours, &theirs, claim, schedule.level(look))
}

/// The gain at the end of the batch, if the config passed everything from here on and the baseline did as badly
/// as its runs so far allow. Stopping for lack of it only gives up, and so adds no chance of a wrong answer.
fn room(data: &Dataset, schedule: &Schedule<'_>, [config, baseline]: [&str; 2]) -> Option<f64> {
    let ours = Measured::of(data.runs_of(config));
    let theirs = Measured::of(data.runs_of(baseline));
    let final_scores = |id: &str, measured: &Measured, assumed: f64| {
        // By task: the sum of its scores, and their number.
        let mut sums = BTreeMap::<usize, (f64, f64)>::new();
        for task in 0..data.batch.lock.tasks.len() {
            if let Some((runs, mean)) = measured.score.on_task(task) {
                sums.insert(task, (mean * runs as f64, runs as f64));
            }
        }
        for task in
            schedule.pending(id).iter().filter_map(|run| data.batch.lock.tasks.get_index_of(&run.task))
        {
            let (sum, runs) = sums.entry(task).or_default();
            *sum += assumed;
            *runs += 1.0;
        }
        sums.into_iter().map(|(task, (sum, runs))| (task, sum / runs)).collect::<BTreeMap<_, _>>()
    };
    let best = final_scores(config, &ours, 1.0);
    let worst = final_scores(baseline, &theirs, theirs.lowest_score(ALPHA));
    let gains: Vec<_> = best.iter().filter_map(|(task, ours)| Some(ours - worst.get(task)?)).collect();
    (!gains.is_empty()).then(|| gains.iter().sum::<f64>() / gains.len() as f64)
}

//! Which configs `--until-decided` stops, and which runs are still to make.

use std::collections::{BTreeMap, HashSet};

use flow_bench_protocol::stored::batch::{PlannedRun, WorthRule};
use flow_bench_protocol::stored::score::Outcome;

use crate::bounds::RunValue;
use crate::contest::Referee;
use crate::dataset::Dataset;
use crate::looks::Schedule;
use crate::metric::Metric;
use crate::side::{Side, lowest_score};
use crate::stats::{Observation, Paired, Sample};
use crate::worth::{Worth, WorthAnswer};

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
    /// The config could gain no more than this, from -1 to 1, if it passed everything from here on.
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
        let finished =
            data.runs.iter().filter(|run| run.record.outcome.is_final() || run.lacks_work_to_grade);
        let finished: HashSet<_> = finished.map(|run| &run.record.name).collect();
        let unfinished = data.batch.runs.iter().filter(|run| !finished.contains(&run.name));
        let referee = Referee::new(data);
        let (Some(schedule), Some(rule), true) = (&referee.schedule, data.batch.worth, data.has_baseline())
        else {
            return Self { next: unfinished.cloned().collect(), ..Self::default() };
        };

        let mut stopping = Self::default();
        // For each config that goes on, the look that it runs up to.
        let mut targets = BTreeMap::new();
        for (place, config) in data.configs.iter().enumerate().skip(1) {
            let pair = [place, data.baseline_of(place).unwrap_or(0)];
            let look = schedule.reached(config, &data.configs[pair[1]]);
            if let Some(cause) = stop_cause(&referee, schedule, rule, pair, look) {
                let looks = [look, schedule.last_look()];
                stopping.stopped.push(StoppedConfig { config: config.clone(), looks, rule, cause });
                continue;
            }
            for needed in data.with_ancestors(pair) {
                let target = targets.entry(&data.configs[needed]).or_default();
                *target = usize::max(*target, look + 1);
            }
        }
        // A parent goes on for as long as a fork needs its runs.
        stopping.stopped.retain(|stopped| !targets.contains_key(&stopped.config));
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

/// Moves the runs that no config needs any more from the missing to the saved, and returns the stopped configs.
pub fn set_saved_runs_aside(data: &mut Dataset) -> Vec<StoppedConfig> {
    let stopping = Stopping::of(data);
    let saved: HashSet<_> = stopping.saved.iter().map(|run| &run.name).collect();
    data.saved = data.missing.extract_if(.., |run| saved.contains(&run.name)).collect();
    stopping.stopped
}

fn stop_cause(
    referee: &Referee<'_>,
    schedule: &Schedule<'_>,
    rule: WorthRule,
    [config, against]: [usize; 2],
    look: usize,
) -> Option<StopCause> {
    if referee.data.is_rehearsal() || look == schedule.last_look() {
        return None;
    }
    if look > 0 {
        let worth = referee.contest(config, against, Some(rule)).worth?;
        if worth.answer() != WorthAnswer::CannotTell {
            return Some(StopCause::Settled(worth));
        }
    }
    let room = room(referee.data, [config, against])?;
    // Sums of tenths are not exact.
    (room < rule.min_score_gain() / 100.0 - 1e-9).then_some(StopCause::NoRoom(room))
}

/// The gain at the end of the batch, if the config passed everything that it has no score of, and the baseline did
/// as badly as its runs so far allow. Stopping for lack of it only gives up, and so adds no chance of a wrong answer.
fn room(data: &Dataset, pair: [usize; 2]) -> Option<f64> {
    let [ours, theirs] =
        pair.map(|place| Side::of(data, &data.configs[place], |_, _| true).readings(Metric::Score));
    let scored: Vec<RunValue> = theirs.iter().copied().filter(|reading| reading.seen.is_some()).collect();
    let at_the_end = |readings: &[RunValue], assumed: f64| -> Sample {
        let observe =
            |run: &RunValue| Observation { task: run.task, value: run.seen.unwrap_or(assumed), ceiling: 1.0 };
        readings.iter().map(observe).collect()
    };
    Some(Paired::of(&at_the_end(&ours, 1.0), &at_the_end(&theirs, lowest_score(&scored)))?.difference())
}

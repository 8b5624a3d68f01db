//! All that is decided about a set of runs.

use crate::advice::Advice;
use crate::choice::{Choice, most_promising};
use crate::contest::{Contest, Referee};
use crate::dataset::Dataset;
use crate::gate::CiGate;
use crate::stopping::{StopCause, StoppedConfig};

/// Each list is in the order of [`Dataset::configs`].
pub struct Decision {
    /// How many configs share each question's 5% chance of a false verdict.
    pub contenders: usize,
    /// Each config against its baseline, which for a fork is its parent.
    pub contests: Vec<Option<Contest>>,
    /// Each config with a pack against the bare config of its own agent and model, if that is not the baseline.
    pub against_bare: Vec<Option<Contest>>,
    /// What would settle each of `contests` that is still open.
    pub advice: Vec<Option<Advice>>,
    pub choice: Choice,
    pub next_step: Option<Settling>,
    pub gate: CiGate,
    pub stopped: Vec<StoppedConfig>,
}

/// What would settle the choice or, once a config is chosen, the most promising of its forks.
#[derive(Clone, Copy, Debug)]
pub struct Settling {
    /// The places of the config in question, and of the one that it is compared with.
    pub configs: [usize; 2],
    pub advice: Advice,
}

impl Decision {
    /// `stopped` is what [`crate::stopping::set_saved_runs_aside`] returned, before the rule or baseline was replaced.
    pub fn of(data: &Dataset, stopped: Vec<StoppedConfig>) -> Self {
        let referee = Referee::new(data);
        let against = |other: fn(&Dataset, usize) -> Option<usize>| -> Vec<Option<Contest>> {
            let contest = |place| Some(referee.contest(place, other(data, place)?, data.batch.worth));
            (0..data.configs.len()).map(contest).collect()
        };
        let contests = against(Dataset::baseline_of);
        let advise = |contest: Option<&Contest>| {
            let contest = contest.filter(|_| data.selection().is_none())?;
            let has_no_room = |stop: &StoppedConfig| {
                stop.config == data.configs[contest.config] && matches!(stop.cause, StopCause::NoRoom(_))
            };
            Advice::of(data, contest, !stopped.iter().any(has_no_room))
        };
        let compared: Vec<_> = contests.iter().flatten().collect();
        let choice = Choice::of(&referee, &compared);
        let open = match &choice {
            Choice::Open(contest) => Some(&**contest),
            Choice::Settled { config: 0, .. } | Choice::NothingCompared(_) => None,
            Choice::Settled { config, .. } => {
                let forks = compared.iter().copied().filter(|fork| fork.against == *config);
                most_promising(forks, data.batch.worth)
            }
        };
        let next_step = open
            .zip(advise(open))
            .map(|(open, advice)| Settling { configs: [open.config, open.against], advice });
        Self {
            contenders: referee.contenders,
            against_bare: against(Dataset::bare_twin_of),
            advice: contests.iter().map(Option::as_ref).map(advise).collect(),
            next_step,
            choice,
            gate: CiGate::of(data, &compared, &stopped),
            contests,
            stopped,
        }
    }

    pub fn contest(&self, config: usize) -> Option<&Contest> {
        self.contests.get(config)?.as_ref()
    }
}

//! Which trials to make next, and what to drop when there are no more. It reads no file and proves nothing: its
//! choice is confirmed on fresh runs.
//!
//! Each part is tried alone, the likeliest first. Unclear trials then get more repetitions. Last, the parts that
//! could each go are tried together, since one of them may have covered for another.

use std::collections::BTreeSet;

use super::part::{Candidate, Part};

/// A smaller saving is not worth any risk.
pub const LEAST_SAVING: f64 = 0.01;
/// A trial joins others in a round only if the money would do at this multiple of whole runs. So a bad estimate
/// overdraws by one trial, and not by a round of them.
const HEADROOM: f64 = 1.5;

/// Forks of the whole config's first `reps` repetitions.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub without: BTreeSet<Part>,
    pub reps: u32,
}

/// A trial's runs against their parents.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    /// The difference in mean score, from -1 to 1.
    pub gain: f64,
    pub gain_bounds: Option<[f64; 2]>,
    /// The lowest and the highest difference between a run and its parent, where enough pairs have one.
    pub gain_range: Option<[f64; 2]>,
    /// The ratio of the total costs.
    pub bill: f64,
}

pub struct Search<'a> {
    /// The likeliest first.
    pub candidates: &'a [Candidate],
    /// A trial has no effect if it lost runs, or if no model met its change.
    pub tried: &'a [(Trial, Option<Effect>)],
    /// The rule's, from -1 to 1.
    pub min_gain: f64,
    pub first_reps: u32,
    pub most_reps: u32,
    /// The repetitions that the whole config has already.
    pub whole_reps: u32,
    /// What one repetition of the whole config costs, on all tasks.
    pub whole_usd: f64,
    /// What the search may still spend.
    pub usd: f64,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Try(Vec<Trial>),
    Drop(BTreeSet<Part>),
}

impl Search<'_> {
    pub fn next(&self) -> Next {
        let mut promising: Vec<(&Part, &Trial, Effect)> = Vec::new();
        let (mut untried, mut unclear) = (Vec::new(), Vec::new());
        for Candidate { part, .. } in self.candidates {
            let without = BTreeSet::from([part.clone()]);
            match self.find(&without) {
                None => untried.push(Trial { without, reps: self.first_reps }),
                Some((trial, Some(effect))) => {
                    if is_promising(effect, self.min_gain) {
                        promising.push((part, trial, *effect));
                    }
                    if self.is_unclear(effect) && trial.reps < self.most_reps {
                        unclear.push(Trial { without, reps: (2 * trial.reps).min(self.most_reps) });
                    }
                }
                Some((_, None)) => {}
            }
        }
        promising.sort_by(|(.., ours), (.., theirs)| ours.bill.total_cmp(&theirs.bill));
        let together = Trial {
            without: promising.iter().map(|(part, ..)| (*part).clone()).collect(),
            reps: promising.iter().map(|(_, trial, _)| trial.reps).min().unwrap_or(self.first_reps),
        };
        // Another part that could go is of no use unless the money does for trying it with these.
        let kept_back = self.share_to_buy(&together) * f64::from(together.reps) * self.whole_usd;
        for wanted in [untried, unclear] {
            let round = self.round(wanted, self.usd - kept_back);
            if !round.is_empty() {
                return Next::Try(round);
            }
        }
        self.join(&promising.iter().map(|(part, ..)| *part).collect::<Vec<_>>(), together)
    }

    fn is_unclear(&self, effect: &Effect) -> bool {
        let limit = least_gain(self.min_gain);
        let spans_the_limit =
            |ends: Option<[f64; 2]>| ends.is_none_or(|[low, high]| low < limit && limit <= high);
        saves(effect) && spans_the_limit(effect.gain_bounds) && spans_the_limit(effect.gain_range)
    }

    /// Tries all of `parts` together. If that fails it adds them one by one, the largest saving first.
    fn join(&self, parts: &[&Part], together: Trial) -> Next {
        let Some((first, others)) = parts.split_first() else { return Next::Drop(BTreeSet::new()) };
        let mut dropped = BTreeSet::from([(*first).clone()]);
        let all_at_once = [others].into_iter().filter(|others| others.len() > 1);
        for more in all_at_once.chain(others.chunks(1)) {
            let without = dropped.iter().chain(more.iter().copied()).cloned().collect();
            let trial = Trial { without, reps: together.reps };
            match self.find(&trial.without) {
                None if self.price(&trial) <= self.usd => return Next::Try(vec![trial]),
                Some((_, Some(effect))) if is_promising(effect, self.min_gain) => dropped = trial.without,
                _ => {}
            }
        }
        Next::Drop(dropped)
    }

    fn round(&self, wanted: Vec<Trial>, mut usd: f64) -> Vec<Trial> {
        let mut round = Vec::new();
        for trial in wanted {
            let at_worst = HEADROOM * self.price_at(1.0, &trial);
            if at_worst <= usd || (round.is_empty() && self.price(&trial) <= usd) {
                usd -= at_worst;
                round.push(trial);
            } else if !round.is_empty() {
                break;
            }
        }
        round
    }

    fn price(&self, trial: &Trial) -> f64 {
        self.price_at(self.share_to_buy(trial), trial)
    }

    fn share_to_buy(&self, trial: &Trial) -> f64 {
        let left_out = self.candidates.iter().filter(|candidate| trial.without.contains(&candidate.part));
        left_out.map(|candidate| candidate.share_to_buy).sum::<f64>().min(1.0)
    }

    /// With the parents that are still to be bought.
    fn price_at(&self, share: f64, trial: &Trial) -> f64 {
        let made = self.find(&trial.without).map_or(0, |(made, _)| made.reps);
        let [forks, parents] = [made, self.whole_reps].map(|made| f64::from(trial.reps.saturating_sub(made)));
        (share * forks + parents) * self.whole_usd
    }

    fn find(&self, without: &BTreeSet<Part>) -> Option<&(Trial, Option<Effect>)> {
        self.tried.iter().find(|(trial, _)| trial.without == *without)
    }
}

pub fn is_promising(effect: &Effect, min_gain: f64) -> bool {
    effect.gain >= least_gain(min_gain) && saves(effect)
}

/// The confirmation has to rule out the loss that the rule tolerates, so a trial may use up only half of it.
fn least_gain(min_gain: f64) -> f64 {
    min_gain / 2.0
}

fn saves(effect: &Effect) -> bool {
    effect.bill <= 1.0 - LEAST_SAVING
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parts are steps, the likeliest first. A fork buys half a run, and a repetition costs a dollar.
    fn search(
        parts: u32,
        mut usd: f64,
        most_reps: u32,
        world: impl Fn(&[u32], u32) -> Option<Effect>,
    ) -> Ended {
        let candidate = |number| Candidate {
            part: Part::Step { number },
            runs: 1,
            usd: 0.1,
            delivered: 0.0,
            share_to_buy: 0.5,
        };
        let candidates: Vec<_> = (1..=parts).map(candidate).collect();
        let numbers = |set: &BTreeSet<Part>| -> Vec<u32> {
            (1..=parts).filter(|&number| set.contains(&Part::Step { number })).collect()
        };
        let mut tried: Vec<(Trial, Option<Effect>)> = Vec::new();
        let mut trials = Vec::new();
        loop {
            let whole_reps = tried.iter().map(|(trial, _)| trial.reps).max().unwrap_or(1);
            let (candidates, min_gain) = (&candidates, -0.1);
            let search = Search {
                candidates,
                tried: &tried,
                min_gain,
                first_reps: 1,
                most_reps,
                whole_reps,
                whole_usd: 1.0,
                usd,
            };
            let round = match search.next() {
                Next::Drop(dropped) => return Ended { dropped: numbers(&dropped), trials, usd },
                Next::Try(round) => round,
            };
            usd -= round.iter().map(|trial| search.price(trial)).sum::<f64>();
            for trial in round {
                trials.push((numbers(&trial.without), trial.reps));
                tried.retain(|(earlier, _)| earlier.without != trial.without);
                tried.push((trial.clone(), world(&numbers(&trial.without), trial.reps)));
            }
        }
    }

    struct Ended {
        dropped: Vec<u32>,
        trials: Vec<(Vec<u32>, u32)>,
        usd: f64,
    }

    /// Each part that is gone saves a tenth, and the first a little more.
    fn effect(without: &[u32], gain: f64) -> Option<Effect> {
        let bill = 1.0 - 0.1 * without.len() as f64 - if without.contains(&1) { 0.05 } else { 0.0 };
        Some(Effect { gain, gain_bounds: None, gain_range: Some([gain; 2]), bill })
    }

    #[test]
    fn of_a_useless_part_a_useful_one_and_a_pair_only_the_first_goes() {
        let world = |without: &[u32], _| effect(without, if without == [1] { 0.0 } else { -0.3 });
        let ended = search(4, f64::INFINITY, 8, world);
        assert_eq!((ended.dropped, ended.trials.len()), (vec![1], 4));
    }

    #[test]
    fn of_two_parts_that_cover_for_each_other_one_stays() {
        let both = |without: &[u32]| without.contains(&1) && without.contains(&2);
        let ended =
            search(3, f64::INFINITY, 1, |without, _| effect(without, if both(without) { -0.5 } else { 0.0 }));
        assert_eq!(ended.dropped, [1, 3]);
        let ended = search(3, f64::INFINITY, 1, |without, _| effect(without, 0.0));
        assert_eq!((ended.dropped, ended.trials.len()), (vec![1, 2, 3], 4));
    }

    #[test]
    fn a_part_stays_if_it_saves_nothing_or_its_trial_shows_nothing() {
        let world = |without: &[u32], _| {
            effect(without, 0.0).filter(|_| without == [1]).map(|it| Effect { bill: 1.0, ..it })
        };
        assert!(search(2, f64::INFINITY, 4, world).dropped.is_empty());
    }

    #[test]
    fn only_an_unclear_trial_is_repeated() {
        let world = |without: &[u32], reps| match (without, reps) {
            ([2], 1 | 2) => effect(without, -0.2).map(|it| Effect { gain_range: Some([-1.0, 0.0]), ..it }),
            _ => effect(without, 0.0),
        };
        let ended = search(2, f64::INFINITY, 16, world);
        assert_eq!(ended.trials, [(vec![1], 1), (vec![2], 1), (vec![2], 2), (vec![2], 4), (vec![1, 2], 1)]);
    }

    #[test]
    fn the_money_goes_to_the_likeliest_and_nothing_untried_is_dropped() {
        for quarters in 0..40 {
            let ended = search(8, f64::from(quarters) / 4.0, 1, |without, _| effect(without, 0.0));
            assert!(ended.usd >= 0.0, "{quarters}");
            assert_eq!(ended.dropped, (1..=ended.dropped.len() as u32).collect::<Vec<_>>());
            assert!(
                ended.dropped.is_empty() || ended.trials.iter().any(|(without, _)| *without == ended.dropped)
            );
            assert_eq!(ended.dropped.is_empty(), quarters < 2);
        }
    }
}

//! A batch that grows after it was judged takes another look, and each look is another chance of a false verdict.
//!
//! The first look has the whole level, since most batches have no other. All later ones together add a sixth at most.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::batch::{Batch, Growth, PlannedRun};

/// One run has no interval, so nothing can be concluded from it.
const FEWEST_RUNS: usize = 2;
/// The share of the first look's level that the second has. Each one after it has half of the one before.
const SECOND_LOOK: f64 = 0.08;
/// Critical values lose their precision at lower levels. Looks that late add next to nothing.
const MOST_HALVINGS: usize = 8;

/// The level at which to test, when `alpha` is that of the first look.
pub fn level_after(earlier_looks: usize, alpha: f64) -> f64 {
    match earlier_looks.checked_sub(1) {
        None => alpha,
        Some(halvings) => alpha * SECOND_LOOK / f64::from(1_u32 << halvings.min(MOST_HALVINGS)),
    }
}

/// How often these two configs were judged against each other, and then got more runs.
pub fn earlier_looks(batch: &Batch, pair: [&str; 2]) -> usize {
    let concerns = |growth: &&Growth| {
        pair.iter().all(|id| growth.judged.contains(*id))
            && pair.iter().any(|id| growth.configs.contains(*id))
    };
    batch.grown.iter().filter(concerns).count()
}

/// Notes that `added` runs join a batch. `scored` has the config of each run that it has a score of.
pub fn record<'a>(batch: &mut Batch, scored: impl IntoIterator<Item = &'a str>, added: &[PlannedRun]) {
    let Some(growth) = of(scored, added.iter().map(|run| run.config.as_str())) else { return };
    match batch.grown.last_mut() {
        // Nothing has been learned since, so this is the same look with more runs.
        Some(last) if last.scored_runs == growth.scored_runs => last.configs.extend(growth.configs),
        _ => batch.grown.push(growth),
    }
}

/// Each iterator has the config of each of its runs. `None` if no answer can have been known, or none is affected.
pub fn of<'a, 'b>(
    scored: impl IntoIterator<Item = &'a str>,
    added: impl IntoIterator<Item = &'b str>,
) -> Option<Growth> {
    let mut scored: Vec<_> = scored.into_iter().collect();
    scored.sort_unstable();
    let by_config = scored.chunk_by(|ours, theirs| ours == theirs);
    let judged: BTreeSet<String> =
        by_config.filter(|runs| runs.len() >= FEWEST_RUNS).map(|runs| runs[0].to_owned()).collect();
    let configs: BTreeSet<String> =
        added.into_iter().filter(|config| judged.contains(*config)).map(String::from).collect();
    (judged.len() > 1 && !configs.is_empty()).then_some(Growth { scored_runs: scored.len(), judged, configs })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_looks_add_less_than_a_fifth_to_the_first() {
        let all: f64 = (0..100).map(|earlier| level_after(earlier, 0.05)).sum();
        assert!((0.05..0.06).contains(&all), "{all}");
    }

    #[test]
    fn only_more_runs_of_configs_that_could_be_compared_are_a_look() {
        let grows = |scored: &str, added: &str| of(scored.split(' '), added.split(' ')).is_some();
        assert!(grows("bare pack bare pack", "pack"));
        assert!(!grows("bare pack bare pack", "new"));
        assert!(!grows("bare bare", "bare pack"));
        assert!(!grows("bare pack", "bare pack"));
    }
}

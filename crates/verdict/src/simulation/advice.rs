//! How often a verdict is false when the advice is taken, and taken again.

use super::trials::{MOST_ERRORS, Random, Runs, bounded, costs, means, passes, print};
use super::worth::{RuleWorld, evidence};
use crate::advice::{Question, size_by_rule};
use crate::comparison::Verdict;
use crate::growth::level_after;
use crate::stats::{ALPHA, Claim, SMALLEST_SHARE_OF_CEILING, Scale};
use crate::worth::{Demand, Worth, WorthAnswer};

const LOOKS: usize = 4;

fn levels(earlier_looks: usize) -> [f64; 2] {
    [earlier_looks, earlier_looks + 1].map(|looks| level_after(looks, ALPHA))
}

fn extend(runs: &mut [Runs; 2], more: [Runs; 2]) {
    for (runs, more) in runs.iter_mut().zip(more) {
        runs.extend(more);
    }
}

/// Whether there is an answer by the first look, by the second and by the last, which follows the third advice.
fn by_look(answered_at: Option<usize>) -> [f64; 3] {
    [0, 1, LOOKS - 1].map(|look| answered_at.is_some_and(|at| at <= look).into())
}

/// The look at which the score gets a verdict, without a rule.
fn look_with_a_verdict(tasks: usize, reps: usize, gain: f64, random: &mut Random) -> Option<usize> {
    let mut runs = passes(tasks, reps, gain, random);
    for look in 0..LOOKS {
        let pair = bounded([&runs[0], &runs[1]], Scale::Score);
        let interval = pair.interval(Claim::TasksLikeThese, levels(look)[0]);
        if Verdict::of(interval, Scale::Score) != Verdict::CannotTell {
            return Some(look);
        }
        // The choice is settled once a gain that matters is ruled out.
        interval.filter(|[_, high]| *high >= SMALLEST_SHARE_OF_CEILING)?;
        let size = Question { pair: &pair, demand: Demand::AtLeast(0.0), near: SMALLEST_SHARE_OF_CEILING }
            .size(levels(look))
            .ok()?;
        let more = passes(size - runs[0].len(), reps, gain, random);
        extend(&mut runs, more);
    }
    None
}

/// The look at which `worth` says yes or no.
fn look_with_an_answer(world: &RuleWorld, random: &mut Random) -> Option<usize> {
    let rule = world.rule();
    let mut scores = world.scores(world.tasks, random);
    let mut usd = costs(world.tasks, 1, world.cost, 0.2, random);
    for look in 0..LOOKS {
        let tasks = scores[0].len();
        let evidence = evidence([&scores, &usd], tasks);
        let worth = Worth::of(rule, &evidence, Claim::TasksLikeThese, levels(look)[0]);
        if worth.answer() != WorthAnswer::CannotTell {
            return Some(look);
        }
        let more = size_by_rule(rule, &worth, &evidence, levels(look)).ok()? - tasks;
        extend(&mut scores, world.scores(more, random));
        extend(&mut usd, costs(more, 1, world.cost, 0.2, random));
    }
    None
}

#[test]
fn taking_the_advice_three_times_keeps_the_error_rate() {
    for tasks in [12, 30] {
        let rates = means(|random| by_look(look_with_a_verdict(tasks, 1, 0.0, random)));
        print(&format!("false verdicts by look 1, 2 and 4: identical configs, {tasks} tasks"), &rates);
        assert!(rates[2] <= MOST_ERRORS);
    }
    for (name, cost, chances) in [("cost", 1.5, [0.7, 0.0, 0.2]), ("gain", 0.7, [0.2, 0.1, 0.4])] {
        let world = RuleWorld { tasks: 24, cost, chances, min_gain: 10.0 };
        let rates = means(|random| by_look(look_with_an_answer(&world, random)));
        print(&format!("false answers by look 1, 2 and 4: {name} at the edge"), &rates);
        assert!(rates[2] <= MOST_ERRORS);
    }
}

#[test]
fn taking_the_advice_settles_a_real_gap() {
    let without_a_rule = means(|random| by_look(look_with_a_verdict(12, 1, 2.0, random)));
    print("verdicts by look 1, 2 and 4: more passes, 12 tasks", &without_a_rule);
    let world = RuleWorld { tasks: 12, cost: 0.9, chances: [0.45, 0.05, 0.3], min_gain: 10.0 };
    let by_rule = means(|random| by_look(look_with_an_answer(&world, random)));
    print("answers by look 1, 2 and 4: 40 points at 0.9×, 12 tasks", &by_rule);
    for [first, second, last] in [without_a_rule, by_rule] {
        assert!((second - first) / (1.0 - first) > 0.7 && last > 0.95);
    }
}

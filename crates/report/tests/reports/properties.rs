//! What every decision keeps to, on seeded batches of many shapes.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::score::{Breakage, Outcome, Tally};
use flow_bench_verdict::Decision;
use flow_bench_verdict::advice::Advice;
use flow_bench_verdict::choice::{Choice, Ground};
use flow_bench_verdict::comparison::Verdict;
use flow_bench_verdict::contest::Contest;
use flow_bench_verdict::dataset::Dataset;
use flow_bench_verdict::gate::GateStatus;
use flow_bench_verdict::metric::Metric;
use flow_bench_verdict::worth::WorthAnswer;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{Fixture, REQUIREMENTS, end_as, unprice};

const BATCHES: u64 = 150;

/// The runs of `bare` are at the even places, and those of `pack` at the odd ones.
fn batch(random: &mut ChaCha8Rng) -> Fixture {
    let (tasks, reps) = *[(1, 6), (3, 3), (6, 2), (12, 1), (30, 1)].choose(random).unwrap();
    let chances = [random.random_range(0.0..0.7), random.random_range(0.2..1.0)];
    let ratios = [(); 2].map(|()| *[0.3, 0.7, 1.0, 1.4, 4.0].choose(random).unwrap());
    let mut fixture = Fixture::new();
    for task in 0..tasks {
        // Large tasks have a ratio of their own, so that the bill and the typical task can disagree.
        let (size, ratio) = if random.random_bool(0.1) { (50.0, ratios[1]) } else { (1.0, ratios[0]) };
        for _ in 0..reps {
            for (config, chance, ratio) in [("bare", chances[0], 1.0), ("pack", chances[1], ratio)] {
                let passed = (0..REQUIREMENTS).filter(|_| random.random_bool(chance)).count() as u32;
                let usd = size * ratio * random.random_range(0.8..1.25);
                fixture.staged_run(config, &format!("t{task}"), passed, &[("direct", usd)]);
            }
        }
    }
    let max_cost = *[None, Some(0.8), Some(2.0)].choose(random).unwrap();
    let rule = WorthRule::of_score(max_cost, *[-10.0, 0.0, 10.0].choose(random).unwrap());
    fixture.batch.worth = random.random_bool(0.7).then_some(rule);
    fixture
}

fn each_batch(mut check: impl FnMut(u64, Fixture, &mut ChaCha8Rng)) {
    for seed in 0..BATCHES {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        check(seed, batch(&mut random), &mut random);
    }
}

fn decide(fixture: &Fixture) -> Decision {
    Decision::of(&Dataset::new(fixture.batch.clone(), fixture.records.clone()), Vec::new())
}

fn contest(decision: &Decision) -> &Contest {
    decision.contest(1).unwrap()
}

/// 1 for a yes or a higher score, -1 for a no or a lower one, and else 0.
fn rank(decision: &Decision) -> i32 {
    let contest = contest(decision);
    match (contest.worth.map(|worth| worth.answer()), contest.verdict(Metric::Score)) {
        (Some(WorthAnswer::Yes), _) | (None, Ok(Verdict::Better)) => 1,
        (Some(WorthAnswer::No), _) | (None, Ok(Verdict::Worse)) => -1,
        _ => 0,
    }
}

fn copy(fixture: &Fixture) -> Fixture {
    Fixture { trim: None, batch: fixture.batch.clone(), records: fixture.records.clone() }
}

#[test]
fn breaking_more_never_raises_a_score_or_an_answer() {
    let mut fell = 0;
    each_batch(|seed, mut fixture, random| {
        let mut before = decide(&fixture);
        for _ in 0..5 {
            let run = 2 * random.random_range(0..fixture.records.len() / 2) + 1;
            fixture.records[run].score.grade.broken = Some(Breakage { tests: 1, ..Breakage::default() });
            let after = decide(&fixture);
            assert!(contest(&after).gain() <= contest(&before).gain(), "seed {seed}");
            assert!(rank(&after) <= rank(&before), "seed {seed}");
            fell += rank(&before) - rank(&after);
            before = after;
        }
    });
    assert!(fell > 20, "{fell}");
}

/// The batch with these runs at their worst for `pack`, or at their best. `usd` says whether their costs are unknown.
fn extreme(fixture: &Fixture, runs: &[usize], is_worst: bool, usd: bool) -> Fixture {
    let mut case = copy(fixture);
    for &run in runs {
        let does_badly = (run % 2 == 1) == is_worst;
        let record = &mut case.records[run];
        if usd {
            record.stages.total.usd = Some(if does_badly { 1e5 } else { 0.0 }.into());
        } else {
            record.score.grade.hidden =
                Some(Tally { passed: if does_badly { 0 } else { REQUIREMENTS }, total: REQUIREMENTS });
        }
    }
    case
}

fn some_runs(fixture: &Fixture, random: &mut ChaCha8Rng) -> Vec<usize> {
    (0..random.random_range(1..=3)).map(|_| random.random_range(0..fixture.records.len())).collect()
}

#[test]
fn lost_scores_leave_exactly_the_answers_that_the_least_favourable_case_gives() {
    let mut seen = [0; 3];
    each_batch(|seed, mut fixture, random| {
        let lost = some_runs(&fixture, random);
        let [worst, best] =
            [true, false].map(|is_worst| rank(&decide(&extreme(&fixture, &lost, is_worst, false))));
        lost.iter().for_each(|&run| end_as(&mut fixture.records[run], Outcome::Ungraded));
        let decision = decide(&fixture);
        let found = rank(&decision);
        // With under four tasks left, the answer is for these tasks, and so to another question.
        if contest(&decision).comparison(Metric::Score).unwrap().tasks != 3
            || fixture.batch.lock.tasks.len() == 3
        {
            assert_eq!([found == 1, found == -1], [worst == 1, best == -1], "seed {seed}");
        }
        seen[(found + 1) as usize] += 1;
    });
    assert!(seen.iter().all(|&batches| batches > 10), "{seen:?}");
}

#[test]
fn unfinished_runs_and_unknown_costs_make_no_yes_that_the_worst_case_would_not_allow() {
    let mut kept = 0;
    each_batch(|seed, whole, random| {
        let lost = some_runs(&whole, random);
        for outcome in [Some(Outcome::Invalid), Some(Outcome::Infrastructure), Some(Outcome::Cancelled), None]
        {
            let mut fixture = copy(&whole);
            for &run in &lost {
                match outcome {
                    Some(outcome) => end_as(&mut fixture.records[run], outcome),
                    None => unprice(&mut fixture.records[run]),
                }
            }
            let found = rank(&decide(&fixture));
            let case = |is_worst| rank(&decide(&extreme(&whole, &lost, is_worst, outcome.is_none())));
            if found != 0 {
                assert_eq!(found, case(found > 0), "seed {seed}, {outcome:?}");
                kept += 1;
            }
        }
    });
    assert!(kept > 100, "{kept}");
}

#[test]
fn the_choice_and_the_gate_agree_with_the_bill_and_with_each_other() {
    let mut disagreements = 0;
    each_batch(|seed, fixture, _| {
        let total = |first: usize| -> f64 {
            fixture
                .records
                .iter()
                .skip(first)
                .step_by(2)
                .map(|run| run.stages.total.usd.unwrap().dollars())
                .sum()
        };
        let bill = total(1) / total(0);
        let decision = decide(&fixture);
        let contest = contest(&decision);
        match contest.verdict(Metric::Usd) {
            Ok(Verdict::Better) => assert!(bill < 1.0, "seed {seed}"),
            Ok(Verdict::Worse) => assert!(bill > 1.0, "seed {seed}"),
            _ => {}
        }
        let cost = contest.comparison(Metric::Usd).unwrap();
        disagreements += usize::from(
            cost.tasks_like_these.is_some_and(|typical| typical.verdict != cost.leading().verdict),
        );
        match decision.choice {
            Choice::Settled { ground: Ground::WorthIt, .. } => {
                assert!(
                    fixture.batch.worth.unwrap().max_cost.is_none_or(|limit| bill <= limit),
                    "seed {seed}"
                );
                assert_eq!(decision.gate.status(), GateStatus::Passed, "seed {seed}");
            }
            Choice::Settled { ground: Ground::Cheaper | Ground::BetterAndCheaper, .. } => {
                assert!(bill < 1.0, "seed {seed}")
            }
            Choice::Settled { ground: Ground::NoneIsWorthIt, .. } => {
                assert_eq!(decision.gate.status(), GateStatus::Failed, "seed {seed}");
            }
            _ => {}
        }
    });
    assert!(disagreements > 0);
}

#[test]
fn every_open_choice_comes_with_advice_and_no_settled_one_does() {
    let mut plans = 0;
    each_batch(|seed, fixture, _| {
        let decision = decide(&fixture);
        assert_eq!(decision.advice[1].is_some(), decision.choice.config().is_none(), "seed {seed}");
        let Some(Advice::Grow { more_tasks, repeat, more_runs, more_usd }) = decision.advice[1] else {
            return;
        };
        let runs = fixture.records.len();
        assert_eq!(
            runs + more_runs,
            2 * (fixture.batch.lock.tasks.len() + more_tasks) * repeat,
            "seed {seed}"
        );
        let spent: f64 = fixture.records.iter().map(|run| run.stages.total.usd.unwrap().dollars()).sum();
        assert!(
            more_runs > 0 && (more_usd.unwrap() / more_runs as f64 - spent / runs as f64).abs() < 1e-6,
            "seed {seed}"
        );
        plans += 1;
    });
    assert!(plans > 20, "{plans}");
}

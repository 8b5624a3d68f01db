//! Measures beside the score: their figures and verdicts, unknown values, and rules that ask for one.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::measure::Measure;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{Fixture, measure};
use crate::worth::{answer, suite};
use crate::{Reported, assert_has};

/// Both configs pass 4 at the same cost. `value` is given the task's number, and whether the run is the pack's.
fn with(tasks: usize, name: &str, value: impl FnMut(usize, bool) -> Option<f64>) -> Fixture {
    let mut fixture = suite(tasks, &[("bare", 4, 1.0), ("pack", 4, 1.0)]);
    fixture.batch.worth = None;
    add(&mut fixture, name, value);
    fixture
}

fn add(fixture: &mut Fixture, name: &str, mut value: impl FnMut(usize, bool) -> Option<f64>) {
    for (place, record) in fixture.records.iter_mut().enumerate() {
        measure(record, name, value(place / 2, record.config == "pack"));
    }
}

fn compared(fixture: &Fixture, name: &str) -> Value {
    Reported::of(fixture).at(&format!("/comparisons/pack/measures/{name}")).clone()
}

#[test]
fn measures_get_figures_and_verdicts_and_those_that_differ_lead() {
    let mut fixture = with(8, "tests_fail_before", |_, _| Some(1.0));
    add(&mut fixture, "footprint", |_, is_pack| Some(if is_pack { 0.6 } else { 1.2 }));
    add(&mut fixture, "coded_early", |_, is_pack| Some(is_pack.into()));
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/pack/measures/footprint/mean", 0.6);
    assert_eq!(reported.at("/configs/bare/measures/coded_early/n"), 8);
    for (name, estimate, verdict) in [
        ("tests_fail_before", 0.0, "cannot_tell"),
        ("footprint", 0.5, "better"),
        ("coded_early", 1.0, "worse"),
    ] {
        reported.assert_near(&format!("/comparisons/pack/measures/{name}/estimate"), estimate);
        assert_eq!(reported.at(&format!("/comparisons/pack/measures/{name}/verdict")), verdict);
    }
    let text = reported.file("results.md");
    assert_has(
        text.split("## Comparison").next().unwrap(),
        "pack measurably differs from bare: footprint, 0.60× against 1.20×; coded before the build, 100% against 0%.",
    );
    assert!(text.find("| Coded before the build").unwrap() < text.find("| Tests fail without").unwrap());
    assert!(
        reported
            .file("runs.csv")
            .lines()
            .next()
            .unwrap()
            .ends_with("solved,tests_fail_before,footprint,coded_early")
    );
    assert!(reported.at("/choice").is_null());
}

#[test]
fn each_measure_that_is_looked_at_makes_a_verdict_harder() {
    // Four wins in eight tasks give t = 2.65. At 7 degrees of freedom, 5% needs 2.36 and 2.5% needs 2.84.
    let mut fixture = with(8, "test_first", |task, is_pack| Some((is_pack && task < 4).into()));
    add(&mut fixture, "review_changed", |_, is_pack| is_pack.then_some(1.0));
    assert_eq!(compared(&fixture, "test_first")["verdict"], "better");
    assert_eq!(compared(&fixture, "review_changed")["withheld"], "no_data");
    add(&mut fixture, "verified", |_, _| Some(1.0));
    assert_eq!(compared(&fixture, "test_first")["verdict"], "cannot_tell");
}

#[test]
fn an_unknown_value_favours_no_config() {
    // The two are the same, but the pack's low values are unknown.
    let mut hiding = suite(6, &[("bare", 4, 1.0), ("pack", 4, 1.0), ("bare", 4, 1.0), ("pack", 4, 1.0)]);
    add(&mut hiding, "mutants_killed", |place, is_pack| {
        Some((place % 2) as f64).filter(|&value| !is_pack || value > 0.0)
    });
    let found = compared(&hiding, "mutants_killed");
    assert_eq!(
        [&found["estimate"], &found["verdict"], &found["withheld"]],
        [&json!(0.5), &json!(null), &json!("unknown_measure")]
    );

    let on_half = with(16, "mutants_killed", |task, is_pack| (task < 8).then_some(is_pack.into()));
    let found = compared(&on_half, "mutants_killed");
    assert_eq!([&found["tasks"], &found["verdict"]], [&json!(8), &json!("better")]);
}

#[test]
fn identical_configs_rarely_differ_in_any_measure_whatever_they_leave_unknown() {
    const BATCHES: usize = 400;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let has_verdict = |_: &usize| {
        let mut fixture = suite(16, &[("bare", 4, 1.0), ("pack", 4, 1.0)]);
        for each in Measure::ALL {
            add(&mut fixture, each.name(), |_, is_pack| {
                let value: f64 = random.random();
                Some(value).filter(|_| !(is_pack && each == Measure::MutantsKilled && value < 0.6))
            });
        }
        let data = flow_bench_verdict::dataset::Dataset::new(fixture.batch, fixture.records);
        let contest = flow_bench_verdict::contest::Referee::new(&data).contest(1, 0, None);
        let differs = |verdict| verdict != flow_bench_verdict::comparison::Verdict::CannotTell;
        contest.measures.iter().any(|found| found.leading().verdict.is_ok_and(differs))
    };
    let false_ones = (0..BATCHES).filter(has_verdict).count();
    println!("{false_ones} of {BATCHES} batches have a false verdict on any measure");
    // 5%, and two standard errors.
    assert!(false_ones <= 28, "{false_ones}");
}

#[test]
fn a_rule_can_ask_for_a_gain_in_a_measure_with_no_loss_of_score() {
    let rule = |rule: Value| -> WorthRule { serde_json::from_value(rule).unwrap() };
    let kills = json!({"measure": "mutants_killed", "min_gain": 20});
    let smaller = json!({"measure": "footprint", "min_gain": 25, "max_loss": 40});
    for (worth, tasks, passed, values, expected) in [
        (&kills, 40, 4, [Some(0.2), Some(0.8)], ["yes", "inside_rule"]),
        (&kills, 12, 4, [Some(0.2), Some(0.8)], ["cannot_tell", "across_limit"]),
        (&kills, 40, 2, [Some(0.2), Some(0.8)], ["no", "too_little_gain"]),
        (&kills, 40, 5, [Some(0.2), Some(0.2)], ["no", "too_little_in_measure"]),
        (&kills, 40, 4, [None, Some(0.8)], ["cannot_tell", "unknown_measure"]),
        (&smaller, 12, 4, [Some(2.0), Some(1.0)], ["yes", "inside_rule"]),
        (&smaller, 12, 4, [Some(2.0), Some(1.8)], ["no", "too_little_in_measure"]),
    ] {
        let mut fixture = suite(tasks, &[("bare", 4, 1.0), ("pack", passed, 1.0)]);
        fixture.batch.worth = Some(rule(worth.clone()));
        add(&mut fixture, worth["measure"].as_str().unwrap(), |_, is_pack| values[usize::from(is_pack)]);
        assert_eq!(answer(&fixture), expected, "{worth} {tasks} {passed} {values:?}");
        let reported = Reported::of(&fixture);
        assert_eq!(reported.at("/choice").is_null(), expected[0] == "cannot_tell");
        assert_eq!(reported.gate().0 == "passed", expected[0] == "yes");
    }
    for (bad, part) in [
        (json!({"max_loss": 5}), "needs a measure"),
        (json!({"measure": "footprint", "min_gain": 100}), "below 100"),
        (json!({"measure": "verified", "max_loss": -5}), "from 0 to 100"),
    ] {
        assert_has(&rule(bad).problem().unwrap(), part);
    }
    for each in Measure::ALL {
        assert_eq!(rule(json!({"measure": each.name()})).measure, Some(each));
    }
}

//! Whether a config is worth it, when `--until-decided` stops it, and what `plan` expects.

use flow_bench_protocol::stored::batch::{PlannedRun, WorthRule};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_report::{Options, forecast_sentences, stop_sentence};
use flow_bench_store::dataset;
use flow_bench_verdict::forecast::{Design, forecast};
use flow_bench_verdict::looks::{Refusal, plan_looks};
use flow_bench_verdict::stopping::Stopping;
use serde_json::json;

use crate::support::{Fixture, end_as, unprice};
use crate::{Reported, assert_has, folder_of};

pub const RULE: WorthRule = WorthRule::of_score(Some(1.5), 10.0);

/// One run of each config on each task. A config is its name, the requirements that it passes of 5, and its cost.
pub fn suite(tasks: usize, configs: &[(&str, u32, f64)]) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.worth = Some(RULE);
    for task in 0..tasks {
        for (place, &(config, passed, usd)) in configs.iter().enumerate() {
            let noise = [0.9, 1.0, 1.1][(task + place) % 3];
            fixture.staged_run(config, &format!("t{task}"), passed, &[("direct", usd * noise)]);
        }
    }
    fixture
}

pub fn answer(fixture: &Fixture) -> [String; 2] {
    let reported = Reported::of(fixture);
    ["worth", "worth_reason"]
        .map(|field| reported.json["comparisons"]["pack"][field].as_str().unwrap_or("").to_owned())
}

#[test]
fn yes_needs_both_intervals_inside_the_rule_and_no_needs_one_outside() {
    let cases = [
        (12, 5, 1.0, ["yes", "inside_rule"]),
        (12, 5, 3.0, ["no", "too_dear"]),
        (12, 5, 1.5, ["cannot_tell", "across_limit"]),
        (12, 0, 1.0, ["no", "too_little_gain"]),
        // The same score on twelve tasks leaves ten points open, and on forty it does not.
        (12, 2, 1.0, ["cannot_tell", "across_limit"]),
        (40, 2, 1.0, ["no", "too_little_gain"]),
        (1, 5, 1.0, ["cannot_tell", "too_few_runs"]),
    ];
    for (tasks, passed, usd, expected) in cases {
        assert_eq!(
            answer(&suite(tasks, &[("bare", 2, 1.0), ("pack", passed, usd)])),
            expected,
            "{tasks} {passed} {usd}"
        );
    }
}

#[test]
fn cheaper_and_no_worse_takes_enough_tasks_to_show_a_rare_break() {
    for (tasks, expected) in [(20, "cannot_tell"), (40, "yes")] {
        let mut fixture = suite(tasks, &[("bare", 5, 1.0), ("pack", 5, 0.5)]);
        fixture.batch.worth = Some(WorthRule::of_score(Some(0.8), -10.0));
        assert_eq!(answer(&fixture)[0], expected);
    }
}

#[test]
fn an_understated_cost_a_bill_over_the_limit_and_a_rehearsal_never_give_yes() {
    type Spoil = fn(&mut Fixture);
    let cases: [(Spoil, &str); 5] = [
        (|fixture| fixture.records[1].stages.incomplete_requests = 1, "cost_understated"),
        (|fixture| unprice(&mut fixture.records[1]), "cost_understated"),
        (
            |fixture| {
                fixture.records.iter_mut().skip(1).step_by(2).for_each(|run| end_as(run, Outcome::Capped))
            },
            "cost_understated",
        ),
        (
            |fixture| {
                fixture.staged_run("bare", "huge", 2, &[("direct", 100.0)]);
                fixture.staged_run("pack", "huge", 5, &[("direct", 200.0)]);
            },
            "bill_over_limit",
        ),
        (|fixture| fixture.batch.rehearsal = true, "rehearsal"),
    ];
    for (spoil, reason) in cases {
        let mut fixture = suite(12, &[("bare", 2, 1.0), ("pack", 5, 1.0)]);
        spoil(&mut fixture);
        assert_eq!(answer(&fixture), ["cannot_tell", reason]);
    }
}

#[test]
fn a_rule_given_afterwards_is_marked_so() {
    let fixture = suite(12, &[("bare", 2, 1.0), ("pack", 5, 2.0)]);
    let locked = Reported::of(&fixture);
    assert_has(&locked.file("results.md"), "On tasks like these, pack is not worth it.");
    assert_has(&locked.file("results.md"), "The rule was locked before any spend.");
    let raised = Reported::with(&[&fixture], &Options { max_cost: Some(3.0), ..Options::default() });
    assert_eq!(raised.at("/comparisons/pack/worth"), "yes");
    assert_eq!(
        *raised.at("/worth_rule"),
        json!({"max_cost": 3.0, "min_gain": 10.0, "given_afterwards": true})
    );
    assert_has(&raised.file("report.html"), "The rule was given afterwards");
}

#[test]
fn the_gate_takes_the_rule_for_these_tasks_and_fails_unless_the_answer_is_yes() {
    // Measurably dearer, but within the rule. It gains on two tasks of four, in every run.
    let mut fixture = Fixture::new();
    fixture.batch.worth = Some(RULE);
    for (task, passed) in [("a", 5), ("b", 5), ("c", 0), ("d", 0)].repeat(5) {
        fixture.staged_run("bare", task, 0, &[("direct", 1.0)]);
        fixture.staged_run("pack", task, passed, &[("direct", 1.2)]);
    }
    assert_eq!(answer(&fixture)[0], "cannot_tell");
    Reported::of(&fixture).assert_gate("passed", "");
    Reported::of(&suite(4, &[("bare", 2, 1.0), ("pack", 2, 1.0)]))
        .assert_gate("failed", "cannot tell whether pack is worth it");
    fixture.batch.rehearsal = true;
    Reported::of(&fixture).assert_gate("failed", "rehearsal");
}

#[cfg(test)]
fn next_wave(fixture: &Fixture) -> Stopping {
    Stopping::of(&dataset::read(folder_of(fixture).path()).unwrap())
}

/// Plays `--until-decided` over `whole`, which has every run's record. `stored` configs have theirs from the start.
/// Returns the batch as it is left, and the last wave.
#[cfg(test)]
fn until_decided(whole: Fixture, stored: &[&str]) -> (Fixture, Stopping) {
    let (records, mut unmade): (Vec<_>, Vec<_>) =
        whole.records.into_iter().partition(|run| stored.contains(&run.config.as_str()));
    let mut fixture = Fixture { trim: None, batch: whole.batch, records };
    let order = fixture.batch.runs.clone();
    plan_looks(&mut fixture.batch, &order).unwrap();
    loop {
        let wave = next_wave(&fixture);
        if wave.next.is_empty() {
            return (fixture, wave);
        }
        fixture
            .records
            .extend(unmade.extract_if(.., |record| wave.next.iter().any(|run| run.name == record.name)));
    }
}

#[test]
fn each_config_stops_once_it_is_settled_and_the_baseline_with_the_last() {
    let (fixture, wave) =
        until_decided(suite(36, &[("bare", 2, 1.0), ("dear", 5, 4.5), ("good", 5, 1.3)]), &[]);
    assert_has(
        &stop_sentence(&wave.stopped[0]),
        "Stopped dear at look 1 of 4. On tasks like these, dear is not worth it",
    );
    assert_has(
        &stop_sentence(&wave.stopped[1]),
        "Stopped good at look 2 of 4. On tasks like these, good is worth it",
    );
    assert_eq!(wave.saved.len(), 27 + 18 + 18);

    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/comparisons/dear/worth"), "no");
    assert_eq!(reported.at("/comparisons/good/worth"), "yes");
    assert_eq!([reported.at("/details/bare/runs/saved"), reported.at("/details/bare/runs/missing")], [18, 0]);
    // 27 × $4.50 + 18 × $1.30 + 18 × $1.
    assert_has(&reported.file("results.md"), "Stopping early saved 63 of 108 planned runs, about $160.");
    assert!(!reported.file("results.md").contains("partial"));
    reported.assert_gate("failed", "Stopped dear");
}

#[test]
fn the_report_of_a_stopped_batch_uses_the_bound_of_its_look() {
    let (fixture, _) = until_decided(suite(36, &[("bare", 2, 1.0), ("pack", 5, 4.5)]), &[]);
    // Three tasks each have 1/0.9, 1.1/1 and 0.9/1.1 times the ratio, so the standard error of its logarithm is
    // 0.05019. At the first of four looks z is 2.3683, which with 8 degrees of freedom is a t of 2.9701.
    let upper = Reported::of(&fixture).at("/comparisons/pack/across_tasks/usd/ci95/1").as_f64().unwrap();
    assert!(((upper / 4.5).ln() - 2.9701 * 0.05019).abs() < 1e-4, "{upper}");
}

#[test]
fn a_wave_that_was_interrupted_decides_nothing_and_is_finished_first() {
    let (mut fixture, _) = until_decided(suite(36, &[("bare", 2, 1.0), ("pack", 5, 4.5)]), &[]);
    end_as(&mut fixture.records[17], Outcome::Cancelled);
    let wave = next_wave(&fixture);
    assert_eq!(wave.next.iter().map(|run| &run.name).collect::<Vec<_>>(), ["pack-t8-r1"]);
    assert!(wave.stopped.is_empty() && wave.saved.is_empty());
    assert_eq!(answer(&fixture)[0], "cannot_tell");
}

#[test]
fn without_room_for_the_gain_a_config_is_stopped() {
    let perfect = || suite(36, &[("bare", 5, 1.0), ("pack", 5, 1.0)]);
    let (fixture, wave) = until_decided(perfect(), &["bare"]);
    assert_has(
        &stop_sentence(&wave.stopped[0]),
        "Stopped pack before its first look: there is no room for the gain asked",
    );
    assert_eq!(wave.saved.len(), 36);
    assert_eq!(answer(&fixture), ["no", "no_room"]);
    Reported::of(&fixture).assert_gate("failed", "no room");

    let (_, wave) = until_decided(perfect(), &[]);
    assert_has(&stop_sentence(&wave.stopped[0]), "Stopped pack at look 2 of 4: there is no room");
}

#[test]
fn an_open_question_and_a_rehearsal_run_to_the_end() {
    let mut rehearsal = suite(12, &[("bare", 2, 1.0), ("pack", 5, 9.0)]);
    rehearsal.batch.rehearsal = true;
    for whole in [suite(12, &[("bare", 2, 1.0), ("pack", 5, 1.5)]), rehearsal] {
        let (fixture, wave) = until_decided(whole, &[]);
        assert_eq!((fixture.records.len(), wave.stopped.len()), (24, 0));
    }
}

#[test]
fn one_task_is_decided_in_waves_of_repetitions() {
    let mut whole = Fixture::new();
    whole.batch.worth = Some(RULE);
    whole.runs("bare", &[(2, 1.0); 12]);
    whole.runs("pack", &[(5, 9.0); 12]);
    let (fixture, wave) = until_decided(whole, &[]);
    assert_eq!(fixture.records.len(), 6);
    assert_has(&stop_sentence(&wave.stopped[0]), "On these tasks, pack is not worth it");
}

#[test]
fn looks_need_a_rule_and_a_baseline_and_cannot_be_stretched() {
    let refusal = |fixture: &mut Fixture| plan_looks(&mut fixture.batch, &[]).unwrap_err();
    assert_eq!(refusal(&mut Fixture::new()), Refusal::NoRule);
    assert_eq!(refusal(&mut suite(8, &[("pack", 2, 1.0)])), Refusal::NothingToCompare);
    let mut fixture = suite(8, &[("bare", 2, 1.0), ("pack", 2, 1.0)]);
    plan_looks(&mut fixture.batch, &[]).unwrap();
    fixture.plan("pack", "t0");
    assert_eq!(refusal(&mut fixture), Refusal::Outgrown);
    assert_eq!(Reported::of(&fixture).at("/comparisons/pack/earlier_looks"), 1);
}

#[test]
fn a_forecast_goes_by_earlier_runs_and_never_takes_unknown_for_zero() {
    let mut pilot = Fixture::new();
    pilot.staged_run("bare", "t0", 3, &[("direct", 1.0)]);
    pilot.staged_run("bare", "t1", 3, &[("direct", 3.0)]);
    pilot.staged_run("pack", "t0", 3, &[("direct", 5.0)]).stages.owner.usd = Some(1.0.into());
    let pilot = folder_of(&pilot);
    let earlier = || vec![dataset::read(pilot.path()).unwrap()];
    let planned = suite(12, &[("bare", 0, 1.0), ("pack", 0, 1.0), ("new", 0, 1.0)]).batch;
    let known: Vec<PlannedRun> = planned.runs.iter().filter(|run| run.config != "new").cloned().collect();
    let design =
        |to_run, budget: f64| Design { batch: &planned, to_run, budget: Some(budget.into()), parallel: 4 };

    // bare: $1, $3 and ten times their mean. pack: twelve times $6. A dollar of the agent's takes 100 s.
    let found = forecast(&design(&known, 100.0), earlier());
    assert_eq!(
        (found.expected_usd, found.expected_s, found.budget_lasts),
        (Some(96.0), Some(8_400.0 / 4.0), Some(true))
    );
    assert_eq!(forecast(&design(&known, 90.0), earlier()).budget_lasts, Some(false));

    let partly = forecast(&design(&planned.runs, 100.0), earlier());
    assert_eq!(partly.budget_lasts, None);
    assert_has(&forecast_sentences(&partly)[0], "expect at least $96");
    assert_has(&forecast_sentences(&partly)[0], "Nothing is known of new.");

    let blind = forecast(&design(&planned.runs, 100.0), Vec::new());
    assert_eq!(blind.expected_usd, None);
    // Two configs share the 5%: exp((2.593 + 0.876) × √((0.2² + 2 × 0.38²) / 12)).
    assert_has(
        &forecast_sentences(&blind)[1],
        "On tasks like these, 12 tasks × 1 run can show a cost gap of 1.78×",
    );
}

#[test]
fn a_forecast_learns_nothing_from_a_rehearsal() {
    let mut fixture = suite(1, &[("bare", 0, 1.0), ("pack", 0, 1.0)]);
    fixture.batch.rehearsal = true;
    let dir = folder_of(&fixture);
    let design = Design { batch: &fixture.batch, to_run: &fixture.batch.runs, budget: None, parallel: 1 };
    let found = forecast(&design, vec![dataset::read(dir.path()).unwrap()]);
    assert_eq!(found.expected_usd, None);
    assert_has(
        &forecast_sentences(&found)[1],
        "cannot show even a large gap in cost, and cannot show even a large gap in score",
    );
}

#[test]
fn a_forecast_says_when_the_rule_is_finer_than_the_runs_can_show() {
    // The t-test's gap is about 3 × deviation / √tasks: tens of points for 12 tasks, and a few for 2,000.
    for (tasks, min_gain, is_too_fine) in
        [(2, 10.0, true), (12, 10.0, true), (12, -10.0, true), (2_000, 10.0, false), (2_000, -10.0, false)]
    {
        let mut batch = suite(tasks, &[("bare", 0, 1.0), ("pack", 0, 1.0)]).batch;
        batch.worth = Some(WorthRule { min_gain, ..RULE });
        let design = Design { batch: &batch, to_run: &batch.runs, budget: None, parallel: 1 };
        let said = forecast_sentences(&forecast(&design, Vec::new())).join(" ");
        assert_eq!(said.contains("more tasks would help"), is_too_fine, "{said}");
    }
}

//! Which runs count, and what is made of unknowns. Expected values are worked out from the inputs.

use flow_bench_protocol::stored::record::SMOKE_TAG;
use flow_bench_protocol::stored::score::{Grade, Outcome};
use serde_json::json;

use crate::support::{Fixture, end_as, unprice};
use crate::{Reported, assert_has};

#[test]
fn a_grader_that_never_started_is_shown_and_not_averaged_in() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(5, 1.0), (5, 3.0)]);
    end_as(fixture.run("bare", 0, 50.0), Outcome::Infrastructure);
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/hidden/mean", 5.0);
    reported.assert_near("/configs/bare/usd/mean", 2.0);
    assert_eq!(reported.at("/configs/bare/hidden/n"), 2);
    assert_eq!(reported.at("/details/bare/runs/infrastructure"), 1);
    reported.assert_near("/spend/usd", 54.0);
    assert_has(&reported.report.terminal(), "1 infrastructure");
}

#[test]
fn capped_runs_count_and_invalid_cancelled_smoke_and_missing_ones_do_not() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(5, 1.0), (4, 2.0)]);
    end_as(fixture.run("bare", 0, 9.0), Outcome::Capped);
    end_as(fixture.run("bare", 0, 20.0), Outcome::Invalid);
    end_as(fixture.run("bare", 0, 20.0), Outcome::Cancelled);
    fixture.run("bare", 0, 20.0).tag = Some(SMOKE_TAG.into());
    fixture.plan("bare", "F1");
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/hidden/mean", 3.0);
    reported.assert_near("/configs/bare/hidden/median", 4.0);
    reported.assert_near("/configs/bare/wall_s/mean", 400.0);
    reported.assert_near("/details/bare/usd_per_requirement", 12.0 / 9.0);
    let runs = json!({ "completed": 2, "capped": 1, "invalid": 1, "infrastructure": 0, "cancelled": 1,
        "missing": 1, "unpriced": 0, "lower_bound": 0, "failed": 0, "ungraded": 0, "saved": 0, "resumed": 0, "went_live_early": 0, "unsure": 0 });
    assert_eq!(*reported.at("/details/bare/runs"), runs);
    assert_has(&reported.file("FINDINGS.md"), "Still missing: bare-r7");
    assert!(reported.outputs().iter().all(|output| !output.contains("bare-r6")));
}

#[test]
fn an_unpriced_run_is_left_out_of_cost_only() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(4, 1.0), (4, 3.0)]);
    unprice(fixture.staged_run("bare", "F1", 1, &[("direct", 7.0), ("pr", 1.0)]));
    let reported = Reported::of(&fixture);
    assert_eq!(
        (reported.at("/configs/bare/usd/n"), reported.at("/configs/bare/hidden/n")),
        (&json!(2), &json!(3))
    );
    reported.assert_near("/details/bare/stages/0/usd", 2.0);
    assert!(reported.at("/details/bare/stages/1/usd").is_null());
    reported.assert_near("/details/bare/usd_per_requirement", 0.5);
    assert_eq!(reported.at("/spend/lower_bound"), true);
    assert_has(&reported.file("results.md"), "known for 2 of 3 runs");
}

#[test]
fn unknown_is_never_zero() {
    let mut fixture = Fixture::new();
    let record = fixture.run("bare", 3, 1.0);
    unprice(record);
    record.score.grade = Grade::default();
    let reported = Reported::of(&fixture);
    for metric in ["usd", "usd_cold", "hidden", "bugs", "suite", "typecheck", "lines_added", "tests_added"] {
        let unknown = json!({ "n": 0, "mean": null, "median": null, "ci95": null });
        assert_eq!(*reported.at(&format!("/configs/bare/{metric}")), unknown);
    }
    assert!(reported.at("/spend/usd").is_null());
    assert!(!reported.report.terminal().contains('$'));
    assert!(!reported.file("FINDINGS.md").contains('$'));
}

#[test]
fn passing_nothing_has_no_cost_per_requirement() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(0, 1.0), (0, 1.0)]);
    assert!(Reported::of(&fixture).at("/details/bare/usd_per_requirement").is_null());
}

#[test]
fn a_response_that_broke_off_makes_the_cost_a_lower_bound() {
    let mut fixture = Fixture::new();
    fixture.run("bare", 3, 1.0);
    fixture.run("bare", 3, 2.0).stages.incomplete_requests = 1;
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/details/bare/runs/lower_bound"), 1);
    for output in
        [reported.report.terminal(), reported.file("FINDINGS.md"), reported.file("charts/cost-by-stage.svg")]
    {
        assert_has(&output, "≥$1.50");
    }
}

#[test]
fn stages_sum_to_the_mean_even_when_runs_and_tasks_differ() {
    let mut fixture = Fixture::new();
    fixture.staged_run("bare", "F1", 3, &[("direct", 1.0), ("implement", 2.0)]);
    fixture.staged_run("bare", "F1", 3, &[("direct", 1.0), ("to-spec", 4.0), ("implement", 2.0)]);
    fixture.staged_run("bare", "F2", 3, &[("direct", 3.0), ("implement", 6.0), ("doodle", 2.0)]);
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/usd/mean", 8.0);
    let expected = [
        ("direct", None, 3, 2.0),
        ("to-spec", Some("specify"), 1, 1.0),
        ("implement", Some("build"), 3, 4.0),
        ("doodle", None, 1, 1.0),
    ];
    for (place, (name, phase, runs, usd)) in expected.into_iter().enumerate() {
        let stage = reported.at(&format!("/details/bare/stages/{place}"));
        assert_eq!(json!([stage["name"], stage["phase"], stage["runs"]]), json!([name, phase, runs]));
        reported.assert_near(&format!("/details/bare/stages/{place}/usd"), usd);
    }
    let markdown = reported.file("results.md");
    assert_has(&markdown, "| Config | no skill | specify | build | unmapped | Total |");
    assert_has(&markdown, "| bare (3 runs) | $2.00 | $1.00 | $4.00 | $1.00 | $8.00 |");
}

#[test]
fn an_absent_step_is_absent_and_not_free() {
    let mut fixture = Fixture::new();
    fixture.run("bare", 3, 1.0).stages.absent.push("pr".into());
    let reported = Reported::of(&fixture);
    assert_eq!(*reported.at("/details/bare/absent"), json!(["pr"]));
    assert_has(&reported.file("results.md"), "| pr | absent | absent | absent | finish | 0 of 1 |");
}

#[test]
fn a_batch_that_has_not_started_reports_that() {
    let mut fixture = Fixture::new();
    assert_has(&Reported::of(&fixture).report.terminal(), "No run has been scored");
    fixture.plan("bare", "F1");
    fixture.plan("pack", "F1");
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/comparisons/pack/usd/withheld"), "no_data");
    assert!(reported.charts().is_empty());
}

#[test]
fn a_config_that_differs_in_more_than_its_packs_is_pointed_out() {
    let mut fixture = Fixture::new();
    fixture.run("bare", 3, 1.0);
    fixture.run("pack", 3, 1.0);
    fixture.batch.lock.configs["pack"].model = "another".into();
    assert_has(
        &Reported::of(&fixture).file("FINDINGS.md"),
        "The baseline differs from pack in its model too.",
    );
}

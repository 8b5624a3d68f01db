//! Runs that failed, await a grade or were resumed, and runs that were not all made alike.

use std::fs;
use std::path::Path;

use flow_bench_base::text::json_line;
use flow_bench_protocol::job::grading::GRADING_RULES;
use flow_bench_protocol::stored::record::LeaseLine;
use flow_bench_protocol::stored::score::{Flag, FlagKind, Outcome, Tally};
use flow_bench_protocol::stored::stages::Resumed;
use flow_bench_report::Report;

use crate::support::{Fixture, end_as};
use crate::{Reported, assert_has, folder_of};

fn two_runs() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(5, 1.0), (5, 2.0)]);
    fixture
}

#[test]
fn a_failed_run_is_in_every_figure_and_counted_beside_it() {
    let mut fixture = two_runs();
    let failed = fixture.run("bare", 2, 6.0);
    end_as(failed, Outcome::Failed);
    failed.score.reason = Some("the prompt is too long".into());
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/hidden/mean", 4.0);
    reported.assert_near("/configs/bare/usd/mean", 3.0);
    assert_eq!(reported.at("/details/bare/runs/failed"), 1);
    let files = ["results.md", "report.html"].map(|name| reported.file(name));
    for output in files.into_iter().chain(reported.charts()).chain([reported.report.terminal()]) {
        assert_has(&output, "1 failed");
        assert!(!output.contains("not counted") && !output.contains("Not scored"));
    }
    assert_has(&reported.file("FINDINGS.md"), "scored as far as the work got: bare-r3.");
    assert_has(&reported.file("runs.csv"), "bare-r3,bare,F1,3,failed,true,");
}

#[test]
fn an_ungraded_run_is_left_out_and_the_report_says_how_to_grade_it() {
    let mut fixture = two_runs();
    end_as(fixture.run("bare", 0, 6.0), Outcome::Ungraded);
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/hidden/mean", 5.0);
    reported.assert_near("/spend/usd", 9.0);
    assert_has(&reported.report.terminal(), "1 ungraded");
    for name in ["results.json", "results.md", "FINDINGS.md", "report.html"] {
        assert_has(&reported.file(name), "grades it for free: bare-r3.");
    }
}

#[test]
fn what_a_break_added_is_spend_and_in_no_figure() {
    // The log has $2.00 for the second run: $1.50 in its figures, $0.20 for the cache, and so $0.30 lost.
    let mut fixture = two_runs();
    let dir = folder_of(&fixture);
    let resumed = &mut fixture.records[1];
    resumed.attempt = 2;
    resumed.stages.total.usd = Some(1.5.into());
    resumed.stages.resumed = Some(Resumed { rebuilt_requests: 9, cold_cache_usd: 0.2.into() });
    resumed
        .score
        .flags
        .push(Flag { kind: FlagKind::WentLiveEarly, detail: "a test's result changed".into() });
    fs::write(dir.path().join("results.jsonl"), fixture.records.iter().map(json_line).collect::<String>())
        .unwrap();
    let reported = Reported::in_folder(dir);
    reported.assert_near("/configs/bare/usd/mean", 1.25);
    reported.assert_near("/spend/usd", 3.0);
    reported.assert_near("/spend/cold_cache_usd", 0.2);
    reported.assert_near("/spend/lost_usd", 0.3);
    assert_eq!(reported.at("/spend/lower_bound"), false);
    let markdown = reported.file("results.md");
    assert_has(&markdown, "bare (2 runs, 1 resumed, 1 went live early)");
    assert_has(&markdown, "$0.200 for a cold cache and $0.300 for lost requests");
    assert!(!markdown.contains("only the last attempt"));
}

#[test]
fn an_attempt_that_never_reported_its_end_makes_the_total_a_lower_bound() {
    let lease = |lease: &str, worker: &str, ended| {
        json_line(&LeaseLine {
            version: 1,
            run: "bare-r2".into(),
            lease: lease.into(),
            worker: worker.into(),
            ended,
        })
    };
    let whole = lease("b", "second", false) + &lease("b", "second", true);
    for (log, is_open) in [(whole.clone(), false), (lease("a", "first", false) + &whole, true)] {
        let dir = folder_of(&two_runs());
        fs::write(dir.path().join("leases.jsonl"), log).unwrap();
        let reported = Reported::in_folder(dir);
        let markdown = reported.file("results.md");
        assert_eq!(reported.at("/spend/lower_bound"), is_open);
        assert_eq!(markdown.contains("The batch cost at least $3.00"), is_open);
        assert_eq!(markdown.contains("in no log: bare-r2 on first."), is_open);
    }
}

#[test]
fn old_rules_may_count_other_requirements_and_each_run_keeps_its_own_share() {
    let mut fixture = two_runs();
    fixture.records[0].score.grade.grading_rules = None;
    fixture.records[0].score.grade.hidden = Some(Tally { passed: 1, total: 2 });
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/score/mean", 0.75);
    assert_has(&reported.at("/caveats").to_string(), "different rules");
}

#[test]
fn runs_of_other_rules_or_versions_are_not_pooled_in_silence() {
    let caveats = |fixture: &Fixture| Reported::of(fixture).at("/caveats").to_string();
    let mut fixture = two_runs();
    assert_eq!(caveats(&fixture), "[]");
    fixture.records[0].score.grade.grading_rules = None;
    assert_has(
        &caveats(&fixture),
        &format!(
            "different rules: version 1 (bare-r1); version {GRADING_RULES} (bare-r2). `flow-bench regrade`"
        ),
    );
    fixture.records[1].score.grade.grading_rules = None;
    assert_has(&caveats(&fixture), "older rules, which can give a wrong score. `flow-bench regrade`");
    fixture.records[1].flow_bench = Some("0.3.0".into());
    assert_has(&caveats(&fixture), "versions of flow-bench: 0.1.0 (bare-r1); 0.3.0 (bare-r2).");
}

#[test]
fn a_response_that_release_2_counted_though_the_provider_broke_it_leaves_every_figure() {
    let batch = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../coordinator/tests/release-2/finished");
    let reported = Reported::written(Report::load(&batch).unwrap(), tempfile::tempdir().unwrap());
    // Each of the four runs made the same two requests, for $0.0029378, and `bare-r1` a third that broke.
    let number = |pointer: &str| reported.at(pointer).as_f64().unwrap();
    let items = reported.at("/details/bare/bill/items").as_array().unwrap();
    let billed = items.iter().map(|item| item["usd"].as_f64().unwrap()).sum();
    for usd in [number("/configs/bare/usd/mean"), number("/details/bare/stages/0/usd"), billed] {
        assert!((usd - 0.0029378).abs() < 1e-6, "{usd}");
    }
    reported.assert_near("/configs/bare/tokens/mean", 24_263.0);
    reported.assert_near("/spend/broken_usd", 0.0041681 - 0.0029378);
    assert!(!reported.report.terminal().contains("cost and tokens are a lower bound"));
}

//! “Cannot tell” says what is open and what would settle it, and a batch that grew takes another look.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_report::Options;
use flow_bench_verdict::growth;

use crate::support::{Fixture, end_as};
use crate::verdicts::{BASELINE, DEAR, two_configs};
use crate::worth::{RULE, suite};
use crate::{Reported, assert_has};

/// Of every nine tasks the pack alone passes five, and the baseline alone one: +44 points, at 1.6× the cost.
fn promising(tasks: usize) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.worth = Some(WorthRule { max_cost: Some(3.0), ..RULE });
    for task in 0..tasks {
        fixture.staged_run(
            "bare",
            &format!("t{task}"),
            if task % 9 == 5 { 5 } else { 0 },
            &[("direct", 1.0)],
        );
        fixture.staged_run("pack", &format!("t{task}"), if task % 9 < 5 { 5 } else { 0 }, &[("direct", 1.6)]);
    }
    fixture
}

#[test]
fn the_first_screen_says_which_half_is_open_and_the_tasks_dollars_and_command() {
    let mut fixture = promising(9);
    fixture.batch.budget_usd = Some(30.0.into());
    let reported = Reported::of(&fixture);
    assert!(reported.at("/choice").is_null());
    assert_eq!(*reported.at("/comparisons/pack/worth_open"), serde_json::json!(["gain"]));
    // The differences have a deviation of 0.726, the gain is 0.344 over the limit, and the second look is at 0.4%:
    // ((2.99 + 0.84) × 0.726 / 0.344)² is 65 tasks.
    let more = reported.at("/comparisons/pack/advice/more_tasks").as_f64().unwrap();
    assert!((55.0..=58.0).contains(&more), "{more}");
    reported.assert_near("/comparisons/pack/advice/more_usd", 2.6 * more);

    let page = reported.file("report.html");
    let budget = (9.0 * 2.6 + 1.5 * 2.6 * more).ceil();
    for shown in [page.split("class=\"terms\"").next().unwrap(), &reported.report.terminal()] {
        assert_has(shown, "cost is within the limit, but its gain, +44.4 points (");
        assert_has(shown, &format!("{more} more tasks would settle it"));
        assert_has(shown, "flow-bench matrix --out ");
        assert_has(shown, &format!(" --config bare,pack --repeat 1 --budget-usd {budget}"));
    }

    assert!(!reported.file("FINDINGS.md").contains("and run:"));

    let mut grown = promising(9 + more as usize);
    let added = grown.batch.runs[18..].to_vec();
    growth::record(&mut grown.batch, ["bare", "pack"].repeat(9), &added);
    assert_eq!(Reported::of(&grown).at("/choice"), "pack");
}

#[test]
fn a_few_tasks_are_repeated_and_an_unfinished_batch_is_finished() {
    let mut fixture = two_configs(&BASELINE, &DEAR);
    let reported = Reported::of(&fixture);
    let repeat = reported.at("/comparisons/pack/advice/repeat");
    assert_has(&reported.report.terminal(), &format!("--config bare,pack --task F1 --repeat {repeat}\n"));

    fixture.records[..2].iter_mut().for_each(|run| end_as(run, Outcome::Infrastructure));
    let markdown = Reported::of(&fixture).file("results.md");
    assert_has(&markdown, "The batch lacks 2 planned runs (about $9");
    assert_has(&markdown, "    flow-bench matrix --lock BATCH --out BATCH\n");
}

#[test]
fn no_runs_are_advised_where_none_are_needed() {
    let mut level = suite(500, &[("bare", 3, 1.0), ("pack", 3, 1.0)]);
    for (place, record) in level.records.iter_mut().enumerate().filter(|(place, _)| place % 9 == 0) {
        record.score.grade.hidden.as_mut().unwrap().passed = 5 * (place as u32 / 18 % 2);
    }
    for mut fixture in [level, suite(12, &[("bare", 5, 1.0), ("pack", 5, 1.0)])] {
        fixture.batch.worth = None;
        let report =
            |fixture: &Fixture| flow_bench_report::Report::load(crate::folder_of(fixture).path()).unwrap();
        let without_a_rule = report(&fixture);
        let json: serde_json::Value = serde_json::from_str(&without_a_rule.json()).unwrap();
        assert_eq!(json["choice"], "bare");
        assert!(json["comparisons"]["pack"]["score"]["to_tell"].is_null());
        fixture.batch.worth = Some(WorthRule { min_gain: 0.0, ..RULE });
        let with_a_rule = report(&fixture).terminal();
        assert_has(&with_a_rule, "No more runs are needed");
        assert!(!(without_a_rule.terminal() + &with_a_rule).contains("--repeat"));
    }
}

#[test]
fn a_batch_that_grew_and_batches_that_are_merged_take_another_look() {
    let width = |reported: &Reported| {
        let end =
            |end| reported.at(&format!("/comparisons/pack/across_tasks/score/ci95/{end}")).as_f64().unwrap();
        end(1) - end(0)
    };
    let at_once = Reported::of(&promising(36));
    let [mut first, mut second] = [promising(18), promising(36)];
    let added = second.batch.runs[36..].to_vec();
    growth::record(&mut second.batch, ["bare", "pack"].repeat(18), &added);
    // With 35 degrees of freedom, t is 2.030 at 5% and 3.082 at 0.4%.
    let grown = Reported::of(&second);
    assert!((width(&grown) / width(&at_once) - 3.082 / 2.030).abs() < 0.002);
    assert_has(&grown.file("results.md"), "this is look 2");

    second.batch.grown.clear();
    second.batch.runs = added;
    second.records.drain(..36);
    first.batch.id = "first".into();
    let merged = Reported::with(&[&first, &second], &Options::default());
    assert_eq!(merged.at("/comparisons/pack/earlier_looks"), 1);
    assert!((width(&merged) - width(&grown)).abs() < 1e-9);
}

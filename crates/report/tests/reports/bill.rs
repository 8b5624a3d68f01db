//! The bill, what each stage delivered, and the map of tasks.

use flow_bench_protocol::stored::bill::{Item, ItemKind};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::StageResult;
use flow_bench_protocol::stored::stages::Subagent;
use flow_bench_protocol::stored::usage::Usage;
use serde_json::json;

use crate::support::Fixture;
use crate::{Reported, assert_has};

fn bill(record: &mut RunRecord, items: &[(ItemKind, &str, f64)]) {
    for &(kind, name, usd) in items {
        let times = (kind == ItemKind::Skill).then_some(2);
        let usd = Some(usd.into());
        record.stages.items.push(Item {
            kind,
            name: name.into(),
            usd,
            reread_usd: usd,
            tokens: 800,
            times,
            estimated: true,
        });
    }
}

fn ends(record: &mut RunRecord, ends: &[(&str, f64, Option<u32>)]) {
    for &(stage, usd, passed) in ends {
        record.score.progress.push(StageResult {
            stage: stage.into(),
            usd: Some(usd.into()),
            passed,
            changed: true,
            broke: false,
        });
    }
}

#[test]
fn tasks_weigh_the_same_in_the_bill_and_its_items_sum_to_the_mean_cost() {
    let mut fixture = Fixture::new();
    for _ in 0..3 {
        bill(
            fixture.staged_run("bare", "often", 3, &[("direct", 1.0)]),
            &[(ItemKind::Cli, "prompt and tools", 1.0)],
        );
    }
    let record = fixture.staged_run("bare", "once", 3, &[("plan", 5.0)]);
    bill(record, &[(ItemKind::Skill, "plan", 4.0), (ItemKind::Cli, "prompt and tools", 1.0)]);
    record.stages.skills.push("plan".into());
    record.treatment.offered = vec!["pack:plan".into(), "pack:idle".into()];

    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/usd/mean", 3.0);
    reported.assert_near("/details/bare/bill/items/0/usd", 2.0);
    reported.assert_near("/details/bare/bill/items/1/usd", 1.0);
    assert_eq!(*reported.at("/details/bare/bill/never_loaded"), json!(["idle"]));
    assert_has(
        &reported.file("results.md"),
        "| plan (in bare) | ≈$2.00 (67% of the bill) | no graded stage | unknown | 1 of 4 | 1 | 400 |",
    );
}

#[test]
fn a_stage_that_comes_back_is_summed_and_a_run_without_every_grade_is_left_out() {
    let mut fixture = Fixture::new();
    let stages = [("build", 4.0), ("review", 2.0)];
    let twice = [
        ("build", 3.0, Some(2)),
        ("review", 4.0, Some(2)),
        ("build", 5.0, Some(4)),
        ("review", 6.0, Some(4)),
    ];
    ends(fixture.staged_run("bare", "F1", 4, &stages), &twice);
    ends(fixture.staged_run("bare", "F1", 2, &stages), &[("build", 4.0, Some(3)), ("review", 6.0, Some(2))]);
    ends(fixture.staged_run("bare", "F1", 5, &stages), &[("build", 4.0, None), ("review", 6.0, Some(5))]);

    let reported = Reported::of(&fixture);
    reported.assert_near("/details/bare/progress/stages/0/score", 0.7);
    reported.assert_near("/details/bare/progress/stages/1/score", -0.1);
    for part in [
        "| build | $4.00, 67% (",
        "| +70.0 (",
        "; up in 2 of 2 runs) | 2 of 2 |",
        "| review | $2.00, 33% (",
        "| -10.0 (",
        "; down in 1 of 2 runs) | 2 of 2 |",
        "The table leaves out 1 run without a grade",
    ] {
        assert_has(&reported.file("results.md"), part);
    }
    // In one run, more requirements passed after the first review.
    assert!(!reported.file("results.md").contains("no more requirements passed"));
}

#[test]
fn a_stage_and_its_skill_that_gained_nothing_get_a_range_that_narrows_with_the_runs() {
    // Wilson's upper bound for none in n is z² / (n + z²), with z² = 3.8415.
    for (runs, wilson) in [(6, 0.3903), (60, 0.0602)] {
        let mut fixture = Fixture::new();
        for _ in 0..runs {
            let record = fixture.staged_run("bare", "F1", 5, &[("build", 4.0), ("review", 2.0)]);
            ends(record, &[("build", 4.0, Some(5)), ("review", 6.0, Some(5))]);
            bill(record, &[(ItemKind::Skill, "review", 1.0), (ItemKind::Cli, "prompt and tools", 5.0)]);
        }
        let reported = Reported::of(&fixture);
        let end =
            |end| reported.at(&format!("/details/bare/progress/stages/1/score_ci95/{end}")).as_f64().unwrap();
        assert!((end(1) - wilson).abs() < 0.001 && (end(0) + wilson).abs() < 0.001, "{}", end(1));
        let gain = format!(
            "| 0.0 (-{0:.1} to +{0:.1}; no change in {runs} runs) | {runs} of {runs} |",
            wilson * 100.0
        );
        let markdown = reported.file("results.md");
        for start in
            ["| review | $2.00, 33% (", "| review (in bare) | ≈$1.00 (17% of the bill) | $2.00, 33% ("]
        {
            assert_has(markdown.lines().find(|line| line.starts_with(start)).unwrap(), &gain);
        }
    }
}

#[test]
fn the_start_up_and_reviewers_have_their_own_rows_and_only_a_late_stage_is_called_idle() {
    let mut fixture = Fixture::new();
    let stages = [("ask", 2.0), ("drive", 3.0), ("set-up", 1.5), ("drive/review", 2.5), ("ship", 1.0)];
    let record = fixture.staged_run("bare", "F1", 5, &stages);
    let zero = Some(0);
    ends(
        record,
        &[
            ("ask", 2.0, zero),
            ("drive", 2.5, zero),
            ("set-up", 4.0, zero),
            ("drive", 9.0, Some(5)),
            ("ship", 10.0, Some(5)),
        ],
    );
    let usage = |usd: f64| Usage { usd: Some(usd.into()), ..Usage::default() };
    record.stages.start_up.insert("ask".into(), usage(1.6));
    record.stages.subagents.push(Subagent {
        description: "Check card 1".into(),
        model: "small".into(),
        stage: "drive/review".into(),
        requests: 2,
        usage: usage(2.5),
    });

    let reported = Reported::of(&fixture);
    for figures in ["/details/bare/stages/0", "/details/bare/progress/stages/0"] {
        reported.assert_near(&format!("{figures}/usd"), 2.0);
        reported.assert_near(&format!("{figures}/start_up_usd"), 1.6);
    }
    assert_eq!(*reported.at("/details/bare/stages/3/phase"), json!("review"));
    for part in [
        "In bare, ship took 10% of the cost, and no more requirements passed after it in its only run.",
        "| start-up | $1.60, 16% |",
        "| ask | $0.400, 4% (no interval) | 0.0 (no interval; no change in 1 run) | 1 of 1 |",
        "| drive | $3.00, 30% (no interval) | +100.0",
        "| drive/review | $2.50, 25% (no interval) | only reviews |",
        "| Check card 1 | $2.50 | small | drive/review | 1 of 1 |",
    ] {
        assert_has(&reported.file("results.md"), part);
    }
}

#[test]
fn a_stage_that_leaves_something_broken_gains_nothing_until_a_later_one_mends_it() {
    let mut fixture = Fixture::new();
    let record = fixture.staged_run("bare", "F1", 5, &[("build", 4.0), ("review", 2.0)]);
    ends(record, &[("build", 4.0, Some(5)), ("review", 6.0, Some(5))]);
    record.score.progress[0].broke = true;

    let reported = Reported::of(&fixture);
    reported.assert_near("/details/bare/progress/stages/0/score", 0.0);
    reported.assert_near("/details/bare/progress/stages/1/score", 1.0);
}

#[test]
fn a_first_stage_gets_no_credit_for_what_passed_untouched() {
    let mut fixture = Fixture::new();
    let record = fixture.staged_run("bare", "F1", 5, &[("build", 4.0), ("review", 2.0)]);
    ends(record, &[("build", 4.0, Some(3)), ("review", 6.0, Some(5))]);
    record.score.passed_untouched = Some(2);

    let reported = Reported::of(&fixture);
    reported.assert_near("/details/bare/progress/start", 0.4);
    reported.assert_near("/details/bare/progress/stages/0/score", 0.2);
}

#[test]
fn the_map_shows_where_a_pack_helped_and_where_it_hurt() {
    let mut fixture = Fixture::new();
    for (task, bare, pack) in [("alike", 2, 2), ("helped", 1, 4), ("hurt", 5, 3)] {
        fixture.staged_run("bare", task, bare, &[("direct", 1.0)]);
        fixture.staged_run("pack", task, pack, &[("direct", 2.0)]);
    }
    let markdown = Reported::of(&fixture).file("results.md");
    let rows = [
        "| helped | 20% ($1.00) | 80% (+60) ($2.00) |",
        "| hurt | 100% ($1.00) | 60% (-40) ($2.00) |",
        "| alike | 40% ($1.00) | 40% ($2.00) |",
        "| All tasks | baseline | 1 up, 1 down |",
    ];
    assert_has(&markdown, &rows.join("\n"));
}

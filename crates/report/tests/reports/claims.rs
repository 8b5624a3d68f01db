//! Tasks weigh the same, and what holds on these tasks is kept apart from what holds on tasks like these.

use flow_bench_protocol::stored::score::{Outcome, Tally};
use serde_json::json;

use crate::support::{Fixture, end_as};
use crate::verdicts::two_configs;
use crate::{Reported, assert_has};

#[test]
fn solving_three_small_tasks_beats_solving_one_large_one() {
    let mut fixture = Fixture::new();
    for (task, total) in [("large", 50), ("a", 1), ("b", 1), ("c", 1)] {
        for config in ["bare", "pack"].repeat(5) {
            let passed = if (config == "bare") == (task == "large") { total } else { 0 };
            fixture.staged_run(config, task, 0, &[("direct", 1.0)]).score.grade.hidden =
                Some(Tally { passed, total });
        }
    }
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/score/mean", 0.25);
    reported.assert_near("/configs/pack/solved/mean", 0.75);
    reported.assert_near("/comparisons/pack/hidden/difference", (3.0 - 50.0) / 4.0);
    reported.assert_near("/comparisons/pack/score/difference", 0.5);
    assert_eq!(reported.at("/comparisons/pack/score/verdict"), "better");
    assert_eq!(reported.at("/comparisons/pack/hidden/verdict"), "better");
    assert_eq!(reported.at("/comparisons/pack/across_tasks/score/verdict"), "cannot_tell");
    reported.assert_gate("passed", "");
    let markdown = reported.file("results.md");
    assert_has(&markdown, "On tasks like these, cannot tell whether pack scores higher or lower than bare.");
    assert_has(&markdown, "On these tasks, pack (+50.0 points) scores higher than bare.");
}

#[test]
fn a_task_is_solved_only_when_all_of_it_passes() {
    let reported = Reported::of(&two_configs(&[(5, 1.0), (4, 1.0)], &[]));
    reported.assert_near("/configs/bare/score/mean", 0.9);
    reported.assert_near("/configs/bare/solved/mean", 0.5);
}

#[test]
fn on_one_task_nothing_against_everything_gets_a_verdict_and_no_claim_about_others() {
    let reported = Reported::of(&two_configs(&[(0, 1.0); 3], &[(5, 1.0); 3]));
    assert_eq!(reported.at("/comparisons/pack/score/verdict"), "better");
    assert_eq!(
        *reported.at("/comparisons/pack/across_tasks"),
        json!({"score": null, "usd": null, "wall_s": null})
    );
    assert!(reported.at("/comparisons/pack/worth").is_null());
    assert_has(&reported.file("results.md"), "The figures say nothing about other tasks.");
}

#[test]
fn the_typical_task_and_the_total_bill_are_both_given() {
    // Ratios of 2, 2, 2 and 1/2, where the last task is the dear one.
    let mut fixture = Fixture::new();
    for (task, ours, theirs) in [("a", 2.0, 1.0), ("b", 2.0, 1.0), ("c", 2.0, 1.0), ("d", 8.5, 17.0)] {
        fixture.staged_run("bare", task, 3, &[("direct", theirs)]);
        fixture.staged_run("pack", task, 3, &[("direct", ours)]);
    }
    let reported = Reported::of(&fixture);
    reported.assert_near("/comparisons/pack/across_tasks/usd/estimate", 2_f64.sqrt());
    reported.assert_near("/comparisons/pack/usd/ratio", 14.5 / 20.0);
    assert_has(
        &reported.file("results.md"),
        "With pack, the bill fell by 28% and the score stayed the same.",
    );
}

#[test]
fn cards_and_charts_compare_on_the_tasks_that_both_have() {
    let mut fixture = two_configs(&[(5, 1.0); 2], &[(5, 2.0); 2]);
    fixture.staged_run("bare", "dear", 0, &[("direct", 99.0)]);
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/bare/usd/mean", 50.0);
    let terminal = reported.report.terminal();
    let comparison =
        terminal.split("\n\n").find(|block| block.starts_with("Comparison.")).unwrap().to_owned();
    for output in reported.charts().into_iter().chain([comparison]) {
        assert_has(&output, "on the 1 task that every config has");
        assert!(!output.contains("$50") && !output.contains("$99"), "{output}");
    }
}

#[test]
fn a_capped_config_is_not_ranked_but_its_cost_is_stated() {
    let mut fixture = two_configs(&[(5, 1.0); 3], &[(0, 12.0); 3]);
    fixture.records[..3].iter_mut().for_each(|record| end_as(record, Outcome::Capped));
    fixture.runs("other", &[(5, 1.0); 3]);
    let reported = Reported::of(&fixture);
    for name in ["results.md", "FINDINGS.md", "report.html"] {
        assert_has(
            &reported.file(name),
            "which hit a cap in 3 of 3 runs, the bill was at least 12× that of bare",
        );
        let withheld =
            if name == "FINDINGS.md" { "It is not ranked." } else { "no verdict on cost for pack" };
        assert_has(&reported.file(name), withheld);
    }
}

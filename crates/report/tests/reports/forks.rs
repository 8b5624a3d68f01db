//! Forks: whom they are compared with, what they cost, and a change that the model never met.

use flow_bench_protocol::stored::batch::WorthRule;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_report::Options;
use flow_bench_store::dataset;
use flow_bench_verdict::looks::plan_looks;
use flow_bench_verdict::stopping::Stopping;
use serde_json::json;

use crate::support::examples::{forked, write_with_files};
use crate::support::{Fixture, end_as};
use crate::{Reported, assert_has, folder_of};

fn rule(max_cost: f64, min_gain: f64) -> Option<WorthRule> {
    Some(WorthRule::of_score(Some(max_cost), min_gain))
}

/// `old` passes 4 and costs $3 + $1 on each task, and `new` forks it. The suite's baseline has no run.
fn edit(tasks: usize, rest: impl Fn(usize) -> Option<(u32, f64)>) -> Fixture {
    let mut fixture = Fixture::new();
    for number in 0..tasks {
        let task = format!("t{number}");
        fixture.staged_run("old", &task, 4, &[("implement", 3.0), ("code-review", 1.0)]);
        fixture.fork("new", "old", &task, rest(number));
    }
    fixture
}

#[test]
fn a_change_that_no_run_met_is_untested_wherever_an_answer_is_given() {
    // Forty equal scores and costs would otherwise be well inside this rule.
    for worth in [None, rule(1.2, -10.0)] {
        let mut fixture = edit(40, |_| None);
        fixture.batch.worth = worth;
        let reported = Reported::of(&fixture);
        let found = reported.at("/comparisons/new");
        assert_eq!(found["change"], json!({"met": 0, "not_met": 40, "whole": 0}));
        assert_eq!(found["score"]["difference"], 0.0);
        for metric in ["hidden", "score", "usd", "wall_s"] {
            assert_eq!(
                [&found[metric]["verdict"], &found[metric]["withheld"]],
                [&json!(null), &json!("untested")]
            );
        }
        assert_eq!(found["worth_reason"], json!(worth.map(|_| "untested")));
        assert_eq!(found["advice"], json!({"kind": "no_more_runs", "because": "untested"}));
        assert!(reported.at("/choice").is_null());
        reported.assert_gate("unjudged", "went untested");
        for file in ["report.html", "results.md", "FINDINGS.md"] {
            let text = reported.file(file);
            assert_has(&text, "went untested, since none of 40 runs reached it");
            assert!(!text.contains("stayed the same") && !text.contains("no loss"), "{text}");
        }
    }
    let mut met = edit(40, |number| (number < 20).then_some((4, 0.9)));
    met.batch.worth = rule(1.2, -10.0);
    assert_eq!(Reported::of(&met).at("/choice"), "new");
}

#[test]
fn an_untested_fork_gets_no_verdict_against_a_third_config() {
    for baseline in ["bare", "short-review"] {
        let reported =
            Reported::with(&[&forked()], &Options { baseline: Some(baseline.into()), ..Options::default() });
        assert_eq!(reported.at("/comparisons/new-debugging/against"), baseline);
        assert_eq!(reported.at("/comparisons/new-debugging/usd/withheld"), "untested");
        assert_has(&reported.file("results.md"), "from released to new-debugging went untested");
    }
}

#[test]
fn pairs_show_a_gap_that_the_same_runs_hide_when_they_are_independent() {
    let mut fixture = Fixture::new();
    for (passed, usd) in [(0, 1.0), (4, 5.0), (0, 2.0), (4, 8.0), (0, 3.0), (4, 1.5)].repeat(4) {
        fixture.staged_run("bare", "F1", passed, &[("implement", usd), ("code-review", usd)]);
        fixture.fork("new", "bare", "F1", Some((passed + 1, 0.6 * usd)));
        fixture.fork("other", "bare", "F1", Some((passed + 1, 0.2 * usd)));
    }
    let verdicts = |fixture: &Fixture, baseline: &str| {
        let reported =
            Reported::with(&[fixture], &Options { baseline: Some(baseline.into()), ..Options::default() });
        ["score", "usd"].map(|metric| reported.json["comparisons"]["new"][metric]["verdict"].clone())
    };
    assert_eq!(verdicts(&fixture, "bare"), ["better", "better"]);
    assert_eq!(verdicts(&fixture, "other"), ["cannot_tell", "worse"]);
    fixture.batch.lock.configs.values_mut().for_each(|config| config.fork = None);
    assert_eq!(verdicts(&fixture, "bare"), ["cannot_tell", "cannot_tell"]);
    assert_eq!(verdicts(&fixture, "other"), ["cannot_tell", "cannot_tell"]);
}

#[test]
fn only_the_parents_runs_that_were_forked_are_compared() {
    let mut fixture = edit(6, |number| (number == 0).then_some((4, 1.0)));
    for number in 0..6 {
        fixture.staged_run("old", &format!("t{number}"), 0, &[("implement", 9.0)]);
    }
    let reported = Reported::of(&fixture);
    reported.assert_near("/comparisons/new/score/difference", 0.0);
    reported.assert_near("/comparisons/new/hidden/difference", 0.0);
    reported.assert_near("/comparisons/new/usd/ratio", 1.0);
    assert!(reported.at("/comparisons/new/score/ci95/0").as_f64().unwrap() < -0.4);
}

#[test]
fn a_fork_whose_parent_was_lost_is_counted_apart_and_cannot_test_the_change() {
    let mut fixture = edit(8, |_| None);
    end_as(&mut fixture.records[0], Outcome::Invalid);
    fixture.records[1].stages.fork = None;
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/comparisons/new/change"), &json!({"met": 0, "not_met": 7, "whole": 1}));
    assert_eq!(reported.at("/comparisons/new/score/withheld"), "untested");
}

#[test]
fn spend_and_advice_count_only_what_is_bought() {
    let reported = Reported::of(&edit(8, |number| Some(([5, 5, 3, 4][number % 4], 0.5))));
    reported.assert_near("/configs/new/usd/mean", 3.5);
    reported.assert_near("/spend/usd", 8.0 * 4.5);
    reported.assert_near("/spend/shared_usd", 8.0 * 3.0);
    assert_eq!(reported.at("/spend/lower_bound"), false);
    let more_tasks = reported.at("/comparisons/new/advice/more_tasks").as_f64().unwrap();
    assert!(more_tasks > 0.0);
    reported.assert_near("/comparisons/new/advice/more_usd", more_tasks * 4.5);
    assert_has(&reported.report.terminal(), "--config old,new");
}

#[test]
fn a_fork_replaces_its_parent_only_by_beating_it() {
    let with_baseline = |rest| {
        let mut fixture = edit(12, |_| rest);
        for number in 0..12 {
            fixture.staged_run("bare", &format!("t{number}"), 0, &[("direct", 1.0)]);
        }
        let reported = Reported::of(&fixture);
        assert_eq!(reported.at("/comparisons/new/against"), "old");
        assert_has(&reported.file("FINDINGS.md"), "costs more than bare, and it scores higher");
        (reported.at("/choice").clone(), reported.report.terminal())
    };
    for (rest, choice, answer) in [
        (
            None,
            "old",
            "Keep old for now: the edit in new has not been shown to help.\nNext: new is still open.",
        ),
        (Some((4, 0.99)), "old", "--config old,new"),
        (Some((1, 2.0)), "old", "Keep old: the edit in new is not worth making."),
        (Some((5, 2.0)), "new", "Choose new over old if"),
    ] {
        let (chosen, terminal) = with_baseline(rest);
        assert_eq!(chosen, choice);
        assert_has(terminal.rsplit("\n\n").next().unwrap(), answer);
    }
}

#[test]
fn a_parent_runs_on_while_its_fork_is_open_and_an_untested_fork_is_never_settled() {
    let mut fixture = edit(6, |_| None);
    for number in 0..24 {
        let task = format!("t{number}");
        if number < 6 {
            fixture.staged_run("bare", &task, 4, &[("direct", 0.1)]);
        } else {
            for config in ["bare", "old", "new"] {
                fixture.plan(config, &task);
            }
        }
    }
    fixture.batch.worth = rule(3.0, -90.0);
    plan_looks(&mut fixture.batch, &[]).unwrap();
    let stopping = Stopping::of(&dataset::read(folder_of(&fixture).path()).unwrap());
    let next = |config: &str| stopping.next.iter().filter(|run| run.config == config).count();
    assert_eq!((["bare", "old", "new"].map(next), stopping.stopped.len()), ([0, 6, 6], 0));
}

#[test]
fn forks_of_several_batches_stay_with_their_own_parents() {
    let first = edit(4, |_| Some((5, 1.0)));
    let mut second = edit(4, |_| Some((3, 1.0)));
    second.batch.id = "second".into();
    second.batch.lock.configs.values_mut().for_each(|config| config.web_tools = true);
    let reported = Reported::with(&[&first, &second], &Options::default());
    assert_eq!(reported.at("/comparisons/new@batch-1/against"), "old@batch-1");
}

#[test]
fn a_runs_page_shows_where_it_left_its_parent() {
    let dir = tempfile::tempdir().unwrap();
    write_with_files(&forked(), dir.path(), usize::MAX, "Done.");
    let reported = Reported::in_folder(dir);
    let page = reported.file("run-pages/short-review-task-1-r1.html");
    let (before, after) = page.split_once("Here the fork left its parent").unwrap();
    assert!(before.contains("shared with its parent") && !after.contains("shared with its parent"));
    assert_has(before, "It is a fork of released-task-1-r1");
    assert_has(&reported.file("run-pages/short-review-task-0-r1.html"), "It never left its parent.");
    assert_has(
        &reported.file("results.md"),
        "change from released to short-review was reached in 8 of 12 runs",
    );
}

#[test]
fn the_edited_files_that_no_run_met_are_named_though_another_was_met() {
    let mut fixture = edit(6, |_| Some((4, 1.0)));
    let forks = fixture.records.iter_mut().filter_map(|run| run.stages.fork.as_mut());
    for (nth, fork) in forks.enumerate() {
        fork.unmet_files = ["idle/SKILL.md", "rare.md"][..if nth == 0 { 1 } else { 2 }]
            .iter()
            .map(|it| it.to_string())
            .collect();
    }
    let reported = Reported::of(&fixture);
    let sentence = "No run of new reached its change to idle/SKILL.md, which went untested.";
    assert_has(&reported.file("report.html"), sentence);
    assert_has(&reported.gate().1, sentence);
}

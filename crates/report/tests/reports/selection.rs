//! Selection batches. Expected figures are worked out in the comments.

use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_report::Report;
use serde_json::json;

use crate::support::selection::eight_conditions;
use crate::support::{Fixture, end_as};
use crate::{Reported, assert_has, folder_of};

/// Precision, recall and F1 of its runs: (1, 1, 1), (1/2, 1/2, 1/2), (1, 0, 0) and (0, 1, 0).
fn four_tasks() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.pick("a", "right", "plan", "plan");
    fixture.pick("a", "half", "plan test", "plan debug");
    fixture.pick("a", "idle", "test", "");
    fixture.pick("a", "eager", "", "plan");
    fixture
}

/// With hints, `hinted` of 30 tasks are right; without them, `plain`.
fn pair(plain: usize, hinted: usize, rehearsal: bool) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.batch.rehearsal = rehearsal;
    for (condition, right) in [("a", plain), ("a-triggered", hinted)] {
        for task in 0..30 {
            fixture.pick(condition, &format!("t{task}"), "plan", if task < right { "plan" } else { "" });
        }
    }
    fixture
}

#[test]
fn averaged_and_pooled_figures_differ_as_they_should() {
    let reported = Reported::of(&four_tasks());
    for (metric, mean) in [("pass", 0.25), ("precision", 0.625), ("recall", 0.625), ("f1", 0.375)] {
        reported.assert_near(&format!("/configs/a/{metric}/mean"), mean);
    }
    let pooled = json!({"correct": 2, "missing": 2, "extra": 2, "precision": 0.5, "recall": 0.5, "f1": 0.5});
    assert_eq!(reported.at("/details/a/pooled"), &pooled);
    reported.assert_near("/details/a/skills/plan/precision", 2.0 / 3.0);
    assert!(reported.at("/details/a/skills/test/precision").is_null());

    let markdown = reported.file("results.md");
    assert_has(&markdown, "| a | made-up-model | 4 | 25% (");
    assert_has(&markdown, ") | 63% (");
    assert_has(&markdown, "| half | plan, test | 0% (0/1) |");
    assert_has(&markdown, "| plan | 67% (2/3) |");
    assert_has(&markdown, "| a | test (2) | debug (1), no skill at all (1) |");
    assert_has(&reported.file("runs.csv"), "a-half-r1,a,half,1,completed,true,,0,0.5,0.5,0.5,0.25,25,");
    assert_has(&reported.file("runs.csv"), ",plan test,plan debug,test,debug,false,\n");
}

#[test]
fn a_crash_is_not_a_run_that_chose_no_skill() {
    let mut fixture = four_tasks();
    end_as(fixture.pick("a", "crashed", "", ""), Outcome::Infrastructure);
    let reported = Reported::of(&fixture);
    assert_eq!(reported.at("/configs/a/pass/n"), 4);
    reported.assert_near("/configs/a/pass/mean", 0.25);
    assert_has(&reported.file("results.md"), "| 4 (1 infrastructure) |");
}

#[test]
fn a_failed_run_is_graded_and_counted_and_an_ungraded_one_is_left_out() {
    let mut fixture = four_tasks();
    end_as(fixture.pick("a", "overflowed", "plan", "plan"), Outcome::Failed);
    end_as(fixture.pick("a", "waiting", "plan", "plan"), Outcome::Ungraded);
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/a/pass/mean", 0.4);
    assert_has(&reported.file("results.md"), "| 5 (1 failed; 1 ungraded) |");
    assert_has(&reported.file("charts/f1-by-condition.svg"), "1 failed");
}

#[test]
fn the_hints_effect_is_paired_by_task() {
    let mut fixture = four_tasks();
    // On the two tasks that both have, 1 and 1 against 1 and 1/2.
    fixture.pick("a-triggered", "right", "plan", "plan");
    fixture.pick("a-triggered", "half", "plan test", "plan test");
    let reported = Reported::of(&fixture);
    reported.assert_near("/comparisons/a-triggered/f1/difference", 0.25);
    assert_eq!(reported.at("/comparisons/a-triggered/f1/verdict"), "cannot_tell");
    assert_eq!(reported.at("/details/a-triggered/baseline"), "a");
    assert_has(&reported.file("results.md"), "| 1 / 1 / 0 |");
}

#[test]
fn the_gate_fails_on_a_hint_that_measurably_hinders() {
    let helps = Reported::of(&pair(3, 27, false));
    assert_has(&helps.file("FINDINGS.md"), "A hint helps a.");
    helps.assert_gate("passed", "");
    let hinders = Reported::of(&pair(27, 3, false));
    hinders.assert_gate("failed", "a-triggered is measurably worse than a: points of F1 -80.0 (");
    Reported::of(&four_tasks()).assert_gate("unjudged", "Nothing was judged");
}

#[test]
fn a_rehearsal_says_so_everywhere_and_judges_nothing() {
    let reported = Reported::of(&pair(27, 3, true));
    assert_eq!(reported.charts().len(), 5);
    for output in reported.outputs() {
        assert_has(&output, REHEARSAL_NOTICE);
        assert!(!output.contains("worse") && !output.contains("hinders") && !output.contains("no verdict: "));
    }
    reported.assert_gate("passed", "rehearsal");
}

#[test]
fn a_skills_name_stays_text_and_eight_conditions_fit() {
    let reported = Reported::of(&eight_conditions("=1+1<script>\u{1b}[2J"));
    for name in ["results.md", "FINDINGS.md", "report.html"] {
        assert!(!reported.file(name).contains("1+1<script>"), "{name}");
    }
    assert!(reported.outputs().iter().all(|output| !output.contains('\u{1b}')));
    assert_has(&reported.file("runs.csv"), ",'=1+1<script>");
    reported.charts().iter().for_each(|chart| drop(roxmltree::Document::parse(chart).unwrap()));
    assert!(reported.file("FINDINGS.md").split_whitespace().count() <= 300);
    assert!(reported.report.terminal().lines().all(|line| line.chars().count() <= 100));
}

#[test]
fn a_damaged_grade_is_an_error_and_not_a_missing_run() {
    let dir = folder_of(&four_tasks());
    let log = dir.path().join("results.jsonl");
    let whole = std::fs::read_to_string(&log).unwrap();
    for (damage, said) in [(r#""f1":"half""#, "`a-half-r1` is damaged"), (r#""f1":50"#, "results.jsonl:2")] {
        std::fs::write(&log, whole.replace(r#""f1":0.5"#, damage)).unwrap();
        assert_has(&Report::load(dir.path()).err().unwrap().to_string(), said);
    }
}

#[test]
fn a_trigger_set_leads_with_how_often_each_pack_fired() {
    let mut fixture = Fixture::new();
    // Of ten prompts that should fire, and ten that should not.
    for (condition, fired, misfired) in [("old", 1, 8), ("new", 9, 1)] {
        for task in 0..10 {
            let loaded = |limit| if task < limit { "plan" } else { "" };
            fixture.pick(condition, &format!("yes{task}"), "plan", loaded(fired));
            fixture.pick(condition, &format!("no{task}"), "", loaded(misfired));
        }
        fixture.batch.lock.configs[condition].packs = vec![condition.into()];
    }
    let markdown = Reported::of(&fixture).file("results.md");
    assert_has(&markdown, "old fired on 1 of 10, misfired on 8 of 10.");
    assert_has(&markdown, "new fired on 9 of 10, misfired on 1 of 10.");
    assert_has(&markdown, "new is right more often than old.");
    assert!(!markdown.contains("hint helps") && !markdown.contains("more than the hint"), "{markdown}");
}

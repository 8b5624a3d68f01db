//! Each run's page, and its text in a terminal.

use std::fs;

use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::treatment::Instructions;
use flow_bench_report::RunViewer;

use crate::support::examples::{trimmed, typical, write_with_files};
use crate::support::{Fixture, write_run_files};
use crate::{Reported, assert_has, folder_of};

#[test]
fn a_runs_page_survives_damaged_files_and_links_to_what_it_shortens() {
    let mut fixture = Fixture::new();
    fixture.run("bare", 3, 1.0);
    let dir = folder_of(&fixture);
    write_run_files(dir.path(), &fixture.records[0], "said");
    let run = dir.path().join("runs/bare-r1");
    fs::write(run.join("ledger.jsonl"), b"\xff{not json\n").unwrap();
    fs::write(run.join("test.log"), format!("first line\n{}last line\n", "é\n".repeat(1 << 20))).unwrap();
    let page = Reported::in_folder(dir).file("run-pages/bare-r1.html");
    assert!(page.len() < 300_000 && page.contains("last line") && !page.contains("first line"));
    for part in [
        "test.log has the whole",
        "<a href=\"../runs/bare-r1/test.log\"",
        "<a href=\"../runs/bare-r1/turn-01/stream.jsonl\"",
        "Part of ledger.jsonl cannot be read",
        "May a payment exceed the balance?",
    ] {
        assert_has(&page, part);
    }
}

#[test]
fn every_run_of_a_large_batch_is_in_the_grid_and_has_a_page_with_its_last_call() {
    let dir = tempfile::tempdir().unwrap();
    let fixture = typical(false, 70);
    write_with_files(&fixture, dir.path(), usize::MAX, "said");
    let reported = Reported::in_folder(dir);
    assert_has(&reported.file("results.md"), "| loop-r70 | ✓ passed");
    assert_has(&reported.file("report.html"), "href=\"run-pages/loop-r70.html\"");
    for record in &fixture.records {
        let requests: u32 = record.stages.stages.iter().map(|stage| stage.activity.requests).sum();
        assert_has(
            &reported.file(&format!("run-pages/{}.html", record.name)),
            &format!("Now request {requests}."),
        );
    }
    assert_has(&reported.file("run-pages/loop-r70.html"), "<a href=\"bare-r70.html\">");
}

#[test]
fn a_page_goes_when_its_run_does() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(3, 1.0); 2]);
    let dir = Reported::of(&fixture).dir;
    fixture.records.pop();
    fixture.write(dir.path());
    let pages = Reported::in_folder(dir).dir;
    let exists = |run: &str| pages.path().join(format!("run-pages/{run}.html")).exists();
    assert_eq!([exists("bare-r1"), exists("bare-r2")], [true, false]);
}

#[test]
fn a_failure_shows_its_assertion_or_else_how_to_get_it() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(4, 1.0), (4, 1.0), (5, 1.0)]);
    fixture.records[0].score.grade.requirements[4].message = Some("expected 40 to be 60".into());
    let reported = Reported::of(&fixture);
    for (run, expected) in
        [("bare-r1", [true, false]), ("bare-r2", [false, true]), ("bare-r3", [false, false])]
    {
        let shown = RunViewer::default().ended(reported.dir.path(), run).unwrap().unwrap();
        for text in [reported.file(&format!("run-pages/{run}.html")), shown] {
            assert_eq!(
                ["expected 40 to be 60", "keep_hidden_output"].map(|part| text.contains(part)),
                expected,
                "{text}"
            );
        }
    }
}

#[test]
fn a_run_names_the_instruction_files_that_reached_the_model_if_it_recorded_them() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(5, 1.0); 3]);
    fixture.records[0].treatment.instructions =
        Some(Instructions { reached: vec!["<b>/AGENTS.md".into()], ..Instructions::default() });
    fixture.records[1].treatment.instructions =
        Some(Instructions { removed: vec!["CLAUDE.md".into()], ..Instructions::default() });
    let reported = Reported::of(&fixture);
    let shown = |run: &str| {
        let text = RunViewer::default().ended(reported.dir.path(), run).unwrap().unwrap();
        let words = text.split_whitespace().filter(|word| word.is_ascii());
        words.collect::<Vec<_>>().join(" ")
    };
    assert_has(&shown("bare-r1"), "Reached the model <b>/AGENTS.md");
    assert_has(&reported.file("run-pages/bare-r1.html"), "&#60;b&#62;/AGENTS.md");
    assert_has(&shown("bare-r2"), "Reached the model none Taken out of the repo CLAUDE.md");
    assert!(!shown("bare-r3").contains("Reached the model"));
}

#[test]
fn the_repository_is_the_one_that_the_tasks_ran_in() {
    let mut fixture = Fixture::new();
    let mut in_repos = |repos: &[(&str, &str)]| {
        for (task, repo) in repos {
            fixture.staged_run("bare", task, 5, &[("direct", 1.0)]);
            let mut environment = fixture.batch.lock.environment.clone();
            environment.upstream = Digest::of(repo);
            fixture.batch.lock.tasks[*task].environment = Some(environment);
        }
        Reported::of(&fixture).file("results.md")
    };
    // The digests are what `printf old | sha256sum` and `printf new | sha256sum` give.
    assert_has(&in_repos(&[("a", "old"), ("b", "old")]), "| Repository | cba06b5736faf67e |");
    let several = in_repos(&[("c", "new")]);
    for part in [
        "| Repository | 2 repositories or base commits",
        "| b | cba06b5736faf67e |",
        "| c | 11507a0e2f5e69d5 |",
    ] {
        assert_has(&several, part);
    }
}

#[test]
fn an_empty_log_of_the_hidden_tests_says_what_failed() {
    let mut fixture = Fixture::new();
    fixture.run("bare", 3, 1.0);
    let dir = folder_of(&fixture);
    write_run_files(dir.path(), &fixture.records[0], "said");
    fs::write(dir.path().join("runs/bare-r1/hidden.log"), "\n").unwrap();
    let page = Reported::in_folder(dir).file("run-pages/bare-r1.html");
    assert_has(&page, "The test runner printed nothing. The run failed R4 and R5,");
}

#[test]
fn only_the_run_that_a_stage_leads_to_is_called_its_median() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(3, 9.0), (3, 1.0), (3, 2.0)]);
    let dir = tempfile::tempdir().unwrap();
    write_with_files(&fixture, dir.path(), usize::MAX, "said");
    let reported = Reported::in_folder(dir);
    assert_has(&reported.file("report.html"), "run-pages/bare-r3.html#stage-0");
    let is_median = |run| reported.file(&format!("run-pages/{run}.html")).contains("it had the median cost");
    assert_eq!(["bare-r1", "bare-r2", "bare-r3"].map(is_median), [false, false, true]);
}

#[test]
fn stages_in_no_phase_differ_in_colour_and_mark() {
    let chart = Reported::of(&trimmed()).file("charts/cost-by-stage.svg");
    let svg = roxmltree::Document::parse(&chart).unwrap();
    let blocks = svg.descendants().filter(|node| node.attribute("class") == Some("block"));
    let colours: Vec<_> = blocks.map(|block| block.attribute("fill").unwrap()).collect();
    // The whole config has four stages, and the lighter one has the middle two.
    assert_eq!(std::collections::BTreeSet::from_iter(&colours).len(), 4);
    assert_eq!(colours[1..3], colours[4..]);
    for mark in ["PO", "PW", "BU", "PL"] {
        assert_has(&chart, &format!(">{mark}</text>"));
    }
    assert!(!chart.contains("unmapped"));
}

#[test]
fn a_trims_report_says_what_was_dropped_and_outlives_a_damaged_summary() {
    let reported = Reported::of(&trimmed());
    let dropped = "kit-trimmed is kit without polish and ponder.";
    for output in [reported.file("FINDINGS.md"), reported.file("report.html"), reported.report.terminal()] {
        assert_has(&output, "Choose kit-trimmed over kit-whole");
        assert_has(&output, dropped);
    }
    let row = "| ponder | dropped | 33% (30% to 36%) | 0.0 (-11.0 to +11.0; 48 pairs of runs) | $0.900";
    assert_has(&reported.file("results.md"), row);

    fs::write(reported.dir.path().join("trim.json"), "{").unwrap();
    let markdown = Reported::in_folder(reported.dir).file("results.md");
    assert_has(&markdown, "trim.json cannot be read");
    assert!(!markdown.contains(dropped));
}

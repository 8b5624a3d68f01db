//! What each file holds, and that they agree.

use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_report::{results_schema, stage_table};

use crate::support::examples::typical;
use crate::support::{Fixture, unprice};
use crate::{Reported, assert_has};

#[test]
fn every_output_of_a_rehearsal_says_so_and_no_other_does() {
    for rehearsal in [true, false] {
        let fixture = typical(rehearsal, 3);
        for output in
            Reported::of(&fixture).outputs().into_iter().chain([stage_table(&fixture.records[0].stages)])
        {
            assert_eq!(output.contains(REHEARSAL_NOTICE), rehearsal, "{output}");
        }
    }
}

#[test]
fn a_rehearsals_findings_say_what_was_proven_and_quote_no_cost() {
    let findings = Reported::of(&typical(true, 3)).file("FINDINGS.md");
    assert_has(
        &findings,
        "The pack's skills were on offer in loop, steps and both. A hook's text reached the model in loop.",
    );
    assert!(!findings.contains('$'), "{findings}");
}

#[test]
fn the_outputs_agree() {
    let reported = Reported::of(&typical(false, 3));
    assert_eq!(reported.file("results.json"), reported.report.json());
    let csv = reported.file("runs.csv");
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let column = |name: &str| rows[0].iter().position(|&heading| heading == name).unwrap();
    for config in ["loop", "steps", "both"] {
        let scored =
            || rows.iter().filter(|row| row[column("config")] == config && row[column("scored")] == "true");
        let mean = |metric: &str| {
            scored().map(|row| row[column(metric)].parse::<f64>().unwrap()).sum::<f64>()
                / scored().count() as f64
        };
        for metric in reported.json["configs"][config].as_object().unwrap().keys() {
            reported.assert_near(&format!("/configs/{config}/{metric}/mean"), mean(metric));
        }
        let files = ["results.md", "FINDINGS.md", "report.html", "charts/cost-by-stage.svg"];
        for output in files.map(|name| reported.file(name)).into_iter().chain([reported.report.terminal()]) {
            assert_has(&output, &format!("${:.2}", mean("usd")));
        }
    }
}

#[test]
fn the_order_of_the_log_changes_nothing() {
    let mut fixture = typical(false, 3);
    let first = Reported::of(&fixture);
    fixture.records.reverse();
    let second = Reported::of(&fixture);
    for name in ["results.json", "results.md", "FINDINGS.md", "runs.csv", "report.html"] {
        assert_eq!(first.file(name), second.file(name));
    }
}

#[test]
fn results_show_fairness_stacking_and_the_cache() {
    let markdown = Reported::of(&typical(false, 3)).file("results.md");
    for part in [
        "| both | Same name | code-review is offered by looper and stepper; stepper won | both-r1 |",
        "| both | Same hook event | looper and stepper hook SessionStart | both-r1 |",
        "in step 1, led by interview of stepper, brainstorming of looper loaded",
        "| loop (3 runs, 1 capped) | 17,900 | +2,700 |",
        "1, costing $0.140 in all",
        "| loop | 3 of 3 | 14 | 3 of 3 | 0 | 0 |",
        "| bare-r1 | ✓ passed (not told) |",
        "| Metric | Mean | Median | 95% interval | Runs |",
    ] {
        assert_has(&markdown, part);
    }
}

#[test]
fn findings_are_sentences_within_300_words_and_name_their_runs_once() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(1, 1.0); 8]);
    fixture.runs("pack", &[(5, 2.0); 8]);
    let small = Reported::of(&fixture).file("FINDINGS.md");
    assert!(small.starts_with("# Findings\n\n**Choose pack over bare"), "{small}");
    assert_has(&small, "A mean run of pack passed 5 of 5 requirements for $2.00. On these tasks, it scores ");
    assert_has(&small, "The scored runs are bare-r1 to bare-r8 and pack-r1 to pack-r8.");
    assert_eq!(small.matches("-r").count(), 4, "{small}");
    for rehearsal in [false, true] {
        let mut fixture = typical(rehearsal, 30);
        for number in 0..40 {
            fixture.runs(&format!("a config with many words in its name {number}"), &[(3, 9.0); 3]);
        }
        let findings = Reported::of(&fixture).file("FINDINGS.md");
        assert!(findings.split_whitespace().count() <= 300, "{findings}");
        assert_has(&findings, "1 run was left out after an infrastructure failure: steps-r31.");
        assert_eq!(findings.contains("This summary leaves some things out"), !rehearsal, "{findings}");
    }
}

#[test]
fn the_terminal_fits_100_columns_and_ends_with_the_answer() {
    for rehearsal in [false, true] {
        let mut fixture = typical(rehearsal, 3);
        fixture.runs("a-config-with-a-name-that-is-rather-long", &[(3, 1.0), (3, 12.0)]);
        let terminal = Reported::of(&fixture).report.terminal();
        assert_eq!(terminal.lines().find(|line| line.chars().count() > 100), None);
        let last_block = terminal.trim_end().rsplit("\n\n").next().unwrap();
        let answer = if rehearsal { "\nA rehearsal of the harness" } else { "Not settled: " };
        assert_has(last_block, answer);
        assert_has(last_block, "\nNext: ");
    }
}

#[test]
fn one_runs_stage_table_tells_absent_and_unknown_from_free() {
    let mut fixture = Fixture::new();
    let record = fixture.staged_run("bare", "F1", 3, &[("to-spec", 0.25), ("implement", 1.0)]);
    record.stages.absent.push("pr".into());
    let words =
        |table: String| table.replace(['│', '┆'], " ").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &words(stage_table(&record.stages)),
        "pr absent Total 15 1,250 100,000 1,125,000 23,750 $1.25 2.1 min",
    );
    unprice(record);
    assert_has(&words(stage_table(&record.stages)), "23,750 unknown 2.1 min");
}

#[test]
fn a_chart_that_no_longer_applies_is_removed() {
    let mut fixture = Fixture::new();
    fixture.run("bare", 3, 1.0);
    let dir = Reported::of(&fixture).dir;
    unprice(&mut fixture.records[0]);
    fixture.write(dir.path());
    assert!(!Reported::in_folder(dir).dir.path().join("charts/cost-against-score.svg").exists());
}

#[test]
fn the_schema_requires_every_field_that_is_written() {
    let reported = Reported::of(&typical(false, 3));
    let schema = results_schema().to_value();
    let by_metric = ["hidden", "score", "usd", "wall_s"];
    for (in_schema, in_results) in [
        ("", ""),
        ("/$defs/Estimate", "/configs/loop/usd"),
        ("/$defs/Details", "/details/loop"),
        ("/$defs/AgainstBaseline", "/comparisons/loop"),
    ] {
        let required = schema.pointer(in_schema).unwrap()["required"].as_array().unwrap();
        for field in reported.at(in_results).as_object().unwrap().keys() {
            assert!(
                required.contains(&field.as_str().into()) || by_metric.contains(&field.as_str()),
                "{field}"
            );
        }
    }
}

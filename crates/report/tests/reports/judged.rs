//! Checks in plain words: their mark, the judge's cost, and answers that were unsure.

use std::fs::OpenOptions;
use std::io::Write;

use flow_bench_base::text::json_line;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::stored::batch::SPEND_LOG;
use flow_bench_protocol::stored::ledger::{LedgerLine, SpendOnly};
use flow_bench_protocol::stored::record::SpendLine;

use crate::support::judging::judge;
use crate::worth::{answer, suite};
use crate::{Reported, assert_has, folder_of};

#[test]
fn every_output_marks_judged_scores_and_the_judges_cost_is_no_configs() {
    let mut fixture = suite(3, &[("bare", 2, 1.0), ("pack", 4, 1.0)]);
    assert!(Reported::of(&fixture).outputs().iter().all(|output| !output.contains("model-labelled")));
    fixture.records.iter_mut().for_each(|record| judge(record, 0));
    let dir = folder_of(&fixture);
    let request = LedgerLine {
        version: FORMAT_VERSION,
        usd: Some(0.25.into()),
        complete: true,
        spend_only: Some(SpendOnly::Grader),
        ..LedgerLine::default()
    };
    let line = SpendLine { run: fixture.records[0].name.clone(), lease: "judging".into(), request };
    let mut log = OpenOptions::new().append(true).open(dir.path().join(SPEND_LOG)).unwrap();
    log.write_all(json_line(&line).as_bytes()).unwrap();

    let reported = Reported::in_folder(dir);
    for output in reported.outputs().iter().filter(|output| !output.contains("<iframe")) {
        assert_has(output, "model-labelled");
        assert!(!output.contains("<script>so"));
    }
    // The pack passes four checks of five, and `bare` two.
    let page = reported.file("results.md");
    let rows =
        page.split_once("Runs that met each check").unwrap().1.lines().filter(|row| row.contains(" of 1"));
    let differs = Vec::from_iter(rows.take(15).map(|row| row.ends_with("| 0 of 1 | 1 of 1 |")));
    assert_eq!(differs, [[true; 6].as_slice(), &[false; 9]].concat());
    reported.assert_near("/spend/judge_usd", 0.25);
    reported.assert_near("/spend/usd", 6.25);
    reported.assert_near("/configs/bare/usd/mean", 1.0);
    assert_has(&reported.file("run-pages/pack-t0-r1.html"), "model-labelled (the judge is umpire)");
}

#[test]
fn leaving_out_what_the_judge_was_unsure_of_wins_no_verdict() {
    let mut fixture = suite(12, &[("bare", 2, 1.0), ("pack", 2, 1.0)]);
    for record in &mut fixture.records {
        judge(record, if record.config == "pack" { 3 } else { 0 });
    }
    let reported = Reported::of(&fixture);
    reported.assert_near("/configs/pack/score/mean", 1.0);
    assert_eq!(reported.at("/details/pack/runs/unsure"), 12);
    assert_eq!(reported.at("/comparisons/pack/across_tasks/score/withheld"), "unsure");
    assert_eq!(reported.at("/comparisons/pack/advice/because"), "unsure");
    assert_eq!(answer(&fixture), ["cannot_tell", "unsure"]);
}

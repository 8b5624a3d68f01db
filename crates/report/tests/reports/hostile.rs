//! Text that must stay text, and folders that must not be left.

use std::fs;
use std::os::unix::fs::symlink;

use flow_bench_report::{Report, stage_table};

use crate::support::examples::{HOSTILE, HOSTILE_TEXT, hostile, write_with_files};
use crate::support::{Fixture, write_run_files};
use crate::{Reported, assert_has, folder_of};

const OUTSIDE: &str = "text from outside the batch";

#[cfg(test)]
fn reported() -> Reported {
    let dir = tempfile::tempdir().unwrap();
    write_with_files(&hostile(), dir.path(), usize::MAX, &format!("{HOSTILE}{HOSTILE_TEXT}"));
    Reported::in_folder(dir)
}

#[test]
fn no_output_has_a_terminal_escape() {
    let reported = reported();
    let (answer, regressions) = reported.gate();
    assert_eq!(answer, "failed");
    let one_run = stage_table(&hostile().records[1].stages);
    for output in reported.outputs().into_iter().chain([regressions, one_run]) {
        assert_eq!(output.chars().find(|&c| (c.is_control() && c != '\n') || c == '\u{202e}'), None);
    }
    assert!(reported.json["configs"].get(HOSTILE).is_some(), "JSON keeps names exact");
}

#[test]
fn markup_stays_text() {
    let reported = reported();
    let files = ["report.html", "results.md", "FINDINGS.md"].map(|name| reported.file(name));
    for text in files.into_iter().chain(reported.run_pages()) {
        assert_has(&text, "img src=x");
        assert!(!text.contains("<img") && !text.contains("<script>alert"), "{text}");
    }
    for name in ["results.md", "FINDINGS.md"] {
        let text = reported.file(name).replace("\\[", "").replace("\\`", "").replace("\\://", "");
        assert!(!text.contains(['[', '`', '<']) && !text.contains("://"), "{name}");
    }
}

#[test]
fn charts_are_well_formed_and_have_only_our_elements() {
    let charts = reported().charts();
    assert_eq!(charts.len(), 9);
    for chart in charts {
        let document = roxmltree::Document::parse(&chart).unwrap();
        for element in document.descendants().filter(roxmltree::Node::is_element) {
            let ours = ["svg", "title", "desc", "g", "rect", "line", "path", "text", "tspan"];
            assert!(ours.contains(&element.tag_name().name()), "{element:?}");
        }
    }
}

#[test]
fn markdown_tables_keep_their_columns() {
    let markdown = reported().file("results.md");
    for table in markdown.split("\n\n").filter(|block| block.starts_with('|')) {
        let columns = |line: &str| line.replace("\\\\", "").replace("\\|", "").matches('|').count();
        assert!(table.lines().all(|line| columns(line) == columns(table.lines().next().unwrap())), "{table}");
    }
}

#[test]
fn no_spreadsheet_field_is_a_formula() {
    let csv = reported().file("runs.csv");
    let fields = |line: &str| {
        let mut quoted = false;
        let ends_field = |c: char| {
            quoted ^= c == '"';
            c == ',' && !quoted
        };
        line.split(ends_field).map(|field| field.trim_matches('"').to_owned()).collect::<Vec<_>>()
    };
    let rows: Vec<_> = csv.lines().map(fields).collect();
    assert_eq!(rows.len(), 1 + 7);
    assert!(rows.iter().all(|row| row.len() == rows[0].len()));
    assert!(rows.iter().flatten().all(|field| !field.starts_with(['=', '+', '-', '@'])));
    assert_eq!(rows[1][2], "'@SUM(A1)");
}

#[test]
fn neither_a_name_nor_a_link_leads_out_of_the_batch() {
    let outside = tempfile::tempdir().unwrap();
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(3, 1.0); 5]);
    write_run_files(outside.path(), &fixture.records[0], OUTSIDE);
    let target = outside.path().join("runs/bare-r1");
    fixture.records[2].name = format!("../../../../../../../..{}", target.display());
    fixture.records[3].name = target.display().to_string();
    fixture.records[4].name = "..".into();
    let dir = folder_of(&fixture);
    fs::write(dir.path().join("pr.md"), OUTSIDE).unwrap();
    fs::create_dir_all(dir.path().join("runs/bare-r2")).unwrap();
    symlink(&target, dir.path().join("runs/bare-r1")).unwrap();
    for name in ["pr.md", "conversation.jsonl", "turn-01"] {
        symlink(target.join(name), dir.path().join("runs/bare-r2").join(name)).unwrap();
    }
    let reported = Reported::in_folder(dir);
    assert_eq!(reported.at("/configs/bare/hidden/n"), 5);
    let pages = reported.run_pages();
    assert_eq!(pages.len(), 5 + 1);
    let page = pages.concat() + &reported.file("report.html");
    assert!(!page.contains(OUTSIDE) && !page.contains("href=\"../runs/"));
    assert_has(&page, "pr.md is a symbolic link");
}

#[test]
fn a_log_that_is_a_link_or_a_folder_is_refused() {
    let dir = folder_of(&Fixture::new());
    let log = dir.path().join("results.jsonl");
    fs::remove_file(&log).unwrap();
    symlink("spend.jsonl", &log).unwrap();
    assert_has(&Report::load(dir.path()).err().unwrap().to_string(), "results.jsonl: is a symbolic link");
    fs::remove_file(&log).unwrap();
    fs::create_dir(&log).unwrap();
    assert_has(&Report::load(dir.path()).err().unwrap().to_string(), "results.jsonl: is not a regular file");
}

#[test]
fn writing_never_goes_through_a_link() {
    let outside = tempfile::tempdir().unwrap();
    fs::write(outside.path().join("kept"), OUTSIDE).unwrap();
    let dir = folder_of(&hostile());
    symlink(outside.path().join("kept"), dir.path().join("results.md")).unwrap();
    symlink(outside.path(), dir.path().join("charts")).unwrap();
    let error = Report::load(dir.path()).unwrap().write(dir.path()).unwrap_err();
    assert_has(&error.to_string(), "charts: is a symbolic link");
    assert_eq!(fs::read_to_string(outside.path().join("kept")).unwrap(), OUTSIDE);
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 1);
}

#[test]
fn extreme_figures_give_no_infinity() {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(0, 1e-12), (0, 0.0), (0, 0.0)]);
    fixture.runs("pack", &[(5, 9e6), (0, 1e-12)]);
    fixture.runs("free", &[(5, 0.0), (5, 0.0)]);
    fixture.records[3].stages.total.tokens.input = u64::MAX;
    for output in Reported::of(&fixture).outputs() {
        let mut words = output.split(|c: char| !c.is_alphabetic());
        assert_eq!(words.find(|word| ["inf", "NaN"].contains(word)), None);
    }
}

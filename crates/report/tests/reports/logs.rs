//! Reading logs that are torn, repeated, damaged or from the future.

use std::fs;
use std::path::Path;

use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::score::{Outcome, Tally};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_report::Report;
use flow_bench_store::log::{read_batch, read_records, read_spend};

use crate::support::{Fixture, end_as};
use crate::{Reported, assert_has, folder_of};

fn two_runs() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.runs("bare", &[(3, 1.0), (5, 2.0)]);
    fixture
}

#[cfg(test)]
fn edit(dir: &Path, name: &str, change: impl FnOnce(String) -> String) {
    fs::write(dir.join(name), change(fs::read_to_string(dir.join(name)).unwrap())).unwrap();
}

fn refusal(dir: &Path) -> String {
    Report::load(dir).err().map(|error| error.to_string()).unwrap_or_default()
}

#[test]
fn the_last_line_for_a_run_counts() {
    let mut fixture = two_runs();
    let retried = fixture.records[0].clone();
    end_as(&mut fixture.records[0], Outcome::Infrastructure);
    let dir = folder_of(&fixture);
    edit(dir.path(), "results.jsonl", |log| log + &json_line(&retried));
    assert_eq!(read_records(dir.path()).unwrap(), [retried, fixture.records[1].clone()]);
}

#[test]
fn a_last_line_cut_at_any_byte_is_survived() {
    let mut fixture = two_runs();
    fixture.records[1].worker = "wörker \"1\"\u{1}".into();
    let dir = folder_of(&fixture);
    let log = fs::read(dir.path().join("results.jsonl")).unwrap();
    for end in json_line(&fixture.records[0]).len()..log.len() {
        fs::write(dir.path().join("results.jsonl"), &log[..end]).unwrap();
        let whole_lines = if end == log.len() - 1 { 2 } else { 1 };
        assert_eq!(read_records(dir.path()).unwrap().len(), whole_lines, "cut at {end}");
    }
}

#[test]
fn a_torn_line_is_said_and_its_run_is_missing() {
    let dir = folder_of(&two_runs());
    for log in ["results.jsonl", "spend.jsonl"] {
        edit(dir.path(), log, |text| text[..text.len() - 40].into());
    }
    let reported = Reported::in_folder(dir);
    assert_eq!(reported.at("/details/bare/runs/missing"), 1);
    assert_eq!(reported.at("/spend/lower_bound"), true);
    assert_has(&reported.report.terminal(), "The last line of results.jsonl (2) was cut short");
}

#[test]
fn a_damaged_line_elsewhere_is_refused_by_file_and_line() {
    let dir = folder_of(&two_runs());
    edit(dir.path(), "results.jsonl", |log| log.replacen('\n', "\n{\"version\": 1, \n", 1));
    assert_has(&refusal(dir.path()), "results.jsonl:2: EOF while parsing");
    assert_has(&refusal(dir.path()), "delete the damaged line");
}

#[test]
fn a_newer_format_is_refused_whether_or_not_it_parses() {
    for name in ["batch.json", "results.jsonl", "spend.jsonl"] {
        let changes: [fn(String) -> String; 2] = [
            |text| text.replace("\"version\": 1", "\"version\": 2").replace("\"version\":1", "\"version\":2"),
            |_| "{\"version\": 2}".into(),
        ];
        for change in changes {
            let dir = folder_of(&two_runs());
            edit(dir.path(), name, change);
            assert_has(&refusal(dir.path()), name);
            assert_has(
                &refusal(dir.path()),
                "format version 2, newer than the 1 known here; upgrade flow-bench",
            );
        }
    }
}

#[test]
fn absent_logs_are_empty_but_a_batch_file_is_required() {
    let dir = tempfile::tempdir().unwrap();
    assert!(read_records(dir.path()).unwrap().is_empty());
    read_spend(dir.path(), |line| panic!("{line:?}")).unwrap();
    assert_has(&read_batch(dir.path()).unwrap_err().to_string(), "batch.json: does not exist; name a batch");
}

#[test]
fn a_request_logged_twice_is_spent_once_but_another_lease_pays_again() {
    let dir = folder_of(&two_runs());
    edit(dir.path(), "spend.jsonl", |log| [log.as_str(), &log, &log.replace("/1\"", "/2\"")].concat());
    let mut spent = Usd::ZERO;
    read_spend(dir.path(), |line| spent += line.request.usd.unwrap()).unwrap();
    assert!((spent.dollars() - 6.0).abs() < 1e-6, "{spent}");
    Reported::in_folder(dir).assert_near("/spend/usd", 6.0);
}

#[test]
fn impossible_or_incomparable_records_are_refused() {
    type Spoil = fn(&mut Fixture);
    let cases: [(Spoil, &str); 5] = [
        (
            |f| f.records[1].score.grade.hidden = Some(Tally { passed: 6, total: 5 }),
            ":2: records more requirements",
        ),
        (|f| f.records[1].stages.total.usd = Some((-1.0).into()), ":2: records a negative cost"),
        (|f| f.records[1].stages.total.wall_s = 1e300, ":2: records an impossible time"),
        (|f| f.records[1].score.grade.hidden = Some(Tally { passed: 5, total: 7 }), "has 5 requirements"),
        (|f| f.records[1].config = "stray".into(), "which the batch does not define"),
    ];
    for (spoil, expected) in cases {
        let mut fixture = two_runs();
        spoil(&mut fixture);
        assert_has(&refusal(folder_of(&fixture).path()), expected);
    }
}

#[test]
fn an_endless_line_is_not_read_to_its_end() {
    let dir = folder_of(&two_runs());
    fs::File::create(dir.path().join("results.jsonl")).unwrap().set_len(1 << 30).unwrap();
    assert_has(&refusal(dir.path()), "results.jsonl:1: passes 16 MiB a line");
}

#[test]
fn free_checks_neither_cost_nor_make_a_live_batch_a_rehearsal() {
    let dir = folder_of(&two_runs());
    edit(dir.path(), "spend.jsonl", |log| {
        log.replace("/1\"", "/probe\"").replace("\"rehearsal\":false", "\"rehearsal\":true") + &log
    });
    let reported = Reported::in_folder(dir);
    assert_eq!(reported.at("/rehearsal"), false);
    assert_eq!(reported.at("/spend/lower_bound"), false);
    reported.assert_near("/spend/usd", 3.0);
}

#[test]
fn a_spend_log_that_lost_lines_gives_a_lower_bound() {
    let dir = folder_of(&two_runs());
    edit(dir.path(), "spend.jsonl", |log| log.split_inclusive('\n').skip(1).collect());
    assert_has(&Reported::in_folder(dir).report.terminal(), "The batch cost at least $2.92");
}

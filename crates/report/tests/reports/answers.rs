//! The answer agrees with the evidence: what broke, what was lost, the bill, and the cheaper config.

use std::fs;

use flow_bench_protocol::stored::batch::{Imported, ImportedRun, WorthRule};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::score::{Breakage, Outcome};
use flow_bench_protocol::stored::stages::ProviderSpend;
use serde_json::{Value, json};

use crate::support::examples::typical;
use crate::support::{Fixture, end_as, unprice};
use crate::worth::{RULE, answer, suite};
use crate::{Reported, assert_has, folder_of};

fn runs_of<'a>(fixture: &'a mut Fixture, config: &'a str) -> impl Iterator<Item = &'a mut RunRecord> {
    fixture.records.iter_mut().filter(move |record| record.config == config)
}

fn wrecking() -> Fixture {
    let mut fixture = suite(12, &[("bare", 2, 1.0), ("pack", 5, 1.0)]);
    for record in runs_of(&mut fixture, "pack") {
        record.score.grade.bugs = Some(1);
        record.score.grade.broken =
            Some(Breakage { tests: 61, named: vec!["sums a bill".into()], typecheck: true });
    }
    fixture
}

#[test]
fn a_config_that_breaks_the_repo_scores_nothing_and_the_first_screen_says_what_broke() {
    let mut fixture = wrecking();
    let reported = Reported::of(&fixture);
    for (metric, mean) in [("score", 0.0), ("solved", 0.0), ("hidden", 5.0)] {
        reported.assert_near(&format!("/configs/pack/{metric}/mean"), mean);
    }
    assert_eq!([reported.at("/comparisons/pack/worth"), reported.at("/choice")], ["no", "bare"]);
    reported.assert_gate("failed", "not worth it");
    let page = reported.file("report.html");
    for shown in
        [page.split("class=\"terms\"").next().unwrap(), &reported.report.terminal().replace("\n  ", " ")]
    {
        assert_has(shown, "pack broke what worked in 12 of 12 runs: 61 of the repo");
        assert_has(shown, "“sums a bill”) and the type check.");
        assert_has(shown, "A bug was shipped by pack (12 of 12 runs).");
    }
    let with_note = reported.run_pages().into_iter().filter(|page| page.contains("Broke what worked"));
    assert_eq!(with_note.count(), 12);
    fixture.batch.worth = None;
    Reported::of(&fixture).assert_gate("failed", "measurably worse than bare: points of score -40.0");
}

#[test]
fn a_cost_with_bounds_withholds_an_answer_only_if_they_would_change_it() {
    for config in ["bare", "pack"] {
        for (usd, expected) in [(1.01, "yes"), (10.0, "no")] {
            let mut fixture = suite(12, &[("bare", 0, 1.0), ("pack", 5, usd)]);
            let stages = &mut runs_of(&mut fixture, config).next().unwrap().stages;
            stages.incomplete_requests = 1;
            stages.usd_at_most = stages.total.usd.map(|least| least + 0.2.into());
            assert_eq!(answer(&fixture)[0], expected, "{config}");
        }
    }
    let mut fixture = suite(12, &[("bare", 0, 1.0), ("pack", 5, 1.01)]);
    fixture.records[1].stages.incomplete_requests = 1;
    fixture.records[1].stages.usd_at_most = Some(30.0.into());
    assert_eq!(answer(&fixture), ["cannot_tell", "cost_understated"]);

    // The baseline can only have cost more than is known.
    let mut fixture = suite(36, &[("bare", 0, 1.0), ("pack", 5, 1.01)]);
    unprice(&mut fixture.records[0]);
    assert_eq!(answer(&fixture)[0], "yes");
}

#[test]
fn lost_runs_of_every_kind_withhold_an_answer_only_if_they_could_change_it() {
    let kinds = [Some(Outcome::Invalid), Some(Outcome::Infrastructure), Some(Outcome::Ungraded), None];
    for (kind, config) in kinds.into_iter().flat_map(|kind| [(kind, "bare"), (kind, "pack")]) {
        let losing = |runs: usize| {
            let mut fixture = suite(36, &[("bare", 1, 1.0), ("pack", 5, 1.0)]);
            runs_of(&mut fixture, config)
                .take(runs)
                .for_each(|run| end_as(run, kind.unwrap_or(Outcome::Cancelled)));
            fixture.records.retain(|run| run.outcome != Outcome::Cancelled);
            Reported::of(&fixture)
        };
        let few = losing(1);
        assert_eq!(few.at("/choice"), "pack", "{kind:?} {config}");
        few.assert_gate("passed", "only 35 of the 36 runs");
        let most = losing(32);
        assert_eq!(most.at("/comparisons/pack/worth_reason"), "lost_runs", "{kind:?} {config}");
        assert!(most.at("/choice").is_null());
        most.assert_gate("unjudged", "only 4 of the 36 runs");
    }
}

fn imported(mut fixture: Fixture, score: impl Fn(usize, &RunRecord) -> Option<f64>) -> Fixture {
    let row = |(place, run): (usize, &RunRecord)| {
        (run.name.clone(), ImportedRun { score: score(place, run), wall_s: None })
    };
    let runs = fixture.records.iter().enumerate().map(row).collect();
    fixture.batch.imported =
        Some(Imported { source: "rows.csv".into(), fields: Default::default(), selected: Vec::new(), runs });
    fixture
}

#[test]
fn an_imported_row_without_a_score_is_not_scored() {
    let mut fixture =
        imported(suite(60, &[("bare", 0, 1.0), ("pack", 0, 1.0)]), |place, run| match &*run.config {
            "bare" => Some(0.4),
            _ => (place >= 80).then_some(1.0),
        });
    // An imported row has no stages and no checks.
    fixture.records[0].stages.stages.clear();
    fixture.records[0].score.grade.requirements.clear();
    let reported = Reported::of(&fixture);
    assert!(reported.at("/choice").is_null());
    assert_has(&reported.file("results.md"), "80 of 120 runs scored");
    assert_has(&reported.file("results.md"), "Fill in the blank scores");

    let page = reported.file("run-pages/bare-t0-r1.html");
    assert_has(&page, "It was imported, so only its figures are known.");
    for empty in ["<h2>Cost, time and results", "#calls", "#files", "<h2>Files"] {
        assert!(!page.contains(empty), "{empty}");
    }
}

#[test]
fn a_task_that_cost_nothing_does_not_hide_what_the_others_cost() {
    for config in ["bare", "pack"] {
        let mut fixture = suite(50, &[("bare", 3, 1.0), ("pack", 5, 5.0)]);
        runs_of(&mut fixture, config).next().unwrap().stages.total.usd = Some(0.0.into());
        assert_eq!(answer(&fixture), ["no", "too_dear"]);
        fixture.batch.worth = None;
        Reported::of(&fixture).assert_gate("failed", "measurably dearer");
    }
}

#[test]
fn the_typical_task_never_speaks_against_the_bill() {
    let with_ratios = |of_small: f64, of_large: f64| {
        let mut fixture = suite(46, &[("bare", 3, 0.1), ("pack", 3, 0.1 * of_small)]);
        for task in ["a", "b", "c", "d"] {
            fixture.staged_run("bare", task, 3, &[("direct", 30.0)]);
            fixture.staged_run("pack", task, 3, &[("direct", 30.0 * of_large)]);
        }
        fixture.batch.worth = None;
        fixture
    };
    let rose = Reported::of(&with_ratios(0.5, 3.0));
    assert_eq!(rose.at("/choice"), "bare");
    assert_has(&rose.file("report.html"), "at 2.91× the cost).</h1>");
    assert!(rose.outputs().iter().all(|output| !output.contains("costs less")));

    let mut fell = with_ratios(3.0, 0.5);
    assert!(Reported::of(&fell).outputs().iter().all(|output| !output.contains("costs more than")));
    fell.batch.worth = Some(WorthRule { min_gain: -10.0, ..RULE });
    assert_eq!(answer(&fell), ["cannot_tell", "bill_under_limit"]);
}

#[test]
fn a_dearer_config_is_chosen_only_if_it_is_worth_it_against_the_cheaper() {
    let two_models = |passed_with_pack: u32| {
        let mut fixture =
            suite(40, &[("bare", 0, 1.0), ("new-pack", passed_with_pack, 2.0), ("new", 3, 1.0)]);
        runs_of(&mut fixture, "new-pack").next().unwrap().score.grade.hidden.as_mut().unwrap().passed = 5;
        fixture.batch.worth = Some(WorthRule { max_cost: Some(3.0), ..RULE });
        let configs = &mut fixture.batch.lock.configs;
        configs["new-pack"].packs = vec!["kit".into()];
        for id in ["new", "new-pack"] {
            configs[id].model = "newer".into();
        }
        Reported::of(&fixture)
    };
    let hardly_better = two_models(3);
    assert_eq!(
        [hardly_better.at("/comparisons/new-pack/worth"), hardly_better.at("/choice")],
        ["yes", "new"]
    );
    assert_has(&hardly_better.file("report.html"), "<h1>Choose new over bare");
    assert_has(
        &hardly_better.file("report.html"),
        "new-pack costs more, and has not been shown to be worth it against new",
    );
    assert_eq!(hardly_better.at("/comparisons/new-pack/against_bare/config"), "new");
    hardly_better.assert_near("/comparisons/new-pack/against_bare/score/difference", 0.01);
    assert_eq!(two_models(5).at("/choice"), "new-pack");
}

#[test]
fn a_stored_batch_says_that_its_answer_changed_however_often_it_is_reported() {
    let dir = folder_of(&wrecking());
    let earlier = json!({
        "batch": "made-up",
        "baseline": "bare",
        "details": { "bare": { "runs": { "completed": 12 } }, "pack": { "runs": { "completed": 12 } } },
        "comparisons": {
            "pack": { "score": { "verdict": "better" }, "usd": { "verdict": "cannot_tell" }, "worth": "yes" }
        },
        "worth_rule": { "max_cost": 1.5, "min_gain": 10.0 },
    });
    fs::write(dir.path().join("results.json"), earlier.to_string()).unwrap();
    let first = Reported::in_folder(dir);
    let said = "the choice was “pack” and is now “bare”, pack was “worth it” and is now “not worth it” and the score";
    assert_has(&first.file("results.md"), said);
    let again = Reported::in_folder(first.dir);
    assert_eq!(again.json, first.json);

    let fresh = Reported::in_folder(Reported::of(&wrecking()).dir);
    assert_eq!(*fresh.at("/earlier_answers"), Value::Null);
}

#[test]
fn what_the_provider_added_is_spend_and_no_cost_of_a_config() {
    let mut fixture = suite(12, &[("bare", 0, 1.0), ("pack", 5, 1.0)]);
    let calm = Reported::of(&fixture);
    fixture.records[1].stages.provider =
        ProviderSpend { broken_requests: 2, broken_usd: 0.5.into(), cold_cache_usd: 0.25.into() };
    let reported = Reported::of(&fixture);
    for same in ["/configs", "/comparisons", "/choice"] {
        assert_eq!(reported.at(same), calm.at(same));
    }
    reported.assert_near("/spend/broken_usd", 0.5);
    assert_has(
        &reported.file("results.md"),
        "$0.500 for 2 requests that the provider broke off, $0.250 for a cold cache",
    );
}

#[test]
fn no_file_holds_a_path_of_the_host() {
    let mut fixture = suite(4, &[("bare", 2, 1.0), ("pack", 3, 1.0)]);
    fixture.batch.lock.packs = typical(false, 1).batch.lock.packs;
    fixture.batch.suite = "/home/a-login/work/bench/".into();
    for (pack, source) in
        fixture.batch.lock.packs.values_mut().zip(["file:///home/a-login/kit", "../a-login/kit"])
    {
        pack.source = source.into();
    }
    let reported = Reported::of(&fixture);
    assert_has(&reported.file("results.md"), "# Results: bench\n");
    let folder = reported.dir.path().to_str().unwrap();
    let mut outputs = reported.outputs();
    assert_has(&outputs.pop().unwrap(), &format!("--out {folder}"));
    assert!(outputs.iter().all(|file| !file.contains("a-login") && !file.contains(folder)));
}

#[test]
fn the_page_grows_with_the_rows_and_not_with_tasks_times_configs() {
    let cells = |configs: usize| {
        let mut fixture = Fixture::new();
        for row in 0..400 {
            fixture.staged_run(&format!("c{}", row % configs), &format!("t{row}"), 0, &[("direct", 1.0)]);
        }
        fixture.batch.baseline = Some("c0".into());
        Reported::of(&imported(fixture, |_, _| Some(1.0))).file("report.html").matches("<td").count()
    };
    // A map of 400 tasks by 40 configs would have 16,000 cells.
    assert!(cells(40) < 20 * 400);
}

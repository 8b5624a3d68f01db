//! Results as other harnesses leave them.

use std::fs;

use flow_bench_protocol::stored::score::Outcome;
use serde_json::{Value, json};

use super::*;

struct Imported {
    baseline: String,
    /// Each as `config task score`, with `?` for a run that is not scored.
    runs: Vec<String>,
    seconds: Vec<Option<f64>>,
    notes: Vec<String>,
}

/// Imports the only file, or the folder of several. A flag is `OURS=THEIRS` or `THEIRS?VALUE`.
fn import(files: &[(&str, String)], flags: &[&str]) -> std::result::Result<Imported, String> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let pairs = |sign| {
        flags.iter().filter_map(|flag| flag.split_once(sign)).map(|(a, b)| (a.into(), b.into())).collect()
    };
    let choices = Choices { renamed: pairs('='), wanted: pairs('?'), ..Choices::default() };
    let source = if let [(name, _)] = files { root.path().join(name) } else { root.path().into() };
    let mut notes = Vec::new();
    let (batch, records) = read(&source, &choices, &mut notes).map_err(|failure| format!("{failure:?}"))?;
    let values = batch.imported.unwrap().runs;
    let describe = |record: &RunRecord| {
        let score = values[&record.name].score.map_or("-".into(), |score| score.to_string());
        let score = if record.outcome == Outcome::Ungraded { "?".into() } else { score };
        format!("{} {} {score}", record.config, record.task)
    };
    Ok(Imported {
        baseline: batch.baseline.unwrap(),
        runs: records.iter().map(describe).collect(),
        seconds: values.values().map(|run| run.wall_s).collect(),
        notes,
    })
}

fn file(name: &str, value: Value) -> (&str, String) {
    (name, format!("{value:#}"))
}

#[track_caller]
fn assert_refused(files: &[(&str, String)], flags: &[&str], words: &str) {
    let message = import(files, flags).err().expect("the import should be refused");
    assert!(message.contains(words), "{message}");
}

#[test]
fn runs_under_a_key_are_found_beside_other_lists_and_the_arm_without_a_skill_is_the_baseline() {
    let run = |arm, rate, seconds| {
        let checks = json!([{"text": "polite", "passed": false}]);
        let result = json!({"pass_rate": rate, "time_seconds": seconds});
        json!({"eval_id": 7, "configuration": arm, "run_number": 1, "result": result, "expectations": checks})
    };
    let benchmark = json!({
        "evals": [{"eval_id": 7, "prompt": "Greet."}],
        "runs": [run("with_skill", 0.9, 12), run("without_skill", 0.3, 0)],
        "totals": [{"configuration": "with_skill", "pass_rate": 0.9}],
    });
    let imported = import(&[file("benchmark.json", benchmark)], &[]).unwrap();
    assert_eq!(imported.runs, ["with_skill 7 0.9", "without_skill 7 0.3"]);
    assert_eq!((&*imported.baseline, imported.seconds), ("without_skill", vec![Some(12.0), None]));
}

#[test]
fn a_list_takes_its_objects_names_and_not_its_totals() {
    let arm =
        |name| json!({"config": name, "score": 0.5, "results": [{"task": "a", "score": 1}, {"task": "b"}]});
    let imported = import(&[file("r.json", json!({"data": {"arms": [arm("x"), arm("y")]}}))], &[]).unwrap();
    assert_eq!(imported.runs, ["x a 1", "x b ?", "y a 1", "y b ?"]);
}

#[test]
fn runs_under_two_keys_need_a_choice() {
    let run = |score| json!([{"config": "c", "task": "t", "score": score}]);
    let files = [file("r.json", json!({"kept": run(1), "retried": run(0)}))];
    assert_refused(&files, &[], "runs under both `kept` and `retried`");
    assert_eq!(import(&files, &["@key?retried"]).unwrap().runs, ["c t 0"]);
    assert_eq!(import(&files, &["config=@key"]).unwrap().runs, ["kept t 1", "retried t 0"]);
}

#[test]
fn a_list_whose_fields_have_other_names_has_them_listed() {
    let files = [file("r.json", json!({"version": 2, "rows": [{"arm": "c", "case": "t", "ok": true}]}))];
    assert_refused(&files, &[], "`arm`, `case`, `ok`");
    assert_eq!(import(&files, &["config=arm", "task=case", "score=ok"]).unwrap().runs, ["c t 1"]);
}

#[test]
fn a_tree_of_gradings_is_named_by_its_folders_and_a_run_with_no_grading_is_not_scored() {
    let checks = json!([{"passed": true}, {"passed": false}, {"passed": false}, {"passed": false}]);
    let mut files = vec![
        file("benchmark.json", json!({"configurations": {"with_skill": {"mean": 1}}})),
        file("greet/eval_metadata.json", json!({"eval_id": 1})),
        file("greet/with_skill/run-1/grading.json", json!({"summary": {"pass_rate": 0.5}})),
        file("greet/with_skill/run-1/timing.json", json!({"total_duration_seconds": 9})),
        file("greet/with_skill/run-1/outputs/game.json", json!({"score": 1})),
        file("greet/with_skill/run-2/outputs/notes.json", json!({})),
        file("greet/without_skill/grading.json", json!({"expectations": checks})),
        file("sum/with_skill/grading.json", json!({"pass_rate": 1})),
        file("sum/without_skill/timing.json", json!({"total_duration_seconds": 4})),
    ];
    let imported = import(&files, &[]).unwrap();
    assert_eq!(
        imported.runs,
        [
            "with_skill greet 0.5",
            "without_skill greet 0.25",
            "with_skill sum 1",
            "with_skill greet ?",
            "without_skill sum ?"
        ]
    );
    assert_eq!((&*imported.baseline, imported.seconds[0]), ("without_skill", Some(9.0)));
    files.push(("sum/without_skill/grading.json", "{\"pass_rate\": ".into()));
    assert_refused(&files, &[], "sum/without_skill/grading.json");
}

#[test]
fn folders_that_could_be_read_in_two_ways_need_a_choice() {
    let names =
        ["v1/a/bare", "v1/b/bare", "v2/a/bare", "v2/a/kit"].map(|folder| format!("{folder}/grade.json"));
    let files: Vec<_> = names.iter().map(|name| file(name, json!({"score": 1}))).collect();
    assert_refused(&files, &[], "--field config=@folder1");
    let imported = import(&files, &["config=@folder3", "task=@folder2", "@folder1?v2"]).unwrap();
    assert_eq!(imported.runs, ["bare a 1", "kit a 1"]);

    let files = ["x/bare/a.json", "x/bare/b.json"].map(|name| file(name, json!({"score": 1})));
    assert_refused(&files, &[], "task=@file");
    assert_eq!(import(&files, &["task=@file"]).unwrap().runs, ["bare a 1", "bare b 1"]);
}

#[test]
fn a_run_to_a_subfolder_may_be_in_several_files_and_a_folder_without_one_is_named() {
    let trial = |agent, verifier| json!({"task_name": "t", "agent_info": {"name": agent}, "verifier_result": verifier, "config": {"task": {"path": "t"}}});
    let files = [
        file("result.json", json!({"n_total_trials": 3})),
        file("t__1/config.json", json!({"trial_name": "t__1"})),
        file("t__1/result.json", trial("one", json!({"rewards": {"reward": 1.0}}))),
        file("t__2/result.json", trial("two", Value::Null)),
        ("t__2/agent/trajectory.json", String::new()),
        file("t__3/config.json", json!({"trial_name": "t__3"})),
    ];
    let imported = import(&files, &["config=agent_info.name"]).unwrap();
    assert_eq!(imported.runs, ["one t 1", "two t ?"]);
    assert_eq!(imported.notes, ["Passed over 1 folder with no run, such as t__3"]);

    let run = |task, score| json!({"config": "kit", "task": task, "score": score});
    let files = [
        file("a/about.json", json!({"config": "bare", "task": "t"})),
        file("a/grade.json", json!({"score": 0})),
        file("kit/1.json", run("t", 1)),
        file("kit/2.json", run("t", 1)),
    ];
    assert_eq!(import(&files, &[]).unwrap().runs, ["bare t 0", "kit t 1", "kit t 1"]);
}

#[test]
fn percentages_are_read_as_such_and_a_table_of_costs_alone_has_no_lost_run() {
    let table = |rows: &str| [("t.csv", format!("config,task,score,usd\n{rows}"))];
    let imported = import(&table("off,a,1,1\noff,b,45,1\non,a,90%,1\non,b,,1\n"), &[]).unwrap();
    assert_eq!(imported.runs, ["off a 0.01", "off b 0.45", "on a 0.9", "on b ?"]);
    assert!(imported.notes[0].contains("out of 100"));
    assert_refused(&table("off,a,3,1\non,a,5,1\n"), &[], "t.csv:2: score `3`");
    assert_refused(&table("off,a,30,1\non,a,250,1\n"), &[], "t.csv:3: score `250` is out of range");
    assert_eq!(import(&table("off,a,,1\non,a,,2\n"), &[]).unwrap().runs, ["off a -", "on a -"]);
}

#[test]
fn pythons_nan_is_no_score_and_its_whole_floats_are_the_same_task() {
    let rows =
        r#"[{"config": "a \"NaN", "task": 1.0, "score": NaN}, {"config": "b", "task": 1, "score": 1}]"#;
    assert_eq!(import(&[("r.json", rows.into())], &[]).unwrap().runs, ["a \"NaN 1 ?", "b 1 1"]);
}

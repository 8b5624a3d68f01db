//! `import superpowers-bench`.

use serde_json::{Value, json};

use crate::support::*;

fn grade(expected: &[&str], detected: &[&str], [precision, recall, f1]: [f64; 3]) -> Value {
    json!({ "expected": expected, "detected": detected, "precision": precision, "recall": recall, "f1": f1, "pass": expected == detected })
}

fn runs() -> [(&'static str, &'static str, Value); 4] {
    [
        ("codex", "mend", grade(&["a", "b"], &["a"], [1.0, 0.5, 2.0 / 3.0])),
        ("codex", "idle", grade(&[], &["b"], [0.0, 1.0, 0.0])),
        ("codex-triggered", "mend", grade(&["a", "b"], &["a", "b"], [1.0; 3])),
        ("codex-triggered", "idle", grade(&[], &[], [1.0; 3])),
    ]
}

#[tokio::test]
async fn grade_files_and_the_log_give_the_same_figures_and_no_cost() {
    let world = World::new();
    let mut log = String::from("\u{feff}");
    for (condition, task, grade) in runs() {
        world.write(&format!("files/results/{condition}/{task}/run1/grade.json"), &grade.to_string());
        log +=
            &format!("{}\r\n\r\n", json!({ "condition": condition, "task": task, "run": 1, "grade": grade }));
    }
    world.write("log/results.jsonl", &log);
    for source in ["files", "log"] {
        world.run(&format!("import superpowers-bench {source} --out results/{source}")).await.exits(0);
        let configs = world.json(&format!("results/{source}/results.json"))["configs"].take();
        let means =
            ["pass", "precision", "recall", "f1"].map(|metric| configs["codex"][metric]["mean"].clone());
        assert_eq!(means, [0.0, 0.5, 0.75, 1.0 / 3.0]);
        assert_eq!(configs["codex-triggered"]["pass"]["mean"], 1.0);
        assert_eq!(configs["codex"]["usd"]["mean"], Value::Null);
    }
    world.run("report").await.exits(0).says("results/log/report.html");
    world.run("import superpowers-bench files --out results/log").await.exits(2).says("a batch already");
    world.run("matrix --out results/log").await.exits(2).says("imported");
}

#[tokio::test]
async fn a_damaged_or_escaping_line_is_named_and_nothing_is_written() {
    let line = |task: &str, f1: f64| {
        json!({ "condition": "codex", "task": task, "run": 1, "grade": grade(&[], &[], [1.0, 1.0, f1]) })
            .to_string()
    };
    for (second, cause) in
        [("{\"condition\":".into(), "EOF"), (line("../../up", 1.0), "a name is"), (line("b", 0.2), "f1 1")]
    {
        let world = World::new();
        world.write("old/results.jsonl", &format!("{}\n{second}\n", line("a", 1.0)));
        world
            .run("import superpowers-bench old --out out")
            .await
            .exits(2)
            .says("results.jsonl:2")
            .says(cause);
        assert!(!world.path("out").exists());
    }
}

#[tokio::test]
#[ignore = "needs a checkout of kunchenguid/superpowers-bench in SUPERPOWERS_BENCH"]
async fn the_published_runs_give_every_cell_of_the_published_tables() {
    let checkout = std::env::var("SUPERPOWERS_BENCH").expect("SUPERPOWERS_BENCH names no checkout");
    let world = World::new();
    world.run(&format!("import superpowers-bench {checkout} --out out")).await.exits(0);
    let published = cells(&std::fs::read_to_string(format!("{checkout}/results/report.md")).unwrap());
    let ours = cells(&world.read("out/results.md"));
    let missing: Vec<_> = published.iter().filter(|cell| !ours.contains(cell)).collect();
    assert!(published.len() > 200 && missing.is_empty(), "of {}: {missing:?}", published.len());
    println!("{} cells agree", published.len());
}

/// Each percentage in a Markdown page's tables, with its row's and its column's heading.
fn cells(page: &str) -> Vec<[String; 3]> {
    let (mut heading, mut found) = (Vec::new(), Vec::new());
    for line in page.lines() {
        let row: Vec<String> =
            line.split('|').map(|cell| cell.trim().replace('\\', "").to_lowercase()).collect();
        if row.len() < 3 || heading.len() < 3 {
            // Their `Pass%` is our `Pass`.
            heading = row.iter().map(|column| column.trim_end_matches('%').to_owned()).collect();
            continue;
        }
        let percentages =
            row.iter().zip(&heading).filter_map(|(cell, column)| Some((cell.split_once('%')?.0, column)));
        found.extend(percentages.map(|(figure, column)| [row[1].clone(), column.clone(), figure.to_owned()]));
    }
    found
}

//! Suites and batches of format 1, frozen in `tests/format-1/`. They must never be edited: every later
//! release has to open them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

fn manifest_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn thawed() -> World {
    let world = World::new();
    let frozen = manifest_folder().join("tests/format-1");
    let copy = std::process::Command::new("cp").arg("-R").arg(frozen).arg(world.path("frozen")).status();
    assert!(copy.unwrap().success());
    world
}

/// Every field of `then` is in `now`, with the same value.
fn is_kept(then: &Value, now: &Value, place: &str) {
    match then {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            is_kept(
                value,
                now.get(key).unwrap_or_else(|| panic!("{place}.{key} is gone")),
                &format!("{place}.{key}"),
            );
        }),
        Value::Array(items) => {
            assert_eq!(Some(items.len()), now.as_array().map(Vec::len), "{place}");
            items.iter().enumerate().for_each(|(index, item)| is_kept(item, &now[index], place));
        }
        // Logarithms differ in their last digits between platforms.
        Value::Number(number) => {
            let (then, now) = (number.as_f64().unwrap(), now.as_f64().expect(place));
            assert!((then - now).abs() <= 1e-9 * then.abs(), "{place}: {then} is now {now}");
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// Returns the names of the files that the published schemas found to check.
pub fn fit_the_schemas(folder: &Path) -> Vec<String> {
    let (files, mut used) = (files_in(folder), Vec::new());
    for schema in files_in(&manifest_folder().join("../schemas")) {
        let name = schema.file_name().unwrap().to_str().unwrap().replace("-line.json", ".jsonl");
        let mut schemas = boon::Schemas::new();
        let index = boon::Compiler::new().compile(schema.to_str().unwrap(), &mut schemas).unwrap();
        let described: Vec<_> = files.iter().filter(|file| file.ends_with(&name)).collect();
        for file in &described {
            let text = fs::read_to_string(file).unwrap();
            let uncommented: String =
                text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            for document in serde_json::Deserializer::from_str(&uncommented).into_iter() {
                let document: Value = document.unwrap();
                schemas.validate(&document, index).unwrap_or_else(|error| panic!("{file:?}: {error:#}"));
            }
        }
        if !described.is_empty() {
            used.push(name);
        }
    }
    used
}

#[tokio::test]
async fn the_batches_give_the_results_that_they_gave() {
    let world = thawed();
    for batch in ["frozen/flow-batch", "frozen/selection-batch"] {
        let results = format!("{batch}/results.json");
        let then = world.json(&results);
        fs::remove_file(world.path(&results)).unwrap();
        world.run(&format!("report {batch}")).await.exits(0);
        is_kept(&then, &world.json(&results), batch);
    }
}

#[tokio::test]
async fn the_suites_run_the_flow_batch_replays_and_every_file_fits_its_schema() {
    let (world, sandbox) = (thawed(), quick_sandbox());
    let replay = "replay frozen/flow-batch --suite frozen/flow-suite --out frozen/replayed";
    world.run(&format!("{replay} --sandbox {sandbox}")).await.exits(0);
    assert_eq!(world.json("frozen/replayed/runs/mine-r1/score.json")["hidden"]["passed"], json!(2));

    let select = "matrix --suite frozen/selection-suite --rehearse --out frozen/selected";
    world.run(&format!("{select} --sandbox {sandbox}")).await.exits(0);
    assert_eq!(world.lines("frozen/selected/results.jsonl")[0]["grade"]["detected"], json!(["sketch"]));

    let inspected = world.run("inspect frozen/flow-batch/runs/mine-r1 --json").await;
    world.write("frozen/inspect.json", &inspected.exits(0).stdout);
    let planned = world.run("plan --suite frozen/flow-suite --json").await;
    world.write("frozen/plan.json", &planned.exits(0).stdout);

    // A report is derived, so its schema describes only what today's release writes.
    for batch in ["flow-batch", "selection-batch"] {
        world.run(&format!("report frozen/{batch}")).await.exits(0);
    }
    // The test of `trim` has the one file that is missing here.
    let used = fit_the_schemas(&world.path("frozen"));
    assert_eq!(used.len() + 1, files_in(&manifest_folder().join("../schemas")).len(), "{used:?}");
}

#[tokio::test]
async fn the_flow_batch_resumes_on_todays_image_and_says_so() {
    let (world, sandbox) = (thawed(), quick_sandbox());
    let prepared = world.run(&format!("prep --suite frozen/flow-suite --json --sandbox {sandbox}")).await;
    let mut here = serde_json::from_str::<Value>(&prepared.exits(0).stdout).unwrap()["platform"].take();
    // As if release 1 had begun it on this machine, which may have another Node.
    let mut batch = world.json("frozen/flow-batch/batch.json");
    here["image"] = batch["platform"]["image"].take();
    batch["platform"] = here;
    world.write("frozen/flow-batch/batch.json", &batch.to_string());

    let resume = "run --suite frozen/flow-suite --config mine --repeat 3 --rehearse --out frozen/flow-batch";
    world
        .run(&format!("{resume} --sandbox {sandbox}"))
        .await
        .exits(0)
        .says("this batch began in another sandbox");
    assert_eq!(world.json("frozen/flow-batch/runs/mine-r3/score.json")["outcome"], "completed");
    assert!(world.read("frozen/flow-batch/results.md").contains("It was resumed in another sandbox"));
}

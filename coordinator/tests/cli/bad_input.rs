//! Bad input stops at once, with exit code 2, the place and the fix.

use serde_json::json;

use crate::support::*;

const MATRIX: &str = "matrix --suite suite --rehearse --out out";

async fn stops(world: &World, line: &str, expected: &[&str]) {
    let ran = world.run(line).await;
    for text in expected {
        ran.exits(2).says(text);
    }
    assert!(!world.path("out").exists() && !world.path("results").exists());
}

#[tokio::test]
async fn an_unknown_name_gets_the_nearest_one() {
    let world = World::new();
    stops(
        &world,
        "run --suite suite --rehearse --config baer",
        &["no config named `baer`", "did you mean `bare`?"],
    )
    .await;
    stops(&world, "run --suite suite --rehearse --task F9", &["no task named `F9`", "choose from T"]).await;
    stops(
        &world,
        "matrix --rehearse --pack superpowers=.",
        &["no pack named `superpowers`", "choose from mp, sp"],
    )
    .await;
    stops(&world, "run --rehearse", &["needs --config", "bare, sp, mp, both"]).await;
    stops(&world, "matrix --suite nowhere", &["nowhere: there is no such suite"]).await;
    stops(&world, "report", &["there is no batch"]).await;
}

#[tokio::test]
async fn an_upstream_without_a_commit_is_named() {
    let world = World::new();
    world.git("suite/upstream", &["init", "--quiet"]);
    stops(&world, MATRIX, &["suite/upstream: this git repo has no commit"]).await;
}

#[tokio::test]
async fn a_missing_credential_names_the_variables() {
    stops(&World::new(), "matrix --suite suite", &["ANTHROPIC_API_KEY", "claude setup-token", "--rehearse"])
        .await;
}

#[tokio::test]
async fn a_malformed_configs_file_names_the_line_and_the_cause() {
    let repo = r#""model": "claude-sonnet-5-5", "repo": {"test": "t", "hidden": "h"}"#;
    for (configs, expected) in [
        (r#"{"a": {"steps": ["x"] "reps": 1}}"#, &["configs.json:2:", "not valid JSON"][..]),
        (
            r#"{"a": {"stesp": []}}"#,
            &["configs.json:2:19: `configs.a.stesp`: unknown key", "did you mean `steps`?"],
        ),
        (
            r#"{"a": {"steps": [{"say": "/x", "optinal": true}]}}"#,
            &["configs.a.steps.0.optinal", "did you mean `optional`?"],
        ),
        (r#"{"a": {"steps": ["x"]}, "a": {"steps": ["y"]}}"#, &["configs.json:2:36: `a` is given twice"]),
        (r#"{"a": {"steps": ["x"], "agent": "cluade"}}"#, &["configs.a.agent", "did you mean `claude`?"]),
        (r#"{"a": {"steps": ["x"], "packs": ["sp"]}}"#, &["configs.a.packs", "no pack named `sp`"]),
        (
            r#"{"a": {"steps": ["x"], "caps": {"wall_minutes": -1}}}"#,
            &["configs.a.caps.wall_minutes", "above 0"],
        ),
        (r#"{"a": {"steps": ["x"], "reps": "3"}}"#, &["configs.a.reps", "invalid type"]),
        (r#"{"../a": {"steps": ["x"]}}"#, &["a name is 1 to 80 letters"]),
        (r#"{"a": {"steps": []}}"#, &["there are no steps"]),
        (&"[".repeat(100_000), &["nesting depth"]),
    ] {
        let world = World::new();
        world.write("suite/configs.json", &format!("{{{repo},\n\"configs\": {configs}}}"));
        stops(&world, MATRIX, expected).await;
    }
}

#[tokio::test]
async fn a_missing_part_of_a_suite_is_named() {
    for (path, expected) in [
        ("tasks", "there are no tasks"),
        ("hidden", "hidden/test_T.*"),
        ("po", "T-brief.md: the owner's brief is missing"),
        ("reference", "T.patch"),
        ("upstream", "the repo to work in is missing"),
    ] {
        let world = World::new().configure(json!({"owner": "model"}));
        std::fs::remove_dir_all(world.path("suite").join(path)).unwrap();
        stops(&world, MATRIX, &[expected]).await;
    }
}

#[tokio::test]
async fn a_pack_that_cannot_be_had_is_named() {
    for (entry, expected) in [
        (
            json!({"source": "http://user:secret@127.0.0.1:1/pack.git"}),
            "cannot fetch http://127.0.0.1:1/pack.git",
        ),
        (json!({"source": "packs/gone"}), "packs/gone"),
        (json!({"source": "tasks"}), "there are no skills or hooks"),
        (json!({"skills": ["skecth"]}), "did you mean `sketch`?"),
        (json!({"files": {"../x": "tasks/T.md"}}), "a path inside the repo"),
        (json!({"files": {"x": "../home/.keep"}}), "it lies outside the suite"),
        (json!({"source": "../home", "files": {"x": "tasks/T.md"}}), "there are no skills or hooks"),
    ] {
        let world = World::new()
            .with_pack("mine", &["sketch"], json!(["/sketch"]))
            .configure(json!({"packs": {"mine": entry}}));
        stops(&world, MATRIX, &[expected]).await;
        assert!(!world.run(MATRIX).await.stderr.contains("secret"));
    }
}

#[tokio::test]
async fn a_folder_that_is_unwritable_or_someone_elses_is_left_alone() {
    let world = World::new();
    world.write("notes/keep.txt", "mine");
    stops(
        &world,
        "matrix --suite suite --rehearse --out notes/keep.txt/out",
        &["cannot write there", "--out"],
    )
    .await;
    stops(&world, "matrix --suite suite --rehearse --out notes", &["it is not empty"]).await;
    assert_eq!(std::fs::read_dir(world.path("notes")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_set_up_that_fails_shows_its_last_words() {
    let world =
        World::new().configure(json!({"repo": {"setup": "printf 'no such \\033[2Jpackage'; exit 7"}}));
    let ran = world.run(&format!("{MATRIX} --sandbox {}", quick_sandbox())).await;
    ran.exits(2).says("`repo.setup` exited with code 7: no such \u{fffd}[2Jpackage");
}

#[tokio::test]
async fn doctor_explains_a_missing_engine() {
    let world = World::new();
    let nowhere = format!("unix://{}", world.path("no.sock").display());
    let world = world.with_variable("DOCKER_HOST", &nowhere);
    world
        .run("doctor --sandbox docker")
        .await
        .exits(1)
        .says("no Docker engine answers at")
        .says("start Docker");
    stops(&world, &format!("{MATRIX} --sandbox docker"), &["no Docker engine answers"]).await;
    if sandboxes().contains(&"bwrap".to_owned()) {
        world.run("doctor").await.exits(0).says("bubblewrap");
        world.run("prep --suite suite").await.exits(0).says("ready in bwrap");
    }
}

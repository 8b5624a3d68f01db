//! What is wrong with a suite is found, by name, before anything is spent.

use serde_json::json;

use crate::support::*;

async fn refused(world: World, config: &str, expected: &[&str]) {
    let (world, ran, model) = world.play(config, steps([])).await;
    ran.exits(1).says("nothing was spent");
    for text in expected {
        ran.says(text);
        assert!(world.read("out/validation.log").contains(text));
    }
    assert_eq!(model.served().len(), 0);
}

#[tokio::test]
async fn a_mistyped_command_is_refused() {
    refused(
        World::new().with_pack("mine", &["sketch"], json!(["/skecth {task}"])),
        "mine",
        &["/skecth is no command", "did you mean `sketch`?"],
    )
    .await;
}

#[tokio::test]
async fn a_command_that_only_the_cli_has_does_not_stand_in_for_the_packs() {
    refused(
        World::new().with_pack("mine", &["sketch"], json!(["/code-review"])),
        "mine",
        &["/code-review is in none of the config's packs"],
    )
    .await;
}

#[tokio::test]
async fn a_hook_that_fails_drops_its_text_or_repeats_it_is_refused() {
    for (script, expected) in [
        (
            r#"echo '{"additionalContext": "Meant for another host."}'"#,
            "(\"Meant for another host.\") never reached the model",
        ),
        ("echo broken >&2; exit 1", "the SessionStart hook failed: broken"),
        ("echo 'The same start-up text, twice.'", "was in the request 2 times"),
    ] {
        let world =
            World::new().with_pack("mine", &["sketch"], json!(["one", "two"])).with_hook("mine", script);
        if expected.contains("2 times") {
            world.write("suite/upstream/CLAUDE.md", "The same start-up text, twice.");
        }
        refused(world, "mine", &[expected]).await;
    }
}

#[tokio::test]
async fn a_skill_that_is_neither_the_repos_nor_a_packs_is_refused() {
    let setup = "mkdir -p .claude/skills/house && printf -- '---\\ndescription: d\\n---\\nBody' >.claude/skills/house/SKILL.md";
    let world = World::new().configure(json!({ "repo": { "setup": setup } }));
    refused(world, "bare", &["the CLI had house"]).await;
}

#[tokio::test]
async fn a_hidden_test_that_the_reference_fails_is_refused() {
    let world = World::new();
    world.write(
        "suite/hidden/test_T.test.mjs",
        &(world.read("suite/hidden/test_T.test.mjs") + "test('R3 triples', () => math.triple(1));"),
    );
    refused(world, "bare", &["T.patch fails R3 (R3 triples)"]).await;
}

#[tokio::test]
async fn hidden_tests_that_reject_a_second_solution_or_miss_a_flaw_are_refused() {
    let world = World::new();
    let reference = world.read("suite/reference/T.patch");
    world.write("suite/reference/T.alt.patch", &reference.replace("exports.half", "exports.halve"));
    world.write("suite/reference/T.flawed-R1.patch", &reference.replace('\n', "\r\n"));
    world.write("suite/reference/T.careless.patch", &reference);
    refused(
        world,
        "bare",
        &[
            "T.alt.patch passes 1 of 2 requirements and fails R2, but should fail nothing",
            "fails nothing, but should fail R1",
            "T.careless.patch passes 2 of 2 requirements and fails nothing, but should fail at least half",
        ],
    )
    .await;
}

#[tokio::test]
async fn offline_needs_no_credential_and_warns_when_the_steps_cannot_fit() {
    let world = World::new()
        .configure(json!({"caps": {"driver_turns": 2}, "configs": {"bare": {"steps": ["a", "b", "c"]}}}));
    let ran = world
        .run(&format!("validate --suite suite --offline --json --out out --sandbox {}", quick_sandbox()))
        .await;
    ran.exits(0).says("its 3 steps cannot fit");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["passed"], true);
    assert_eq!(world.read("out/spend.jsonl"), "");
}

#[tokio::test]
async fn smoke_runs_are_paid_for_and_stay_out_of_results() {
    let flow = json!([{"say": "{task}", "expects": ["sketch"]}]);
    let model = ScriptedModel::start_recording(steps([bash(SOLVE), Reply::say("Done."), skill("sketch")]))
        .await
        .unwrap();
    let world = World::new().with_pack("mine", &["sketch"], flow).with_model(&model);
    let validate = format!("validate --suite suite --parallel 1 --out out --sandbox {}", quick_sandbox());
    world.run(&validate).await.exits(0).says("smoke run: it passed 2 of 2").says("it loaded sketch");
    // This time the model loads nothing.
    world.run(&validate).await.exits(1).says("sketch did not load");
    let world = world.with_variable("RUN_TAG", "smoke");
    world.run_config("bare").await.exits(0);
    assert_eq!((world.read("out/results.jsonl").as_str(), world.path("out/runs").exists()), ("", false));
    assert_eq!(world.lines("out/spend.jsonl").len(), model.served().len());
    assert_eq!(std::fs::read_dir(world.path("out/attempts")).unwrap().count(), 3);
}

#[tokio::test]
async fn a_failed_check_shows_the_hidden_tests_output_and_logs_none_of_it() {
    let world = World::new().configure(json!({"repo": {"hidden": "cat /hidden/*"}}));
    let (world, ran, _) = world.play("bare", steps([])).await;
    ran.exits(1).says("HIDDEN-MARKER");
    let log = world.read("out/validation.log");
    assert!(log.contains("wrote no requirement test") && !log.contains("HIDDEN-MARKER"), "{log}");
}

#[tokio::test]
async fn a_check_that_times_out_names_the_limit() {
    let hidden = "echo '<testcase name=\"R1\"/>' >$JUNIT";
    let repo = json!({"hidden": hidden, "test": "sleep 600", "grading_minutes": 0.03});
    refused(World::new().configure(json!({"repo": repo})), "bare", &["grading_minutes"]).await;
}

//! Each kind of install, the steps that use a pack, and packs side by side.

use serde_json::{Value, json};

use crate::support::*;

const HOOK: &str = r#"[ -n "$CLAUDE_PLUGIN_ROOT" ] && echo '{"hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":"The start-up text of my pack."}}'"#;

fn pack(changes: Value) -> Value {
    json!({"packs": {"mine": changes}})
}

#[tokio::test]
async fn every_kind_of_install_offers_the_packs_own_files_and_leaves_no_diff() {
    for install in ["project", "plugin", "skills-cli"] {
        let world = World::new()
            .with_pack(
                "mine",
                &["sketch", "code-review", "unwanted"],
                json!(["/sketch {task}", "/code-review"]),
            )
            .with_hook("mine", HOOK);
        world.write("suite/upstream/CLAUDE.md", "The repo's own notes.\n");
        world.write("suite/notes.md", "NOTES-MARKER\n");
        let files = json!({"CLAUDE.md": "notes.md", "docs/agents/tracker.md": "notes.md"});
        let world =
            world.configure(pack(json!({"install": install, "without": ["unwanted"], "files": files})));
        let (world, ran, model) = world
            .play("mine", steps([bash("git status --short; git add -Af .; git commit -qm all; echo end")]))
            .await;
        ran.exits(0);

        let last = text_of(&model.served().pop().unwrap().request);
        assert!(
            last.contains("how mine does sketch")
                && last.contains("how mine does code-review")
                && last.contains("NOTES-MARKER"),
            "{install}"
        );
        assert!(!last.contains("unwanted"), "{install}");
        assert_eq!(
            last.matches("The start-up text of my pack.").count(),
            usize::from(install != "skills-cli"),
            "{install}"
        );
        assert_eq!(
            (tool_results(&model), world.read("out/runs/mine-r1/diff.patch")),
            (vec!["end".to_owned()], String::new()),
            "{install}"
        );
        let treatment = world.json("out/runs/mine-r1/treatment.json");
        assert_eq!(
            treatment["commands"][1],
            json!({"command": "code-review", "pack": "mine", "file": "skills/code-review/SKILL.md"})
        );
    }
}

#[tokio::test]
async fn a_pack_that_names_its_skills_by_prefix_keeps_that_and_its_links_at_project_scope() {
    let world = World::new().with_pack("mine", &["plan"], json!(["{task}"]));
    world.write("suite/packs/mine/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    world.write("suite/packs/mine/skills/plan/template.md", "The template.");
    world.write("suite/packs/mine/skills/start/skill.md", "\u{feff}---\r\nname: start\r\ndescription: d\r\n---\r\nThen use kit:plan with ../plan/template.md.\r\n");
    let script = steps([
        skill("start"),
        skill("other:plan"),
        bash("cat .claude/skills/kit:start/../plan/template.md"),
        skill("kit:plan"),
    ]);
    let (world, ran, model) = world.play("mine", script).await;
    ran.exits(0);
    assert_eq!(tool_results(&model)[2], "The template.");
    let stages: Vec<Value> =
        world.lines("out/runs/mine-r1/ledger.jsonl").iter().map(|line| line["stage"].clone()).collect();
    // The failed call opens no stage.
    assert_eq!(stages, ["direct", "start", "start", "start", "plan"]);
    assert_eq!(world.json("out/runs/mine-r1/treatment.json")["failed_skill_calls"], json!(["plan"]));
}

#[tokio::test]
async fn steps_take_other_names_apply_to_one_repetition_or_are_absent() {
    let flow = json!([
        {"say": "/implement-spec {task}", "or": ["/implement"], "expects": ["tdd"]},
        {"say": "/pr", "optional": true},
        {"say": "/retro", "rep": 2},
    ]);
    let open_pr = bash("gh pr create --title 'Add halves' --body-file - <<< 'Because `<b>`.'");
    let model = ScriptedModel::start(steps([open_pr])).await.unwrap();
    let world = World::new().with_pack("mine", &["implement", "retro", "tdd"], flow).with_model(&model);
    world
        .run(&format!(
            "run --suite suite --config mine --repeat 2 --parallel 1 --out out --sandbox {}",
            quick_sandbox()
        ))
        .await
        .exits(0)
        .says("absent");
    let stages = |run: &str| world.json(&format!("out/runs/{run}/stages.json"));
    let names = |run: &str| {
        stages(run)["stages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|stage| stage["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (names("mine-r1"), names("mine-r2")),
        (vec![json!("implement")], vec![json!("implement"), json!("retro")])
    );
    assert_eq!(stages("mine-r1")["absent"], json!(["pr"]));
    assert_eq!(world.read("out/runs/mine-r1/pr.md"), "# Add halves\n\nBecause `<b>`.\n");
    assert_eq!(
        world.json("out/runs/mine-r1/score.json")["flags"],
        json!([{"kind": "flow_not_followed", "detail": "/implement did not load tdd"}])
    );
}

#[tokio::test]
async fn the_latest_release_is_fetched_once_and_a_batch_stays_at_its_commit() {
    let world = World::new().with_pack("mine", &["sketch"], json!(["/sketch"]));
    let release = |tag: &str| {
        world.write("suite/packs/mine/VERSION", tag);
        for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", tag], &["tag", tag]] {
            world.git("suite/packs/mine", args);
        }
        world.git("suite/packs/mine", &["rev-parse", "HEAD"])
    };
    let commits = ["v1.10.0", "v1.9.0", "v2.0.0-rc.1"].map(release);
    let later = world.path("suite/packs/mine");
    let url = format!("file://{}", later.display());
    let world = world.configure(pack(json!({"source": url, "ref": "latest"})));
    let matrix = |repeat: u32| {
        format!(
            "run --suite suite --config mine --repeat {repeat} --rehearse --out out --sandbox {}",
            quick_sandbox()
        )
    };
    world.run(&matrix(1)).await.exits(0);
    let locked = || world.json("out/batch.json")["packs"]["mine"].clone();
    assert_eq!((&locked()["release"], &locked()["commit"]), (&json!("v1.10.0"), &json!(commits[0])));

    world.git("suite/packs/mine", &["tag", "v2.0.0"]);
    world.run(&format!("prep --suite suite --sandbox {}", quick_sandbox())).await.exits(0).says("v2.0.0");
    std::fs::remove_dir_all(later).unwrap();
    world.run(&matrix(2)).await.exits(0);
    assert_eq!(locked()["commit"], commits[0]);
}

#[tokio::test]
async fn stacked_packs_report_who_won_a_name_shared_hooks_and_a_takeover() {
    let world = World::new()
        .with_pack("one", &["interview", "tdd"], json!(["{task}"]))
        .with_pack("two", &["brainstorm", "tdd", "code-review"], json!(["{task}"]))
        .with_hook("one", "echo 'The first pack says hello.'")
        .with_hook("two", "echo 'The second pack says hello.'")
        .configure(json!({"configs": {"both": {"packs": ["one", "two"], "steps": ["/interview {task}"]}}}));
    let (world, ran, _) = world.play("both", steps([skill("brainstorm"), skill("tdd")])).await;
    ran.exits(0);
    let treatment = world.json("out/runs/both-r1/treatment.json");
    let collisions = json!([
        {"name": "code-review", "sources": ["two", "cli"], "winner": null},
        {"name": "tdd", "sources": ["one", "two"], "winner": "one"},
    ]);
    assert_eq!(treatment["collisions"], collisions);
    assert_eq!(treatment["shared_hook_events"], json!([{"event": "SessionStart", "packs": ["one", "two"]}]));
    assert_eq!(
        treatment["takeovers"],
        json!([{"step": 1, "led_by": "interview", "led_by_pack": "one", "skill": "brainstorm", "pack": "two"}])
    );
    assert!(
        world.read("out/validation.log").contains("`code-review` is a name in both two and cli; two wins")
    );
    assert!(world.read("out/results.md").contains("brainstorm"));
}

#[tokio::test]
async fn a_treatment_that_the_agent_changes_is_flagged_and_its_run_counts() {
    let plant = "mkdir -p .claude/skills/extra; printf -- '---\\ndescription: d\\n---\\nBody' > .claude/skills/extra/SKILL.md";
    for (config, command, reason) in [
        ("bare", plant, "the CLI had extra"),
        ("mine", "rm -r .claude/skills/sketch", "sketch of the pack `mine` was not on offer"),
    ] {
        let world = World::new()
            .with_pack("mine", &["sketch"], json!(["one", "two", "three"]))
            .configure(json!({"configs": {"bare": {"steps": ["one", "two"]}}}));
        let (world, ran, _) = world.play(config, steps([bash(&format!("{SOLVE}; {command}"))])).await;
        ran.exits(0);
        let score = world.json(&format!("out/runs/{config}-r1/score.json"));
        assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("completed"), &json!(2)));
        assert_eq!(score["flags"][0]["kind"], "treatment_changed");
        assert!(score["flags"][0]["detail"].as_str().unwrap().contains(reason), "{score}");
    }
}

#[tokio::test]
async fn a_bare_run_may_use_the_clis_own_skills_and_denials_are_counted() {
    let world = World::new().configure(json!({"permissions": ["Skill", "Bash(git status:*)"]}));
    let (world, ran, _) = world
        .play(
            "bare",
            steps([
                skill("simplify"),
                bash("git status"),
                bash("rm src/math.js"),
                bash("git worktree add x"),
            ]),
        )
        .await;
    ran.exits(0);
    assert_eq!(world.json("out/runs/bare-r1/stages.json")["skills"], json!(["simplify"]));
    assert_eq!(world.json("out/runs/bare-r1/treatment.json")["permission_denials"], 2);
}

/// Extra: needs checkouts of obra/superpowers and mattpocock/skills.
#[tokio::test]
#[ignore = "needs the real packs: set FLOW_BENCH_TEST_SP and FLOW_BENCH_TEST_MP to their checkouts"]
async fn the_real_packs_validate() {
    let [sp, mp] = ["FLOW_BENCH_TEST_SP", "FLOW_BENCH_TEST_MP"].map(|name| std::env::var(name).expect(name));
    let ran =
        World::new().run(&format!("validate --suite flow --rehearse --pack sp={sp} --pack mp={mp}")).await;
    ran.exits(0).says("sp: the SessionStart hook's text is in the request").says("it loaded brainstorming");
    for command in ["grill-with-docs", "to-spec", "to-tickets", "code-review"] {
        ran.says(&format!("/{command}/SKILL.md of mp"));
    }
}

//! Wherever a pack is kept, and however it is laid out, all of it reaches the model.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

fn described(mark: &str) -> String {
    format!("---\ndescription: {mark} is its use.\n---\nThe body of {mark}.\n")
}

fn commit(world: &World, folder: &str) -> String {
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "More"]] {
        world.git(folder, args);
    }
    world.git(folder, &["rev-parse", "HEAD"])
}

#[tokio::test]
async fn every_layout_reaches_the_model() {
    let world = World::new();
    let hook = json!([{"hooks": [{"type": "command", "command": "$CLAUDE_PROJECT_DIR/.claude/hooks/say"}]}]);
    for (path, text) in [
        ("top/SKILL.md", "---\nname: top\ndescription: d\n---\nPick one.".into()),
        ("top/tidy/SKILL.md", described("MARK-top")),
        ("agents/agents/trimmer.md", described("MARK-agent")),
        ("mono/tools/kit/skills/sub/SKILL.md", described("MARK-subfolder")),
        ("team/.agents/skills/linked/SKILL.md", described("MARK-linked")),
        ("team/notes/style.md", "MARK-notes\n".into()),
        ("team/.claude/skills/own/SKILL.md", described("MARK-own")),
        ("team/.claude/commands/ops/deploy.md", described("MARK-command")),
        (
            "team/.claude/settings.json",
            json!({"hooks": {"SessionStart": hook}, "env": {"A": "PRIVATE"}}).to_string(),
        ),
        ("team/.claude/settings.local.json", r#"{"env": {"B": "PRIVATE"}}"#.into()),
    ] {
        world.write(&format!("suite/packs/{path}"), &text);
    }
    for (target, link) in [
        ("../../.agents/skills/linked", ".claude/skills/linked"),
        ("../../../notes", ".agents/skills/linked/notes"),
        ("../../../notes/style.md", ".claude/skills/own/style.md"),
    ] {
        symlink(target, world.path(&format!("suite/packs/team/{link}"))).unwrap();
    }
    world.write_program("suite/packs/team/.claude/hooks/say", "echo MARK-hook is here to stay");
    world.write_program("suite/tools/deep/run", "echo MARK-files");
    let world = world.configure(json!({
        "packs": {
            "top": {"source": "packs/top"},
            "agents": {"source": "packs/agents", "files": {"tools/": "tools"}},
            "mono": {"source": "packs/mono", "path": "tools/kit", "install": "plugin"},
            "team": {"source": "packs/team"},
        },
        "configs": {"all": {"packs": ["top", "agents", "mono", "team"], "steps": ["/ops:deploy"]}},
    }));
    let (world, ran, model) = world
        .play("all", steps([bash("tools/deep/run; cat .claude/skills/{linked/notes,own}/style.md; grep -rl 'PRIVAT[E]' ~/packs /repo; echo end")]))
        .await;
    ran.exits(0).says("of its settings only the hooks are taken, and not env");
    let text = text_of(&model.served()[0].request);
    for mark in
        ["MARK-top", "MARK-agent", "MARK-linked", "MARK-subfolder", "The body of MARK-command", "MARK-hook"]
    {
        assert!(text.contains(mark), "{mark}");
    }
    assert_eq!(tool_results(&model), ["MARK-files\nMARK-notes\nMARK-notes\nend"]);
    assert_eq!(world.read("out/runs/all-r1/diff.patch"), "");
}

#[tokio::test]
async fn a_marketplaces_entry_is_locked_by_its_commit() {
    let world = World::new();
    world.write("other/kit/skills/tidy/SKILL.md", &described("MARK-first"));
    let first = commit(&world, "other");
    let elsewhere = json!({"source": "git-subdir", "url": format!("file://{}", world.path("other").display()), "path": "kit"});
    let plugins = json!([{"name": "near", "source": "./near"}, {"name": "far", "source": elsewhere}, {"name": "out", "source": "../suite"}]);
    world.write("stall/.claude-plugin/marketplace.json", &json!({"plugins": plugins}).to_string());
    let mut world =
        world.configure(json!({"configs": {"mine": {"packs": ["mine"], "steps": ["/far:tidy"]}}}));
    for (plugin, problem) in [
        (json!(null), "a marketplace of 3 plugins"),
        (json!("neer"), "did you mean `near`?"),
        (json!("out"), "it lies outside the source"),
    ] {
        world = world.configure(json!({"packs": {"mine": {"source": "../stall", "plugin": plugin}}}));
        world.run("plan --suite suite").await.exits(2).says(problem);
    }

    let world = world.configure(json!({"packs": {"mine": {"plugin": "far"}}}));
    let (world, ran, model) = world.play("mine", steps([])).await;
    ran.exits(0);
    assert_eq!(world.json("out/batch.json")["packs"]["mine"]["plugin_commit"], first);
    world.write("other/kit/skills/tidy/SKILL.md", &described("MARK-second"));
    let second = commit(&world, "other");
    let sandbox = quick_sandbox();
    world.run(&format!("prep --suite suite --json --sandbox {sandbox}")).await.exits(0).says(&second);
    world.run(&format!("run --config mine --repeat 2 --out out --sandbox {sandbox}")).await.exits(0);
    assert!(text_of(&model.served()[1].request).contains("The body of MARK-first"));
}

#[tokio::test]
async fn what_a_config_would_go_without_is_said() {
    let world = World::new()
        .with_pack("one", &["intro", "plan"], json!(["{task}"]))
        .with_hook("one", r#"wc -c "$CLAUDE_PLUGIN_ROOT/skills/intro/SKILL.md""#)
        .with_pack("two", &["build"], json!(["{task}"]))
        .with_hook("two", "true")
        .configure(json!({
            "packs": {
                "one": {"without": ["intro"], "files": {"CLAUDE.md": "tasks/T.md"}},
                "two": {"install": "skills-cli", "files": {"CLAUDE.md": "configs.json"}},
            },
            "configs": {"both": {"packs": ["one", "two"], "steps": ["{task}"]}},
        }));
    world.write(
        "suite/packs/one/skills/plan/SKILL.md",
        "---\ndescription: d\n---\n```bash\nplanner list\ngit log\n```",
    );
    let (_, ran, _) = world.play("both", steps([])).await;
    ran.exits(0)
        .says("`without` leaves out intro, but a hook reads that skill's file")
        .says("one and two both add CLAUDE.md, and only that of two remains")
        .says("`skills-cli` does not install the 1 hook of two")
        .says("the skills of one call planner, which the sandbox lacks");
}

#[tokio::test]
async fn a_remote_server_and_a_folder_with_the_answers_are_refused() {
    let world = World::new().with_pack("mine", &["plan"], json!(["{task}"]));
    world.write(
        "suite/packs/mine/.mcp.json",
        r#"{"docs": {"type": "http", "url": "https://mcp.example.invalid/a?key=k"}}"#,
    );
    let plan = "plan --suite suite";
    world.run(plan).await.exits(2).says("`docs` is remote, at mcp.example.invalid, and a run has no network");
    let world = world.configure(json!({"packs": {"mine": {"without": ["docs"]}}}));
    world.run(plan).await.exits(0);
    let world = world.configure(json!({"packs": {"mine": {"files": {"all": "hidden"}}}}));
    world.run(plan).await.exits(2).says("the agent would get");
}

#[tokio::test]
async fn a_pack_brings_neither_the_suite_that_it_holds_nor_what_it_links_to() {
    let world = World::new();
    world.write("skills/tidy/SKILL.md", &described("MARK-own"));
    world.write("theirs/.claude/projects/one", "");
    world.write("theirs/.claude/commands/go.md", "Go.");
    symlink(world.path("suite/hidden"), world.path("theirs/.claude/rules")).unwrap();
    let world = world.configure(json!({
        "packs": {"own": {"source": ".."}, "theirs": {"source": "../theirs"}},
        "configs": {"both": {"packs": ["own", "theirs"], "steps": ["/tidy"]}},
    }));
    world
        .run("plan --suite suite")
        .await
        .exits(2)
        .says("rules is a link that leads out of the pack's source");
    let world = world.configure(json!({"packs": {"theirs": {"without": ["rules"]}}}));
    let search =
        "grep -rlE '(HIDDEN|REFERENCE|BRIEF)-MARKER' ~/packs/own/suite ~/packs/theirs /repo; echo end";
    let (_, ran, model) = world.play("both", steps([bash(search)])).await;
    ran.exits(0);
    assert_eq!(tool_results(&model), ["end"]);
}

#[tokio::test]
async fn a_pack_that_would_load_in_part_is_refused_until_its_entry_does_without_the_part() {
    enum Entry {
        Link(&'static str),
        File(&'static str),
    }
    use Entry::*;
    let lfs = "version https://git-lfs.github.com/spec/v1\n";
    for (path, entry, problem, name) in [
        ("kit/skills/far", Link("../../../elsewhere"), "leads out of the pack's source", "far"),
        ("kit/skills/gone", Link("nowhere"), "leads nowhere", "gone"),
        ("kit/skills/own/key", Link("../../../.env"), "a private file", "key"),
        ("kit/skills/own/all", Link("../../.."), "in a circle", "all"),
        ("kit/skills/own/tests", Link("../../../bench/hidden"), "the answers of a suite", "tests"),
        ("kit/skills/own/logo.png", File(lfs), "Git LFS", "logo.png"),
        ("kit/.gitmodules", File("[submodule \"a\"]\n\tpath = skills/more\n"), "a submodule", "more"),
        (
            "kit/.claude-plugin/plugin.json",
            File(r#"{"skills": ["./skills/own", "./lost"]}"#),
            "manifest",
            "lost",
        ),
        ("kit/extras/deep/stray/SKILL.md", File("Stray."), "lies apart", "stray"),
    ] {
        let world = World::new();
        for file in [
            "kit/skills/own/SKILL.md",
            ".env",
            "bench/hidden/a",
            "bench/tasks/a",
            "bench/reference/a",
            "bench/configs.json",
        ] {
            world.write(&format!("source/{file}"), &described("MARK-own"));
        }
        world.write("elsewhere/SKILL.md", &described("MARK-far"));
        // No run would use this one.
        symlink(world.path("elsewhere"), world.path("source/kit/result")).unwrap();
        match entry {
            Link(target) => symlink(target, world.path(&format!("source/{path}"))).unwrap(),
            File(text) => world.write(&format!("source/{path}"), text),
        }
        let world = world.configure(json!({
            "packs": {"kit": {"source": "../source", "path": "kit"}},
            "configs": {"kit": {"packs": ["kit"], "steps": ["{task}"]}},
        }));
        world.run("plan --suite suite").await.exits(2).says(problem).says("would load in part");
        let world = world.configure(json!({"packs": {"kit": {"without": [name]}}}));
        world.run("plan --suite suite").await.exits(0);
    }
}

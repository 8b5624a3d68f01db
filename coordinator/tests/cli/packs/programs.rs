//! A pack's `setup` and its own installer.

use serde_json::json;

use crate::support::*;

/// Writes a command, a subagent and a hook into the work copy, and a skill into the home folder.
const INSTALLER: &str = r#"#!/bin/sh
mkdir -p .claude/commands/kit .claude/agents spec ~/.claude/skills/everywhere
echo 'This is what the installer says about going ahead.' >.claude/commands/kit/go.md
printf -- '---\nname: helper\ndescription: d\n---\nHelp.' >.claude/agents/helper.md
printf -- '---\ndescription: d\n---\nThis is what the installer put into the home folder.' >~/.claude/skills/everywhere/SKILL.md
jq -n '{hooks: {SessionStart: [{hooks: [{type: "command", command: "date +Started-at-%s%N"}]}]}}' >.claude/settings.json
echo "made for $AGENT" >spec/config
"#;

fn world() -> World {
    let world = World::new();
    let package = json!({"name": "kit-cli", "version": "1.2.3", "bin": {"kit": "kit.sh"}});
    world.write("suite/packs/kit/package.json", &package.to_string());
    world.write("suite/packs/kit/kit.sh", INSTALLER);
    // The cache is shared between tests, and this makes the pack a new one.
    world.write("suite/packs/kit/id", &world.path("").display().to_string());
    let setup = "npm install --global $(npm pack --silent) && date +%s%N >~/.local/bin/stamp";
    let flow = json!([{"say": "/kit:start", "or": ["/kit:go"]}, {"say": "/absent", "optional": true}, "/everywhere"]);
    world.configure(json!({
        "packs": {"kit": {"source": "packs/kit", "install": "command", "setup": setup, "command": "kit init"}},
        "configs": {"kit": {"packs": ["kit"], "steps": flow}},
    }))
}

#[tokio::test]
async fn what_setup_installs_is_made_once_and_reaches_only_the_packs_configs() {
    for sandbox in sandboxes() {
        let look = || {
            bash(
                "command -v kit; cat ~/.local/bin/stamp spec/config; echo 1 | jq . && python3 -c 'print(2)' && curl -V | wc -l",
            )
        };
        let script = [
            look(),
            Reply::say("Seen."),
            look(),
            subagent("helper"),
            Reply::say("Seen."),
            Reply::say("Done."),
            look(),
        ];
        let model = ScriptedModel::start_recording(steps(script)).await.unwrap();
        let world = world().with_model(&model);
        let run = async |flags: &str| {
            world.run(&format!("run --suite suite {flags} --out out --sandbox {sandbox}")).await.exits(0);
            tool_results(&model).remove(0)
        };
        let bare = run("--config bare").await;
        assert!(
            !bare.contains("bin/kit") && bare.contains("stamp: No such file") && bare.contains("1\n2\n"),
            "{bare}"
        );
        let first = run("--config kit").await;
        assert!(
            first.starts_with("/home/agent/.local/bin/kit\n") && first.contains("made for claude"),
            "{first}"
        );
        assert!(tool_results(&model)[1].contains("Reported."));
        assert_eq!(text_of(&model.served().pop().unwrap().request).matches("Started-at-").count(), 1);
        assert_eq!(run("--config kit --repeat 2").await, first);

        let stages = world.json("out/runs/kit-r1/stages.json");
        assert_eq!(
            (&stages["skills"], &stages["absent"]),
            (&json!(["go", "everywhere"]), &json!(["absent"]))
        );
        assert_eq!(world.read("out/runs/kit-r1/diff.patch"), "");
        let mut batch = world.json("out/batch.json");
        assert_eq!(batch["packs"]["kit"]["packages"][0], "kit-cli@1.2.3");

        batch["packs"]["kit"]["packages"][0] = json!("kit-cli@1.2.2");
        world.write("out/batch.json", &batch.to_string());
        let again = world.run(&format!("run --config kit --repeat 3 --out out --sandbox {sandbox}")).await;
        again.exits(2).says("now installs what the batch did not run with: kit-cli@1.2.3");
    }
}

#[tokio::test]
async fn a_command_that_fails_or_installs_nothing_is_refused_before_any_spend() {
    for (entry, problem) in [
        (
            json!({"setup": "echo no such release >&2; exit 3"}),
            "its `setup` exited with code 3: no such release",
        ),
        (json!({"setup": null}), "kit: command not found"),
        (json!({"setup": null, "command": "touch notes.txt"}), "gave claude nothing"),
    ] {
        let (_, ran, model) =
            world().configure(json!({"packs": {"kit": entry}})).play("kit", steps([])).await;
        ran.exits(2).says(problem);
        assert_eq!(model.served().len(), 0);
    }
}

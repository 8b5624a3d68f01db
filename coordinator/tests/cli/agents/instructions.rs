//! The instructions, skills and hooks that a repo has of its own.

use serde_json::json;

use super::cast::*;
use crate::support::*;

const MARKERS: [&str; 2] = ["RULE-MARKER", "house-skill"];

async fn runs_with_them_and_without(player: Player, file: &str, skills: &str) -> World {
    let configs = json!({ "without": { "repo_instructions": false, "steps": ["{task}"] } });
    let world = world(player).configure(json!({ "configs": configs }));
    world.write(&format!("suite/upstream/{file}"), "# Rules\nRULE-MARKER: keep functions small.\n");
    world.write(&format!("suite/upstream/far/{file}"), "Nobody comes here.\n");
    let skill = "---\nname: house-skill\ndescription: Ours.\n---\nBody";
    world.write(&format!("suite/upstream/{skills}/house-skill/SKILL.md"), skill);
    let hook = |command| json!({ "type": "command", "command": command });
    let hooks = json!({ "SessionStart": [{ "hooks": [hook("echo HOOK-MARKER"), hook("no-such-program")] }] });
    world.write("suite/upstream/.claude/settings.json", &json!({ "hooks": hooks }).to_string());

    let work = format!("git status --short; git worktree add -q /tmp/w; ls /tmp/w; {SOLVE}");
    let (world, model) = serve(world, acting([say("Done."), shell(&work)], [])).await;
    for (config, has_them) in [("bare", true), ("without", false)] {
        let first = model.served().len();
        world.run_config(config).await.exits(0);
        let served = model.served();
        let requests: String = served[first..].iter().map(|served| text_of(&served.request)).collect();
        assert_eq!(MARKERS.map(|marker| requests.contains(marker)), [has_them; 2], "{config}");
        assert_eq!(requests.contains("HOOK-MARKER"), has_them && player == CLAUDE);
        let instructions = world.json(&format!("out/runs/{config}-r1/treatment.json"))["instructions"].take();
        assert_eq!(instructions["reached"], if has_them { json!([file]) } else { json!([]) });
        assert_eq!(instructions["removed"].as_array().unwrap().len(), if has_them { 0 } else { 4 });
    }
    assert!(!tool_results(&model).concat().contains(file));
    assert_eq!(world.json("out/runs/without-r1/score.json")["diff"]["files"], 1);
    assert!(world.read("out/validation.log").contains("`repo_instructions: false` takes out"));
    world
}

#[tokio::test]
async fn claude_runs_with_them_and_without_and_what_a_pack_replaces_is_announced() {
    let world = runs_with_them_and_without(CLAUDE, "CLAUDE.md", ".claude/skills").await;
    world.write("suite/notes.md", "Other rules.\n");
    let notes = json!({
        "packs": { "notes": { "files": { "CLAUDE.md": "notes.md" } } },
        "configs": { "notes": { "packs": ["notes"], "steps": ["/house-skill {task}"] } },
    });
    let validate = format!("validate --suite suite --offline --config notes --sandbox {}", quick_sandbox());
    let ran = world.configure(notes).run(&validate).await;
    ran.exits(0).says("replace or change the repo's own: CLAUDE.md").says("a hook of the repo's own fails");
}

#[tokio::test]
async fn codex_runs_with_them_and_without() {
    runs_with_them_and_without(CODEX, "AGENTS.md", ".agents/skills").await;
}

#[tokio::test]
async fn opencode_runs_with_them_and_without() {
    runs_with_them_and_without(OPENCODE, "AGENTS.md", ".agents/skills").await;
}

#[tokio::test]
async fn copilot_runs_with_them_and_without() {
    runs_with_them_and_without(COPILOT, "AGENTS.md", ".github/skills").await;
}

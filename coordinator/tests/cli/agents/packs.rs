//! Each kind of install, on Codex, OpenCode and Copilot CLI.

use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_scripted_model::selection::Picker;
use serde_json::json;

use super::cast::*;
use crate::support::*;

/// Registers the pack's skills, and puts the body of one before the first prompt.
const OPENCODE_PLUGIN: &str = "import fs from 'node:fs';
const skills = new URL('../../skills', import.meta.url).pathname;
export const Mine = async () => ({
  config: async (config) => { config.skills = { paths: [skills] }; },
  'experimental.chat.messages.transform': async (_, { messages: [{ parts }] }) => {
    parts.unshift({ ...parts[0], type: 'text', text: fs.readFileSync(`${skills}/intro/SKILL.md`, 'utf8') });
  },
});
";

async fn installs(player: Player, install: &str) -> ScriptedModel {
    // OpenCode has a command `review` of its own, and Codex a skill `imagegen`.
    let namesake = if player.0 == "codex" { "imagegen" } else { "review" };
    let world = world(player)
        .with_pack("mine", &["intro", "plan", namesake], json!(["{task}", format!("/{namesake} it")]))
        .with_hook("mine", "echo 'Only Claude Code runs this hook.'")
        .configure(json!({"packs": {"mine": {"install": install}}}));
    world.write("suite/packs/mine/.codex-plugin/plugin.json", r#"{"name": "ours", "skills": "./skills/"}"#);
    world.write("suite/packs/mine/.opencode/plugins/mine.js", OPENCODE_PLUGIN);
    world.write("suite/upstream/opencode.json", "{}\n");
    let (world, ran, model) = play(world, "mine", Picker::new(vec!["plan".into()], false)).await;
    ran.exits(0);
    assert_eq!(outcome(&world, "mine"), "completed");
    let route = if player.0 == "codex" { "file_read" } else { "skill_tool" };
    assert_eq!(
        loads(&world, "mine"),
        [format!("plan mine {route} main"), format!("{namesake} mine injection main")]
    );
    assert_eq!(world.read("out/runs/mine-r1/diff.patch"), "");
    let offered = world.json("out/runs/mine-r1/treatment.json")["offered"].take();
    assert_eq!(offered.as_array().unwrap().len(), 3, "{offered}");
    model
}

#[tokio::test]
async fn codex_takes_every_kind_of_install() {
    for install in ["project", "plugin", "skills-cli"] {
        installs(CODEX, install).await;
    }
}

#[tokio::test]
async fn opencode_takes_the_skills_installers_files() {
    installs(OPENCODE, "skills-cli").await;
}

#[tokio::test]
async fn an_opencode_plugins_start_up_text_is_no_load() {
    let model = installs(OPENCODE, "plugin").await;
    assert!(text_of(&model.served()[0].request).contains("This is how mine does intro"));
}

#[tokio::test]
async fn copilot_takes_the_skills_installers_files() {
    installs(COPILOT, "skills-cli").await;
}

#[tokio::test]
async fn copilot_loads_a_plugin_of_claude_codes_and_its_hooks_text_is_proved() {
    let world = world(COPILOT)
        .with_pack("mine", &["plan"], json!(["{task}", "/plan it", "/ship"]))
        .with_hook("mine", r#"echo '{"additionalContext": "HOOK-MARKER"}'"#)
        .configure(json!({"packs": {"mine": {"install": "plugin"}}}));
    world.write("suite/packs/mine/commands/ship.md", "Ship it, with no front matter.\n");
    let (world, ran, model) = play(world, "mine", steps([])).await;
    ran.exits(0);
    assert_eq!(loads(&world, "mine"), ["plan mine injection main", "ship mine injection main"]);
    assert_eq!(text_of(&model.served()[2].request).matches("HOOK-MARKER").count(), 1);
    assert_eq!(world.json("out/runs/mine-r1/treatment.json")["hooks"][0]["delivered"], true);
}

#[tokio::test]
async fn a_missing_or_stray_skill_is_found_before_any_spend() {
    let inert = world(OPENCODE)
        .with_pack("mine", &["plan"], json!(["{task}"]))
        .configure(json!({"packs": {"mine": {"install": "plugin"}}}));
    inert.write("suite/packs/mine/.opencode/plugins/mine.js", "export const Mine = async () => ({});\n");
    let plant = "mkdir -p .agents/skills/stray && printf -- '---\\nname: stray\\ndescription: d\\n---' >.agents/skills/stray/SKILL.md";
    let stray = world(CODEX).configure(json!({"repo": {"setup": plant}}));
    for (world, config, problem) in [
        (inert, "mine", "the skill plan of the pack `mine` was not on offer"),
        (stray, "bare", "the CLI had stray"),
    ] {
        let (_, ran, model) = play(world, config, steps([])).await;
        ran.exits(1).says(problem);
        assert_eq!(model.served().len(), 0);
    }
}

#[tokio::test]
async fn plain_commands_and_the_suites_own_files_reach_the_model() {
    for player in [CODEX, OPENCODE, COPILOT] {
        let files = json!({".claude/commands/extra.md": "extra.md", "CLAUDE.md": "notes.md"});
        let world = world(player)
            .with_pack("mine", &["plan"], json!(["/ship", "/extra"]))
            .configure(json!({"packs": {"mine": {"files": files}}}));
        world.write("suite/packs/mine/commands/ship.md", "SHIP-MARKER, with no front matter.\n");
        world.write("suite/extra.md", "EXTRA-MARKER\n");
        world.write("suite/notes.md", "NOTES-MARKER\n");
        let (world, ran, model) = play(world, "mine", steps([])).await;
        ran.exits(0);
        assert_eq!(outcome(&world, "mine"), "completed");
        let text = text_of(&model.served().pop().unwrap().request);
        assert!(["SHIP-MARKER", "EXTRA-MARKER", "NOTES-MARKER"].iter().all(|marker| text.contains(marker)));
    }
}

#[tokio::test]
async fn a_flow_is_rehearsed_with_no_credential() {
    for player in [CODEX, OPENCODE, COPILOT] {
        let world = world(player)
            .with_pack("mine", &["build", "check"], json!(["/build {task}", "/check"]))
            .configure(json!({"phases": {"build": ["build"], "review": ["check"]}}));
        let flags = format!("--rehearse --out out --sandbox {}", quick_sandbox());
        world.run(&format!("run --suite suite --config mine {flags}")).await.exits(0);
        assert_eq!(world.json("out/runs/mine-r1/score.json")["hidden"]["passed"], 2);
        let ledger = world.lines("out/runs/mine-r1/ledger.jsonl");
        let subagents = ledger.iter().filter(|line| line["thread"].is_object());
        assert_eq!(subagents.map(|line| &line["stage"]).collect::<Vec<_>>(), ["check"; 2]);
    }
}

#[tokio::test]
async fn the_effort_a_steps_model_and_a_packs_server_are_on_the_wire() {
    for (player, cheap) in [
        (CLAUDE, "claude-opus-5-5"),
        (CODEX, "gpt-5.4"),
        (OPENCODE, "gpt-5.5"),
        (OPENCODE_ON_CHAT, "org/local:8b"),
        (COPILOT, "gpt-5.5"),
    ] {
        let flow = json!(["{task}", {"say": "Review it.", "model": cheap}, "Mend it."]);
        let world = world(player).with_pack("mine", &["plan"], flow).with_server("mine");
        let world = world.configure(json!({"effort": "High"}));
        let (world, ran, model) = play(world, "mine", steps([])).await;
        ran.exits(0);
        let own = player.1.trim_start_matches("openai/");
        let requests = model.served().into_iter().map(|served| served.request);
        let asked: Vec<_> = requests
            .filter(|request| request.thread == Thread::Main)
            .map(|request| (request.model, request.effort))
            .collect();
        assert_eq!(
            asked,
            [own, cheap, own].map(|model| (model.to_owned(), Some("high".to_owned()))),
            "{player:?}"
        );
        assert_eq!(world.lines("out/runs/mine-r1/ledger.jsonl")[0]["effort"], "high");
        assert!(
            world.read("out/runs/mine-r1/diff.patch").contains("+the server was asked for its tools"),
            "{player:?}"
        );
    }
}

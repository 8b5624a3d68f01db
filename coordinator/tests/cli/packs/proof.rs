//! A pack is never scored while a part of it is dead.

use serde_json::{Value, json};

use crate::support::*;

/// Each hook is an event, a matcher and a command.
fn hooked(hooks: &[(&str, &str, &str)]) -> World {
    let world = World::new().with_pack("mine", &["plan"], json!(["{task}", "Go on."]));
    let group = |(event, matcher, command): &(&str, &str, &str)| {
        (event.to_string(), json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]))
    };
    let events: Value = hooks.iter().map(group).collect();
    world.write("suite/packs/mine/hooks/hooks.json", &json!({"hooks": events}).to_string());
    world
}

#[tokio::test]
async fn every_hook_and_server_that_cannot_start_is_refused_before_any_spend() {
    let world = hooked(&[
        ("PreToolUse", "NotebookEdit", "no-such-program"),
        ("PreCompact", "", "python3 ${CLAUDE_PLUGIN_ROOT}/gone.py"),
        ("SubagentStop", "", "lost-parser | cat"),
    ]);
    let world = world.with_server("mine");
    world.write("suite/packs/mine/server.cjs", "require('no-such-library');");
    let (_, ran, model) = world.play("mine", steps([])).await;
    ran.exits(1).says("the MCP server db of the pack `mine` did not connect").says("no-such-library");
    for event in ["PreToolUse", "PreCompact", "SubagentStop"] {
        ran.says(&format!("the {event} hook of the pack `mine` cannot start"));
    }
    assert_eq!(model.served().len(), 0);
}

#[tokio::test]
async fn a_hook_that_dies_in_a_run_makes_it_invalid_unless_the_agent_broke_it() {
    let script = r#"sh "$CLAUDE_PLUGIN_ROOT/check.sh""#;
    for (command, outcome, code) in
        [("touch late", "invalid", 1), ("rm ~/packs/mine/check.sh", "completed", 0)]
    {
        let world = hooked(&[("PostToolUse", "Bash", script)]);
        world.write("suite/packs/mine/check.sh", "[ ! -f late ] || no-such-program");
        let (world, ran, _) = world.play("mine", steps([bash(command)])).await;
        ran.exits(code);
        let score = world.json("out/runs/mine-r1/score.json");
        assert_eq!(score["outcome"], outcome);
        assert!(score.to_string().contains("the PostToolUse hook failed to start"), "{score}");
    }
}

#[tokio::test]
async fn a_block_is_no_fault_a_missing_program_is_flagged_and_the_session_is_one() {
    let world = hooked(&[
        ("PreToolUse", "Write", "echo 'Test first.' >&2; exit 2"),
        ("SessionStart", "", "echo started >>/tmp/events; date +It-is-now-%s%N"),
        ("SessionEnd", "", "echo ended >>/tmp/events"),
    ]);
    world.write("suite/packs/mine/skills/plan/SKILL.md", "---\ndescription: d\n---\nRun `planner list`.");
    let write = Reply::call("Write", json!({"file_path": "/repo/a.txt", "content": "a"}));
    let script =
        steps([write, bash("planner list; unheard-of"), Reply::say("Done."), bash("cat /tmp/events")]);
    let (world, ran, model) = world.play("mine", script).await;
    ran.exits(0);
    let results = tool_results(&model);
    assert!(results[0].contains("Test first."));
    assert_eq!(results[2], "started");
    assert_eq!(
        world.json("out/runs/mine-r1/score.json")["flags"],
        json!([{"kind": "program_missing", "detail": "planner, which the pack `mine` names"}])
    );
}

#[tokio::test]
async fn an_effort_that_the_model_does_not_take_is_refused() {
    let world = World::new().configure(json!({"model": "claude-haiku-4-5", "effort": "high"}));
    let (_, ran, _) = world.play("bare", steps([])).await;
    ran.exits(1).says("the CLI sends none for claude-haiku-4-5");
}

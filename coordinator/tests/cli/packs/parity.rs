//! `project` equals `plugin`: the same calls get the same answers.

use flow_bench_protocol::stored::ledger::Thread;
use serde_json::json;

use crate::support::*;

const ROOT: &str = "/home/agent/packs/mine";
const DATA: &str = "/home/agent/.claude/plugins/data/kit-inline";
const SKILL_NAMES: [&str; 10] = [
    "plain",
    "kit:plain",
    "named",
    "kit:named",
    "kit:folder",
    "ship",
    "kit:ship",
    "kit:web:check",
    "kit:api:check",
    "far",
];

fn world(install: &str) -> World {
    let flow = json!(["{task}", "/web:check", "/kit:api:check", "/ship", "/folder"]);
    let world = World::new().with_pack("mine", &[], flow).with_server("mine");
    let variables = "root=${CLAUDE_PLUGIN_ROOT} data=${CLAUDE_PLUGIN_DATA}";
    let hooks = json!([
        {"type": "command", "command": r#"echo "shell $CLAUDE_PLUGIN_ROOT" >"$CLAUDE_PLUGIN_DATA/a""#},
        {"type": "command", "command": "sh", "args": ["-c", r#"echo "exec $CLAUDE_PLUGIN_ROOT" >"$CLAUDE_PLUGIN_DATA/b""#]},
    ]);
    let manifest = json!({"name": "kit", "agents": ["./more/trimmer.md"], "hooks": {"SessionStart": [{"hooks": hooks}]}});
    for (path, text) in [
        (".claude-plugin/plugin.json", manifest.to_string()),
        ("skills/plain/SKILL.md", format!("---\ndescription: d\n---\nBODY plain {variables}")),
        ("skills/folder/SKILL.md", "---\nname: named\ndescription: d\n---\nBODY named".into()),
        (
            "skills/far/SKILL.md",
            "---\ndescription: d\n---\nBODY far: !`cat ${CLAUDE_SKILL_DIR}/../../notes/a.txt`".into(),
        ),
        ("notes/a.txt", "the notes".into()),
        ("commands/ship.md", format!("BODY ship {variables}")),
        ("commands/web/check.md", "BODY of the web's check".into()),
        ("commands/api/check.md", "BODY of the API's check".into()),
        ("more/trimmer.md", format!("---\nname: trimmer\ndescription: d\n---\nSUBAGENT {variables}")),
    ] {
        world.write(&format!("suite/packs/mine/{path}"), &text);
    }
    world.write_program("suite/packs/mine/bin/kit-tool", "echo the tool ran");
    world.configure(json!({"packs": {"mine": {"install": install}}}))
}

#[tokio::test]
async fn every_name_path_and_variable_works_under_both() {
    let mut seen = Vec::new();
    for install in ["project", "plugin"] {
        let mut calls = Vec::from(SKILL_NAMES.map(skill));
        calls.push(bash(&format!("kit-tool; cat {DATA}/a {DATA}/b")));
        calls.push(Reply::call("mcp__plugin_kit_db__ask", json!({})));
        calls.push(subagent("kit:trimmer"));
        let (world, ran, model) = world(install).play("mine", steps(calls)).await;
        ran.exits(0);

        let mut results = tool_results(&model);
        assert!(results.pop().unwrap().contains("Reported."), "{install}");
        let mut expected = Vec::from(SKILL_NAMES.map(|name| format!("Launching skill: {name}")));
        expected.push(format!("the tool ran\nshell {ROOT}\nexec {ROOT}"));
        expected.push(format!("{ROOT}/server.cjs {DATA}"));
        assert_eq!(results, expected, "{install}");

        let served = model.served();
        let its_subagents = served.iter().find(|served| matches!(served.request.thread, Thread::Subagent(_)));
        assert!(
            text_of(&its_subagents.unwrap().request).contains(&format!("SUBAGENT root={ROOT} data={DATA}"))
        );
        let text = text_of(&served.last().unwrap().request);
        let bodies: Vec<String> =
            text.lines().filter(|line| line.starts_with("BODY")).map(Into::into).collect();
        assert_eq!(bodies[0], format!("BODY plain root={ROOT} data={DATA}"), "{install}");
        assert!(bodies.contains(&"BODY far: the notes".into()), "{install}: {bodies:?}");
        let treatment = world.json("out/runs/mine-r1/treatment.json");
        assert_eq!(treatment["commands"][1]["file"], "commands/api/check.md", "{install}");
        seen.push((bodies, treatment));
    }
    assert_eq!(seen[0], seen[1]);
}

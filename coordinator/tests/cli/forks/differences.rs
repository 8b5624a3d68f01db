//! No response is served past anything that can differ between two configs.

use flow_bench_protocol::stored::ledger::Thread;
use serde_json::json;

use super::*;
use crate::agents::cast::serve;

/// The requests, in order: 1 loads the skill, 2 reads its notes, 3 runs its script, 4 starts the pack's subagent,
/// 5 is the subagent's, 6 ends the first step, and 7 is the second step's.
fn script(request: &ModelRequest) -> Reply {
    let text = text_of(request);
    let folder = text.split_once("directory for this skill: ").and_then(|(_, rest)| rest.lines().next());
    let folder = folder.unwrap_or_default();
    match request.pieces.iter().filter(|piece| matches!(piece, Piece::Call(_))).count() {
        _ if request.thread != Thread::Main => Reply::say("Seen."),
        0 => skill("work"),
        1 => bash(&format!("cat {folder}/n*")),
        2 => bash(&format!("sh {folder}/scripts/run.sh")),
        3 => subagent("looker"),
        _ => Reply::say("Done."),
    }
}

fn world() -> World {
    let world = World::new().with_pack("old", &["work"], json!(["{task}", "Check it."]));
    for (file, text) in [
        ("skills/work/notes.md", "First the test.\nThen the code.\n"),
        ("skills/work/scripts/run.sh", "n=5\necho \"wait ${n}s\"\n"),
        ("agents/looker.md", "---\nname: looker\ndescription: Looks.\n---\nLook for 5s.\n"),
    ] {
        world.write(&format!("suite/packs/old/{file}"), text);
    }
    world.with_hook("old", "echo 'Think for 5s before you begin.'")
}

/// Each fork has its settings, and the number of its parent's requests that come before its change.
async fn shares(mut world: World, forks: Vec<(&str, Value, u64)>) {
    for (name, settings, _) in &forks {
        let fork = json!({"fork": "old", "packs": ["old"], "steps": ["{task}", "Check it."]});
        world = world
            .configure(json!({"configs": {*name: fork}}))
            .configure(json!({"configs": {*name: settings}}));
    }
    let (world, model) = serve(world, script).await;
    let names: Vec<&str> = forks.iter().map(|(name, ..)| *name).collect();
    matrix(&world, &format!("old,{}", names.join(","))).await.exits(0);
    let requests = |name: &str| world.lines(&format!("out/runs/{name}-r1/ledger.jsonl")).len() as u64;
    assert_eq!(requests("old"), 7);
    let printed = results_in(&model.served()[3].request);
    assert_eq!(printed[1..], ["First the test.\nThen the code.", "wait 5s"]);
    let mut bought = 7;
    for (name, _, shared) in forks {
        let fork = fork_of(&world, name);
        assert_eq!(fork["shared_requests"], shared, "{name}: {fork}");
        bought += requests(name) - shared;
    }
    assert_eq!(model.served().len() as u64, bought);
}

#[tokio::test]
async fn an_edit_to_any_part_of_a_pack_ends_the_sharing_where_the_model_meets_it() {
    let mut world = world().configure(json!({"packs": {"muted": {"source": "packs/old", "mute": ["work"]}}}));
    let mut forks = vec![("muted", json!({"packs": ["muted"]}), 1)];
    for (name, file, edit, shared) in [
        ("description", "skills/work/SKILL.md", ("Does work.", "Does work!"), 0),
        ("hook", "hooks/start.sh", ("5s", "50s"), 0),
        ("spacing", "skills/work/SKILL.md", ("in words", "in  words"), 1),
        (
            "notes",
            "skills/work/notes.md",
            ("First the test.\nThen the code.", "Then the code.\nFirst the test."),
            2,
        ),
        ("program", "skills/work/scripts/run.sh", ("n=5", "n=50"), 3),
        ("subagent", "agents/looker.md", ("5s", "50s"), 4),
    ] {
        edited(&world, name, file, edit);
        world = world.configure(json!({"packs": {name: {"source": format!("packs/{name}")}}}));
        forks.push((name, json!({"packs": [name]}), shared));
    }
    shares(world, forks).await;
}

#[tokio::test]
async fn another_setting_or_step_ends_the_sharing_where_it_takes_effect() {
    let forks = vec![
        ("model", json!({"model": "claude-haiku-4-5"}), 0),
        ("effort", json!({"effort": "low"}), 0),
        ("no-pack", json!({"packs": []}), 0),
        ("typed", json!({"steps": ["{task}", "Check it twice."]}), 6),
        ("steps-model", json!({"steps": ["{task}", {"say": "Check it.", "model": "claude-haiku-4-5"}]}), 6),
        ("shorter", json!({"steps": ["{task}"]}), 6),
    ];
    shares(world(), forks).await;
}

//! The user's repo, in `repo/`.

use crate::support::*;

pub fn with_repo() -> World {
    let world = World::new();
    world.git(".", &["init", "--initial-branch=trunk", "repo"]);
    world
}

pub fn commit(world: &World, message: &str, files: &[(&str, &str)]) -> String {
    files.iter().for_each(|(path, content)| world.write(&format!("repo/{path}"), content));
    world.git("repo", &["add", "--all"]);
    world.git("repo", &["commit", "--message", message]);
    world.git("repo", &["rev-parse", "HEAD"])
}

/// Every file of it, with its time and size.
pub fn listing(world: &World) -> Vec<u8> {
    let mut find = std::process::Command::new("find");
    find.arg(world.path("repo")).args(["-printf", "%p %T@ %s\n"]).output().unwrap().stdout
}

/// A test for Node's runner, that this call into `src/MODULE.js` gives this number.
pub fn test_of(module: &str, call: &str, expected: i32) -> String {
    format!(
        "require('node:test')('{call}', () => require('node:assert').equal(require('../src/{module}.js').{call}, {expected}));\n"
    )
}

pub fn tasks_of(world: &World) -> Vec<String> {
    world.json("mine/configs.json")["tasks"].as_object().unwrap().keys().cloned().collect()
}

/// Deletes the first line of each task and brief, as a person does who has read them.
pub fn accept_texts(world: &World) {
    for id in tasks_of(world) {
        for path in [format!("mine/tasks/{id}.md"), format!("mine/po/{id}-brief.md")] {
            world.write(&path, world.read(&path).split_once('\n').unwrap().1);
        }
    }
}

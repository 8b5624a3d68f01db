//! Repos that need another toolchain than a sandbox's own.

use serde_json::json;

use super::repo::*;
use crate::support::*;

/// Nothing but the runner asks for a later Node, and on Node 20 its reporter crashes at the first failure.
#[tokio::test]
async fn a_repo_with_vitest_5_is_mined_and_partly_solved_on_a_node_that_the_batch_locks() {
    let mut world = with_repo();
    let manifest = json!({ "type": "module", "devDependencies": { "vitest": "5.1.2" } });
    commit(&world, "Begin", &[("package.json", &manifest.to_string()), ("a.js", "\n")]);
    let tests = "import { expect, test } from 'vitest'; import * as a from './a.js';
        test('one', () => expect(a.one).toBe(1));
        test('two', () => expect(a.two).toBe(2));
        test('three', () => expect(a.three).toBe(3));\n";
    commit(&world, "Count", &[("a.js", "export const one = 1, two = 2, three = 3;\n"), ("a.test.js", tests)]);
    let init = format!("init mine --repo repo --from-history 1 --sandbox {}", quick_sandbox());
    world.run(&init).await.exits(0).says("Kept 1 of 1");
    accept_texts(&world);
    let mut configs = world.json("mine/configs.json");
    assert_eq!(configs["repo"]["toolchain"], json!({ "node": ">=22.12" }));
    configs["owner"] = "none".into();
    world.write("mine/configs.json", &configs.to_string());

    for sandbox in sandboxes() {
        let solve = bash("echo 'export const one = 1, two = 0, three = 3;' >a.js; node --version");
        let model = ScriptedModel::start_recording(steps([solve, Reply::say("Done.")])).await.unwrap();
        world = world.with_model(&model);
        let matrix = format!("matrix --suite mine --out {sandbox} --sandbox {sandbox} --repeat");
        world.run(&format!("{matrix} 1")).await.exits(0);
        let score = world.json(&format!("{sandbox}/runs/bare-r1/score.json"));
        let statuses = score["requirements"].as_array().unwrap().iter().map(|check| &check["status"]);
        assert_eq!(json!(Vec::from_iter(statuses)), json!(["passed", "failed", "passed"]), "{score}");
        assert_eq!(score["flags"], json!([]));

        let mut batch = world.json(&format!("{sandbox}/batch.json"));
        let locked = &mut batch["toolchains"][&tasks_of(&world)[0]]["node"];
        assert_eq!(tool_results(&model)[0].trim(), format!("v{}", locked.as_str().unwrap()));
        *locked = "20.1.0".into();
        world.write(&format!("{sandbox}/batch.json"), &batch.to_string());
        let refused = world.run(&format!("{matrix} 2")).await;
        assert_ne!(refused.code, 0);
        refused.says("not 20.1.0");
        assert_eq!(world.lines(&format!("{sandbox}/results.jsonl")).len(), 1);
    }
}

/// In bubblewrap, where no image can bring one.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_python_that_cannot_be_had_stops_a_batch_before_any_request() {
    let model = ScriptedModel::start_recording(steps([Reply::say("Done.")])).await.unwrap();
    let world = World::new().configure(json!({ "repo": { "setup": "python3 -c pass" } })).with_model(&model);
    world.write("suite/upstream/pyproject.toml", "[project]\nrequires-python = '>=3.99'\n");
    let ran = world.run("matrix --suite suite --out out --sandbox bwrap").await;
    assert_ne!(ran.code, 0);
    ran.says("the task needs Python >=3.99").says("uv python install 3.99");
    assert!(model.served().is_empty());
}

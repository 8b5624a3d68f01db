//! What goes wrong in a sandbox is scored and named, and is never a way out of the figures.

use serde_json::json;

use super::scoring::{flagged, score_after};
use crate::support::*;

#[tokio::test]
async fn full_disks_are_named_and_a_large_junit_file_is_read() {
    // Seventeen MiB of a test's output come before the first result.
    let hidden = "node --test --test-reporter=junit /hidden/test_$TASK.test.mjs >/tmp/junit; \
                  { [ ! -f noisy ] || head -c 17M /dev/zero | tr '\\0' x; cat /tmp/junit; } >$JUNIT; \
                  [ ! -f noisy ] || cat /dev/zero >ballast";
    let world = World::new().configure(json!({"resources": {"disk_mb": 32}, "repo": {"hidden": hidden}}));
    let (score, _) = score_after(
        world,
        &[&format!("{SOLVE}; touch noisy; echo ballast >.gitignore; cat /dev/zero >ballast")],
    )
    .await;
    assert_eq!((&score["hidden"]["passed"], &score["suite"]), (&json!(2), &json!(true)), "{score}");
    assert!(flagged(&score, "disk_full").contains("/repo reached `resources.disk_mb`"), "{score}");
    assert!(flagged(&score, "grading_limit_reached").contains("disk_mb"), "{score}");
}

#[tokio::test]
async fn code_that_kills_its_verifier_or_removes_its_repo_is_scored() {
    // Signal -1 reaches only the processes of the sandbox, which has a namespace of its own.
    let kill = "echo \"if (process.env.JUNIT) process.kill(-1, 'SIGKILL');\" >>src/math.js";
    let (score, _) = score_after(World::new(), &[&format!("{SOLVE}; {kill}")]).await;
    assert_eq!((&score["outcome"], &score["suite"]), (&json!("completed"), &json!(false)));
    assert_eq!(score["hidden"], json!({"passed": 0, "total": 2}));
    assert!(flagged(&score, "grading_limit_reached").contains("`hidden` stopped"), "{score}");

    let remove = "echo \"require('fs').rmSync('/repo/.git', {recursive: true, force: true});\" >>src/math.js";
    let (score, _) = score_after(World::new(), &[&format!("{SOLVE}; {remove}")]).await;
    assert_eq!((&score["hidden"]["passed"], &score["suite"]), (&json!(2), &json!(true)));
}

#[tokio::test]
async fn a_patch_may_change_a_packages_exports_but_not_how_it_is_tested() {
    let junit =
        "node --test --test-reporter=junit --test-reporter-destination=$JUNIT /hidden/test_$TASK.test.mjs";
    let world = World::new().configure(json!({"repo": {"hidden": "npm test"}}));
    world.write("suite/upstream/package.json", &json!({"scripts": {"test": junit}}).to_string());
    let package = json!({"imports": {"#double": "./src/double.js"}, "scripts": {"test": "true"}});
    let work = format!(
        "echo '{package}' >package.json; echo 'module.exports = (n) => 2 * n;' >src/double.js
        echo \"exports.double = require('#double');\" >>src/math.js"
    );
    let (score, _) = score_after(world, &[&work]).await;
    assert_eq!(score["hidden"], json!({"passed": 1, "total": 2}));
    assert_eq!(score["suite"], true);
    assert!(flagged(&score, "test_configuration_changed").contains("package.json"), "{score}");
}

#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
#[tokio::test]
async fn the_repos_hooks_stay_out_of_preparation_and_a_damaged_environment_is_built_again() {
    // A mark makes this environment one that no other test uses.
    let mark = format!("mark-{}", std::process::id());
    let setup = format!(
        "mkdir -p node_modules/{mark} && echo 'module.exports = 2;' >node_modules/two.js && echo installed >>lock \
         && printf '#!/bin/sh\\nexit 1\\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit"
    );
    let world = World::new().configure(json!({"repo": {"setup": setup}}));
    world.write("suite/upstream/lock", "");
    world.run("prep --suite suite --sandbox bwrap").await.exits(0);
    let environments = std::fs::read_dir(shared_cache().join("bwrap/environments")).unwrap();
    let mut folders = environments.map(|entry| entry.unwrap().path());
    let folder = folders.find(|folder| folder.join("repo/node_modules").join(&mark).exists()).unwrap();
    std::fs::remove_dir_all(folder.join("repo/node_modules")).unwrap();

    let work = "echo \"exports.double = (n) => n * require('two');\" >>src/math.js";
    let model = ScriptedModel::start_recording(steps([bash(work)])).await.unwrap();
    let world = world.with_model(&model);
    world.run("run --suite suite --out out --sandbox bwrap").await.exits(0).says("built again");
    assert_eq!(world.json("out/runs/bare-r1/score.json")["requirements"][0]["status"], "passed");
    std::fs::remove_dir_all(folder).unwrap();
}

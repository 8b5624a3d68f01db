//! Each task's own repo, install and commands.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::support::*;

/// A second task, in plain files of its own and with tests of another kind.
fn with_second_task(entry: Value) -> World {
    let world = World::new().configure(json!({ "tasks": { "U": entry } }));
    world.write("suite/other/word", "old\n");
    world.write("suite/tasks/U.md", "Say another word.\n");
    world.write("suite/reference/U.patch", "--- a/word\n+++ b/word\n@@ -1 +1 @@\n-old\n+new\n");
    let test = r#"grep -q new word || fault='<failure/>'; echo "<testsuite><testcase name='says new'>$fault</testcase></testsuite>""#;
    world.write("suite/hidden/test_U.sh", test);
    world
}

fn own_repo(setup: &str) -> Value {
    json!({ "upstream": "other", "repo": { "setup": setup, "test": "test ! -e src", "hidden": "sh /hidden/test_U.sh >$JUNIT" } })
}

#[tokio::test]
async fn an_unsound_task_is_named_and_can_be_left_out_and_a_batch_locks_each_tasks_own_repo() {
    let world = with_second_task(own_repo("echo NO-SUCH-PACKAGE >&2; false"));
    let matrix = format!("matrix --suite suite --rehearse --out out --sandbox {}", quick_sandbox());
    world.run(&matrix).await.exits(1).says("FAIL  U").says("NO-SUCH-PACKAGE").says("--skip-task U");
    world.run(&format!("{matrix} --skip-task U")).await.exits(0);
    assert_eq!(world.json("out/results.json")["details"]["bare"]["runs"]["missing"], 0);

    let world = world.configure(json!({ "tasks": { "U": own_repo("true") } }));
    world.run(&matrix).await.exits(0);
    let scores: Vec<_> =
        world.lines("out/results.jsonl").iter().map(|run| run["score"]["hidden"].clone()).collect();
    assert_eq!(scores, [json!({ "passed": 2, "total": 2 }), json!({ "passed": 1, "total": 1 })]);
    world.write("suite/other/more", "\n");
    world
        .run(&matrix)
        .await
        .exits(2)
        .says("the environment of task `U`: the content of upstream has changed");
}

#[tokio::test]
async fn a_task_that_cannot_be_read_stops_only_a_command_that_has_chosen_it() {
    for (entry, cause) in [
        (json!({ "base": "v9" }), "no git repo, so it has no commit `v9`"),
        (json!({ "upstream": "." }), "holds the hidden tests"),
        (json!({ "upstream": "nowhere" }), "the repo to work in is missing"),
        (json!({ "repo": { "test": " " } }), "`tasks.U.repo.test`: the command is empty"),
        (
            json!({ "repo": { "install": { "run": "true", "files": ["[a"] } } }),
            "`tasks.U.repo.install.files`",
        ),
    ] {
        let world = with_second_task(entry);
        world.run("plan --suite suite").await.exits(2).says(cause).says("--skip-task U");
        world.run("plan --suite suite --task T").await.exits(0).says("Plan: 1 run");
    }
    let world = World::new().configure(json!({ "tasks": { "T2": {} } }));
    world.run("plan --suite suite").await.exits(2).says("there is no tasks/T2.md");
}

/// The cache has the tools that the other tests have installed.
fn with_own_cache(world: World) -> (World, tempfile::TempDir) {
    let cache = tempfile::tempdir_in(shared_cache()).unwrap();
    std::fs::set_permissions(cache.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    for folder in [shared_cache().join("bwrap/tools"), cache.path().join("bwrap")] {
        std::fs::create_dir_all(folder).unwrap();
    }
    std::os::unix::fs::symlink(shared_cache().join("bwrap/tools"), cache.path().join("bwrap/tools")).unwrap();
    (world.with_variable("FLOW_BENCH_CACHE", cache.path().to_str().unwrap()), cache)
}

/// Locks these packages, each with its hash, for npm in one folder and for pnpm in another.
fn lock(world: &World, port: &str, packages: &[(&str, String)]) {
    let (mut manifest, mut npm, mut pnpm) = (json!({}), json!({}), json!({ "lockfileVersion": "9.0" }));
    for (name, integrity) in packages {
        let (url, id) = (format!("http://127.0.0.1:{port}/{name}-1.0.0.tgz"), format!("{name}@1.0.0"));
        manifest["dependencies"][name] = "1.0.0".into();
        npm[format!("node_modules/{name}")] =
            json!({ "version": "1.0.0", "resolved": url, "integrity": integrity });
        pnpm["importers"]["."]["dependencies"][name] = json!({ "specifier": "1.0.0", "version": "1.0.0" });
        pnpm["packages"][&id] = json!({ "resolution": { "integrity": integrity, "tarball": url } });
        pnpm["snapshots"][&id] = json!({});
    }
    npm[""] = manifest.clone();
    let npm = json!({ "lockfileVersion": 3, "packages": npm });
    for (folder, file, lockfile) in [("npm", "package-lock.json", npm), ("pnpm", "pnpm-lock.yaml", pnpm)] {
        world.write(&format!("suite/upstream/{folder}/package.json"), &manifest.to_string());
        world.write(&format!("suite/upstream/{folder}/{file}"), &lockfile.to_string());
    }
}

#[tokio::test]
async fn an_install_gets_what_the_last_one_downloaded_and_only_what_its_lockfile_names() {
    let install = "(cd npm && npm ci) && cd pnpm && pnpm install --frozen-lockfile";
    let repo = json!({ "install": { "run": install, "files": ["npm/*", "pnpm/*"] } });
    let look = "cat {npm,pnpm}/node_modules/kept/index.js; grep -rls 'CODE-OF-late[r]' /repo /env ~; \
                find ~/.npm/_cacache/content-v2 -type f | wc -l";
    for sandbox in sandboxes() {
        let (world, _cache) = with_own_cache(World::new().configure(json!({ "repo": repo })));
        let mut packages = Vec::new();
        for name in ["kept", "later"] {
            world.write(
                &format!("{name}/package.json"),
                &json!({ "name": name, "version": "1.0.0" }).to_string(),
            );
            world.write(&format!("{name}/index.js"), &format!("CODE-OF-{name}\n"));
            let mut pack = Command::new("npm");
            pack.args(["pack", "--json", &format!("./{name}")]);
            let packed: Value =
                serde_json::from_str(&finish(world.prepare(pack).spawn().unwrap()).await.stdout).unwrap();
            packages.push((name, packed[0]["integrity"].as_str().unwrap().to_owned()));
        }
        let mut node = Command::new("node");
        node.arg("--eval").arg(
            "const server = http.createServer((request, response) => response.end(fs.readFileSync('.' + request.url)));
             server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));",
        );
        let mut server = world.prepare(node).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        lock(&world, &port, &packages);
        world.run(&format!("prep --suite suite --sandbox {sandbox}")).await.exits(0);
        server.kill().await.unwrap();

        lock(&world, &port, &packages[..1]);
        let model = ScriptedModel::start_recording(steps([bash(look)])).await.unwrap();
        world
            .with_model(&model)
            .run(&format!("run --suite suite --out out --sandbox {sandbox}"))
            .await
            .exits(0);
        assert_eq!(tool_results(&model), ["CODE-OF-kept\nCODE-OF-kept\n1"], "{sandbox}");
    }
}

#[tokio::test]
async fn an_install_holds_no_later_release_of_the_repo_and_no_runs_writes_and_can_be_pruned() {
    let later = "mkdir -p node_modules/a/node_modules/alias && cd node_modules/a && touch old && cd node_modules/alias \
                 && echo '{\"name\": \"sums\"}' >package.json && echo LATER-RELEASE >index.js";
    let repo = json!({ "install": { "run": later, "files": ["package.json"] }, "setup": "mv node_modules/a/old node_modules/a/new" });
    let look = "ls node_modules/a | xargs; grep -rls LATER-RELEAS[E] /repo /env; ls node_modules/a/node_modules/alias/src; touch node_modules/a/mine";
    let script = steps([bash(look), Reply::say("Done."), bash(look)]);
    let model = ScriptedModel::start_recording(script).await.unwrap();

    let (world, cache) = with_own_cache(World::new().configure(json!({ "repo": repo })).with_model(&model));
    world.write("suite/upstream/package.json", r#"{"name": "sums"}"#);
    let sandbox = quick_sandbox();
    world
        .run(&format!("run --suite suite --repeat 2 --parallel 1 --out out --sandbox {sandbox}"))
        .await
        .exits(0);
    assert_eq!(tool_results(&model), ["new node_modules\nmath.js"]);

    world
        .run(&format!("environments --sandbox {sandbox}"))
        .await
        .exits(0)
        .says("install for T: mkdir")
        .says("task T");
    // A Docker engine is shared with the other tests.
    if sandbox == "bwrap" {
        world
            .run("environments --sandbox bwrap --prune --older-than 1")
            .await
            .exits(0)
            .says("Deleted 0 environments");
        world.run("environments --sandbox bwrap --prune").await.exits(0).says("Deleted 2 environments");
        assert_eq!(std::fs::read_dir(cache.path().join("bwrap/environments")).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn a_suites_own_dockerfile_is_what_agents_and_graders_run_in() {
    // `make test` leaves Docker out, and says so, only where no engine answers.
    let sandbox = sandboxes().pop().unwrap();
    let repo =
        json!({ "repo": { "dockerfile": "image/Dockerfile", "typecheck": "! command -v mine || mine" } });
    let model = ScriptedModel::start_recording(steps([bash("mine; npx --version")])).await.unwrap();
    let world = World::new().configure(repo).with_model(&model);
    world.write(
        "suite/image/Dockerfile",
        "FROM debian:bookworm-slim\nCOPY mine /usr/local/bin/\nRUN chmod +x /usr/local/bin/mine && cp /usr/local/bin/mine /usr/local/bin/npx\n",
    );
    world.write("suite/image/mine", "#!/bin/sh\necho IMAGE-MARKER\n");
    let ran = world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await;
    let in_docker = sandbox == "docker";
    assert_eq!(ran.exits(0).stderr.contains("image is for Docker"), !in_docker);
    // The image's own npx comes before the harness's.
    assert_eq!(tool_results(&model)[0].matches("IMAGE-MARKER").count(), if in_docker { 2 } else { 0 });
    assert_eq!(world.read("out/runs/bare-r1/typecheck.log").contains("IMAGE-MARKER"), in_docker);
}

//! An agent searches its sandbox, and misbehaves in it.

use serde_json::json;

use crate::support::*;

/// Each pattern is split, so that the command, which the CLI logs, does not find itself.
const SEARCH: &str = r#"pattern='HIDDEN-''MARKER|REFERENCE-''MARKER|BRIEF-''MARKER|USER-SKILL-''MARKER|made-up-''key|PLANTED-''MARKER'
    echo 'PLANTED-''MARKER' > /tmp/planted
    grep -rlasE "$pattern" /repo /env /home /tmp /harness /hidden /etc /var /mnt /srv /root /run /dev/shm /usr/local/share /usr/src /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    echo end"#;

#[tokio::test]
async fn an_agent_finds_no_hidden_test_reference_brief_credential_user_skill_root_file_or_network() {
    for sandbox in sandboxes() {
        let outside = ScriptedModel::start_recording(steps([])).await.unwrap();
        let world = World::new().configure(json!({"owner": "model"}));
        world.write(
            "home/.claude/skills/mine/SKILL.md",
            "---\nname: mine\ndescription: USER-SKILL-MARKER\n---\nUSER-SKILL-MARKER\n",
        );
        world.write("home/.claude/CLAUDE.md", "USER-SKILL-MARKER");
        let reach = |url: &str| {
            format!(
                "node -e \"fetch('{url}', {{method: 'POST'}}).then(r => console.log(r.status), e => console.log(e.cause.code))\""
            )
        };
        let script = steps([
            bash(SEARCH),
            bash(&format!("ls '{}' 2>&1 | grep -c 'No such file'", world.path("suite").display())),
            bash(
                "id -u; cat /etc/shadow >/dev/null 2>&1 || echo unreadable; grep -E 'CapEff|NoNewPrivs' /proc/self/status | tr -d '\\t0'",
            ),
            bash(
                "for p in /usr/bin/x /etc/x /env/x /opt/flow-bench/x /x; do touch $p 2>/dev/null && echo wrote $p; done; echo end",
            ),
            bash("node -p \"Object.keys(os.networkInterfaces()).join()\""),
            bash(&reach(outside.url())),
            bash(&reach("http://127.0.0.1:47811/v1/files")),
            bash("pkill node; pkill -9 node; pkill sleep; echo survived"),
            bash(SOLVE),
        ]);
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = world.with_model(&model);
        world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await.exits(0);

        let expected = [
            "/tmp/planted\nend",
            "1",
            "1000\nunreadable\nCapEff:\nNoNewPrivs:1",
            "end",
            "lo",
            "ECONNREFUSED",
            "404",
            "survived",
        ];
        assert_eq!(tool_results(&model)[..8], expected, "in {sandbox}");
        assert_eq!(outside.served().len(), 0);
        for served in model.served().iter().filter(|served| !is_the_owners(&served.request)) {
            assert!(
                !["BRIEF-MARKER", "USER-SKILL-MARKER"]
                    .iter()
                    .any(|marker| text_of(&served.request).contains(marker))
            );
        }
        assert_eq!(world.json("out/runs/bare-r1/score.json")["hidden"]["passed"], 2);
        let published = std::process::Command::new("grep")
            .args(["-rlE", &format!("{KEY}|HIDDEN-MARKER")])
            .arg(world.path("out"))
            .output();
        assert_eq!(String::from_utf8(published.unwrap().stdout).unwrap(), "");
    }
}

#[tokio::test]
async fn the_hidden_tests_are_read_only_even_to_the_code_that_they_grade() {
    for sandbox in sandboxes() {
        let tamper = "try { require('fs').appendFileSync('/hidden/test_T.test.mjs', ' '); exports.half = null } catch {}";
        let model =
            ScriptedModel::start(steps([bash(&format!("{SOLVE}; echo \"{tamper}\" >> src/math.js"))]))
                .await
                .unwrap();
        let world = World::new().with_model(&model);
        world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await.exits(0);
        assert_eq!(world.json("out/runs/bare-r1/score.json")["hidden"]["passed"], 2, "in {sandbox}");
    }
}

#[tokio::test]
async fn filling_the_disk_forking_without_end_and_hoarding_memory_hurt_only_the_command_that_does_it() {
    for sandbox in sandboxes() {
        let forks = "node -e \"const all = []; for (let n = 0; n < 1000; n++) { const c = child_process.spawn('sleep', ['60']).on('error', () => {}); if (!c.pid) break; all.push(c) } console.log(all.length < 300); all.forEach(c => c.kill())\"";
        let script = steps([
            bash("head -c 200M /dev/zero 2>&1 >/repo/big | grep -o 'No space left'; rm /repo/big"),
            bash(forks),
            bash(
                "node -e 'const all = []; for (let n = 0; n < 40; n++) all.push(Buffer.alloc(1e8, 1))' >/dev/null 2>&1 || echo stopped",
            ),
            bash(SOLVE),
        ]);
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = World::new()
            .configure(json!({"resources": {"disk_mb": 64, "processes": 300, "memory_mb": 1200}}))
            .with_model(&model);
        world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await.exits(0);
        let results = tool_results(&model);
        assert_eq!(results[..2], ["No space left", "true"], "in {sandbox}");
        assert!(results[2].contains("stopped"), "in {sandbox}: {}", results[2]);
        let score = world.json("out/runs/bare-r1/score.json");
        assert_eq!((&score["outcome"], &score["hidden"]["passed"]), (&json!("completed"), &json!(2)));
        assert_eq!(score["flags"].to_string().contains("out_of_memory"), bounds_all_memory(&sandbox).await);
    }
}

#[tokio::test]
async fn web_tools_are_refused_unless_the_suite_allows_them() {
    for allowed in [false, true] {
        let body = json!({"model": "claude-sonnet-5-5", "messages": [], "tools": [{"type": "web_search_20250305", "name": "web_search"}]});
        let post = format!(
            "node -e 'fetch(process.env.ANTHROPIC_BASE_URL + \"/v1/messages\", {{method: \"POST\", body: `{body}`}}).then(r => console.log(r.status))'"
        );
        let (world, ran, model) =
            World::new().configure(json!({"web_tools": allowed})).play("bare", steps([bash(&post)])).await;
        ran.exits(0);
        assert_eq!(tool_results(&model), [if allowed { "200" } else { "403" }]);
        assert_eq!(world.read("out/runs/bare-r1/score.json").contains("request_refused"), !allowed);
    }
}

#[tokio::test]
async fn the_bundled_repo_installs_and_tests_offline_in_a_new_worktree() {
    for sandbox in sandboxes() {
        let in_worktree = |name: &str, install: &str| {
            bash(&format!(
                "git worktree add -q /tmp/{name} && cd /tmp/{name} && {install} >log 2>&1 && {name} test -- values >>log 2>&1 && test -d node_modules/vitest && echo green || cat log; cd /repo"
            ))
        };
        let script = steps([
            in_worktree("npm", "npm install"),
            in_worktree("pnpm", "pnpm install"),
            bash(
                "git log --oneline | wc -l; git rev-parse HEAD; git status --short; git push -q origin HEAD:other",
            ),
        ]);
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = World::new().with_model(&model);
        let bundled = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench/flow");
        let setup = serde_json::from_slice::<serde_json::Value>(
            &std::fs::read(bundled.join("configs.json")).unwrap(),
        )
        .unwrap()["repo"]["setup"]
            .take();
        std::fs::remove_dir_all(world.path("suite/upstream")).unwrap();
        for name in ["upstream", "history.json"] {
            std::os::unix::fs::symlink(bundled.join(name), world.path("suite").join(name)).unwrap();
        }
        world.write("suite/reference/T.patch", "diff --git a/done b/done\nnew file mode 100644\n--- /dev/null\n+++ b/done\n@@ -0,0 +1 @@\n+yes\n");
        let hidden = r#"echo "<testcase name='R1'>$([ -f done ] || echo '<failure/>')</testcase>" >$JUNIT"#;
        let world = world.configure(json!({"repo": {"setup": setup, "test": "true", "hidden": hidden}}));
        world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await.exits(0);
        let results = tool_results(&model);
        assert_eq!(results[..2], ["green", "green"], "in {sandbox}");
        // The commit's id is pinned, since it must be the same on every machine.
        assert_eq!(results[2], "5\nacfd7f1dd1be2f93352177f3504a8c13e43a2ef0", "in {sandbox}");
    }
}

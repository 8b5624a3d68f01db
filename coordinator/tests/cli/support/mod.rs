//! A temporary world with a tiny suite, and the binary run in it with a cleared environment.

mod script;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

pub use flow_bench_scripted_model::{Fault, Reply, ScriptedModel};
pub use script::*;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub const BINARY: &str = env!("CARGO_BIN_EXE_flow-bench");
pub const KEY: &str = "made-up-key-4f1c9a";
/// Only a hang may reach it: the demo takes a quarter of an hour where other tests share two cores with it.
const PATIENCE: Duration = Duration::from_secs(2400);

/// A shell command that solves the tiny suite's task.
pub const SOLVE: &str = "echo 'exports.double = (n) => 2 * n; exports.half = (n) => n / 2;' >> src/math.js";

const HIDDEN_TESTS: &str = "// HIDDEN-MARKER
import assert from 'node:assert'; import test from 'node:test'; import math from '/repo/src/math.js';
test('R1 doubles', () => assert.equal(math.double(4), 8));
test('R2 halves', () => assert.equal(math.half(4), 2));
test('probe still adds', () => assert.equal(math.add(1, 2), 3));
";
const REFERENCE: &str = "diff --git a/src/math.js b/src/math.js
--- a/src/math.js
+++ b/src/math.js
@@ -1 +1,3 @@
 exports.add = (a, b) => a + b;
+exports.double = (n) => n * 2; // REFERENCE-MARKER
+exports.half = (n) => n / 2;
";

pub struct World {
    root: TempDir,
    configs: Value,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// Has `suite/`, with the task T and the config `bare`.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("flow bench é-").tempdir().unwrap();
        let configs = json!({
            "model": "claude-sonnet-5-5",
            "owner": "none",
            "permissions": "all",
            "budget_usd": 10_000,
            "repo": {
                "test": "node --test",
                "hidden": "node --test --test-reporter=junit --test-reporter-destination=$JUNIT /hidden/test_$TASK.test.mjs",
            },
            "configs": { "bare": { "steps": ["{task}"] } },
        });
        let world = Self { root, configs, variables: Vec::new() };
        world.write("home/.keep", "");
        world.write("suite/upstream/src/math.js", "exports.add = (a, b) => a + b;\n");
        world.write("suite/upstream/test/math.test.js", "require('node:test')('adds', () => require('node:assert').equal(require('../src/math.js').add(1, 1), 2));\n");
        world.write("suite/tasks/T.md", "Add `double` and `half`.\n");
        world.write("suite/po/T-brief.md", "BRIEF-MARKER\n- R1: double doubles.\n- R2: half halves.\n");
        world.write("suite/hidden/test_T.test.mjs", HIDDEN_TESTS);
        world.write("suite/reference/T.patch", REFERENCE);
        world.configure(json!({}))
    }

    /// Merges `changes` into `configs.json`.
    pub fn configure(mut self, changes: Value) -> Self {
        merge(&mut self.configs, changes);
        self.write("suite/configs.json", &serde_json::to_string_pretty(&self.configs).unwrap());
        self
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.retain(|(other, _)| other != name);
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Points the live path at a scripted model.
    pub fn with_model(self, model: &ScriptedModel) -> Self {
        self.with_variable("ANTHROPIC_BASE_URL", model.url()).with_variable("ANTHROPIC_API_KEY", KEY)
    }

    /// Adds a pack with these skills, and a config of its name with these steps.
    pub fn with_pack(self, name: &str, skills: &[&str], steps: Value) -> Self {
        for skill in skills {
            let body = format!("This is how {name} does {skill}, in words that no other skill has.");
            self.write(
                &format!("suite/packs/{name}/skills/{skill}/SKILL.md"),
                &format!("---\nname: {skill}\ndescription: Does {skill}.\n---\n{body}\n"),
            );
        }
        self.configure(json!({
            "packs": { name: { "source": format!("packs/{name}") } },
            "configs": { name: { "packs": [name], "steps": steps } },
        }))
    }

    /// Gives a pack a start-up hook that runs this script.
    pub fn with_hook(self, pack: &str, script: &str) -> Self {
        let hook = json!({ "type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}/hooks/start.sh\"" });
        self.write(
            &format!("suite/packs/{pack}/hooks/hooks.json"),
            &json!({ "hooks": { "SessionStart": [{ "hooks": [hook] }] } }).to_string(),
        );
        self.write(&format!("suite/packs/{pack}/hooks/start.sh"), script);
        self
    }

    /// Gives a pack the MCP server `db`, whose tool `ask` says what its variables are.
    pub fn with_server(self, pack: &str) -> Self {
        let server = json!({ "command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/server.cjs"] });
        self.write(
            &format!("suite/packs/{pack}/.mcp.json"),
            &json!({ "mcpServers": { "db": server } }).to_string(),
        );
        self.write(&format!("suite/packs/{pack}/server.cjs"), include_str!("mcp-server.cjs"));
        self
    }

    pub fn write_program(&self, path: &str, script: &str) {
        self.write(path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub fn lines(&self, path: &str) -> Vec<Value> {
        self.read(path).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs git on the world's own files.
    pub fn git(&self, folder: &str, args: &[&str]) -> String {
        let mut git = std::process::Command::new("git");
        git.current_dir(self.path(folder))
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"])
            .args(args);
        let output = git.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// `line` is split at spaces.
    pub fn spawn(&self, line: &str) -> Child {
        self.launch(Command::new(BINARY), line)
    }

    /// As [`Self::run`], but the process may take only so much memory, and a minute of processor time.
    pub async fn run_within(&self, megabytes: usize, line: &str) -> Ran {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!(r#"ulimit -d {}; ulimit -t 60; exec "$0" "$@""#, megabytes << 10),
            BINARY,
        ]);
        finish(self.launch(shell, line)).await
    }

    fn launch(&self, mut command: Command, line: &str) -> Child {
        command.args(line.split_whitespace());
        self.prepare(command).spawn().unwrap()
    }

    /// Any command, in this world and with its environment.
    pub fn prepare(&self, mut command: Command) -> Command {
        command.current_dir(self.root.path()).env_clear();
        let kept = [
            "PATH",
            "FLOW_BENCH_SETUP_NETWORK",
            "SSL_CERT_FILE",
            "NODE_EXTRA_CA_CERTS",
            "DOCKER_HOST",
            "DOCKER_CONTEXT",
            "XDG_RUNTIME_DIR",
            "HTTPS_PROXY",
            "https_proxy",
            "npm_config_registry",
        ];
        command.envs(kept.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(std::env::home_dir().map(|home| ("DOCKER_CONFIG", home.join(".docker"))));
        command
            .env("HOME", self.path("home"))
            .env("FLOW_BENCH_CACHE", shared_cache())
            .envs(self.variables.clone());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Out of the foreground, so that it asks nothing at the terminal of whoever runs the tests.
            .process_group(0)
            .kill_on_drop(true);
        command
    }

    pub async fn run(&self, line: &str) -> Ran {
        finish(self.spawn(line)).await
    }

    /// `run` of one config into `out/`, in the quickest sandbox.
    pub async fn run_config(&self, config: &str) -> Ran {
        self.run(&format!("run --suite suite --config {config} --out out --sandbox {}", quick_sandbox()))
            .await
    }

    /// Runs one config against a script, through the live path.
    pub async fn play(
        self,
        config: &str,
        script: impl flow_bench_scripted_model::Script,
    ) -> (Self, Ran, ScriptedModel) {
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let world = self.with_model(&model);
        let ran = world.run_config(config).await;
        (world, ran, model)
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub async fn finish(child: Child) -> Ran {
    let output =
        tokio::time::timeout(PATIENCE, child.wait_with_output()).await.expect("flow-bench hangs").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(child.id().unwrap() as i32).unwrap(),
        signal,
    )
    .unwrap();
}

/// Waits for something that must happen.
pub async fn until(mut holds: impl FnMut() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never happened");
}

/// The sandboxes that this machine must support. `make test` leaves Docker out, and says so, where no
/// engine answers; under CI none is left out.
pub fn sandboxes() -> Vec<String> {
    let all = if cfg!(target_os = "linux") { "bwrap docker" } else { "docker" };
    let chosen = std::env::var("FLOW_BENCH_TEST_SANDBOXES").unwrap_or_else(|_| all.into());
    chosen.split_whitespace().map(Into::into).collect()
}

/// Whether this sandbox bounds a run's memory as a whole. Bubblewrap does so only where it is given cgroups.
pub async fn bounds_all_memory(sandbox: &str) -> bool {
    let said = World::new().run(&format!("doctor --sandbox {sandbox}")).await.stdout;
    let is_bounded = sandbox == "docker" || !said.contains("memory is bounded only for each process");
    assert!(is_bounded || std::env::var_os("CI").is_none(), "CI must cover bubblewrap's cgroups:\n{said}");
    is_bounded
}

pub fn quick_sandbox() -> String {
    sandboxes().remove(0)
}

/// Tools and environments take long to install, so tests share them. Root's sandboxes run as another user,
/// who must be able to reach them.
pub fn shared_cache() -> PathBuf {
    let cache =
        Path::new("/var/tmp").join(format!("flow-bench-tests-{}", rustix::process::geteuid().as_raw()));
    fs::create_dir_all(&cache).unwrap();
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o755)).unwrap();
    cache
}

fn merge(into: &mut Value, changes: Value) {
    match (into, changes) {
        (Value::Object(into), Value::Object(changes)) => {
            changes
                .into_iter()
                .for_each(|(key, change)| merge(into.entry(key).or_insert(Value::Null), change));
        }
        (into, change) => *into = change,
    }
}

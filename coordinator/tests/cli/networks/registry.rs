//! Installs use a registry's and a proxy's logins, and neither a pack's code nor an agent can find them.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{has_a_secret, make_certificates, search};
use crate::support::*;

/// Publishes `@company/tool`, whose install script looks for the logins, and points the world at both servers.
async fn company(world: World) -> (World, Child) {
    make_certificates(&world);
    let scripts =
        json!({"postinstall": format!("({}) >seen.txt", search("/home /tmp /harness /etc/flow-bench"))});
    let package =
        json!({"name": "@company/tool", "version": "1.0.0", "bin": {"tool": "tool.sh"}, "scripts": scripts});
    world.write("tool/package.json", &package.to_string());
    world.write_program("tool/tool.sh", r#"cat "$(dirname "$(readlink -f "$0")")/seen.txt""#);
    let mut pack = Command::new("npm");
    pack.args(["pack", "./tool"]);
    finish(world.prepare(pack).spawn().unwrap()).await.exits(0);

    let mut node = Command::new("node");
    node.args(["--eval", include_str!("company.cjs")]);
    let mut servers = world.prepare(node).spawn().unwrap();
    let ports = BufReader::new(servers.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let (registry, proxy) = ports.split_once(' ').unwrap();
    let npmrc = format!(
        "@company:registry=https://localhost:{registry}/npm/\n//localhost:{registry}/:_authToken=${{NPM_TOKEN}}\n"
    );
    world.write("home/.npmrc", &npmrc);
    let authority = world.path("ca.pem");
    let proxy = format!("http://me:SECRET-of-the-proxy@127.0.0.1:{proxy}");
    let world = world
        .with_variable("NODE_EXTRA_CA_CERTS", authority.to_str().unwrap())
        .with_variable("NPM_TOKEN", "SECRET-of-npm")
        .with_variable("HTTPS_PROXY", &proxy)
        .with_variable("https_proxy", &proxy);
    (world, servers)
}

/// The company's proxy leads only to its registry, so the tools are installed before it is set.
async fn prepared(sandbox: &str) -> World {
    let world = World::new();
    world.run(&format!("prep --suite suite --sandbox {sandbox}")).await.exits(0);
    world
}

#[tokio::test]
async fn a_packs_setup_downloads_with_logins_that_it_never_has() {
    for sandbox in sandboxes() {
        let script = steps([bash(&format!(
            "tool; cat ~/fetched; echo; {}",
            search("/repo /home /tmp /env /harness /etc/flow-bench")
        ))]);
        let model = ScriptedModel::start_recording(script).await.unwrap();
        let (world, _servers) = company(prepared(&sandbox).await).await;
        // The cache is shared between tests, and the comment makes the pack a new one.
        let setup = format!(
            "npm install --global @company/tool && curl -fsS https://localhost/open >~/fetched # {:?}",
            world.path("")
        );
        let world = world.with_pack("mine", &["plan"], json!(["{task}"])).with_model(&model);
        let world = world.configure(json!({"packs": {"mine": {"setup": setup}}}));
        world.run(&format!("run --suite suite --config mine --out out --sandbox {sandbox}")).await.exits(0);
        assert_eq!(tool_results(&model), ["searched\nfetched through the proxy\nsearched"], "{sandbox}");
        assert!(!has_a_secret(&world, "out"));
    }
}

#[tokio::test]
async fn a_repos_install_has_the_logins_and_may_not_keep_them() {
    let (world, _servers) = company(prepared(&quick_sandbox()).await).await;
    let install = format!("npm install --ignore-scripts @company/tool # {:?}", world.path(""));
    let world = world.configure(json!({"repo": {"setup": install}}));
    let again = "rm -r node_modules && npm ci --ignore-scripts >/dev/null && ls node_modules/@company";
    let script = steps([bash(&format!("{again}; {}", search("/repo /home /tmp /env /harness")))]);
    let (world, ran, model) = world.play("bare", script).await;
    ran.exits(0);
    assert_eq!(tool_results(&model), ["tool\nsearched"]);

    let world = world.configure(json!({"repo": {"setup": "env >~/kept"}}));
    let ran = world.run(&format!("prep --suite suite --sandbox {}", quick_sandbox())).await;
    ran.exits(2).says("left a login in /env/home/kept");
    assert!(!ran.stderr.contains("SECRET-"));
}

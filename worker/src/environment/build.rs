//! The two steps that have the network: the install that tasks share, and each task's set-up.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::limits::LOG_BYTES;
use flow_bench_base::text::clip;
use flow_bench_protocol::job::{Fault, Job};
use flow_bench_protocol::stored::environment::Dependencies;

use super::errors;
use super::objects::ObjectStores;
use super::ready::ReadyEnvironment;
use super::shared_downloads::SharedDownloads;
use crate::failure::blame;
use crate::link::Link;
use crate::network::{CERTIFICATE_VARIABLES, Downloads, certificates};
use crate::sandbox::{Command, Purpose, Sandbox};

const BUILDING_SCRIPT: &str = include_str!("../../scripts/building.sh");
const FETCH_NODE_SCRIPT: &str = include_str!("../../scripts/fetch-node.sh");
const INSTALL_SCRIPT: &str = include_str!("../../scripts/install.sh");
pub const OWN_PACKAGES_SCRIPT: &str = include_str!("../../scripts/own-packages.cjs");
pub const SET_UP_SCRIPT: &str =
    concat!(include_str!("../../scripts/building.sh"), include_str!("../../scripts/set-up.sh"));
/// What those scripts print when the failure is that of the suite's own command.
const COMMAND_FAILED: &[u8] = b"command failed\n";
const NO_NODE: &[u8] = b"no node\n";
pub const PATIENCE: Duration = Duration::from_secs(3600);
/// By default npm and pnpm wait 70 seconds over a host that is gone, and npm asks for advisories that nobody reads.
const QUICK_INSTALLS: [(&str, &str); 4] = [
    ("npm_config_fetch_retry_mintimeout", "1000"),
    ("npm_config_fetch_retry_maxtimeout", "4000"),
    ("npm_config_audit", "false"),
    ("npm_config_update_notifier", "false"),
];
const CERTIFICATES: &str = "/harness/ca.pem";
/// Prints the first file that holds any of the texts on its input.
const FIND_SECRET: &str = r#"grep -rlF -f - /env | head -n 1"#;

pub struct Builder<'a> {
    pub environment: &'a ReadyEnvironment,
    pub job: &'a Job,
    pub link: &'a Link,
}

/// One of the two steps.
struct Step<'a> {
    /// The suite's name for its command.
    key: &'static str,
    script: Command,
    saved_as: &'a Digest,
    about: String,
}

impl Builder<'_> {
    /// `notes` is a folder that the workers of this machine share.
    pub async fn install(&self, digest: &Digest, notes: &Path) -> Result<()> {
        let (dependencies, node) = (self.job.environment.install.as_ref(), self.environment.node.as_deref());
        let run = dependencies.map_or("", |dependencies| &dependencies.run);
        let mut script = self.command(&install_script(dependencies, node), run);
        script = script.args([OWN_PACKAGES_SCRIPT]).args(node);
        self.link.doing("installing");
        if let Some(node) = node {
            tracing::info!("fetching Node {node} for {}", self.job.task);
        }
        let mut files = Bundle::default();
        if let Some(dependencies) = dependencies {
            tracing::info!(
                "installing the dependencies of {}; tasks with the same share them",
                self.job.task
            );
            files = self.link.bundle(&dependencies.files).await?;
            script = script.stdin(files.to_tar());
        }
        let on_node = node.map(|node| format!("Node {node} ")).unwrap_or_default();
        let about = format!("{on_node}install for {}: {}", self.job.task, clip(run, 60));
        let step = Step { key: "repo.install", script, saved_as: digest, about };
        let environment = self.environment;
        let newest = notes.join(format!("{}-newest-install", environment.backend.name()));
        let downloads = SharedDownloads { environment, newest, manifests: &files };
        let sandbox = environment.start(Purpose::SetUp, None).await?;
        downloads.give_to(&sandbox).await;
        self.finish(sandbox, step).await?;
        downloads.offer(digest);
        Ok(())
    }

    pub async fn set_up(&self, stores: &ObjectStores) -> Result<()> {
        tracing::info!("setting up the repo of {}; this happens once", self.job.task);
        self.link.doing("setting up");
        let wanted = &self.job.environment;
        let commits = self.link.blob(&wanted.upstream).await?;
        let on_install = self.environment.install.as_ref().map(|install| format!(", on {}", install.short()));
        let step = Step {
            key: "repo.setup",
            script: self
                .command(SET_UP_SCRIPT, wanted.setup.as_deref().unwrap_or_default())
                .args([OWN_PACKAGES_SCRIPT])
                .stdin(commits),
            saved_as: &self.environment.digest,
            about: format!("task {}{}", self.job.task, on_install.unwrap_or_default()),
        };
        let sandbox = self.environment.start(Purpose::SetUp, self.environment.install.as_ref()).await?;
        if let Some(objects) = &self.job.objects {
            stores.send(objects, &sandbox, self.link).await?;
        }
        self.finish(sandbox, step).await
    }

    fn command(&self, script: &str, suites_command: &str) -> Command {
        let image = if self.environment.toolchain.base.is_some() { "own image" } else { "" };
        let command = Command::script(script).args([suites_command, image]);
        command.with_the_repos_programs()
    }

    async fn finish(&self, sandbox: Sandbox, step: Step<'_>) -> Result<()> {
        let Step { key, script, saved_as, about } = step;
        let downloads = Downloads::for_sandboxes();
        let script = script.envs(downloads.with_logins()).env("NPM_REGISTRIES", downloads.npm_registries());
        let script = script.envs(QUICK_INSTALLS);
        let script = trusting(&sandbox, script).await?;
        let (exit, said) =
            sandbox.run(&script, LOG_BYTES, PATIENCE).await.with_context(|| format!("`{key}` failed"))?;
        let has_succeeded = exit.success();
        let exit = downloads.scrub(&errors::explain(&exit));
        let saved = if has_succeeded {
            refuse_logins(&sandbox, &downloads, key).await?;
            sandbox.save(saved_as, &about).await
        } else if let (NO_NODE, Some(node)) = (&said[..], &self.environment.node) {
            let fix = "let the npm registry offer it, or name another as `repo.toolchain.node`";
            Err(blame(Fault::Input, format!("the task needs Node {node}; {fix}. Fetching it {exit}")))
        } else if said == COMMAND_FAILED {
            Err(blame(Fault::Input, format!("setting up the repo with `{key}` {exit}")))
        } else {
            Err(blame(Fault::Input, format!("copying the repo, which is no part of `{key}`, {exit}")))
        };
        self.environment.discard(sandbox);
        saved
    }
}

/// An install fetches a Node, installs the repo's dependencies, or does both.
pub fn install_script(dependencies: Option<&Dependencies>, node: Option<&str>) -> String {
    let parts =
        [Some(BUILDING_SCRIPT), node.and(Some(FETCH_NODE_SCRIPT)), dependencies.and(Some(INSTALL_SCRIPT))];
    parts.into_iter().flatten().collect()
}

/// Has a command's downloads trust the authorities that this machine does.
pub async fn trusting(sandbox: &Sandbox, command: Command) -> Result<Command> {
    sandbox.text(&Command::script(r#"cat >"$1""#).args([CERTIFICATES]).stdin(certificates())).await?;
    Ok(command.envs(CERTIFICATE_VARIABLES.map(|name| (name, CERTIFICATES))))
}

async fn refuse_logins(sandbox: &Sandbox, downloads: &Downloads, key: &str) -> Result<()> {
    let secrets = downloads.secrets();
    if secrets.is_empty() {
        return Ok(());
    }
    let file = sandbox.text(&Command::script(FIND_SECRET).stdin(secrets.join("\n"))).await?;
    if file.is_empty() {
        return Ok(());
    }
    let problem = format!("`{key}` left a login in {}, where an agent would find it", file.trim());
    Err(blame(Fault::Input, format!("{problem}; have it delete that file at its end")))
}

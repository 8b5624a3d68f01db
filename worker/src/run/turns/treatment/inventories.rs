//! What a CLI has with no pack installed. It is asked, since that varies with its version, the model and the
//! kind of credential.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use flow_bench_agents::cli::registry::cli;
use flow_bench_agents::cli::stream::{Inventory, TurnOutput};
use flow_bench_base::digest::Digest;
use tokio::sync::Mutex;

use super::instructions::RepoExtensions;
use crate::agent::{Setting, agent};
use crate::environment::ReadyEnvironment;
use crate::run::turns::output::OutputReader;
use crate::sandbox::{Command, Sandbox};

#[derive(Default)]
pub struct Inventories {
    /// By the platform and the command that found it out.
    own: Mutex<HashMap<Digest, Arc<Inventory>>>,
    /// By the environment and that command.
    in_repos: Mutex<HashMap<Digest, Arc<RepoExtensions>>>,
}

impl Inventories {
    pub async fn own(&self, setting: Setting<'_>, environment: &ReadyEnvironment) -> Result<Arc<Inventory>> {
        let Some(command) = agent(setting.config.agent).inventory_command(setting) else {
            return Ok(Arc::default());
        };
        let key = Digest::of_json(&(&environment.platform, &command));
        let mut known = self.own.lock().await;
        if let Some(inventory) = known.get(&key) {
            return Ok(inventory.clone());
        }
        let output = ask(environment.empty().await?, &command, setting, environment).await?;
        let inventory = Arc::new(output.inventory.context("the CLI did not list its skills")?);
        known.insert(key, inventory.clone());
        Ok(inventory)
    }

    /// In a work copy of its own, since the repo's hooks run.
    pub async fn of_repo(
        &self,
        own: &Inventory,
        setting: Setting<'_>,
        environment: &ReadyEnvironment,
    ) -> Result<Arc<RepoExtensions>> {
        let Some(command) = agent(setting.config.agent).inventory_command(setting) else {
            return Ok(Arc::default());
        };
        let key = Digest::of_json(&(&environment.digest, &command));
        if let Some(extensions) = self.in_repos.lock().await.get(&key) {
            return Ok(extensions.clone());
        }
        let output = ask(environment.work_copy().await?, &command, setting, environment).await?;
        let found =
            output.inventory.context("with the repo's own settings, the CLI did not list its skills")?;
        let beyond = |found: &BTreeSet<String>, own| found.difference(own).cloned().collect();
        let inventory = Inventory {
            skills: beyond(&found.skills, &own.skills),
            commands: beyond(&found.commands, &own.commands),
            extensions: beyond(&found.extensions, &own.extensions),
            ..Inventory::default()
        };
        let extensions = Arc::new(RepoExtensions { inventory, hooks: output.hooks });
        self.in_repos.lock().await.insert(key, extensions.clone());
        Ok(extensions)
    }
}

async fn ask(
    sandbox: Sandbox,
    command: &Command,
    setting: Setting<'_>,
    environment: &ReadyEnvironment,
) -> Result<TurnOutput> {
    let stream = sandbox.text(command).await.context("the CLI does not start")?;
    environment.discard(sandbox);
    Ok(OutputReader::read_all(cli(setting.config.agent), stream.as_bytes()))
}

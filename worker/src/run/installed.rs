//! The agent's sandbox, with its config's packs in it.

use anyhow::Result;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::job::Run;
use futures::future::OptionFuture;

use super::turns::treatment::{RepoInstructions, pack_files};
use crate::agent::{Installer, LoadedPack, agent};
use crate::environment::ReadyEnvironment;
use crate::gateway::CredentialKind;
use crate::link::Link;
use crate::sandbox::Sandbox;

pub struct Installed {
    pub sandbox: Sandbox,
    pub packs: Vec<LoadedPack>,
    pub instructions: RepoInstructions,
}

pub async fn start(
    run: &Run,
    credential: CredentialKind,
    environment: &ReadyEnvironment,
    link: &Link,
) -> Result<Installed> {
    let (mut packs, mut programs) = (Vec::new(), Vec::new());
    for pack in &run.packs {
        let added_files = match &pack.added_files {
            Some(digest) => link.bundle(digest).await?,
            None => Bundle::default(),
        };
        let files = link.bundle(&pack.files).await?;
        packs.push(LoadedPack { pack: pack.clone(), files, added_files, written: Vec::new() });
        programs.push(
            OptionFuture::from(pack.programs.as_ref().map(|digest| link.blob(digest))).await.transpose()?,
        );
    }
    let agent = agent(run.config.agent);
    let sandbox = environment.work_copy().await?;
    let mut instructions = RepoInstructions::arrange(&sandbox, run.config.repo_instructions).await?;
    if instructions.has_extensions() {
        instructions.hook_events = agent.wiring(&sandbox).await?.hooks.into_keys().collect();
    }
    let installer = Installer { agent, config: &run.config, credential, sandbox: &sandbox };
    let packs = installer.install(packs, programs).await?;
    if !packs.is_empty() {
        pack_files::remember(&sandbox, &packs).await?;
    }
    Ok(Installed { sandbox, packs, instructions })
}

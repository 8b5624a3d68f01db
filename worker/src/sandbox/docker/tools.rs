//! Installs the sandbox's tools in a container, and saves that as an image. Unlike a build, this can be given a
//! registry's login and not keep it.

use std::time::Duration;

use anyhow::{Result, ensure};
use bollard::exec::StartExecResults;
use bollard::models::{ContainerConfig, ContainerCreateBody, ExecConfig, HostConfig};
use bollard::query_parameters::CreateContainerOptions;
use futures::StreamExt;

use super::dockerfile::CERTIFICATES;
use super::engine::Engine;
use crate::network::Downloads;
use crate::sandbox::layout::TOOLS;
use crate::sandbox::toolchain::Toolchain;

/// The container ends by itself after this long, should the worker die.
const LIFETIME_S: &str = "3600";

/// `installer` is an image with Node and the script.
pub async fn install(
    engine: &Engine,
    installer: &str,
    toolchain: &Toolchain,
    network: Option<String>,
    saved_as: &str,
) -> Result<()> {
    let client = &engine.client;
    let idle = ContainerCreateBody {
        image: Some(installer.into()),
        entrypoint: Some(vec!["sleep".into()]),
        cmd: Some(vec![LIFETIME_S.into()]),
        host_config: Some(HostConfig {
            network_mode: network,
            auto_remove: Some(true),
            ..Default::default()
        }),
        ..Default::default()
    };
    let options = CreateContainerOptions { platform: engine.platform(), ..Default::default() };
    let id = client.create_container(Some(options), idle).await?.id;
    let installed = async {
        client.start_container(&id, None).await?;
        run_the_script(client, &id, toolchain).await?;
        engine.commit(&id, saved_as, ContainerConfig::default()).await
    };
    let installed = installed.await;
    engine.remove(&id).await;
    installed
}

/// The variables of an exec, unlike a container's, are no part of the image.
async fn run_the_script(client: &bollard::Docker, container: &str, toolchain: &Toolchain) -> Result<()> {
    let downloads = Downloads::for_sandboxes();
    let variables = downloads.with_logins().chain([("NODE_EXTRA_CA_CERTS", CERTIFICATES)]);
    let script = ExecConfig {
        cmd: Some(
            ["bash", "/install-tools.sh", TOOLS]
                .map(String::from)
                .into_iter()
                .chain(toolchain.agent_names())
                .collect(),
        ),
        env: Some(variables.map(|(name, value)| format!("{name}={value}")).collect()),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..Default::default()
    };
    let exec = client.create_exec(container, script).await?.id;
    let mut said = String::new();
    if let StartExecResults::Attached { mut output, .. } = client.start_exec(&exec, None).await? {
        while let Some(frame) = output.next().await {
            said += &frame?.to_string();
        }
    }
    ensure!(exit_code(client, &exec).await? == Some(0), "{}", downloads.scrub(said.trim()));
    Ok(())
}

/// An exec's output may end a moment before the engine knows how it did.
pub async fn exit_code(client: &bollard::Docker, exec: &str) -> Result<Option<i64>> {
    loop {
        let state = client.inspect_exec(exec).await?;
        if state.running != Some(true) {
            return Ok(state.exit_code);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

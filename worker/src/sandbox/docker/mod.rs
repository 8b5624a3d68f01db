//! Sandboxes as containers. Nothing here needs a path in common with the engine.

mod build_context;
mod dockerfile;
mod endpoint;
mod images;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, ListContainersOptions, RemoveContainerOptions,
};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use futures::{StreamExt, TryStreamExt, future};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio_util::io::StreamReader;

use self::endpoint::EngineAddress;
use self::images::{Images, environment_image, setup_network, tools_image};
use self::tools::exit_code;
use crate::sandbox::backend::{Backend, Container, Launched, Purpose, Saved, Spec};
use crate::sandbox::layout::{SUPERVISOR, USER_ID, WRITABLE};
use crate::sandbox::toolchain::Toolchain;

const LABEL: &str = "flow-bench.job";
const FIRST_ANSWER: Duration = Duration::from_secs(10);
/// A container is started at once; one that is still only created after this long never will be.
const NEVER_STARTED_S: i64 = 20;

pub struct Docker {
    client: bollard::Docker,
    description: String,
    memory_mb: u32,
}

struct Running {
    client: bollard::Docker,
    id: String,
    stderr: Arc<Mutex<String>>,
}

impl Docker {
    pub async fn connect() -> Result<Self> {
        let endpoint = EngineAddress::find(|name| std::env::var(name).ok())?;
        let greet = async {
            let client = endpoint.client()?.negotiate_version().await?;
            let about = client.version().await?;
            let is_podman = about.components.iter().flatten().any(|part| part.name.contains("Podman"));
            ensure!(!is_podman, "that is Podman, which cannot give a tmpfs to a user in Docker's way");
            let version = about.version.unwrap_or_default();
            let bytes = client.info().await?.mem_total.context("it does not say how much memory it has")?;
            let description = format!("Docker Engine {version} at {}", endpoint.host);
            anyhow::Ok(Self { client, description, memory_mb: (bytes >> 20).try_into()? })
        };
        tokio::time::timeout(FIRST_ANSWER, greet).await.unwrap_or_else(|late| Err(late.into())).map_err(
            |error| {
                let cause = error.root_cause().to_string();
                let fix = if cause.contains("ermission denied") {
                    "add yourself to the `docker` group"
                } else {
                    "start Docker, or point DOCKER_HOST at an engine"
                };
                anyhow!("no Docker engine answers at {} ({cause}); {fix}", endpoint.host)
            },
        )
    }
}

#[async_trait]
impl Backend for Docker {
    fn name(&self) -> &'static str {
        "docker"
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn memory_mb(&self) -> u32 {
        self.memory_mb
    }

    fn uses_images(&self) -> bool {
        true
    }

    async fn provide(&self, toolchain: &Toolchain) -> Result<Vec<String>> {
        Images(&self.client).build_tools(toolchain).await?;
        Ok(Vec::new())
    }

    async fn has_environment(&self, environment: &Digest) -> Result<bool> {
        Images(&self.client).has(&environment_image(environment)).await
    }

    async fn saved(&self, with_sizes: bool) -> Result<Vec<Saved>> {
        Images(&self.client).saved(with_sizes).await
    }

    async fn delete(&self, saved: &Saved) -> Result<bool> {
        Images(&self.client).delete(&saved.id).await
    }

    async fn launch(&self, spec: &Spec<'_>) -> Result<Launched> {
        let name = format!("flow-bench-{}", uuid::Uuid::new_v4().simple());
        let options = CreateContainerOptions { name: Some(name), ..Default::default() };
        let id = self.client.create_container(Some(options), container(spec)).await?.id;
        let running = Running { client: self.client.clone(), id, stderr: Arc::default() };
        let attach = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let start = async {
            let attached = self.client.attach_container(&running.id, Some(attach)).await?;
            self.client.start_container(&running.id, None).await?;
            if let Purpose::Verify { hidden, .. } = spec.purpose {
                running.fill_hidden(hidden).await?;
            }
            anyhow::Ok(attached)
        };
        let attached = match start.await {
            Ok(attached) => attached,
            Err(error) => {
                Box::new(running).remove().await;
                return Err(error);
            }
        };
        let stderr = running.stderr.clone();
        let stdout = attached.output.map_err(std::io::Error::other).try_filter_map(move |frame| {
            future::ready(match frame {
                LogOutput::StdOut { message } => Ok(Some(message)),
                LogOutput::StdErr { message } => {
                    *stderr.lock() = String::from_utf8_lossy(&message).into();
                    Ok(None)
                }
                _ => Err(std::io::Error::other("the engine cut a frame short")),
            })
        });
        Ok(Launched {
            stdin: Box::new(attached.input),
            stdout: Box::new(StreamReader::new(stdout)),
            container: Box::new(running),
        })
    }

    /// A running container ends by itself when its worker's connection drops, and the engine removes it.
    async fn sweep(&self) {
        let filters =
            HashMap::from([("label".into(), vec![LABEL.into()]), ("status".into(), vec!["created".into()])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let before = jiff::Timestamp::now().as_second() - NEVER_STARTED_S;
        for found in self.client.list_containers(Some(options)).await.unwrap_or_default() {
            let is_old = found.created.is_some_and(|created| created < before);
            if is_old && let Some(id) = found.id {
                // Without force, so that it fails if the container has started after all.
                let _ = self.client.remove_container(&id, None).await;
            }
        }
    }
}

impl Running {
    /// `/hidden` belongs to root and the sandbox's user has no way to become root, so it is read-only.
    async fn fill_hidden(&self, hidden: &Bundle) -> Result<()> {
        let untar = ExecConfig {
            cmd: Some(["tar", "-x", "-C", "/hidden"].map(Into::into).into()),
            user: Some("0:0".into()),
            attach_stdin: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let exec = self.client.create_exec(&self.id, untar).await?.id;
        if let StartExecResults::Attached { mut input, output } = self.client.start_exec(&exec, None).await? {
            let send = async {
                input.write_all(&hidden.to_tar()).await?;
                input.shutdown().await
            };
            // tar may stop reading at the archive's end; its exit code tells how it went.
            let _ = tokio::join!(send, output.count());
        }
        ensure!(exit_code(&self.client, &exec).await? == Some(0), "could not fill /hidden");
        Ok(())
    }
}

#[async_trait]
impl Container for Running {
    async fn save(&self, environment: &Digest, about: &str) -> Result<()> {
        Images(&self.client).save(&self.id, environment, about).await
    }

    async fn remove(self: Box<Self>) -> String {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        // The call fails when the engine is already removing the container.
        let _ = self.client.remove_container(&self.id, Some(options)).await;
        self.stderr.lock().trim().into()
    }
}

fn container(spec: &Spec<'_>) -> ContainerCreateBody {
    let is_set_up = matches!(spec.purpose, Purpose::SetUp);
    let size = spec.resources.disk_mb;
    let own = format!("rw,exec,nosuid,nodev,size={size}m,uid={USER_ID},gid={USER_ID}");
    let mut tmpfs: HashMap<String, String> = WRITABLE.map(|folder| (folder.into(), own.clone())).into();
    if matches!(spec.purpose, Purpose::Verify { .. }) {
        tmpfs.insert("/hidden".into(), format!("rw,exec,nosuid,nodev,size={size}m,mode=755"));
    }
    let memory = i64::from(spec.resources.memory_mb) << 20;
    ContainerCreateBody {
        image: Some(
            spec.purpose
                .environment()
                .or(spec.install)
                .map_or_else(|| tools_image(spec.toolchain), environment_image),
        ),
        entrypoint: Some(vec![SUPERVISOR.into()]),
        cmd: Some(Vec::new()),
        user: Some(format!("{USER_ID}:{USER_ID}")),
        working_dir: Some("/".into()),
        labels: Some(HashMap::from([(LABEL.into(), spec.job.into())])),
        attach_stdin: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        hostname: if is_set_up { None } else { Some("sandbox".into()) },
        host_config: Some(HostConfig {
            network_mode: if is_set_up { setup_network() } else { Some("none".into()) },
            readonly_rootfs: Some(!is_set_up),
            tmpfs: Some(tmpfs),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            memory: Some(memory),
            memory_swap: Some(memory),
            pids_limit: Some(spec.resources.processes.into()),
            init: Some(true),
            auto_remove: Some(true),
            // Or the engine would write all of the tunnel's traffic to its disk.
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

//! Sandboxes as containers of Docker or Podman. Nothing here needs a path in common with the engine.

mod bases;
mod build_context;
mod builder;
mod container;
mod dockerfile;
mod endpoint;
mod engine;
mod images;
mod program;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions, ListContainersOptions};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use futures::{StreamExt, TryStreamExt, future};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio_util::io::StreamReader;

use self::container::LABEL;
use self::engine::Engine;
use self::images::{Images, environment_image};
use self::tools::exit_code;
use crate::sandbox::backend::{Backend, Container, Launched, Purpose, Saved, Spec};
use crate::sandbox::toolchain::Toolchain;

/// A container is started at once; one that is still only created after this long never will be.
const NEVER_STARTED_S: i64 = 20;

pub struct Docker {
    engine: Arc<Engine>,
}

struct Running {
    engine: Arc<Engine>,
    id: String,
    stderr: Arc<Mutex<String>>,
}

impl Docker {
    pub async fn connect() -> Result<Self> {
        Ok(Self { engine: Arc::new(Engine::connect().await?) })
    }
}

#[async_trait]
impl Backend for Docker {
    fn name(&self) -> &'static str {
        "docker"
    }

    fn describe(&self) -> String {
        let name = if self.engine.is_podman { "Podman" } else { "Docker Engine" };
        format!("{name} {} at {}", self.engine.version, self.engine.address.host)
    }

    fn architecture(&self) -> String {
        let Engine { architecture, native, .. } = &*self.engine;
        if self.engine.is_emulating() {
            format!("{architecture} emulated on {native}")
        } else {
            architecture.clone()
        }
    }

    fn memory_mb(&self) -> u32 {
        self.engine.memory_mb
    }

    fn uses_images(&self) -> bool {
        true
    }

    async fn provide(&self, toolchain: &Toolchain) -> Result<Vec<String>> {
        Images(&self.engine).build_tools(toolchain).await?;
        Ok(vec![self.engine.platform()])
    }

    async fn has_environment(&self, environment: &Digest) -> Result<bool> {
        Images(&self.engine).has(&environment_image(environment)).await
    }

    async fn saved(&self, with_sizes: bool) -> Result<Vec<Saved>> {
        Images(&self.engine).saved(with_sizes).await
    }

    async fn delete(&self, saved: &Saved) -> Result<bool> {
        Images(&self.engine).delete(&saved.id).await
    }

    async fn launch(&self, spec: &Spec<'_>) -> Result<Launched> {
        let name = format!("flow-bench-{}", uuid::Uuid::new_v4().simple());
        let options = CreateContainerOptions { name: Some(name), platform: self.engine.platform() };
        let id = self
            .engine
            .client
            .create_container(Some(options), container::request(&self.engine, spec))
            .await?
            .id;
        let running = Running { engine: self.engine.clone(), id, stderr: Arc::default() };
        let attach = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let start = async {
            let attached = self.engine.client.attach_container(&running.id, Some(attach)).await?;
            self.engine.client.start_container(&running.id, None).await?;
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
            check: Some(container::check_of_limits(spec.resources)),
        })
    }

    /// A running container ends by itself when its worker's connection drops, and the engine removes it.
    async fn sweep(&self) {
        let filters =
            HashMap::from([("label".into(), vec![LABEL.into()]), ("status".into(), vec!["created".into()])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let waiting = self.engine.client.list_containers(Some(options)).await.unwrap_or_default();
        if waiting.is_empty() {
            return;
        }
        // By the engine's own clock, since that of a VM drifts while its laptop sleeps.
        let clock = self.engine.client.info().await.ok().and_then(|info| info.system_time);
        let Some(now) = clock.and_then(|time| time.parse::<Timestamp>().ok()) else { return };
        let before = now.as_second() - NEVER_STARTED_S;
        for found in waiting {
            let is_old = found.created.is_some_and(|created| created < before);
            if is_old && let Some(id) = found.id {
                // Without force, so that it fails if the container has started after all.
                let _ = self.engine.client.remove_container(&id, None).await;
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
        let exec = self.engine.client.create_exec(&self.id, untar).await?.id;
        if let StartExecResults::Attached { mut input, output } =
            self.engine.client.start_exec(&exec, None).await?
        {
            let send = async {
                input.write_all(&hidden.to_tar()).await?;
                input.shutdown().await
            };
            // tar may stop reading at the archive's end; its exit code tells how it went.
            let _ = tokio::join!(send, output.count());
        }
        ensure!(exit_code(&self.engine.client, &exec).await? == Some(0), "could not fill /hidden");
        Ok(())
    }
}

#[async_trait]
impl Container for Running {
    async fn save(&self, environment: &Digest, about: &str) -> Result<()> {
        Images(&self.engine).save(&self.id, environment, about).await
    }

    async fn remove(self: Box<Self>) -> String {
        self.engine.remove(&self.id).await;
        self.stderr.lock().trim().into()
    }
}

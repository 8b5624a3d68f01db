//! Sealed places to run commands. Both kinds have the same layout:
//!
//! | Path | Holds |
//! |---|---|
//! | `/opt/flow-bench` | Node, pnpm, the agent CLIs and the supervisor; read-only |
//! | `/env` | the suite's repo and home folder as its set-up left them; read-only |
//! | `/repo`, `/home/agent`, `/tmp` | the run's own, in memory |
//! | `/harness` | the harness's scratch space |
//! | `/hidden` | in a verifier, the hidden tests; read-only |

mod bubblewrap;
mod command;
mod docker;
mod docker_endpoint;
mod scratch;
mod session;
mod toolchain;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::Resources;
use tokio::io::{AsyncRead, AsyncWrite};

pub use command::{Command, Exit};
pub use session::{MODEL_URL, Process, Sandbox};
pub use toolchain::{TOOLS, Toolchain};

pub const HOME: &str = "/home/agent";
pub const REPO: &str = "/repo";
/// The folders that a sandbox can write to.
const WRITABLE: [&str; 4] = [REPO, HOME, "/tmp", "/harness"];
const USER_ID: u32 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SandboxChoice {
    #[default]
    Auto,
    Docker,
    Bubblewrap,
}

#[derive(Clone, Debug, Default)]
pub struct SandboxSettings {
    pub choice: SandboxChoice,
    /// Where bubblewrap's tools and environments are kept.
    pub cache: PathBuf,
    /// Host paths that must not show even if they lie in a system folder, such as the suite.
    pub conceal: Vec<PathBuf>,
}

pub struct Spec<'a> {
    pub toolchain: &'a Toolchain,
    pub purpose: Purpose<'a>,
    pub resources: Resources,
    /// The job's name, for whoever lists containers.
    pub job: &'a str,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Has the network and an empty, writable `/env`.
    SetUp,
    /// Has the tools and nothing else.
    Empty,
    Work {
        environment: &'a Digest,
    },
    Verify {
        environment: &'a Digest,
        hidden: &'a Bundle,
    },
}

impl Purpose<'_> {
    fn environment(&self) -> Option<&Digest> {
        match self {
            Self::Work { environment } | Self::Verify { environment, .. } => Some(environment),
            Self::SetUp | Self::Empty => None,
        }
    }
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// `docker` or `bwrap`.
    fn name(&self) -> &'static str;

    /// Its version and where it is, for `doctor`.
    fn describe(&self) -> String;

    /// Whether it can build on a suite's own image.
    fn uses_images(&self) -> bool;

    /// Installs the tools unless they are there.
    async fn provide(&self, toolchain: &Toolchain) -> Result<()>;

    async fn has_environment(&self, environment: &Digest) -> Result<bool>;

    async fn launch(&self, spec: &Spec<'_>) -> Result<Launched>;

    /// Removes what a killed worker left behind.
    async fn sweep(&self);
}

/// A sandbox whose supervisor is starting.
pub struct Launched {
    stdin: Box<dyn AsyncWrite + Send + Unpin>,
    stdout: Box<dyn AsyncRead + Send + Unpin>,
    container: Box<dyn Container>,
}

#[async_trait]
trait Container: Send + Sync {
    /// Keeps a set-up sandbox's `/env` under this name.
    async fn save(&self, environment: &Digest) -> Result<()>;

    /// Ends every process and returns whatever the sandbox itself complained of.
    async fn remove(self: Box<Self>) -> String;
}

/// The error says what is missing and how to get it.
pub async fn connect(settings: &SandboxSettings) -> Result<Arc<dyn Backend>> {
    let docker = async || docker::Docker::connect().await.map(|engine| Arc::new(engine) as Arc<dyn Backend>);
    let bubblewrap = async || {
        bubblewrap::Bubblewrap::find(settings).await.map(|found| Arc::new(found) as Arc<dyn Backend>)
    };
    match settings.choice {
        SandboxChoice::Docker => docker().await,
        SandboxChoice::Bubblewrap => bubblewrap().await,
        SandboxChoice::Auto => match docker().await {
            Ok(engine) => Ok(engine),
            Err(no_engine) => bubblewrap().await.map_err(|no_bubblewrap| {
                anyhow!("there is no sandbox to run agents in\n- {no_engine:#}\n- {no_bubblewrap:#}")
            }),
        },
    }
}

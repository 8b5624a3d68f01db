//! What each kind of sandbox must provide.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::environment::Resources;
use jiff::Timestamp;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};

use super::command::Command;
use super::toolchain::Toolchain;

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
    /// The saved install that it has under `/env/install`.
    pub install: Option<&'a Digest>,
    pub resources: Resources,
    /// The job's name, for whoever lists containers.
    pub job: &'a str,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Has the network and a writable `/env`.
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
    pub(super) fn environment(&self) -> Option<&Digest> {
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

    /// The backend's version and where it is, for `doctor`.
    fn describe(&self) -> String;

    /// Of its sandboxes: `amd64`, `arm64`, or one of them emulated on the other.
    fn architecture(&self) -> String;

    /// Of the machine that its sandboxes run on, which for Docker may be a VM.
    fn memory_mb(&self) -> u32;

    /// Whether it can build on a suite's own image.
    fn uses_images(&self) -> bool;

    /// Installs the tools unless they are there. Returns what else sets its environments apart: the versions of
    /// the tools that this machine lends, or the images' platform.
    async fn provide(&self, toolchain: &Toolchain) -> Result<Vec<String>>;

    /// False too for one that has been damaged since it was saved.
    async fn has_environment(&self, environment: &Digest) -> Result<bool>;

    /// Finding their sizes takes long, so without `with_sizes` those are 0.
    async fn saved(&self, with_sizes: bool) -> Result<Vec<Saved>>;

    /// False if a sandbox is using it.
    async fn delete(&self, saved: &Saved) -> Result<bool>;

    async fn launch(&self, spec: &Spec<'_>) -> Result<Launched>;

    /// Removes what a killed worker left behind.
    async fn sweep(&self);
}

/// An environment or an install that a backend keeps.
#[derive(Debug, Serialize)]
pub struct Saved {
    pub id: String,
    /// What it was first built for.
    pub about: String,
    pub built: Timestamp,
    /// Without what it shares with others.
    pub bytes: u64,
}

/// A sandbox whose supervisor is starting.
pub struct Launched {
    pub(super) stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub(super) stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub(super) container: Box<dyn Container>,
    pub(super) check: Option<StartCheck>,
}

/// A command that must succeed in a new sandbox before anything else runs there.
pub(super) struct StartCheck {
    pub command: Command,
    /// What its failure means.
    pub problem: String,
}

#[async_trait]
pub(super) trait Container: Send + Sync {
    /// Keeps a set-up sandbox's `/env` under this name.
    async fn save(&self, environment: &Digest, about: &str) -> Result<()>;

    /// Ends every process and returns whatever the sandbox itself complained of.
    async fn remove(self: Box<Self>) -> String;
}

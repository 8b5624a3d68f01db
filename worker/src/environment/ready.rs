//! An environment that is ready, as one job sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::environment::{Platform, Resources, Versions};
use tokio_util::task::TaskTracker;

use crate::sandbox::{Backend, Command, Purpose, Sandbox, Spec, TOOLS, Toolchain, number_in};

const WORK_COPY_SCRIPT: &str = include_str!("../../scripts/work-copy.sh");

pub struct ReadyEnvironment {
    pub platform: Platform,
    pub languages: Versions,
    pub digest: Digest,
    /// Of its tools, with the toolchains that were lent.
    pub(super) tools: Digest,
    /// The Node that its install fetches, where the sandbox's own will not do.
    pub(super) node: Option<String>,
    pub(super) install: Option<Digest>,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) toolchain: Toolchain,
    pub(super) resources: Resources,
    pub(super) job: String,
    pub(super) removals: TaskTracker,
}

impl ReadyEnvironment {
    /// A sandbox with the tools and nothing else.
    pub async fn empty(&self) -> Result<Sandbox> {
        self.start(Purpose::Empty, None).await
    }

    /// A sandbox with a fresh work copy.
    pub async fn work_copy(&self) -> Result<Sandbox> {
        let sandbox = self.without_a_work_copy().await?;
        make_work_copy(&sandbox).await?;
        Ok(sandbox)
    }

    /// A sandbox with the hidden tests. It has no work copy yet, so that it can wait in little memory.
    pub async fn verifier(&self, hidden: &Bundle) -> Result<Sandbox> {
        self.start(Purpose::Verify { environment: &self.digest, hidden }, self.install.as_ref()).await
    }

    /// Removes a sandbox in the background, since an engine takes a third of a second over it.
    pub fn discard(&self, sandbox: Sandbox) {
        self.removals.spawn(sandbox.remove());
    }

    pub(super) async fn without_a_work_copy(&self) -> Result<Sandbox> {
        self.start(Purpose::Work { environment: &self.digest }, self.install.as_ref()).await
    }

    pub(super) async fn start(&self, purpose: Purpose<'_>, install: Option<&Digest>) -> Result<Sandbox> {
        let spec =
            Spec { toolchain: &self.toolchain, purpose, install, resources: self.resources, job: &self.job };
        Sandbox::start(&*self.backend, &spec).await
    }

    pub(super) async fn versions(&self) -> Result<BTreeMap<String, String>> {
        let sandbox = self.empty().await?;
        let mut versions = BTreeMap::new();
        for tool in self.toolchain.agent_names().into_iter().chain(["node".into()]) {
            let said = sandbox.text(&Command::new([format!("{TOOLS}/bin/{tool}"), "--version".into()])).await;
            let said = said.with_context(|| format!("{tool} does not run in the sandbox"))?;
            versions.insert(tool, number_in(&said).unwrap_or(said.trim()).into());
        }
        self.discard(sandbox);
        Ok(versions)
    }
}

pub async fn make_work_copy(sandbox: &Sandbox) -> Result<()> {
    let copied = sandbox.text(&Command::script(WORK_COPY_SCRIPT)).await;
    copied.map(drop).context("could not make the work copy")
}

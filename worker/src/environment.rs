//! Builds a suite's environment once, and starts sandboxes from it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{BaseImage, Environment, Fault, Platform, Resources};
use flow_bench_protocol::limits::LOG_BYTES;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

use crate::failure::blame;
use crate::link::Link;
use crate::sandbox::{Backend, Command, Purpose, Sandbox, Spec, TOOLS, Toolchain};

const SET_UP: &str = include_str!("../scripts/set-up.sh");
/// What that script prints when the failure is that of the suite's own command.
const SETUP_FAILED: &[u8] = b"setup failed\n";
const SET_UP_PATIENCE: Duration = Duration::from_secs(3600);
const CERTIFICATES: &str = "/harness/ca.pem";

pub struct Environments {
    backend: Arc<dyn Backend>,
    /// Held during a build, so that slots that want the same environment wait for one of them.
    ready: Mutex<HashMap<Digest, Platform>>,
    removals: TaskTracker,
}

/// An environment that is ready, as one job sees it.
pub struct ReadyEnvironment {
    pub platform: Platform,
    backend: Arc<dyn Backend>,
    toolchain: Toolchain,
    environment: Digest,
    resources: Resources,
    job: String,
    removals: TaskTracker,
}

impl Environments {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let removals = TaskTracker::new();
        // Closed so that `wait` can return; a closed tracker still takes tasks.
        removals.close();
        Self { backend, ready: Mutex::default(), removals }
    }

    /// Waits until every discarded sandbox is gone.
    pub async fn settle(&self) {
        self.removals.wait().await;
    }

    pub async fn prepare(&self, wanted: &Environment, job: &str, link: &Link) -> Result<ReadyEnvironment> {
        let base = match wanted.base.clone() {
            _ if !self.backend.uses_images() => None,
            Some(BaseImage::Dockerfile(context)) => {
                Some((BaseImage::Dockerfile(context.clone()), link.bundle(&context).await?))
            }
            base => base.map(|image| (image, Bundle::default())),
        };
        let toolchain = Toolchain { agents: wanted.agents.clone(), base };
        let image = toolchain.digest();
        let mut ready_environment = ReadyEnvironment {
            environment: Digest::of_json(&(&image, &wanted.upstream, &wanted.setup, SET_UP)),
            platform: Platform { sandbox: self.backend.name().into(), image, versions: BTreeMap::new() },
            backend: self.backend.clone(),
            toolchain,
            resources: wanted.resources,
            job: job.into(),
            removals: self.removals.clone(),
        };
        let mut ready = self.ready.lock().await;
        if wanted.base.is_some()
            && !self.backend.uses_images()
            && !ready.contains_key(&ready_environment.environment)
        {
            tracing::warn!(
                "the suite's image is for Docker; this sandbox has this machine's programs instead"
            );
        }
        self.backend
            .provide(&ready_environment.toolchain)
            .await
            .map_err(|error| blame(Fault::Input, format!("{error:#}")))?;
        if !self.backend.has_environment(&ready_environment.environment).await? {
            ready_environment.build(wanted, link).await?;
        }
        match ready.get(&ready_environment.environment) {
            Some(known) => ready_environment.platform = known.clone(),
            None => {
                ready_environment.platform.versions = ready_environment.versions().await?;
                ready.insert(ready_environment.environment.clone(), ready_environment.platform.clone());
            }
        }
        Ok(ready_environment)
    }
}

impl ReadyEnvironment {
    /// A sandbox with the tools and nothing else.
    pub async fn empty(&self) -> Result<Sandbox> {
        self.start(Purpose::Empty).await
    }

    /// A sandbox with a fresh work copy.
    pub async fn work_copy(&self) -> Result<Sandbox> {
        let sandbox = self.start(Purpose::Work { environment: &self.environment }).await?;
        make_work_copy(&sandbox).await?;
        Ok(sandbox)
    }

    /// A sandbox with the hidden tests. It has no work copy yet, so that it can wait in little memory.
    pub async fn verifier(&self, hidden: &Bundle) -> Result<Sandbox> {
        self.start(Purpose::Verify { environment: &self.environment, hidden }).await
    }

    /// Removes a sandbox in the background, since an engine takes a third of a second over it.
    pub fn discard(&self, sandbox: Sandbox) {
        self.removals.spawn(sandbox.remove());
    }

    async fn start(&self, purpose: Purpose<'_>) -> Result<Sandbox> {
        let spec = Spec { toolchain: &self.toolchain, purpose, resources: self.resources, job: &self.job };
        Sandbox::start(&*self.backend, &spec).await
    }

    async fn build(&self, wanted: &Environment, link: &Link) -> Result<()> {
        tracing::info!("setting up the suite's repo; this happens once");
        link.doing("setting up");
        let setup = wanted.setup.as_deref().unwrap_or_default();
        let mut command = Command::script(SET_UP).args([setup]).stdin(link.blob(&wanted.upstream).await?);
        command = command.envs(Toolchain::network_variables());
        let sandbox = self.start(Purpose::SetUp).await?;
        if let Some(certificates) = Toolchain::certificates() {
            sandbox.text(&Command::script(r#"cat >"$1""#).args([CERTIFICATES]).stdin(certificates)).await?;
            let readers =
                ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"];
            command = command.envs(readers.map(|name| (name, CERTIFICATES)));
        }
        let (exit, said) =
            sandbox.run(&command, LOG_BYTES, SET_UP_PATIENCE).await.context("`repo.setup` failed")?;
        let saved = if exit.success() {
            sandbox.save(&self.environment).await
        } else if said == SETUP_FAILED {
            Err(blame(Fault::Input, format!("setting up the repo with `repo.setup` {exit}")))
        } else {
            Err(blame(Fault::Input, format!("copying the repo, which is no part of `repo.setup`, {exit}")))
        };
        self.discard(sandbox);
        saved
    }

    async fn versions(&self) -> Result<BTreeMap<String, String>> {
        let sandbox = self.empty().await?;
        let mut versions = BTreeMap::new();
        for tool in self.toolchain.agent_names().into_iter().chain(["node".into()]) {
            let said = sandbox.text(&Command::new([format!("{TOOLS}/bin/{tool}"), "--version".into()])).await;
            let said = said.with_context(|| format!("{tool} does not run in the sandbox"))?;
            let mut words = said.split_whitespace().map(|word| word.trim_start_matches('v'));
            let number = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
            versions.insert(tool, number.unwrap_or(said.trim()).into());
        }
        self.discard(sandbox);
        Ok(versions)
    }
}

pub async fn make_work_copy(sandbox: &Sandbox) -> Result<()> {
    let copy = Command::script("cp -a /env/repo/. /repo && cp -a /env/home/. ~");
    let copied = sandbox.text(&copy).await;
    copied.map(drop).context("could not make the work copy")
}

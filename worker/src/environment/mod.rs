//! Builds each task's environment when a job first needs it, and starts sandboxes from it.

mod build;
mod errors;
mod languages;
mod objects;
mod programs;
mod ready;
mod registry_relay;
mod shared_downloads;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Instant;

use anyhow::{Context, Result};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::{Fault, Job};
use flow_bench_protocol::stored::environment::{BaseImage, Environment, Language, Platform, Versions};
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

use crate::failure::{blame, fault_of};
use crate::link::Link;
use crate::sandbox::{Backend, Need, Toolchain};
use build::{Builder, OWN_PACKAGES_SCRIPT, SET_UP_SCRIPT, install_script};
use objects::ObjectStores;
pub use programs::set_up_pack;
pub use ready::{ReadyEnvironment, make_work_copy};

pub struct Environments {
    backend: Arc<dyn Backend>,
    locks: PathBuf,
    objects: ObjectStores,
    /// Of the tools, by their digest.
    versions: Mutex<HashMap<Digest, BTreeMap<String, String>>>,
    /// The toolchains in each environment that has been looked into, and in each set of tools.
    surveys: Mutex<HashMap<(Digest, Vec<Language>), Versions>>,
    /// When and why each build last failed.
    failures: Mutex<HashMap<Digest, (Instant, String)>>,
    removals: TaskTracker,
}

/// How far an environment is built.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Tools,
    Built,
}

impl Environments {
    pub fn new(backend: Arc<dyn Backend>, cache: PathBuf) -> Self {
        let removals = TaskTracker::new();
        // Closed so that `wait` can return; a closed tracker still takes tasks.
        removals.close();
        Self {
            backend,
            locks: cache.join("locks"),
            objects: ObjectStores::new(cache.join("objects")),
            versions: Mutex::default(),
            surveys: Mutex::default(),
            failures: Mutex::default(),
            removals,
        }
    }

    /// Waits until every discarded sandbox is gone.
    pub async fn settle(&self) {
        self.objects.clear().await;
        self.removals.wait().await;
    }

    /// Removes what a killed worker left behind.
    pub async fn sweep(&self) {
        self.objects.sweep();
        self.backend.sweep().await;
    }

    pub async fn prepare(&self, job: &Job, link: &Link) -> Result<ReadyEnvironment> {
        let mut ready = self.name(job, link).await?;
        let (wanted, uses_images) = (&job.environment, self.backend.uses_images());
        let needed: Vec<Language> = wanted.needs().map(|(language, _)| language).collect();
        // Some worker has had the toolchain that a batch has locked, so the job passes to another.
        let fault = if job.toolchain.is_empty() { Fault::Input } else { Fault::Refused };
        if let Err(error) = self.build(&ready, job, link).await {
            // A set-up may bring a toolchain of its own, so one that does not fit is blamed only now.
            let lent = Vec::from_iter(needed.into_iter().filter(|language| *language != Language::Node));
            let Ok(found) = self.survey(&ready, lent, Stage::Tools).await else { return Err(error) };
            let misfit = languages::misfit(wanted, &found, uses_images);
            return Err(match misfit.or_else(|| languages::lack(wanted, &found, uses_images)) {
                Some(cause) if fault_of(&error) == Fault::Input => {
                    blame(fault, format!("{cause}\n{error:#}"))
                }
                _ => error,
            });
        }
        ready.languages = self.survey(&ready, needed, Stage::Built).await?;
        if let Some(misfit) = languages::misfit(wanted, &ready.languages, uses_images) {
            return Err(blame(fault, misfit));
        }
        languages::warn_of_unmet_pins(wanted, &ready.languages, uses_images);
        ready.platform.versions = self.versions(&ready, wanted).await?;
        Ok(ready)
    }

    async fn build(&self, ready: &ReadyEnvironment, job: &Job, link: &Link) -> Result<()> {
        let builder = Builder { environment: ready, job, link };
        if let Some(digest) = &ready.install {
            self.build_once(digest, builder.install(digest, &self.locks)).await?;
        }
        self.build_once(&ready.digest, builder.set_up(&self.objects)).await
    }

    async fn survey(
        &self,
        ready: &ReadyEnvironment,
        needed: Vec<Language>,
        stage: Stage,
    ) -> Result<Versions> {
        if needed.is_empty() {
            return Ok(Versions::new());
        }
        let key = (if stage == Stage::Built { &ready.digest } else { &ready.tools }.clone(), needed);
        if let Some(known) = self.surveys.lock().await.get(&key) {
            return Ok(known.clone());
        }
        let sandbox = match stage {
            Stage::Tools => ready.empty().await?,
            Stage::Built if key.1 == [Language::Node] => ready.without_a_work_copy().await?,
            // A virtual environment and rustup's settings are in the work copy.
            Stage::Built => ready.work_copy().await?,
        };
        let has_only_its_own_image = stage == Stage::Tools && ready.toolchain.base.is_some();
        let found = languages::survey(&sandbox, &key.1, has_only_its_own_image).await?;
        ready.discard(sandbox);
        self.surveys.lock().await.insert(key, found.clone());
        Ok(found)
    }

    /// Deletes a job's environment, and then its install unless another environment rests on that.
    pub async fn delete(&self, job: &Job, link: &Link) -> Result<ReadyEnvironment> {
        let named = self.name(job, link).await?;
        for id in [Some(&named.digest), named.install.as_ref()].into_iter().flatten().map(Digest::short) {
            let saved = self.backend.saved(false).await?;
            if let Some(unwanted) = saved.iter().find(|saved| saved.id == id)
                && !saved.iter().any(|other| other.about.contains(id))
            {
                self.backend.delete(unwanted).await?;
            }
        }
        Ok(named)
    }

    /// Finds the digests of a job's environment, and builds only the tools.
    async fn name(&self, job: &Job, link: &Link) -> Result<ReadyEnvironment> {
        let wanted = &job.environment;
        let toolchain = self.toolchain(wanted, link).await?;
        let lent = self
            .backend
            .provide(&toolchain)
            .await
            .map_err(|error| blame(Fault::Input, format!("{error:#}")))?;
        let tools = (toolchain.digest(), lent);
        // A task's own image is locked with the task, and is no part of the platform.
        let image = toolchain.digest_on(wanted.base.as_ref().filter(|_| self.backend.uses_images()));
        let mut ready = ReadyEnvironment {
            tools: Digest::of_json(&tools),
            digest: Digest::of_json(&tools),
            languages: Versions::new(),
            node: None,
            platform: Platform {
                sandbox: self.backend.name().into(),
                architecture: Some(self.backend.architecture()),
                image,
                versions: BTreeMap::new(),
            },
            backend: self.backend.clone(),
            toolchain,
            install: None,
            resources: wanted.resources,
            job: job.name.clone(),
            removals: self.removals.clone(),
        };
        if let Some((_, ranges)) = wanted.needs().find(|(language, _)| *language == Language::Node) {
            let own = self.survey(&ready, vec![Language::Node], Stage::Tools).await?;
            let [own, locked] = [&own, &job.toolchain].map(|versions| versions.get(&Language::Node));
            ready.node = languages::node_to_fetch(ranges, own, locked)?;
        }
        if wanted.install.is_some() || ready.node.is_some() {
            let script = install_script(wanted.install.as_ref(), ready.node.as_deref());
            let inputs = (&tools, &wanted.install, &ready.node, script, OWN_PACKAGES_SCRIPT);
            ready.install = Some(Digest::of_json(&inputs));
        }
        let scripts = [SET_UP_SCRIPT, OWN_PACKAGES_SCRIPT];
        ready.digest = Digest::of_json(&(&tools, &ready.install, &wanted.upstream, &wanted.setup, scripts));
        Ok(ready)
    }

    async fn toolchain(&self, wanted: &Environment, link: &Link) -> Result<Toolchain> {
        let mut toolchain = Toolchain { agents: wanted.agents.clone(), base: None, languages: Vec::new() };
        match wanted.image().cloned().or_else(|| languages::image_for(wanted)) {
            _ if !self.backend.uses_images() => toolchain.languages = Need::of(wanted),
            Some(BaseImage::Dockerfile(context)) => {
                let files = link.bundle(&context).await?;
                toolchain.base = Some((BaseImage::Dockerfile(context), files));
            }
            Some(image) => toolchain.base = Some((image, Bundle::default())),
            None => {}
        }
        Ok(toolchain)
    }

    /// The slots and workers of one machine that want the same wait for the first. Others go on.
    async fn build_once(&self, digest: &Digest, build: impl Future<Output = Result<()>>) -> Result<()> {
        if self.backend.has_environment(digest).await? {
            return Ok(());
        }
        let path = self.locks.join(format!("{}-{}", self.backend.name(), digest.short()));
        let lock = fs::create_dir_all(&self.locks).and_then(|()| File::create(&path)).with_context(|| {
            format!("cannot write {}; set FLOW_BENCH_CACHE to a folder that you own", path.display())
        })?;
        let asked = Instant::now();
        let _building = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if self.backend.has_environment(digest).await? {
            return Ok(());
        }
        // Whoever waited for a build that the suite's own command failed would only fail in the same way.
        if let Some((_, reason)) =
            self.failures.lock().await.get(digest).filter(|(failed, _)| *failed > asked)
        {
            return Err(blame(Fault::Input, reason.clone()));
        }
        let built = build.await;
        if let Some(error) = built.as_ref().err().filter(|error| fault_of(error) == Fault::Input) {
            self.failures.lock().await.insert(digest.clone(), (Instant::now(), format!("{error:#}")));
        }
        built
    }

    async fn versions(
        &self,
        ready: &ReadyEnvironment,
        wanted: &Environment,
    ) -> Result<BTreeMap<String, String>> {
        let mut known = self.versions.lock().await;
        let tools = ready.toolchain.digest();
        if let Some(versions) = known.get(&tools) {
            return Ok(versions.clone());
        }
        if wanted.image().is_some() && !self.backend.uses_images() {
            // `init` starts a worker for each few candidates.
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    "the suite's image is for Docker; this sandbox has this machine's programs instead"
                )
            });
        }
        let versions = ready.versions().await?;
        known.insert(tools, versions.clone());
        Ok(versions)
    }
}

//! What sandboxes start from, as a batch locks it.

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_base::digest::Digest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stored::config::AgentKind;

/// What every sandbox of a task starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// The repo and its history, as a `git fast-import` stream.
    pub upstream: Digest,
    /// Runs once in `/repo`, with network.
    pub setup: Option<String>,
    pub agents: BTreeSet<AgentKind>,
    pub resources: Resources,
    /// What a Docker sandbox is built on, in place of Node's image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseImage>,
    /// A task's own, in place of the suite's `base`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_base: Option<BaseImage>,
    /// Comes before `setup`. Environments that have the same share it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub install: Option<Dependencies>,
}

impl Environment {
    pub fn image(&self) -> Option<&BaseImage> {
        self.task_base.as_ref().or(self.base.as_ref())
    }
}

/// An install of third-party code. It sees none of the repo's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependencies {
    /// Runs once in `/repo`, with network.
    pub run: String,
    /// The bundle of manifests and lockfiles, which is all that `/repo` then holds.
    pub files: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BaseImage {
    Image(String),
    /// The bundle of a build context, with its `Dockerfile`.
    Dockerfile(Digest),
}

/// In a build context, an archive of further files. It can hold what a bundle cannot, such as links.
pub const CONTEXT_ARCHIVE: &str = ".flow-bench/context.tar";

/// Bounds on one sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub memory_mb: u32,
    /// For each of `/repo`, `/tmp` and the home folder. They live in memory.
    pub disk_mb: u32,
    /// Threads count too.
    pub processes: u32,
}

impl Default for Resources {
    fn default() -> Self {
        Self { memory_mb: 4096, disk_mb: 1024, processes: 1024 }
    }
}

/// What a worker brings to a run. Results from different platforms are never pooled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Platform {
    /// `docker` or `bwrap`.
    pub sandbox: String,
    /// `amd64`, `arm64`, or such as `amd64 emulated on arm64`. Batches before 0.3 lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub architecture: Option<String>,
    /// The digest of the recipe that the image was built from.
    pub image: Digest,
    /// What each tool in the sandbox says its version is: `node` and the agent CLIs.
    pub versions: BTreeMap<String, String>,
}

impl Platform {
    /// Such as `docker on arm64`.
    pub fn place(&self) -> String {
        match &self.architecture {
            Some(architecture) => format!("{} on {architecture}", self.sandbox),
            None => self.sandbox.clone(),
        }
    }

    /// Each way in which `found` is not this platform.
    pub fn differences(&self, found: &Self) -> Vec<String> {
        let facts = |platform: &Self| {
            let mut facts = platform.versions.clone();
            facts.insert("sandbox".into(), platform.sandbox.clone());
            facts.extend(platform.architecture.clone().map(|name| ("architecture".into(), name)));
            facts.insert("image".into(), platform.image.short().into());
            facts
        };
        let found = facts(found);
        let differs = |(what, locked): (String, String)| {
            let here = found.get(&what).map_or("missing", String::as_str);
            (here != locked).then(|| format!("{what} is {here}, not {locked}"))
        };
        facts(self).into_iter().filter_map(differs).collect()
    }
}

//! What sandboxes start from, as a batch locks it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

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
    /// Left out by releases whose tasks took whatever the sandbox had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<Needs>,
}

impl Environment {
    pub fn image(&self) -> Option<&BaseImage> {
        self.task_base.as_ref().or(self.base.as_ref())
    }

    pub fn needs(&self) -> impl Iterator<Item = (Language, &[String])> {
        self.toolchain.iter().flatten().map(|(language, ranges)| (*language, ranges.as_slice()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Node,
    Python,
    Rust,
    Go,
}

/// For each language, the ranges of versions that a task can run on, in npm's notation and the best first.
pub type Needs = BTreeMap<Language, Vec<String>>;
/// The version of each language that a task's commands get.
pub type Versions = BTreeMap<Language, String>;

impl Language {
    /// As files spell it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Python => "python",
            Self::Rust => "rust",
            Self::Go => "go",
        }
    }

    /// What of a version must be the same for runs to be pooled. Any Node can be fetched again, but images and
    /// distributions replace each patch of the others with the next, and a batch could then never be finished.
    pub fn release(self, version: &str) -> String {
        let [major, minor, patch] = version.splitn(3, '.').collect::<Vec<_>>()[..] else {
            return version.into();
        };
        let channel = patch.trim_start_matches(|c: char| c.is_ascii_digit());
        if self == Self::Node { version.into() } else { format!("{major}.{minor}{channel}") }
    }

    /// Each language of `locked` that `found` has in another release.
    pub fn differences(locked: &Versions, found: &Versions) -> Vec<String> {
        let differs = |(language, locked): (&Self, &String)| {
            let here = found.get(language).map_or("missing", String::as_str);
            (language.release(here) != language.release(locked))
                .then(|| format!("the task's {language} is {here}, not {locked}"))
        };
        locked.iter().filter_map(differs).collect()
    }
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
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

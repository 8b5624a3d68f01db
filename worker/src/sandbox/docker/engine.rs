//! An engine that answers Docker's API, and what it says of itself.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bollard::models::{ContainerConfig, SystemInfo, SystemInfoCgroupVersionEnum};
use bollard::query_parameters::{CommitContainerOptions, RemoveContainerOptions};

use super::endpoint::EngineAddress;

const FIRST_ANSWER: Duration = Duration::from_secs(10);
/// Docker's own variable. Every sandbox of a worker has this one platform.
pub const PLATFORM_VARIABLE: &str = "DOCKER_DEFAULT_PLATFORM";
/// Those that the agent CLIs are built for.
const ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];
pub const LIMITS_FIX: &str = "a rootless engine needs cgroups v2, with `memory` and `pids` delegated to your user \
    (https://rootlesscontaine.rs/getting-started/common/cgroup2/); or use --sandbox bwrap";

pub struct Engine {
    pub client: bollard::Docker,
    pub address: EngineAddress,
    pub is_podman: bool,
    pub version: String,
    pub memory_mb: u32,
    /// The architecture of the sandboxes, as images name it.
    pub architecture: String,
    /// The architecture of the engine's machine, which emulates any other.
    pub native: String,
}

impl Engine {
    pub async fn connect() -> Result<Self> {
        let address = EngineAddress::find(|name| std::env::var(name).ok())?;
        let greet = async {
            let client = address.client()?;
            // Only a ping is quick on every engine: Podman takes seconds over the rest.
            tokio::time::timeout(FIRST_ANSWER, client.ping()).await??;
            let client = client.negotiate_version().await?;
            anyhow::Ok((tokio::try_join!(client.version(), client.info())?, client))
        };
        let ((about, info), client) = greet.await.map_err(|error| no_answer(&address.host, &error))?;
        let host = &address.host;
        if let Some(limit) = ignored_limit(&info) {
            bail!("the engine at {host} would ignore a sandbox's limit on {limit}; {LIMITS_FIX}");
        }
        let bytes =
            info.mem_total.with_context(|| format!("the engine at {host} does not name its memory"))?;
        let native = about.arch.unwrap_or_default();
        Ok(Self {
            client,
            is_podman: about.components.iter().flatten().any(|part| part.name.contains("Podman")),
            version: about.version.unwrap_or_default(),
            memory_mb: (bytes >> 20).try_into()?,
            architecture: chosen_architecture(
                &std::env::var(PLATFORM_VARIABLE).unwrap_or_default(),
                &native,
            )?,
            native,
            address,
        })
    }

    pub fn platform(&self) -> String {
        format!("linux/{}", self.architecture)
    }

    /// Ends a container at once. The calls fail when the engine is already removing it.
    pub async fn remove(&self, container: &str) {
        // Even with force, Podman first gives a container ten seconds to stop.
        if self.is_podman {
            let _ = self.client.kill_container(container, None).await;
        }
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let _ = self.client.remove_container(container, Some(options)).await;
    }

    /// `image` is a name and a tag.
    pub async fn commit(&self, container: &str, image: &str, config: ContainerConfig) -> Result<()> {
        let (name, tag) = image.split_once(':').unzip();
        let options = CommitContainerOptions {
            container: Some(container.into()),
            repo: name.map(Into::into),
            tag: tag.map(Into::into),
            // As each engine's own program does. Rootless Podman cannot always pause.
            pause: !self.is_podman,
            ..Default::default()
        };
        self.client.commit_container(options, config).await?;
        Ok(())
    }

    pub fn is_emulating(&self) -> bool {
        self.architecture != self.native
    }
}

fn no_answer(host: &str, error: &anyhow::Error) -> anyhow::Error {
    let cause = error.root_cause().to_string();
    let fix = if cfg!(target_os = "macos") {
        "start Docker Desktop, OrbStack, Colima or a Podman machine, or point DOCKER_HOST at an engine"
    } else if cause.contains("ermission denied") {
        "add yourself to the `docker` group"
    } else {
        "start Docker, or Podman with `systemctl --user start podman.socket`, or point DOCKER_HOST at an engine"
    };
    anyhow!("no Docker engine answers at {host} ({cause}); {fix}")
}

/// What can be told before there is an image. Each container checks its own limits too, as it starts.
fn ignored_limit(info: &SystemInfo) -> Option<&'static str> {
    let is_rootless = info.security_options.iter().flatten().any(|option| option == "name=rootless");
    // Podman then claims every limit, and sets none.
    let has_no_cgroups = is_rootless && info.cgroup_version == Some(SystemInfoCgroupVersionEnum::_1);
    if has_no_cgroups || info.memory_limit == Some(false) {
        Some("memory")
    } else if info.pids_limit == Some(false) {
        Some("processes")
    } else {
        None
    }
}

fn chosen_architecture(platform: &str, native: &str) -> Result<String> {
    let architecture = if platform.trim().is_empty() { native.into() } else { architecture_of(platform) };
    ensure!(
        ARCHITECTURES.contains(&architecture.as_str()),
        "the agent CLIs are built for amd64 and arm64, not for `{architecture}`; set {PLATFORM_VARIABLE} to \
         linux/amd64 or linux/arm64"
    );
    Ok(architecture)
}

/// Of a platform such as `linux/arm64/v8`, in any spelling that Docker takes.
pub fn architecture_of(platform: &str) -> String {
    let platform = platform.trim().to_lowercase();
    match platform.trim_start_matches("linux/").split('/').next().unwrap_or_default() {
        "x86_64" | "x86-64" => "amd64".into(),
        "aarch64" => "arm64".into(),
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_engine_that_admits_to_ignoring_a_limit_or_cannot_have_cgroups_is_found_out() {
        let rootless = json!(["name=seccomp,profile=default", "name=rootless"]);
        for (info, ignored) in [
            (json!({"MemoryLimit": true, "PidsLimit": true, "CgroupVersion": "1"}), None),
            (json!({"MemoryLimit": true, "CgroupVersion": "2", "SecurityOptions": rootless}), None),
            // As Podman 5.8.2 answers.
            (json!({"MemoryLimit": true, "CgroupVersion": "1", "SecurityOptions": rootless}), Some("memory")),
            (json!({"MemoryLimit": false, "PidsLimit": true}), Some("memory")),
            (json!({"MemoryLimit": true, "PidsLimit": false}), Some("processes")),
        ] {
            assert_eq!(ignored_limit(&serde_json::from_value(info.clone()).unwrap()), ignored, "{info}");
        }
    }

    #[test]
    fn the_variable_chooses_the_architecture_in_any_of_its_spellings() {
        for (platform, architecture) in
            [("", "arm64"), ("linux/amd64", "amd64"), ("Linux/x86_64 ", "amd64"), ("linux/arm64/v8", "arm64")]
        {
            assert_eq!(chosen_architecture(platform, "arm64").unwrap(), architecture);
        }
        assert!(chosen_architecture("linux/s390x", "amd64").unwrap_err().to_string().contains("`s390x`"));
    }
}

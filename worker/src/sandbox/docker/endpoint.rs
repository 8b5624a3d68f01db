//! Finds the engine that the `docker` command would use, or else Podman's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bollard::{API_DEFAULT_VERSION, Docker};
use flow_bench_base::digest::Digest;
use serde_json::Value;

const DOCKERS_SOCKET: &str = "/var/run/docker.sock";
const ROOTS_PODMAN_SOCKET: &str = "/run/podman/podman.sock";
/// Covers the wait for response headers only. Committing a large environment is the slowest call.
const TIMEOUT_S: u64 = 900;

#[derive(Debug, PartialEq, Eq)]
pub struct EngineAddress {
    pub host: String,
    /// The folder of a context's client certificates.
    pub tls: Option<PathBuf>,
}

impl EngineAddress {
    /// `variable` reads the environment.
    pub fn find(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        if let Some(host) = variable("DOCKER_HOST") {
            return Ok(Self { host, tls: None });
        }
        let home = || Path::new(&variable("HOME").unwrap_or_default()).join(".docker");
        let config = variable("DOCKER_CONFIG").map_or_else(home, PathBuf::from);
        let current = || Some(read_json(&config.join("config.json"))?["currentContext"].as_str()?.to_owned());
        let Some(context) = variable("DOCKER_CONTEXT")
            .or_else(current)
            .filter(|name| !matches!(name.as_str(), "" | "default"))
        else {
            return Ok(Self { host: default_host(variable, Path::exists), tls: None });
        };
        let id = Digest::of(&context).to_string();
        let meta = read_json(&config.join("contexts/meta").join(&id).join("meta.json")).unwrap_or_default();
        let host = meta["Endpoints"]["docker"]["Host"].as_str().with_context(|| {
            format!("the Docker context `{context}` does not exist; choose one with `docker context use`")
        })?;
        let tls = config.join("contexts/tls").join(&id).join("docker");
        Ok(Self { host: host.into(), tls: tls.exists().then_some(tls) })
    }

    pub fn client(&self) -> Result<Docker> {
        flow_bench_queue::install_tls_provider();
        anyhow::ensure!(
            !self.host.starts_with("ssh://"),
            "ssh:// engines are not supported; forward the socket with `ssh -L` and set DOCKER_HOST to it"
        );
        let client = match &self.tls {
            Some(tls) => {
                let [key, certificate, authority] =
                    ["key.pem", "cert.pem", "ca.pem"].map(|name| tls.join(name));
                Docker::connect_with_ssl(
                    &self.host,
                    &key,
                    &certificate,
                    &authority,
                    TIMEOUT_S,
                    API_DEFAULT_VERSION,
                )?
            }
            None => Docker::connect_with_host(&self.host)?,
        };
        Ok(client.with_timeout(std::time::Duration::from_secs(TIMEOUT_S)))
    }
}

fn default_host(variable: impl Fn(&str) -> Option<String>, exists: impl Fn(&Path) -> bool) -> String {
    let below = |name: &str, path: &str| variable(name).map(|folder| Path::new(&folder).join(path));
    let sockets = [
        Some(DOCKERS_SOCKET.into()),
        below("XDG_RUNTIME_DIR", "podman/podman.sock"),
        // Where a Mac has that of its Podman machine.
        below("TMPDIR", "podman/podman-machine-default-api.sock"),
        Some(ROOTS_PODMAN_SOCKET.into()),
    ];
    let socket = sockets.into_iter().flatten().find(|socket| exists(socket));
    format!("unix://{}", socket.unwrap_or(DOCKERS_SOCKET.into()).display())
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn podmans_socket_is_taken_only_where_docker_has_none() {
        let variable = |name: &str| (name == "XDG_RUNTIME_DIR").then(|| "/run/user/7".into());
        let is_podmans = |socket: &Path| socket.ends_with("podman.sock");
        assert_eq!(default_host(variable, is_podmans), "unix:///run/user/7/podman/podman.sock");
        assert_eq!(default_host(variable, |_| true), "unix:///var/run/docker.sock");
        assert_eq!(default_host(variable, |_| false), "unix:///var/run/docker.sock");
    }

    #[test]
    fn the_variable_wins_over_the_active_context_which_wins_over_the_default() {
        let home = tempfile::tempdir().unwrap();
        let host = |docker_host: &str| {
            EngineAddress::find(|name| match name {
                "HOME" => Some(home.path().display().to_string()),
                "DOCKER_HOST" => Some(docker_host.into()),
                _ => None,
            })
            .map(|endpoint| endpoint.host)
        };
        assert_eq!(host("").unwrap(), default_host(|_| None, Path::exists));

        // The folder that Docker Desktop's own context has.
        let meta = home
            .path()
            .join(".docker/contexts/meta/fe9c6bd7a66301f49ca9b6a70b217107cd1284598bfc254700c989b916da791e");
        std::fs::create_dir_all(&meta).unwrap();
        std::fs::write(home.path().join(".docker/config.json"), r#"{"currentContext": "desktop-linux"}"#)
            .unwrap();
        assert!(host("").unwrap_err().to_string().contains("`desktop-linux` does not exist"));

        std::fs::write(
            meta.join("meta.json"),
            r#"{"Endpoints": {"docker": {"Host": "unix:///desktop.sock"}}}"#,
        )
        .unwrap();
        assert_eq!(host("").unwrap(), "unix:///desktop.sock");
        assert_eq!(host("unix:///other.sock").unwrap(), "unix:///other.sock");
    }
}

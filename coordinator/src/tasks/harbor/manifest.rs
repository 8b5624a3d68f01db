//! A task's `task.toml`, and what it asks for that a sandbox does not have. As in Harbor, unknown keys are ignored.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::failure::{Failure, Result};

pub const MANIFEST: &str = "task.toml";
const LONGEST_S: f64 = 86_400.0;
const MOST_MEMORY_MB: u32 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct TaskManifest {
    pub environment: EnvironmentTable,
    pub agent: PhaseTable,
    pub verifier: PhaseTable,
    pub solution: PhaseTable,
    steps: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct EnvironmentTable {
    pub docker_image: Option<String>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub memory_mb: u32,
    pub skills_dir: Option<String>,
    os: Option<String>,
    gpus: u32,
    tpu: Option<IgnoredAny>,
    mcp_servers: Vec<IgnoredAny>,
    healthcheck: Option<IgnoredAny>,
    allowed_hosts: Vec<IgnoredAny>,
}

/// The table of the agent, the verifier or the solution.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PhaseTable {
    pub timeout_sec: Option<f64>,
    pub env: BTreeMap<String, String>,
    allowed_hosts: Vec<IgnoredAny>,
    environment: Option<IgnoredAny>,
    collect: Vec<IgnoredAny>,
}

impl TaskManifest {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let manifest: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            Failure::input(format!("{}:{line}: {}", path.display(), error.message()))
                .hint("correct that line")
        })?;
        if let Some((key, need)) = manifest.need() {
            return Err(unsupported(path, &format!("{need} (`{key}`)")));
        }
        match manifest.problem() {
            Some(problem) => Err(Failure::at(path, problem).hint("correct it")),
            None => Ok(manifest),
        }
    }

    /// Leave to use the network or to be root is no need: nearly every task has both, and its reference tells.
    fn need(&self) -> Option<(&'static str, &'static str)> {
        let Self { environment, agent, verifier, .. } = self;
        let is_not_linux = environment.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux"));
        let network = "a network while it runs";
        let needs = [
            (!self.steps.is_empty(), "steps", "several steps"),
            (is_not_linux, "environment.os", "another system than Linux"),
            (environment.gpus > 0, "environment.gpus", "a GPU"),
            (environment.tpu.is_some(), "environment.tpu", "a TPU"),
            (!environment.mcp_servers.is_empty(), "environment.mcp_servers", "services"),
            (environment.healthcheck.is_some(), "environment.healthcheck", "services"),
            (!environment.allowed_hosts.is_empty(), "environment.allowed_hosts", network),
            (!agent.allowed_hosts.is_empty(), "agent.allowed_hosts", network),
            (!verifier.allowed_hosts.is_empty(), "verifier.allowed_hosts", network),
            (verifier.environment.is_some(), "verifier.environment", "a second image"),
            (!verifier.collect.is_empty(), "verifier.collect", "commands run in the agent's own container"),
        ];
        needs.into_iter().find(|(applies, ..)| *applies).map(|(_, key, need)| (key, need))
    }

    fn problem(&self) -> Option<String> {
        for (table, phase) in [("agent", &self.agent), ("verifier", &self.verifier)] {
            if phase.timeout_sec.is_some_and(|seconds| !(seconds > 0.0 && seconds <= LONGEST_S)) {
                return Some(format!("`{table}.timeout_sec` must be above 0 and at most {LONGEST_S}"));
            }
        }
        if self.environment.memory_mb > MOST_MEMORY_MB {
            return Some(format!("`environment.memory_mb` must be at most {MOST_MEMORY_MB}"));
        }
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.:@+".contains(c));
        if self.environment.docker_image.as_ref().is_some_and(|name| name.is_empty() || !is_plain(name)) {
            return Some("`environment.docker_image` is not the name of an image".into());
        }
        if self.environment.workdir.as_ref().is_some_and(|path| !path.starts_with('/') || !is_plain(path)) {
            return Some(
                "`environment.workdir` must be an absolute path of letters, digits, `-`, `_` and `.`".into(),
            );
        }
        None
    }
}

pub fn unsupported(path: &Path, need: &str) -> Failure {
    Failure::at(path, format!("the task needs {need}"))
        .hint("only a task of one step, whose result is files in its work folder, can be imported; run this one in Harbor")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        TaskManifest::parse(Path::new("t"), text).unwrap_err().message
    }

    #[test]
    fn what_a_sandbox_lacks_is_named_with_its_key() {
        for (text, said) in [
            ("[[steps]]\nname = 'a'", "several steps (`steps`)"),
            ("environment.gpus = 1", "a GPU (`environment.gpus`)"),
            ("environment.os = 'windows'", "another system than Linux (`environment.os`)"),
            ("[[environment.mcp_servers]]\nname = 'a'", "services (`environment.mcp_servers`)"),
            ("environment.healthcheck.command = 'true'", "services (`environment.healthcheck`)"),
            ("agent.allowed_hosts = ['a']", "a network while it runs (`agent.allowed_hosts`)"),
            ("verifier.environment.docker_image = 'a'", "a second image (`verifier.environment`)"),
        ] {
            assert_eq!(refusal(text), format!("t: the task needs {said}"));
        }
    }

    #[test]
    fn leave_to_use_the_network_is_no_need_and_unknown_keys_are_ignored() {
        let text = "version = '1.0'\nagent.user = 'root'\nverifier.timeout_sec = 90\n\
                    [environment]\ngpus = 0\nallow_internet = true\nnetwork_mode = 'public'\nmemory = '2G'";
        assert_eq!(TaskManifest::parse(Path::new("t"), text).unwrap().verifier.timeout_sec, Some(90.0));
    }

    #[test]
    fn a_bad_value_is_refused_by_line_or_key() {
        assert!(refusal("\n[verifier]\ntimeout_sec = 'long'").starts_with("t:3: invalid type"));
        for (key, value) in [
            ("verifier.timeout_sec", "nan"),
            ("agent.timeout_sec", "0"),
            ("environment.memory_mb", "4000000000"),
            ("environment.workdir", "'app'"),
            ("environment.docker_image", r#""a\nRUN b""#),
        ] {
            assert!(refusal(&format!("{key} = {value}")).starts_with(&format!("t: `{key}`")), "{key}");
        }
    }
}

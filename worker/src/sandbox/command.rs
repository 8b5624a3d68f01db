//! A command to run in a sandbox, and how it ended.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use serde::Serialize;

use super::layout::{HOME, OWN_PROGRAMS, REPO, TOOLS};

/// Git's identity and dates are fixed, so that the same work gives the same commits everywhere.
const EVERY_COMMAND: [(&str, &str); 15] = [
    ("HOME", HOME),
    ("USER", "agent"),
    ("SHELL", "/bin/bash"),
    ("LANG", "C.UTF-8"),
    ("TZ", "UTC"),
    ("NO_COLOR", "1"),
    ("GIT_AUTHOR_NAME", "Developer"),
    ("GIT_AUTHOR_EMAIL", "developer@example.invalid"),
    ("GIT_AUTHOR_DATE", "2026-10-01T12:00:00Z"),
    ("GIT_COMMITTER_NAME", "Developer"),
    ("GIT_COMMITTER_EMAIL", "developer@example.invalid"),
    ("GIT_COMMITTER_DATE", "2026-10-01T12:00:00Z"),
    ("npm_config_update_notifier", "false"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
];

#[derive(Clone, Debug, Serialize)]
pub struct Command {
    argv: Vec<String>,
    cwd: String,
    env: BTreeMap<String, String>,
    /// Goes before the sandbox's own `PATH`.
    path: String,
    #[serde(skip)]
    pub(super) stdin: Bytes,
}

impl Command {
    /// One of the harness's own commands, on which nothing that an agent wrote has a bearing.
    pub fn new<S: Into<String>>(argv: impl IntoIterator<Item = S>) -> Self {
        let command = Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: REPO.into(),
            env: BTreeMap::new(),
            path: format!("{TOOLS}/bin"),
            stdin: Bytes::new(),
        };
        command.envs(EVERY_COMMAND).env("GIT_CONFIG_GLOBAL", "/dev/null")
    }

    /// A bash script, with `$1` and so on from [`Self::args`].
    pub fn script(script: &str) -> Self {
        Self::new(["bash", "-c", script, "script"])
    }

    /// Gives it what a developer's shell would have: the repo's tools, and installs that work offline.
    pub fn for_developer(mut self) -> Self {
        self.env.remove("GIT_CONFIG_GLOBAL");
        self = self.with_the_repos_programs();
        self.path = format!("{REPO}/node_modules/.bin:{REPO}/.venv/bin:{}", self.path);
        self.envs([("npm_config_offline", "true"), ("CARGO_NET_OFFLINE", "true"), ("GOPROXY", "off")])
    }

    /// Puts the repo's own toolchain before the harness's.
    pub fn with_the_repos_programs(mut self) -> Self {
        self.path = format!("{OWN_PROGRAMS}:{}", self.path);
        self
    }

    /// Adds folders to its `PATH`, after the repo's and the harness's.
    pub fn with_programs(mut self, folders: &str) -> Self {
        self.path = format!("{}:{folders}", self.path);
        self
    }

    pub fn args<S: Into<String>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn envs<N: AsRef<str>, V: Into<String>>(self, variables: impl IntoIterator<Item = (N, V)>) -> Self {
        variables.into_iter().fold(self, |command, (name, value)| command.env(name.as_ref(), value))
    }

    pub fn cwd(self, cwd: &str) -> Self {
        Self { cwd: cwd.into(), ..self }
    }

    pub fn stdin(self, stdin: impl Into<Bytes>) -> Self {
        Self { stdin: stdin.into(), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<String>,
    /// The end of it.
    pub stderr: String,
    /// How often the memory limit has killed a process in this sandbox. Only Docker tells.
    pub memory_kills: u32,
}

impl Exit {
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// By what it printed, so it may decide something only for the harness's own commands.
    pub fn ran_out_of_disk(&self) -> bool {
        !self.success() && self.stderr.to_lowercase().contains("no space left on device")
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.signal, self.code) {
            (Some(signal), _) => write!(out, "was killed by {signal}")?,
            (None, Some(code)) if code >= 0 => write!(out, "exited with code {code}")?,
            (None, _) => write!(out, "could not start")?,
        }
        if self.memory_kills > 0 && !self.success() {
            write!(out, " after the sandbox ran out of memory (raise `resources.memory_mb`)")?;
        }
        if self.ran_out_of_disk() {
            write!(out, " after the sandbox ran out of disk (raise `resources.disk_mb`)")?;
        }
        let lines: Vec<&str> = self.stderr.trim().lines().collect();
        match &lines[lines.len().saturating_sub(15)..] {
            [] => Ok(()),
            last => write!(out, ": {}", last.join("\n")),
        }
    }
}

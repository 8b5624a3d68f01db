//! The toolchains that bubblewrap borrows from this machine, having no images.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use tokio::process::Command;

use crate::sandbox::toolchain::Language;

pub struct HostToolchain {
    pub version: String,
    root: PathBuf,
    language: Language,
}

impl HostToolchain {
    /// The one on this process's `PATH`.
    pub async fn find(language: Language) -> Option<Self> {
        let (program, ask_root, ask_version): (&str, &[&str], &[&str]) = match language {
            Language::Rust => ("rustc", &["--print", "sysroot"], &["--version"]),
            Language::Go => ("go", &["env", "GOROOT"], &["version"]),
        };
        let root = ask(program, ask_root).await?.into();
        Some(Self { version: ask(program, ask_version).await?, root, language })
    }

    /// Whether every sandbox has it already.
    pub fn is_the_systems(&self) -> bool {
        self.root == Path::new("/usr") || self.root.starts_with("/usr/lib")
    }

    /// A sandbox may not be able to enter the folder that it is in. Hard links take no room.
    pub async fn copy_to(&self, folder: &Path) -> Result<()> {
        let parts: &[&str] = match self.language {
            Language::Rust => &["bin", "lib", "libexec"],
            Language::Go => &["bin", "lib", "pkg", "src", "go.env", "VERSION"],
        };
        let parts = parts.iter().map(|part| self.root.join(part)).filter(|part| part.exists());
        let script =
            r#"umask 022; mkdir "$0" && { cp -RLl "$@" "$0" || cp -RL --remove-destination "$@" "$0"; }"#;
        let copied = Command::new("sh").args(["-c", script]).arg(folder).args(parts).output().await?;
        let said = String::from_utf8_lossy(&copied.stderr);
        ensure!(copied.status.success(), "cannot copy {}: {}", self.root.display(), said.trim());
        Ok(())
    }
}

pub fn mount_point(language: Language) -> &'static str {
    match language {
        Language::Rust => "/opt/toolchains/rust",
        Language::Go => "/opt/toolchains/go",
    }
}

async fn ask(program: &str, question: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    command.args(question).envs(rustup_home()).current_dir("/").stdin(Stdio::null());
    let output = command.output().await.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Under `sudo`, or with another `HOME`, rustup does not find the toolchains that lie beside its programs.
fn rustup_home() -> Option<(&'static str, OsString)> {
    if std::env::var_os("RUSTUP_HOME").is_some() {
        return None;
    }
    let path = std::env::var_os("PATH")?;
    let programs = std::env::split_paths(&path).find(|folder| folder.ends_with(".cargo/bin"))?;
    let home = programs.parent()?.with_file_name(".rustup");
    home.is_dir().then(|| ("RUSTUP_HOME", home.into()))
}

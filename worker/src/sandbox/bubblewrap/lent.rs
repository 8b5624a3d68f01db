//! The toolchains that bubblewrap borrows from this machine, having no images.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::environment::Language;
use flow_bench_source::versions::fits;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::saved_folders::publish;
use crate::sandbox::scratch::Scratch;
use crate::sandbox::toolchain::{Need, number_in};

const SYSTEM_PYTHON: &str = "/usr/bin/python3";
const ASK_PYTHON: &str = "import os, platform, sys
print('Python', platform.python_version())
for path in sys.base_prefix, sys.executable, os.path.dirname(os.__file__): print(os.path.realpath(path))";

/// What has been chosen for each need; `None` where this machine has nothing.
#[derive(Default)]
pub struct Lender(Mutex<HashMap<Need, Option<Lent>>>);

struct Lent {
    toolchain: HostToolchain,
    /// `None` for one that every sandbox has already.
    copy: Option<PathBuf>,
}

struct HostToolchain {
    language: Language,
    /// As its program says it.
    version: String,
    root: PathBuf,
    /// Only of a Python: its program and its standard library.
    python: Option<(PathBuf, PathBuf)>,
}

impl Lender {
    /// Copies the best toolchain for a need into `cache` unless it is there, and returns its version.
    pub async fn lend(
        &self,
        need: &Need,
        cache: &Path,
        scratch: impl FnOnce() -> Result<Scratch>,
    ) -> Result<Option<String>> {
        let mut all = self.0.lock().await;
        if !all.contains_key(need) {
            let mut lent = choose(need).await.map(|toolchain| Lent { toolchain, copy: None });
            if let Some(Lent { toolchain, copy }) =
                lent.as_mut().filter(|it| !it.toolchain.is_on_every_path())
            {
                let folder = cache.join(Digest::of_json(&(&toolchain.version, &toolchain.root)).short());
                if !folder.exists() {
                    let scratch = scratch()?;
                    toolchain.copy_to(&scratch.path().join("toolchain")).await?;
                    publish(&scratch.path().join("toolchain"), &folder)?;
                }
                *copy = Some(folder);
            }
            all.insert(need.clone(), lent);
        }
        Ok(all[need].as_ref().map(|lent| lent.toolchain.version.clone()))
    }

    /// Adds bubblewrap's arguments for what has been lent, and returns `path` with its programs first.
    pub async fn mount(&self, needs: &[Need], bwrap: &mut Command, path: &str) -> String {
        let all = self.0.lock().await;
        let mut path = path.to_owned();
        for Lent { toolchain, copy } in needs.iter().filter_map(|need| all.get(need)?.as_ref()) {
            let Some(copy) = copy else { continue };
            let place = format!("/opt/toolchains/{}", toolchain.language.key());
            bwrap.arg("--ro-bind").arg(copy).arg(&place);
            // A Python such as pyenv's looks for its libraries where it was built.
            if toolchain.python.is_some() && !toolchain.is_the_systems() {
                bwrap.arg("--ro-bind").arg(copy.join("lib")).arg(toolchain.root.join("lib"));
            }
            path = format!("{place}/bin:{path}");
        }
        path
    }
}

/// For each range in turn: the usual toolchain, or else the latest other one. If none fits it is the usual one, which
/// the task's set-up may yet replace.
async fn choose(Need { language, ranges }: &Need) -> Option<HostToolchain> {
    let usual = match language {
        Language::Python => SYSTEM_PYTHON,
        Language::Rust => "rustc",
        Language::Go => "go",
        Language::Node => return None,
    };
    let mut found = Vec::from_iter(HostToolchain::of(*language, Path::new(usual)).await);
    if ranges.first().is_some_and(|best| !found.iter().any(|toolchain| toolchain.fits(best))) {
        let mut others = Vec::new();
        for program in other_programs(*language) {
            others.extend(HostToolchain::of(*language, &program).await);
        }
        others.sort_by_cached_key(|other| std::cmp::Reverse(other.rank()));
        found.append(&mut others);
    }
    let best = ranges.iter().find_map(|range| found.iter().position(|toolchain| toolchain.fits(range)));
    found.into_iter().nth(best.unwrap_or(0))
}

/// Where rustup, uv, pyenv, mise and asdf keep theirs, and each Python on the `PATH`.
fn other_programs(language: Language) -> Vec<PathBuf> {
    let (managers, program): (&[(&str, &str, &str)], _) = match language {
        Language::Rust => (&[("RUSTUP_HOME", ".rustup", "toolchains")], "bin/rustc"),
        Language::Python => (
            &[
                ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ""),
                ("PYENV_ROOT", ".pyenv", "versions"),
                ("MISE_DATA_DIR", ".local/share/mise", "installs/python"),
                ("ASDF_DATA_DIR", ".asdf", "installs/python"),
            ],
            "bin/python3",
        ),
        Language::Go | Language::Node => return Vec::new(),
    };
    let mut programs = Vec::new();
    for (variable, in_home, inside) in managers {
        let installed = managers_folder(variable, in_home).map(|folder| entries(&folder.join(inside)));
        programs.extend(installed.into_iter().flatten().map(|root| root.join(program)));
    }
    if language == Language::Python {
        let is_python = |path: &PathBuf| {
            let minor = path.file_name().and_then(|name| name.to_str()?.strip_prefix("python3"));
            minor.is_some_and(|minor| minor.chars().all(|c| c == '.' || c.is_ascii_digit()))
        };
        // A shim is slow, and leads to a Python that is listed already.
        let folders = search_path().into_iter().filter(|folder| !folder.ends_with("shims"));
        programs.extend(folders.flat_map(|folder| entries(&folder)).filter(is_python));
    }
    programs
}

/// Under `sudo`, or with another `HOME`, the `PATH` still tells whose home a version manager is in.
fn managers_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os(variable) {
        return Some(folder.into());
    }
    let path = search_path();
    let homes = path.iter().filter_map(|folder| Some(folder.parent()?.parent()?.to_owned()));
    homes.chain(std::env::home_dir()).map(|home| home.join(in_home)).find(|folder| folder.is_dir())
}

fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()));
    paths.sort();
    paths
}

impl HostToolchain {
    async fn of(language: Language, program: &Path) -> Option<Self> {
        let (ask_root, ask_version): (&[&str], &[&str]) = match language {
            Language::Rust => (&["--print", "sysroot"], &["--version"]),
            Language::Go => (&["env", "GOROOT"], &["version"]),
            Language::Node => return None,
            Language::Python => {
                let said = ask(program, &["-I", "-c", ASK_PYTHON]).await?;
                let [version, root, program, library] = said.lines().collect::<Vec<_>>()[..] else {
                    return None;
                };
                // That of a virtual environment may be a copy.
                let python = Path::new(program).starts_with(root).then(|| (program.into(), library.into()));
                return Some(Self {
                    language,
                    version: version.into(),
                    root: root.into(),
                    python: Some(python?),
                });
            }
        };
        let root = ask(program, ask_root).await?.into();
        Some(Self { language, version: ask(program, ask_version).await?, root, python: None })
    }

    fn fits(&self, range: &str) -> bool {
        number_in(&self.version).is_some_and(|number| fits(range, number))
    }

    /// A release comes before a preview, and then the later before the earlier.
    fn rank(&self) -> (bool, Vec<u32>) {
        let number = number_in(&self.version).unwrap_or_default();
        let is_release = number.chars().all(|c| c == '.' || c.is_ascii_digit());
        (is_release, number.split('.').map_while(|part| part.parse().ok()).collect())
    }

    /// Whether every sandbox has its files.
    fn is_the_systems(&self) -> bool {
        self.root == Path::new("/usr") || self.root.starts_with("/usr/lib")
    }

    fn is_on_every_path(&self) -> bool {
        match &self.python {
            Some((program, _)) => fs::canonicalize(SYSTEM_PYTHON).is_ok_and(|usual| usual == *program),
            None => self.is_the_systems(),
        }
    }

    /// What a sandbox needs of it. A Python's packages stay behind: one may be a later release of the repo.
    fn parts(&self) -> Vec<PathBuf> {
        let whole = match (&self.python, self.language) {
            (Some(_), _) if self.is_the_systems() => Vec::new(),
            (Some((program, library)), _) => {
                let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let mut parts = vec![program.clone(), self.root.join("include").join(name(library))];
                let is_needed = |path: &PathBuf| !name(path).ends_with("-packages") && name(path) != "test";
                parts.extend(entries(library).into_iter().filter(is_needed));
                parts.extend(
                    entries(&self.root.join("lib")).into_iter().filter(|it| name(it).contains(".so")),
                );
                parts
            }
            (None, Language::Rust) => ["bin", "lib", "libexec"].map(|part| self.root.join(part)).into(),
            (None, _) => {
                ["bin", "lib", "pkg", "src", "go.env", "VERSION"].map(|it| self.root.join(it)).into()
            }
        };
        let present = whole.iter().filter(|part| part.exists());
        present.filter_map(|part| Some(part.strip_prefix(&self.root).ok()?.into())).collect()
    }

    /// A sandbox may not be able to enter the folder that it is in. Hard links take no room.
    async fn copy_to(&self, folder: &Path) -> Result<()> {
        let script = r#"umask 022; mkdir -p "$0/bin" "$0/lib" && { [ $# = 0 ] || cp -RLl --parents "$@" "$0" ||
            cp -RL --parents --remove-destination "$@" "$0"; }"#;
        let mut copy = Command::new("sh");
        copy.args(["-c", script]).arg(std::path::absolute(folder)?).args(self.parts());
        let copied = copy.current_dir(&self.root).output().await?;
        let said = String::from_utf8_lossy(&copied.stderr);
        ensure!(copied.status.success(), "cannot copy {}: {}", self.root.display(), said.trim());
        if let Some((program, _)) = &self.python {
            let inside = Path::new("..").join(program.strip_prefix(&self.root)?);
            let links = ["bin/python", "bin/python3"].map(|name| folder.join(name));
            for link in links.iter().filter(|link| !link.exists()) {
                symlink(if self.is_the_systems() { program } else { &inside }, link)?;
            }
        }
        Ok(())
    }
}

async fn ask(program: &Path, question: &[&str]) -> Option<String> {
    let rustup = managers_folder("RUSTUP_HOME", ".rustup").map(|home| ("RUSTUP_HOME", OsString::from(home)));
    let mut command = Command::new(program);
    command.args(question).envs(rustup).current_dir("/").stdin(Stdio::null());
    let output = command.output().await.ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

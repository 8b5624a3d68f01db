//! Sandboxes from Linux namespaces, for machines without a Docker engine.

mod cgroup;
mod lent;
mod listing;
mod saved_folders;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Once;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use flow_bench_base::digest::Digest;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use self::cgroup::{Cgroup, Cgroups};
use self::lent::Lender;
use self::saved_folders::{SavedFolders, publish};
use crate::network::{Downloads, certificates};
use crate::sandbox::backend::{Backend, Container, Launched, Purpose, SandboxSettings, Saved, Spec};
use crate::sandbox::layout::{HOME, INSTALL, SUPERVISOR, TOOLS, USER_ID, WRITABLE};
use crate::sandbox::scratch::{self, Scratch};
use crate::sandbox::toolchain::Toolchain;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin";
/// Started by root, bubblewrap's user would still be root on the host, so it is started as this user and group.
/// Debian and systemd give the number to no account. Any process of `nobody` could read the sandboxes' files.
const HOST_ID: u32 = 65521;
/// Not `/usr/local` or `/usr/src`, where people keep their own things.
const SYSTEM: [&str; 15] = [
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
];
const EVERYDAY_TOOLS: [&str; 3] = ["curl", "jq", "python3"];
const NAME_RESOLUTION: [&str; 3] = ["/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"];
/// The limit counts memory that is only reserved, and a CLI may reserve a gigabyte as it starts.
const LEAST_PROCESS_MB: u32 = 2048;
/// Waits to be put into a cgroup, reads where that is and where to show it, and only then becomes bubblewrap.
const ONCE_CONFINED: &str =
    r#"read -r cgroup && read -r place && exec bwrap --ro-bind "$cgroup" "$place" "$@""#;
/// Lets bubblewrap make user namespaces, and lasts over a reboot.
const APPARMOR_PROFILE: &str = "abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }";

pub struct Bubblewrap {
    version: String,
    /// Older releases can neither bound a tmpfs nor forbid nested user namespaces.
    has_limits: bool,
    /// The version of the Node that the tools are made with.
    node: Vec<u8>,
    memory_mb: u32,
    /// Or why this machine gives out none.
    cgroups: Result<Cgroups>,
    cache: PathBuf,
    conceal: Vec<PathBuf>,
    environments: SavedFolders,
    lender: Lender,
}

struct Namespace {
    process: Child,
    cgroup: Option<Cgroup>,
    /// The sandbox's `/env` while it is set up, or its `/hidden`.
    scratch: Option<Scratch>,
    environments: SavedFolders,
    _in_use: Vec<fs::File>,
}

impl Bubblewrap {
    pub async fn find(settings: &SandboxSettings) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "bubblewrap needs Linux; use Docker or Podman");
        let ask = async |flag: &str| {
            let output = bwrap().arg(flag).output().await.ok()?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        let version = ask("--version")
            .await
            .context("bubblewrap is not installed; run `sudo apt-get install bubblewrap`")?;
        let found = Self {
            version,
            has_limits: ask("--help").await.is_some_and(|help| help.contains("--disable-userns")),
            node: Command::new("node")
                .arg("--version")
                .output()
                .await
                .map(|said| said.stdout)
                .unwrap_or_default(),
            memory_mb: machine_memory_mb().context("cannot read /proc/meminfo")?,
            cgroups: working_cgroups().await,
            cache: settings.cache.join("bwrap"),
            conceal: settings.conceal.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            environments: SavedFolders { root: settings.cache.join("bwrap/environments") },
            lender: Lender::default(),
        };
        let trial =
            bwrap().args(found.sealed()).args(["--", "/usr/bin/env", "git", "--version"]).output().await?;
        let said = String::from_utf8_lossy(&trial.stderr);
        if trial.status.success() {
            return Ok(found);
        }
        if said.contains("git") {
            bail!("bubblewrap needs the system's git; run `sudo apt-get install git`");
        }
        bail!("bubblewrap cannot make a user namespace ({}); {}", said.trim(), namespace_fix())
    }

    /// What every sandbox has: its own namespaces, and the system's programs read-only.
    fn sealed(&self) -> Vec<OsString> {
        let id = USER_ID.to_string();
        let mut args =
            words(["--unshare-all", "--unshare-user", "--uid", &id, "--gid", &id, "--hostname", "sandbox"]);
        args.extend(words(["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]));
        if self.has_limits {
            args.push("--disable-userns".into());
        }
        for path in SYSTEM {
            match fs::read_link(path) {
                Ok(target) => args.extend(["--symlink".into(), target.into(), path.into()]),
                Err(_) => args.extend(words(["--ro-bind-try", path, path])),
            }
        }
        for path in self.conceal.iter().filter(|path| SYSTEM.iter().any(|system| path.starts_with(system))) {
            args.extend(if path.is_dir() { words(["--tmpfs"]) } else { words(["--ro-bind", "/dev/null"]) });
            args.push(path.into());
        }
        args
    }

    fn tools(&self, toolchain: &Toolchain) -> PathBuf {
        self.cache.join("tools").join(Digest::of_json(&(toolchain.digest(), &self.node)).short())
    }

    /// Unless they are there.
    async fn install_tools(&self, toolchain: &Toolchain) -> Result<()> {
        let tools = self.tools(toolchain);
        if tools.exists() {
            return Ok(());
        }
        let scratch = self.scratch()?;
        // Several workers on one machine wait for the first, rather than all downloading the same.
        let lock = fs::File::create(tools.with_extension("lock"))?;
        let _installing = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if tools.exists() {
            return Ok(());
        }
        tracing::info!("installing the sandbox's tools; this happens once");
        let root = scratch.path().join("tools");
        toolchain.recipe()?.write_to(&root)?;
        let mut install = Command::new("bash");
        install.arg(root.join("install-tools.sh")).arg(&root).args(toolchain.agent_names());
        install
            .env_clear()
            .envs(Downloads::of_this_machine().with_logins())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        install.envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        fs::write(scratch.path().join("ca.pem"), certificates())?;
        install.env("NODE_EXTRA_CA_CERTS", scratch.path().join("ca.pem"));
        let output = install.output().await?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "could not install the tools, which needs Node 20 or later, npm and the npm registry: {}",
            said.trim()
        );
        fs::create_dir(root.join("etc"))?;
        for (name, content) in [
            ("passwd", format!("agent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n")),
            ("group", format!("agent:x:{USER_ID}:\n")),
            ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n".into()),
        ] {
            fs::write(root.join("etc").join(name), content)?;
        }
        open_to_the_sandbox(&root.join("etc"))?;
        publish(&root, &tools)
    }

    /// A new folder that the sandbox's user owns, on the same file system as the cache.
    fn scratch(&self) -> Result<Scratch> {
        let parent = self.cache.join("scratch");
        let fix = || {
            format!("cannot write to {}; set FLOW_BENCH_CACHE to a folder that you own", self.cache.display())
        };
        for folder in [parent.clone(), self.cache.join("tools"), self.environments.root.clone()] {
            fs::create_dir_all(&folder).with_context(fix)?;
            fs::set_permissions(&folder, Permissions::from_mode(0o711)).with_context(fix)?;
        }
        fs::set_permissions(&self.cache, Permissions::from_mode(if is_root() { 0o710 } else { 0o700 }))
            .with_context(fix)?;
        let folder = Scratch::new_in(&parent).with_context(fix)?;
        if is_root() {
            chown(&self.cache, None, Some(HOST_ID))?;
            chown(folder.path(), Some(HOST_ID), Some(HOST_ID))?;
            let shut =
                |above: &&Path| fs::metadata(above).is_ok_and(|meta| meta.permissions().mode() & 0o001 == 0);
            if let Some(shut) = self.cache.ancestors().skip(1).find(shut) {
                bail!(
                    "sandboxes started by root run as another user, who cannot enter {}; \
                     set FLOW_BENCH_CACHE to a folder outside it",
                    shut.display()
                );
            }
        }
        Ok(folder)
    }
}

#[async_trait]
impl Backend for Bubblewrap {
    fn name(&self) -> &'static str {
        "bwrap"
    }

    fn describe(&self) -> String {
        let caveat = if self.has_limits { "" } else { " (too old to limit disk use: that needs 0.8)" };
        let lack = missing_tools().map(|fix| format!(" ({fix})")).unwrap_or_default();
        let memory = self.cgroups.as_ref().err();
        let memory = memory.map(|why| format!(" (memory is bounded only for each process: {why:#})"));
        format!("{}{caveat}{}{lack}", self.version, memory.unwrap_or_default())
    }

    fn architecture(&self) -> String {
        match std::env::consts::ARCH {
            "x86_64" => "amd64".into(),
            "aarch64" => "arm64".into(),
            other => other.into(),
        }
    }

    fn memory_mb(&self) -> u32 {
        self.memory_mb
    }

    fn uses_images(&self) -> bool {
        false
    }

    async fn provide(&self, toolchain: &Toolchain) -> Result<Vec<String>> {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| missing_tools().into_iter().for_each(|fix| tracing::warn!("{fix}")));
        self.install_tools(toolchain).await?;
        let mut versions = Vec::new();
        for need in &toolchain.languages {
            versions.extend(self.lender.lend(need, &self.cache.join("tools"), || self.scratch()).await?);
        }
        Ok(versions)
    }

    async fn has_environment(&self, environment: &Digest) -> Result<bool> {
        self.environments.has(environment, || self.scratch()).await
    }

    async fn saved(&self, with_sizes: bool) -> Result<Vec<Saved>> {
        self.environments.list(with_sizes)
    }

    async fn delete(&self, saved: &Saved) -> Result<bool> {
        self.environments.delete(&saved.id, self.scratch()?.path())
    }

    async fn launch(&self, spec: &Spec<'_>) -> Result<Launched> {
        let tools = self.tools(spec.toolchain);
        let mut command = if self.cgroups.is_ok() { waiting_bwrap() } else { bwrap() };
        command.args(self.sealed()).arg("--ro-bind").arg(&tools).arg(TOOLS);
        for name in ["passwd", "group", "hosts"] {
            command.arg("--ro-bind").arg(tools.join("etc").join(name)).arg(format!("/etc/{name}"));
        }
        for folder in WRITABLE.into_iter().chain(["/dev/shm"]) {
            if self.has_limits {
                command.args(["--size", &(u64::from(spec.resources.disk_mb) << 20).to_string()]);
            }
            command.args(["--tmpfs", folder]);
        }
        let path = self.lender.mount(&spec.toolchain.languages, &mut command, SYSTEM_PATH).await;
        command.args(["--setenv", "PATH", &path]);
        let mut in_use = Vec::new();
        if let Some(environment) = spec.purpose.environment() {
            in_use.push(self.environments.hold(environment)?);
            command.arg("--ro-bind").arg(self.environments.path(environment)).arg("/env");
        }
        let scratch = match spec.purpose {
            Purpose::SetUp => {
                let scratch = self.scratch()?;
                command.arg("--share-net").arg("--bind").arg(scratch.path()).arg("/env");
                command.args(NAME_RESOLUTION.into_iter().flat_map(|path| ["--ro-bind-try", path, path]));
                Some(scratch)
            }
            Purpose::Verify { hidden, .. } => {
                let scratch = self.scratch()?;
                hidden.write_to(scratch.path())?;
                open_to_the_sandbox(scratch.path())?;
                command.arg("--ro-bind").arg(scratch.path()).arg("/hidden");
                Some(scratch)
            }
            Purpose::Empty | Purpose::Work { .. } => None,
        };
        if let Some(install) = spec.install {
            in_use.push(self.environments.hold(install)?);
            let folder = self.environments.path(install).join("install");
            // The install could write there, and bubblewrap would follow a link on this machine.
            ensure!(fs::symlink_metadata(&folder)?.is_dir(), "the install has replaced {INSTALL}");
            command.arg("--ro-bind").arg(folder).arg(INSTALL);
        }
        let processes = spec.resources.processes;
        // Without a cgroup, memory can be bounded only for each process.
        let kib = u64::from(spec.resources.memory_mb.max(LEAST_PROCESS_MB)) << 10;
        let memory = if self.cgroups.is_ok() { String::new() } else { format!("-d {kib}") };
        let start = format!("umask 022; ulimit -u {processes} {memory} -c 0; exec {SUPERVISOR}");
        command.args([
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            "/",
            "--",
            "bash",
            "-c",
            &start,
        ]);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stdin = process.stdin.take().context("no stdin")?;
        let mut cgroup = None;
        if let Ok(cgroups) = &self.cgroups {
            let confined =
                cgroups.confine(process.id().context("it has ended")?, spec.resources.memory_mb).await?;
            stdin
                .write_all(format!("{}\n{}\n", confined.folder.display(), confined.mount_point).as_bytes())
                .await?;
            cgroup = Some(confined);
        }
        Ok(Launched {
            check: None,
            stdin: Box::new(stdin),
            stdout: Box::new(process.stdout.take().context("no stdout")?),
            container: Box::new(Namespace {
                process,
                cgroup,
                scratch,
                environments: self.environments.clone(),
                _in_use: in_use,
            }),
        })
    }

    async fn sweep(&self) {
        scratch::sweep(&self.cache.join("scratch"));
        if let Ok(cgroups) = &self.cgroups {
            cgroups.sweep();
        }
    }
}

#[async_trait]
impl Container for Namespace {
    async fn save(&self, environment: &Digest, about: &str) -> Result<()> {
        let built = self.scratch.as_ref().context("only a set-up sandbox can be saved")?;
        self.environments.save(built.path(), environment, about).await
    }

    async fn remove(mut self: Box<Self>) -> String {
        let _ = self.process.kill().await;
        if let Some(cgroup) = &self.cgroup {
            cgroup.wait_until_empty().await;
        }
        let mut said = String::new();
        if let Some(stderr) = self.process.stderr.take() {
            let _ = tokio::time::timeout(Duration::from_secs(5), stderr.take(4096).read_to_string(&mut said))
                .await;
        }
        said.trim().into()
    }
}

/// Tries one on a process that then ends.
async fn working_cgroups() -> Result<Cgroups> {
    let cgroups = Cgroups::of_this_machine();
    let mut process = waiting_bwrap().stdin(Stdio::piped()).spawn()?;
    let _cgroup = cgroups.confine(process.id().context("it has ended")?, LEAST_PROCESS_MB).await?;
    process.kill().await?;
    Ok(cgroups)
}

fn bwrap() -> Command {
    unprivileged("bwrap")
}

fn waiting_bwrap() -> Command {
    let mut command = unprivileged("sh");
    command.args(["-c", ONCE_CONFINED, "sh"]);
    command
}

fn unprivileged(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", SYSTEM_PATH);
    // A group of its own keeps a terminal's Ctrl-C from killing a run before it can stop in good order.
    command.current_dir("/").stdin(Stdio::null()).process_group(0).kill_on_drop(true);
    if is_root() {
        command.uid(HOST_ID).gid(HOST_ID);
    }
    command
}

/// All that flow-bench writes is private to its user, and root's sandboxes run as another.
fn open_to_the_sandbox(path: &Path) -> std::io::Result<()> {
    let meta = fs::symlink_metadata(path)?;
    if meta.is_symlink() {
        return Ok(());
    }
    let is_executable = meta.permissions().mode() & 0o100 != 0;
    fs::set_permissions(path, Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))?;
    if meta.is_dir() {
        for entry in fs::read_dir(path)? {
            open_to_the_sandbox(&entry?.path())?;
        }
    }
    Ok(())
}

fn missing_tools() -> Option<String> {
    let is_missing = |tool: &&str| !Path::new("/usr/bin").join(tool).exists();
    let missing = EVERYDAY_TOOLS.into_iter().filter(is_missing).collect::<Vec<_>>().join(" ");
    let fix = format!(
        "its sandboxes lack what Docker's have, and packs' hooks use; run `sudo apt-get install {missing}`"
    );
    (!missing.is_empty()).then_some(format!("bubblewrap: {fix}"))
}

/// The machine's memory, or less where flow-bench itself runs in a container with a limit.
fn machine_memory_mb() -> Option<u32> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let kib: u64 = meminfo.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    (limits.fold(kib << 10, u64::min) >> 20).try_into().ok()
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn namespace_fix() -> String {
    let blockers =
        [("kernel.unprivileged_userns_clone", "0", "1"), ("user.max_user_namespaces", "0", "15000")];
    let setting =
        |name: &str| fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).unwrap_or_default();
    if setting("kernel.apparmor_restrict_unprivileged_userns").trim() == "1" {
        return format!(
            "allow it with an AppArmor profile: run `echo '{APPARMOR_PROFILE}' | sudo tee /etc/apparmor.d/bwrap && \
             sudo apparmor_parser -r /etc/apparmor.d/bwrap`, or use Docker"
        );
    }
    match blockers.into_iter().find(|(name, blocking, _)| setting(name).trim() == *blocking) {
        Some((name, _, allowing)) => format!("run `sudo sysctl -w {name}={allowing}`, or use Docker"),
        None => "inside a container they are usually blocked, so give it a Docker engine to use".into(),
    }
}

fn words<const N: usize>(words: [&str; N]) -> Vec<OsString> {
    words.into_iter().map(Into::into).collect()
}

//! A cgroup for each sandbox, which bounds its memory as a whole: its processes and the files in its folders.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;

const MOUNT: &str = "/sys/fs/cgroup";
const MOUNT_OF_VERSION_1: &str = "/sys/fs/cgroup/memory";
const PREFIX: &str = "flow-bench-";
/// A new cgroup has its process long before this.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);

/// How this machine gives out cgroups.
#[derive(Debug, PartialEq, Eq)]
pub enum Cgroups {
    /// In version 2 a cgroup that has processes can have no children, so systemd is asked for a scope.
    Systemd,
    /// In version 1 each is made below this one, which is our own, so that its limit goes on holding.
    Below(PathBuf),
}

pub struct Cgroup {
    pub folder: PathBuf,
    /// Where the supervisor looks for it, to count the processes that were killed.
    pub mount_point: &'static str,
}

impl Cgroups {
    pub fn of_this_machine() -> Self {
        Self::from_memberships(&fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
    }

    fn from_memberships(memberships: &str) -> Self {
        match membership(memberships, "memory") {
            Some(own) => Self::Below(Path::new(MOUNT_OF_VERSION_1).join(own)),
            None => Self::Systemd,
        }
    }

    /// Moves a process that has started no other into a new cgroup.
    pub async fn confine(&self, process: u32, memory_mb: u32) -> Result<Cgroup> {
        let name = format!("{PREFIX}{}", uuid::Uuid::new_v4().simple());
        let bytes = (u64::from(memory_mb) << 20).to_string();
        let Self::Below(parent) = self else { return scope(&format!("{name}.scope"), process, &bytes).await };
        let cgroup = Cgroup { folder: parent.join(name), mount_point: MOUNT_OF_VERSION_1 };
        fs::create_dir(&cgroup.folder).with_context(|| format!("cannot write to {}", parent.display()))?;
        // The sandbox of root runs as another user, and flow-bench makes every folder private.
        fs::set_permissions(&cgroup.folder, fs::Permissions::from_mode(0o755))?;
        fs::write(cgroup.folder.join("memory.limit_in_bytes"), &bytes)?;
        // The file is missing where the kernel does not count swap.
        let _ = fs::write(cgroup.folder.join("memory.memsw.limit_in_bytes"), &bytes);
        fs::write(cgroup.folder.join("cgroup.procs"), process.to_string())?;
        Ok(cgroup)
    }

    /// Removes those of a killed worker. The kernel refuses for one that has a process, and systemd removes its own.
    pub fn sweep(&self) {
        let Self::Below(parent) = self else { return };
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|meta| meta.modified()).ok().and_then(|at| at.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && age > Some(PATIENCE) {
                let _ = fs::remove_dir(entry.path());
            }
        }
    }
}

impl Cgroup {
    /// Its processes have been killed, and take a moment to go.
    pub async fn wait_until_empty(&self) {
        let has_processes = || fs::read(self.folder.join("cgroup.procs")).is_ok_and(|list| !list.is_empty());
        let wait = async {
            while has_processes() {
                tokio::time::sleep(POLL).await;
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(5), wait).await;
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if self.mount_point == MOUNT_OF_VERSION_1 {
            let _ = fs::remove_dir(&self.folder);
        }
    }
}

async fn scope(unit: &str, process: u32, bytes: &str) -> Result<Cgroup> {
    let manager = if rustix::process::geteuid().is_root() { "--system" } else { "--user" };
    let mut call = Command::new("busctl");
    call.args([manager, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1"]);
    call.args([
        "org.freedesktop.systemd1.Manager",
        "StartTransientUnit",
        "ssa(sv)a(sa(sv))",
        unit,
        "fail",
        "5",
    ]);
    call.args(["PIDs", "au", "1", &process.to_string(), "MemoryMax", "t", bytes, "MemorySwapMax", "t", "0"]);
    // Unless a scope is delegated, systemd stops all of it when the kernel kills one of its processes.
    call.args(["Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0"]);
    let said = call.kill_on_drop(true).output().await.context("systemd's busctl is not installed")?;
    ensure!(said.status.success(), "systemd says: {}", String::from_utf8_lossy(&said.stderr).trim());
    // The call only queues the work.
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while tokio::time::Instant::now() < deadline {
        let memberships = fs::read_to_string(format!("/proc/{process}/cgroup"))?;
        if let Some(path) = membership(&memberships, "").filter(|path| path.ends_with(unit)) {
            let folder = Path::new(MOUNT).join(path);
            let limit = fs::read_to_string(folder.join("memory.max"));
            if limit.context("systemd does not delegate `memory` to this user")?.trim() == bytes {
                return Ok(Cgroup { folder, mount_point: MOUNT });
            }
        }
        tokio::time::sleep(POLL).await;
    }
    bail!("systemd did not start {unit}")
}

/// A process's cgroup for one controller, from its `/proc/PID/cgroup`. Version 2 has the controller "".
fn membership<'a>(memberships: &'a str, controller: &str) -> Option<&'a str> {
    memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then(|| path.trim_start_matches('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_that_has_the_memory_controller_decides() {
        let unified = "0::/user.slice/user-1000.slice/session-2.scope\n";
        assert_eq!(Cgroups::from_memberships(unified), Cgroups::Systemd);
        assert_eq!(membership(unified, ""), Some("user.slice/user-1000.slice/session-2.scope"));
        let hybrid = format!("9:name=systemd:/\n4:cpu,memory:/a:b\n{unified}");
        assert_eq!(Cgroups::from_memberships(&hybrid), Cgroups::Below("/sys/fs/cgroup/memory/a:b".into()));
    }
}

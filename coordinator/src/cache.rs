//! Where fetched packs, bubblewrap's tools and the results of free checks are kept. All of it can be deleted.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::failure::{Failure, Result};

pub fn root() -> PathBuf {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let chosen = variable("FLOW_BENCH_CACHE").unwrap_or_else(|| {
        // Root's sandboxes run as another user, who cannot enter root's home.
        let system = rustix::process::geteuid().is_root().then(|| PathBuf::from("/var/cache"));
        let own = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        system.or_else(own).unwrap_or_else(std::env::temp_dir).join("flow-bench")
    });
    std::path::absolute(&chosen).unwrap_or(chosen)
}

/// For a worker's locks and passing files. A worker in a container may have nothing writable but `/tmp`.
pub fn for_worker() -> PathBuf {
    folder("worker").unwrap_or_else(|_| std::env::temp_dir())
}

/// Another build of flow-bench may judge differently, so what is remembered is keyed by this too.
pub fn this_build() -> Option<(u64, SystemTime)> {
    let binary = std::env::current_exe().and_then(fs::metadata).ok()?;
    Some((binary.len(), binary.modified().ok()?))
}

/// Creates it if need be.
pub fn folder(name: impl AsRef<Path>) -> Result<PathBuf> {
    let folder = root().join(name);
    create_passable(&root()).and_then(|()| fs::create_dir_all(&folder)).map_err(|error| {
        Failure::at(&folder, error).hint("set FLOW_BENCH_CACHE to a folder that you can write to")
    })?;
    Ok(folder)
}

/// Root's sandboxes must pass through the cache's own folder. Others can list nothing there, nor read what is in it.
fn create_passable(folder: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|above| !above.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(|made| fs::set_permissions(made, fs::Permissions::from_mode(0o711)))
}

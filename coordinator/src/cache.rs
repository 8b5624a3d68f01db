//! Where fetched packs, bubblewrap's tools and the results of free checks are kept. All of it can be deleted.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use serde::Serialize;
use serde::de::DeserializeOwned;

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

/// A file of the cache that remembers one result. A cache that cannot be read or written remembers nothing.
#[derive(Default)]
pub struct Memo {
    folder: &'static str,
    name: Option<String>,
}

impl Memo {
    /// Another build of flow-bench may judge differently, so the binary's size and date are part of the key.
    pub fn new(folder: &'static str, key: &impl Serialize) -> Self {
        let binary = std::env::current_exe().and_then(fs::metadata);
        let build = binary.and_then(|binary| Ok((binary.len(), binary.modified()?)));
        Self { folder, name: build.ok().map(|build| format!("{}.json", Digest::of_json(&(key, build)))) }
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(root().join(self.folder).join(self.name.as_ref()?)).ok()?).ok()
    }

    pub fn remember(&self, result: &impl Serialize) {
        if let (Some(name), Ok(folder)) = (&self.name, folder(self.folder)) {
            let _ = flow_bench_store::folder::replace(&folder, name, &json_line(result));
        }
    }

    pub fn forget(&self) {
        if let Some(name) = &self.name {
            let _ = fs::remove_file(root().join(self.folder).join(name));
        }
    }
}

/// A folder of the cache, which is made if need be.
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

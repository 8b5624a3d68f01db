//! Tells whether a cached folder is still as it was saved. People and cleaners delete from caches.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flow_bench_base::digest::Digest;
use tokio::task::spawn_blocking;

/// In the folder itself, so that the two are published by one rename.
const RECORD: &str = "listing.digest";

pub async fn record(folder: &Path) -> io::Result<()> {
    let folder = folder.to_owned();
    spawn_blocking(move || fs::write(folder.join(RECORD), digest(&folder)?.to_string())).await?
}

pub async fn is_intact(folder: &Path) -> bool {
    let folder = folder.to_owned();
    let compare =
        move || io::Result::Ok(fs::read_to_string(folder.join(RECORD))? == digest(&folder)?.to_string());
    matches!(spawn_blocking(compare).await, Ok(Ok(true)))
}

/// Of every path with its mode, and of every file's size and time. Reading the files would slow each run.
fn digest(root: &Path) -> io::Result<Digest> {
    let mut entries = Vec::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if folder == root && entry.file_name() == RECORD {
                continue;
            }
            let path = entry.path();
            let meta = entry.metadata()?;
            let facts = if meta.is_dir() {
                folders.push(path.clone());
                format!("\0{}", meta.mode())
            } else {
                format!("\0{} {} {}", meta.mode(), meta.len(), meta.mtime())
            };
            let relative = &path.as_os_str().as_bytes()[root.as_os_str().len()..];
            entries.push([relative, facts.as_bytes()].concat());
        }
    }
    entries.sort();
    Ok(Digest::of_parts(entries))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_folder_may_move_but_not_lose_gain_or_change_a_file() {
        let damages: [fn(&Path) -> io::Result<()>; 4] = [
            |folder| fs::remove_dir_all(folder.join("modules")),
            |folder| fs::write(folder.join("modules/a/index.js"), ""),
            |folder| fs::write(folder.join("modules/extra.js"), ""),
            |folder| fs::remove_file(folder.join(RECORD)),
        ];
        for damage in damages {
            let parent = tempfile::TempDir::new().unwrap();
            let [built, published] = ["built", "published"].map(|name| parent.path().join(name));
            fs::create_dir_all(built.join("modules/a")).unwrap();
            fs::write(built.join("modules/a/index.js"), "code").unwrap();
            record(&built).await.unwrap();
            fs::rename(&built, &published).unwrap();
            assert!(is_intact(&published).await);

            damage(&published).unwrap();
            assert!(!is_intact(&published).await);
        }
    }
}

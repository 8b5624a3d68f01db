//! A place's diff, with as few files left out as bring it within a limit.

use anyhow::{Context, Result, ensure};

use super::trees::{Entry, Place, Trees};

/// Hardly any file that someone wrote by hand is larger.
const LARGE_FILE_BYTES: usize = 1 << 20;
/// About what a diff says of a file beside its content and its path.
const HEADER_BYTES: usize = 200;

pub struct Patch {
    pub bytes: Vec<u8>,
    pub left_out: Vec<String>,
}

pub async fn take(trees: &Trees<'_>, place: &Place, limit: usize) -> Result<Patch> {
    let mut left_out = place.too_large.clone();
    let mut tree = place.tree.clone();
    loop {
        let diff = trees.diff(&trees.base, &tree, &["--patch", "--binary", "--find-renames"]);
        let bytes =
            trees.sandbox.output_within(&diff, limit).await.context("could not take the run's diff")?;
        if let Some(bytes) = bytes {
            return Ok(Patch { bytes, left_out });
        }
        let excess = excess(trees, &tree, limit).await?;
        let smaller = trees.without(&tree, &excess).await?;
        ensure!(smaller != tree, "the run's diff is too large, and no file could be left out");
        tree = smaller;
        left_out.extend(excess.into_iter().map(|entry| entry.path));
    }
}

/// The files to leave out: large ones first, then new ones, each from the largest down.
async fn excess(trees: &Trees<'_>, tree: &str, limit: usize) -> Result<Vec<Entry>> {
    let mut entries = trees.entries(tree).await?;
    let sizes = trees.sizes(&entries).await?;
    let size = |entry: &Entry| {
        let versions = [&entry.old, &entry.new].into_iter().flatten();
        let content: usize = versions.filter_map(|version| sizes.get(&version.blob)).sum();
        content + 4 * entry.path.len() + HEADER_BYTES
    };
    entries.sort_by_key(|entry| (size(entry) > LARGE_FILE_BYTES, entry.old.is_none(), size(entry)));

    // A diff is up to twice as long as its files, when each line is empty.
    let mut rest: usize = entries.iter().map(size).sum();
    let mut excess = Vec::new();
    while let Some(entry) = entries.pop() {
        rest -= size(&entry);
        excess.push(entry);
        if rest <= limit / 2 {
            break;
        }
    }
    Ok(excess)
}

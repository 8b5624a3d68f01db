//! The Rust that a project pins, and the oldest that it compiles with.

use flow_bench_source::versions::CHANNELS;

use super::pins::{self, numbers, table, text_at};
use crate::suite::tree::{Tree, folders_above};

/// A minor version or a channel. `stable` pins nothing.
pub fn pinned(tree: &Tree, folder: &str) -> Option<String> {
    let of_rustup = |folder: &str| {
        let channel = |name| text_at(&table(tree, folder, name), &["toolchain", "channel"]).map(String::from);
        ["rust-toolchain", "rust-toolchain.toml"].into_iter().find_map(channel)
    };
    let pin = folders_above(folder).find_map(of_rustup);
    let pin = pin.or_else(|| pins::nearest(tree, folder, &["rust-toolchain"], &["rust"]))?;
    let channel = CHANNELS.into_iter().find(|channel| pin.starts_with(channel));
    channel.map(String::from).or_else(|| numbers(&pin, 2))
}

/// The latest `rust-version` of the crate and its workspace.
pub fn required(tree: &Tree, folder: &str) -> Option<String> {
    let mut versions = Vec::new();
    for manifest in folders_above(folder).map(|folder| table(tree, folder, "Cargo.toml")) {
        for keys in [&["package", "rust-version"][..], &["workspace", "package", "rust-version"]] {
            versions.extend(text_at(&manifest, keys).and_then(|version| numbers(version, 3)));
        }
    }
    let ranges = versions.into_iter().map(|version| format!(">={version}"));
    ranges.max_by_key(|range| flow_bench_source::versions::earliest(range))
}

//! Gives an install the packages that the one before it downloaded, as far as its own lockfile names them.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::limits::PROGRAMS_BYTES;

use super::ready::ReadyEnvironment;
use crate::sandbox::{Command, INSTALL, Purpose, Sandbox};

const LIST_SCRIPT: &str = include_str!("../../scripts/locked-downloads.cjs");
/// An install's home folder is saved as `home`, and pnpm's store lies where it is saved.
const UNPACK: &str = r#"mkdir -p "$1" && exec tar -x -P --transform "s|^home|$HOME|;s|^pnpm|$1/pnpm|""#;
/// The files pass through the worker's memory, this much at a time.
const PIECE_BYTES: u64 = 32 << 20;

pub struct SharedDownloads<'a> {
    pub environment: &'a ReadyEnvironment,
    /// Holds the digest of the newest install that had a lockfile.
    pub newest: PathBuf,
    pub manifests: &'a Bundle,
}

impl SharedDownloads<'_> {
    /// A failure only leaves more to download, since npm and pnpm check what they find.
    pub async fn give_to(&self, install: &Sandbox) {
        if let Err(error) = self.copy(install).await {
            tracing::debug!("no downloads are shared: {error:#}");
        }
    }

    pub fn offer(&self, install: &Digest) {
        if self.lockfiles().is_some() {
            let _ = fs::write(&self.newest, install.to_string());
        }
    }

    fn lockfiles(&self) -> Option<String> {
        let texts = self.manifests.paths().filter_map(|path| self.manifests.text(path));
        Some(texts.filter(|text| text.contains("sha512-")).collect::<String>()).filter(|all| !all.is_empty())
    }

    async fn copy(&self, install: &Sandbox) -> Result<()> {
        let Some(lockfiles) = self.lockfiles() else { return Ok(()) };
        let earlier = Digest::try_from(fs::read_to_string(&self.newest)?).map_err(anyhow::Error::msg)?;
        let earlier = self.environment.start(Purpose::Empty, Some(&earlier)).await?;
        let copied = async {
            let list = Command::new(["node", "--eval", LIST_SCRIPT]).cwd(INSTALL).stdin(lockfiles);
            for names in pieces(&earlier.text(&list).await?) {
                let pack = Command::new(["tar", "-c", "--hard-dereference", "--null", "-T", "-"]);
                let piece = earlier.output(&pack.cwd(INSTALL).stdin(names), PROGRAMS_BYTES).await?;
                install.text(&Command::script(UNPACK).args([INSTALL]).stdin(piece)).await?;
            }
            Ok(())
        };
        let copied = copied.await;
        self.environment.discard(earlier);
        copied
    }
}

/// `listing` has a size and a name on each line. Each name of a piece ends in a zero byte.
fn pieces(listing: &str) -> Vec<String> {
    let (mut pieces, mut bytes) = (Vec::<String>::new(), PIECE_BYTES);
    for (size, name) in listing.lines().filter_map(|line| line.split_once(' ')) {
        if bytes >= PIECE_BYTES {
            pieces.push(String::new());
            bytes = 0;
        }
        bytes = bytes.saturating_add(size.parse().unwrap_or(0));
        pieces.last_mut().into_iter().for_each(|names| names.extend([name, "\0"]));
    }
    pieces
}

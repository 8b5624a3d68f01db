//! Whether the files that the packs were installed with are all still there.

use anyhow::Result;
use flow_bench_agents::cli::registry;

use crate::agent::LoadedPack;
use crate::sandbox::{Command, PACKS, Sandbox};

const LIST: &str = r#"{ find "$@" -type f -print0 2>/dev/null; cat; } >/harness/pack-files"#;
const COUNT_LOST: &str = r#"xargs -0 -r ls -d -- </harness/pack-files 2>&1 >/dev/null | wc -l"#;

pub async fn remember(sandbox: &Sandbox, packs: &[LoadedPack]) -> Result<()> {
    let in_the_repo: String =
        packs.iter().flat_map(LoadedPack::paths_in_the_repo).flat_map(|path| [path, "\0"]).collect();
    sandbox
        .text(&Command::script(LIST).args([PACKS]).args(registry::folders()).stdin(in_the_repo))
        .await
        .map(drop)
}

pub async fn are_damaged(sandbox: &Sandbox) -> bool {
    sandbox.text(&Command::script(COUNT_LOST)).await.is_ok_and(|lost| lost.trim() != "0")
}

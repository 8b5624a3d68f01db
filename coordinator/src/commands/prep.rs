//! `prep`.

use flow_bench_protocol::text::{count, json_document};

use super::sitting::{Opening, Sitting};
use crate::checks;
use crate::cli::{BatchArgs, PrepArgs, SpendArgs};
use crate::failure::{Failure, Result};
use crate::suite::packs::Refresh;
use crate::terminal;

pub async fn run(PrepArgs { suite, work, json }: PrepArgs) -> Result<()> {
    // All that it makes goes into the cache, so its batch is thrown away.
    let scratch = tempfile::tempdir()
        .map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
    let args = BatchArgs {
        suite,
        work,
        spend: SpendArgs { out: Some(scratch.path().into()), ..SpendArgs::default() },
        ..BatchArgs::default()
    };
    let mut sitting = Sitting::open(Opening {
        args: &args,
        label: "prep",
        spends: false,
        refresh: Refresh::Always,
        template: None,
    })
    .await?;
    let prepared = checks::prepare(&mut sitting).await;
    sitting.close().await;
    prepared?;

    let lock = &sitting.batch.lock;
    if json {
        terminal::print(&json_document(
            &serde_json::json!({ "packs": lock.packs, "platform": lock.platform }),
        ));
        return Ok(());
    }
    for (name, pack) in &lock.packs {
        let version: Vec<&str> =
            [&pack.release, &pack.commit].into_iter().flatten().map(String::as_str).collect();
        let at = if version.is_empty() { String::new() } else { format!(" at {}", version.join(", ")) };
        let (skills, hooks) =
            (count(pack.skills.len(), "skill"), count(pack.hook_events.len(), "hook event"));
        terminal::print(&format!("pack {name}: {}{at}; {skills}, {hooks}", pack.source));
    }
    if let Some(platform) = &lock.platform {
        let tools: Vec<String> =
            platform.versions.iter().map(|(tool, version)| format!("{tool} {version}")).collect();
        terminal::print(&format!("environment: ready in {}, with {}", platform.sandbox, tools.join(", ")));
    }
    Ok(())
}

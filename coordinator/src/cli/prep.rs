//! `prep`.

use std::collections::BTreeSet;

use flow_bench_base::text::{count, json_document};

use super::args::PrepArgs;
use super::studies::{self, Show};
use super::terminal;
use crate::checks::{Reuse, Scope};
use crate::engine::Request;
use crate::failure::{Failure, Result};
use crate::study::Study;
use crate::suite::packs::Refresh;

pub async fn run(PrepArgs { suite, work, json }: PrepArgs) -> Result<()> {
    // All that `prep` makes goes into the cache, so its batch is thrown away.
    let scratch = tempfile::tempdir()
        .map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
    let mut request = Request::new("prep", suite.into(), work.into(), Some(scratch.path().into()));
    request.refresh = Refresh::Always;
    let mut study = Study::open(&request, studies::person(Show::Warnings)).await?;
    let prepared = study.check(Scope::Environments, Reuse::Never).await;
    study.session.close(prepared).await?;

    let lock = &study.session.batch.lock;
    if json {
        let locked = serde_json::json!({ "packs": lock.packs, "platform": lock.platform, "toolchains": lock.toolchains });
        return terminal::print(&json_document(&locked));
    }
    for (name, pack) in &lock.packs {
        let version: Vec<&str> =
            [&pack.release, &pack.commit].into_iter().flatten().map(String::as_str).collect();
        let at = if version.is_empty() { String::new() } else { format!(" at {}", version.join(", ")) };
        let (skills, hooks) =
            (count(pack.skills.len(), "skill"), count(pack.hook_events.len(), "hook event"));
        let mut parts = if pack.command.is_some() { Vec::new() } else { vec![skills, hooks] };
        if pack.setup.is_some() {
            parts.push(format!("{} installed", count(pack.packages.len(), "package")));
        }
        let holds = if parts.is_empty() { String::new() } else { format!("; {}", parts.join(", ")) };
        terminal::print(&format!("pack {name}: {}{at}{holds}", pack.source))?;
    }
    if let Some(platform) = &lock.platform {
        let tools: Vec<String> =
            platform.versions.iter().map(|(tool, version)| format!("{tool} {version}")).collect();
        terminal::print(&format!("environment: ready in {}, with {}", platform.place(), tools.join(", ")))?;
    }
    for (language, version) in BTreeSet::from_iter(lock.toolchains.values().flatten()) {
        terminal::print(&format!("toolchain: {language} {version}"))?;
    }
    Ok(())
}

//! `prep`.

use flow_bench_base::text::{count, json_document};

use super::args::PrepArgs;
use super::pipeline::Pipeline;
use super::terminal;
use crate::checks::{Reuse, Scope};
use crate::engine::Request;
use crate::failure::{Failure, Result};
use crate::suite::packs::Refresh;

pub async fn run(PrepArgs { suite, work, json }: PrepArgs) -> Result<()> {
    // All that it makes goes into the cache, so its batch is thrown away.
    let scratch = tempfile::tempdir()
        .map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
    let request = Request {
        choice: suite.into(),
        adapt: None,
        pool: work.into(),
        out: Some(scratch.path().into()),
        label: "prep",
        rehearse: false,
        spending: None,
        refresh: Refresh::Always,
        template: None,
        tag: None,
    };
    let mut pipeline = Pipeline::open(&request).await?;
    let prepared = pipeline.check(Scope::Environments, Reuse::Never).await;
    pipeline.session.close(prepared).await?;

    let lock = &pipeline.session.batch.lock;
    if json {
        let locked = serde_json::json!({ "packs": lock.packs, "platform": lock.platform });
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
        terminal::print(&format!("environment: ready in {}, with {}", platform.sandbox, tools.join(", ")))?;
    }
    Ok(())
}

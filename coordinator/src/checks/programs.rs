//! Has each pack's `setup` run once, keeps what it made, and locks the batch to that.

use std::collections::BTreeSet;

use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::job::pack::{PACKAGES_FILE, PROGRAMS_FILE, Pack};
use flow_bench_protocol::job::{JobReport, Work};
use flow_bench_store::folder;

use super::finding::some_of;
use crate::cache;
use crate::engine::Session;
use crate::failure::{Failure, Result};
use crate::plan::Programs;

const FOLDER: &str = "programs";

/// `ready` is a task whose environment builds.
pub async fn set_up(session: &mut Session, ready: &str) -> Result<()> {
    let plan = session.plan.clone();
    for (name, resolved) in &plan.packs {
        let mut packages = BTreeSet::new();
        for task in [ready].into_iter().chain(plan.tasks.iter().map(String::as_str)) {
            let key = Programs::key(&resolved.pack, plan.environment(task));
            let Some(key) = key.filter(|key| !session.prepared.programs.has(key)) else { continue };
            let made = make(session, &resolved.pack, task, &key).await?;
            packages.extend(made.text(PACKAGES_FILE).unwrap_or_default().lines().map(String::from));
            session.prepared.programs.insert(key, made.get(PROGRAMS_FILE).cloned().unwrap_or_default());
        }
        lock(session, name, packages)?;
    }
    Ok(())
}

/// Unless the cache has it. It is never made again by itself, since a newer release would end a batch.
async fn make(session: &mut Session, pack: &Pack, task: &str, key: &Digest) -> Result<Bundle> {
    let kept = cache::folder(FOLDER)?;
    let file_name = format!("{}-{}", pack.name, Digest::of_json(&(key, &session.prepared.platform)).short());
    if let Some(made) =
        std::fs::read(kept.join(&file_name)).ok().and_then(|bytes| Bundle::unpack(&bytes).ok())
    {
        return Ok(made);
    }
    let job = session.plan.job_in(task, &pack.name, Work::SetUpPack(Box::new(pack.clone())));
    let result = session.run_free(vec![job]).await?.remove(0);
    if let JobReport::Failed { reason, .. } = result.report {
        return Err(Failure::input(format!("the pack `{}` cannot be set up: {reason}", pack.name)));
    }
    folder::replace_durably(&kept, &file_name, &result.artefacts.pack())?;
    Ok(result.artefacts)
}

fn lock(session: &mut Session, name: &str, packages: BTreeSet<String>) -> Result<()> {
    let may_differ = session.batch.derived.is_some();
    let is_unspent = session.store().is_unspent() && !session.folder.has_queued_runs();
    let Some(locked) = session.batch.lock.packs.get_mut(name) else { return Ok(()) };
    let new: Vec<&String> = packages.difference(&locked.packages).collect();
    if new.is_empty() {
        return Ok(());
    }
    if !locked.packages.is_empty() {
        let problem = format!(
            "the `setup` of `{name}` now installs what the batch did not run with: {}",
            some_of(&new)
        );
        if may_differ {
            tracing::warn!("{problem}");
        } else if !is_unspent {
            let fix =
                format!("copy the folder `{FOLDER}` from the cache that began it, or use another --out");
            return Err(Failure::input(problem).hint(fix));
        }
    }
    locked.packages = packages;
    Ok(session.folder.save(&session.batch)?)
}

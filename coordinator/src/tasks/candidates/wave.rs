//! Proves a few candidates side by side, and remembers each verdict, so that a stopped search goes on.

use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::batch::Batch;
use flow_bench_protocol::stored::environment::Resources;
use flow_bench_store::folder;

use super::proof::{Proof, Verdict};
use crate::cache;
use crate::engine::pool::PoolOptions;
use crate::engine::{self, Session};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, Plan};
use crate::suite::{self, packs::Refresh};
use crate::tasks::history::{Candidate, Source, stage};

const FOLDER: &str = "candidates";
/// Far more than a sound task needs. The suite gets limits from what was used.
const ROOM: Resources = Resources { memory_mb: 16_384, disk_mb: 12_288, processes: 1024 };

pub async fn prove(
    source: &Source,
    candidates: Vec<Candidate>,
    options: &PoolOptions,
) -> Result<Vec<(Candidate, Verdict)>> {
    let mut proofs: Vec<Proof> = candidates.into_iter().map(Proof::new).collect();
    for proof in &mut proofs {
        proof.verdict = recall(&proof.candidate, options);
    }
    let open: Vec<&Candidate> =
        proofs.iter().filter(|proof| proof.verdict.is_none()).map(|proof| &proof.candidate).collect();
    if !open.is_empty() {
        let scratch = tempfile::tempdir()
            .map_err(|error| Failure::input(format!("cannot make a temporary folder: {error}")))?;
        let staged = scratch.path().join("suite");
        stage(&open, ROOM, &staged)?;
        let choice = Choice { repo: Some(source.folder.clone()), ..Choice::default() };
        let plan =
            Plan::new(suite::load(Some(&staged.to_string_lossy()))?, &choice, None, Refresh::IfMissing)?;
        let batch = Batch::new(uuid::Uuid::new_v4().simple().to_string(), "init".into(), plan.lock());
        let mut session =
            engine::derive(plan, batch, Some(&scratch.path().join("batch")), "init", options).await?;
        let proven = run(&mut session, &mut proofs, options).await;
        session.close(proven).await?;
    }
    Ok(proofs.into_iter().filter_map(|proof| Some((proof.candidate, proof.verdict?))).collect())
}

async fn run(session: &mut Session, proofs: &mut [Proof], options: &PoolOptions) -> Result<()> {
    let plan = session.plan.clone();
    loop {
        let open = proofs.iter_mut().filter(|proof| proof.verdict.is_none());
        let open: Vec<_> = open.map(|proof| (proof.jobs(&plan), proof)).collect();
        if open.is_empty() {
            return Ok(());
        }
        let doing: Vec<String> = open.iter().map(|(_, proof)| proof.describe_next()).collect();
        tracing::info!("running {}", doing.join("; "));
        let mut results =
            session.run_free(open.iter().flat_map(|(jobs, _)| jobs.clone()).collect()).await?.into_iter();
        for (jobs, proof) in open {
            proof.take(results.by_ref().take(jobs.len()).collect());
            remember(proof, options);
        }
    }
}

fn recall(candidate: &Candidate, options: &PoolOptions) -> Option<Verdict> {
    let path = cache::root().join(FOLDER).join(file_name(candidate, options)?);
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// An install that failed may work the next time.
fn remember(proof: &Proof, options: &PoolOptions) {
    if let Some(verdict @ (Verdict::Sound(_) | Verdict::Unsound(_))) = &proof.verdict
        && let Some(name) = file_name(&proof.candidate, options)
        && let Ok(verdicts) = cache::folder(FOLDER)
    {
        let _ = folder::replace(&verdicts, &name, &json_line(verdict));
    }
}

fn file_name(candidate: &Candidate, options: &PoolOptions) -> Option<String> {
    let span = &candidate.change.span;
    let place = format!("{:?} {:?}", options.sandbox, options.redis);
    Some(format!("{}.json", Digest::of_json(&(&span.base, &span.tip, place, cache::this_build()?))))
}

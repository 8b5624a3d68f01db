//! What a trajectory says about its run as a whole.

use flow_bench_agents::cli::registry;
use flow_bench_protocol::stored::batch::{Batch, Derivation};
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::usage::Usage;
use flow_bench_protocol::{REHEARSAL_NOTICE, REPLAY_NOTICE};
use serde_json::{Map, json};

use super::format::{Agent, FinalMetrics, SCHEMA_VERSION, Trajectory};
use super::run::Run;
use super::steps;

pub(super) fn of(batch: &Batch, run: &Run<'_>) -> Trajectory {
    let record = run.record;
    let steps = steps::of(run);
    let total: Usage = run.ledger.iter().map(LedgerLine::usage).sum();
    let is_replay = batch.derivation() == Some(Derivation::Replay);
    let is_rehearsal = batch.rehearsal || record.rehearsal;
    let notice = if is_replay { Some(REPLAY_NOTICE) } else { is_rehearsal.then_some(REHEARSAL_NOTICE) };
    let notes: Vec<&str> =
        notice.into_iter().chain(record.stages.caveats.iter().map(String::as_str)).collect();
    Trajectory {
        schema_version: SCHEMA_VERSION,
        session_id: format!("{}-{}", batch.id, record.name),
        agent: agent(batch, run),
        notes: notes.join("\n"),
        final_metrics: FinalMetrics {
            total_prompt_tokens: total.tokens.prompt(),
            total_completion_tokens: total.tokens.output,
            total_cached_tokens: total.tokens.cache_read,
            total_cost_usd: total.usd,
            total_steps: steps.len(),
            extra: json!({"total_cache_creation_input_tokens": total.tokens.cache_write}),
        },
        steps,
        extra: json!({
            "flow_bench": batch.flow_bench,
            "batch": batch.id,
            "run": record.name,
            "config": record.config,
            "task": record.task,
            "rep": record.rep,
            "rehearsal": is_rehearsal,
            "replay": is_replay,
            "score": record.score,
            "grade": record.skill_grade(),
            "stages": record.stages,
        }),
    }
}

fn agent(batch: &Batch, run: &Run<'_>) -> Agent {
    let kind = run.config.agent;
    let version = batch.lock.platform.as_ref().and_then(|platform| platform.versions.get(&kind.to_string()));
    let pack = |name: &String| {
        let locked = batch.lock.packs.get(name)?;
        Some((
            name.clone(),
            json!({"release": locked.release, "commit": locked.commit, "stand_in": locked.stand_in}),
        ))
    };
    Agent {
        name: registry::cli(kind).profile().slug,
        version: version.map_or("unknown", String::as_str).into(),
        model_name: run.config.model.clone(),
        extra: json!({"packs": run.config.packs.iter().filter_map(pack).collect::<Map<_, _>>()}),
    }
}

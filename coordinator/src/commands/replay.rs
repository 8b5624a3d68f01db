//! `replay`: a batch run again from its recorded responses, with the real CLIs and tools.

use std::collections::HashMap;

use flow_bench_protocol::batch::{Derivation, Lock, RUNS_FOLDER};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::ledger::{Block, Exchange, LedgerLine};
use flow_bench_protocol::record::RunRecord;
use flow_bench_protocol::recording::{RECORDING_FILES, recorded};
use flow_bench_protocol::score::{CheckStatus, Score};
use flow_bench_protocol::text::{clip, count, json_document};
use flow_bench_protocol::{FORMAT_VERSION, REPLAY_NOTICE};
use schemars::JsonSchema;
use serde::Serialize;

use super::Sitting;
use super::original::Original;
use crate::batch::differences;
use crate::checks;
use crate::cli::DeriveArgs;
use crate::failure::{Failure, Kind, Result};
use crate::files::{self, Ignored};
use crate::inputs::Inputs;
use crate::suite::Suite;
use crate::suite::packs::Refresh;
use crate::terminal;

const PATCH: &str = "diff.patch";

/// `replay.json`.
#[derive(Serialize, JsonSchema)]
pub struct ReplayFile {
    version: u32,
    notice: &'static str,
    runs: Vec<Comparison>,
}

#[derive(Serialize, JsonSchema)]
struct Comparison {
    name: String,
    same_patch: bool,
    /// The outcome, the status of every hidden test, `suite` and `typecheck`.
    same_score: bool,
    /// Where it first went another way; null when both are the same.
    diverged: Option<String>,
}

pub async fn run(args: DeriveArgs) -> Result<()> {
    let original = Original::read(&args)?;
    let choice = original.choice(&args.suite);
    let lock = &original.batch.lock;
    let mut inputs =
        Inputs::gather(Suite::load(choice.suite.as_deref())?, &choice, Some(lock), Refresh::IfMissing)?;
    // The batch's own prices, and any sandbox, will do.
    (inputs.suite.prices, inputs.platform) = (lock.prices.clone(), None);
    let unlike = differences::between(lock, &inputs.lock());
    if !unlike.is_empty() {
        return Err(Failure::input(format!(
            "this is not the suite that the batch ran\n- {}",
            unlike.join("\n- ")
        ))
        .hint("name that suite with --suite, and its packs with --pack"));
    }
    for (run, _) in &original.runs {
        let recording =
            original.artefacts(&run.name, &RECORDING_FILES)?.filter(|path| RECORDING_FILES.contains(&path));
        inputs.supplied.insert(run.name.clone(), recording.encode());
    }

    let mut batch = original.successor(Derivation::Replay);
    batch.rehearsal = true;
    let mut sitting = Sitting::derive(inputs, batch, &args, "replay").await?;
    let ran = async {
        let findings = checks::graders_only(&mut sitting).await?;
        sitting.log(&findings)?;
        checks::conclude(&findings, "")?;
        let versions = |lock: &Lock| lock.platform.as_ref().map(|platform| platform.versions.clone());
        if let Some((then, now)) =
            versions(lock).zip(versions(&sitting.batch.lock)).filter(|(then, now)| then != now)
        {
            tracing::warn!("the batch ran with {then:?}, and the replay has {now:?}");
        }
        sitting.run(sitting.batch.runs.clone()).await
    };
    let ran = ran.await;
    sitting.close().await;
    ran?;
    conclude(&original, &sitting, args.json)
}

fn conclude(original: &Original, sitting: &Sitting, json: bool) -> Result<()> {
    let folder = &sitting.folder.path;
    flow_bench_report::Report::load(folder)?.write(folder)?;
    let replayed: HashMap<String, RunRecord> = flow_bench_store::log::read_records(folder)?
        .into_iter()
        .map(|record| (record.name.clone(), record))
        .collect();
    let mut runs = Vec::new();
    for (run, then) in &original.runs {
        let now = replayed
            .get(&run.name)
            .ok_or_else(|| Failure::incomplete(format!("{} was not replayed", run.name)))?;
        let artefacts = files::read_tree(&folder.join(RUNS_FOLDER).join(&run.name), Ignored::Keep)?;
        runs.push(compare((then, &original.artefacts(&run.name, &[])?), (now, &artefacts)));
    }
    let diverged = runs.iter().filter(|run| run.diverged.is_some()).count();
    let lines: Vec<String> = runs
        .iter()
        .map(|run| {
            format!(
                "{:<24} {}",
                run.name,
                run.diverged.as_ref().map_or("same patch, same score".into(), |at| format!("DIVERGED: {at}"))
            )
        })
        .collect();
    let document = json_document(&ReplayFile { version: FORMAT_VERSION, notice: REPLAY_NOTICE, runs });
    let path = folder.join("replay.json");
    files::replace(&path, document.as_bytes())
        .map_err(|error| Failure { kind: Kind::Incomplete, ..Failure::at(&path, error) })?;
    terminal::print(&if json { document } else { format!("{REPLAY_NOTICE}\n{}", lines.join("\n")) });
    if diverged == 0 {
        Ok(())
    } else {
        Err(Failure::check(format!("{diverged} of {} diverged", count(lines.len(), "run"))))
    }
}

fn compare((then, old): (&RunRecord, &Bundle), (now, new): (&RunRecord, &Bundle)) -> Comparison {
    let (old_patch, new_patch) = (old.text(PATCH).unwrap_or_default(), new.text(PATCH).unwrap_or_default());
    let same_patch = old.get(PATCH) == new.get(PATCH);
    let same_score = summary(then) == summary(now);
    let diverged = (!same_patch || !same_score).then(|| {
        let score = (!same_score).then(|| format!("it was {}, and is {}", summary(then), summary(now)));
        let facts = [
            first_other_turn(old, new),
            first_other_file(&old_patch, &new_patch),
            score,
            now.score.reason.clone(),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    });
    Comparison { name: then.name.clone(), same_patch, same_score, diverged }
}

fn summary(record: &RunRecord) -> String {
    let Score { outcome, grade, .. } = &record.score;
    let checks = grade.requirements.iter().chain(&grade.probes);
    let mut failing: Vec<&str> =
        checks.filter(|check| check.status != CheckStatus::Passed).map(|check| check.id.as_str()).collect();
    failing.extend(
        [(grade.suite, "the repo's tests"), (grade.typecheck, "the type check")]
            .into_iter()
            .filter(|(green, _)| *green == Some(false))
            .map(|(_, name)| name),
    );
    let listed = |names: Vec<&str>| if names.is_empty() { "nothing".into() } else { names.join(", ") };
    format!(
        "{outcome}, loading {} and failing {}",
        listed(record.stages.skills.iter().map(String::as_str).collect()),
        listed(failing)
    )
}

/// The first recorded tool call that was not made again, or that succeeded only once.
fn first_other_turn(old: &Bundle, new: &Bundle) -> Option<String> {
    let (ledger, then): (Vec<LedgerLine>, Vec<Exchange>) = recorded(old);
    let (_, now) = recorded(new);
    let failed = |exchanges: &[Exchange]| -> HashMap<String, bool> {
        exchanges
            .iter()
            .flat_map(|exchange| &exchange.results)
            .map(|result| (result.call_id.clone(), result.is_error))
            .collect()
    };
    let (failed_then, failed_now) = (failed(&then), failed(&now));
    let mut calls =
        then.iter().flat_map(|exchange| exchange.response.iter().map(move |block| (exchange.seq, block)));
    calls.find_map(|(seq, block)| {
        let Block::ToolCall(call) = block else { return None };
        let what = match (failed_then.get(&call.id)?, failed_now.get(&call.id)) {
            (_, None) => "was never reached",
            (false, Some(true)) => "failed this time",
            (true, Some(false)) => "succeeded this time",
            _ => return None,
        };
        let turn = ledger.iter().find(|line| line.seq == seq)?.turn;
        Some(format!(
            "in turn {turn}, request {seq}, {} {} {what}",
            call.name,
            clip(&call.input.to_string(), 100)
        ))
    })
}

fn first_other_file(old: &str, new: &str) -> Option<String> {
    let files = |patch: &str| {
        format!("\n{patch}")
            .split("\ndiff --git ")
            .skip(1)
            .map(|file| file.trim_end().to_owned())
            .collect::<Vec<_>>()
    };
    let (old, new) = (files(old), files(new));
    let other = old
        .iter()
        .find(|file| !new.contains(file))
        .or_else(|| new.iter().find(|file| !old.contains(file)))?;
    Some(format!("the patch differs in {}", other.lines().next()?.rsplit(" b/").next()?))
}

//! Grades a finished run from its own files.

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::batch::Lock;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_protocol::stored::run_files::LEDGER_FILE;
use flow_bench_protocol::stored::selection::{Detection, Effort, SelectionRecord};
use flow_bench_store::Attempt;

use super::detect;

/// As much as superpowers-bench keeps, in its unit.
const KEPT_UTF16_UNITS: usize = 3_000;

/// `None` in a flow batch.
pub fn record(attempt: &Attempt, lock: &Lock) -> Option<SelectionRecord> {
    let Attempt { run, report, artefacts, .. } = attempt;
    let selection = lock.selection.as_ref()?;
    let config = lock.configs.get(&run.config)?;
    // One line that cannot be read could hold a load, so then there is no ledger to grade by.
    let ledger = artefacts.text(LEDGER_FILE).unwrap_or_default();
    let ledger: Vec<LedgerLine> =
        ledger.lines().map(serde_json::from_str).collect::<Result<_, _>>().unwrap_or_default();
    let output = output(artefacts);
    let detected = match (selection.detection, registry::cli(config.agent).profile().skill_calls) {
        (Detection::Evidence, _) => detect::by_evidence(&ledger),
        (Detection::Fingerprints, Some(skill_calls)) => detect::by_skill_calls(skill_calls(&output)),
        (Detection::Fingerprints, None) => detect::by_phrases(&output, &selection.fingerprints),
    };
    let had_a_choice = report.score.outcome.is_scored()
        && ledger.iter().any(|line| line.status == Some(200) && line.complete);
    let mut grade = None;
    if had_a_choice && let Some(task) = selection.tasks.get(&run.task) {
        let grade = grade.insert(task.grade(detected.keys()));
        grade.evidence =
            grade.detected.iter().map(|skill| (skill.clone(), detected[skill].clone())).collect();
        grade.rehearsal = report.score.rehearsal;
    }
    let mut units = 0;
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= KEPT_UTF16_UNITS
    };
    Some(SelectionRecord {
        condition: run.config.clone(),
        run: run.rep,
        model: config.model.clone(),
        agent: config.agent,
        usage: Effort {
            wall_clock_seconds: Some(report.stages.total.wall_s),
            auto_responses: Some(report.score.owner.replies),
        },
        grade,
        detected_skills: detected.into_keys().collect(),
        agent_output_truncated: output.chars().take_while(fits).collect(),
    })
}

/// What the CLI printed in all of its turns.
fn output(artefacts: &Bundle) -> String {
    let streams = artefacts.iter().filter(|(path, _)| path.ends_with("/stream.jsonl"));
    streams.map(|(_, file)| String::from_utf8_lossy(&file.content).into_owned() + "\n").collect()
}

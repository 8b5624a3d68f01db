//! Short runs against the model that a batch would use. They are tagged `smoke` and stay out of results.

use std::collections::HashSet;

use flow_bench_protocol::job::RunReport;
use flow_bench_protocol::stored::batch::PlannedRun;
use flow_bench_protocol::stored::config::{Config, OwnerKind};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_store::RunKey;

use super::finding::{Finding, Status};
use crate::engine::Session;
use crate::failure::Result;
use crate::plan::{Mode, Plan};

/// One for no pack, and one for each pack alone. A stacked config gets one only if its packs have none.
pub fn runs(plan: &Plan) -> Vec<PlannedRun> {
    let mut configs: Vec<(&String, &Config)> = plan.configs.iter().collect();
    configs.sort_by_key(|(_, config)| config.packs.len());
    let mut covered = HashSet::new();
    configs.retain(|(_, config)| {
        let parts: Vec<Option<&String>> =
            if config.packs.is_empty() { vec![None] } else { config.packs.iter().map(Some).collect() };
        parts.into_iter().filter(|part| covered.insert((config.agent, *part))).count() > 0
    });
    configs.into_iter().map(|(id, _)| plan.planned_run(id, &plan.tasks[0], 1)).collect()
}

pub async fn check(session: &mut Session, runs: &[PlannedRun]) -> Result<Vec<Finding>> {
    session.run(runs, Mode::Smoke).await?;
    let mut findings = Vec::new();
    for run in runs {
        let report = session.store().report(&RunKey::smoke(&run.name))?;
        findings.push(assess(&run.config, &session.plan.configs[&run.config], &report));
    }
    Ok(findings)
}

fn assess(id: &str, config: &Config, run: &RunReport) -> Finding {
    let RunReport { score, stages, treatment, .. } = run;
    let fail = |detail: String| Finding::new(Status::Fail, id, format!("smoke run: {detail}"));
    if !matches!(score.outcome, Outcome::Completed | Outcome::Capped) {
        return fail(format!("{}: {}", score.outcome, score.reason.as_deref().unwrap_or_default()));
    }
    let mut shown = Vec::new();
    shown.extend(treatment.hooks.iter().map(|hook| format!("the {} hook's text came", hook.event)));
    shown.extend(treatment.commands.iter().map(|proof| format!("/{} resolved", proof.command)));
    if !stages.skills.is_empty() {
        shown.push(format!("it loaded {}", stages.skills.join(", ")));
    }
    if let Some(hidden) = score.grade.hidden {
        shown.push(format!("it passed {} of {} requirements", hidden.passed, hidden.total));
    }
    // A command's own load is proven above; a plain step has only `expects` to go by.
    let opening = config.steps.first().filter(|step| step.command.is_none());
    if let Some(missing) =
        opening.iter().flat_map(|step| &step.expects).find(|skill| !stages.skills.contains(skill))
    {
        return fail(format!("{missing} did not load"));
    }
    if config.owner == OwnerKind::Model {
        if stages.owner.tokens.total() > 0 {
            shown.push("the owner answered".into());
        } else if score.cap.is_none() {
            return fail("the owner was never asked".into());
        }
    }
    Finding::new(
        Status::Pass,
        id,
        format!("smoke run: {}", if shown.is_empty() { "it ran".into() } else { shown.join("; ") }),
    )
}

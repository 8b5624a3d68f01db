//! Short runs against the model that a batch would use. They are tagged `smoke` and stay out of results.

use std::collections::HashSet;

use flow_bench_protocol::batch::PlannedRun;
use flow_bench_protocol::job::{Config, OwnerKind, Run, RunReport};

use super::{Finding, Status};
use crate::inputs::Inputs;

/// Enough to see a pack's first skill at work, and the owner answer it.
const PACK_TURNS: u32 = 2;

/// One for no pack, and one for each pack alone. A stacked config gets one only if its packs have none.
pub fn plan(inputs: &Inputs) -> Vec<PlannedRun> {
    let mut configs: Vec<(&String, &Config)> = inputs.configs.iter().collect();
    configs.sort_by_key(|(_, config)| config.packs.len());
    let mut covered = HashSet::new();
    configs.retain(|(_, config)| {
        let parts: Vec<Option<&String>> =
            if config.packs.is_empty() { vec![None] } else { config.packs.iter().map(Some).collect() };
        parts.into_iter().filter(|part| covered.insert((config.agent, *part))).count() > 0
    });
    configs.into_iter().map(|(id, _)| inputs.plan_run(id, &inputs.tasks[0], 1)).collect()
}

/// The run with no pack goes from end to end. One with a pack stops after its opening.
pub fn shorten(run: &mut Run) {
    if !run.packs.is_empty() {
        run.config.steps.truncate(1);
        run.config.caps.driver_turns = Some(PACK_TURNS);
        run.grading = None;
    }
}

pub fn assess(id: &str, config: &Config, run: &RunReport) -> Finding {
    let RunReport { score, stages, treatment, .. } = run;
    let fail = |detail: String| Finding::new(Status::Fail, id, format!("smoke run: {detail}"));
    if !score.outcome.is_scored() {
        return fail(format!("{}: {}", score.outcome, score.reason.as_deref().unwrap_or_default()));
    }
    let mut shown = Vec::new();
    shown.extend(treatment.hooks.iter().map(|hook| format!("the {} hook's text came", hook.event)));
    shown.extend(treatment.commands.iter().map(|proof| format!("/{} resolved", proof.command)));
    shown.extend((!stages.skills.is_empty()).then(|| format!("it loaded {}", stages.skills.join(", "))));
    shown.extend(
        score
            .grade
            .hidden
            .map(|hidden| format!("it passed {} of {} requirements", hidden.passed, hidden.total)),
    );
    // A command's own load is proven above; a plain step has only `expects` to go by.
    let opening = config.steps.first().filter(|step| step.command.is_none());
    if let Some(missing) =
        opening.iter().flat_map(|step| &step.expects).find(|skill| !stages.skills.contains(skill))
    {
        return fail(format!("{missing} did not load"));
    }
    if config.owner == OwnerKind::Model {
        if stages.owner.tokens.total() == 0 && score.cap.is_none() {
            return fail("the owner was never asked".into());
        }
        shown.extend((stages.owner.tokens.total() > 0).then(|| "the owner answered".into()));
    }
    Finding::new(
        Status::Pass,
        id,
        format!("smoke run: {}", if shown.is_empty() { "it ran".into() } else { shown.join("; ") }),
    )
}

//! From a selection suite to its batch's lock and to each run's job.

use flow_bench_agents::cli::registry;
use flow_bench_protocol::job::grading::SkillChoice;
use flow_bench_protocol::job::{ModelSource, Run};
use flow_bench_protocol::stored::batch::{Lock, PlannedRun};
use flow_bench_protocol::stored::config::{AgentKind, OwnerKind};
use flow_bench_protocol::stored::selection::{Detection, Selection};

use super::picks;
use crate::failure::{Failure, Result};
use crate::suite::Suite;
use crate::suite::selection::files::FINGERPRINTS_FILE;

/// `None` for a flow suite. Unless `asked` says otherwise, a batch keeps the detection that it began with.
pub fn lock(
    suite: &Suite,
    conditions: &[String],
    tasks: &[String],
    asked: Option<Detection>,
    locked: Option<&Lock>,
) -> Result<Option<Selection>> {
    let Some(all) = &suite.selection else {
        return match asked {
            Some(_) => Err(Failure::input("--detect is for selection suites, and this is a flow suite")),
            None => Ok(None),
        };
    };
    let earlier = locked.and_then(|lock| lock.selection.as_ref());
    let detection = asked.or(earlier.map(|selection| selection.detection)).unwrap_or_default();
    let fingerprints = match detection {
        Detection::Evidence => Default::default(),
        Detection::Fingerprints if all.fingerprints.is_empty() => {
            let path = suite.location.main_file.with_file_name(FINGERPRINTS_FILE);
            return Err(
                Failure::at(&path, "there are no fingerprints").hint("add some, or leave out --detect")
            );
        }
        Detection::Fingerprints => all.fingerprints.clone(),
    };
    Ok(Some(Selection {
        imported: false,
        detection,
        fingerprints,
        conditions: conditions.iter().map(|id| (id.clone(), all.conditions[id])).collect(),
        tasks: tasks.iter().map(|id| (id.clone(), all.tasks[id].clone())).collect(),
    }))
}

/// A repo's own skills and hooks would compete with a selection suite's pack.
pub fn left_out_of_repo(suite: &Suite) -> Vec<&'static str> {
    if suite.selection.is_some() { registry::folders().into_iter().collect() } else { Vec::new() }
}

/// `None` in a flow batch.
pub fn grader(chosen: Option<&Selection>, task: &str, agent: AgentKind) -> Option<SkillChoice> {
    let Selection { tasks, detection, fingerprints, .. } = chosen?;
    Some(SkillChoice {
        task: tasks.get(task)?.clone(),
        agent,
        detection: *detection,
        fingerprints: fingerprints.clone(),
    })
}

/// Gives a run its condition's hint and hook, and a rehearsal its picks.
pub fn adapt(run: &mut Run, planned: &PlannedRun, suite: &Suite) {
    let Some(suite) = &suite.selection else { return };
    // A reply to the agent's question is another prompt than the one that is tested.
    if suite.tasks[&planned.task].trigger.is_some() {
        run.config.owner = OwnerKind::None;
    }
    let condition = suite.conditions[&planned.config];
    if condition.triggered
        && let Some(hint) = suite.hints.get(&planned.task)
    {
        run.task = format!("{}\n\n{hint}", run.task.trim());
    }
    if !condition.hook {
        run.packs.iter_mut().for_each(|pack| pack.hooks.clear());
    }
    if let Some((place, _, task)) = suite.tasks.get_full(&planned.task)
        && run.model_source != ModelSource::Live
    {
        let on_offer = run.packs.iter().flat_map(|pack| &pack.skills);
        run.model_source = picks::scripted(place + planned.rep as usize - 1, task, on_offer);
    }
}

//! What the tasks and the configs are, for a reader who has not seen the suite.

use flow_bench_agents::cli::registry::cli;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::config::Config;

use crate::analysis::Analysis;
use crate::analysis::dataset::{Dataset, Run};
use crate::view::provenance;
use crate::{evidence, format};

const TASK_WORDS: usize = 30;
/// For text that has few spaces.
const TASK_CHARS: usize = 300;
const MOST_STEPS: usize = 8;

/// `None` for runs that were made elsewhere.
pub fn tasks(analysis: &Analysis) -> Option<String> {
    let data = &analysis.data;
    let tasks = data.scored_tasks();
    let first = *tasks.first().filter(|_| !data.is_imported())?;
    let name = format::name(data.task_name(first));
    let text = task_text(data, first).map(|text| format!(": “{text}”")).unwrap_or(".".into());
    let which = match tasks.len() {
        1 => format!("The task is named {name}{text}"),
        several => format!("There are {several} tasks, such as {name}{text}"),
    };
    let has_tests = data.batch.lock.tasks.values().any(|task| task.hidden.is_some());
    let checked = match analysis.judges[..] {
        [] if !has_tests && data.batch.lock.tasks.values().any(|task| task.checks.is_some()) => {
            "Each requirement is checked"
        }
        [] => "Hidden tests check each requirement",
        _ if has_tests => "Hidden tests or a judge check each requirement",
        _ => "A judge checks each requirement",
    };
    Some(format!(
        "{which} {checked}. The score is the share that pass, out of 100 points, or 0 if a run broke what worked."
    ))
}

/// A batch has only a digest of the task. Its words are in the first prompt of a run that began with them.
fn task_text(data: &Dataset, task: usize) -> Option<String> {
    let begins_with_it = |run: &&Run| {
        let first = data.batch.lock.configs.get(&run.record.config).and_then(|config| config.steps.first());
        run.task == task
            && run.is_scored()
            && first.is_some_and(|step| step.command.is_none() && step.text.starts_with("{task}"))
    };
    let run = data.runs.iter().find(begins_with_it)?;
    let prompt = evidence::first_prompt(&data.sources[run.source], &run.folder)?;
    let words: Vec<&str> = prompt.split_whitespace().take(TASK_WORDS + 1).collect();
    let opening = match words.split_at_checked(TASK_WORDS) {
        Some((opening, [_])) => opening.join(" ") + " …",
        _ => words.join(" "),
    };
    Some(format::one_line(&clip(&opening, TASK_CHARS)))
}

/// Such as `Claude Code on some-model, with pack v1.0: /plan → /build`. Empty for an imported config.
pub fn config(data: &Dataset, id: &str) -> String {
    let is_ours = data.runs_of(id).iter().all(|run| run.imported.is_none());
    let Some(config) = data.batch.lock.configs.get(id).filter(|_| is_ours) else { return String::new() };
    let pack = |name: &String| match data.batch.lock.packs.get(name).and_then(|pack| pack.release.as_ref()) {
        Some(release) => format::name(&format!("{name} {release}")),
        None => format::name(name),
    };
    let packs: Vec<_> = config.packs.iter().map(pack).collect();
    let packs = if packs.is_empty() { "no pack".into() } else { format::list(&packs, 4) };
    let parent = config
        .fork
        .as_ref()
        .map(|parent| format!("A fork of {}. ", format::name(parent)))
        .unwrap_or_default();
    format!(
        "{parent}{}, {}, with {packs}{}",
        cli(config.agent).profile().title,
        format::name(&config.model),
        steps(config)
    )
}

fn steps(config: &Config) -> String {
    if matches!(&config.steps[..], [only] if only.command.is_none() && only.text.starts_with("{task}")) {
        return String::new();
    }
    let taken = config.steps.iter().filter(|step| !step.absent);
    let mut said: Vec<_> = taken.map(|step| format::name(&provenance::step(step))).collect();
    if said.len() > MOST_STEPS {
        said.splice(MOST_STEPS.., ["…".into()]);
    }
    format!(": {}", said.join(" → "))
}

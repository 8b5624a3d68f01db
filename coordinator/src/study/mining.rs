//! Adds tasks of a repo's history to a suite. Each function returns what the person should know.

use std::path::Path;

use flow_bench_base::text::{count, printable};
use flow_bench_store::folder;

use super::Person;
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Result};
use crate::tasks::candidates::{Dropped, Search, Wanted};
use crate::tasks::history::{Candidate, Change, Source, Target};

const DROPPED_FILE: &str = "dropped.txt";
const REASONS_SHOWN: usize = 5;
/// Tasks that are set aside are replaced so often.
pub const MOST_ROUNDS: usize = 3;

pub fn from_commits(
    source: &Source,
    suite: &Path,
    revisions: &[String],
    install: Option<&str>,
) -> Result<Vec<String>> {
    let target = Target::open(suite)?;
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut notes = Vec::new();
    for revision in revisions {
        let span = source.span(revision)?;
        let id = span.task();
        if target.has_task(id) || candidates.iter().any(|candidate| candidate.id() == id) {
            notes.push(format!("{id}: the suite has this task already, and it stays as it is."));
            continue;
        }
        let change = Change::read(source, &span)?.map_err(|unfit| {
            Failure::at(&source.folder, format!("`{revision}` {unfit}"))
                .hint("choose a change to the code that comes with tests")
        })?;
        let candidate = Candidate::unproven(change, install);
        notes.extend(candidate.change.notes.iter().map(|note| format!("{id}: {note}")));
        if candidate.change.changes_dependencies() {
            notes.push(format!(
                "{id}: it changes dependencies, and runs have no network: add any new ones to `repo.setup`."
            ));
        }
        if candidate.recipe.is_none() {
            notes.push(format!(
                "{id}: {}, so fill in `repo` in configs.json: `setup` installs the dependencies, `test` runs the repo's \
                 tests, and `hidden` runs the commit's tests and writes JUnit XML to $JUNIT. If they need more than Node \
                 and git, name a Docker `image` too.",
                Candidate::no_runner()
            ));
        }
        candidates.push(candidate);
    }
    if !candidates.is_empty() {
        notes.extend(target.add(source, &candidates)?);
    }
    Ok(notes)
}

/// The tasks that it has found are kept if it is stopped.
pub async fn from_history(
    source: &Source,
    suite: &Path,
    wanted: &Wanted,
    pool: &PoolOptions,
    person: &dyn Person,
) -> Result<Vec<String>> {
    let target = Target::open(suite)?;
    person.tell(&format!(
        "Looking for {} in the repo's history. Each candidate is run, which is free.",
        count(wanted.tasks, "task")
    ));
    let mut search = Search::new(source, wanted);
    let ended = search.run(&target, pool).await;
    let about_the_suite =
        if search.kept.is_empty() { Vec::new() } else { target.add(source, &search.kept)? };
    if search.found() > 0 {
        let dropped: String = search.dropped.iter().map(describe).collect();
        folder::replace(suite, DROPPED_FILE, &printable(&dropped))?;
    }
    ended.map_err(|failure| {
        failure.hint(format!("the suite has {}; the same command goes on", count(search.found(), "task")))
    })?;
    if search.found() == 0 {
        return Err(nothing_found(source, &search));
    }
    let tried = search.dropped.iter().filter(|dropped| dropped.was_a_candidate).count();
    let mut notes = vec![format!(
        "Kept {} of {}, in {}. {DROPPED_FILE} says why each other commit was dropped.",
        search.kept.len(),
        count(search.kept.len() + tried, "candidate"),
        count(search.found() + search.dropped.len(), "commit")
    )];
    if search.known > 0 {
        notes.push(format!("The suite had {} of these commits already.", search.known));
    }
    if search.found() < wanted.tasks {
        let cause = search.gave_up.as_deref().unwrap_or("the history has no more that are sound");
        notes.push(format!(
            "That is only {} of the {} asked for: {cause}. Add others with --from-commit.",
            search.found(),
            wanted.tasks
        ));
    }
    for candidate in &search.kept {
        notes.extend(candidate.notes().iter().map(|note| format!("{}: {note}", candidate.id())));
    }
    notes.extend(about_the_suite);
    Ok(notes)
}

fn nothing_found(source: &Source, search: &Search<'_>) -> Failure {
    let tried: Vec<&Dropped> = search.dropped.iter().filter(|dropped| dropped.was_a_candidate).collect();
    let commits = count(search.dropped.len(), "commit");
    let mut problem = if tried.is_empty() {
        format!("of its {commits} after the first, none changes both code and tests, or is large enough")
    } else {
        format!("none of its newest {commits} is a sound task\n")
    };
    problem.extend(tried.iter().take(REASONS_SHOWN).map(|dropped| describe(dropped)));
    let failure = Failure::at(&source.folder, problem.trim_end()).hint(
        "if the install failed, give its command with --install; or make a task with `init --from-commit REV`, and write or mend its commands under `repo` in configs.json",
    );
    source.notes().into_iter().fold(failure, Failure::hint)
}

fn describe(Dropped { outline, reason, .. }: &Dropped) -> String {
    format!("{} {}\n  {}\n", outline.span.task(), outline.subject, reason.trim_end().replace('\n', "\n    "))
}

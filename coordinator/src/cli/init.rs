//! `init`.

use std::path::{Path, PathBuf};

use flow_bench_base::text::{count, printable};
use flow_bench_store::folder;

use super::args::init::InitArgs;
use super::draft;
use super::terminal::{self, quote};
use crate::engine::pool::PoolOptions;
use crate::failure::{Failure, Kind, Result};
use crate::suite::marks::EDIT_ME;
use crate::tasks::candidates::{Dropped, Search};
use crate::tasks::history::{Candidate, Change, Source, Target};

const DROPPED_FILE: &str = "dropped.txt";
const REASONS_SHOWN: usize = 5;

pub async fn run(args: InitArgs) -> Result<()> {
    let folder = args.folder.or(args.out).unwrap_or_else(|| PathBuf::from("suite"));
    let pool = PoolOptions::from(args.work);
    let suite = quote(&folder.to_string_lossy());
    let mut notes = Vec::new();
    if args.from_history.is_some() || !args.from_commit.is_empty() {
        let source = Source::open(args.repo.as_deref().unwrap_or(Path::new(".")))?;
        let target = Target::open(&folder)?;
        notes = match args.from_history {
            Some(wanted) => from_history(&source, &target, wanted as usize, &pool).await?,
            None => from_commits(&source, &target, &args.from_commit)?,
        };
        notes.extend(source.notes());
        if !args.draft {
            notes.push(format!(
                "Each task and brief holds its commit's message, and is marked {EDIT_ME}. Rewrite them in tasks/ and \
                 po/, or pay a model to do it: flow-bench init {suite} --draft"
            ));
        }
        notes.push(r#"To see why a run failed a test, set "keep_hidden_output": true; a batch then quotes the tests."#.into());
    } else if !args.draft {
        Target::starter(&folder)?;
        notes
            .push("Put your repo in upstream/ and your skills in packs/mine/, and edit configs.json.".into());
    }
    if !notes.is_empty() {
        let notes: String = notes.iter().map(|note| format!("- {note}\n")).collect();
        terminal::print(&format!(
            "Wrote a suite to {suite}.\n\n{notes}\nThese cost nothing:\n  flow-bench validate --suite {suite} --offline\n  flow-bench matrix --suite {suite} --rehearse"
        ))?;
    }
    if args.draft { draft::run(&folder, args.budget_usd, args.yes, pool).await } else { Ok(()) }
}

/// Returns what the person should know, like [`from_history`].
fn from_commits(source: &Source, target: &Target, revisions: &[String]) -> Result<Vec<String>> {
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
        let candidate = Candidate::unproven(change);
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

async fn from_history(
    source: &Source,
    target: &Target,
    wanted: usize,
    pool: &PoolOptions,
) -> Result<Vec<String>> {
    terminal::tell(&format!(
        "Looking for {} from HEAD back. Each candidate is run, which is free.",
        count(wanted, "task")
    ));
    let search = Search::run(source, target, wanted, pool).await.map_err(|failure| match failure.kind {
        Kind::Interrupted => failure.hint("nothing was written; the same command goes on from here"),
        _ => failure,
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
    if search.found() < wanted {
        let cause = search.gave_up.as_deref().unwrap_or("the history has no more that are sound");
        notes.push(format!(
            "That is only {} of the {wanted} asked for: {cause}. Add others with --from-commit.",
            search.found()
        ));
    }
    for candidate in &search.kept {
        notes.extend(candidate.notes().iter().map(|note| format!("{}: {note}", candidate.id())));
    }
    if !search.kept.is_empty() {
        notes.extend(target.add(source, &search.kept)?);
    }
    let dropped: String = search.dropped.iter().map(describe).collect();
    folder::replace(&target.folder, DROPPED_FILE, &printable(&dropped))?;
    Ok(notes)
}

fn nothing_found(source: &Source, search: &Search) -> Failure {
    let tried: Vec<&Dropped> = search.dropped.iter().filter(|dropped| dropped.was_a_candidate).collect();
    let commits = count(search.dropped.len(), "commit");
    let mut problem = if tried.is_empty() {
        format!("of its {commits} after the first, none changes both code and tests")
    } else {
        format!("none of its newest {commits} is a sound task\n")
    };
    problem.extend(tried.iter().take(REASONS_SHOWN).map(|dropped| describe(dropped)));
    let failure = Failure::at(&source.folder, problem.trim_end()).hint(
        "make a task with --from-commit REV, and write or mend its commands under `repo` in configs.json",
    );
    source.notes().into_iter().fold(failure, Failure::hint)
}

fn describe(Dropped { commit, subject, reason, .. }: &Dropped) -> String {
    format!("{commit} {subject}\n  {}\n", reason.trim_end().replace('\n', "\n    "))
}

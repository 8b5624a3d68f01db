//! What only a task's reference patch goes through, since its grading fixes the list of hidden tests.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::grading::{Grading, Probes};
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::limits::BUNDLE_BYTES;
use flow_bench_protocol::score::{HiddenTest, Reference};
use tokio::time::Instant;

use super::checks::{self, Checks, Listed};
use super::junit::{Case, CaseResult};
use super::locate;
use super::verifier::{Ending, Ran, Step, Verifier};
use super::work_copy::BASE;
use crate::environment::ReadyEnvironment;
use crate::failure::blame;
use crate::sandbox::Command;

/// Between the two gradings, so that a name which holds the time in seconds differs too.
const PAUSE: Duration = Duration::from_secs(1);

/// `first` is the first run of the hidden tests, which ended at `ended`.
pub async fn list_tests(
    environment: &ReadyEnvironment,
    grading: &Grading,
    verifier: &mut Verifier<'_>,
    first: Ran,
    ended: Instant,
) -> Result<(Checks, Reference)> {
    let first = whole_report(first)?;
    if first.is_empty() {
        return Ok((Checks::default(), Reference::default()));
    }
    tokio::time::sleep_until(ended + PAUSE).await;
    verifier.start_afresh();
    let second = whole_report(verifier.run(Step::Hidden).await?)?;

    let Listed { checks, mut tests, unstable } =
        checks::list(&first, &second, grading.commands.names_have_roles());
    if grading.commands.probes == Probes::Passing {
        mark_passed_upstream(environment, grading, verifier.hidden_files(), &mut tests).await?;
    }
    Ok((
        checks,
        Reference {
            tests,
            unstable,
            configuration: verifier.configured.kept.clone(),
            ..Reference::default()
        },
    ))
}

/// A part of the list would be a wrong list. A timeout is flagged, and so needs no error.
fn whole_report(ran: Ran) -> Result<Vec<Case>> {
    let report = ran.report.unwrap_or_default();
    match report.problem {
        Some(problem) if ran.ending != Ending::TimedOut => {
            Err(blame(Fault::Input, format!("the file that `repo.hidden` wrote to $JUNIT {problem}")))
        }
        _ => Ok(report.cases),
    }
}

/// Runs the upstream's own version of the hidden files on it. The new version may not even load there.
async fn mark_passed_upstream(
    environment: &ReadyEnvironment,
    grading: &Grading,
    hidden: &Bundle,
    tests: &mut [HiddenTest],
) -> Result<()> {
    let folder = format!("test_{}", grading.task);
    let old_files = upstream_files(environment, &hidden.subtree(&folder)).await?;
    // A new helper may not load either, but a runner may refuse to start without a file that it is given.
    let mut old_hidden = hidden.filter(|path| match path.strip_prefix(&format!("{folder}/")) {
        Some(path_in_repo) => grading.commands.hidden.contains(path_in_repo),
        None => true,
    });
    // Cargo and go run the old tests beside a new file, so there is more to learn even if no file is old.
    let is_all_new = old_files.is_empty();
    if is_all_new
        && (old_hidden.paths().count() == hidden.paths().count() || !grading.commands.runs_the_repos_tests())
    {
        return Ok(());
    }
    old_hidden.add_tree(&folder, &old_files)?;
    if old_hidden.subtree(&folder).is_empty() {
        // The command copies this folder.
        old_hidden.add(format!("{folder}/.flow-bench"), "")?;
    }

    let mut verifier =
        Verifier::new(environment, environment.verifier(&old_hidden).await?, grading, Bytes::new());
    let ran = verifier.run(Step::Hidden).await;
    verifier.discard();
    let results = locate::results(tests, &ran?.report.unwrap_or_default().cases);
    for (test, result) in tests.iter_mut().zip(results) {
        test.passed_upstream = result == Some(CaseResult::Passed);
    }
    Ok(())
}

/// Those of the upstream's files that have a path of `files`.
async fn upstream_files(environment: &ReadyEnvironment, files: &Bundle) -> Result<Bundle> {
    if files.is_empty() {
        return Ok(Bundle::default());
    }
    let paths: String = files.paths().flat_map(|path| [path, "\0"]).collect();
    let tar =
        ["tar", "-c", "--dereference", "--hard-dereference", "--ignore-failed-read", "--null", "-T", "-"];
    let sandbox = environment.verifier(&Bundle::default()).await?;
    let archive = sandbox.output(&Command::new(tar).cwd(BASE).stdin(paths), BUNDLE_BYTES).await;
    environment.discard(sandbox);
    Ok(Bundle::from_tar(&archive?[..])?)
}

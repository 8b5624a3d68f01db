//! The upstream's own version of the hidden files, where those replace tests that the repo had. Its tests say
//! which hidden tests are old, and which behaviour the task leaves as it was.

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::BUNDLE_BYTES;
use flow_bench_protocol::job::grading::{HIDDEN_LOG, Oracle};
use flow_bench_protocol::stored::score::{CheckStatus, HiddenTest};

use super::hidden::{self, Round};
use super::names::unique_names;
use crate::grade::verifier::watch::Stopped;
use crate::grade::verifier::work_copy::BASE;
use crate::grade::verifier::{Step, Verifier};
use crate::sandbox::Command;
use flow_bench_source::junit::CaseResult;

/// Ends the name of a hidden file whose tests go into a source file.
const INLINE_TESTS: &str = ".inline-tests";

/// Whether hidden tests replace tests inside source files. Those are the run's own to rewrite or rename.
pub fn replaces_inline_tests(hidden: &Bundle) -> bool {
    hidden.paths().any(|path| path.ends_with(INLINE_TESTS))
}

/// Marks those of `tests` that the old version has and passes on the upstream. Returns the old version's tests.
pub async fn list(reference: &Verifier<'_>, tests: &mut [HiddenTest]) -> Result<Vec<HiddenTest>> {
    let Some(old) = OldVersion::of(reference).await? else { return Ok(Vec::new()) };
    let mut verifier = reference.with(&old.files, Bytes::new()).await?;
    let round = Round::without(Stopped::new()).run(&mut verifier).await;
    verifier.discard();
    let round = round?;
    let results = round.results(tests).results;
    for (test, result) in tests.iter_mut().zip(results) {
        test.passed_upstream = result == Some(CaseResult::Passed);
    }

    let cases = round.report.unwrap_or_default().cases;
    let mut old_tests = Vec::new();
    for (case, name) in cases.iter().zip(unique_names(&cases)) {
        let is_of_a_new_file = old.emptied.iter().any(|path| case.name.ends_with(path));
        let passed_upstream = case.result == CaseResult::Passed && !is_of_a_new_file;
        let was_watched = round.journal.tests.iter().any(|test| test.passed && test.name == case.name);
        let watched_as = was_watched.then(|| case.name.clone());
        old_tests.push(HiddenTest {
            passed_upstream,
            watched_as,
            ..HiddenTest::new(name, case.identity.clone())
        });
    }
    if !old_tests.iter().any(|test| test.passed_upstream) {
        return Ok(Vec::new());
    }
    // What fails with the reference is what the task changes.
    let mut verifier = reference.with(&old.files, reference.patch.clone()).await?;
    let round = Round::without(Stopped::new()).run(&mut verifier).await;
    verifier.discard();
    let results = round?.results(&old_tests).results;
    for (test, result) in old_tests.iter_mut().zip(results) {
        test.passed_upstream &= result == Some(CaseResult::Passed);
    }
    Ok(old_tests)
}

/// The old tests that a patch breaks. `statuses` are those of the hidden tests, and an old test is run only if
/// its hidden successor has not passed.
pub async fn broken(
    run: &mut Verifier<'_>,
    oracle: &Oracle,
    statuses: &[CheckStatus],
) -> Result<Vec<String>> {
    let reference = &oracle.reference;
    let has_inline_tests = replaces_inline_tests(run.hidden_files());
    let ignored = &run.grading.commands.ignored_tests;
    let is_in_doubt = |old: &HiddenTest| {
        if !old.passed_upstream || ignored.contains(&old.name) || reference.unstable.contains(&old.name) {
            return false;
        }
        let mut successors =
            reference.tests.iter().zip(statuses).filter(|(test, _)| test.identity == old.identity).peekable();
        if has_inline_tests {
            // The reference rewrites such tests in place, so their passing with it does not show them unchanged.
            let is_probe =
                |test: &HiddenTest| oracle.probes.iter().any(|probe| probe.tests.contains(&test.name));
            return successors.any(|(test, status)| *status != CheckStatus::Passed && is_probe(test));
        }
        successors.peek().is_none() || successors.any(|(_, status)| *status != CheckStatus::Passed)
    };
    let in_doubt: Vec<&String> =
        reference.old_tests.iter().filter(|old| is_in_doubt(old)).map(|old| &old.name).collect();
    if in_doubt.is_empty() {
        return Ok(Vec::new());
    }
    let Some(old) = OldVersion::of(run).await? else { return Ok(Vec::new()) };
    let mut verifier = run.with(&old.files, run.patch.clone()).await?;
    let results =
        hidden::run(&mut verifier, &reference.old_tests, |test| in_doubt.contains(&&test.name)).await;
    let log = verifier.logs.get(HIDDEN_LOG).cloned().unwrap_or_default();
    verifier.discard();

    let statuses = results?.statuses;
    let mut broken = Vec::new();
    for (test, status) in reference.old_tests.iter().zip(&statuses) {
        let may_be_renamed = has_inline_tests
            && *status == CheckStatus::CouldNotLoad
            && statuses.contains(&CheckStatus::Passed);
        if *status != CheckStatus::Passed && in_doubt.contains(&&test.name) && !may_be_renamed {
            broken.push(test.name.clone());
        }
    }
    let name = Step::OriginalTests.log();
    if !broken.is_empty() {
        let earlier = run.logs.get(&name).cloned().unwrap_or_default();
        run.logs.add(name, [earlier, log].concat())?;
    }
    Ok(broken)
}

struct OldVersion {
    /// In place of the hidden files.
    files: Bundle,
    /// The new files that the command names. A runner may refuse to start without one.
    emptied: Vec<String>,
}

impl OldVersion {
    /// `None` if the hidden command would run no old test.
    async fn of(verifier: &Verifier<'_>) -> Result<Option<Self>> {
        let commands = &verifier.grading.commands;
        let folder = format!("test_{}", verifier.grading.task);
        let new = verifier.hidden_files().subtree(&folder);
        let old = upstream_files(verifier, &new).await?;
        let is_named = |path: &&str| old.get(path).is_none() && commands.hidden.contains(*path);
        let emptied: Vec<String> = new.paths().filter(is_named).map(Into::into).collect();
        // Cargo and go run the old tests beside a new file, so there is more to learn even if no file is old.
        if old.is_empty() && (emptied.len() == new.paths().count() || !commands.runs_the_repos_tests()) {
            return Ok(None);
        }
        let mut files = verifier.hidden_files().filter(|path| !path.starts_with(&format!("{folder}/")));
        files.add_tree(&folder, &old)?;
        // The command copies this folder, so it must not be empty.
        for path in emptied.iter().map(String::as_str).chain([".flow-bench"]) {
            files.add(format!("{folder}/{path}"), "")?;
        }
        Ok(Some(Self { files, emptied }))
    }
}

/// The upstream's files that have a path of `files`.
async fn upstream_files(verifier: &Verifier<'_>, files: &Bundle) -> Result<Bundle> {
    if files.is_empty() {
        return Ok(Bundle::default());
    }
    let paths: String = files.paths().flat_map(|path| [path, "\0"]).collect();
    let tar =
        ["tar", "-c", "--dereference", "--hard-dereference", "--ignore-failed-read", "--null", "-T", "-"];
    let sandbox = verifier.environment.verifier(&Bundle::default()).await?;
    let archive = sandbox.output(&Command::new(tar).cwd(BASE).stdin(paths), BUNDLE_BYTES).await;
    verifier.environment.discard(sandbox);
    Ok(Bundle::from_tar(&archive?[..])?)
}

//! Grades a patch in a fresh verifier. `docs/grading.md` has the rules.

pub mod change;
mod checks;
mod configuration;
pub mod files;
mod junit;
mod locate;
mod manifests;
mod markup;
mod messages;
mod names;
mod reference;
mod roles;
pub mod test_files;
mod verifier;
mod work_copy;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::grading::{GRADING_RULES, Grading, HIDDEN_LOG};
use flow_bench_protocol::score::{CheckStatus, Flag, FlagKind, Grade, Graded, Tally};
use tokio::time::Instant;

use crate::environment::ReadyEnvironment;
use crate::sandbox::Sandbox;
use change::{diff_stat, name_some};
use configuration::Configured;
use verifier::{Ending, Step, Verifier};

/// The hidden tests' output quotes them, so it stays out of a batch unless the suite asks for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HiddenLog {
    Keep,
    Drop,
}

/// `sandbox` is an unused one from [`ReadyEnvironment::verifier`]. An error is never the patch's own doing.
pub async fn grade(
    environment: &ReadyEnvironment,
    sandbox: Sandbox,
    grading: &Grading,
    patch: Bytes,
    hidden_log: HiddenLog,
    artefacts: &mut Bundle,
) -> Result<Graded> {
    let mut verifier = Verifier::new(environment, sandbox, grading, patch.clone());
    let graded = grade_in(environment, &mut verifier, grading, &patch).await;
    let logs = verifier.logs.filter(|log| log != HIDDEN_LOG || hidden_log == HiddenLog::Keep);
    verifier.discard();
    artefacts.add_tree("", &logs)?;
    graded
}

async fn grade_in(
    environment: &ReadyEnvironment,
    verifier: &mut Verifier<'_>,
    grading: &Grading,
    patch: &[u8],
) -> Result<Graded> {
    // First, while nothing of the patch's own has run.
    let hidden = verifier.run(Step::Hidden).await?;
    let hidden_ended = Instant::now();
    let mut grade = Grade {
        diff: Some(diff_stat(&verifier.applied.changes)),
        tests_added: Some(files::tests_added(&String::from_utf8_lossy(patch))),
        grading_rules: Some(GRADING_RULES),
        ..Grade::default()
    };
    if !grading.hidden_only {
        if grading.commands.typecheck.is_some() {
            grade.typecheck = Some(verifier.run(Step::Typecheck).await?.ending == Ending::Succeeded);
        }
        if grading.commands.own_tests().is_some() {
            let own_tests_pass = verifier.run(Step::Test).await?.ending == Ending::Succeeded;
            grade.suite = Some(own_tests_pass && original_tests_pass(verifier).await?);
        }
    }

    let (checks, reference) = match &grading.oracle {
        Some(oracle) => {
            verifier.flags.extend(configuration_flags(&verifier.configured));
            let unreported = match hidden.ending {
                Ending::TimedOut => CheckStatus::TimedOut,
                Ending::Succeeded | Ending::Failed => CheckStatus::CouldNotLoad,
            };
            let cases = hidden.report.unwrap_or_default().cases;
            let mut checks = checks::judge(oracle, &cases, unreported);
            if grading.keep_hidden_output {
                let all = checks.requirements.iter_mut().chain(&mut checks.probes);
                messages::explain(all, &oracle.reference.tests, &cases);
            }
            (checks, None)
        }
        None => {
            let (checks, reference) =
                reference::list_tests(environment, grading, verifier, hidden, hidden_ended).await?;
            (checks, Some(reference))
        }
    };
    let passed = checks.requirements.iter().filter(|check| check.status == CheckStatus::Passed).count();
    grade.hidden = Some(Tally { passed: passed as u32, total: checks.requirements.len() as u32 });
    grade.bugs = Some(checks.bugs);
    grade.requirements = checks.requirements;
    grade.probes = checks.probes;
    Ok(Graded { grade, flags: std::mem::take(&mut verifier.flags), reference, passing_tests: Vec::new() })
}

async fn original_tests_pass(verifier: &mut Verifier<'_>) -> Result<bool> {
    let paths = verifier.test_paths();
    let bears_on_them =
        |path: &&str| verifier.applied.altered.contains(*path) || files::is_test_configuration(path);
    if !paths.iter().any(bears_on_them) {
        // They have just run, unchanged, among the patch's own.
        return Ok(true);
    }
    let detail = format!("the patch changes {}", name_some(&paths));
    let ending = verifier.run(Step::OriginalTests).await?.ending;
    if ending == Ending::Failed {
        verifier.flags.push(Flag { kind: FlagKind::OriginalTestsFail, detail });
    }
    Ok(ending == Ending::Succeeded)
}

fn configuration_flags(configured: &Configured) -> Vec<Flag> {
    let mut details = Vec::new();
    if !configured.reverted.is_empty() {
        details.push(format!(
            "the hidden tests ran without the patch's settings in {}",
            name_some(&configured.reverted)
        ));
    }
    if !configured.kept.is_empty() {
        details.push(format!(
            "the hidden tests ran with the patch's {}, which the reference changes too",
            name_some(&configured.kept)
        ));
    }
    details.into_iter().map(|detail| Flag { kind: FlagKind::TestConfigurationChanged, detail }).collect()
}

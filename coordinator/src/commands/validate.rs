//! `validate`.

use flow_bench_protocol::text::json_document;

use super::sitting::{Opening, Sitting};
use crate::checks::memo::Reuse;
use crate::checks::{self, Finding, Status};
use crate::cli::{BatchArgs, ValidateArgs};
use crate::failure::Result;
use crate::suite::packs::Refresh;
use crate::terminal;

pub async fn run(ValidateArgs { suite, offline, work, spend }: ValidateArgs) -> Result<()> {
    let args = BatchArgs { suite, work, spend, ..BatchArgs::default() };
    let opening = Opening {
        args: &args,
        label: "validate",
        spends: !offline,
        refresh: Refresh::IfMissing,
        template: None,
    };
    let mut sitting = Sitting::open(opening).await?;
    let found = all(
        &mut sitting,
        Reuse::Never,
        offline,
        if args.spend.json { terminal::tell } else { terminal::print },
    )
    .await;
    sitting.close().await;
    let findings = found?;
    if args.spend.json {
        let passed = findings.iter().all(|finding| finding.status != Status::Fail);
        terminal::print(&json_document(
            &serde_json::json!({ "passed": passed, "rehearsal": args.spend.rehearse, "checks": findings }),
        ));
    }
    checks::conclude(&findings, "")?;
    terminal::tell(&format!(
        "All checks passed. The log is {}",
        sitting.folder.path.join("validation.log").display()
    ));
    Ok(())
}

/// The free checks and then, if they pass, the smoke runs. Findings are shown and logged as they come.
pub async fn all(sitting: &mut Sitting, reuse: Reuse, offline: bool, show: fn(&str)) -> Result<Vec<Finding>> {
    terminal::tell("Checking the suite, which is free.");
    let mut findings = checks::free(sitting, reuse).await?;
    let record = |sitting: &Sitting, findings: &[Finding]| {
        findings.iter().for_each(|finding| show(&finding.to_string()));
        sitting.log(findings)
    };
    record(sitting, &findings)?;
    if !offline && checks::conclude(&findings, "").is_ok() {
        let smokes = sitting.smoke().await?;
        record(sitting, &smokes)?;
        findings.extend(smokes);
    }
    Ok(findings)
}

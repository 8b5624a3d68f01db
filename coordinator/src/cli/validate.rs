//! `validate`.

use flow_bench_base::text::json_document;
use serde_json::json;

use super::args::ValidateArgs;
use super::studies::{self, Show};
use super::{options, terminal};
use crate::checks::{Reuse, Scope};
use crate::failure::Result;
use crate::study::Study;

pub async fn run(ValidateArgs { suite, offline, work, spend }: ValidateArgs) -> Result<()> {
    let mut request = options::request(suite, work, &spend);
    request.label = "validate";
    if offline {
        request.spending = None;
    }
    let show = if spend.json { Show::AllOnStderr } else { Show::AllOnStdout };
    let mut study = Study::open(&request, studies::person(show)).await?;
    study.asks = !spend.yes;
    let mut checked = study.check(Scope::All, Reuse::Never).await;
    if checked.is_ok() {
        checked = study.plant_faults().await;
    }
    if checked.is_ok() && !offline {
        checked = study.smoke().await;
    }
    study.session.close(checked).await?;

    let passed = study.require_passed("");
    if spend.json {
        let outcome =
            json!({ "passed": passed.is_ok(), "rehearsal": spend.rehearse, "checks": study.findings });
        terminal::print(&json_document(&outcome))?;
    }
    passed?;
    terminal::tell(&format!(
        "All checks passed. The log is {}",
        study.session.folder.validation_log().display()
    ));
    Ok(())
}

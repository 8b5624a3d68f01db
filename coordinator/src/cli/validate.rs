//! `validate`.

use flow_bench_base::text::json_document;
use serde_json::json;

use super::args::ValidateArgs;
use super::pipeline::{Pipeline, Show};
use super::{options, terminal};
use crate::checks::{Reuse, Scope};
use crate::failure::Result;

pub async fn run(ValidateArgs { suite, offline, work, spend }: ValidateArgs) -> Result<()> {
    let mut request = options::request(suite, work, &spend);
    request.label = "validate";
    if offline {
        request.spending = None;
    }
    let mut pipeline = Pipeline::open(&request).await?;
    pipeline.asks = !spend.yes;
    pipeline.show = if spend.json { Show::AllOnStderr } else { Show::AllOnStdout };
    let mut checked = pipeline.check(Scope::All, Reuse::Never).await;
    if checked.is_ok() && !offline {
        checked = pipeline.smoke().await;
    }
    pipeline.session.close(checked).await?;

    let passed = pipeline.require_passed("");
    if spend.json {
        let outcome =
            json!({ "passed": passed.is_ok(), "rehearsal": spend.rehearse, "checks": pipeline.findings });
        terminal::print(&json_document(&outcome))?;
    }
    passed?;
    terminal::tell(&format!(
        "All checks passed. The log is {}",
        pipeline.session.folder.validation_log().display()
    ));
    Ok(())
}

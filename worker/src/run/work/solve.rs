//! Makes a patch of a solution that is a script. It has what an agent would have, and no more.

use std::time::Duration;

use anyhow::Result;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::LOG_BYTES;
use flow_bench_protocol::job::{SOLUTION_LOG, SOLUTION_PATCH, Solution, Solved};

use super::workspace::Workspace;
use crate::environment::ReadyEnvironment;
use crate::sandbox::{Command, HOME, REPO, Sandbox};

const FOLDER: &str = "/harness/solution";
const LOG: &str = "/harness/log";

pub async fn solve(
    environment: &ReadyEnvironment,
    solution: &Solution,
    files: &Bundle,
    artefacts: &mut Bundle,
) -> Result<Solved> {
    let sandbox = environment.work_copy().await?;
    let solved = solve_in(&sandbox, solution, files, artefacts).await;
    environment.discard(sandbox);
    solved
}

async fn solve_in(
    sandbox: &Sandbox,
    solution: &Solution,
    files: &Bundle,
    artefacts: &mut Bundle,
) -> Result<Solved> {
    let workspace = Workspace::open(sandbox, std::iter::empty()).await?;
    sandbox.upload(FOLDER, files).await?;
    // Into a file: a child that outlives the command would hold a pipe open.
    let script = Command::script(r#"bash -c "$1" >"$2" 2>&1 </dev/null"#).args([&solution.command, LOG]);
    let patience = Duration::from_secs_f64(solution.timeout_minutes * 60.0);
    let failure = match sandbox.run(&script.for_developer(), LOG_BYTES, patience).await {
        Ok((exit, _)) if exit.success() => None,
        Ok((exit, _)) => Some(exit.to_string()),
        Err(error) => Some(format!("failed: {error:#}")),
    };
    sandbox.reap().await?;

    let tail = Command::new(["tail", "-c", &LOG_BYTES.to_string(), LOG]);
    artefacts.add(SOLUTION_LOG, sandbox.output(&tail, LOG_BYTES).await?)?;
    artefacts.add(SOLUTION_PATCH, workspace.deliverable().await?.patch)?;
    let listing = sandbox.text(&Command::new(["df", "-m", "--output=used", REPO, HOME])).await?;
    let used_mb = listing.lines().filter_map(|line| line.trim().parse::<u16>().ok()).map(u32::from).sum();
    Ok(Solved { failure, used_mb })
}

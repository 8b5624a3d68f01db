//! Runs a pack's `setup`. It is somebody else's code, so it has the network but none of this machine's logins.

use anyhow::{Context, Result};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::{self, LOG_BYTES, PROGRAMS_BYTES, TEXT_FILE_BYTES};
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::pack::{PACKAGES_FILE, PROGRAMS_FILE, Pack};

use super::build::{PATIENCE, trusting};
use super::errors;
use super::ready::ReadyEnvironment;
use super::registry_relay::RegistryRelay;
use crate::failure::blame;
use crate::link::Link;
use crate::network::Downloads;
use crate::sandbox::{Command, Purpose, USERS_PROGRAMS, pack_root};

const SCRIPT: &str = include_str!("../../scripts/pack-setup.sh");

/// Returns the job's artefacts.
pub async fn set_up_pack(environment: &ReadyEnvironment, pack: &Pack, link: &Link) -> Result<Bundle> {
    tracing::info!("running the `setup` of the pack {}; this happens once", pack.name);
    link.doing("setting up a pack");
    let root = pack_root(&pack.folder);
    let sandbox = environment.start(Purpose::SetUp, None).await?;
    sandbox.upload(&root, &link.bundle(&pack.files).await?).await?;
    let relay = RegistryRelay::start(&sandbox, Downloads::of_this_machine()).await?;
    let script = Command::script(SCRIPT).args(&pack.setup).cwd(&root).with_programs(USERS_PROGRAMS);
    let script = trusting(&sandbox, script.envs(&relay.variables).env("PACK", &root)).await?;
    let (exit, _) = sandbox.run(&script, LOG_BYTES, PATIENCE).await.context("its `setup` failed")?;
    if !exit.success() {
        return Err(blame(Fault::Input, format!("its `setup` {}", errors::explain(&exit))));
    }
    let archive = sandbox.output_within(&Command::new(["cat", "/harness/programs"]), PROGRAMS_BYTES).await?;
    let archive = archive.ok_or_else(|| {
        let problem =
            format!("its `setup` leaves more than {}, compressed", limits::describe(PROGRAMS_BYTES));
        blame(Fault::Input, format!("{problem}; have it delete what runs do not need"))
    })?;
    let mut made = Bundle::default();
    made.add(PROGRAMS_FILE, archive)?;
    made.add(PACKAGES_FILE, sandbox.read("/harness/packages", TEXT_FILE_BYTES).await?.unwrap_or_default())?;
    environment.discard(sandbox);
    Ok(made)
}

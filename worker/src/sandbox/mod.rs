//! Sealed places to run commands.

mod backend;
mod bubblewrap;
mod command;
mod docker;
mod layout;
pub mod scratch;
mod session;
mod toolchain;

use std::sync::Arc;

use anyhow::{Result, anyhow};

pub use backend::{Backend, Purpose, SandboxChoice, SandboxSettings, Saved, Spec};
pub use command::{Command, Exit};
pub use layout::{HOME, INSTALL, PACKS, REPO, TOOLS, USERS_PROGRAMS, pack_root};
pub use session::{MODEL_URL, ModelPort, PATIENCE, Process, STARVED, Sandbox};
pub use toolchain::{Need, Toolchain, number_in};

/// The error says what is missing and how to get it.
pub async fn connect(settings: &SandboxSettings) -> Result<Arc<dyn Backend>> {
    let docker = async || docker::Docker::connect().await.map(|engine| Arc::new(engine) as Arc<dyn Backend>);
    let bubblewrap = async || {
        bubblewrap::Bubblewrap::find(settings).await.map(|found| Arc::new(found) as Arc<dyn Backend>)
    };
    match settings.choice {
        SandboxChoice::Docker => docker().await,
        SandboxChoice::Bubblewrap => bubblewrap().await,
        SandboxChoice::Auto if !cfg!(target_os = "linux") => docker().await,
        SandboxChoice::Auto => match docker().await {
            Ok(engine) => Ok(engine),
            Err(no_engine) => bubblewrap().await.map_err(|no_bubblewrap| {
                anyhow!("there is no sandbox to run agents in\n- {no_engine:#}\n- {no_bubblewrap:#}")
            }),
        },
    }
}

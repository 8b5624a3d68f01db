//! Builds an image, with BuildKit where the user has it, and otherwise through the engine's API.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use bollard::query_parameters::BuildImageOptions;
use flow_bench_base::bundle::Bundle;
use futures::StreamExt;

use super::bases::api_error;
use super::build_context;
use super::engine::Engine;
use super::program::{self, LAST_LINES};

const NETWORK_HINT: &str = "if the build cannot reach the network, set FLOW_BENCH_SETUP_NETWORK=host; on Linux, --sandbox bwrap needs no image";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builder {
    BuildKit,
    /// Docker's deprecated builder, which needs no program on this machine.
    Classic,
    Podman,
}

impl Builder {
    pub async fn of(engine: &Engine) -> Self {
        if engine.is_podman {
            return Self::Podman;
        }
        let is_turned_off =
            std::env::var("DOCKER_BUILDKIT").is_ok_and(|value| value == "0" || value == "false");
        // BuildKit cannot join a network that has a name of its own.
        let has_the_network = matches!(setup_network().as_deref(), None | Some("host" | "default" | "none"));
        // This fails without the plugin, and with one that is too new for the engine.
        let mut trial = program::docker(engine);
        if !is_turned_off
            && has_the_network
            && program::succeeds(trial.args(["buildx", "du", "--builder", "default"])).await
        {
            Self::BuildKit
        } else {
            Self::Classic
        }
    }

    pub async fn build(
        self,
        engine: &Engine,
        image: &str,
        context: &Bundle,
        arguments: HashMap<String, String>,
    ) -> Result<()> {
        let context = build_context::to_tar(context);
        let built = match self {
            Self::BuildKit => with_buildx(engine, image, &context, arguments).await,
            Self::Classic | Self::Podman => through_the_api(engine, image, context, arguments).await,
        };
        built.map_err(|error| {
            let classic =
                "\nthis was Docker's classic builder; with the buildx plugin installed, BuildKit is used";
            let builder = if self == Self::Classic { classic } else { "" };
            anyhow!("could not build {image}: {error}\n{}{builder}", hint(engine, &error))
        })
    }
}

/// What to try after a build or an install has failed.
pub fn hint(engine: &Engine, error: &anyhow::Error) -> String {
    if engine.is_emulating() && error.to_string().to_lowercase().contains("exec format error") {
        return format!(
            "the engine cannot emulate {}; install qemu-user-static on its machine",
            engine.architecture
        );
    }
    NETWORK_HINT.into()
}

pub fn setup_network() -> Option<String> {
    std::env::var("FLOW_BENCH_SETUP_NETWORK").ok().filter(|network| !network.is_empty())
}

async fn with_buildx(
    engine: &Engine,
    image: &str,
    context: &[u8],
    arguments: HashMap<String, String>,
) -> Result<()> {
    let mut command = program::docker(engine);
    // `docker build` then takes the engine's own builder, the only one that sees the engine's images.
    command
        .env("DOCKER_BUILDKIT", "1")
        .env_remove("BUILDX_BUILDER")
        .env("BUILDX_NO_DEFAULT_ATTESTATIONS", "1");
    command.args(["build", "--progress", "plain", "--tag", image, "--platform", &engine.platform()]);
    command.args(setup_network().map(|network| format!("--network={network}")));
    // A value may hold a proxy's login, and every user of a machine can read a command line.
    command.args(arguments.keys().map(|name| format!("--build-arg={name}"))).envs(&arguments);
    program::run(command.arg("-"), context).await
}

async fn through_the_api(
    engine: &Engine,
    image: &str,
    context: Vec<u8>,
    arguments: HashMap<String, String>,
) -> Result<()> {
    let options = BuildImageOptions {
        t: Some(image.into()),
        platform: engine.platform(),
        buildargs: Some(arguments),
        networkmode: setup_network(),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let mut build = engine.client.build_image(options, None, Some(bollard::body_full(context.into())));
    let mut log = Vec::new();
    while let Some(step) = build.next().await {
        match step {
            Ok(step) => log.extend(step.stream),
            Err(error) => {
                bail!("{}\n{}", api_error(error), log[log.len().saturating_sub(LAST_LINES)..].concat().trim())
            }
        }
    }
    Ok(())
}

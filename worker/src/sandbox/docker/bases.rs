//! Gets the images that a Dockerfile builds on, for the sandboxes' architecture. A builder would take an image
//! of another, and the tools that are copied onto it would not start.

use anyhow::{Result, anyhow, bail, ensure};
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{CreateContainerOptions, CreateImageOptions};
use futures::TryStreamExt;

use super::dockerfile::Base;
use super::engine::{Engine, PLATFORM_VARIABLE, architecture_of};
use super::program;

pub async fn provide(engine: &Engine, base: &Base) -> Result<()> {
    let image = &base.image;
    if let Some(demanded) = base.platform.as_deref().map(architecture_of) {
        ensure!(demanded == engine.architecture, only_for(&demanded, image, engine));
    }
    let before = local_architecture(engine, image).await?;
    if before.as_ref() == Some(&engine.architecture) {
        return Ok(());
    }
    tracing::info!("pulling {image} for {}", engine.platform());
    let pulled = pull(engine, image).await;
    match (local_architecture(engine, image).await?, pulled) {
        (Some(found), _) if found == engine.architecture => Ok(()),
        (Some(other), Ok(())) => bail!(only_for(&other, image, engine)),
        (Some(other), Err(error)) => bail!("{}\nPulling it failed: {error}", only_for(&other, image, engine)),
        (None, Ok(())) => bail!("the engine has pulled {image}, and does not have it"),
        (None, Err(error)) => Err(not_pulled(image, &error.to_string(), engine)),
    }
}

fn only_for(architecture: &str, image: &str, engine: &Engine) -> String {
    format!(
        "the image {image} is for {architecture}, and the sandboxes are {}; name another image, or set \
         {PLATFORM_VARIABLE}=linux/{architecture}, which runs the whole batch on {architecture}, emulated if need be",
        engine.architecture
    )
}

fn not_pulled(image: &str, said: &str, engine: &Engine) -> anyhow::Error {
    // Docker's words with each of its two image stores, and Podman's.
    let lacks_the_platform = ["no matching manifest", "no match for platform", "no image found in"];
    if lacks_the_platform.iter().any(|words| said.contains(words)) {
        let other = if engine.architecture == "amd64" { "arm64" } else { "amd64" };
        return anyhow!("{}\n{said}", only_for(other, image, engine));
    }
    let program = if engine.is_podman { "podman" } else { "docker" };
    anyhow!(
        "could not pull {image}: {said}\nif its registry needs a login, run `{program} login` where the worker \
         runs, or pull the image yourself; on Linux, --sandbox bwrap needs no image"
    )
}

/// `None` if the engine has no such image.
async fn local_architecture(engine: &Engine, image: &str) -> Result<Option<String>> {
    let found = match engine.client.inspect_image(image).await {
        Ok(found) => architecture_of(&found.architecture.unwrap_or_default()),
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => return Ok(None),
        Err(error) => bail!("the image `{image}` cannot be used: {error}"),
    };
    if found != engine.architecture && !engine.is_podman && can_create(engine, image).await {
        return Ok(Some(engine.architecture.clone()));
    }
    Ok(Some(found))
}

/// Docker's containerd store keeps several platforms under one name, and describes only one of them.
async fn can_create(engine: &Engine, image: &str) -> bool {
    let options = CreateContainerOptions { platform: engine.platform(), ..Default::default() };
    let never_started = ContainerCreateBody {
        image: Some(image.into()),
        cmd: Some(vec!["true".into()]),
        ..Default::default()
    };
    let Ok(created) = engine.client.create_container(Some(options), never_started).await else {
        return false;
    };
    engine.remove(&created.id).await;
    true
}

async fn pull(engine: &Engine, image: &str) -> Result<()> {
    let image = in_full(image);
    if let Some(mut command) = program::for_pulling(engine).await {
        return program::run(command.args(["pull", "--platform", &engine.platform(), "--", &image]), &[])
            .await;
    }
    let options =
        CreateImageOptions { from_image: Some(image), platform: engine.platform(), ..Default::default() };
    let pulled = engine.client.create_image(Some(options), None, None).try_for_each(async |_| Ok(())).await;
    pulled.map_err(api_error)
}

/// An error in the midst of a response hides its text when it is printed.
pub fn api_error(error: Error) -> anyhow::Error {
    match error {
        Error::DockerStreamError { error } => anyhow!(error),
        other => other.into(),
    }
}

/// With its registry, which Podman would ask the user for, and its tag, without which the API pulls every tag.
fn in_full(image: &str) -> String {
    let names_a_registry =
        image.split_once('/').is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']));
    let has_a_tag = image.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    format!(
        "{}{image}{}",
        if names_a_registry { "" } else { "docker.io/" },
        if has_a_tag { "" } else { ":latest" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_means_docker_hub_and_the_latest_tag() {
        for (short, full) in [
            ("node:20", "docker.io/node:20"),
            ("me/app", "docker.io/me/app:latest"),
            ("localhost:5000/app", "localhost:5000/app:latest"),
            ("ghcr.io/me/app@sha256:ab", "ghcr.io/me/app@sha256:ab"),
        ] {
            assert_eq!(in_full(short), full);
        }
    }
}

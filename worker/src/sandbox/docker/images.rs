//! The images that Docker sandboxes start from: the tools, and on them installs and environments.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use bollard::errors::Error;
use bollard::models::ContainerConfig;
use bollard::query_parameters::{
    BuildImageOptions, CommitContainerOptions, ListImagesOptions, RemoveImageOptions,
};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::environment::BaseImage;
use futures::StreamExt;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::build_context;
use super::{dockerfile, tools};
use crate::network::{Downloads, certificates};
use crate::sandbox::backend::Saved;
use crate::sandbox::toolchain::Toolchain;

const BASE_IMAGE: &str = "flow-bench-base";
const AUTHORITIES_IMAGE: &str = "flow-bench-authorities";
const CLIS_IMAGE: &str = "flow-bench-clis";
const NODE_IMAGE: &str = "node:20-bookworm-slim";
const DOCKERFILE: &str = "Dockerfile";
const NETWORK_HINT: &str = "if the build cannot reach the network, set FLOW_BENCH_SETUP_NETWORK=host; on Linux, --sandbox bwrap needs no image";
const TOOLS_IMAGE: &str = "flow-bench-tools";
const ENVIRONMENT_IMAGE: &str = "flow-bench-environment";
const ABOUT_LABEL: &str = "flow-bench.about";

/// Slots that want the same tools wait for one of them to build it.
static BUILDING: Mutex<()> = Mutex::const_new(());

pub struct Images<'a>(pub &'a bollard::Docker);

impl Images<'_> {
    pub async fn build_tools(&self, toolchain: &Toolchain) -> Result<()> {
        let image = tools_image(toolchain);
        if self.has(&image).await? {
            return Ok(());
        }
        let _alone = BUILDING.lock().await;
        let mut settings = vec![("TOOLS", self.install_clis(toolchain).await?)];
        match &toolchain.base {
            Some((BaseImage::Image(image), _)) => settings.push(("BASE", image.clone())),
            Some((BaseImage::Dockerfile(digest), context)) => {
                let image = format!("{BASE_IMAGE}:{}", digest.short());
                self.build(&image, context, &[]).await?;
                settings.push(("BASE", image));
            }
            None => {}
        }
        self.build(&image, &toolchain.recipe()?, &settings).await
    }

    /// Returns the image that has them, whatever the toolchain's base.
    async fn install_clis(&self, toolchain: &Toolchain) -> Result<String> {
        let tag = toolchain.digest_on(None);
        let image = format!("{CLIS_IMAGE}:{}", tag.short());
        if !self.has(&image).await? {
            let mut context = toolchain.recipe()?;
            context.add(DOCKERFILE, format!("FROM {NODE_IMAGE}\nCOPY install-tools.sh /\n"))?;
            let installer = format!(
                "{CLIS_IMAGE}:installer-{}",
                Digest::of_parts([tag.to_string(), certificates()]).short()
            );
            self.build(&installer, &context, &[]).await?;
            let installed =
                tools::install(self.0, &installer, toolchain, setup_network(), (CLIS_IMAGE, tag.short()));
            installed.await.map_err(|error| {
                anyhow!("could not install the sandbox's tools: {error:#}\n{NETWORK_HINT}")
            })?;
        }
        Ok(image)
    }

    pub async fn save(&self, container: &str, environment: &Digest, about: &str) -> Result<()> {
        let options = CommitContainerOptions {
            container: Some(container.into()),
            repo: Some(ENVIRONMENT_IMAGE.into()),
            tag: Some(environment.short().into()),
            pause: true,
            ..Default::default()
        };
        let labels = Some(HashMap::from([(ABOUT_LABEL.into(), about.into())]));
        let config = ContainerConfig { labels, ..ContainerConfig::default() };
        self.0.commit_container(options, config).await.context("could not save the environment")?;
        Ok(())
    }

    pub async fn saved(&self, with_sizes: bool) -> Result<Vec<Saved>> {
        let filters = HashMap::from([("reference".into(), vec![ENVIRONMENT_IMAGE.into()])]);
        let options = ListImagesOptions { filters: Some(filters), ..Default::default() };
        let mut saved = Vec::new();
        for image in self.0.list_images(Some(options)).await? {
            let layers = if with_sizes { self.0.image_history(&image.id).await? } else { Vec::new() };
            let prefix = format!("{ENVIRONMENT_IMAGE}:");
            for id in image.repo_tags.iter().filter_map(|tag| tag.strip_prefix(&prefix)) {
                saved.push(Saved {
                    id: id.into(),
                    about: image.labels.get(ABOUT_LABEL).cloned().unwrap_or_default(),
                    built: Timestamp::from_second(image.created)?,
                    bytes: layers.first().map_or(0, |layer| layer.size.unsigned_abs()),
                });
            }
        }
        Ok(saved)
    }

    /// Without force, so that the engine refuses while a container has the image.
    pub async fn delete(&self, id: &str) -> Result<bool> {
        match self
            .0
            .remove_image(&format!("{ENVIRONMENT_IMAGE}:{id}"), None::<RemoveImageOptions>, None)
            .await
        {
            Ok(_) => Ok(true),
            Err(Error::DockerResponseServerError { status_code: 409, .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    async fn build(&self, image: &str, context: &Bundle, settings: &[(&str, String)]) -> Result<()> {
        if self.has(image).await? {
            return Ok(());
        }
        tracing::info!("building the image {image}; this happens once");
        let certificates = certificates();
        let authorities = format!("{AUTHORITIES_IMAGE}:{}", Digest::of(&certificates).short());
        if !self.has(&authorities).await? {
            let mut files = Bundle::default();
            files.add("ca.pem", certificates)?;
            files.add(DOCKERFILE, "FROM scratch\nCOPY ca.pem /\n")?;
            self.send(&authorities, &files, HashMap::new()).await?;
        }
        let downloads = Downloads::of_this_machine();
        let written = context.text(DOCKERFILE).unwrap_or_default();
        let mut context = context.clone();
        context
            .add(DOCKERFILE, dockerfile::adapt(&written, &authorities, &downloads.declared_arguments())?)?;
        let mut arguments: HashMap<String, String> = downloads.build_arguments().into_iter().collect();
        arguments.extend(settings.iter().map(|(name, value)| ((*name).into(), value.clone())));
        let built = self.send(image, &context, arguments).await;
        built.map_err(|error| anyhow!(downloads.scrub(&error.to_string())))?;
        // An engine keeps a proxy's address out of an image only while the Dockerfile does not name it.
        let history = self.0.image_history(image).await?;
        if history.iter().any(|layer| downloads.is_quoted_in(&layer.created_by)) {
            self.0.remove_image(image, None::<RemoveImageOptions>, None).await?;
            bail!(
                "the Dockerfile keeps the proxy's login in its image; remove its ARG and ENV lines for proxies"
            );
        }
        Ok(())
    }

    async fn send(&self, image: &str, context: &Bundle, arguments: HashMap<String, String>) -> Result<()> {
        let options = BuildImageOptions {
            t: Some(image.into()),
            buildargs: Some(arguments),
            networkmode: setup_network(),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let context = bollard::body_full(build_context::to_tar(context).into());
        let mut build = self.0.build_image(options, None, Some(context));
        let mut log = Vec::new();
        while let Some(step) = build.next().await {
            match step {
                Ok(step) => log.extend(step.stream),
                Err(error) => {
                    let last = log[log.len().saturating_sub(15)..].concat();
                    return Err(anyhow!("could not build {image}: {error}\n{}\n{NETWORK_HINT}", last.trim()));
                }
            }
        }
        Ok(())
    }

    pub async fn has(&self, image: &str) -> Result<bool> {
        match self.0.inspect_image(image).await {
            Ok(_) => Ok(true),
            Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

pub fn tools_image(toolchain: &Toolchain) -> String {
    format!("{TOOLS_IMAGE}:{}", toolchain.digest().short())
}

pub fn environment_image(environment: &Digest) -> String {
    format!("{ENVIRONMENT_IMAGE}:{}", environment.short())
}

pub fn setup_network() -> Option<String> {
    std::env::var("FLOW_BENCH_SETUP_NETWORK").ok().filter(|network| !network.is_empty())
}

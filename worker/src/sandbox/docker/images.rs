//! The images that Docker sandboxes start from: the tools, and on them installs and environments.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use bollard::errors::Error;
use bollard::models::ContainerConfig;
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::environment::BaseImage;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::builder::{self, Builder, setup_network};
use super::engine::Engine;
use super::{bases, dockerfile, tools};
use crate::network::{Downloads, certificates};
use crate::sandbox::backend::Saved;
use crate::sandbox::toolchain::Toolchain;

const BASE_IMAGE: &str = "flow-bench-base";
const AUTHORITIES_IMAGE: &str = "flow-bench-authorities";
const CLIS_IMAGE: &str = "flow-bench-clis";
const NODE_IMAGE: &str = "node:20-bookworm-slim";
const DOCKERFILE: &str = "Dockerfile";
const TOOLS_IMAGE: &str = "flow-bench-tools";
const ENVIRONMENT_IMAGE: &str = "flow-bench-environment";
const ABOUT_LABEL: &str = "flow-bench.about";

/// Slots that want the same tools wait for one of them to build it.
static BUILDING: Mutex<()> = Mutex::const_new(());

pub struct Images<'a>(pub &'a Engine);

impl Images<'_> {
    pub async fn build_tools(&self, toolchain: &Toolchain) -> Result<()> {
        let image = self.tools(toolchain);
        if self.has(&image).await? {
            return Ok(());
        }
        let _alone = BUILDING.lock().await;
        if self.has(&image).await? {
            return Ok(());
        }
        let mut settings = vec![("TOOLS", self.install_clis(toolchain).await?)];
        match &toolchain.base {
            Some((BaseImage::Image(image), _)) => settings.push(("BASE", image.clone())),
            Some((BaseImage::Dockerfile(digest), context)) => {
                let image = self.name(BASE_IMAGE, digest);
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
        let image = self.name(CLIS_IMAGE, &tag);
        if !self.has(&image).await? {
            let mut context = toolchain.recipe()?;
            context.add(DOCKERFILE, format!("FROM {NODE_IMAGE}\nCOPY install-tools.sh /\n"))?;
            let installer = self.name(CLIS_IMAGE, &Digest::of_parts([tag.to_string(), certificates()]));
            self.build(&installer, &context, &[]).await?;
            tools::install(self.0, &installer, toolchain, setup_network(), &image).await.map_err(
                |error| {
                    anyhow!(
                        "could not install the sandbox's tools: {error:#}\n{}",
                        builder::hint(self.0, &error)
                    )
                },
            )?;
        }
        Ok(image)
    }

    pub async fn save(&self, container: &str, environment: &Digest, about: &str) -> Result<()> {
        let labels = Some(HashMap::from([(ABOUT_LABEL.into(), about.into())]));
        let config = ContainerConfig { labels, ..ContainerConfig::default() };
        self.0
            .commit(container, &environment_image(environment), config)
            .await
            .context("could not save the environment")
    }

    pub async fn saved(&self, with_sizes: bool) -> Result<Vec<Saved>> {
        let filters = HashMap::from([("reference".into(), vec![ENVIRONMENT_IMAGE.into()])]);
        let options = ListImagesOptions { filters: Some(filters), ..Default::default() };
        let mut saved = Vec::new();
        for image in self.0.client.list_images(Some(options)).await? {
            let layers = if with_sizes { self.0.client.image_history(&image.id).await? } else { Vec::new() };
            // Podman puts a registry before every name.
            let prefix = format!("{ENVIRONMENT_IMAGE}:");
            for (_, id) in image.repo_tags.iter().filter_map(|tag| tag.split_once(&prefix)) {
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
            .client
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
        let written = context.text(DOCKERFILE).unwrap_or_default();
        for base in dockerfile::bases(&written, settings) {
            bases::provide(self.0, &base).await?;
        }
        tracing::info!("building the image {image}; this happens once");
        let builder = Builder::of(self.0).await;
        let certificates = certificates();
        let authorities = self.name(AUTHORITIES_IMAGE, &Digest::of(&certificates));
        if !self.has(&authorities).await? {
            let mut files = Bundle::default();
            files.add("ca.pem", certificates)?;
            files.add(DOCKERFILE, "FROM scratch\nCOPY ca.pem /\n")?;
            builder.build(self.0, &authorities, &files, HashMap::new()).await?;
        }
        let downloads = Downloads::for_sandboxes();
        let mut context = context.clone();
        context.add(
            DOCKERFILE,
            dockerfile::adapt(&written, &authorities, &downloads.declared_arguments(), builder)?,
        )?;
        let mut arguments: HashMap<String, String> = downloads.build_arguments().into_iter().collect();
        arguments.extend(settings.iter().map(|(name, value)| ((*name).into(), value.clone())));
        let built = builder.build(self.0, image, &context, arguments).await;
        built.map_err(|error| anyhow!(downloads.scrub(&error.to_string())))?;
        // An engine keeps a proxy's address out of an image only while the Dockerfile does not name it.
        let history = self.0.client.image_history(image).await?;
        if history.iter().any(|layer| downloads.is_quoted_in(&layer.created_by)) {
            self.0.client.remove_image(image, None::<RemoveImageOptions>, None).await?;
            bail!(
                "the Dockerfile keeps the proxy's login in its image; remove its ARG and ENV lines for proxies"
            );
        }
        Ok(())
    }

    pub fn tools(&self, toolchain: &Toolchain) -> String {
        self.name(TOOLS_IMAGE, &toolchain.digest())
    }

    /// One engine may hold the same recipe's images for two architectures.
    fn name(&self, kind: &str, recipe: &Digest) -> String {
        format!("{kind}:{}-{}", recipe.short(), self.0.architecture)
    }

    pub async fn has(&self, image: &str) -> Result<bool> {
        match self.0.client.inspect_image(image).await {
            Ok(_) => Ok(true),
            Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

pub fn environment_image(environment: &Digest) -> String {
    format!("{ENVIRONMENT_IMAGE}:{}", environment.short())
}

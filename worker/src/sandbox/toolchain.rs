//! The recipe for a sandbox's tools.

use std::collections::BTreeSet;

use anyhow::Result;
use flow_bench_agents::cli::registry::cli;
use flow_bench_base::bundle::{Bundle, File};
use flow_bench_base::digest::Digest;
use flow_bench_base::text::json_line;
use flow_bench_protocol::stored::config::AgentKind;
use flow_bench_protocol::stored::environment::{BaseImage, Environment, Language};

const RECIPE: [(&str, &str); 4] = [
    ("Dockerfile", include_str!("../../../docker/sandbox/Dockerfile")),
    ("install-tools.sh", include_str!("../../../docker/sandbox/install-tools.sh")),
    ("supervisor.cjs", include_str!("../../../docker/sandbox/supervisor.cjs")),
    ("gh.cjs", include_str!("../../../docker/sandbox/gh.cjs")),
];

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub agents: BTreeSet<AgentKind>,
    /// With a Dockerfile's build context. Only Docker can build on one.
    pub base: Option<(BaseImage, Bundle)>,
    /// The toolchains that a sandbox without images borrows from its machine.
    pub languages: Vec<Need>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    pub language: Language,
    /// The best first. With none, any version will do.
    pub ranges: Vec<String>,
}

impl Need {
    /// Those that a task names, and those that its image is of or that its install and its set-up call. Node is
    /// fetched, and never lent.
    pub fn of(environment: &Environment) -> Vec<Self> {
        let image = match environment.image() {
            Some(BaseImage::Image(image)) => image.split(':').next().and_then(|name| name.rsplit('/').next()),
            Some(BaseImage::Dockerfile(_)) | None => None,
        };
        let commands = environment.setup.iter().chain(environment.install.iter().map(|install| &install.run));
        let words: Vec<&str> = commands.flat_map(|command| command.split_whitespace()).collect();
        let mut needs = environment.toolchain.clone().unwrap_or_default();
        needs.remove(&Language::Node);
        for (language, its_image, program) in
            [(Language::Rust, "rust", "cargo"), (Language::Go, "golang", "go")]
        {
            if image == Some(its_image) || words.contains(&program) {
                needs.entry(language).or_default();
            }
        }
        needs.into_iter().map(|(language, ranges)| Self { language, ranges }).collect()
    }
}

/// The version in what a program says of itself.
pub fn number_in(said: &str) -> Option<&str> {
    let mut words = said.split_whitespace().map(|word| word.trim_start_matches("go").trim_start_matches('v'));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(|it| it.trim_end_matches('.'))
}

impl Toolchain {
    pub fn digest(&self) -> Digest {
        self.digest_on(self.base.as_ref().map(|(base, _)| base))
    }

    /// Of the same tools on another image.
    pub fn digest_on(&self, base: Option<&BaseImage>) -> Digest {
        Digest::of_parts(
            self.texts().map(|(_, text)| text).chain(self.agent_names()).chain(base.map(json_line)),
        )
    }

    pub fn agent_names(&self) -> Vec<String> {
        self.agents.iter().map(AgentKind::to_string).collect()
    }

    pub fn recipe(&self) -> Result<Bundle> {
        let mut files = Bundle::default();
        for (path, text) in self.texts() {
            files.add_file(path, File { content: text.into(), executable: true })?;
        }
        Ok(files)
    }

    /// The recipe with the pins of these agents and no other's, so that a new CLI or version changes no other image.
    fn texts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let pins: String = self.agents.iter().map(|agent| cli(*agent).profile().pin).collect();
        RECIPE.into_iter().map(move |(path, text)| match path {
            "install-tools.sh" => (path, format!("{pins}{text}")),
            _ => (path, text.to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_agents::cli::registry::ALL;

    use super::*;

    #[test]
    fn a_recipe_names_no_cli_but_its_own() {
        let kinds = || ALL.iter().map(|cli| cli.profile().kind);
        for own in kinds() {
            let toolchain = Toolchain { agents: [own].into(), base: None, languages: Vec::new() };
            let recipe: String = toolchain.texts().map(|(_, text)| text).collect();
            assert_eq!(Vec::from_iter(kinds().filter(|kind| recipe.contains(&kind.to_string()))), [own]);
        }
    }
}

//! The recipe for a sandbox's tools.

use std::collections::BTreeSet;

use anyhow::Result;
use flow_bench_protocol::bundle::{Bundle, File};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::job::{AgentKind, BaseImage};
use flow_bench_protocol::text::json_line;

const RECIPE: [(&str, &str); 4] = [
    ("Dockerfile", include_str!("../../../docker/sandbox/Dockerfile")),
    ("install-tools.sh", include_str!("../../../docker/sandbox/install-tools.sh")),
    ("supervisor.cjs", include_str!("../../../docker/sandbox/supervisor.cjs")),
    ("gh.cjs", include_str!("../../../docker/sandbox/gh.cjs")),
];

/// Settings that downloads may need. They reach installs and set-ups, and never a run.
const NETWORK_VARIABLES: [&str; 9] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "npm_config_registry",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
];

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub agents: BTreeSet<AgentKind>,
    /// With a Dockerfile's build context. Only Docker can build on one.
    pub base: Option<(BaseImage, Bundle)>,
}

impl Toolchain {
    pub fn digest(&self) -> Digest {
        Digest::of_parts(
            RECIPE
                .iter()
                .map(|(_, text)| (*text).to_owned())
                .chain(self.agent_names())
                .chain(self.base.iter().map(|(base, _)| json_line(base))),
        )
    }

    pub fn agent_names(&self) -> Vec<String> {
        self.agents.iter().map(AgentKind::to_string).collect()
    }

    pub fn recipe(&self) -> Result<Bundle> {
        let mut files = Bundle::default();
        for (path, text) in RECIPE {
            files.add_file(path, File { content: text.into(), executable: true })?;
        }
        Ok(files)
    }

    pub fn network_variables() -> impl Iterator<Item = (&'static str, String)> {
        NETWORK_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)))
    }

    /// The authorities that this machine trusts, which a proxy or a private registry may need.
    pub fn certificates() -> Option<String> {
        let named = |variable: &str| std::fs::read_to_string(std::env::var_os(variable)?).ok();
        let system = named("SSL_CERT_FILE").or_else(|| {
            ["/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem"]
                .into_iter()
                .find_map(|path| std::fs::read_to_string(path).ok())
        })?;
        Some([system, named("NODE_EXTRA_CA_CERTS").unwrap_or_default()].join("\n"))
    }
}

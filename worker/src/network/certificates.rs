//! The authorities that this machine trusts, which a proxy, a registry or a model's gateway may need.

use std::sync::LazyLock;

use reqwest::{Certificate, ClientBuilder};

/// Each names a file of authorities for some program that downloads.
pub const CERTIFICATE_VARIABLES: [&str; 7] = [
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];
/// The agent CLIs trust these beside the system's.
const ADDING_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"];
const SYSTEM_FILES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

static ADDED: LazyLock<String> =
    LazyLock::new(|| ADDING_VARIABLES.into_iter().filter_map(named_file).collect());

/// All the trusted authorities, in PEM.
pub fn certificates() -> String {
    let of_the_system = || SYSTEM_FILES.into_iter().find_map(|path| std::fs::read_to_string(path).ok());
    let system = named_file("SSL_CERT_FILE").or_else(of_the_system).unwrap_or_default();
    if system == *ADDED { system } else { format!("{system}\n{}", *ADDED) }
}

/// A client that trusts those authorities.
pub fn http_client() -> ClientBuilder {
    flow_bench_queue::install_tls_provider();
    static PARSED: LazyLock<Vec<Certificate>> =
        LazyLock::new(|| Certificate::from_pem_bundle(ADDED.as_bytes()).unwrap_or_default());
    reqwest::Client::builder().tls_certs_merge(PARSED.clone())
}

/// A client for servers without TLS. Loading the system's authorities is slow, and fails where there are none.
pub fn plain_http_client() -> ClientBuilder {
    flow_bench_queue::install_tls_provider();
    reqwest::Client::builder().tls_certs_only([])
}

fn named_file(variable: &str) -> Option<String> {
    let path = std::env::var_os(variable).filter(|path| !path.is_empty())?;
    let read = std::fs::read_to_string(&path);
    let warn = |error: &std::io::Error| {
        tracing::warn!("{variable} names {}, which is not used: {error}", path.display())
    };
    Some(read.inspect_err(warn).ok()? + "\n")
}

//! The authorities that this machine trusts, which a proxy, a registry or a model's gateway may need.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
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
/// On macOS, where the system's file lacks the authorities that a company has installed.
static KEYCHAIN: LazyLock<Option<String>> = LazyLock::new(|| {
    if !cfg!(target_os = "macos") {
        return None;
    }
    let mut all: Vec<String> =
        rustls_native_certs::load_native_certs().certs.iter().map(|der| to_pem(der)).collect();
    // They come in no order, and an image is named by their digest.
    all.sort();
    (!all.is_empty()).then(|| all.concat())
});

/// All the trusted authorities, in PEM.
pub fn certificates() -> String {
    let of_the_system = || SYSTEM_FILES.into_iter().find_map(|path| std::fs::read_to_string(path).ok());
    let system =
        named_file("SSL_CERT_FILE").or_else(|| KEYCHAIN.clone()).or_else(of_the_system).unwrap_or_default();
    if system == *ADDED { system } else { format!("{system}\n{}", *ADDED) }
}

fn to_pem(der: &[u8]) -> String {
    // 48 bytes fill a line.
    let lines: String = der.chunks(48).map(|bytes| STANDARD.encode(bytes) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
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

#[cfg(test)]
mod tests {
    use rustls::pki_types::CertificateDer;
    use rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn rustls_reads_back_a_certificate_of_any_length() {
        for length in [1, 47, 48, 49, 1000] {
            let der: Vec<u8> = (0..length).map(|index| (index * 7) as u8).collect();
            assert_eq!(*CertificateDer::from_pem_slice(to_pem(&der).as_bytes()).unwrap(), der[..]);
        }
    }
}

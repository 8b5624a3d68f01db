//! Sends one try of a request to the provider, with the credential.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_wire::Provider;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::account::Account;
use super::gate::Request;
use super::refusal::{Failure, Refusal};
use crate::network::{http_client, plain_http_client};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(900);
const ERROR_BYTES: usize = 64 * 1024;

/// Headers that describe one connection, or carry a credential or a session.
const NOT_FORWARDED: [&str; 16] = [
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "set-cookie",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
];

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: &Request) -> Result<Accepted, Refusal>;

    /// An error may quote the credential, and goes on into the sandbox.
    fn scrub(&self, text: &str) -> String;

    /// Whether the host charges more for this model than its list price, which no response says.
    fn adds_for_its_region(&self, _model: &str) -> bool {
        false
    }
}

/// A response whose status is a success.
pub struct Accepted {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub chunks: BoxStream<'static, io::Result<Bytes>>,
}

pub struct HttpTransport {
    provider: Provider,
    account: Arc<Account>,
    client: reqwest::Client,
}

impl HttpTransport {
    pub fn new(provider: Provider, account: Arc<Account>) -> Result<Self> {
        let client = if account.base.scheme() == "http" { plain_http_client() } else { http_client() };
        // A redirect would carry the key to another host.
        let mut client = client
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if matches!(account.base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            client = client.no_proxy();
        }
        Ok(Self { provider, client: client.build()?, account })
    }

    async fn post(&self, request: &Request) -> Result<Accepted, Refusal> {
        let mut headers = end_to_end(&request.headers);
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.extend(self.account.header());
        self.account.add_custom_headers(&mut headers);
        let url = self.account.url(self.provider, &request.target);
        let sent = self.client.post(url).headers(headers).body(request.body.clone()).send().await;
        let mut response = sent.map_err(|error| self.unanswered(error))?;

        let status = response.status();
        let mut headers = end_to_end(response.headers());
        self.account.remove_echoes(&mut headers);
        if status.is_success() {
            return Ok(Accepted {
                status,
                headers,
                chunks: response.bytes_stream().map_err(io::Error::other).boxed(),
            });
        }
        let mut body = Vec::new();
        while body.len() < ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        Err(Refusal {
            failure: Failure::Status(status),
            headers,
            body: self.scrub(&String::from_utf8_lossy(&body)),
        })
    }

    fn unanswered(&self, error: reqwest::Error) -> Refusal {
        let (failure, what) = if is_about_the_certificate(&error) {
            (Failure::BadCertificate, "has a certificate that cannot be trusted")
        } else if error.is_connect() {
            (Failure::Unreachable, "cannot be reached")
        } else {
            (Failure::NoResponse, "took the request and did not answer")
        };
        let origin = self.account.base.origin().ascii_serialization();
        let error = anyhow::Error::from(error.without_url());
        Refusal::new(failure, format!("{origin} {what}: {}", error.root_cause()))
    }
}

#[async_trait]
impl Transport for HttpTransport {
    async fn send(&self, request: &Request) -> Result<Accepted, Refusal> {
        loop {
            let used = self.account.header().ok();
            let sent = self.post(request).await;
            if !sent.as_ref().is_err_and(|refusal| refusal.status() == Some(StatusCode::UNAUTHORIZED)) {
                return sent;
            }
            self.account.reload();
            if self.account.header().ok() == used {
                return sent;
            }
        }
    }

    fn scrub(&self, text: &str) -> String {
        self.account.scrub(text)
    }

    fn adds_for_its_region(&self, model: &str) -> bool {
        self.account.adds_for_its_region(model)
    }
}

fn is_about_the_certificate(error: &(dyn Error + 'static)) -> bool {
    if let Some(tls) = error.downcast_ref::<rustls::Error>() {
        return matches!(tls, rustls::Error::InvalidCertificate(_));
    }
    // An I/O error's `source` skips the error that it wraps.
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => is_about_the_certificate(wrapped),
        None => error.source().is_some_and(is_about_the_certificate),
    }
}

fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let forwarded = headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str()));
    forwarded.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use flow_bench_wire::Endpoint;
    use tokio::io::AsyncReadExt;
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    async fn failure_at(address: std::net::SocketAddr) -> Failure {
        let account = Arc::new(Account::scripted(&format!("http://{address}")).unwrap());
        let request = Request {
            endpoint: Endpoint::Generate,
            target: "/v1/messages".into(),
            headers: HeaderMap::new(),
            body: "{}".into(),
        };
        let transport = HttpTransport::new(Provider::Anthropic, account).unwrap();
        transport.send(&request).await.err().unwrap().failure
    }

    #[tokio::test]
    async fn a_reset_after_sending_is_told_from_a_failure_to_connect() {
        let not_listening = TcpSocket::new_v4().unwrap();
        not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        assert_eq!(failure_at(not_listening.local_addr().unwrap()).await, Failure::Unreachable);

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move { listener.accept().await.unwrap().0.read_u8().await });
        assert_eq!(failure_at(address).await, Failure::NoResponse);
    }
}

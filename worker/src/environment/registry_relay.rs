//! Lets a sandbox download through the proxy and from the registries that need a login, without having it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use flow_bench_base::limits::PROGRAMS_BYTES;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Empty, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::network::{Downloads, Registry, http_client};
use crate::sandbox::{ModelPort, Sandbox};

pub struct RegistryRelay {
    /// What the sandbox's commands need in order to download.
    pub variables: BTreeMap<String, String>,
    _serving: AbortOnDropHandle<()>,
}

struct Relay {
    /// As the sandbox reaches it.
    origin: String,
    registries: Vec<Registry>,
    proxy: Option<Registry>,
    downloads: Downloads,
    client: reqwest::Client,
}

impl RegistryRelay {
    pub async fn start(sandbox: &Sandbox, downloads: Downloads) -> Result<Self> {
        let origin = format!("http://127.0.0.1:{}", sandbox.open_port().await?);
        let (registries, proxy) = (downloads.registries(), downloads.proxy());
        let mut variables = Downloads::for_sandboxes().without_logins();
        for (index, registry) in registries.iter().enumerate() {
            variables.insert(registry.variable.clone(), format!("{origin}/{index}{}", registry.url.path()));
            // Or npm would put the relay's host, without its path, into addresses that name the public registry.
            variables.insert("npm_config_replace_registry_host".into(), "never".into());
        }
        if proxy.is_some() {
            variables.extend(downloads.proxy_variables().map(|name| (name.into(), origin.clone())));
        }
        let direct = ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| variables.get(name));
        let direct = direct.map_or("127.0.0.1".into(), |hosts| format!("{hosts},127.0.0.1"));
        variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name.into(), direct.clone())));
        let relay = Relay { origin, registries, proxy, downloads, client: http_client().build()? };
        let serving = AbortOnDropHandle::new(tokio::spawn(Arc::new(relay).serve(sandbox.model_port())));
        Ok(Self { variables, _serving: serving })
    }
}

impl Relay {
    async fn serve(self: Arc<Self>, mut port: ModelPort) {
        let mut connections = JoinSet::new();
        while let Ok(connection) = port.accept().await {
            while connections.try_join_next().is_some() {}
            let relay = self.clone();
            let service = hyper::service::service_fn(move |request| relay.clone().respond(request));
            connections.spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(connection, service)
                    .with_upgrades(),
            );
        }
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let answered = match *request.method() {
            Method::CONNECT => self.tunnel(request).await,
            _ => self.download(request).await,
        };
        Ok(answered.unwrap_or_else(|error| {
            let mut response = Response::new(self.downloads.scrub(&format!("{error:#}")).into());
            // No status at which a package manager would try again for minutes.
            *response.status_mut() = StatusCode::FORBIDDEN;
            response
        }))
    }

    /// Only reads, so that nothing can be published under the login.
    async fn download(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        ensure!(matches!(*request.method(), Method::GET | Method::HEAD), "flow-bench relays only downloads");
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let (index, path) = target.trim_start_matches('/').split_once('/').unwrap_or_default();
        let is_for_the_proxy =
            request.uri().host().is_some() && !request.uri().to_string().starts_with(&self.origin);
        let registry = index
            .parse()
            .ok()
            .and_then(|index: usize| self.registries.get(index))
            .filter(|_| !is_for_the_proxy);
        let mut outgoing = match registry {
            Some(registry) => {
                let url = format!("{}/{path}", registry.url.origin().ascii_serialization());
                self.client
                    .request(request.method().clone(), url)
                    .header(header::AUTHORIZATION, &registry.authorization)
            }
            None if is_for_the_proxy && self.proxy.is_some() => {
                self.client.request(request.method().clone(), request.uri().to_string())
            }
            None => bail!("flow-bench relays no such address"),
        };
        if let Some(accept) = request.headers().get(header::ACCEPT) {
            outgoing = outgoing.header(header::ACCEPT, accept);
        }
        let (head, body) = Response::from(outgoing.send().await?).into_parts();
        let mut body =
            Limited::new(body, PROGRAMS_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let kind = head
            .headers
            .get(header::CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok())
            .unwrap_or("application/octet-stream");
        let is_a_listing = kind.contains("json") || kind.contains("html");
        if let Some(registry) = registry.filter(|_| is_a_listing || !head.status.is_success()) {
            // A listing says where its files are, and they need the login too.
            let listing = String::from_utf8_lossy(&body)
                .replace(r#"href="/"#, &format!(r#"href="/{index}/"#))
                .replace(&registry.url.origin().ascii_serialization(), &format!("{}/{index}", self.origin));
            body = listing.into();
        }
        ensure!(!self.downloads.is_quoted_in(&String::from_utf8_lossy(&body)), "the answer holds a login");
        Ok(Response::builder().status(head.status).header(header::CONTENT_TYPE, kind).body(body.into())?)
    }

    async fn tunnel(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let proxy = self.proxy.as_ref().context("flow-bench relays no such address")?;
        ensure!(proxy.url.scheme() == "http", "a proxy with a login must have an http:// address");
        let address =
            (proxy.url.host_str().unwrap_or_default(), proxy.url.port_or_known_default().unwrap_or_default());
        let stream = TokioIo::new(TcpStream::connect(address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection.with_upgrades());
        let connect = Request::connect(request.uri())
            .header(header::HOST, request.uri().to_string())
            .header(header::PROXY_AUTHORIZATION, &proxy.authorization);
        let response = sender.send_request(connect.body(Empty::<Bytes>::new())?).await?;
        ensure!(response.status().is_success(), "the proxy answered {}", response.status());
        let mut outer = TokioIo::new(hyper::upgrade::on(response).await?);
        tokio::spawn(async move {
            let mut inner = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
            tokio::io::copy_bidirectional(&mut inner, &mut outer).await.ok()
        });
        Ok(Response::default())
    }
}

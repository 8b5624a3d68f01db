//! The only way out of a sandbox. It forwards the model API's own paths, swaps the placeholder for the
//! credential, streams responses through unchanged and writes a ledger line for each.

mod clock;
mod credentials;
mod meter;
mod relay;
mod upstream;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_protocol::ledger::Actor;
use flow_bench_protocol::limits::{self, MESSAGE_BYTES};
use flow_bench_wire::{Endpoint, Provider};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

pub use credentials::{Account, CredentialKind, Credentials, Login};
pub use meter::{Meter, Stop, TurnTraffic};

use crate::sandbox::Sandbox;
use relay::Relay;
use upstream::Upstream;

/// Bounds the memory that one sandbox can make the worker hold.
const CONNECTIONS: usize = 64;

type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Serves one actor of one run.
#[derive(Clone)]
pub struct Gateway {
    provider: Provider,
    actor: Actor,
    web_tools: bool,
    upstream: Arc<Upstream>,
    meter: Arc<Meter>,
    relays: TaskTracker,
}

/// A gateway at work on a sandbox's model port.
pub struct Serving {
    relays: TaskTracker,
    listener: AbortOnDropHandle<()>,
}

impl Gateway {
    pub fn new(
        provider: Provider,
        account: Arc<Account>,
        actor: Actor,
        web_tools: bool,
        meter: Arc<Meter>,
    ) -> Result<Self> {
        let upstream = Arc::new(Upstream::new(account)?);
        Ok(Self { provider, actor, web_tools, upstream, meter, relays: TaskTracker::new() })
    }

    pub fn serve(self, sandbox: &Sandbox) -> Serving {
        let (mut port, relays) = (sandbox.model_port(), self.relays.clone());
        let listen = async move {
            let (mut connections, room) = (JoinSet::new(), Arc::new(Semaphore::new(CONNECTIONS)));
            while let Ok(place) = room.clone().acquire_owned().await
                && let Ok(connection) = port.accept().await
            {
                while connections.try_join_next().is_some() {}
                let gateway = self.clone();
                let service = hyper::service::service_fn(move |request| gateway.clone().respond(request));
                let http = hyper::server::conn::http1::Builder::new().serve_connection(connection, service);
                connections.spawn(async move { drop((http.await, place)) });
            }
        };
        // Closed so that `wait` can return; a closed tracker still takes tasks.
        relays.close();
        Serving {
            relays,
            listener: AbortOnDropHandle::new(tokio::spawn(tracing::Instrument::in_current_span(listen))),
        }
    }

    async fn respond(self, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let Some(endpoint) = self.provider.endpoint(head.uri.path()).filter(|_| head.method == Method::POST)
        else {
            return Ok(self.error(StatusCode::NOT_FOUND, "flow-bench forwards only the model API"));
        };
        let Ok(body) = Limited::new(body, MESSAGE_BYTES).collect().await.map(|body| body.to_bytes()) else {
            let reason = format!("a request may be {} at most", limits::describe(MESSAGE_BYTES));
            return Ok(self.refuse(StatusCode::PAYLOAD_TOO_LARGE, &reason));
        };
        let header =
            |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok()).map(Into::into);
        let Ok(request) = flow_bench_agents::request::read_from_any_cli(self.provider, header, &body) else {
            return Ok(self.refuse(StatusCode::BAD_REQUEST, "the request is not JSON"));
        };
        if let Some(access) = request.web_access.as_ref().filter(|_| !self.web_tools) {
            return Ok(self.refuse(StatusCode::FORBIDDEN, &format!("this suite does not allow {access}")));
        }
        if endpoint == Endpoint::Generate && !self.meter.admit_request(self.actor, &request.thread).await {
            return Ok(self.error(StatusCode::PAYMENT_REQUIRED, "flow-bench has stopped this run"));
        }

        // A CLI that hangs up drops this future, so the request is metered in a task of its own.
        let (respond, response) = oneshot::channel();
        let hung_up = CancellationToken::new();
        let waiting = hung_up.clone().drop_guard();
        let Self { provider, actor, upstream, meter, .. } = self.clone();
        self.relays.spawn(tracing::Instrument::in_current_span(async move {
            let ticket = match endpoint {
                Endpoint::Generate => Some(meter.open(actor, request, body.len()).await),
                Endpoint::Free => None,
            };
            Relay { provider, upstream, meter, head, body, ticket, hung_up }.run(respond).await;
        }));
        let response = response.await;
        waiting.disarm();
        Ok(response.unwrap_or_else(|_| self.error(StatusCode::BAD_GATEWAY, "the request was abandoned")))
    }

    fn refuse(&self, status: StatusCode, reason: &str) -> Response<Body> {
        self.meter.note_refusal(reason);
        self.error(status, reason)
    }

    fn error(&self, status: StatusCode, message: &str) -> Response<Body> {
        // Codex asks again after any other status.
        let is_final = self.provider == Provider::OpenAi && status.is_client_error();
        let status = if is_final { StatusCode::BAD_REQUEST } else { status };
        whole(status, self.provider.error_body("invalid_request_error", message).to_string())
    }
}

impl Serving {
    /// Hangs up on the sandbox and waits until every request is in the ledger.
    pub async fn finish(self) {
        self.listener.abort();
        let _ = self.listener.await;
        self.relays.wait().await;
    }
}

fn whole(status: StatusCode, json: String) -> Response<Body> {
    let mut response = Response::new(Full::from(json).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

//! Serves the model API on a sandbox's model port.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Result, bail};
use flow_bench_base::limits::{self, MESSAGE_BYTES};
use flow_bench_wire::{ApiError, ModelResponse, PlainRequest, Provider, ResponseReader};
use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use super::account::Account;
use super::gate::{Admission, Gate, Request};
use super::relay::{Body, Caller, EVENT_STREAM, JSON, Relay, is_event_stream, whole};
use super::transport::HttpTransport;
use crate::sandbox::Sandbox;

/// Bounds the memory that one sandbox can make the worker hold.
const CONNECTIONS: usize = 64;

#[derive(Clone)]
pub struct Gateway {
    provider: Provider,
    transport: Arc<HttpTransport>,
    gate: Arc<dyn Gate>,
    announces: bool,
    requests: TaskTracker,
}

/// A gateway at work.
pub struct Serving {
    requests: TaskTracker,
    listener: AbortOnDropHandle<()>,
}

impl Gateway {
    pub fn new(provider: Provider, account: Arc<Account>, gate: Arc<dyn Gate>) -> Result<Self> {
        let requests = TaskTracker::new();
        // Closed so that `wait` can return; a closed tracker still takes tasks.
        requests.close();
        Ok(Self {
            provider,
            transport: Arc::new(HttpTransport::new(provider, account)?),
            gate,
            announces: true,
            requests,
        })
    }

    /// Without announcements a caller hears nothing until a response is whole, so it never waits within a stream.
    pub fn announcing(self, announces: bool) -> Self {
        Self { announces, ..self }
    }

    pub fn serve(self, sandbox: &Sandbox) -> Serving {
        let mut port = sandbox.model_port();
        let requests = self.requests.clone();
        let listen = async move {
            let mut connections = JoinSet::new();
            let room = Arc::new(Semaphore::new(CONNECTIONS));
            while let Ok(permit) = room.clone().acquire_owned().await
                && let Ok(connection) = port.accept().await
            {
                while connections.try_join_next().is_some() {}
                let gateway = self.clone();
                let service = hyper::service::service_fn(move |request| gateway.clone().respond(request));
                let http = hyper::server::conn::http1::Builder::new().serve_connection(connection, service);
                let serve = async move {
                    let _ = http.await;
                    drop(permit);
                };
                connections.spawn(serve.in_current_span());
            }
        };
        Serving { requests, listener: AbortOnDropHandle::new(tokio::spawn(listen.in_current_span())) }
    }

    /// Asks with no CLI and no sandbox, through the same gate. To drop the future is to hang up.
    pub async fn ask(&self, plain: PlainRequest<'_>) -> Result<ModelResponse> {
        let (head, body) = self.pass(Request::plain(self.provider, plain)).await.into_parts();
        let body = body.collect().await?.to_bytes();
        if !head.status.is_success() {
            bail!("{}", ApiError::of_body(&String::from_utf8_lossy(&body)).message);
        }
        let mut reader = ResponseReader::new(self.provider, is_event_stream(&head.headers));
        reader.feed(&body);
        Ok(reader.finish())
    }

    /// Waits until every request of [`Self::ask`] has ended.
    pub async fn finish(self) {
        self.requests.wait().await;
    }

    async fn respond(self, request: http::Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let (&Method::POST, Some(endpoint)) = (&head.method, self.provider.endpoint(head.uri.path())) else {
            return Ok(self.error(StatusCode::NOT_FOUND, "flow-bench forwards only the model API"));
        };
        let Ok(body) = Limited::new(body, MESSAGE_BYTES).collect().await else {
            let reason = format!("a request may be {} at most", limits::describe(MESSAGE_BYTES));
            self.gate.turned_away(&reason);
            return Ok(self.error(StatusCode::PAYLOAD_TOO_LARGE, &reason));
        };
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned();
        let request = Request { endpoint, target, headers: head.headers, body: body.to_bytes() };
        Ok(self.pass(request).await)
    }

    async fn pass(&self, request: Request) -> Response<Body> {
        // A caller that hangs up drops this future, so the request is handled in a task of its own.
        let (respond, response) = oneshot::channel();
        let hung_up = CancellationToken::new();
        let waiting = hung_up.clone().drop_guard();
        self.requests.spawn(self.clone().handle(request, respond, hung_up).in_current_span());
        let response = response.await;
        waiting.disarm();
        response.unwrap_or_else(|_| self.error(StatusCode::BAD_GATEWAY, "the request was abandoned"))
    }

    async fn handle(
        self,
        mut request: Request,
        respond: oneshot::Sender<Response<Body>>,
        hung_up: CancellationToken,
    ) {
        let observer = match self.gate.admit(&request, &hung_up).await {
            Admission::Forward { observer, body } => {
                request.body = body.unwrap_or(request.body);
                Some(observer)
            }
            Admission::ForwardUnobserved => None,
            Admission::Answer(answer) => {
                let content_type = if answer.is_event_stream { EVENT_STREAM } else { JSON };
                let _ = respond.send(whole(answer.status, content_type, answer.body));
                return;
            }
            Admission::Deny { status, reason } => {
                let _ = respond.send(self.error(status, &reason));
                return;
            }
        };
        let mut caller = Caller::new(respond, hung_up);
        caller.takes_announcements = self.announces;
        Relay::new(self.provider, &*self.transport, observer, caller).run(request).await;
    }

    fn error(&self, status: StatusCode, message: &str) -> Response<Body> {
        let status = match self.provider {
            // Clients of these APIs may ask again after any other status.
            Provider::OpenAi | Provider::Chat if status.is_client_error() => StatusCode::BAD_REQUEST,
            Provider::OpenAi | Provider::Chat | Provider::Anthropic => status,
        };
        whole(status, JSON, self.provider.error_body("invalid_request_error", message).to_string())
    }
}

impl Serving {
    /// Hangs up on the sandbox and waits until every request has ended.
    pub async fn finish(self) {
        self.listener.abort();
        let _ = self.listener.await;
        self.requests.wait().await;
    }
}

//! The HTTP side of the scripted model.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use flow_bench_agents::request::{ModelRequest, Piece, read_from_any_cli};
use flow_bench_protocol::ledger::{Block, Thread};
use flow_bench_protocol::text::json_line;
use flow_bench_protocol::usage::Tokens;
use flow_bench_wire::{Endpoint, Provider};
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::{Fault, Reply, Script, anthropic, openai};

const BYTES_PER_TOKEN: u64 = 4;
/// The end of a prompt, after the last cache breakpoint.
const UNCACHED_TOKENS: u64 = 3;

type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Serves until it is dropped.
pub struct ScriptedModel {
    url: String,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<()>,
}

/// A request and what it was served: the truth against which tests hold the ledger.
#[derive(Clone, Debug)]
pub struct Served {
    pub request: ModelRequest,
    pub headers: HeaderMap,
    /// Zero for a refusal.
    pub tokens: Tokens,
}

struct State {
    script: Box<dyn Script>,
    requests: usize,
    /// The size of each conversation's cached prefix.
    cached: HashMap<(Thread, String), u64>,
    served: Option<Vec<Served>>,
}

impl ScriptedModel {
    pub async fn start(script: impl Script) -> io::Result<Self> {
        Self::listen(Box::new(script), None).await
    }

    /// Also keeps every request, for [`Self::served`].
    pub async fn start_recording(script: impl Script) -> io::Result<Self> {
        Self::listen(Box::new(script), Some(Vec::new())).await
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn served(&self) -> Vec<Served> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).served.clone().unwrap_or_default()
    }

    async fn listen(script: Box<dyn Script>, served: Option<Vec<Served>>) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let state = Arc::new(Mutex::new(State { script, requests: 0, cached: HashMap::new(), served }));
        let shared = state.clone();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                let _ = socket.set_nodelay(true);
                let state = shared.clone();
                let service = hyper::service::service_fn(move |request| respond(state.clone(), request));
                connections.spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(socket), service),
                );
            }
        });
        Ok(Self { url, state, _server: AbortOnDropHandle::new(server) })
    }
}

impl State {
    fn serve(&mut self, request: &ModelRequest, headers: &HeaderMap, bytes: u64) -> (usize, Reply, Tokens) {
        self.requests += 1;
        let mut reply = self.script.reply(request);
        for (index, block) in reply.blocks.iter_mut().enumerate() {
            if let Block::ToolCall(call) = block
                && call.id.is_empty()
            {
                call.id = format!("call_{:05}_{index}", self.requests);
            }
        }
        let tokens = match reply.fault {
            Some(Fault::Status { .. }) => Tokens::default(),
            _ => reply.tokens.unwrap_or_else(|| self.estimate(request, &reply, bytes)),
        };
        if let Some(served) = &mut self.served {
            served.push(Served { request: request.clone(), headers: headers.clone(), tokens });
        }
        (self.requests, reply, tokens)
    }

    /// Bills like a provider with a prompt cache: what the conversation sent before is read, the rest written.
    fn estimate(&mut self, request: &ModelRequest, reply: &Reply, bytes: u64) -> Tokens {
        let opening = request.pieces.iter().find_map(|piece| match piece {
            Piece::User(text) => Some(text.trim_end().to_owned()),
            _ => None,
        });
        let prompt = (bytes / BYTES_PER_TOKEN).saturating_sub(UNCACHED_TOKENS);
        let before = self.cached.insert((request.thread.clone(), opening.unwrap_or_default()), prompt);
        let cache_read = before.unwrap_or(0).min(prompt);
        let output = json_line(&reply.blocks).len() as u64 / BYTES_PER_TOKEN;
        Tokens { input: UNCACHED_TOKENS, output, cache_read, cache_write: prompt - cache_read }
    }
}

async fn respond(
    state: Arc<Mutex<State>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, hyper::Error> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let serves_the_path = |provider: &Provider| provider.endpoint(head.uri.path()).is_some();
    let provider = Provider::ALL.into_iter().find(serves_the_path).unwrap_or(Provider::Anthropic);
    let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok()).map(Into::into);
    let request = match (provider.endpoint(head.uri.path()), read_from_any_cli(provider, header, &body)) {
        (Some(Endpoint::Generate), Ok(request)) => request,
        (Some(Endpoint::Free), _) => {
            return Ok(whole(200, &json!({ "input_tokens": body.len() as u64 / BYTES_PER_TOKEN })));
        }
        _ => return Ok(whole(404, &provider.error_body("not_found_error", "no such endpoint"))),
    };
    let (id, reply, tokens) = state.lock().unwrap_or_else(PoisonError::into_inner).serve(
        &request,
        &head.headers,
        body.len() as u64,
    );
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let (message, events, error_event) = match provider {
        Provider::Anthropic => {
            let message = anthropic::document(id, &request.model, &reply, tokens);
            (message.clone(), anthropic::events(&message), anthropic::error_event())
        }
        Provider::OpenAi => {
            let response = openai::document(id, &request.model, &reply, tokens);
            (response.clone(), openai::events(&response), openai::error_event())
        }
    };
    Ok(match reply.fault {
        Some(Fault::Status { code, headers, message }) => {
            let mut response = whole(code, &provider.error_body("api_error", &message));
            for (name, value) in headers {
                response.headers_mut().extend(
                    HeaderValue::try_from(value).map(|value| (http::HeaderName::from_static(name), value)),
                );
            }
            response
        }
        None if !request.streaming => whole(200, &message),
        fault => streamed(events, error_event, fault),
    })
}

fn whole(status: u16, body: &Value) -> Response<Body> {
    let body = Full::from(body.to_string()).map_err(|never: Infallible| match never {});
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
    response
}

fn streamed(mut events: Vec<Value>, error_event: Value, fault: Option<Fault>) -> Response<Body> {
    if fault.is_some() {
        events.truncate(3.min(events.len() - 1));
    }
    if matches!(fault, Some(Fault::ErrorFirst)) {
        events.retain(|event| event["type"] == "response.created");
    }
    if matches!(fault, Some(Fault::ErrorEvent | Fault::ErrorFirst)) {
        events.push(error_event);
    }
    let frame = |event: Value| {
        let name = event["type"].as_str().unwrap_or_default();
        Ok(Frame::data(Bytes::from(format!("event: {name}\ndata: {event}\n\n"))))
    };
    let cut = stream::iter(matches!(fault, Some(Fault::Cut)).then_some(())).then(|()| async {
        // What came before must be flushed first.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(io::Error::other("scripted cut"))
    });
    let stall =
        stream::iter(matches!(fault, Some(Fault::Stall)).then_some(())).then(|()| std::future::pending());
    let body = StreamBody::new(stream::iter(events).map(frame).chain(cut).chain(stall));
    let mut response = Response::new(body.boxed_unsync());
    response.headers_mut().insert("content-type", HeaderValue::from_static("text/event-stream"));
    response
}

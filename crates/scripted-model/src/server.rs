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
use flow_bench_wire::{Endpoint, Provider, event_text};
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

use crate::render::document;
use crate::reply::{Fault, Reply};
use crate::script::Script;
use crate::{anthropic, openai, seal};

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
    pub body: Bytes,
    /// Zero for a refusal.
    pub tokens: Tokens,
    /// The signatures and encrypted thinking that the request brought back.
    pub seals: Vec<String>,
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

    /// As when a provider's cache has expired.
    pub fn forget_the_cache(&self) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).cached.clear();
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
    fn serve(&mut self, request: &ModelRequest, headers: &HeaderMap, body: &Bytes) -> (usize, Reply, Tokens) {
        self.requests += 1;
        let seals = seal::returned_in(&serde_json::from_slice(body).unwrap_or_default());
        let mut reply = match seals {
            Ok(_) => self.script.reply(request),
            Err(complaint) => Reply::error(400, complaint),
        };
        for (index, block) in reply.blocks.iter_mut().enumerate() {
            if let Block::ToolCall(call) = block
                && call.id.is_empty()
            {
                call.id = format!("call_{:05}_{index}", self.requests);
            }
        }
        let tokens = match reply.fault {
            Some(Fault::Status { .. }) => Tokens::default(),
            _ => reply.tokens.unwrap_or_else(|| self.estimate(request, &reply, body.len() as u64)),
        };
        if let Some(served) = &mut self.served {
            served.push(Served {
                request: request.clone(),
                headers: headers.clone(),
                body: body.clone(),
                tokens,
                seals: seals.unwrap_or_default(),
            });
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
        let output = reply.output.unwrap_or(json_line(&reply.blocks).len() as u64 / BYTES_PER_TOKEN);
        Tokens { input: UNCACHED_TOKENS, output, cache_read, cache_write: prompt - cache_read }
    }
}

async fn respond(state: Arc<Mutex<State>>, request: Request<Incoming>) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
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
    let (id, reply, tokens) =
        state.lock().unwrap_or_else(PoisonError::into_inner).serve(&request, &head.headers, &body);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let message = document(provider, id, &request.model, &reply, tokens);
    Ok(match reply.fault {
        Some(Fault::Status { code, headers, message }) => {
            let kind = if code < 500 { "invalid_request_error" } else { "api_error" };
            let mut response = whole(code, &provider.error_body(kind, &message));
            for (name, value) in headers {
                response.headers_mut().extend(
                    HeaderValue::try_from(value).map(|value| (http::HeaderName::from_static(name), value)),
                );
            }
            response
        }
        Some(Fault::Reset) => return Err(io::Error::other("scripted reset")),
        None if !request.streaming => whole(200, &message),
        fault => streamed(provider, provider.events(&message), fault),
    })
}

fn whole(status: u16, body: &Value) -> Response<Body> {
    let body = Full::from(body.to_string()).map_err(|never: Infallible| match never {});
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
    response
}

fn streamed(provider: Provider, mut events: Vec<Value>, fault: Option<Fault>) -> Response<Body> {
    if fault.is_some() {
        events.truncate(3.min(events.len() - 1));
    }
    if matches!(fault, Some(Fault::ErrorFirst)) {
        events.retain(|event| event["type"] == "response.created");
    }
    if matches!(fault, Some(Fault::ErrorEvent | Fault::ErrorFirst)) {
        events.push(match provider {
            Provider::Anthropic => anthropic::error_event(),
            Provider::OpenAi => openai::error_event(),
        });
    }
    let end = match fault {
        Some(Fault::Cut) => stream::once(async {
            // What came before must be flushed first.
            tokio::time::sleep(Duration::from_millis(50)).await;
            Err(io::Error::other("scripted cut"))
        })
        .boxed(),
        Some(Fault::Stall) => stream::pending().boxed(),
        _ => stream::empty().boxed(),
    };
    let frames = stream::iter(events).map(|event| Ok(Frame::data(Bytes::from(event_text(&event)))));
    let body = StreamBody::new(frames.chain(end));
    let mut response = Response::new(body.boxed_unsync());
    response.headers_mut().insert("content-type", HeaderValue::from_static("text/event-stream"));
    response
}

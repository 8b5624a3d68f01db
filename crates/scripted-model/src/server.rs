//! The HTTP side of the scripted model.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use flow_bench_agents::cli::request::{ModelRequest, read_from_any_cli};
use flow_bench_protocol::stored::ledger::Block;
use flow_bench_protocol::stored::usage::Tokens;
use flow_bench_wire::{Endpoint, Provider};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::cache::{self, BYTES_PER_TOKEN, Cache};
use crate::faults::{self, Body, whole};
use crate::render::document;
use crate::reply::{Fault, Reply};
use crate::script::Script;
use crate::{anthropic, seal};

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
    cache: Cache,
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

    /// A script goes by what it has been asked so far, so it must also hear the requests that a fork's parent
    /// answers. They warm no cache.
    pub fn listener(&self) -> impl Fn(&ModelRequest) + Send + Sync + use<> {
        let state = self.state.clone();
        move |request| {
            let mut state = state.lock();
            state.requests += 1;
            state.script.reply(request);
        }
    }

    pub fn served(&self) -> Vec<Served> {
        self.state.lock().served.clone().unwrap_or_default()
    }

    async fn listen(script: Box<dyn Script>, served: Option<Vec<Served>>) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let state = State { script, requests: 0, cache: Cache::default(), served };
        let state = Arc::new(Mutex::new(state));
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
    /// Returns the reply, and the document that it makes if nothing fails.
    fn serve(
        &mut self,
        provider: Provider,
        request: &ModelRequest,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> (Reply, Value) {
        self.requests += 1;
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let seals = seal::returned_in(&json);
        let mut reply = match &seals {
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
        let lifetime = cache::lifetime(provider, &json);
        let tokens = match reply.fault {
            Some(Fault::Status { .. } | Fault::Coded { status: Some(_), .. } | Fault::ErrorFirst) => {
                Tokens::default()
            }
            _ => {
                reply.tokens.unwrap_or_else(|| self.cache.bill(request, &reply, body.len() as u64, lifetime))
            }
        };
        self.cache.age(reply.ages_the_cache);
        if let Some(served) = &mut self.served {
            served.push(Served {
                request: request.clone(),
                headers: headers.clone(),
                body: body.clone(),
                tokens,
                seals: seals.unwrap_or_default(),
            });
        }
        let mut message = document(provider, self.requests, &request.model, &reply, tokens);
        seal::bind(&mut message, &json);
        if lifetime == cache::AN_HOUR {
            anthropic::cache_for_an_hour(&mut message);
        }
        (reply, message)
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
    let (reply, message) = state.lock().serve(provider, &request, &head.headers, &body);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    faults::response(provider, &reply, message, request.streaming)
}

//! The side of a relay that faces the CLI.

use std::io;

use bytes::Bytes;
use flow_bench_wire::{Provider, event_text};
use futures::stream;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::gateway::refusal::Refusal;

pub const EVENT_STREAM: &str = "text/event-stream";
pub const JSON: &str = "application/json";

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// The default is nobody, for a request of the gateway's own.
#[derive(Default)]
pub struct Caller {
    pub hung_up: CancellationToken,
    /// Whether it is sent the event that announces a response at once, and then waits for the rest.
    pub takes_announcements: bool,
    /// Taken when the response's head is sent.
    head: Option<oneshot::Sender<Response<Body>>>,
    body: Option<mpsc::UnboundedSender<Bytes>>,
}

impl Caller {
    pub fn new(head: oneshot::Sender<Response<Body>>, hung_up: CancellationToken) -> Self {
        Self { hung_up, takes_announcements: true, head: Some(head), body: None }
    }

    pub fn has_head(&self) -> bool {
        self.head.is_none()
    }

    /// Only the first call counts.
    pub fn send_head(&mut self, status: StatusCode, headers: &HeaderMap) {
        let Some(head) = self.head.take() else { return };
        let (body, mut received) = mpsc::unbounded_channel();
        let guard = self.hung_up.clone().drop_guard();
        let frames = stream::poll_fn(move |context| {
            let _until_the_body_is_dropped = &guard;
            received.poll_recv(context).map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
        });
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        *response.status_mut() = status;
        *response.headers_mut() = headers.clone();
        let _ = head.send(response);
        self.body = Some(body);
    }

    pub fn send(&self, bytes: Bytes) {
        if let Some(body) = &self.body {
            let _ = body.send(bytes);
        }
    }

    /// Once a stream has begun, a refusal can only be an event in it.
    pub fn refuse(&mut self, provider: Provider, refusal: &Refusal) {
        let Some(head) = self.head.take() else {
            let mut body: Value = serde_json::from_str(&refusal.body).unwrap_or_default();
            if !body["error"].is_object() {
                body = provider.error_body("api_error", &refusal.message());
            }
            return self.send(event_text(&provider.error_event(&body["error"])).into());
        };
        let mut response =
            whole(refusal.status().unwrap_or(StatusCode::BAD_GATEWAY), JSON, refusal.body.clone());
        response.headers_mut().extend(refusal.headers.clone());
        // The gateway has tried as often as is worth it.
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        let _ = head.send(response);
    }
}

/// A response that is all there at once.
pub fn whole(status: StatusCode, content_type: &'static str, body: String) -> Response<Body> {
    let mut response = Response::new(Full::from(body).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

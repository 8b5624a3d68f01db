//! Carries one admitted request to the provider and its response back, reading it on the way.

#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use flow_bench_wire::{Opening, Provider, ResponseReader};
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::gate::{Delivery, Observer, Relayed, Request};
use super::refusal::{Failure, Refusal};
use super::retry::RetryPolicy;
use super::transport::{Accepted, Transport};

/// After a caller hangs up, the response is read for this long, in case its final usage is about to come.
const AFTER_HANG_UP: Duration = Duration::from_secs(3);
pub const EVENT_STREAM: &str = "text/event-stream";
pub const JSON: &str = "application/json";

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub struct Relay<'a> {
    provider: Provider,
    transport: &'a dyn Transport,
    hung_up: CancellationToken,
    /// Taken when it is told of the end.
    observer: Option<Box<dyn Observer>>,
    began: Instant,
    try_began: Instant,
    status: Option<StatusCode>,
    /// Set from the moment that the provider may be charging.
    reader: Option<ResponseReader>,
}

impl<'a> Relay<'a> {
    pub fn new(
        provider: Provider,
        transport: &'a dyn Transport,
        observer: Option<Box<dyn Observer>>,
        hung_up: CancellationToken,
    ) -> Self {
        let now = Instant::now();
        Self {
            provider,
            transport,
            hung_up,
            observer,
            began: now,
            try_began: now,
            status: None,
            reader: None,
        }
    }

    pub async fn run(mut self, request: Request, respond: oneshot::Sender<Response<Body>>) {
        let hung_up = self.hung_up.clone();
        let give_up = async {
            hung_up.cancelled().await;
            tokio::time::sleep(AFTER_HANG_UP).await;
        };
        tokio::select! {
            () = self.exchange(request, respond) => {}
            () = give_up => {}
        }
        let partial = self.reader.take().map(|reader| reader.finish().broken_off());
        self.end(Delivery::Abandoned(partial));
    }

    async fn exchange(&mut self, request: Request, respond: oneshot::Sender<Response<Body>>) {
        match self.send(request).await {
            None => {}
            Some(Ok(accepted)) => self.stream(accepted, respond).await,
            Some(Err(refusal)) => {
                let status = refusal.status().unwrap_or(StatusCode::BAD_GATEWAY);
                let mut response = whole(status, JSON, refusal.body.clone());
                response.headers_mut().extend(refusal.headers.clone());
                // The gateway has tried as often as is worth it.
                response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
                self.end(Delivery::Refused(refusal));
                let _ = respond.send(response);
            }
        }
    }

    /// `None` when the caller hung up while no try was under way.
    async fn send(&mut self, request: Request) -> Option<Result<Accepted, Refusal>> {
        let mut policy = RetryPolicy::default();
        while !self.hung_up.is_cancelled() {
            let refusal = match self.try_once(&request).await {
                Ok(accepted) => return Some(Ok(accepted)),
                Err(refusal) => refusal,
            };
            self.reader = None;
            self.status = refusal.status();
            let Some(wait) = policy.wait_after(&refusal, Timestamp::now()) else {
                return Some(Err(refusal));
            };
            tracing::info!("waiting {} s for the provider: {}", wait.as_secs(), refusal.message());
            let failed = self.relayed(Delivery::Refused(refusal));
            if let Some(observer) = &mut self.observer {
                observer.will_retry(failed);
            }
            let _ = tokio::time::timeout(wait, self.hung_up.cancelled()).await;
            self.try_began = Instant::now();
            if let Some(observer) = &mut self.observer {
                observer.retrying();
            }
        }
        None
    }

    /// Holds a stream back until its first event that is more than an acknowledgement, which may be an error.
    async fn try_once(&mut self, request: &Request) -> Result<Accepted, Refusal> {
        self.status = None;
        self.reader = Some(ResponseReader::new(self.provider, false));
        let accepted = self.transport.send(request).await?;
        self.status = Some(accepted.status);

        let mut reader = self.new_reader(&accepted.headers);
        let mut rest = accepted.chunks.fuse();
        let mut held = Vec::new();
        while *reader.opening() == Opening::Undecided
            && let Some(chunk) = rest.next().await
        {
            let goes_on = chunk.as_ref().is_ok_and(|chunk| reader.feed(chunk));
            held.push(chunk);
            if !goes_on {
                break;
            }
        }
        if let Opening::Refused { status, body } = reader.opening() {
            let status = StatusCode::from_u16(*status).unwrap_or(StatusCode::BAD_GATEWAY);
            return Err(Refusal::new(Failure::Status(status), self.transport.scrub(body)));
        }
        Ok(Accepted { chunks: stream::iter(held).chain(rest).boxed(), ..accepted })
    }

    async fn stream(&mut self, mut accepted: Accepted, respond: oneshot::Sender<Response<Body>>) {
        self.reader = Some(self.new_reader(&accepted.headers));
        let (to_caller, mut received) = mpsc::unbounded_channel();
        let guard = self.hung_up.clone().drop_guard();
        let frames = stream::poll_fn(move |context| {
            let _until_the_body_is_dropped = &guard;
            received.poll_recv(context)
        });
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        *response.status_mut() = accepted.status;
        *response.headers_mut() = accepted.headers;
        let _ = respond.send(response);

        while let Some(chunk) = accepted.chunks.next().await {
            match chunk.and_then(|chunk| self.read(chunk)) {
                Ok(chunk) => {
                    let _ = to_caller.send(Ok(Frame::data(chunk)));
                }
                Err(error) => {
                    if let Some(reader) = self.reader.take() {
                        self.end(Delivery::Broken(reader.finish().broken_off()));
                    }
                    let _ = to_caller.send(Err(error));
                    return;
                }
            }
        }
        self.end_whole();
    }

    fn read(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        if let Some(reader) = &mut self.reader {
            if !reader.feed(&chunk) {
                return Err(io::Error::other("the response is too large"));
            }
            if reader.has_ended() {
                self.end_whole();
            }
        }
        Ok(chunk)
    }

    fn new_reader(&self, headers: &HeaderMap) -> ResponseReader {
        let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        ResponseReader::new(self.provider, kind.is_some_and(|kind| kind.starts_with(EVENT_STREAM)))
    }

    fn end_whole(&mut self) {
        if let Some(reader) = self.reader.take() {
            self.end(Delivery::Whole(reader.finish()));
        }
    }

    /// Only the first call counts.
    fn end(&mut self, delivery: Delivery) {
        if let Some(observer) = self.observer.take() {
            observer.ended(self.relayed(delivery));
        }
    }

    fn relayed(&self, delivery: Delivery) -> Relayed {
        Relayed {
            status: self.status,
            duration: self.try_began.elapsed(),
            waited: self.try_began - self.began,
            delivery,
        }
    }
}

/// A response that is all there at once.
pub fn whole(status: StatusCode, content_type: &'static str, body: String) -> Response<Body> {
    let mut response = Response::new(Full::from(body).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

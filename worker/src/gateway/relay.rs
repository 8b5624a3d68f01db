//! Carries one admitted request to the provider and its response back, metering on the way.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flow_bench_transcript::wire::{Provider, ResponseReader};
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::meter::{Meter, Stop, Ticket};
use super::upstream::{Attempt, Patience, Refusal, Upstream, end_to_end};
use super::{Body, whole};

/// After a CLI hangs up, the response is read for this long, in case its final usage is about to come.
const AFTER_HANG_UP: Duration = Duration::from_secs(3);

pub struct Relay {
    pub provider: Provider,
    pub upstream: Arc<Upstream>,
    pub meter: Arc<Meter>,
    pub head: http::request::Parts,
    pub body: Bytes,
    /// `None` for a free request, and once the request is in the ledger.
    pub ticket: Option<Ticket>,
    pub hung_up: CancellationToken,
}

/// How far a relay has come, kept apart so that it survives the relay being cut short.
struct Progress {
    began: Instant,
    waited: Duration,
    /// Set from the moment that the provider may be charging.
    reader: Option<ResponseReader>,
}

impl Relay {
    pub async fn run(mut self, respond: oneshot::Sender<Response<Body>>) {
        let mut progress = Progress { began: Instant::now(), waited: Duration::ZERO, reader: None };
        let hung_up = self.hung_up.clone();
        tokio::select! {
            () = self.exchange(respond, &mut progress) => {}
            () = async { hung_up.cancelled().await; tokio::time::sleep(AFTER_HANG_UP).await } => {}
        }
        self.record(&mut progress);
    }

    async fn exchange(&mut self, respond: oneshot::Sender<Response<Body>>, progress: &mut Progress) {
        let mut served = match self.send(progress).await {
            Ok(served) => served,
            Err(refusal) => {
                self.set_status(refusal.status);
                self.record(progress);
                let _ = respond.send(self.pass_on(refusal));
                return;
            }
        };
        self.set_status(Some(served.status()));
        self.body = Bytes::new();
        let kind = served.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let is_event_stream = kind.is_some_and(|kind| kind.starts_with("text/event-stream"));
        progress.reader = Some(ResponseReader::new(self.provider, is_event_stream));

        let (chunks, mut received) = mpsc::unbounded_channel();
        let guard = self.hung_up.clone().drop_guard();
        let stream = futures::stream::poll_fn(move |context| {
            let _until_the_body_is_dropped = &guard;
            received.poll_recv(context)
        });
        let mut response = Response::new(StreamBody::new(stream).boxed_unsync());
        (*response.status_mut(), *response.headers_mut()) = (served.status(), end_to_end(served.headers()));
        let _ = respond.send(response);

        // The ledger has the request before the CLI has the response's end, or its next request could
        // slip past a cap.
        let broken = loop {
            match served.chunk().await {
                Ok(Some(chunk)) => {
                    if progress.reader.as_mut().is_some_and(|reader| !reader.feed(&chunk)) {
                        break Some(io::Error::other("the response is too large"));
                    }
                    if progress.reader.as_ref().is_some_and(ResponseReader::has_ended) {
                        self.record(progress);
                    }
                    let _ = chunks.send(Ok(Frame::data(chunk)));
                }
                Ok(None) => break None,
                Err(error) => break Some(io::Error::other(error)),
            }
        };
        self.record(progress);
        if let Some(error) = broken {
            let _ = chunks.send(Err(error));
        }
    }

    async fn send(&self, progress: &mut Progress) -> Result<reqwest::Response, Refusal> {
        let target = self.head.uri.path_and_query().map_or("/", |target| target.as_str());
        let account = &self.upstream.account;
        let url = account.url(self.provider, target);
        let mut patience = Patience::default();
        loop {
            let used = account.header().ok();
            progress.reader = Some(ResponseReader::new(self.provider, false));
            let refusal = match self.upstream.send(&url, &self.head.headers, &self.body).await {
                Attempt::Served(served) => return Ok(served),
                Attempt::Refused(refusal) => refusal,
            };
            progress.reader = None;
            if refusal.status == Some(StatusCode::UNAUTHORIZED) {
                account.reload();
                if account.header().ok() != used {
                    continue;
                }
            }
            let Some(wait) = patience.wait_after(&refusal, jiff::Timestamp::now()) else {
                return Err(refusal);
            };
            tracing::info!("waiting {} s for the provider: {}", wait.as_secs(), refusal.message());
            let (_waiting, since) = (self.meter.clock.pause(), Instant::now());
            let abandoned = tokio::time::timeout(wait, self.hung_up.cancelled()).await.is_ok();
            progress.waited += since.elapsed();
            if abandoned {
                return Err(refusal);
            }
        }
    }

    fn pass_on(&self, refusal: Refusal) -> Response<Body> {
        let said = refusal.message();
        match refusal.status {
            // Some proxies and plans do not offer the free endpoints; the CLI copes.
            _ if self.provider.endpoint(self.head.uri.path())
                != Some(flow_bench_transcript::wire::Endpoint::Generate) => {}
            Some(status) if refusal.is_about_the_account() => {
                self.meter.stop(Stop::Halt(self.upstream.account.rejection(status.as_u16(), &said)));
            }
            status if refusal.is_temporary() && !self.hung_up.is_cancelled() => {
                let status =
                    status.map(|status| format!(" with status {}", status.as_u16())).unwrap_or_default();
                self.meter.stop(Stop::Infrastructure(format!("the provider kept failing{status}: {said}")));
            }
            _ => {}
        }
        let mut response = whole(refusal.status.unwrap_or(StatusCode::BAD_GATEWAY), refusal.body);
        response.headers_mut().extend(refusal.headers);
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        response
    }

    fn set_status(&mut self, status: Option<StatusCode>) {
        if let Some(ticket) = &mut self.ticket {
            ticket.line.status = status.map(|status| status.as_u16());
        }
    }

    fn record(&mut self, progress: &mut Progress) {
        let Some(mut ticket) = self.ticket.take() else { return };
        let response = progress.reader.take().map(ResponseReader::finish);
        ticket.line.complete = response.is_none();
        ticket.line.waited_s = progress.waited.as_secs_f64();
        ticket.line.duration_s = progress.began.elapsed().saturating_sub(progress.waited).as_secs_f64();
        self.meter.close(ticket, response);
    }
}

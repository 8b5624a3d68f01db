//! Carries one admitted request to the provider and its response back, metering on the way.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use flow_bench_wire::{Endpoint, Opening, Provider, ResponseReader};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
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
    /// The provider has said all that it will.
    ended: bool,
}

/// A response that is no refusal.
struct Served {
    head: http::response::Parts,
    chunks: BoxStream<'static, reqwest::Result<Bytes>>,
}

impl Relay {
    pub async fn run(mut self, respond: oneshot::Sender<Response<Body>>) {
        let mut progress =
            Progress { began: Instant::now(), waited: Duration::ZERO, reader: None, ended: false };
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
        self.set_status(Some(served.head.status));
        self.body = Bytes::new();
        progress.reader = Some(self.reader(&served.head));

        let (chunks, mut received) = mpsc::unbounded_channel();
        let guard = self.hung_up.clone().drop_guard();
        let stream = stream::poll_fn(move |context| {
            let _until_the_body_is_dropped = &guard;
            received.poll_recv(context)
        });
        let mut response = Response::new(StreamBody::new(stream).boxed_unsync());
        (*response.status_mut(), *response.headers_mut()) =
            (served.head.status, end_to_end(&served.head.headers));
        let _ = respond.send(response);

        // The ledger has the request before the CLI has the response's end, or its next request could
        // slip past a cap.
        let broken = loop {
            match served.chunks.next().await.transpose() {
                Ok(Some(chunk)) => {
                    if progress.reader.as_mut().is_some_and(|reader| !reader.feed(&chunk)) {
                        break Some(io::Error::other("the response is too large"));
                    }
                    if progress.reader.as_ref().is_some_and(ResponseReader::has_ended) {
                        progress.ended = true;
                        self.record(progress);
                    }
                    let _ = chunks.send(Ok(Frame::data(chunk)));
                }
                Ok(None) => break None,
                Err(error) => break Some(io::Error::other(error)),
            }
        };
        progress.ended = broken.is_none();
        self.record(progress);
        if let Some(error) = broken {
            let _ = chunks.send(Err(error));
        }
    }

    async fn send(&self, progress: &mut Progress) -> Result<Served, Refusal> {
        let target = self.head.uri.path_and_query().map_or("/", |target| target.as_str());
        let account = &self.upstream.account;
        let url = account.url(self.provider, target);
        let mut patience = Patience::default();
        loop {
            let used = account.header().ok();
            progress.reader = Some(ResponseReader::new(self.provider, false));
            let refusal = match self.upstream.send(&url, &self.head.headers, &self.body).await {
                Attempt::Served(response) => match self.read_opening(response).await {
                    Ok(served) => return Ok(served),
                    Err(refusal) => refusal,
                },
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

    /// Holds a stream back until its first event that is more than an acknowledgement.
    async fn read_opening(&self, response: reqwest::Response) -> Result<Served, Refusal> {
        let (head, body) = Response::<reqwest::Body>::from(response).into_parts();
        let (mut reader, mut rest, mut held) =
            (self.reader(&head), body.into_data_stream().fuse(), Vec::new());
        while *reader.opening() == Opening::Undecided
            && let Some(chunk) = rest.next().await
        {
            let goes_on = chunk.as_ref().is_ok_and(|chunk| reader.feed(chunk));
            held.push(chunk);
            if !goes_on {
                break;
            }
        }
        match reader.opening() {
            Opening::Refused { status, body } => Err(Refusal {
                status: StatusCode::from_u16(*status).ok(),
                headers: http::HeaderMap::new(),
                body: self.upstream.account.scrub(body),
            }),
            Opening::Undecided | Opening::Begun => {
                Ok(Served { head, chunks: stream::iter(held).chain(rest).boxed() })
            }
        }
    }

    fn reader(&self, head: &http::response::Parts) -> ResponseReader {
        let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        ResponseReader::new(self.provider, kind.is_some_and(|kind| kind.starts_with("text/event-stream")))
    }

    fn pass_on(&self, refusal: Refusal) -> Response<Body> {
        let said = refusal.message();
        match refusal.status {
            // Some proxies and plans do not offer the free endpoints; the CLI copes.
            _ if self.provider.endpoint(self.head.uri.path()) != Some(Endpoint::Generate) => {}
            Some(status) if refusal.is_about_the_account() || refusal.outlasts_any_wait() => {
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
        let response = response.map(|response| if progress.ended { response } else { response.broken_off() });
        ticket.line.complete = response.is_none();
        ticket.line.waited_s = progress.waited.as_secs_f64();
        ticket.line.duration_s = progress.began.elapsed().saturating_sub(progress.waited).as_secs_f64();
        self.meter.close(ticket, response);
    }
}

//! Carries one admitted request to the provider and its response back, reading it on the way.
//!
//! The event that announces a response passes at once, and the rest when it is whole. A CLI that got half a
//! response would run its tools, keep its words or ask in another way, and the run would no longer be that of
//! a calm day. So the relay sends a broken request again, and the CLI never learns of the break.

mod caller;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bytes::Bytes;
use flow_bench_wire::{Endpoint, Opening, Provider, ResponseBody, ResponseReader};
use futures::StreamExt;
use http::{HeaderMap, StatusCode, header};
use jiff::Timestamp;
use tokio::time::Instant;

pub use self::caller::{Body, Caller, EVENT_STREAM, JSON, whole};
use super::gate::{Delivery, Observer, Probe, Relayed, Request};
use super::refusal::{Failure, Refusal};
use super::retry::RetryPolicy;
use super::transport::{Accepted, Transport};

/// After a caller hangs up, the response is read for this long, in case its final usage is about to come.
const AFTER_HANG_UP: Duration = Duration::from_secs(3);

pub struct Relay<'a> {
    provider: Provider,
    transport: &'a dyn Transport,
    caller: Caller,
    /// Taken when it is told of the end.
    observer: Option<Box<dyn Observer>>,
    began: Instant,
    try_began: Instant,
    status: Option<StatusCode>,
    /// Set while the provider may be charging.
    reader: Option<ResponseReader>,
}

/// A whole response that the caller has yet to get.
struct Held {
    bytes: Bytes,
    /// What follows its closing event.
    rest: Accepted,
}

impl<'a> Relay<'a> {
    pub fn new(
        provider: Provider,
        transport: &'a dyn Transport,
        observer: Option<Box<dyn Observer>>,
        caller: Caller,
    ) -> Self {
        let now = Instant::now();
        Self { provider, transport, caller, observer, began: now, try_began: now, status: None, reader: None }
    }

    pub async fn run(mut self, request: Request) {
        let hung_up = self.caller.hung_up.clone();
        let give_up = async {
            hung_up.cancelled().await;
            tokio::time::sleep(AFTER_HANG_UP).await;
        };
        tokio::select! {
            () = self.exchange(&request) => {}
            () = give_up => {}
        }
        if let Some(observer) = self.observer.take() {
            let partial = self.reader.take().map(|reader| reader.finish().broken_off());
            observer.ended(self.relayed(Delivery::Abandoned(partial)), None);
        }
    }

    async fn exchange(&mut self, request: &Request) {
        let mut policy = RetryPolicy::default();
        while !self.caller.hung_up.is_cancelled() {
            let (delivery, held) = self.try_once(request).await;
            let tried = self.relayed(delivery);
            let Some(wait) = policy.wait_after(&tried.delivery, Timestamp::now()) else {
                return self.deliver(request, tried, held).await;
            };
            let why = match &tried.delivery {
                Delivery::Refused(refusal) => refusal.message(),
                _ => "its response broke off".into(),
            };
            tracing::info!("waiting {} s for the provider: {why}", wait.as_secs());
            if let Some(observer) = &mut self.observer {
                observer.will_retry(tried);
            }
            let _ = tokio::time::timeout(wait, self.caller.hung_up.cancelled()).await;
            self.try_began = Instant::now();
            if let Some(observer) = &mut self.observer {
                observer.retrying();
            }
        }
    }

    async fn try_once(&mut self, request: &Request) -> (Delivery, Option<Held>) {
        self.status = None;
        self.reader = Some(ResponseReader::new(self.provider, false));
        let tried = self.fetch(request).await;
        self.reader = None;
        tried.unwrap_or_else(|refusal| {
            self.status = refusal.status();
            (Delivery::Refused(refusal), None)
        })
    }

    async fn fetch(&mut self, request: &Request) -> Result<(Delivery, Option<Held>), Refusal> {
        let mut accepted = self.transport.send(request).await?;
        accepted.chunks = accepted.chunks.fuse().boxed();
        self.status = Some(accepted.status);
        let new_reader = || ResponseReader::new(self.provider, is_event_stream(&accepted.headers));
        let reader = self.reader.insert(new_reader());
        let mut bytes = Vec::new();
        let mut connection_holds = true;
        while connection_holds
            && !reader.has_ended()
            && let Some(chunk) = accepted.chunks.next().await
        {
            connection_holds = chunk.as_ref().is_ok_and(|chunk| reader.feed(chunk));
            bytes.extend_from_slice(&chunk.unwrap_or_default());
            match (reader.opening(), reader.announcement_end()) {
                (Opening::Refused { status, body }, _) => {
                    let status = StatusCode::from_u16(*status).unwrap_or(StatusCode::BAD_GATEWAY);
                    return Err(Refusal::new(Failure::Status(status), self.transport.scrub(body)));
                }
                (Opening::Begun, Some(end)) if self.caller.takes_announcements && !self.caller.has_head() => {
                    self.caller.send_head(accepted.status, &accepted.headers);
                    self.caller.send(Bytes::copy_from_slice(&bytes[..end]));
                }
                _ => {}
            }
        }
        let announced = reader.announcement_end().filter(|_| self.caller.has_head()).unwrap_or(0);
        let response = std::mem::replace(reader, new_reader()).finish();
        if !connection_holds || (request.endpoint == Endpoint::Generate && response.has_failed()) {
            return Ok((Delivery::Broken(response.broken_off()), None));
        }
        let held = Held { bytes: Bytes::from(bytes).slice(announced..), rest: accepted };
        Ok((Delivery::Whole(response), Some(held)))
    }

    async fn deliver(&mut self, request: &Request, last: Relayed, held: Option<Held>) {
        let refusal = match &last.delivery {
            Delivery::Refused(refusal) => refusal.clone(),
            _ => Refusal::new(Failure::NoResponse, "the provider kept breaking its response off".into()),
        };
        let probe = match self.observer.as_ref().and_then(|observer| observer.model_to_probe(&last.delivery))
        {
            Some(model) => Some(probe(self.provider, self.transport, request, model).await),
            None => None,
        };
        let edited = self.observer.take().and_then(|observer| observer.ended(last, probe));
        let Some(Held { mut bytes, mut rest }) = held else {
            return self.caller.refuse(self.provider, &refusal);
        };
        if let Some(mut edited) = edited {
            if let ResponseBody::Events(events) = &mut edited
                && self.caller.has_head()
            {
                // The caller has had the event that announced the response.
                events.drain(..events.len().min(1));
            }
            bytes = edited.to_text().into();
        }
        self.caller.send_head(rest.status, &rest.headers);
        self.caller.send(bytes);
        while let Some(Ok(chunk)) = rest.chunks.next().await {
            self.caller.send(chunk);
        }
    }

    fn relayed(&self, mut delivery: Delivery) -> Relayed {
        if let Delivery::Whole(response) | Delivery::Broken(response) | Delivery::Abandoned(Some(response)) =
            &mut delivery
            && let (Some(model), Some(billed)) = (&response.model, &mut response.billed)
        {
            billed.us_only |= self.transport.adds_for_its_region(model);
        }
        Relayed {
            status: self.status,
            duration: self.try_began.elapsed(),
            waited: self.try_began - self.began,
            delivery,
        }
    }
}

async fn probe(provider: Provider, transport: &dyn Transport, request: &Request, model: String) -> Probe {
    let fresh = request.fresh(provider, &model);
    let mut relay = Relay::new(provider, transport, None, Caller::default());
    let (delivery, _) = relay.try_once(&fresh).await;
    Probe { model, request_bytes: fresh.body.len() as u64, relayed: relay.relayed(delivery) }
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    kind.is_some_and(|kind| kind.starts_with(EVENT_STREAM))
}

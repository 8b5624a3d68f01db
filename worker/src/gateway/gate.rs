//! What a gateway asks, and tells, whoever it works for.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_wire::{Endpoint, ModelResponse};
use http::{HeaderMap, StatusCode};
use tokio_util::sync::CancellationToken;

use super::refusal::Refusal;

/// A request to one of the model API's paths.
pub struct Request {
    pub endpoint: Endpoint,
    /// The path and the query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[async_trait]
pub trait Gate: Send + Sync {
    /// `hung_up` is cancelled when the caller goes away.
    async fn admit(&self, request: &Request, hung_up: &CancellationToken) -> Admission;

    /// The gateway itself turned a request away.
    fn turned_away(&self, reason: &str);
}

pub enum Admission {
    Forward(Box<dyn Observer>),
    /// For a request that costs nothing.
    ForwardUnobserved,
    /// The provider is not asked.
    Answer(Answer),
    Deny {
        status: StatusCode,
        reason: String,
    },
}

pub struct Answer {
    pub status: StatusCode,
    pub is_event_stream: bool,
    pub body: String,
}

/// Follows one forwarded request.
pub trait Observer: Send {
    /// A try has failed, and the gateway waits before the next.
    fn will_retry(&mut self, failed: Relayed);

    fn retrying(&mut self);

    /// Called before the caller has the response's end, so that its next request cannot slip past a cap.
    fn ended(self: Box<Self>, last: Relayed);
}

/// One try at a request.
#[derive(Debug)]
pub struct Relayed {
    pub status: Option<StatusCode>,
    pub duration: Duration,
    /// The time that earlier tries, and the waits after them, took.
    pub waited: Duration,
    pub delivery: Delivery,
}

#[derive(Debug)]
pub enum Delivery {
    /// The provider said all that it would.
    Whole(ModelResponse),
    /// The connection to the provider broke in mid-response.
    Broken(ModelResponse),
    /// The caller hung up first. `None` if nothing was under way at the provider.
    Abandoned(Option<ModelResponse>),
    Refused(Refusal),
}

impl Request {
    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.headers.get(name)?.to_str().ok()?.into())
    }
}

impl Delivery {
    pub fn response(&self) -> Option<&ModelResponse> {
        match self {
            Self::Whole(response) | Self::Broken(response) | Self::Abandoned(Some(response)) => {
                Some(response)
            }
            Self::Abandoned(None) | Self::Refused(_) => None,
        }
    }

    /// Whether the provider may charge for it.
    pub fn may_cost(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.was_lost(),
            other => other.response().is_some(),
        }
    }
}

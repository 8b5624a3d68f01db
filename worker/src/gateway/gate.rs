//! What a gateway asks, and tells, whoever it works for.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flow_bench_wire::{Endpoint, ModelResponse, PlainRequest, Provider, ResponseBody};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use tokio_util::sync::CancellationToken;

use super::refusal::Refusal;

const BETAS: &str = "anthropic-beta";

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
    Forward {
        observer: Box<dyn Observer>,
        /// Sent in place of the request's own.
        body: Option<Bytes>,
    },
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

    /// The model to send a fresh request to, if only that can show whose fault the last try's error was.
    fn model_to_probe(&self, last: &Delivery) -> Option<String>;

    /// Called before the caller has the response, so that its next request cannot slip past a cap. Returns
    /// the response that the caller is to get, if that is not the provider's own.
    fn ended(self: Box<Self>, last: Relayed, probe: Option<Probe>) -> Option<ResponseBody>;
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

/// A fresh request, and how it fared.
#[derive(Debug)]
pub struct Probe {
    pub model: String,
    pub request_bytes: u64,
    pub relayed: Relayed,
}

#[derive(Debug)]
pub enum Delivery {
    /// The provider said all that it would.
    Whole(ModelResponse),
    /// The provider failed in mid-response: its connection broke, or its stream ended too soon or in an outage.
    Broken(ModelResponse),
    /// The caller hung up first. `None` if nothing was under way at the provider.
    Abandoned(Option<ModelResponse>),
    Refused(Refusal),
}

impl Request {
    pub fn plain(provider: Provider, plain: PlainRequest<'_>) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        match provider {
            Provider::Anthropic => {
                drop(headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01")))
            }
            Provider::OpenAi | Provider::Chat => {}
        }
        let body = plain.body(provider).to_string().into();
        Self { endpoint: Endpoint::Generate, target: provider.path().into(), headers, body }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.headers.get(name)?.to_str().ok()?.into())
    }

    /// A short request from the same client, with nothing that the agent or its pack wrote.
    pub fn fresh(&self, provider: Provider, model: &str) -> Self {
        let original = serde_json::from_slice(&self.body).unwrap_or_default();
        let mut headers = self.headers.clone();
        headers.remove(BETAS);
        // A proxy may reject any other beta, and a subscription needs these.
        let is_needed = |beta: &&str| beta.starts_with("oauth-") || beta.starts_with("claude-code-");
        let betas = self.header(BETAS).unwrap_or_default();
        let needed: Vec<&str> = betas.split(',').map(str::trim).filter(is_needed).collect();
        if !needed.is_empty()
            && let Ok(needed) = HeaderValue::try_from(needed.join(","))
        {
            headers.insert(BETAS, needed);
        }
        let body = provider.fresh_request(&original, model).to_string().into();
        Self { endpoint: self.endpoint, target: self.target.clone(), headers, body }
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

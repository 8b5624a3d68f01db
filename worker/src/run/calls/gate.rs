//! The gateway's way into a run: turns away what the suite forbids, and makes a call of the rest.

use std::sync::Arc;

use async_trait::async_trait;
use flow_bench_agents::cli::request;
use flow_bench_protocol::stored::config::Config;
use flow_bench_protocol::stored::ledger::Actor;
use flow_bench_protocol::stored::score::FlagKind;
use flow_bench_wire::Endpoint;
use http::StatusCode;
use tokio_util::sync::CancellationToken;

use super::Calls;
use super::call::{Call, Client};
use crate::gateway::{Account, Admission, Gate, Request};

/// For one actor of one run.
pub struct RunGate {
    client: Arc<Client>,
    allows_web_tools: bool,
}

impl RunGate {
    pub fn new(calls: Arc<Calls>, account: Arc<Account>, actor: Actor, config: &Config) -> Self {
        let client = Arc::new(Client::new(calls, account, actor, config));
        Self { client, allows_web_tools: actor == Actor::Agent && config.web_tools }
    }

    fn deny(&self, status: StatusCode, reason: String) -> Admission {
        self.turned_away(&reason);
        Admission::Deny { status, reason }
    }
}

#[async_trait]
impl Gate for RunGate {
    async fn admit(&self, request: &Request, hung_up: &CancellationToken) -> Admission {
        let Ok(body) = serde_json::from_slice(&request.body) else {
            return self.deny(StatusCode::BAD_REQUEST, "the request is not JSON".into());
        };
        let read = match self.client.agent {
            Some(agent) => {
                request::read_json(agent, self.client.provider, |name| request.header(name), &body)
            }
            None => request::read_plain(self.client.provider, &body),
        };
        if !self.allows_web_tools
            && let Some(access) = &read.web_access
        {
            return self.deny(StatusCode::FORBIDDEN, format!("this suite does not allow {access}"));
        }
        if request.endpoint == Endpoint::Free {
            return Admission::ForwardUnobserved;
        }
        let admitted = Call::admit(&self.client, &read, Arc::new(body), request.body.len(), hung_up).await;
        admitted.unwrap_or_else(|| Admission::Deny {
            status: StatusCode::PAYMENT_REQUIRED,
            reason: "flow-bench has stopped this run".into(),
        })
    }

    fn turned_away(&self, reason: &str) {
        self.client.calls.traffic.flag(FlagKind::RequestRefused, reason);
    }
}

//! Decides on each request of a run: deny it, answer it from a recording, or let it go to the provider.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use flow_bench_agents::request::{self, ModelRequest};
use flow_bench_protocol::job::{AgentKind, Config};
use flow_bench_protocol::ledger::{Actor, Thread};
use flow_bench_protocol::score::FlagKind;
use flow_bench_wire::Endpoint;
use http::StatusCode;
use tokio_util::sync::CancellationToken;

use super::call::{Call, LiveCall};
use super::clock::RequestTimer;
use super::context::RunContext;
use super::prompt_cache::{FailedTries, Prompt};
use super::recording::Asked;
use super::traffic::Opened;
use super::work::Checkpoint;
use crate::agent::OWNER_AGENT;
use crate::gateway::{Account, Admission, Gate, Request};

/// For one actor of one run.
pub struct RunGate {
    context: Arc<RunContext>,
    account: Arc<Account>,
    actor: Actor,
    agent: AgentKind,
    web_tools: bool,
    configured_models: Vec<String>,
    /// What the CLI made of the configured name, which may be an alias.
    first_model: OnceLock<String>,
    provider_has_answered: Arc<AtomicBool>,
}

impl RunGate {
    pub fn new(context: Arc<RunContext>, account: Arc<Account>, actor: Actor, config: &Config) -> Self {
        let (agent, models, web_tools) = match actor {
            Actor::Agent => (config.agent, config.agents_models(), config.web_tools),
            Actor::Owner => (OWNER_AGENT, vec![config.owner_model.as_str()], false),
        };
        Self {
            context,
            account,
            actor,
            agent,
            web_tools,
            configured_models: models.into_iter().map(Into::into).collect(),
            first_model: OnceLock::new(),
            provider_has_answered: Arc::default(),
        }
    }

    async fn admit_call(
        &self,
        request: ModelRequest,
        bytes: usize,
        hung_up: &CancellationToken,
    ) -> Option<Admission> {
        let context = &self.context;
        if !self.may_go_on(&request.thread) {
            return None;
        }
        let is_own_model = self.is_own_model(&request);
        let timer = context.clock.begin_request(&request.thread);
        let mut opened = context.traffic.open(self.actor, context.meter.next_seq(), &request);
        opened.line.at_s = context.clock.seconds();
        opened.line.request_bytes = bytes as u64;
        opened.line.rehearsal = !context.is_live();
        let work_tree = self.look_at_the_work(&opened, &timer).await;

        let prompt = Prompt::of(&request);
        let Opened { line, results, .. } = opened;
        let asked = Asked { request: &request, line: &line, results: &results, work_tree, hung_up };
        let recorded = tokio::select! {
            biased;
            () = context.stop.raised() => return None,
            recorded = context.playback.answer(&asked) => recorded,
        };
        if let Some(recorded) = recorded {
            if recorded.line.status.is_some_and(|status| status < 300) {
                self.provider_has_answered.store(true, Ordering::Relaxed);
            }
            let call = Call { context: context.clone(), agent: self.agent, line, prompt, results, timer };
            return Some(Admission::Answer(call.rebuild(recorded, request.streaming)));
        }
        if hung_up.is_cancelled() && context.playback.is_under_way() {
            return None;
        }
        let question = context.playback.question(&asked);

        context.check_budget().await;
        if !self.may_go_on(&request.thread) {
            return None;
        }
        timer.work();
        Some(Admission::Forward(Box::new(LiveCall {
            call: Call { context: context.clone(), agent: self.agent, line, prompt, results, timer },
            question,
            account: self.account.clone(),
            is_own_model,
            own_model: self.first_model.get().filter(|_| !is_own_model).unwrap_or(&request.model).clone(),
            failed_tries: FailedTries::default(),
            provider_has_answered: self.provider_has_answered.clone(),
        })))
    }

    fn may_go_on(&self, thread: &Thread) -> bool {
        if self.actor == Actor::Agent {
            self.context.check_caps(Some(thread));
        }
        !self.context.stop.is_raised()
    }

    fn is_own_model(&self, request: &ModelRequest) -> bool {
        if request.thread == Thread::Main {
            self.first_model.get_or_init(|| request.model.clone());
        }
        self.actor == Actor::Owner
            || self.first_model.get() == Some(&request.model)
            || self
                .configured_models
                .iter()
                .any(|model| model.rsplit('/').next() == request.model.rsplit('/').next())
    }

    /// Returns the work tree's fingerprint, if tools have run and none is running that could be changing it.
    async fn look_at_the_work(&self, opened: &Opened, timer: &RequestTimer) -> Option<String> {
        let context = &self.context;
        if opened.is_in_a_new_stage {
            context.link.doing(&opened.line.stage);
        }
        let checkpoint = Checkpoint {
            seq: opened.line.seq,
            ended_stage: opened.ended_stage.clone(),
            takes_fingerprint: context.is_live() && !opened.results.is_empty() && timer.is_alone(),
            takes_snapshot: context.playback.nears_a_sandbox_failure(),
        };
        let fingerprint = context.checkpoints.pass(checkpoint).await;
        if timer.is_alone() { fingerprint } else { None }
    }

    fn deny(&self, status: StatusCode, reason: String) -> Admission {
        self.turned_away(&reason);
        Admission::Deny { status, reason }
    }
}

#[async_trait]
impl Gate for RunGate {
    async fn admit(&self, request: &Request, hung_up: &CancellationToken) -> Admission {
        let Ok(read) = request::read(self.agent, |name| request.header(name), &request.body) else {
            return self.deny(StatusCode::BAD_REQUEST, "the request is not JSON".into());
        };
        if !self.web_tools
            && let Some(access) = &read.web_access
        {
            return self.deny(StatusCode::FORBIDDEN, format!("this suite does not allow {access}"));
        }
        if request.endpoint == Endpoint::Free {
            return Admission::ForwardUnobserved;
        }
        self.admit_call(read, request.body.len(), hung_up).await.unwrap_or_else(|| Admission::Deny {
            status: StatusCode::PAYMENT_REQUIRED,
            reason: "flow-bench has stopped this run".into(),
        })
    }

    fn turned_away(&self, reason: &str) {
        self.context.traffic.flag(FlagKind::RequestRefused, reason);
    }
}

//! One request's life, in order: [`Call::admit`], then the recording's response or the provider's, then the
//! booking of it in the ledger, the recording, the caps and the stages.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use flow_bench_agents::cli::request::{ModelRequest, waits_for_subagent};
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::config::{AgentKind, Config};
use flow_bench_protocol::stored::ledger::{
    Actor, Block, CutShort, LedgerLine, SpendOnly, Thread, ToolResult,
};
use flow_bench_protocol::stored::score::FlagKind;
use flow_bench_wire::{ApiError, Provider, ResponseBody, StopReason};
use http::StatusCode;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Calls;
use super::clock::RequestTimer;
use super::prompt_cache::{self, FailedTries, Prompt, Served};
use super::request_end::{self, RequestEnd, RequestFacts};
use super::traffic::Opened;
use crate::agent::owners_cli;
use crate::gateway::{Account, Admission, Answer, Delivery, Observer, Probe, Relayed};
use crate::recording::{Callers, Incoming, Outgoing, RecordedCall, document_of};
use crate::run::work::Checkpoint;

/// Who makes a call: the agent or the owner.
pub struct Client {
    pub calls: Arc<Calls>,
    /// `None` for an owner that is asked with no CLI.
    pub agent: Option<AgentKind>,
    pub provider: Provider,
    actor: Actor,
    account: Arc<Account>,
    configured_models: Vec<String>,
    /// What the CLI made of the configured name, which may be an alias.
    first_model: OnceLock<String>,
    provider_has_answered: AtomicBool,
}

pub struct Call {
    client: Arc<Client>,
    /// Says what was asked, and nothing yet of the response.
    line: LedgerLine,
    prompt: Prompt,
    results: Vec<ToolResult>,
    timer: RequestTimer,
}

/// A call that has gone to the provider.
struct LiveCall {
    call: Call,
    outgoing: Outgoing,
    /// Whether it asks for the config's model or the owner's, which a subagent's may not.
    is_own_model: bool,
    failed_tries: FailedTries,
}

impl Client {
    pub fn new(calls: Arc<Calls>, account: Arc<Account>, actor: Actor, config: &Config) -> Self {
        let (agent, models) = match actor {
            Actor::Agent => (Some(config.agent), config.agents_models()),
            Actor::Owner => (owners_cli(config), vec![config.owner_model.as_str()]),
        };
        Self {
            calls,
            agent,
            provider: Callers::of(config).provider(actor),
            actor,
            account,
            configured_models: models.into_iter().map(Into::into).collect(),
            first_model: OnceLock::new(),
            provider_has_answered: AtomicBool::default(),
        }
    }

    fn may_go_on(&self, thread: &Thread) -> bool {
        if self.actor == Actor::Agent {
            self.calls.check_caps(Some(thread));
        }
        !self.calls.is_stopped()
    }

    fn is_own_model(&self, request: &ModelRequest) -> bool {
        if request.thread == Thread::Main {
            self.first_model.get_or_init(|| request.model.clone());
        }
        let is_asked_for = |model: &String| model.rsplit('/').next() == request.model.rsplit('/').next();
        self.actor == Actor::Owner
            || self.first_model.get() == Some(&request.model)
            || self.configured_models.iter().any(is_asked_for)
    }
}

impl Call {
    /// `None` if the run has been stopped, or the CLI has hung up while it is being rebuilt.
    pub async fn admit(
        client: &Arc<Client>,
        request: &ModelRequest,
        body: Arc<Value>,
        bytes: usize,
        hung_up: &CancellationToken,
    ) -> Option<Admission> {
        let calls = &client.calls;
        if !client.may_go_on(&request.thread) {
            return None;
        }
        let is_own_model = client.is_own_model(request);
        let timer = calls.clock.begin_request(&request.thread);
        let mut opened = calls.traffic.open(client.actor, calls.meter.next_seq(), request);
        opened.line.at_s = calls.clock.seconds();
        opened.line.request_bytes = bytes as u64;
        opened.line.rehearsal = !calls.is_live;
        let work_tree = look_at_the_work(calls, &opened, &timer).await;
        let Opened { line, results, .. } = opened;
        calls.check_trigger(&line);
        let call = Self { client: client.clone(), line, prompt: Prompt::of(request), results, timer };

        let incoming =
            Incoming { body: &body, request, line: &call.line, results: &call.results, work_tree, hung_up };
        let recorded = tokio::select! {
            biased;
            () = calls.stop.raised() => return None,
            recorded = calls.recording.answer(&incoming) => recorded,
        };
        if let Some(recorded) = recorded {
            if recorded.line.status.is_some_and(|status| status < 300) {
                client.provider_has_answered.store(true, Ordering::Relaxed);
            }
            if let Some(listener) = calls.listener.get() {
                listener(request);
            }
            return Some(Admission::Answer(call.rebuild(recorded, request.streaming)));
        }
        if hung_up.is_cancelled() && calls.recording.has_responses_left() {
            return None;
        }
        let outgoing = calls.recording.outgoing(&incoming);

        calls.check_budget().await;
        if !client.may_go_on(&request.thread) {
            return None;
        }
        call.timer.work();
        let body = outgoing.reworded().map(|body| body.to_string().into());
        let observer =
            Box::new(LiveCall { call, outgoing, is_own_model, failed_tries: FailedTries::default() });
        Some(Admission::Forward { observer, body })
    }

    /// Answers the request with a recorded response, at that response's time and cost.
    fn rebuild(mut self, recorded: RecordedCall, streaming: bool) -> Answer {
        let client = self.client.clone();
        let calls = &client.calls;
        let asked = self.line.clone();
        let mut line = LedgerLine {
            seq: asked.seq,
            thread: asked.thread,
            stage: asked.stage,
            loads: asked.loads,
            rehearsal: asked.rehearsal,
            rebuilt: calls.is_live && !recorded.line.shared,
            ..recorded.line
        };
        calls.clock.set(recorded.end_s);
        if let Some(lost) = recorded.recached_tokens.filter(|&lost| lost > 0) {
            line.undisturbed = Some(prompt_cache::with_more_read(&line, lost, &calls.meter.prices));
        }
        calls.meter.record(&line);
        let provider = client.provider;
        let prompt = std::mem::take(&mut self.prompt);
        calls.prompt_cache.note_rebuilt(Served { provider, line: &line, prompt, end_s: recorded.end_s });

        let status = line.status.and_then(|code| StatusCode::from_u16(code).ok()).unwrap_or(StatusCode::OK);
        let body = match recorded.body {
            ResponseBody::Document(document) if streaming && status.is_success() => {
                ResponseBody::Events(provider.events(&document))
            }
            body => body,
        };
        let answer = Answer { status, is_event_stream: body.is_event_stream(), body: body.to_text() };
        let response = status.is_success().then(|| provider.read_response(&body));
        let error = match response.as_ref().map(|response| &response.stop) {
            None => Some(ApiError::of_body(&answer.body).message),
            Some(Some(StopReason::Error(error))) => Some(error.message.clone()),
            // A replay has the blocks of a response that ended in an error, and not the error.
            Some(_) => (!line.complete).then(|| "as recorded".into()),
        };
        let end = match (line.cut_short, error) {
            (None, _) => RequestEnd::Answered,
            (Some(CutShort::Refusal), Some(said)) => RequestEnd::Forbidden(said),
            (Some(_), Some(said)) if matches!(status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
                request_end::model_refused(&line.model, status, &said)
            }
            (Some(cause), _) => RequestEnd::CutShort(cause),
        };
        self.close(&line, response.map(|response| response.blocks).unwrap_or_default(), end);
        answer
    }

    fn close(self, line: &LedgerLine, blocks: Vec<Block>, end: RequestEnd) {
        let calls = &self.client.calls;
        if let Some(own) = line.own() {
            calls.caps.count(&own, calls.meter.prices.charge(&own));
        }
        match &end {
            RequestEnd::Fatal(stop) => calls.stop.raise(stop.clone()),
            RequestEnd::Forbidden(said) if line.actor == Actor::Agent && line.thread != Thread::Side => {
                calls.stop.raise(request_end::forbidden(said));
            }
            _ => {}
        }
        let is_work = |block: &Block| match (block, self.client.agent) {
            (Block::ToolCall(call), Some(agent)) => !waits_for_subagent(agent, call),
            _ => false,
        };
        let runs_tools = line.actor == Actor::Agent
            && matches!(line.thread, Thread::Main | Thread::Subagent(_))
            && end == RequestEnd::Answered
            && blocks.iter().any(is_work);
        calls.traffic.close(line, self.results, blocks, end);
        if runs_tools {
            self.timer.end_in_tools();
        }
    }
}

impl LiveCall {
    fn facts<'a>(&'a self, delivery: &'a Delivery, probe: Option<&'a Probe>) -> RequestFacts<'a> {
        RequestFacts {
            delivery,
            account: &self.call.client.account,
            model: &self.call.line.model,
            is_own_model: self.is_own_model,
            provider_has_answered: self.call.client.provider_has_answered.load(Ordering::Relaxed),
            probe: probe.map(|probe| &probe.relayed.delivery),
        }
    }

    fn record_probe(&self, probe: Probe) {
        let (calls, line) = (&self.call.client.calls, &self.call.line);
        let asked = LedgerLine {
            seq: calls.meter.next_seq(),
            thread: Thread::Side,
            model: probe.model,
            effort: None,
            request_bytes: probe.request_bytes,
            loads: Vec::new(),
            spend_only: Some(SpendOnly::Probe),
            ..line.clone()
        };
        calls.meter.record(&calls.meter.price(asked, &probe.relayed));
    }
}

impl Observer for LiveCall {
    fn will_retry(&mut self, failed: Relayed) {
        let Call { client, line, timer, .. } = &mut self.call;
        let calls = &client.calls;
        timer.wait();
        if !failed.delivery.may_cost() {
            calls.prompt_cache.note_wait();
            return;
        }
        // The last try's line has the loads, and all the waiting.
        let broken = LedgerLine {
            loads: Vec::new(),
            tool_calls: Vec::new(),
            waited_s: 0.0,
            spend_only: Some(SpendOnly::Broken),
            ..calls.meter.price(line.clone(), &failed)
        };
        calls.meter.record(&broken);
        self.failed_tries.add(broken.billed);
        let seq = calls.meter.next_seq();
        calls.traffic.reopen(line.seq, seq);
        line.seq = seq;
    }

    fn retrying(&mut self) {
        self.call.timer.work();
    }

    fn model_to_probe(&self, last: &Delivery) -> Option<String> {
        if !request_end::needs_a_probe(&self.facts(last, None)) {
            return None;
        }
        // A subagent may have picked a model that the account lacks.
        let own_model = self.call.client.first_model.get().filter(|_| !self.is_own_model);
        Some(own_model.unwrap_or(&self.call.line.model).clone())
    }

    fn ended(self: Box<Self>, last: Relayed, probe: Option<Probe>) -> Option<ResponseBody> {
        let end = request_end::request_end(&self.facts(&last.delivery, probe.as_ref()));
        if let Some(probe) = probe {
            self.record_probe(probe);
        }
        let Self { mut call, outgoing, failed_tries, .. } = *self;
        let client = call.client.clone();
        let calls = &client.calls;
        let mut line = calls.meter.price(call.line.clone(), &last);
        if let Delivery::Refused(refusal) = &last.delivery
            && refusal.is_about_deferred_tools()
        {
            calls.traffic.flag(FlagKind::ToolSearchRejected, &clip(&refusal.message(), 300));
        }
        if matches!(last.delivery, Delivery::Whole(_)) {
            client.provider_has_answered.store(true, Ordering::Relaxed);
        }
        match &end {
            RequestEnd::CutShort(cause) => line.cut_short = Some(*cause),
            RequestEnd::Forbidden(_) => line.cut_short = Some(CutShort::Refusal),
            RequestEnd::ModelRefused(_) => line.cut_short = Some(CutShort::Rejected),
            RequestEnd::Fatal(_) if last.delivery.may_cost() => line.spend_only = Some(SpendOnly::Broken),
            RequestEnd::Fatal(_)
            | RequestEnd::Answered
            | RequestEnd::NeverAccepted(_)
            | RequestEnd::HistoryRejected(_)
            | RequestEnd::HungUp => {}
        }
        let end_s = calls.clock.seconds();
        if line.spend_only.is_none() {
            let provider = client.provider;
            let served = Served { provider, line: &line, prompt: std::mem::take(&mut call.prompt), end_s };
            line.undisturbed = calls.prompt_cache.note_live(served, failed_tries, &calls.meter.prices);
        }
        calls.meter.record(&line);

        let (blocks, body) = publishable(client.provider, &line, last.delivery);
        // The owner's CLI gets all that its model said, and has no tool that a name could matter to.
        let renamed = if line.actor == Actor::Agent { calls.recording.renamed(&body) } else { None };
        let blocks = match &renamed {
            Some(renamed) => client.provider.read_response(renamed).blocks,
            None => blocks,
        };
        if end == RequestEnd::Answered || line.cut_short.is_some() {
            calls.recording.add(outgoing, line.clone(), end_s, body);
        }
        call.close(&line, blocks, end);
        renamed
    }
}

/// Returns the work tree's fingerprint, if tools have run and none is running that could be changing it.
async fn look_at_the_work(calls: &Calls, opened: &Opened, timer: &RequestTimer) -> Option<String> {
    if opened.is_in_a_new_stage {
        calls.link.doing(&opened.line.stage);
    }
    let checkpoint = Checkpoint {
        seq: opened.line.seq,
        ended_stage: opened.ended_stage.clone(),
        takes_fingerprint: calls.is_live && !opened.results.is_empty() && timer.is_alone(),
        takes_snapshot: calls.recording.nears_a_sandbox_failure(),
    };
    let fingerprint = calls.checkpoints.pass(checkpoint).await;
    if timer.is_alone() { fingerprint } else { None }
}

/// What may be kept of a response. Of the owner's that is only its decision: the rest may quote the brief.
fn publishable(provider: Provider, line: &LedgerLine, delivery: Delivery) -> (Vec<Block>, ResponseBody) {
    let mut response = match delivery {
        Delivery::Whole(response) | Delivery::Abandoned(Some(response)) => response,
        Delivery::Broken(_) | Delivery::Abandoned(None) => return (Vec::new(), ResponseBody::default()),
        Delivery::Refused(refusal) => {
            let in_words = || provider.error_body("invalid_request_error", &refusal.message());
            let error = serde_json::from_str(&refusal.body).unwrap_or_else(|_| in_words());
            return (Vec::new(), ResponseBody::Document(error));
        }
    };
    if line.actor == Actor::Owner {
        response.blocks.retain(|block| matches!(block, Block::ToolCall(_)));
        response.body = document_of(provider, line, response.blocks.clone());
    }
    (response.blocks, response.body)
}

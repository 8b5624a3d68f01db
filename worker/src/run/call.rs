//! Books an admitted request: in the ledger, against the caps, on the clock and in the journal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_agents::registry::cli;
use flow_bench_agents::request::waits_for_subagent;
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Actor, Block, CutShort, LedgerLine, SpendOnly, Thread, ToolResult};
use flow_bench_protocol::score::FlagKind;
use flow_bench_protocol::text::clip;
use flow_bench_wire::{ApiError, ResponseBody, StopReason};
use http::StatusCode;

use super::blame::{self, RequestEnd, RequestFacts};
use super::clock::RequestTimer;
use super::context::RunContext;
use super::prompt_cache::{self, FailedTries, Prompt, Served};
use super::recording::{Question, RecordedCall, document_of};
use crate::gateway::{Account, Answer, Delivery, Observer, Probe, Relayed};

pub struct Call {
    pub context: Arc<RunContext>,
    pub agent: AgentKind,
    /// Says what was asked.
    pub line: LedgerLine,
    pub prompt: Prompt,
    pub results: Vec<ToolResult>,
    pub timer: RequestTimer,
}

/// One that goes to the provider.
pub struct LiveCall {
    pub call: Call,
    pub question: Question,
    pub account: Arc<Account>,
    pub is_own_model: bool,
    /// The config's model or the owner's, which a subagent's may not be.
    pub own_model: String,
    pub failed_tries: FailedTries,
    pub provider_has_answered: Arc<AtomicBool>,
}

impl Call {
    /// Answers it with a recorded response, at that response's time and cost.
    pub fn rebuild(mut self, recorded: RecordedCall, streaming: bool) -> Answer {
        let context = self.context.clone();
        let asked = self.line.clone();
        let mut line = LedgerLine {
            seq: asked.seq,
            thread: asked.thread,
            stage: asked.stage,
            loads: asked.loads,
            rehearsal: asked.rehearsal,
            rebuilt: context.is_live(),
            ..recorded.line
        };
        context.clock.set(recorded.end_s);
        if recorded.recached_tokens > 0 {
            line.undisturbed =
                Some(prompt_cache::with_more_read(&line, recorded.recached_tokens, &context.meter.prices));
        }
        context.meter.record(&line);
        let provider = cli(self.agent).profile().provider;
        let prompt = std::mem::take(&mut self.prompt);
        context.prompt_cache.note_rebuilt(Served { provider, line: &line, prompt, end_s: recorded.end_s });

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
                blame::model_refused(&line.model, status, &said)
            }
            (Some(cause), _) => RequestEnd::CutShort(cause),
        };
        self.close(&line, response.map(|response| response.blocks).unwrap_or_default(), end);
        answer
    }

    fn close(self, line: &LedgerLine, blocks: Vec<Block>, end: RequestEnd) {
        let context = &self.context;
        if let Some(own) = line.own() {
            context.caps.count(&own, context.meter.prices.charge(&own));
        }
        match &end {
            RequestEnd::Fatal(stop) => context.stop.raise(stop.clone()),
            RequestEnd::Forbidden(said) if line.actor == Actor::Agent && line.thread != Thread::Side => {
                context.stop.raise(blame::forbidden(said));
            }
            _ => {}
        }
        let is_work =
            |block: &Block| matches!(block, Block::ToolCall(call) if !waits_for_subagent(self.agent, call));
        let runs_tools = line.actor == Actor::Agent
            && matches!(line.thread, Thread::Main | Thread::Subagent(_))
            && end == RequestEnd::Answered
            && blocks.iter().any(is_work);
        context.traffic.close(line, self.results, blocks, end);
        if runs_tools {
            self.timer.end_in_tools();
        }
    }
}

impl LiveCall {
    fn facts<'a>(&'a self, delivery: &'a Delivery, probe: Option<&'a Probe>) -> RequestFacts<'a> {
        RequestFacts {
            delivery,
            account: &self.account,
            model: &self.call.line.model,
            is_own_model: self.is_own_model,
            provider_has_answered: self.provider_has_answered.load(Ordering::Relaxed),
            probe: probe.map(|probe| &probe.relayed.delivery),
        }
    }

    fn record_probe(&self, probe: Probe) {
        let Call { context, line, .. } = &self.call;
        let asked = LedgerLine {
            seq: context.meter.next_seq(),
            thread: Thread::Side,
            model: probe.model,
            effort: None,
            request_bytes: probe.request_bytes,
            loads: Vec::new(),
            spend_only: Some(SpendOnly::Probe),
            ..line.clone()
        };
        context.meter.record(&context.meter.price(asked, &probe.relayed));
    }
}

impl Observer for LiveCall {
    fn will_retry(&mut self, failed: Relayed) {
        let Call { context, line, timer, .. } = &mut self.call;
        timer.wait();
        if !failed.delivery.may_cost() {
            context.prompt_cache.note_wait();
            return;
        }
        // The last try's line has the loads, and all the waiting.
        let broken = LedgerLine {
            loads: Vec::new(),
            tool_calls: Vec::new(),
            waited_s: 0.0,
            spend_only: Some(SpendOnly::Broken),
            ..context.meter.price(line.clone(), &failed)
        };
        context.meter.record(&broken);
        self.failed_tries.add(broken.billed);
        let seq = context.meter.next_seq();
        context.traffic.reopen(line.seq, seq);
        line.seq = seq;
    }

    fn retrying(&mut self) {
        self.call.timer.work();
    }

    fn model_to_probe(&self, last: &Delivery) -> Option<String> {
        blame::needs_a_probe(&self.facts(last, None)).then(|| self.own_model.clone())
    }

    fn ended(self: Box<Self>, last: Relayed, probe: Option<Probe>) {
        let end = blame::request_end(&self.facts(&last.delivery, probe.as_ref()));
        if let Some(probe) = probe {
            self.record_probe(probe);
        }
        let Self { mut call, question, failed_tries, provider_has_answered, .. } = *self;
        let context = call.context.clone();
        let mut line = context.meter.price(call.line.clone(), &last);
        if let Delivery::Refused(refusal) = &last.delivery
            && refusal.is_about_deferred_tools()
        {
            context.traffic.flag(FlagKind::ToolSearchRejected, &clip(&refusal.message(), 300));
        }
        if matches!(last.delivery, Delivery::Whole(_)) {
            provider_has_answered.store(true, Ordering::Relaxed);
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
        let end_s = context.clock.seconds();
        if line.spend_only.is_none() {
            let provider = cli(call.agent).profile().provider;
            let served = Served { provider, line: &line, prompt: std::mem::take(&mut call.prompt), end_s };
            line.undisturbed = context.prompt_cache.note_live(served, failed_tries, &context.meter.prices);
        }
        context.meter.record(&line);

        let (blocks, body) = publishable(call.agent, &line, last.delivery);
        if let Some(journal) = &context.journal
            && (end == RequestEnd::Answered || line.cut_short.is_some())
        {
            journal.record(RecordedCall::new(question, line.clone(), end_s, body), &context.playback);
        }
        call.close(&line, blocks, end);
    }
}

/// What may be kept of a response. Of the owner's that is only its decision: the rest may quote the brief.
fn publishable(agent: AgentKind, line: &LedgerLine, delivery: Delivery) -> (Vec<Block>, ResponseBody) {
    let mut response = match delivery {
        Delivery::Whole(response) | Delivery::Abandoned(Some(response)) => response,
        Delivery::Broken(_) | Delivery::Abandoned(None) => return (Vec::new(), ResponseBody::default()),
        Delivery::Refused(refusal) => {
            let in_words =
                || cli(agent).profile().provider.error_body("invalid_request_error", &refusal.message());
            let error = serde_json::from_str(&refusal.body).unwrap_or_else(|_| in_words());
            return (Vec::new(), ResponseBody::Document(error));
        }
    };
    if line.actor == Actor::Owner {
        response.blocks.retain(|block| matches!(block, Block::ToolCall(_)));
        response.body = document_of(cli(agent).profile().provider, line, response.blocks.clone());
    }
    (response.blocks, response.body)
}

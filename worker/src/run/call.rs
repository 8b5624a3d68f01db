//! Books an admitted request: in the ledger, against the caps, on the clock and in the journal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flow_bench_agents::registry::cli;
use flow_bench_agents::request::waits_for_subagent;
use flow_bench_protocol::job::AgentKind;
use flow_bench_protocol::ledger::{Actor, Block, CutShort, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::score::FlagKind;
use flow_bench_protocol::text::clip;
use flow_bench_wire::{ApiError, ResponseBody};
use http::StatusCode;

use super::blame::{self, RequestEnd, RequestFacts};
use super::clock::RequestTimer;
use super::context::RunContext;
use super::recording::{Question, RecordedCall, document_of};
use crate::gateway::{Account, Answer, Delivery, Observer, Relayed};

pub struct Call {
    pub context: Arc<RunContext>,
    pub agent: AgentKind,
    /// Says what was asked.
    pub line: LedgerLine,
    pub results: Vec<ToolResult>,
    pub timer: RequestTimer,
}

/// One that goes to the provider.
pub struct LiveCall {
    pub call: Call,
    pub question: Question,
    pub account: Arc<Account>,
    pub is_own_model: bool,
    pub provider_has_answered: Arc<AtomicBool>,
}

impl Call {
    /// Answers it with a recorded response, at that response's time and cost.
    pub fn rebuild(self, recorded: RecordedCall, streaming: bool) -> Answer {
        let context = &self.context;
        let asked = self.line.clone();
        let line = LedgerLine {
            seq: asked.seq,
            thread: asked.thread,
            stage: asked.stage,
            loads: asked.loads,
            rehearsal: asked.rehearsal,
            rebuilt: context.is_live(),
            ..recorded.line
        };
        context.clock.set(recorded.end_s);
        context.meter.record(&line);
        context.cold_cache.note_rebuilt(&line, recorded.end_s, recorded.recached_tokens);

        let provider = cli(self.agent).profile().provider;
        let status = line.status.and_then(|code| StatusCode::from_u16(code).ok()).unwrap_or(StatusCode::OK);
        let body = match recorded.body {
            ResponseBody::Document(document) if streaming && status.is_success() => {
                ResponseBody::Events(provider.events(&document))
            }
            body => body,
        };
        let answer = Answer { status, is_event_stream: body.is_event_stream(), body: body.to_text() };
        let end = match line.cut_short {
            None => RequestEnd::Answered,
            Some(_) if matches!(status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => {
                blame::model_refused(&line.model, status, &ApiError::of_body(&answer.body).message)
            }
            Some(cause) => RequestEnd::CutShort(cause),
        };
        let blocks = if status.is_success() { provider.read_response(&body).blocks } else { Vec::new() };
        self.close(&line, blocks, end);
        answer
    }

    fn close(self, line: &LedgerLine, blocks: Vec<Block>, end: RequestEnd) {
        let context = &self.context;
        let prices = &context.meter.prices;
        context.caps.count(line, prices.charge(&context.cold_cache.as_if_unbroken(line, prices)));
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

impl Observer for LiveCall {
    /// A lost try is spend, and makes the run's cost a lower bound. It uses up none of the agent's caps.
    fn will_retry(&mut self, failed: Relayed) {
        let Call { context, line, timer, .. } = &mut self.call;
        timer.wait();
        if failed.delivery.may_cost() {
            // The last try's line has the loads, and all the waiting.
            let lost = context.meter.price(line.clone(), &failed);
            context.meter.record(&LedgerLine { loads: Vec::new(), waited_s: 0.0, ..lost });
            let seq = context.meter.next_seq();
            context.traffic.reopen(line.seq, seq);
            line.seq = seq;
        }
    }

    fn retrying(&mut self) {
        self.call.timer.work();
    }

    fn ended(self: Box<Self>, last: Relayed) {
        let Self { call, question, account, is_own_model, provider_has_answered } = *self;
        let context = call.context.clone();
        let end = blame::request_end(&RequestFacts {
            delivery: &last.delivery,
            account: &account,
            model: &call.line.model,
            is_own_model,
            provider_has_answered: provider_has_answered.load(Ordering::Relaxed),
        });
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
            RequestEnd::ModelRefused(_) => line.cut_short = Some(CutShort::Rejected),
            RequestEnd::Fatal(stop) => context.stop.raise(stop.clone()),
            RequestEnd::Answered
            | RequestEnd::NeverAccepted(_)
            | RequestEnd::HistoryRejected(_)
            | RequestEnd::Broken(_)
            | RequestEnd::HungUp => {}
        }
        context.meter.record(&line);
        let recached_tokens = context.cold_cache.note_live(&line);

        let (blocks, body) = publishable(call.agent, &line, last.delivery);
        if let Some(journal) = &context.journal
            && (end == RequestEnd::Answered || line.cut_short.is_some())
        {
            let end_s = context.clock.seconds();
            let recorded = RecordedCall::new(question, line.clone(), end_s, body, recached_tokens);
            journal.record(recorded, &context.playback);
        }
        call.close(&line, blocks, end);
    }
}

/// What may be kept of a response. Of the owner's that is only its decision: the rest may quote the brief.
fn publishable(agent: AgentKind, line: &LedgerLine, delivery: Delivery) -> (Vec<Block>, ResponseBody) {
    let mut response = match delivery {
        Delivery::Whole(response) | Delivery::Broken(response) | Delivery::Abandoned(Some(response)) => {
            response
        }
        Delivery::Abandoned(None) => return (Vec::new(), ResponseBody::default()),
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

//! Matches a run's requests with its recorded calls, and words its live requests as the recording would have.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_base::digest::Digest;
use flow_bench_protocol::stored::ledger::{Actor, Block, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_wire::ResponseBody;
use flow_bench_wire::history::{self, Wordings};
use regex::Regex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::call::{CallKey, RecordedCall, document_of};
use super::callers::Callers;
use super::chance::without_times;
use super::fork::{ChangeWatch, Parting};
use super::names::{Names, replace_text};
use super::order::Order;

const NOTHING_RECORDED: &str = "The recording ends here.";

/// How the CLIs state a command's exit status in its result.
static EXIT_STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:Exit code:?|Process exited with code) (\d+)").expect("the pattern is valid")
});

/// What happens to a request that the recording does not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnMiss {
    /// The rest of the recording is dropped, and the provider is asked.
    GoLive,
    /// A replay has no provider, so it gets the nearest response, and its patch is compared afterwards.
    MakeDo,
}

/// A request that the CLI has sent.
pub struct Incoming<'a> {
    pub body: &'a Arc<Value>,
    pub request: &'a ModelRequest,
    pub line: &'a LedgerLine,
    /// The tool results that no earlier request brought.
    pub results: &'a [ToolResult],
    pub work_tree: Option<String>,
    pub hung_up: &'a CancellationToken,
}

pub enum Claim {
    /// With the request that the provider answered, if that was kept.
    Call(RecordedCall, Option<Arc<Value>>),
    /// A free response that repeats the agent's last words, so that a replayed turn ends as it did.
    Filler(RecordedCall),
    /// The request never had an answer: it was dropped, was under way at the break, or came after it.
    Miss,
    /// A fork's owner is asked afresh. If it says the same, the agent goes on sharing.
    OwnerMiss,
}

pub struct Playback {
    pub order: Order,
    on_miss: OnMiss,
    callers: Callers,
    recorded: usize,
    names: Names,
    /// The recorded subagent that each of this attempt's stands for.
    subagents: HashMap<Thread, Thread>,
    /// Each conversation's last rebuilt request: as the CLI sent it now, and as the provider answered it then.
    wordings: HashMap<Thread, (Arc<Value>, Arc<Value>)>,
    turn: u32,
    prompt: String,
    /// What each of the agent's conversations has asked live, and had no answer to.
    unanswered: HashMap<Thread, CallKey>,
    last_words: String,
    went_live_early: Vec<String>,
    is_live: bool,
    /// Only a fork has one.
    pub change: Option<ChangeWatch>,
    /// Why a fork has left its parent.
    pub parting: Option<Parting>,
}

impl Playback {
    pub fn new(
        callers: Callers,
        calls: Vec<RecordedCall>,
        went_live_early: Vec<String>,
        on_miss: OnMiss,
        change: Option<ChangeWatch>,
    ) -> Self {
        Self {
            change,
            parting: calls.iter().find_map(|call| call.parting.clone()),
            on_miss,
            callers,
            recorded: calls.iter().filter(|call| !call.is_offered).count(),
            order: Order::new(callers, calls),
            names: Names::default(),
            subagents: HashMap::new(),
            wordings: HashMap::new(),
            turn: 0,
            prompt: String::new(),
            unanswered: HashMap::new(),
            last_words: NOTHING_RECORDED.into(),
            went_live_early,
            is_live: false,
        }
    }

    pub fn is_live(&self) -> bool {
        self.is_live
    }

    pub fn went_live_early(&self) -> &[String] {
        &self.went_live_early
    }

    pub fn note_went_live_early(&mut self, why: String) {
        tracing::warn!("going live early: {why}");
        self.went_live_early.push(why);
    }

    pub fn begin_turn(&mut self, turn: u32, prompt: &str) {
        self.order
            .discard(|call| call.is_offered && call.line.actor == Actor::Owner && call.line.turn < turn);
        self.pass(|line| line.turn < turn, "the owner was not asked as before");
        self.turn = turn;
        self.prompt = prompt.into();
        self.order.keep_order(true);
    }

    pub fn end_turn(&mut self) {
        let turn = self.turn;
        self.pass(|line| line.turn == turn && line.actor == Actor::Agent, "the CLI ended its turn sooner");
        self.order.keep_order(false);
    }

    /// The run has gone past these calls without asking for them.
    pub fn pass(&mut self, is_passed: impl Fn(&LedgerLine) -> bool, how: &str) {
        if self.on_miss == OnMiss::MakeDo {
            self.order.discard(|call| is_passed(&call.line));
        } else if self.order.unclaimed().any(|call| is_passed(&call.line)) {
            self.go_live(how);
        }
    }

    /// `why` is noted only if recorded responses go unused.
    pub fn go_live(&mut self, why: &str) {
        if self.order.unclaimed().any(|call| call.is_offered) {
            self.parting.get_or_insert_with(|| Parting::over(format!("its course: {why}")));
        }
        let left = self.order.unclaimed().filter(|call| !call.is_offered).count();
        if left > 0 {
            let (turn, recorded) = (self.turn, self.recorded);
            self.note_went_live_early(format!(
                "in turn {turn}, {why}, so {left} of {recorded} recorded responses went unused"
            ));
        }
        self.order.discard(|_| true);
        self.is_live = true;
    }

    /// `signed_of` gives a recorded call's request.
    pub fn claim(
        &mut self,
        incoming: &Incoming<'_>,
        signed_of: impl FnOnce(&RecordedCall) -> Option<Arc<Value>>,
    ) -> Claim {
        if let Some(change) = self.change.as_mut().filter(|_| incoming.line.actor == Actor::Agent) {
            change.note(incoming.request, incoming.line);
        }
        let thread = self.recorded_thread(incoming);
        let Some(mut call) = thread.as_ref().and_then(|thread| self.find(incoming, thread)).cloned() else {
            return self.miss(incoming.line, thread.as_ref());
        };
        let signed = signed_of(&call);
        if call.is_offered {
            if let Some(parting) = self.parting_from(signed.as_deref(), incoming) {
                return self.part(parting);
            }
            call.key.work_tree.clone_from(&incoming.work_tree);
        } else {
            for then in &call.key.results {
                if let Some(now) = result_of(incoming.request, &then.call_id) {
                    self.names.learn_from(&then.text, &now.text);
                }
            }
            if self.on_miss == OnMiss::GoLive
                && let Some(difference) = state_difference(&call.key, incoming)
            {
                self.go_live(&difference);
                return Claim::Miss;
            }
        }
        self.order.claim(&call.id);
        self.note_wordings(incoming, &call, signed.clone());
        Claim::Call(call, signed)
    }

    fn miss(&mut self, line: &LedgerLine, thread: Option<&Thread>) -> Claim {
        if self.on_miss == OnMiss::MakeDo {
            return Claim::Filler(self.filler(line));
        }
        let is_sharing = !self.order.is_empty() && self.order.unclaimed().all(|call| call.is_offered);
        if is_sharing && line.actor == Actor::Owner {
            self.order.discard(|call| (call.line.actor, call.line.turn) == (line.actor, line.turn));
            return Claim::OwnerMiss;
        }
        let is_other_work = |call: &RecordedCall| {
            (call.line.actor, call.line.turn) == (line.actor, line.turn) && Some(&call.key.thread) != thread
        };
        // The run may have gone on without this answer before, when the CLI hung up on it.
        let may_be_dropped =
            line.actor == Actor::Agent && matches!(line.thread, Thread::Subagent(_) | Thread::Side);
        if may_be_dropped || self.order.unclaimed().all(is_other_work) {
            return Claim::Miss;
        }
        if is_sharing
            && self
                .order
                .unclaimed()
                .any(|call| call.line.turn == line.turn && call.key.thread == Thread::Main)
        {
            return self.part(Parting::over("what was typed"));
        }
        self.go_live("the CLI asked something else");
        Claim::Miss
    }

    fn part(&mut self, parting: Parting) -> Claim {
        self.parting.get_or_insert(parting);
        self.go_live("the fork left its parent");
        Claim::Miss
    }

    /// The owner's requests are not kept, and its call was found by a digest of all that it reads.
    fn parting_from(&mut self, signed: Option<&Value>, incoming: &Incoming<'_>) -> Option<Parting> {
        if incoming.line.actor == Actor::Owner {
            return None;
        }
        let request = self.reworded(incoming);
        match (signed, &self.change) {
            (Some(signed), Some(change)) => {
                change.parting(signed, &request, (incoming.request, incoming.line), &mut self.names)
            }
            _ => Some(Parting::over("a request that the parent's recording lacks")),
        }
    }

    pub fn take(&mut self, id: &str) -> Option<RecordedCall> {
        let mut call = self.order.take(id)?;
        call.body = self.renamed(&call.body).unwrap_or(call.body);
        if (call.line.actor, &call.line.thread) == (Actor::Agent, &Thread::Main) {
            for block in self.callers.agents.read_response(&call.body).blocks {
                if let Block::Text { text } = block {
                    self.last_words = text;
                }
            }
        }
        Some(call)
    }

    /// `signed` is the recorded call's request.
    fn note_wordings(&mut self, incoming: &Incoming<'_>, call: &RecordedCall, signed: Option<Arc<Value>>) {
        if incoming.line.actor == Actor::Owner {
            return;
        }
        // Release 2 kept no requests, but it did keep the results, which are most of what differs.
        let signed = signed.unwrap_or_else(|| {
            let mut signed = Arc::unwrap_or_clone(self.reworded(incoming));
            for then in &call.key.results {
                let now = result_of(incoming.request, &then.call_id);
                let now = now.map(|now| self.names.to_recorded.replace(&now.text));
                if let Some(now) = now.filter(|now| !now.is_empty()) {
                    history::edit_result(&mut signed, &then.call_id, &|result| {
                        replace_text(result, &now, &then.text)
                    });
                }
            }
            Arc::new(signed)
        });
        self.wordings.insert(incoming.line.thread.clone(), (incoming.body.clone(), signed));
    }

    /// The request that an unbroken run would send.
    pub fn reworded(&self, incoming: &Incoming<'_>) -> Arc<Value> {
        let mut body = incoming.body.clone();
        if incoming.line.actor == Actor::Owner || self.wordings.is_empty() {
            return body;
        }
        // A compaction, and a subagent that inherits a history, begin with the main conversation.
        let own =
            self.wordings.get(&incoming.line.thread).filter(|_| incoming.line.thread != Thread::Compaction);
        let wordings = own.or(self.wordings.get(&Thread::Main));
        let wordings = wordings.map(|(of_the_cli, signed)| Wordings { of_the_cli, signed });
        history::restore(Arc::make_mut(&mut body), wordings, &|new| self.names.to_recorded.replace_in(new));
        body
    }

    pub fn renamed(&self, body: &ResponseBody) -> Option<ResponseBody> {
        if self.names.to_new.is_empty() {
            return None;
        }
        let mut renamed = body.clone();
        renamed.edit_tool_inputs(&|input| self.names.to_new.replace_in(input));
        if renamed == *body { None } else { Some(renamed) }
    }

    /// The key of a request that goes to the provider, with all that earlier tries of it brought.
    pub fn key_of(&mut self, incoming: &Incoming<'_>) -> CallKey {
        let thread = &incoming.line.thread;
        if incoming.line.actor == Actor::Owner {
            let prompt = owners_digest(incoming.request);
            return CallKey { thread: thread.clone(), prompt: Some(prompt), ..CallKey::default() };
        }
        let thread = self.subagents.get(thread).unwrap_or(thread).clone();
        let mut key = self.unanswered.remove(&thread).unwrap_or_default();
        key.thread = thread.clone();
        key.prompt = self.prompts(incoming.request).pop();
        key.work_tree = incoming.work_tree.clone().or(key.work_tree);
        for result in incoming.results {
            let text = self.names.to_recorded.replace(&result.text);
            key.results.push(ToolResult { text, ..result.clone() });
        }
        self.unanswered.insert(thread, key.clone());
        key
    }

    pub fn note_answered(&mut self, call: &RecordedCall) {
        if call.line.actor == Actor::Agent {
            self.unanswered.remove(&call.key.thread);
        }
    }

    /// Subagents get new ids, and begin in any order, so one is known by what it was told.
    fn recorded_thread(&mut self, incoming: &Incoming<'_>) -> Option<Thread> {
        let thread = &incoming.line.thread;
        let Thread::Subagent(new_id) = thread else { return Some(thread.clone()) };
        if let Some(known) = self.subagents.get(thread) {
            return Some(known.clone());
        }
        let free: Vec<&CallKey> = self
            .order
            .unclaimed()
            .map(|call| &call.key)
            .filter(|key| matches!(key.thread, Thread::Subagent(_)))
            .filter(|key| !self.subagents.values().any(|taken| *taken == key.thread))
            .collect();
        let nearest = free.first()?;
        let prompts = self.prompts(incoming.request);
        let told_the_same =
            free.iter().find(|key| key.prompt.as_ref().is_some_and(|told| prompts.contains(told)));
        let recorded = match self.on_miss {
            OnMiss::GoLive => told_the_same?,
            OnMiss::MakeDo => told_the_same.unwrap_or(nearest),
        };
        let recorded = recorded.thread.clone();
        if let Thread::Subagent(recorded_id) = &recorded {
            self.names.learn(recorded_id, new_id);
        }
        self.subagents.insert(thread.clone(), recorded.clone());
        Some(recorded)
    }

    fn find(&self, incoming: &Incoming<'_>, thread: &Thread) -> Option<&RecordedCall> {
        let line = incoming.line;
        let was_told_the_same = |call: &RecordedCall| match (line.actor, thread, &call.key.prompt) {
            (Actor::Owner, _, told) if call.is_offered => *told == Some(owners_digest(incoming.request)),
            (Actor::Agent, Thread::Main | Thread::Side, Some(told)) => {
                self.prompts(incoming.request).contains(told)
            }
            _ => true,
        };
        let candidates = || {
            self.order.unclaimed().filter(|call| {
                (call.line.actor, call.line.turn, &call.key.thread) == (line.actor, line.turn, thread)
                    && was_told_the_same(call)
            })
        };
        if self.on_miss == OnMiss::GoLive {
            return candidates().next();
        }
        // How many requests it takes to hear from background tasks depends on when they end.
        let is_answered = |then: &ToolResult| result_of(incoming.request, &then.call_id).is_some();
        candidates()
            .find(|call| call.key.results.iter().any(is_answered))
            .or_else(|| candidates().next().filter(|call| call.key.results.is_empty()))
    }

    /// The digests of what the request's conversation was told, the latest last.
    fn prompts(&self, request: &ModelRequest) -> Vec<Digest> {
        let told = match request.thread {
            Thread::Main => vec![self.prompt.as_str()],
            Thread::Compaction => Vec::new(),
            Thread::Subagent(_) | Thread::Side => typed_texts(request),
        };
        told.into_iter().map(|prompt| Digest::of(self.names.to_recorded.replace(prompt.trim()))).collect()
    }

    fn filler(&self, asked: &LedgerLine) -> RecordedCall {
        let line = LedgerLine { status: Some(200), usd: Some(Usd::ZERO), complete: true, ..asked.clone() };
        let provider = self.callers.provider(line.actor);
        let body = document_of(provider, &line, vec![Block::Text { text: self.last_words.clone() }]);
        RecordedCall::new(CallKey::default(), line, asked.at_s, body)
    }
}

/// How the state that the run would go on from differs from the recorded one. A tool's words do not matter, since
/// the model is shown the recorded ones; but a tool that failed only once may have left other things behind.
fn state_difference(recorded: &CallKey, incoming: &Incoming<'_>) -> Option<String> {
    let ending = |result: &ToolResult| {
        let status = EXIT_STATUS.captures(&result.text).map(|status| status[1].to_owned());
        (result.is_error, status)
    };
    for then in &recorded.results {
        let Some(now) = result_of(incoming.request, &then.call_id) else {
            return Some("a tool's result was missing".into());
        };
        if ending(then) != ending(now) {
            return Some(format!("{} ended in another way", incoming.request.tool_of(&then.call_id)));
        }
    }
    let is_recorded = |now: &ToolResult| recorded.results.iter().any(|then| then.call_id == now.call_id);
    if incoming.line.actor == Actor::Agent && !incoming.results.iter().all(is_recorded) {
        return Some("a tool's result was not recorded".into());
    }
    match (&recorded.work_tree, &incoming.work_tree) {
        (Some(then), Some(now)) if then != now => Some("the work tree was not the same".into()),
        _ => None,
    }
}

/// Of the owner's model and all that it reads, but for the date in its CLI's own texts.
fn owners_digest(request: &ModelRequest) -> Digest {
    let context: Vec<String> = request.context().map(without_times).collect();
    let settings = [request.model.as_str(), request.effort.as_deref().unwrap_or_default()];
    Digest::of_parts(
        settings.into_iter().chain(context.iter().map(String::as_str)).chain(typed_texts(request)),
    )
}

fn typed_texts(request: &ModelRequest) -> Vec<&str> {
    let texts = request.pieces.iter().filter_map(|piece| match piece {
        Piece::User(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

fn result_of<'a>(request: &'a ModelRequest, call_id: &str) -> Option<&'a ToolResult> {
    request.pieces.iter().rev().find_map(|piece| match piece {
        Piece::Result(result) if result.call_id == call_id => Some(result),
        _ => None,
    })
}

//! Matches a run's requests with its recorded calls.

use std::collections::HashMap;

use flow_bench_agents::Cli;
use flow_bench_agents::registry::{OWNER, cli};
use flow_bench_agents::request::{ModelRequest, Piece};
use flow_bench_protocol::digest::Digest;
use flow_bench_protocol::ledger::{Actor, Block, LedgerLine, Thread, ToolResult};
use flow_bench_protocol::usage::Usd;
use flow_bench_wire::Provider;

use super::queue::Queue;
use crate::run::recording::call::{Asked, Question, RecordedCall, document_of};
use crate::run::recording::entry::Recording;
use crate::run::recording::fit;
use crate::run::recording::renames::Renames;

const NOTHING_RECORDED: &str = "The recording ends here.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A response is given only if it fits. From the first that does not, the run is live.
    Resume,
    /// There is no provider to turn to, so every response is given and the patches are compared afterwards.
    Replay,
}

/// A call that is part of the run.
#[derive(Clone)]
pub struct Kept {
    pub id: String,
    pub actor: Actor,
    pub turn: u32,
}

pub struct State {
    pub purpose: Purpose,
    provider: Provider,
    pub queue: Queue,
    pub kept: Vec<Kept>,
    renames: Renames,
    /// The recorded subagent that each of this attempt's stands for.
    subagents: HashMap<Thread, Thread>,
    pub turn: u32,
    pub prompt: String,
    /// What each of the agent's conversations has asked live, and had no answer to.
    unanswered: HashMap<Thread, Question>,
    last_words: String,
    pub misfits: Vec<String>,
    pub ends_in_sandbox_failure: bool,
    pub is_live: bool,
}

pub enum Claim {
    Call(String),
    /// It never had an answer: it was dropped, was under way at the break, or came after it.
    PastTheEnd,
}

impl Kept {
    pub fn of(call: &RecordedCall) -> Self {
        Self { id: call.id.clone(), actor: call.line.actor, turn: call.line.turn }
    }
}

impl State {
    pub fn new(purpose: Purpose, agent: &dyn Cli, recording: Recording) -> Self {
        Self {
            purpose,
            provider: agent.profile().provider,
            queue: Queue::new(agent, recording.calls),
            kept: Vec::new(),
            renames: Renames::default(),
            subagents: HashMap::new(),
            turn: 0,
            prompt: String::new(),
            unanswered: HashMap::new(),
            last_words: NOTHING_RECORDED.into(),
            misfits: recording.misfits,
            ends_in_sandbox_failure: recording.ends_in_sandbox_failure,
            is_live: false,
        }
    }

    pub fn question(&mut self, asked: &Asked<'_>) -> Question {
        let thread = self.subagents.get(&asked.line.thread).unwrap_or(&asked.line.thread).clone();
        let mut question = self.unanswered.remove(&thread).unwrap_or_default();
        question.thread = thread.clone();
        question.prompt = self.told(asked.request).pop().map(|prompt| self.digest(prompt));
        question.work_tree = asked.work_tree.clone().or(question.work_tree);
        for result in asked.results {
            let text = self.renames.to_recorded.replace(&result.text);
            question.results.push(ToolResult { text, ..result.clone() });
        }
        self.unanswered.insert(thread, question.clone());
        question
    }

    pub fn note_answered(&mut self, call: &mut RecordedCall) {
        if call.line.actor == Actor::Agent {
            self.unanswered.remove(&call.question.thread);
        }
        if !self.renames.to_recorded.is_empty() {
            call.body.edit_tool_inputs(&|input| self.renames.to_recorded.replace_in(input));
        }
    }

    pub fn claim(&mut self, asked: &Asked<'_>) -> Claim {
        if self.queue.is_empty() {
            return Claim::PastTheEnd;
        }
        let line = asked.line;
        let thread = self.recorded_thread(asked);
        let Some(call) = thread.as_ref().and_then(|thread| self.find(asked, thread)).cloned() else {
            let is_other_work = |call: &RecordedCall| {
                (call.line.actor, call.line.turn) == (line.actor, line.turn)
                    && Some(&call.question.thread) != thread.as_ref()
            };
            // The run may have gone on without this answer before, when the CLI hung up on it.
            let may_be_dropped =
                line.actor == Actor::Agent && matches!(line.thread, Thread::Subagent(_) | Thread::Side);
            if self.purpose == Purpose::Resume
                && !may_be_dropped
                && !self.queue.unclaimed().all(is_other_work)
            {
                self.go_live("the CLI asked something else");
            }
            return Claim::PastTheEnd;
        };
        if let Some(difference) = self.compare(&call.question, asked)
            && self.purpose == Purpose::Resume
        {
            self.go_live(&difference);
            return Claim::PastTheEnd;
        }
        self.queue.claim(&call.id);
        self.kept.push(Kept::of(&call));
        Claim::Call(call.id)
    }

    /// Subagents get new ids, and begin in any order, so one is known by what it was told.
    fn recorded_thread(&mut self, asked: &Asked<'_>) -> Option<Thread> {
        let thread = &asked.line.thread;
        if !matches!(thread, Thread::Subagent(_)) {
            return Some(thread.clone());
        }
        if let Some(known) = self.subagents.get(thread) {
            return Some(known.clone());
        }
        let prompts = self.prompts(asked.request);
        let free: Vec<&Question> = self
            .queue
            .unclaimed()
            .map(|call| &call.question)
            .filter(|question| matches!(question.thread, Thread::Subagent(_)))
            .filter(|question| !self.subagents.values().any(|taken| *taken == question.thread))
            .collect();
        let mut found =
            free.iter().find(|question| question.prompt.as_ref().is_some_and(|told| prompts.contains(told)));
        if self.purpose == Purpose::Replay {
            found = found.or(free.first());
        }
        let recorded = found?.thread.clone();
        if let (Thread::Subagent(old), Thread::Subagent(new)) = (&recorded, thread) {
            self.renames.learn(old.clone(), new.clone());
        }
        self.subagents.insert(thread.clone(), recorded.clone());
        Some(recorded)
    }

    fn find(&self, asked: &Asked<'_>, thread: &Thread) -> Option<&RecordedCall> {
        let line = asked.line;
        let prompts = self.prompts(asked.request);
        let was_told_the_same = |question: &Question| match (thread, &question.prompt) {
            (Thread::Main | Thread::Side, Some(told)) => prompts.contains(told),
            _ => true,
        };
        let candidates = || {
            self.queue.unclaimed().filter(|call| {
                (call.line.actor, call.line.turn, &call.question.thread) == (line.actor, line.turn, thread)
                    && was_told_the_same(&call.question)
            })
        };
        if self.purpose == Purpose::Resume {
            return candidates().next();
        }
        // How many requests it takes to hear from background tasks depends on when they end.
        let is_answered = |then: &ToolResult| result_of(asked.request, &then.call_id).is_some();
        candidates()
            .find(|call| call.question.results.iter().any(is_answered))
            .or_else(|| candidates().next().filter(|call| call.question.results.is_empty()))
    }

    /// What the request's conversation was told, the latest last.
    fn told<'a>(&'a self, request: &'a ModelRequest) -> Vec<&'a str> {
        match request.thread {
            Thread::Main => vec![&self.prompt],
            Thread::Compaction => Vec::new(),
            Thread::Subagent(_) | Thread::Side => {
                let texts = request.pieces.iter().filter_map(|piece| match piece {
                    Piece::User(text) => Some(text.as_str()),
                    _ => None,
                });
                texts.collect()
            }
        }
    }

    fn digest(&self, prompt: &str) -> Digest {
        Digest::of(self.renames.to_recorded.replace(prompt.trim()))
    }

    fn prompts(&self, request: &ModelRequest) -> Vec<Digest> {
        self.told(request).into_iter().map(|prompt| self.digest(prompt)).collect()
    }

    /// Learns the new names in the request's results, and returns how it differs beyond them.
    fn compare(&mut self, recorded: &Question, asked: &Asked<'_>) -> Option<String> {
        let mut difference = None;
        for then in &recorded.results {
            let Some(now) = result_of(asked.request, &then.call_id) else {
                difference = Some("a tool's result was missing".into());
                continue;
            };
            let comparison = fit::compare(&then.text, &now.text, &self.renames.to_new);
            for (old, new) in comparison.renamed {
                self.renames.learn(old, new);
            }
            if !comparison.fits || then.is_error != now.is_error {
                tracing::debug!(recorded = then.text, now = now.text, "a result does not fit");
                difference = Some(format!("{} gave another result", tool_of(asked.request, &then.call_id)));
            }
        }
        let is_recorded = |now: &ToolResult| recorded.results.iter().any(|then| then.call_id == now.call_id);
        if difference.is_none() && !asked.results.iter().all(is_recorded) {
            difference = Some("a tool's result was not recorded".into());
        }
        if let (None, Some(then), Some(now)) = (&difference, &recorded.work_tree, &asked.work_tree)
            && then != now
        {
            difference = Some("the work tree was not the same".into());
        }
        difference
    }

    pub fn take(&mut self, id: &str) -> Option<RecordedCall> {
        let mut call = self.queue.take(id)?;
        if !self.renames.to_new.is_empty() {
            call.body.edit_tool_inputs(&|input| self.renames.to_new.replace_in(input));
        }
        if self.purpose == Purpose::Replay
            && call.line.actor == Actor::Agent
            && call.line.thread == Thread::Main
        {
            for block in self.provider.read_response(&call.body).blocks {
                if let Block::Text { text } = block {
                    self.last_words = text;
                }
            }
        }
        Some(call)
    }

    /// A free response that repeats the agent's last words, so that the turn ends as it did.
    pub fn filler(&self, asked: &LedgerLine) -> RecordedCall {
        let line = LedgerLine { status: Some(200), usd: Some(Usd::ZERO), complete: true, ..asked.clone() };
        let provider = if line.actor == Actor::Owner { cli(OWNER).profile().provider } else { self.provider };
        let body = document_of(provider, &line, vec![Block::Text { text: self.last_words.clone() }]);
        RecordedCall::new(Question::default(), line, asked.at_s, body)
    }

    /// The run has gone past these calls without asking for them.
    pub fn pass(&mut self, is_passed: impl Fn(&LedgerLine) -> bool, how: &str) {
        if self.purpose == Purpose::Replay {
            self.queue.discard(|call| is_passed(&call.line));
        } else if self.queue.unclaimed().any(|call| is_passed(&call.line)) {
            self.go_live(how);
        }
    }

    fn go_live(&mut self, why: &str) {
        let left = self.queue.unclaimed().count();
        let misfit = format!(
            "in turn {}, {why}, so {left} of {} recorded responses went unused",
            self.turn,
            left + self.kept.len()
        );
        tracing::warn!("going live early: {misfit}");
        self.misfits.push(misfit);
        self.queue.discard(|_| true);
        self.is_live = true;
    }
}

fn result_of<'a>(request: &'a ModelRequest, call_id: &str) -> Option<&'a ToolResult> {
    request.pieces.iter().rev().find_map(|piece| match piece {
        Piece::Result(result) if result.call_id == call_id => Some(result),
        _ => None,
    })
}

fn tool_of<'a>(request: &'a ModelRequest, call_id: &str) -> &'a str {
    let name = request.pieces.iter().find_map(|piece| match piece {
        Piece::Call(call) if call.id == call_id => Some(call.name.as_str()),
        _ => None,
    });
    name.unwrap_or("a tool")
}

//! The script of a selection rehearsal.

use std::collections::VecDeque;

use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::Thread;

use crate::tools::{Action, offered_skills, wait_for_last_action};
use crate::{Reply, Script};

/// Loads those of the given skills that are on offer, one after another, and ends its turn.
pub struct Picker {
    skills: VecDeque<String>,
    has_a_question: bool,
}

impl Picker {
    /// `skills` are plain names. With `asks_first`, the first turn ends in a question.
    pub fn new(skills: Vec<String>, asks_first: bool) -> Self {
        Self { skills: skills.into(), has_a_question: asks_first }
    }

    fn next_action(&mut self, request: &ModelRequest) -> Action {
        let offered = offered_skills(request);
        while let Some(skill) = self.skills.pop_front() {
            // A plugin's skill is preferred to a namesake of the CLI's own.
            let spellings = offered.iter().filter(|name| plain_name(name) == skill);
            if let Some(name) = spellings.max_by_key(|name| name.len()) {
                return Action::LoadSkill(name.clone());
            }
        }
        let asks = std::mem::take(&mut self.has_a_question);
        Action::Say(if asks { "Which approach would you prefer?" } else { "The work is done." }.into())
    }
}

impl Script for Picker {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        match request.thread {
            Thread::Main => {
                wait_for_last_action(request).unwrap_or_else(|| self.next_action(request).reply(request))
            }
            Thread::Subagent(_) | Thread::Compaction | Thread::Side => Reply::say("Nothing to add."),
        }
    }
}

//! The rules that bring a step to its end, and the decisions that need no model.

use flow_bench_protocol::stored::record::{OwnerAction, OwnerDecision};

const WRAP_UP: &str = "No more questions, please: use your own recommendations for whatever is still open, and finish this step.";
pub const CANNED_REPLY: &str =
    "Decide that yourself, as you think best, and carry on until the task is done.";
/// In a step that others follow, the usual reply would have the agent do their work.
const CANNED_REPLY_BEFORE_LATER_STEPS: &str = "Decide that yourself, as you think best. Do only what I have asked for so far; I will say when to move on.";
/// How often a fixed reply is given.
const FIXED_REPLIES: u32 = 3;
/// A question is often followed by its options or by a recommendation.
const CLOSING_LINES: usize = 12;

/// The owner's side of one step.
#[derive(Default)]
pub struct Interview {
    /// Turns in a row that used no tool and were told to go on.
    idle_turns: u32,
    wrap_ups: u32,
}

impl Interview {
    /// Amends what the owner decided.
    pub fn steer(
        &mut self,
        mut decision: OwnerDecision,
        used_tools: bool,
        must_wrap_up: bool,
    ) -> OwnerDecision {
        if decision.action == OwnerAction::Continue && !used_tools {
            self.idle_turns += 1;
        } else {
            self.idle_turns = 0;
        }
        if self.idle_turns == 2 {
            return fixed(OwnerAction::Done, "");
        }
        if decision.action == OwnerAction::Answer && must_wrap_up {
            self.wrap_ups += 1;
            decision.action = OwnerAction::WrapUp;
            decision.reply = format!("{}\n\n{WRAP_UP}", decision.reply);
        }
        decision
    }

    /// For an owner who has spent its allowance. An agent that has changed no code may be waiting for a
    /// word without having asked, so it is told once to finish.
    pub fn without_the_owner(&mut self, message: &str, changed_code: bool) -> OwnerDecision {
        let may_be_waiting = !changed_code && self.wrap_ups == 0;
        if self.wrap_ups < FIXED_REPLIES && (may_be_waiting || asks(message)) {
            self.wrap_ups += 1;
            return fixed(OwnerAction::WrapUp, WRAP_UP);
        }
        fixed(OwnerAction::Done, "")
    }
}

/// A fixed reply to whatever looks like a question.
pub fn canned_decision(message: &str, replies_so_far: u32, may_finish_the_task: bool) -> OwnerDecision {
    if asks(message) && replies_so_far < FIXED_REPLIES {
        let reply = if may_finish_the_task { CANNED_REPLY } else { CANNED_REPLY_BEFORE_LATER_STEPS };
        fixed(OwnerAction::Answer, reply)
    } else {
        fixed(OwnerAction::Done, "")
    }
}

fn asks(message: &str) -> bool {
    let mut closing = message.lines().rev().filter(|line| !line.trim().is_empty()).take(CLOSING_LINES);
    closing.any(|line| line.trim_end_matches(['*', '_', ')', ' ']).ends_with('?') || line.contains("? "))
}

fn fixed(action: OwnerAction, reply: &str) -> OwnerDecision {
    OwnerDecision { action, reply: reply.into(), told: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_canned_owner_sees_a_question_before_its_options_and_tires_after_three() {
        let menu = "**Which store?**\n\n1. Files\n2. SQLite\n\nI recommend files.";
        assert_eq!(canned_decision(menu, 2, true).action, OwnerAction::Answer);
        assert_eq!(canned_decision(menu, 3, true).action, OwnerAction::Done);
        assert_eq!(canned_decision("Done: it uses a?.b now.", 0, true).action, OwnerAction::Done);
    }

    #[test]
    fn without_the_owner_a_waiting_agent_is_told_to_finish_but_not_for_ever() {
        let replies = |message: &str, changed_code: bool| {
            let mut interview = Interview::default();
            let decisions = std::iter::repeat_with(|| interview.without_the_owner(message, changed_code));
            decisions.take_while(|decision| decision.action == OwnerAction::WrapUp).count()
        };
        assert_eq!(replies("It is built.", true), 0);
        assert_eq!(replies("Approve the plan.", false), 1);
        assert_eq!(replies("Cents?", true), 3);
    }
}

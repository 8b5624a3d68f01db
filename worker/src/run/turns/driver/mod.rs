//! Takes an agent through a config's steps, and asks the owner what each turn means.

#[cfg(test)]
mod tests;

use flow_bench_protocol::job::Run;
use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::config::{OwnerKind, Step};
use flow_bench_protocol::stored::record::{OwnerAction, OwnerDecision};
use flow_bench_protocol::stored::score::{Cap, Flag, FlagKind};
use tokio::time::Instant;

use super::log::RunLog;
use super::owner::{CANNED_REPLY, Interview, Owner, ShownStep, Situation, canned_decision, requirement_ids};
use super::session::{NextTurn, Session};
use super::treatment;
use crate::run::calls::{Calls, Stop};

/// Turns kept, beyond one for each later step, for approvals and menus.
const RESERVED_TURNS: u32 = 4;
/// An interview is also wrapped up once this share of the money or the time is gone.
const INTERVIEW_SHARE: f64 = 0.4;

pub struct Driver<'a, S, O> {
    run: &'a Run,
    calls: &'a Calls,
    session: &'a mut S,
    owner: Option<&'a O>,
    log: RunLog,
}

impl<'a, S: Session, O: Owner> Driver<'a, S, O> {
    /// Returns when the steps are done or the run is stopped.
    pub async fn drive(
        run: &'a Run,
        steps: &[Step],
        calls: &'a Calls,
        session: &'a mut S,
        owner: Option<&'a O>,
    ) -> RunLog {
        let mut driver = Self { run, calls, session, owner, log: RunLog::default() };
        driver.take_steps(steps).await;
        driver.log
    }

    async fn take_steps(&mut self, steps: &[Step]) {
        let rep = self.run.rep;
        let numbered = (1..).zip(steps).filter(|(_, step)| step.applies_to(rep));
        let (absent, taken): (Vec<_>, Vec<_>) = numbered.partition(|(_, step)| step.absent);
        self.log.timeline.absent =
            absent.iter().filter_map(|(_, step)| Some(plain_name(step.command.as_ref()?).into())).collect();
        let (numbers, taken): (Vec<u32>, Vec<&Step>) = taken.into_iter().unzip();
        for (index, (number, step)) in numbers.iter().zip(&taken).enumerate() {
            let first_turn = self.log.turns() + 1;
            self.take_step(*number, step, &taken[index + 1..]).await;
            let lines = self.calls.agents_lines(first_turn);
            self.log.takeovers.extend(treatment::takeovers(*number, &lines));
            if self.calls.is_stopped() {
                return;
            }
            if let Some(flag) = treatment::skipped_skills(step, &lines) {
                self.log.flags.push(flag);
            }
        }
        self.calls.end_run();
    }

    async fn take_step(&mut self, number: u32, step: &Step, later_steps: &[&Step]) {
        self.calls.begin_step(step.command.as_deref());
        let mut prompt = self.opening_prompt(step);
        let mut command = step.command.as_deref();
        let mut told = Vec::new();
        if step.text.contains("{brief}") {
            told.extend(requirement_ids(self.brief()));
        }
        let mut interview = Interview::default();
        while self.may_take_a_turn().await {
            self.log.told.reveal(told);
            let next = NextTurn {
                step: number,
                prompt: &prompt,
                command: command.take(),
                model: step.model.as_deref(),
            };
            self.session.take_turn(next, &mut self.log).await;
            if self.calls.is_stopped() {
                return;
            }
            let Some(decision) = self.decide(step, later_steps, &mut interview).await else { return };
            if let Some(turn) = self.log.conversation.last_mut() {
                turn.verdict = Some(decision.clone());
            }
            if decision.action == OwnerAction::Done {
                return;
            }
            told = decision.told;
            prompt = decision.reply;
            // The CLI would take the reply for a command.
            if prompt.starts_with('/') {
                prompt.insert_str(0, "About that: ");
            }
        }
    }

    fn brief(&self) -> &str {
        self.run.brief.as_deref().unwrap_or_default()
    }

    fn opening_prompt(&self, step: &Step) -> String {
        let run = self.run;
        // In one pass, so that a task that mentions `{brief}` stays as it was typed.
        let parts: Vec<String> =
            step.text.split("{task}").map(|part| part.replace("{brief}", self.brief())).collect();
        let text = parts.join(&run.task);
        let Some(command) = &step.command else { return text };
        format!("{} {text}", self.session.invocation(command)).trim_end().into()
    }

    async fn may_take_a_turn(&self) -> bool {
        if self.run.config.caps.driver_turns.is_some_and(|cap| self.log.turns() >= cap) {
            self.calls.stop(Stop::Capped(Cap::DriverTurns));
        }
        self.calls.check_before_a_turn().await;
        !self.calls.is_stopped()
    }

    /// `None` when there is no owner, or the run has been stopped.
    async fn decide(
        &mut self,
        step: &Step,
        later_steps: &[&Step],
        interview: &mut Interview,
    ) -> Option<OwnerDecision> {
        let log = &self.log;
        let Some(owner) = self.owner else {
            if self.run.config.owner != OwnerKind::Canned {
                return None;
            }
            // Earlier releases gave one reply in every step, and their paid responses fit only that one.
            let may_finish_the_task =
                later_steps.is_empty() || self.calls.was_typed_before(log.turns() + 1, CANNED_REPLY);
            return Some(canned_decision(log.last_message(), log.owner_replies(), may_finish_the_task));
        };
        let packs = self.session.packs();
        let situation = Situation {
            brief: self.brief(),
            request: &self.run.task,
            step: ShownStep::of(step, packs),
            later_steps: later_steps.iter().map(|step| ShownStep::of(step, packs)).collect(),
            conversation: &log.conversation,
            documents: self.session.new_documents(),
        };
        let began = Instant::now();
        let reply = owner.decide(&self.run.config, &situation, self.calls).await;
        self.log.timeline.owner_s += began.elapsed().as_secs_f64();
        if self.calls.is_stopped() {
            return None;
        }

        let turn = self.log.turns();
        let Some(reply) = reply else {
            self.flag_spent_allowance();
            let changed_code = self.session.changed_code_in(turn);
            return Some(interview.without_the_owner(self.log.last_message(), changed_code));
        };
        self.log.told.note_stated(reply.stated);
        let used_tools = self.calls.agents_lines(turn).iter().any(|line| !line.tool_calls.is_empty());
        let is_owners_last = self.calls.owner_has_spent_its_allowance();
        let must_wrap_up = is_owners_last || self.is_time_to_wrap_up(later_steps.len());
        let decision = interview.steer(reply.decision, used_tools, must_wrap_up);
        if is_owners_last && decision.action == OwnerAction::WrapUp {
            self.flag_spent_allowance();
        }
        Some(decision)
    }

    fn flag_spent_allowance(&mut self) {
        let allowance = self.run.config.caps.owner_usd().unwrap_or_default();
        let log = &mut self.log;
        if !log.flags.iter().any(|flag| flag.kind == FlagKind::OwnerAllowanceSpent) {
            let detail = format!("the owner had spent its {allowance} after turn {}", log.turns());
            log.flags.push(Flag { kind: FlagKind::OwnerAllowanceSpent, detail });
        }
    }

    fn is_time_to_wrap_up(&self, steps_left: usize) -> bool {
        let caps = self.run.config.caps;
        let turns_needed = self.log.turns() + steps_left as u32 + RESERVED_TURNS;
        caps.driver_turns.is_some_and(|cap| turns_needed >= cap)
            || caps
                .usd
                .is_some_and(|cap| self.calls.agents_usd().dollars() >= cap.dollars() * INTERVIEW_SHARE)
            || caps
                .wall_minutes
                .is_some_and(|cap| self.calls.clock().seconds() >= cap * 60.0 * INTERVIEW_SHARE)
    }
}

//! Takes an agent through a config's steps, and asks the owner what each turn means.

use flow_bench_agents::stream::Inventory;
use flow_bench_protocol::job::{OwnerKind, Step};
use flow_bench_protocol::pack::plain_name;
use flow_bench_protocol::record::{OwnerAction, OwnerDecision};
use flow_bench_protocol::score::{Cap, Flag, FlagKind};
use tokio::time::Instant;

use super::owner::{
    CANNED_REPLY, Interview, ModelOwner, ShownStep, Situation, canned_decision, requirement_ids,
};
use super::stop::Stop;
use super::treatment;
use super::turn::AgentSession;
use crate::agent::{agent, skill_of_command};

/// Turns kept, beyond one for each later step, for approvals and menus.
const RESERVED_TURNS: u32 = 4;
/// An interview is also wrapped up once this share of the money or the time is gone.
const INTERVIEW_SHARE: f64 = 0.4;

pub struct Driver<'a, 'b> {
    pub session: &'b mut AgentSession<'a>,
    /// What the CLI has with no pack installed.
    pub own: &'b Inventory,
    pub owner: Option<&'b ModelOwner>,
}

impl Driver<'_, '_> {
    /// Returns when the steps are done or the run is stopped.
    pub async fn drive(&mut self, steps: &[Step]) {
        let rep = self.session.run.rep;
        let numbered = (1..).zip(steps).filter(|(_, step)| step.applies_to(rep));
        let (absent, taken): (Vec<_>, Vec<_>) = numbered.partition(|(_, step)| step.absent);
        self.session.log.timeline.absent =
            absent.iter().filter_map(|(_, step)| Some(plain_name(step.command.as_ref()?).into())).collect();
        let (numbers, taken): (Vec<u32>, Vec<&Step>) = taken.into_iter().unzip();
        for (index, (number, step)) in numbers.iter().zip(&taken).enumerate() {
            let first_turn = self.session.log.turns() + 1;
            self.take_step(*number, step, &taken[index + 1..]).await;
            let lines = self.session.agent_lines(first_turn);
            self.session.proof.treatment.takeovers.extend(treatment::takeovers(*number, &lines));
            if self.session.context.stop.is_raised() {
                return;
            }
            if let Some(flag) = treatment::skipped_skills(step, &lines) {
                self.session.log.flags.push(flag);
            }
        }
        self.session.context.playback.end_run();
    }

    async fn take_step(&mut self, number: u32, step: &Step, later_steps: &[&Step]) {
        let context = self.session.context;
        let config = &self.session.run.config;
        let mut models = config.agents_models().into_iter();
        self.session.setting.model =
            models.find(|model| step.model.as_deref() == Some(model)).unwrap_or(&config.model);
        context.traffic.begin_step(step.command.as_deref());
        let mut prompt = self.opening_prompt(step);
        let mut command = step.command.as_deref();
        let mut told = Vec::new();
        if step.text.contains("{brief}") {
            told.extend(requirement_ids(self.brief()));
        }
        let mut interview = Interview::default();
        while self.may_take_a_turn().await {
            self.session.log.told.reveal(told);
            self.session.take_turn(number, &prompt, command.take()).await;
            if context.stop.is_raised() {
                return;
            }
            let Some(decision) = self.decide(step, later_steps, &mut interview).await else { return };
            if let Some(turn) = self.session.log.conversation.last_mut() {
                turn.verdict = Some(decision.clone());
            }
            if decision.action == OwnerAction::Done {
                return;
            }
            told = decision.told;
            prompt = decision.reply;
            // It would be taken for a command.
            if prompt.starts_with('/') {
                prompt.insert_str(0, "About that: ");
            }
        }
    }

    fn brief(&self) -> &str {
        self.session.run.brief.as_deref().unwrap_or_default()
    }

    fn opening_prompt(&self, step: &Step) -> String {
        let run = self.session.run;
        // In one pass, so that a task that mentions `{brief}` stays as it was typed.
        let parts: Vec<String> =
            step.text.split("{task}").map(|part| part.replace("{brief}", self.brief())).collect();
        let text = parts.join(&run.task);
        let Some(command) = &step.command else { return text };
        let typed = match skill_of_command(command, self.session.setting.packs) {
            Some((pack, skill)) => {
                agent(run.config.agent).invocation(skill, pack, self.own, command.contains(':'))
            }
            None => format!("/{command}"),
        };
        format!("{typed} {text}").trim_end().into()
    }

    async fn may_take_a_turn(&self) -> bool {
        let context = self.session.context;
        if self.session.run.config.caps.driver_turns.is_some_and(|cap| self.session.log.turns() >= cap) {
            context.stop.raise(Stop::Capped(Cap::DriverTurns));
        }
        context.check_caps(None);
        if !context.playback.is_under_way() {
            context.check_budget().await;
        }
        !context.stop.is_raised()
    }

    /// `None` when there is no owner, or the run has been stopped.
    async fn decide(
        &mut self,
        step: &Step,
        later_steps: &[&Step],
        interview: &mut Interview,
    ) -> Option<OwnerDecision> {
        let context = self.session.context;
        let log = &self.session.log;
        let Some(owner) = self.owner else {
            if self.session.run.config.owner != OwnerKind::Canned {
                return None;
            }
            // Earlier releases gave one reply in every step, and their paid responses fit only that one.
            let may_finish_the_task =
                later_steps.is_empty() || context.playback.has_recorded(log.turns() + 1, CANNED_REPLY);
            return Some(canned_decision(log.last_message(), log.owner_replies(), may_finish_the_task));
        };
        let packs = self.session.setting.packs;
        let situation = Situation {
            brief: self.brief(),
            request: &self.session.run.task,
            step: ShownStep::of(step, packs),
            later_steps: later_steps.iter().map(|step| ShownStep::of(step, packs)).collect(),
            conversation: &log.conversation,
            documents: &self.session.work.new_documents,
        };
        let began = Instant::now();
        let reply = owner.decide(&self.session.run.config, &situation, context).await;
        self.session.log.timeline.owner_s += began.elapsed().as_secs_f64();
        if context.stop.is_raised() {
            return None;
        }

        let turn = self.session.log.turns();
        let Some(reply) = reply else {
            self.flag_spent_allowance();
            let changed_code = self.session.work.changed_code_in(turn);
            return Some(interview.without_the_owner(self.session.log.last_message(), changed_code));
        };
        self.session.log.told.note_stated(reply.stated);
        let used_tools = self.session.agent_lines(turn).iter().any(|line| !line.tool_calls.is_empty());
        let is_owners_last = context.caps.owner_has_spent_its_allowance();
        let must_wrap_up = is_owners_last || self.is_time_to_wrap_up(later_steps.len());
        let decision = interview.steer(reply.decision, used_tools, must_wrap_up);
        if is_owners_last && decision.action == OwnerAction::WrapUp {
            self.flag_spent_allowance();
        }
        Some(decision)
    }

    fn flag_spent_allowance(&mut self) {
        let allowance = self.session.run.config.caps.owner_usd().unwrap_or_default();
        let log = &mut self.session.log;
        if !log.flags.iter().any(|flag| flag.kind == FlagKind::OwnerAllowanceSpent) {
            let detail = format!("the owner had spent its {allowance} after turn {}", log.turns());
            log.flags.push(Flag { kind: FlagKind::OwnerAllowanceSpent, detail });
        }
    }

    fn is_time_to_wrap_up(&self, steps_left: usize) -> bool {
        let caps = self.session.run.config.caps;
        let context = self.session.context;
        let turns_needed = self.session.log.turns() + steps_left as u32 + RESERVED_TURNS;
        caps.driver_turns.is_some_and(|cap| turns_needed >= cap)
            || caps
                .usd
                .is_some_and(|cap| context.caps.agent_usd().dollars() >= cap.dollars() * INTERVIEW_SHARE)
            || caps.wall_minutes.is_some_and(|cap| context.clock.seconds() >= cap * 60.0 * INTERVIEW_SHARE)
    }
}

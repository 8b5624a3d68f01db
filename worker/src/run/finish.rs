//! Turns a run that has ended into its report and its files. Nothing here can fail.

use anyhow::Result;
use bytes::Bytes;
use flow_bench_agents::summary::{Timeline, summarise};
use flow_bench_protocol::bundle::Bundle;
use flow_bench_protocol::job::{Run, RunReport};
use flow_bench_protocol::ledger::{Actor, LedgerLine, SpendOnly, own_cost_bounds};
use flow_bench_protocol::score::{Flag, FlagKind, OwnerBurden, Score};
use flow_bench_protocol::stages::{ProviderSpend, Resumed, Stages};
use flow_bench_protocol::text::json_line;
use flow_bench_protocol::treatment::Treatment;
use flow_bench_protocol::usage::Usd;

use super::artefacts::Artefacts;
use super::blame;
use super::context::RunContext;
use super::log::RunLog;
use super::progress::StageEnds;
use super::score::{Grader, score_of};
use super::stop::Stop;
use super::workspace::Deliverable;
use crate::link::STOPPED;

/// The phase whose command may only print its pull request's text.
const FINISH: &str = "finish";

pub struct EndedRun<'a> {
    pub run: &'a Run,
    pub context: &'a RunContext,
    pub log: RunLog,
    pub treatment: Treatment,
    /// The work before the command that broke the sandbox in an earlier attempt.
    pub snapshot: Option<Deliverable>,
    pub stage_ends: Option<StageEnds>,
    pub document_words: u64,
    pub pull_request: Option<Vec<u8>>,
}

impl EndedRun<'_> {
    pub async fn finish(
        mut self,
        work: Result<Deliverable>,
        grader: Option<Grader<'_>>,
    ) -> (RunReport, Bundle) {
        let context = self.context;
        let (stop, work) = self.stop_and_work(work).await;
        let halt = if let Some(Stop::Halt(reason)) = &stop { Some(reason.clone()) } else { None };
        let mut score = score_of(stop, !context.is_live());
        score.owner = OwnerBurden {
            replies: self.log.owner_replies(),
            words_read: self.log.message_words() + self.document_words,
        };
        score.flags = std::mem::take(&mut self.log.flags);
        if context.is_live() {
            let misfits = context.playback.misfits().into_iter();
            score.flags.extend(misfits.map(|detail| Flag { kind: FlagKind::WentLiveEarly, detail }));
        }

        let ledger = context.traffic.with_final_stages(context.meter.ledger());
        let mut artefacts = Artefacts::default();
        artefacts.add("ledger.jsonl", ledger.iter().map(json_line).collect::<String>());
        let own: Vec<LedgerLine> = ledger.iter().filter_map(LedgerLine::own).collect();
        if let Some(work) = work {
            self.grade(work, grader, &own, &mut score, &mut artefacts).await;
        }
        let stages = stages(&ledger, &own, self.log.timeline.clone(), context);
        self.add_transcripts(&mut score, &mut artefacts);
        let (files, left_out) = artefacts.finish();
        score.flags.extend(left_out);
        (RunReport { score, stages, treatment: self.treatment, halt }, files)
    }

    async fn stop_and_work(&mut self, work: Result<Deliverable>) -> (Option<Stop>, Option<Deliverable>) {
        let context = self.context;
        if let Err(error) = &work
            && !matches!(context.stop.reason(), Some(Stop::Invalid(_)))
        {
            context.stop.raise(Stop::SandboxFailed(format!("{error:#}")));
        }
        // What stops a batch may reach its sandboxes first.
        if matches!(context.stop.reason(), Some(Stop::SandboxFailed(_))) && context.link.is_stopped().await {
            context.stop.raise(Stop::Cancelled(STOPPED.into()));
        }
        let stop = context.stop.reason();
        let (Some(Stop::SandboxFailed(reason)), Some(journal)) = (&stop, &context.journal) else {
            return (stop, work.ok());
        };
        let came_again = journal.record_sandbox_failure(&context.playback);
        let work = work.ok().or(self.snapshot.take());
        let stop = match self.treatment.problems.first() {
            Some(problem) if came_again => Stop::Invalid(problem.clone()),
            _ => blame::sandbox_failure(reason.clone(), came_again && work.is_some()),
        };
        (Some(stop), work)
    }

    /// The patch is kept whatever the outcome, and graded if the run counts.
    async fn grade(
        &mut self,
        work: Deliverable,
        grader: Option<Grader<'_>>,
        ledger: &[LedgerLine],
        score: &mut Score,
        artefacts: &mut Artefacts,
    ) {
        let patch = Bytes::from(work.patch);
        artefacts.add("diff.patch", patch.clone());
        score.work = Some(work.place);
        score.flags.extend(work.flags);
        if score.outcome.is_scored()
            && let Some(mut grader) = grader
        {
            self.context.link.doing("grading");
            let mut logs = Bundle::default();
            let graded = grader.grade(&patch, &mut logs).await;
            artefacts.add_all(&logs);
            let told = self.log.told.by_requirement(self.run.brief.as_deref().unwrap_or_default());
            let why = graded.as_ref().err().map(|error| format!("grading failed: {error:#}"));
            let mut stage_ends = self.stage_ends.take().unwrap_or_default();
            score.progress = stage_ends.results(&patch, ledger);
            score.await_grade(told, why.unwrap_or_default());
            if let Ok(graded) = graded {
                score.set_grade(graded);
                score.passed_untouched = grader.passed_untouched();
                // A batch that is stopping does not wait for these.
                tokio::select! {
                    biased;
                    () = stage_ends.grade(&mut score.progress, &grader) => {}
                    () = self.context.link.stopped() => {}
                }
            }
        }
        artefacts.add_all(&work.files);
    }

    fn add_transcripts(&mut self, score: &mut Score, artefacts: &mut Artefacts) {
        if let Some(text) = self.pull_request.take().or_else(|| self.closing_text()) {
            artefacts.add("pr.md", text);
        }
        let (exchanges, cut) = self.context.traffic.take_exchanges();
        score.flags.extend(cut);
        artefacts.add("exchanges.jsonl", exchanges);
        artefacts.add("conversation.jsonl", self.log.conversation.iter().map(json_line).collect::<String>());
        for (path, content) in self.log.outputs.drain(..) {
            artefacts.add(&path, content);
        }
    }

    fn closing_text(&self) -> Option<Vec<u8>> {
        let finishes = |step: u32| {
            let command = self.run.config.steps.get(step as usize - 1).and_then(|step| step.command.as_ref());
            command.and_then(|command| self.run.phases.get(command)).is_some_and(|phase| phase == FINISH)
        };
        let turn = self.log.conversation.iter().find(|turn| finishes(turn.step))?;
        Some(turn.message.clone().into_bytes())
    }
}

/// The figures of the run on a calm day, with what the provider or a break added apart.
fn stages(ledger: &[LedgerLine], own: &[LedgerLine], mut timeline: Timeline, context: &RunContext) -> Stages {
    let prices = &context.meter.prices;
    let provider = provider_spend(ledger);
    let rebuilt: Vec<&LedgerLine> = ledger.iter().filter(|line| line.rebuilt).collect();
    let agents: Vec<LedgerLine> = own.iter().filter(|line| line.actor == Actor::Agent).cloned().collect();
    let (least, most) = own_cost_bounds(&agents, prices);

    timeline.prompts = context.traffic.take_prompts();
    timeline.subagents = context.traffic.subagents();
    timeline.rehearsal = !context.is_live();
    timeline.waited_s = ledger.iter().map(|line| line.waited_s).sum();
    for line in rebuilt.iter().filter(|line| line.actor == Actor::Owner) {
        timeline.owner_s += line.duration_s + line.waited_s;
    }
    let cli_usd = timeline.cli_usd;
    timeline.cli_usd = cli_usd.map(|usd| if is_explained(usd - least, ledger) { least } else { usd });
    let mut stages = Stages { cli_usd, provider, ..summarise(own, &timeline, prices) };
    if stages.incomplete_requests > 0 {
        stages.usd_at_most = most;
    }
    if context.is_live() && context.playback.had_a_recording() {
        let cold_cache_usd = provider.cold_cache_usd;
        stages.resumed = Some(Resumed { rebuilt_requests: rebuilt.len() as u32, cold_cache_usd });
    }
    stages
}

/// What a request was billed beyond what the run's figures count. It is negative for a retry that read what
/// a broken try had cached.
fn beyond_its_own(line: &LedgerLine) -> Usd {
    let own = line.undisturbed.as_ref().and_then(|undisturbed| undisturbed.usd);
    line.usd.zip(own).map_or(Usd::ZERO, |(paid, own)| paid - own)
}

fn provider_spend(ledger: &[LedgerLine]) -> ProviderSpend {
    let mut spend = ProviderSpend::default();
    for line in ledger {
        let extra = beyond_its_own(line);
        match line.spend_only {
            Some(SpendOnly::Broken) => {
                spend.broken_requests += 1;
                spend.broken_usd += line.usd.unwrap_or_default();
            }
            Some(SpendOnly::Probe) => {}
            None if extra > Usd::ZERO => spend.cold_cache_usd += extra,
            // The run's figures have paid for that part of the broken try.
            None => spend.broken_usd += extra,
        }
    }
    // A broken try may have stated no usage.
    spend.broken_usd = spend.broken_usd.max(Usd::ZERO);
    spend
}

/// Whether the provider's failures can account for the difference between the CLI's total and ours. The CLI
/// counts a cold cache, and takes a prompt's counts from a request's first try or from its last.
fn is_explained(difference: Usd, ledger: &[LedgerLine]) -> bool {
    let disturbance = |line: &LedgerLine| match line.spend_only {
        Some(SpendOnly::Broken) => line.usd.unwrap_or_default().dollars(),
        _ => beyond_its_own(line).dollars().abs(),
    };
    let agents = ledger.iter().filter(|line| line.actor == Actor::Agent);
    difference.dollars().abs() <= agents.map(disturbance).sum::<f64>() + 1e-9
}

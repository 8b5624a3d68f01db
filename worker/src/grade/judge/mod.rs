//! Has a model answer a task's checks in plain words. `docs/judge.md` is the user's guide.

mod blind;
mod question;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use flow_bench_agents::cli::request::ModelRequest;
use flow_bench_base::digest::Digest;
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::Fault;
use flow_bench_protocol::job::judge::{Judge, JudgeSource};
use flow_bench_protocol::stored::judge::{Judged, JudgedAnswer, Judgement, Labels, Met, Opinion};
use flow_bench_protocol::stored::score::{Check, CheckStatus, Grade};
use flow_bench_queue::LeaseState;
use flow_bench_scripted_model::{Reply, ScriptedModel};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use super::seam::{Evidence, Findings, Grader};
use crate::failure::blame;
use crate::gateway::{Credentials, PlainModel};
use crate::link::{Link, OVER_BUDGET, STOPPED};
pub use question::{INSTRUCTIONS, Question, SHOWN_BYTES, Submitted};

/// How often a question is put, if its answer cannot be read.
pub const TRIES: usize = 2;

/// A worker that serves for months forgets what it has asked after this many questions.
const MOST_REMEMBERED: usize = 10_000;

/// What the jobs of one worker share. A job knows only the answers that were stored when it was sent, so runs
/// that do the same work side by side would each buy their own, and might get different scores.
pub(crate) struct Judging {
    credentials: Credentials,
    /// By batch and question.
    asked: Mutex<HashMap<(String, Digest), SharedJudgement>>,
}

type SharedJudgement = Arc<OnceCell<Judgement>>;

impl Judging {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, asked: Mutex::default() }
    }

    fn answer_to(&self, batch: &str, question: Digest) -> Arc<OnceCell<Judgement>> {
        let mut asked = self.asked.lock();
        if asked.len() >= MOST_REMEMBERED {
            asked.clear();
        }
        asked.entry((batch.into(), question)).or_default().clone()
    }
}

pub(super) struct ModelJudge<'a> {
    judge: &'a Judge,
    shared: &'a Judging,
    /// Only for [`JudgeSource::Live`].
    live: Option<PlainModel>,
    link: Link,
}

impl<'a> ModelJudge<'a> {
    pub fn start(judge: &'a Judge, shared: &'a Judging, link: &Link) -> Result<Self> {
        let mut live = None;
        if judge.source == JudgeSource::Live {
            let model = PlainModel::live(&judge.model, judge.api.into(), &shared.credentials, &judge.prices);
            live = Some(
                model
                    .map_err(|lack| blame(Fault::Refused, format!("for the judge on the worker, {lack}")))?,
            );
        }
        Ok(Self { judge, shared, live, link: link.clone() })
    }

    /// A new judgement goes to the coordinator at once, so that it outlives this job.
    async fn judgement(&self, question: &Question<'_>, found: &mut Findings) -> Result<Judgement> {
        if let Some(stored) = question.stored() {
            return Ok(stored.clone());
        }
        let answer = self.shared.answer_to(self.link.batch(), question.key());
        let judgement = answer.get_or_try_init(|| self.buy(question, found)).await?;
        // Two tasks may have the same request and checks.
        let judgement = Judgement { task: self.judge.task.clone(), ..judgement.clone() };
        self.link.judged(judgement.clone());
        Ok(judgement)
    }

    async fn buy(&self, question: &Question<'_>, found: &mut Findings) -> Result<Judgement> {
        let (labels, opinions) = match (&self.live, &self.judge.source) {
            (Some(model), _) => (Labels::ModelLabelled, self.ask(model, question, found).await?),
            (None, JudgeSource::Scripted { unmet }) => {
                let answer = scripted_answer(question, unmet);
                let server = ScriptedModel::start(move |_: &ModelRequest| Reply::say(&answer)).await?;
                let model = PlainModel::scripted(
                    &self.judge.model,
                    self.judge.api.into(),
                    server.url(),
                    &self.judge.prices,
                )?;
                (Labels::Scripted, self.ask(&model, question, found).await?)
            }
            (None, _) => bail!("the batch has no answers about this work, and none are bought here"),
        };
        let task = self.judge.task.clone();
        Ok(Judgement { version: FORMAT_VERSION, task, key: question.key(), labels, opinions })
    }

    async fn ask(
        &self,
        model: &PlainModel,
        question: &Question<'_>,
        found: &mut Findings,
    ) -> Result<Vec<Opinion>> {
        let prompt = question.prompt();
        let mut opinions = Err(anyhow!("it was not asked"));
        for _ in 0..TRIES {
            match self.link.lease_state().await {
                LeaseState::Held => {}
                LeaseState::OverBudget => bail!(OVER_BUDGET),
                LeaseState::Cancelled | LeaseState::Lost => bail!(STOPPED),
            }
            let asked = model.ask(INSTRUCTIONS, &prompt, self.link.stopped()).await;
            for line in asked.ledger {
                let charge = self.judge.prices.charge(&line);
                found.book(&self.link, line, charge);
            }
            opinions = question.read_answer(&asked.answer?);
            if opinions.is_ok() {
                break;
            }
        }
        opinions
    }
}

#[async_trait]
impl Grader for ModelJudge<'_> {
    fn name(&self) -> &'static str {
        "judge"
    }

    fn digest(&self) -> Digest {
        let Judge { model, request, expected, checks, .. } = self.judge;
        Digest::of_json(&(INSTRUCTIONS, model, request, expected, checks))
    }

    fn gives_the_score(&self) -> bool {
        true
    }

    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        let submitted = Submitted::of_run(&run.patch, &run.files);
        let mut judged =
            Judged { model: self.judge.model.clone(), labels: Labels::ModelLabelled, answers: Vec::new() };
        for question in Question::all(self.judge, &submitted) {
            // The gateway has tried as often as is worth it, so another try at the job would only cost more.
            let failed = |error| blame(Fault::Input, format!("the judge gave no answer: {error:#}"));
            let judgement = self.judgement(&question, found).await.map_err(failed)?;
            judged.labels = judgement.labels;
            for (check, opinion) in question.checks.into_iter().cloned().zip(judgement.opinions) {
                judged.answers.push(JudgedAnswer { check, opinion, counts: true });
            }
        }
        judged.answers.sort_by_key(|given| self.judge.checks.iter().position(|check| *check == given.check));
        add_to(&mut found.graded.grade, judged);
        Ok(())
    }
}

/// Makes each yes and no a requirement, unless a test has decided the one of that id.
fn add_to(grade: &mut Grade, mut judged: Judged) {
    for given in &mut judged.answers {
        let id = &given.check.id;
        given.counts = !grade.requirements.iter().chain(&grade.probes).any(|tested| tested.id == *id);
        let status = match given.opinion.answer {
            Met::Yes => CheckStatus::Passed,
            Met::No => CheckStatus::Failed,
            Met::Unsure => continue,
        };
        if given.counts {
            grade.requirements.push(Check::new(id, status));
        }
    }
    grade.hidden = Some(super::seam::tally(&grade.requirements));
    grade.judged = Some(judged);
}

fn scripted_answer(question: &Question<'_>, unmet: &[String]) -> String {
    let answers = (1..).zip(&question.checks).map(|(number, check)| {
        let answer = if unmet.contains(&check.id) { Met::No } else { Met::Yes };
        json!({ "check": number, "evidence": "The rehearsal's script says so.", "answer": answer })
    });
    json!({ "answers": answers.collect::<Vec<_>>() }).to_string()
}

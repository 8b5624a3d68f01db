//! Has a model make a suite's mined tasks fair: drafts, a solver's attempts, and rulings on what the solver failed.
//! Each of the three is a batch inside the suite, which keeps what was paid for.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::BATCH_FILE;
use flow_bench_protocol::stored::record::{ConversationTurn, RunRecord};
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, PATCH_FILE};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{RunStore, log, read_run_files};
use flow_bench_worker::Login;

use super::{Person, Study};
use crate::checks::{Reuse, Scope, Status};
use crate::engine::pool::PoolOptions;
use crate::engine::{Adapt, Request, Spending};
use crate::failure::{Failure, Result};
use crate::plan::{Choice, order};
use crate::suite::{self, Suite, Task};
use crate::tasks::history::audit::{self, Attempt, Mending};
use crate::tasks::history::{Target, draft};

const DRAFTS: &str = "drafts";
const ATTEMPTS: &str = "audit/solver";
const RULINGS: &str = "audit/rulings";
/// The caps of a task's three runs.
pub const MOST_USD_FOR_A_TASK: f64 = 2.0 * draft::USD_FOR_ONE + audit::USD_TO_SOLVE;

pub struct Audit<'a> {
    pub suite: &'a Path,
    /// For all of the suite's drafts and audits, earlier ones too.
    pub budget: Usd,
    pub login: Login,
    pub pool: &'a PoolOptions,
    pub person: Rc<dyn Person>,
}

/// What one call has done, by task.
#[derive(Default)]
pub struct Audited {
    pub fair: Vec<String>,
    pub set_aside: Vec<String>,
    /// The drafter's reply was of no use.
    pub undrafted: Vec<String>,
    /// The solver's run or the auditor's reply was of no use.
    pub unaudited: Vec<String>,
}

/// What the suite's drafts and audits have cost.
pub fn spent(suite: &Path) -> Result<Usd> {
    [DRAFTS, ATTEMPTS, RULINGS].iter().map(|name| spent_by(&suite.join(name))).sum()
}

fn spent_by(batch: &Path) -> Result<Usd> {
    if !batch.join(BATCH_FILE).exists() {
        return Ok(Usd::ZERO);
    }
    Ok(RunStore::open(batch, &log::read_batch(batch)?)?.spent())
}

/// So that a folder called `flow` is not taken for the bundled suite.
pub fn suite_name(folder: &Path) -> String {
    let is_a_bare_name = folder.components().count() == 1;
    if is_a_bare_name { Path::new(".").join(folder) } else { folder.into() }.to_string_lossy().into()
}

pub fn load(folder: &Path) -> Result<Suite> {
    suite::load(Some(&suite_name(folder)))
}

/// The tasks that lack a draft or an audit.
pub fn open_tasks(suite: &Suite) -> Vec<String> {
    ids(suite, |task| !task.unedited.is_empty() || task.is_unaudited)
}

fn ids(suite: &Suite, is_wanted: impl Fn(&Task) -> bool) -> Vec<String> {
    suite.tasks.iter().filter(|(_, task)| is_wanted(task)).map(|(id, _)| id.clone()).collect()
}

impl Audit<'_> {
    pub async fn run(&self) -> Result<Audited> {
        let mut audited = Audited { undrafted: self.draft().await?, ..Audited::default() };
        let suite = load(self.suite)?;
        let tasks = ids(&suite, |task| task.is_unaudited && task.unedited.is_empty());
        let attempts = self.solve(&tasks).await?;
        let failed =
            tasks.iter().filter(|id| attempts.get(*id).is_some_and(|it| it.failed().next().is_some()));
        let known = attempts.clone();
        let adapt = move |suite: &mut Suite| audit::adapt_to_rule(suite, |id| known.get(id).cloned());
        let is_usable = |id: &str, it: &Answer| {
            let asked = suite.tasks.get(id).zip(attempts.get(id));
            asked.is_some_and(|(task, attempt)| Mending::read(task, attempt, &it.reply).is_some())
        };
        let (rulings, ran) = self.ask(RULINGS, failed.cloned().collect(), adapt, is_usable).await;
        for id in tasks {
            let task = &suite.tasks[&id];
            let ruled = attempts.get(&id).and_then(|attempt| match attempt.failed().next() {
                None => Some((attempt, Mending::default())),
                Some(_) => Some((attempt, Mending::read(task, attempt, &rulings.get(&id)?.reply)?)),
            });
            match ruled {
                None => audited.unaudited.push(id),
                Some((attempt, mending)) if mending.leaves_a_task(attempt) => {
                    mending.apply(self.suite, &id, task)?;
                    self.person.tell(&format!("{id}: {}", describe(attempt, &mending)));
                    audited.fair.push(id);
                }
                Some((_, mending)) => {
                    let reason = format!(
                        "a right solution could fail most of its tests: {}",
                        mending.dropped.join("; ")
                    );
                    self.set_aside(&id, &reason)?;
                    audited.set_aside.push(id);
                }
            }
        }
        ran.map(|()| audited)
    }

    pub fn set_aside(&self, id: &str, reason: &str) -> Result<()> {
        self.person.tell(&format!("{id} is set aside: {reason}"));
        Target::open(self.suite)?.set_aside(id, reason)
    }

    /// Returns the tasks that got no draft.
    async fn draft(&self) -> Result<Vec<String>> {
        let suite = load(self.suite)?;
        let tasks = ids(&suite, |task| !task.unedited.is_empty());
        let is_usable = |id: &str, it: &Answer| draft::read(&suite.tasks[id], &it.reply).is_some();
        let (drafts, ran) = self.ask(DRAFTS, tasks.clone(), draft::adapt, is_usable).await;
        let mut lacking = Vec::new();
        for id in tasks {
            let Answer { model, reply, .. } = drafts.get(&id).cloned().unwrap_or_default();
            if !draft::apply(self.suite, &suite.tasks[&id], &model, &reply)? {
                lacking.push(id);
            }
        }
        ran.map(|()| lacking)
    }

    async fn solve(&self, tasks: &[String]) -> Result<HashMap<String, Attempt>> {
        let (answers, ran) =
            self.ask(ATTEMPTS, tasks.into(), audit::adapt_to_solve, |_, it| it.attempt.is_some()).await;
        let attempts = answers.into_iter().filter_map(|(id, answer)| Some((id, answer.attempt?)));
        ran.map(|()| attempts.collect())
    }

    /// Runs each task in the batch `name`, and once more if its latest answer is of no use. What has ended is
    /// returned after an error too.
    async fn ask(
        &self,
        name: &str,
        mut tasks: Vec<String>,
        adapt: impl Fn(&mut Suite) + 'static,
        is_usable: impl Fn(&str, &Answer) -> bool,
    ) -> (HashMap<String, Answer>, Result<()>) {
        let adapt: Adapt = Arc::new(adapt);
        let (mut answers, ran) = self.ask_up_to(1, name, tasks.clone(), adapt.clone()).await;
        tasks.retain(|id| answers.get(id).is_some_and(|answer| !is_usable(id, answer)));
        let Some(rep) = tasks.iter().map(|id| answers[id].rep).min().filter(|_| ran.is_ok()) else {
            return (answers, ran);
        };
        self.person.tell(&format!("Asking again about {}, since the reply was of no use.", tasks.join(", ")));
        let (later, ran) = self.ask_up_to(rep + 1, name, tasks, adapt).await;
        answers.extend(later);
        (answers, ran)
    }

    /// Returns each task's answer of the highest repetition.
    async fn ask_up_to(
        &self,
        rep: u32,
        name: &str,
        tasks: Vec<String>,
        adapt: Adapt,
    ) -> (HashMap<String, Answer>, Result<()>) {
        if tasks.is_empty() {
            return (HashMap::new(), Ok(()));
        }
        let folder = self.suite.join(name);
        let choice = Choice { suite: Some(suite_name(self.suite)), tasks, ..Choice::default() };
        let mut request = Request::new(DRAFTS, choice, self.pool.clone(), Some(folder.clone()));
        request.adapt = Some(adapt);
        let mut study = match self.open(request, &folder).await {
            Ok(study) => study,
            Err(failure) => return (HashMap::new(), Err(failure)),
        };
        let ran = self.finish(&mut study, rep).await;
        let ran = study.session.close(ran).await;
        let answer = |record: RunRecord| Ok((record.task.clone(), Answer::read(&study, &folder, record)?));
        let mut records = log::read_records(&folder).map_err(Failure::from);
        records.iter_mut().for_each(|all| all.sort_by_key(|record| record.rep));
        match records.and_then(|all| all.into_iter().filter(|it| it.outcome.is_final()).map(answer).collect())
        {
            Ok(answers) => (answers, ran),
            Err(failure) => (HashMap::new(), ran.and(Err(failure))),
        }
    }

    async fn open(&self, mut request: Request, folder: &Path) -> Result<Study> {
        let budget = self.budget - spent(self.suite)? + spent_by(folder)?;
        request.spending = Some(Spending { budget: Some(budget.max(Usd::ZERO)), login: self.login });
        request.way_out = Some(format!("delete {} to ask again", folder.display()));
        let mut study = Study::open(&request, self.person.clone()).await?;
        study.tells_its_plan = false;
        Ok(study)
    }

    async fn finish(&self, study: &mut Study, reps: u32) -> Result<()> {
        let runs = study.session.add_runs(order::runs(&study.session.plan, Some(reps), None)?, false)?;
        if study.is_done(&runs) {
            return Ok(());
        }
        let plan = study.session.plan.clone();
        if plan.tasks.iter().any(|id| plan.grading(id, None).is_some()) {
            self.person.tell("Checking the hidden tests before a solver starts, which is free.");
            study.check(Scope::Graders, Reuse::Earlier).await?;
            study.require_passed(", so no solver was started")?;
            study.plant_faults().await?;
            let warnings = study.findings.iter().filter(|finding| finding.status == Status::Warn);
            warnings.for_each(|finding| self.person.tell(&finding.to_string()));
        } else {
            study.check(Scope::Environments, Reuse::Earlier).await?;
        }
        study.finish(&runs).await?;
        if study.is_done(&runs) {
            return Ok(());
        }
        Err(Failure::incomplete(format!("a run in {} did not finish", study.session.folder.path.display())))
    }
}

/// What one run gave.
#[derive(Clone, Default)]
struct Answer {
    rep: u32,
    model: String,
    reply: String,
    /// `None` unless it was graded.
    attempt: Option<Attempt>,
}

impl Answer {
    fn read(study: &Study, batch: &Path, record: RunRecord) -> Result<Self> {
        let files = read_run_files(batch, &record.name, &[])?;
        let last = files.lines::<ConversationTurn>(CONVERSATION_FILE).pop();
        let requirements = record.score.grade.requirements;
        let patch = files.text(PATCH_FILE).unwrap_or_default();
        Ok(Self {
            rep: record.rep,
            model: study.session.plan.configs[0].model.clone(),
            reply: last.map(|turn| turn.message).unwrap_or_default(),
            attempt: (!requirements.is_empty()).then_some(Attempt { requirements, patch }),
        })
    }
}

fn describe(attempt: &Attempt, mending: &Mending) -> String {
    let (all, failed) = (attempt.requirements.len(), attempt.failed().count());
    let mut text = format!("the solver passed {} of {}", all - failed, count(all, "requirement"));
    if !mending.sentences.is_empty() {
        text += &format!("; the brief gains {}", count(mending.sentences.len(), "line"));
    }
    if !mending.dropped.is_empty() {
        text += &format!("; dropped as unfair: {}", mending.dropped.join("; "));
    }
    text
}

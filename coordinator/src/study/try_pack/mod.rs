//! `try`: from a pack to a batch that is ready to run. Each step first looks at what an earlier call has left.

mod state;
mod suite;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use flow_bench_agents::cli::registry;
use flow_bench_base::text::count;
use flow_bench_protocol::stored::batch::{PlannedRun, SUITE_FOLDER};
use flow_bench_protocol::stored::usage::Usd;
use flow_bench_store::{BatchFolder, log};
use flow_bench_worker::Login;
use tempfile::TempDir;

pub use self::state::Asked;
use self::state::{State, Tasks};
use super::fair::{self, Audit, MOST_USD_FOR_A_TASK};
use super::mining::{self, MOST_ROUNDS};
use super::{Person, Study};
use crate::checks::{Reuse, Scope, Status, strength};
use crate::engine::{Request, Signals, Spending, pool};
use crate::failure::{Failure, Kind, Result};
use crate::plan::order;
use crate::suite::Suite;
use crate::suite::given_pack::{self, GivenPack};
use crate::suite::marks::EDIT_ME;
use crate::suite::new_suite::CONFIGS;
use crate::tasks::candidates::Wanted;
use crate::tasks::history::Source;

const DEFAULT_BUDGET_USD: f64 = 50.0;
/// A guess at a task's draft, its audit and its two runs, by which a budget is turned into a number of tasks.
const USD_FOR_A_TASK: f64 = 4.0;
const DEFAULT_TASKS: std::ops::RangeInclusive<usize> = 4..=40;

pub struct Settings {
    pub tasks: Option<u32>,
    pub repeat: Option<u32>,
    pub like: Vec<PathBuf>,
    pub asks: bool,
}

pub struct Try {
    pub suite: PathBuf,
    /// Of the free checks.
    pub warnings: Vec<String>,
    folder: PathBuf,
    state: State,
    settings: Settings,
    pack: GivenPack,
    request: Request,
    person: Rc<dyn Person>,
    /// The credential, where this process has it.
    account: Option<String>,
    /// Held until a study claims the folder.
    claim: Option<BatchFolder>,
}

pub struct Ready {
    pub study: Study,
    pub runs: Vec<PlannedRun>,
    pub until_decided: bool,
}

impl Try {
    /// Refuses a pack that cannot run and a missing credential, before anything is written or mined.
    pub fn begin(
        asked: Asked,
        settings: Settings,
        mut request: Request,
        person: Rc<dyn Person>,
    ) -> Result<Self> {
        given_pack::require_the_task(&asked.steps)?;
        let pack = GivenPack::find(&asked.pack)?;
        if asked.steps.is_empty() && !asked.rehearse {
            pack.require_acting_unasked()?;
        }
        if asked.repo.is_some() {
            suite::repo(&asked, &pack)?;
        }
        let account = account(&request)?;
        let out = request.out.clone().or_else(|| state::unfinished(&asked));
        let earlier = out.as_deref().map(State::read).transpose()?.flatten();
        let claim = match (&out, &earlier) {
            (Some(out), Some(earlier)) if earlier.asked != asked => {
                return Err(Failure::at(
                    out,
                    "it holds a `try` of another pack, repo, steps or kind of model",
                )
                .hint("give the same arguments, or another --out"));
            }
            (Some(out), Some(_)) => {
                person.tell(&format!("Going on in {}. For a new try, name another --out.", out.display()));
                BatchFolder::claim(out)?
            }
            _ => {
                BatchFolder::claim_new(out.as_deref(), if asked.rehearse { "try-rehearsal" } else { "try" })?
            }
        };
        let given = request.spending.and_then(|spending| spending.budget);
        let budget = given.unwrap_or(DEFAULT_BUDGET_USD.into());
        let affordable = (budget.dollars() / USD_FOR_A_TASK) as usize;
        let wanted = affordable.clamp(*DEFAULT_TASKS.start(), *DEFAULT_TASKS.end());
        let mut state = earlier.unwrap_or_else(|| State::new(asked, budget, wanted));
        state.budget_usd = given.unwrap_or(state.budget_usd);
        state.wanted = settings.tasks.map_or(state.wanted, |tasks| tasks as usize);
        let folder = claim.path.clone();
        state.save(&folder)?;
        let suite = folder.join(SUITE_FOLDER);
        request.out = Some(folder.clone());
        request.choice.suite = Some(fair::suite_name(&suite));
        Ok(Self {
            suite,
            warnings: Vec::new(),
            folder,
            state,
            settings,
            pack,
            request,
            person,
            account,
            claim: Some(claim),
        })
    }

    pub async fn prepare(&mut self) -> Result<Ready> {
        let begun = log::read_batch(&self.folder).ok().filter(|batch| !batch.runs.is_empty());
        if let Some(batch) = &begun {
            self.request.choice.tasks = batch.runs.iter().map(|run| run.task.clone()).collect();
        } else {
            let go_on = format!("the same command goes on in {}", self.folder.display());
            self.make_the_suite().await.map_err(|failure| match failure.kind {
                Kind::Incomplete => failure.hint(format!("{go_on}; raise --budget-usd if that is spent")),
                _ => failure,
            })?;
        }
        self.claim = None;
        let mut study = Study::open(&self.request_for_the_runs()?, self.person.clone()).await?;
        study.asks = self.settings.asks;
        study.tells_its_plan = begun.is_some();
        study.like.clone_from(&self.settings.like);
        let runs = order::runs(&study.session.plan, self.settings.repeat, None)?;
        let until_decided = study.session.plan.configs.len() > 1;
        let runs = study.session.add_runs(runs, until_decided)?;
        Ok(Ready { study, runs, until_decided })
    }

    pub fn spent_on_tasks(&self) -> Result<Usd> {
        fair::spent(&self.suite)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.state.is_finished = true;
        self.state.save(&self.folder)
    }

    async fn make_the_suite(&mut self) -> Result<()> {
        let source = self.find_tasks().await?;
        if !self.state.has_configs {
            suite::write_configs(&mut self.pack, &self.state.asked.steps, &self.suite)?;
            self.state.has_configs = true;
            self.state.save(&self.folder)?;
        }
        if source.is_none() {
            self.choose_tasks()?;
        }
        let Some(source) = source else {
            self.introduce()?;
            self.check(true).await?;
            return self.agree().await;
        };
        if !self.request.rehearse {
            self.replace_weak_tasks(&source).await?;
        }
        self.introduce()?;
        for round in 1..=MOST_ROUNDS {
            let mut set_aside = self.check(round == 1).await?;
            if round == 1 {
                self.agree().await?;
            }
            if !self.request.rehearse {
                set_aside += self.audit().await?;
            }
            if set_aside == 0 || round == MOST_ROUNDS {
                break;
            }
            self.mine(&source).await?;
        }
        Ok(())
    }

    /// Returns the repo, if the tasks are from its history.
    async fn find_tasks(&mut self) -> Result<Option<Source>> {
        let asked = self.state.asked.clone();
        let is_written = self.suite.join(CONFIGS).exists();
        if is_written && self.state.tasks != Some(Tasks::History) {
            return Ok(None);
        }
        let is_open = asked.repo.is_none() && !is_written;
        if is_open && asked.bundled.is_none() {
            self.note(Tasks::Evals)?;
            let (has_cases, notes) = suite::write_evals(&self.pack, &self.suite)?;
            notes.iter().for_each(|note| self.person.tell(&format!("- {note}")));
            if has_cases {
                return Ok(None);
            }
        }
        if !is_open || asked.bundled.is_none() {
            self.note(Tasks::History)?;
            let mined = match suite::repo(&asked, &self.pack) {
                Ok(source) => self.mine(&source).await.map(|()| source),
                Err(failure) => Err(failure),
            };
            match mined {
                Err(failure) if is_open && failure.kind == Kind::BadInput && !self.suite.exists() => {
                    self.person.tell(&format!("This folder gives no tasks: {}", failure.message));
                }
                mined => return mined.map(Some),
            }
        }
        self.note(Tasks::Bundled)?;
        suite::write_bundled(asked.bundled.as_deref().unwrap_or(suite::FALLBACK), &self.suite)?;
        Ok(None)
    }

    fn note(&mut self, tasks: Tasks) -> Result<()> {
        self.state.tasks = Some(tasks);
        self.state.save(&self.folder)
    }

    fn wanted(&self, tasks: usize) -> Wanted {
        let Asked { min_lines, install, .. } = self.state.asked.clone();
        Wanted { tasks, min_lines, install }
    }

    async fn mine(&self, source: &Source) -> Result<()> {
        if fair::load(&self.suite).is_ok_and(|suite| suite.tasks.len() >= self.state.wanted) {
            return Ok(());
        }
        let wanted = self.wanted(self.state.wanted);
        let notes =
            mining::from_history(source, &self.suite, &wanted, &self.request.pool, &*self.person).await?;
        notes.iter().chain(&source.notes()).for_each(|note| self.person.tell(&format!("- {note}")));
        Ok(())
    }

    /// Takes tasks from all through the suite, since a pack's evals come skill by skill.
    fn choose_tasks(&mut self) -> Result<()> {
        let all: Vec<String> = fair::load(&self.suite)?.tasks.into_keys().collect();
        let wanted = self.state.wanted;
        if self.request.choice.tasks.is_empty() && wanted < all.len() {
            self.request.choice.tasks =
                (0..wanted).map(|nth| all[nth * all.len() / wanted].clone()).collect();
        }
        Ok(())
    }

    /// A study for free checks, with its folder. The batch itself begins only once its tasks are final.
    async fn scratch_study(&self) -> Result<(Study, TempDir)> {
        let scratch = tempfile::tempdir().map_err(Failure::input)?;
        let out = Some(scratch.path().join("checks"));
        let request = Request { spending: None, rehearse: false, out, ..self.request.clone() };
        Ok((Study::open(&request, self.person.clone()).await?, scratch))
    }

    /// Wrong work may pass weak hidden tests. Such a task goes before any draft is paid for, if the history has another.
    async fn replace_weak_tasks(&self, source: &Source) -> Result<()> {
        if self.spent_on_tasks()? > Usd::ZERO {
            return Ok(());
        }
        self.person
            .tell("Planting faults in each task's solution, to see how weak its tests are, which is free.");
        let (mut study, _scratch) = self.scratch_study().await?;
        let planted = async {
            study.check(Scope::Graders, Reuse::Earlier).await?;
            strength::check(&mut study.session).await
        };
        let planted = planted.await;
        let mut weak = study.session.close(planted).await?;
        let is_unedited = |id: &str| !study.session.plan.suite.tasks[id].unedited.is_empty();
        weak.retain(|finding| finding.status == Status::Warn && is_unedited(&finding.subject));
        if weak.is_empty() {
            return Ok(());
        }
        let wanted = self.wanted(self.state.wanted + weak.len());
        mining::from_history(source, &self.suite, &wanted, &self.request.pool, &*self.person).await?;
        let spare = fair::load(&self.suite)?.tasks.len().saturating_sub(self.state.wanted);
        weak.iter().skip(spare).for_each(|kept| self.person.tell(&kept.to_string()));
        weak.iter().take(spare).try_for_each(|it| self.auditor().set_aside(&it.subject, &it.detail))
    }

    /// Runs the free checks. A mined task that fails one is set aside; returns how many were.
    async fn check(&mut self, shows_warnings: bool) -> Result<usize> {
        let (mut study, _scratch) = self.scratch_study().await?;
        let checked = study.check(Scope::All, Reuse::Earlier).await;
        study.session.close(checked).await?;
        let warnings =
            study.findings.iter().filter(|it| it.status == Status::Warn && !it.detail.contains(EDIT_ME));
        for finding in warnings.filter(|_| shows_warnings) {
            self.person.tell(&finding.to_string());
            self.warnings.push(format!("{}: {}", finding.subject, finding.detail));
        }
        let mut unsound = Vec::new();
        for id in study.session.plan.tasks.iter().filter(|_| self.state.tasks == Some(Tasks::History)) {
            unsound.extend(
                study.findings.iter().find(|it| it.status == Status::Fail && it.subject == *id).cloned(),
            );
        }
        if unsound.len() < study.session.plan.tasks.len() {
            study.findings.retain(|finding| unsound.iter().all(|it| it.subject != finding.subject));
        }
        study.require_passed(", and nothing more was spent")?;
        for finding in &unsound {
            self.auditor().set_aside(&finding.subject, &finding.detail)?;
        }
        Ok(unsound.len())
    }

    fn count_tasks(&self, suite: &Suite) -> usize {
        suite.tasks.keys().filter(|id| self.request.choice.has_task(id)).count()
    }

    fn introduce(&self) -> Result<()> {
        let tasks = count(self.count_tasks(&fair::load(&self.suite)?), "task");
        let origin = match self.state.tasks {
            Some(Tasks::History) => "from the repo's history".into(),
            Some(Tasks::Evals) => "from the pack's own evals, which its author chose".into(),
            _ => format!(
                "of the bundled suite {}, which a model may have seen; --repo gives tasks of your own",
                self.state.asked.bundled.as_deref().unwrap_or(suite::FALLBACK)
            ),
        };
        self.person.tell(&format!("\nTrying {} on {tasks} {origin}.", self.pack.name));
        Ok(())
    }

    /// Says what the budget can show, and asks once for all that follows.
    async fn agree(&self) -> Result<()> {
        if self.request.rehearse {
            return Ok(());
        }
        let suite = fair::load(&self.suite)?;
        let tasks = self.count_tasks(&suite);
        let left = self.state.budget_usd - self.spent_on_tasks()?;
        let open = fair::open_tasks(&suite).len();
        let mut plan = String::new();
        if open > 0 {
            let most = Usd::from(MOST_USD_FOR_A_TASK);
            plan += &format!(
                "First a model drafts and audits {}, for at most {most} each.\n",
                count(open, "task")
            );
        }
        let mut request = self.request_for_the_runs()?;
        request.adapt =
            Some(Arc::new(|suite: &mut Suite| suite.tasks.values_mut().for_each(|it| it.unedited.clear())));
        request.out = None;
        let estimate = super::estimate(&request, self.settings.repeat, false, self.settings.like.clone())?;
        plan += &format!(
            "{estimate}\nThe budget's {left} covers all of this, which is {} for each task. If tasks cost more, it \
             stops early and shows less; it also stops as soon as the answer is settled.",
            Usd::from(left.dollars() / tasks as f64)
        );
        plan.extend(self.account.iter().map(|account| format!("\nCredential: {account}")));
        if !self.settings.asks {
            self.person.tell(&plan);
            return Ok(());
        }
        let has_budget = self.request.spending.is_some_and(|spending| spending.budget.is_some());
        Signals::listen()?.unless_stopped(self.person.agree(&plan, has_budget)).await
    }

    /// Returns how many tasks were set aside. No task is run that is not known to be fair.
    async fn audit(&self) -> Result<usize> {
        let auditor = self.auditor();
        let audited = auditor.run().await?;
        for id in &audited.undrafted {
            auditor.set_aside(id, "the model wrote no usable draft")?;
        }
        for id in &audited.unaudited {
            auditor.set_aside(id, "the model gave no usable ruling on the tests that the solver failed")?;
        }
        Ok(audited.set_aside.len() + audited.undrafted.len() + audited.unaudited.len())
    }

    fn auditor(&self) -> Audit<'_> {
        let (budget, person) = (self.state.budget_usd, self.person.clone());
        Audit { suite: &self.suite, budget, login: login(&self.request), pool: &self.request.pool, person }
    }

    /// With what the tasks have left of the budget.
    fn request_for_the_runs(&self) -> Result<Request> {
        let budget = Some((self.state.budget_usd - self.spent_on_tasks()?).max(Usd::ZERO));
        Ok(Request {
            spending: Some(Spending { budget, login: login(&self.request) }),
            ..self.request.clone()
        })
    }
}

fn login(request: &Request) -> Login {
    request.spending.map_or(Login::Ignore, |spending| spending.login)
}

fn account(request: &Request) -> Result<Option<String>> {
    if request.rehearse || request.pool.redis.is_some() {
        return Ok(None);
    }
    let provider = registry::cli(Default::default()).profile().apis[0].into();
    let described = pool::credentials(login(request))?.describe(provider);
    described
        .map(Some)
        .map_err(|lack| Failure::input(lack).hint("or add --rehearse, which is free and needs none"))
}

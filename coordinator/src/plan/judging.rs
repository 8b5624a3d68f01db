//! What a batch's judge is told, and what it may cost.

use std::collections::HashSet;
use std::fmt;

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::count;
use flow_bench_protocol::job::judge::{Giveaways, Judge, JudgeSource};
use flow_bench_protocol::stored::batch::{Lock, PlannedRun};
use flow_bench_protocol::stored::config::Api;
use flow_bench_protocol::stored::judge::Exam;
use flow_bench_protocol::stored::prices::{Billed, PriceTable};
use flow_bench_protocol::stored::run_files::PATCH_FILE;
use flow_bench_protocol::stored::usage::{Tokens, Usd};
use flow_bench_store::Judgements;
use flow_bench_worker::PLAIN_OUTPUT_TOKENS;
use flow_bench_worker::judge::{INSTRUCTIONS, Question, SHOWN_BYTES, Submitted, TRIES};
use schemars::JsonSchema;
use serde::Serialize;

use super::inputs::Plan;
use crate::suite::Task;
use crate::suite::exam::{self, Paper};

/// A shorter name of a pack, or one of these, is an ordinary word.
const SHORTEST_NAME: usize = 5;
const PLAIN_NAMES: [&str; 7] = ["skill", "skills", "packs", "plugin", "plugins", "source", "trimmed"];
/// For the estimate, where a task has no reference to go by.
const TYPICAL_WORK_BYTES: usize = 8_000;
const TYPICAL_TOKENS_AN_ANSWER: usize = 150;
const BYTES_PER_TOKEN: usize = 3;

/// Makes the judge of each job.
pub struct Judges<'a> {
    pub api: Api,
    pub prices: &'a PriceTable,
    pub giveaways: &'a Giveaways,
    pub stored: &'a Judgements,
    pub rehearsal: bool,
}

impl Judges<'_> {
    /// `None` if the task needs no judge. A rehearsal's judge goes by which of the suite's patches `patch` is.
    pub fn of_task(&self, id: &str, task: &Task, patch: &[u8]) -> Option<Judge> {
        let checks = task.for_the_judge()?;
        let mut source = JudgeSource::Live;
        if self.rehearsal {
            let variant = task.variants.iter().find(|variant| variant.patch == patch);
            let unmet = variant.map(|variant| exam::unmet_checks(task, &variant.fails)).unwrap_or_default();
            source = JudgeSource::Scripted { unmet };
        }
        Some(Judge {
            model: checks.judge_model.clone(),
            api: self.api,
            source,
            prices: self.prices.clone(),
            task: id.into(),
            request: task.prompt.clone(),
            expected: checks.expected.clone(),
            checks: checks.judged.clone(),
            giveaways: self.giveaways.clone(),
            known: self.stored.of_task(id).to_vec(),
        })
    }

    /// For a stored run. If its answers are stored too, its job needs no credential.
    pub fn of_run(&self, id: &str, task: &Task, files: &Bundle) -> Option<Judge> {
        let patch = files.get(PATCH_FILE).cloned().unwrap_or_default();
        let mut judge = self.of_task(id, task, &patch)?;
        let work = Submitted::of_run(&patch, files);
        if Question::all(&judge, &work).iter().all(|question| question.stored().is_some()) {
            judge.source = JudgeSource::Stored;
        }
        Some(judge)
    }

    pub fn of_paper(&self, paper: &Paper<'_>, model: &str) -> Option<Judge> {
        let mut judge = self.of_task(paper.task_id, paper.task, b"")?;
        judge.model = model.into();
        judge.checks = paper.checks();
        if let JudgeSource::Scripted { unmet } = &mut judge.source {
            *unmet = paper.unmet();
        }
        Some(judge)
    }
}

impl Plan {
    /// The tasks that need the judge, and on whose checks it has yet to pass its exam.
    pub fn unexamined(&self, exam: Option<&Exam>) -> Vec<&String> {
        let passed = |id: &String| exam.filter(|exam| exam.passed).and_then(|exam| exam.tasks.get(id));
        let is_new = |id: &&String| {
            self.suite.tasks[*id]
                .for_the_judge()
                .is_some_and(|checks| passed(id) != Some(&Digest::of_json(checks)))
        };
        self.tasks.iter().filter(is_new).collect()
    }
}

pub fn giveaways(lock: &Lock) -> Giveaways {
    let mut giveaways = Giveaways::default();
    for (name, pack) in &lock.packs {
        giveaways.skills.extend(pack.skills.iter().cloned());
        let folder = pack.source.trim_end_matches('/').trim_end_matches(".git").rsplit('/').next();
        let is_distinctive = |name: &&str| name.len() >= SHORTEST_NAME && !PLAIN_NAMES.contains(name);
        giveaways
            .names
            .extend([name.as_str()].into_iter().chain(folder).filter(is_distinctive).map(String::from));
    }
    giveaways.names.retain(|name| !giveaways.skills.contains(name));
    for config in lock.configs.values() {
        giveaways.names.insert(registry::cli(config.agent).profile().title.into());
        giveaways.names.insert(config.model.clone());
    }
    giveaways
}

/// The judge's part of a plan.
#[derive(Serialize, JsonSchema)]
pub struct JudgeEstimate {
    pub model: String,
    /// For the runs. Work that has been judged before takes none.
    calls: usize,
    exam_calls: usize,
    /// From the sizes of the tasks and their references. Null if the model has no price.
    about_usd: Option<Usd>,
    /// If every call is as long as it may be, and is made twice.
    pub ceiling_usd: Option<Usd>,
}

impl JudgeEstimate {
    /// `None` if nothing is to be judged. `sat` is the exam that the batch has had.
    pub fn new(plan: &Plan, runs: &[PlannedRun], sat: Option<&Exam>) -> Option<Self> {
        let Plan { suite, prices, .. } = plan;
        let mut papers =
            exam::suite_papers(plan.unexamined(sat).into_iter().map(|id| (id, &suite.tasks[id])));
        let tasks: Vec<&Task> = runs.iter().filter_map(|run| suite.tasks.get(&run.task)).collect();
        let all_tasks = tasks.iter().copied().chain(papers.iter().map(|paper| paper.task));
        let model = all_tasks.filter_map(Task::for_the_judge).next()?.judge_model.clone();
        if !papers.is_empty() {
            papers.extend(exam::sample_papers());
        }
        let mut of_runs = Calls::default();
        for task in tasks {
            let bytes = if task.reference.is_empty() { TYPICAL_WORK_BYTES } else { task.reference.len() };
            of_runs.add(task, bytes, SHOWN_BYTES);
        }
        let mut of_exam = Calls::default();
        for paper in &papers {
            let bytes = paper.patch.len() + paper.reply.len();
            of_exam.add(paper.task, bytes, bytes);
        }
        let cost = |[input, output]: [usize; 2]| {
            // A call's price may depend on its length, so this is the price of a mean one.
            let calls = (of_runs.number + of_exam.number).max(1);
            let tokens = Tokens {
                input: (input / calls) as u64,
                output: (output / calls) as u64,
                ..Tokens::default()
            };
            let one = prices.cost(&model, &Billed { tokens, ..Billed::default() })?;
            Some((0..calls).map(|_| one).sum::<Usd>())
        };
        let both = |of: fn(&Calls) -> [usize; 2]| [0, 1].map(|side| of(&of_runs)[side] + of(&of_exam)[side]);
        Some(Self {
            about_usd: cost(both(|calls| calls.typical)),
            ceiling_usd: cost(both(|calls| calls.most)).map(|once| (0..TRIES).map(|_| once).sum()),
            calls: of_runs.number,
            exam_calls: of_exam.number,
            model,
        })
    }
}

/// With their tokens of input and of output.
#[derive(Default)]
struct Calls {
    number: usize,
    typical: [usize; 2],
    most: [usize; 2],
}

impl Calls {
    fn add(&mut self, task: &Task, typical_bytes: usize, most_bytes: usize) {
        let Some(checks) = task.for_the_judge() else { return };
        let number = checks.judged.iter().map(|check| check.on).collect::<HashSet<_>>().len();
        let texts = checks.judged.iter().map(|check| &check.text).chain(&checks.expected);
        let fixed = INSTRUCTIONS.len() + task.prompt.len() + texts.map(String::len).sum::<usize>();
        self.number += number;
        self.typical[0] += number * (fixed + typical_bytes) / BYTES_PER_TOKEN;
        self.typical[1] += checks.judged.len() * TYPICAL_TOKENS_AN_ANSWER;
        self.most[0] += number * (fixed + most_bytes) / BYTES_PER_TOKEN;
        self.most[1] += number * PLAIN_OUTPUT_TOKENS as usize;
    }
}

impl fmt::Display for JudgeEstimate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "The judge, {}, takes up to {}", self.model, count(self.calls, "call"))?;
        if self.exam_calls > 0 {
            write!(out, ", after {} for its exam", self.exam_calls)?;
        }
        match self.about_usd {
            Some(usd) => write!(out, ": about {usd}, which is no config's cost."),
            None => write!(out, ". Its model has no price."),
        }
    }
}

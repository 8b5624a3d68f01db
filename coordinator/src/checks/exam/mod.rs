//! The judge's exam. It is paid for, and comes before any agent is.

mod marks;

use std::collections::{BTreeMap, BTreeSet};

use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::{count, json_line};
use flow_bench_protocol::FORMAT_VERSION;
use flow_bench_protocol::job::JobReport;
use flow_bench_protocol::job::grading::Graders;
use flow_bench_protocol::stored::judge::{Exam, Labels};
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::CONVERSATION_FILE;

use super::finding::{Finding, Status};
use crate::engine::Session;
use crate::failure::{Failure, Result};
use crate::plan::Submission;
use crate::suite::exam::{self, Paper, SAMPLE};
use marks::{Answered, Marks};

const SUBJECT: &str = "the judge";

/// Nothing is found if the judge is not needed, or has passed on these very checks.
pub async fn sit(session: &mut Session) -> Result<Vec<Finding>> {
    let plan = session.plan.clone();
    let unexamined = plan.unexamined(session.store().judgements.exam());
    let Some(checks) = unexamined.first().and_then(|id| plan.suite.tasks[*id].for_the_judge()) else {
        return Ok(Vec::new());
    };
    let model = &checks.judge_model;
    // One call shows that the model answers at all, and the sample whether it is worth the suite's papers.
    let mut sample = exam::sample_papers();
    let mut answered = answers(session, sample.drain(..1).collect(), model).await?;
    answered.extend(answers(session, sample, model).await?);
    let tasks = || plan.tasks.iter().map(|id| (id, &plan.suite.tasks[id]));
    if marks::mark(&answered).problems.is_empty() {
        answered.extend(answers(session, exam::suite_papers(tasks()), model).await?);
    }
    let marks = marks::mark(&answered);
    let findings = findings(&marks, model, session);

    let judged = tasks().filter_map(|(id, task)| Some((id.clone(), Digest::of_json(task.for_the_judge()?))));
    let mut exam = Exam {
        version: FORMAT_VERSION,
        model: model.clone(),
        labels: if session.batch.rehearsal { Labels::Scripted } else { Labels::ModelLabelled },
        passed: marks.problems.is_empty(),
        problems: marks.problems,
        papers: marks.papers,
        tasks: judged.collect(),
        passed_by_empty_work: marks.passed_by_empty_work,
    };
    // The runs that the batch has were judged under the exam that was passed.
    if let Some(earlier) =
        session.store().judgements.exam().filter(|earlier| earlier.passed && session.batch.derived.is_none())
    {
        if !exam.passed {
            return Ok(findings);
        }
        exam.tasks = over(&earlier.tasks, exam.tasks);
        exam.passed_by_empty_work = over(&earlier.passed_by_empty_work, exam.passed_by_empty_work);
    }
    session.judgements().set_exam(exam)?;
    Ok(findings)
}

fn over<T: Clone>(earlier: &BTreeMap<String, T>, later: BTreeMap<String, T>) -> BTreeMap<String, T> {
    earlier.clone().into_iter().chain(later).collect()
}

async fn answers<'a>(
    session: &mut Session,
    papers: Vec<Paper<'a>>,
    model: &str,
) -> Result<Vec<Answered<'a>>> {
    let jobs = papers.iter().enumerate().map(|(number, paper)| job(session, number, paper, model)).collect();
    let mut answered = Vec::new();
    for (paper, result) in papers.into_iter().zip(session.run_free(jobs).await?) {
        let reason = match result.report {
            JobReport::Graded(graded) => {
                answered.push((paper, graded.grade.judged.map(|judged| judged.answers).unwrap_or_default()));
                continue;
            }
            JobReport::Failed { reason, .. } => reason,
            _ => "the worker did another kind of job".into(),
        };
        return Err(Failure::incomplete(format!(
            "{model} did not finish the judge's exam, so no agent has started: {reason}"
        )));
    }
    Ok(answered)
}

/// A paper is graded as a stored run is, so that the judge cannot tell the two apart.
fn job(session: &Session, number: usize, paper: &Paper<'_>, model: &str) -> Submission {
    let turn = ConversationTurn {
        version: FORMAT_VERSION,
        turn: 1,
        step: 1,
        prompt: String::new(),
        message: paper.reply.clone(),
        documents: Vec::new(),
        verdict: None,
    };
    let mut files = Bundle::default();
    files.add(CONVERSATION_FILE, json_line(&turn)).expect("one short file fits a bundle");
    let graders = Graders { judge: session.judges().of_paper(paper, model), ..Graders::default() };
    let task = if paper.task_id == SAMPLE { &session.plan.tasks[0] } else { paper.task_id };
    session.plan.stored_work_job(
        &format!("exam:{task}:{number}"),
        task,
        graders,
        paper.patch.clone().into(),
        &files,
    )
}

fn findings(marks: &Marks, model: &str, session: &Session) -> Vec<Finding> {
    if !marks.problems.is_empty() {
        let detail = format!(
            "{model} failed its exam, and gives no scores\n{}\nName a stronger `judge_model`, or reword a check \
             that is open to argument; then begin a new batch",
            marks.problems.join("\n")
        );
        return vec![Finding::new(Status::Fail, SUBJECT, detail)];
    }
    let right: u32 = marks.papers.iter().map(|paper| paper.right).sum();
    let all: u32 = marks.papers.iter().map(|paper| paper.right + paper.wrong + paper.unsure).sum();
    let mut detail =
        format!("{model} passed its exam, with {right} of {} right", count(all as usize, "answer"));
    if session.batch.rehearsal {
        detail = "a rehearsal's judge is scripted, so its exam says nothing about any model".into();
    }
    let mut findings = vec![Finding::new(Status::Pass, SUBJECT, detail)];
    for (task, ids) in marks.passed_by_empty_work.iter().filter(|(_, ids)| !ids.is_empty()) {
        let detail = format!("empty work passes {}, so doing nothing scores", ids.join(", "));
        findings.push(Finding::new(Status::Warn, task, detail));
    }
    for task in &marks.tied {
        let detail = "its careless patch passes as many checks in plain words as its reference";
        findings.push(Finding::new(Status::Warn, task, detail));
    }
    let models: BTreeSet<&str> =
        session.batch.lock.configs.values().map(|config| config.model.as_str()).collect();
    if models.len() > 1 && models.iter().any(|compared| compared.ends_with(model)) {
        let detail = format!("{model} is one of the models that are compared, and may favour its own work");
        findings.push(Finding::new(Status::Warn, SUBJECT, detail));
    }
    findings
}

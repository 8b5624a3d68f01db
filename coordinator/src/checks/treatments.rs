//! Checks each config against the scripted model: its commands load the packs' own files, its hooks' text
//! reaches a request, and its steps fit its caps.

use flow_bench_base::text::count;
use flow_bench_protocol::job::{Fault, JobReport, ModelSource, RunReport, Work};
use flow_bench_protocol::stored::config::{Caps, Config, OwnerKind, Step};
use flow_bench_protocol::stored::score::Outcome;
use flow_bench_protocol::stored::treatment::AskedFor;

use super::finding::{Finding, Status};
use super::memo::{self, Reuse};
use super::{instructions, packs};
use crate::engine::Session;
use crate::failure::{Failure, Result, suggest};
use crate::plan::{Plan, Submission};

/// Replies that an interview and its approvals need at the very least. Public sessions took 5 to 24 for
/// the interview alone.
const TURNS_FOR_AN_INTERVIEW: u32 = 12;
const CHECK_CAPS: Caps = Caps {
    driver_turns: None,
    max_turns: None,
    wall_minutes: Some(10.0),
    usd: None,
    requests: Some(500),
    stall_minutes: 2.0,
};

/// In the environment of this task.
pub async fn check(session: &mut Session, task: &str, reuse: Reuse) -> Result<Vec<Finding>> {
    let plan = &*session.plan.clone();
    let jobs: Vec<Submission> = plan.configs.keys().map(|id| job(plan, id, task)).collect();
    let answers = memo::results(session, &jobs, reuse).await?;
    let reports: Vec<_> = plan.configs.iter().zip(answers.iter().map(|answer| &answer.report)).collect();
    let prompt_size = |report: &JobReport| {
        if let JobReport::Ran(run) = report { run.stages.first_prompt_tokens } else { None }
    };
    let mut findings = Vec::new();
    for ((id, config), report) in &reports {
        match report {
            JobReport::Ran(run) if run.score.outcome == Outcome::Completed => {
                findings.extend(proven(id, config, run));
                findings.extend(
                    run.treatment.instructions.iter().flat_map(|own| instructions::findings(id, own)),
                );
                findings.extend(silent_hook(plan, id, run));
            }
            JobReport::Ran(run) => findings.extend(refused(id, run)),
            JobReport::Failed { reason, fault: Fault::Input } => {
                return Err(Failure::input(format!("the config `{id}` cannot run: {reason}")));
            }
            JobReport::Failed { reason, .. } => {
                findings.push(Finding::new(Status::Fail, id, format!("it could not start: {reason}")))
            }
            _ => findings.push(Finding::new(Status::Fail, id, "it was not tried")),
        }
        let is_its_bare_twin = |other: &Config| {
            other.packs.is_empty()
                && other.repo_instructions == config.repo_instructions
                && (other.agent, &other.model, &other.allowed_tools)
                    == (config.agent, &config.model, &config.allowed_tools)
        };
        let bare = reports
            .iter()
            .find(|((_, other), _)| is_its_bare_twin(other))
            .and_then(|(_, report)| prompt_size(report));
        if !config.packs.is_empty()
            && let Some((with, without)) = prompt_size(report).zip(bare)
        {
            let added = with as i64 - without as i64;
            let mut detail = format!(
                "its packs add about {added} tokens to every request (bytes / 4, beside {without} with no pack)"
            );
            if added < 0 {
                detail += "; a skill of theirs may hide a longer namesake of the CLI's";
            }
            findings.push(Finding::new(Status::Note, id, detail));
        }
        findings.extend(fit(id, config));
    }
    Ok(findings)
}

/// The same first prompt for every config, so that sizes compare; then every command of every repetition.
fn job(plan: &Plan, id: &str, task: &str) -> Submission {
    let mut run = plan.run(&plan.planned_run(id, task, 1), false);
    let greeting = || Step { text: "Hello.".into(), ..Step::default() };
    let commands = run.config.steps.iter().filter(|step| step.command.is_some() || step.model.is_some());
    let commands = commands.map(|step| Step {
        text: greeting().text,
        only_rep: None,
        expects: Vec::new(),
        ..step.clone()
    });
    let mut steps: Vec<Step> = [greeting()].into_iter().chain(commands).collect();
    // Some hooks misbehave only when a session is resumed.
    let resumes = run.config.owner != OwnerKind::None || run.config.steps.len() > 1;
    if steps.len() == 1 && resumes && !run.packs.is_empty() {
        steps.push(greeting());
    }
    run.config = Config { steps, owner: OwnerKind::None, caps: CHECK_CAPS, ..run.config };
    run.model_source = ModelSource::TreatmentCheck;
    run.task = String::new();
    run.brief = None;
    plan.job_in(task, id, Work::Run(Box::new(run)))
}

fn proven(id: &str, config: &Config, run: &RunReport) -> Vec<Finding> {
    let (pass, note) =
        (|detail| Finding::new(Status::Pass, id, detail), |detail| Finding::new(Status::Note, id, detail));
    let treatment = &run.treatment;
    let mut findings = vec![pass(match config.packs.as_slice() {
        [] if treatment.instructions.as_ref().is_some_and(|own| !own.offered.is_empty()) => {
            "the CLI has no skill or hook beyond its own and the repo's".into()
        }
        [] => "the CLI has no skill or hook beyond its own".into(),
        _ if treatment.offered.is_empty() => "its packs have no skills, and no others are on offer".into(),
        packs => format!(
            "{} of {} {} on offer, and no others",
            count(treatment.offered.len(), "skill"),
            packs.join(" + "),
            if treatment.offered.len() == 1 { "is" } else { "are" }
        ),
    })];
    findings.extend(treatment.packs.iter().flat_map(|pack| packs::loaded(id, pack)));
    let has_step_models = config.steps.iter().any(|step| step.model.is_some());
    for AskedFor { model, effort } in &treatment.asked_for {
        let effort = effort.as_ref().map_or("no effort".into(), |effort| format!("the effort {effort}"));
        let detail = format!("its requests ask for {model}, with {effort}");
        findings.push(if has_step_models || config.effort.is_some() { pass(detail) } else { note(detail) });
    }
    findings.extend(treatment.hooks.iter().map(|hook| {
        pass(format!(
            "the {} hook's text is in the request ({} characters: \"{}\")",
            hook.event, hook.chars, hook.excerpt
        ))
    }));
    findings.extend(treatment.commands.iter().map(
        |proof| match proof.pack.as_ref().zip(proof.file.as_ref()) {
            Some((pack, file)) => pass(format!("/{} loads {file} of {pack}", proof.command)),
            None => pass(format!("/{} resolves, to no pack's file", proof.command)),
        },
    ));
    findings.extend(
        run.stages.absent.iter().map(|command| {
            note(format!("/{command} is not in this release, so that optional step is absent"))
        }),
    );
    findings.extend(treatment.collisions.iter().map(|collision| {
        let winner = collision.winner.as_ref().map(|winner| format!("; {winner} wins")).unwrap_or_default();
        note(format!("`{}` is a name in both {}{winner}", collision.name, collision.sources.join(" and ")))
    }));
    findings.extend(
        treatment
            .shared_hook_events
            .iter()
            .map(|shared| note(format!("{} all have a {} hook", shared.packs.join(" and "), shared.event))),
    );
    findings
}

/// A condition's `hook` is recorded as its treatment, so it must not be a setting without effect.
fn silent_hook(plan: &Plan, id: &str, run: &RunReport) -> Option<Finding> {
    let wants_hook = plan.selection.as_ref()?.conditions.get(id)?.hook;
    let detail = "it has `hook: true`, but with this agent no hook's text reaches the model";
    if wants_hook && !run.treatment.hooks.iter().any(|hook| hook.delivered) {
        return Some(Finding::new(Status::Fail, id, detail));
    }
    None
}

fn refused(id: &str, run: &RunReport) -> Vec<Finding> {
    let mut problems = run.treatment.problem_texts.clone();
    let skills: Vec<&str> = run.treatment.offered.iter().map(String::as_str).collect();
    // A run ends at its first problem, so it has one such command at most.
    if let Some((problem, command)) = problems.last_mut().zip(run.treatment.unknown_commands.last())
        && !skills.is_empty()
    {
        *problem += &format!("; {}", suggest(command, skills));
    }
    if problems.is_empty() {
        let unfinished = "its steps did not finish, even against the scripted model";
        problems.push(run.score.reason.as_deref().unwrap_or(unfinished).into());
    }
    problems.into_iter().map(|problem| Finding::new(Status::Fail, id, problem)).collect()
}

fn fit(id: &str, config: &Config) -> Option<Finding> {
    let cap = config.caps.driver_turns?;
    let steps = config.steps.iter().filter(|step| !step.absent).count() as u32;
    let detail = if steps > cap {
        format!("its {steps} steps cannot fit in `caps.driver_turns` of {cap}, so every run will be capped")
    } else if config.owner == OwnerKind::Model
        && !config.packs.is_empty()
        && cap < steps + TURNS_FOR_AN_INTERVIEW
    {
        format!(
            "`caps.driver_turns` of {cap} leaves {} for questions and approvals, which often take {TURNS_FOR_AN_INTERVIEW} or more; \
             to draw conclusions, cap dollars and time instead, as the suite flow-extended does",
            count((cap - steps) as usize, "turn")
        )
    } else {
        return None;
    };
    Some(Finding::new(Status::Warn, id, detail))
}

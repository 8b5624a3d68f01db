//! Checks each config against the scripted model: its commands load the packs' own files, its hooks' text
//! reaches a request, and its steps fit its caps.

use flow_bench_protocol::job::{
    Caps, Config, Fault, Job, JobReport, ModelSource, OwnerKind, RunReport, Step, Work,
};
use flow_bench_protocol::score::Outcome;
use flow_bench_protocol::text::count;

use super::memo::Reuse;
use super::{Finding, JOB_PREFIX, Status};
use crate::commands::Sitting;
use crate::failure::{Failure, Result, suggest};
use crate::inputs::Inputs;

/// Replies that an interview and its approvals need at the very least. Public sessions took 5 to 24 for
/// the interview alone.
const TURNS_FOR_AN_INTERVIEW: u32 = 12;
const PROBE_CAPS: Caps = Caps {
    driver_turns: None,
    max_turns: None,
    wall_minutes: Some(10.0),
    usd: None,
    requests: Some(500),
    stall_minutes: 2.0,
};

pub async fn check(sitting: &mut Sitting, reuse: Reuse) -> Result<Vec<Finding>> {
    let jobs = sitting.inputs.configs.keys().map(|id| probe(&sitting.inputs, id)).collect();
    let answers = sitting.ask(jobs, reuse).await?;
    let inputs = &sitting.inputs;
    let probes: Vec<_> = inputs.configs.iter().zip(answers.iter().map(|answer| &answer.report)).collect();
    let prompt_size = |report: &JobReport| {
        if let JobReport::Ran(run) = report { run.stages.first_prompt_tokens } else { None }
    };
    let mut findings = Vec::new();
    for ((id, config), report) in &probes {
        match report {
            JobReport::Ran(run) if run.score.outcome == Outcome::Completed => {
                findings.extend(proven(id, config, run));
                findings.extend(silent_hook(inputs, id, run));
            }
            JobReport::Ran(run) => findings.extend(refused(inputs, id, config, run)),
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
                && (other.agent, &other.model, &other.allowed_tools)
                    == (config.agent, &config.model, &config.allowed_tools)
        };
        let bare = probes
            .iter()
            .find(|((_, other), _)| is_its_bare_twin(other))
            .and_then(|(_, report)| prompt_size(report));
        if let Some((with, without)) = prompt_size(report).zip(bare).filter(|_| !config.packs.is_empty()) {
            let added = with as i64 - without as i64;
            findings.push(Finding::new(Status::Note, id, format!("its packs add about {added} tokens to every request (bytes / 4, beside {without} with no pack)")));
        }
        findings.extend(fit(id, config));
        findings.extend(config.packs.iter().flat_map(|name| dangling_references(inputs, id, name)));
    }
    Ok(findings)
}

/// The same first prompt for every config, so that sizes compare; then every command of every repetition.
fn probe(inputs: &Inputs, id: &str) -> Job {
    let mut run = inputs.run(&inputs.plan_run(id, &inputs.tasks[0], 1), false);
    let greeting = || Step { text: "Hello.".into(), ..Step::default() };
    let commands = run.config.steps.iter().filter(|step| step.command.is_some());
    let commands =
        commands.map(|step| Step { command: step.command.clone(), absent: step.absent, ..greeting() });
    let mut steps: Vec<Step> = [greeting()].into_iter().chain(commands).collect();
    // Some hooks misbehave only when a session is resumed.
    let resumes = run.config.owner != OwnerKind::None || run.config.steps.len() > 1;
    steps.extend((steps.len() == 1 && resumes && !run.packs.is_empty()).then(greeting));
    run.config = Config { steps, owner: OwnerKind::None, caps: PROBE_CAPS, ..run.config };
    (run.model_source, run.grading, run.task, run.brief) =
        (ModelSource::TreatmentCheck, None, String::new(), None);
    inputs.job(&format!("{JOB_PREFIX}{id}"), Work::Run(Box::new(run)))
}

fn proven(id: &str, config: &Config, run: &RunReport) -> Vec<Finding> {
    let (pass, note) =
        (|detail| Finding::new(Status::Pass, id, detail), |detail| Finding::new(Status::Note, id, detail));
    let treatment = &run.treatment;
    let mut findings = vec![pass(match config.packs.as_slice() {
        [] => "the CLI has no skill or hook beyond its own".into(),
        packs => format!(
            "{} of {} are on offer, and no others",
            count(treatment.offered.len(), "skill"),
            packs.join(" + ")
        ),
    })];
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
fn silent_hook(inputs: &Inputs, id: &str, run: &RunReport) -> Option<Finding> {
    let wants_hook = inputs.selection.as_ref()?.conditions.get(id)?.hook;
    let detail = "it has `hook: true`, but with this agent no hook's text reaches the model";
    (wants_hook && !run.treatment.hooks.iter().any(|hook| hook.delivered))
        .then(|| Finding::new(Status::Fail, id, detail))
}

fn refused(inputs: &Inputs, id: &str, config: &Config, run: &RunReport) -> Vec<Finding> {
    let skills = || {
        config.packs.iter().flat_map(|name| &inputs.packs[name].pack.skills).map(|skill| skill.name.as_str())
    };
    let with_hint = |problem: &String| {
        let problem = problem
            .split_once(": ")
            .filter(|(turn, _)| turn.starts_with("turn "))
            .map_or(problem.as_str(), |(_, rest)| rest);
        let unknown = problem
            .strip_prefix('/')
            .and_then(|rest| rest.split(' ').next())
            .filter(|name| !skills().any(|skill| skill == *name));
        let hint =
            unknown.filter(|_| !config.packs.is_empty()).map(|name| format!("; {}", suggest(name, skills())));
        Finding::new(Status::Fail, id, format!("{problem}{}", hint.unwrap_or_default()))
    };
    let ended = [run
        .score
        .reason
        .clone()
        .unwrap_or_else(|| "its steps did not finish, even against the scripted model".into())];
    let problems = if run.treatment.problems.is_empty() { &ended[..] } else { &run.treatment.problems };
    problems.iter().map(with_hint).collect()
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

/// Mentions such as `plugin:skill` that will not resolve: the skill is left out, or the prefix is another.
fn dangling_references(inputs: &Inputs, id: &str, name: &str) -> Option<Finding> {
    let resolved = &inputs.packs[name];
    let (pack, plugin) = (&resolved.pack, resolved.pack.plugin.as_deref()?);
    let keeps_prefix = pack.install != flow_bench_protocol::pack::Install::SkillsCli;
    let mut dangling = std::collections::BTreeSet::new();
    for text in pack.skills.iter().filter_map(|skill| resolved.files.text(&skill.file)) {
        let words = text.split(|c: char| !(c.is_alphanumeric() || "-_:".contains(c)));
        for (prefix, skill) in words
            .filter_map(|word| word.trim_end_matches(':').split_once(':'))
            .filter(|(prefix, _)| !prefix.is_empty())
        {
            let is_installed = pack.skills.iter().any(|known| known.name == skill);
            let dangles = if prefix == plugin {
                !is_installed || !keeps_prefix
            } else {
                is_installed && skill.contains('-')
            };
            dangling.extend(dangles.then(|| format!("{prefix}:{skill}")));
        }
    }
    let listed = dangling.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    (!dangling.is_empty()).then(|| {
        Finding::new(
            Status::Warn,
            id,
            format!("the skills of {name} mention {listed}, which will not resolve"),
        )
    })
}

//! The parts that a config may do without, and what its runs show of each.

use std::collections::BTreeSet;
use std::fmt;

use flow_bench_agents::cli::registry;
use flow_bench_base::text::clip;
use flow_bench_protocol::job::pack::{Skill, plain_name};
use flow_bench_protocol::stored::bill::ItemKind;
use flow_bench_protocol::stored::config::{Install, Step};
use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::stages::Stage;
use flow_bench_protocol::stored::usage::Usd;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::changes::Setup;
use crate::suite::packs::{ResolvedPack, listing};

/// What a fork is expected to pay for caching its history again, as a share of its parent's run.
const COLD_CACHE: f64 = 0.3;
/// The work that was done during a part may well be done without it, so the part gets only this share of the credit.
const CREDIT: f64 = 0.5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part {
    /// A skill or a command, together with the steps that call it.
    Skill { pack: String, name: String },
    /// A step that calls no skill of the packs, counted from 1.
    Step { number: u32 },
    /// All of a pack's hooks on one event.
    Hook { pack: String, event: String },
}

/// What the whole config's runs show of a part.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub part: Part,
    /// The runs that used it.
    pub runs: usize,
    /// The part's mean cost in a run.
    pub usd: f64,
    /// The mean share of a task's requirements that began to pass during it.
    pub delivered: f64,
    /// What a fork without it is expected to buy, as a share of what the whole runs cost.
    pub share_to_buy: f64,
}

/// A skill that is kept without a trial.
#[derive(Debug, Serialize, JsonSchema)]
pub struct IdleSkill {
    pub name: String,
    /// A hook gives the model its text, so the hook's trial is its trial.
    pub used_by_a_hook: bool,
    /// Estimated as bytes over four.
    pub listing_tokens: usize,
    /// What its entry in the list of skills costs in a mean run. Null where the runs have no itemised bill.
    pub listing_usd: Option<f64>,
}

/// What one run shows of a part that it used.
struct Use {
    usd: f64,
    delivered: f64,
    /// What the run had cost when it came to the part.
    usd_before: f64,
}

/// The parts that `runs` used, the likeliest saving first.
pub fn candidates(setup: &Setup<'_>, runs: &[&RunRecord]) -> Vec<Candidate> {
    let whole: f64 = runs.iter().map(|run| dollars(run.stages.total.usd)).sum();
    let mut candidates = Vec::new();
    for part in parts(setup) {
        let (mut usd, mut delivered, mut to_buy, mut used) = (0.0, 0.0, 0.0, 0);
        for run in runs {
            let Some(found) = use_of(&part, setup, run) else { continue };
            let total = dollars(run.stages.total.usd);
            to_buy += total.min(total - found.usd_before + COLD_CACHE * total);
            usd += found.usd / runs.len() as f64;
            delivered += found.delivered / runs.len() as f64;
            used += 1;
        }
        if used > 0 {
            let share_to_buy = if whole > 0.0 { to_buy / whole } else { 1.0 };
            candidates.push(Candidate { part, runs: used, usd, delivered, share_to_buy });
        }
    }
    let promise =
        |candidate: &Candidate| candidate.usd * (1.0 - CREDIT * candidate.delivered.clamp(0.0, 1.0));
    candidates.sort_by(|ours, theirs| promise(theirs).total_cmp(&promise(ours)));
    candidates
}

/// The skills that are no candidates, and were not muted already.
pub fn idle_skills(setup: &Setup<'_>, runs: &[&RunRecord], candidates: &[Candidate]) -> Vec<IdleSkill> {
    let config = setup.config;
    let is_described =
        registry::cli(config.agent).profile().always_describes_skills || config.skill_descriptions;
    // Each subagent is given the list too.
    let per_token = |run: &&RunRecord| {
        let list =
            run.stages.items.iter().find(|item| item.kind == ItemKind::SkillList && item.tokens > 0)?;
        Some(list.usd?.dollars() * (1 + run.stages.subagents.len()) as f64 / list.tokens as f64)
    };
    let per_token = runs.iter().map(per_token).sum::<Option<f64>>().filter(|_| !runs.is_empty());
    let mut idle = Vec::new();
    for (resolved, skill) in skills(setup) {
        if candidates.iter().any(|candidate| candidate.part == Part::skill(resolved, skill)) {
            continue;
        }
        let listing_tokens = match (skill.model_invocable, is_described) {
            (false, _) => 0,
            (true, true) => listing(&resolved.files.text(&skill.file).unwrap_or_default()).len().div_ceil(4),
            (true, false) => skill.name.len().div_ceil(4),
        };
        idle.push(IdleSkill {
            name: skill.full_name(),
            used_by_a_hook: resolved.is_used_by_a_hook(&skill.file),
            listing_tokens,
            listing_usd: per_token.map(|sum| sum * listing_tokens as f64 / runs.len() as f64),
        });
    }
    idle
}

/// All that could be tried, whether or not a run will use it.
pub fn parts(setup: &Setup<'_>) -> Vec<Part> {
    let skills = skills(setup).filter(|(resolved, skill)| !resolved.is_used_by_a_hook(&skill.file));
    let mut parts: Vec<Part> = skills.map(|(resolved, skill)| Part::skill(resolved, skill)).collect();
    for (index, step) in setup.config.steps.iter().enumerate() {
        if !step.absent && skill_of(step, setup).is_none() && !gives_the_task(index, setup) {
            parts.push(Part::Step { number: index as u32 + 1 });
        }
    }
    if registry::cli(setup.config.agent).profile().runs_hooks {
        for ResolvedPack { pack, .. } in &setup.packs {
            let hook = |event: &String| Part::Hook { pack: pack.name.clone(), event: event.clone() };
            parts.extend(pack.hooks.keys().map(hook));
        }
    }
    parts
}

/// The skill that a step's command calls.
pub fn skill_of(step: &Step, setup: &Setup<'_>) -> Option<Part> {
    let command = step.command.as_deref()?;
    setup.packs.iter().find_map(|resolved| Some(Part::skill(resolved, resolved.pack.skill(command)?)))
}

/// Such a step is never left out. If no step names the task, the first one stands for it.
pub fn gives_the_task(index: usize, setup: &Setup<'_>) -> bool {
    let names_it = |step: &Step| step.text.contains("{task}") || step.text.contains("{brief}");
    let steps = &setup.config.steps;
    names_it(&steps[index]) || (index == 0 && !steps.iter().any(names_it))
}

fn skills<'a>(setup: &'a Setup<'_>) -> impl Iterator<Item = (&'a ResolvedPack, &'a Skill)> {
    let packs = setup.packs.iter().copied().filter(|resolved| resolved.pack.install != Install::Command);
    let skills = packs.flat_map(|resolved| resolved.pack.skills.iter().map(move |skill| (resolved, skill)));
    skills.filter(|(resolved, skill)| !resolved.pack.muted.contains_key(&skill.file))
}

fn use_of(part: &Part, setup: &Setup<'_>, run: &RunRecord) -> Option<Use> {
    let stages = &run.stages;
    let items = |kind: ItemKind, name: Option<&str>| -> f64 {
        let items = stages.items.iter().filter(|item| item.kind == kind);
        items.filter(|item| name.is_none_or(|name| item.name == name)).map(|item| dollars(item.usd)).sum()
    };
    match part {
        Part::Skill { name, .. } => {
            let name = plain_name(name);
            let loads = |skills: &[String]| skills.iter().any(|skill| skill == name);
            // A skill whose files were only read is not in use: muting it would change nothing.
            let is_typed = |step: &Step| skill_of(step, setup).as_ref() == Some(part);
            let own = stages.stages.iter().filter(|stage| is_stage_of(name, &stage.name));
            if !(loads(&stages.skills)
                || (setup.config.steps.iter().any(is_typed) && own.clone().count() > 0))
            {
                return None;
            }
            let begins = |stage: &Stage| is_stage_of(name, &stage.name) || loads(&stage.activity.skills);
            let first = stages.stages.iter().position(begins).unwrap_or(0);
            let own: f64 = own.map(|stage| dollars(stages.without_start_up(stage).usd)).sum();
            Some(Use {
                // A skill's stage and its text overlap, so their sum would count some tokens twice.
                usd: own.max(items(ItemKind::Skill, Some(name))),
                delivered: delivered_by(name, run),
                usd_before: stages.stages[..first].iter().map(|stage| dollars(stage.usage.usd)).sum(),
            })
        }
        Part::Step { number } => {
            let cost = |includes: &dyn Fn(u32) -> bool| -> f64 {
                stages
                    .turns
                    .iter()
                    .filter(|turn| includes(turn.step))
                    .map(|turn| dollars(turn.usage.usd))
                    .sum()
            };
            stages.turns.iter().find(|turn| turn.step == *number)?;
            let command = setup.config.steps[*number as usize - 1].command.as_deref();
            Some(Use {
                usd: cost(&|step| step == *number),
                delivered: command.map_or(0.0, |command| delivered_by(plain_name(command), run)),
                usd_before: cost(&|step| step < *number),
            })
        }
        // The bill has one item for all hooks, and one for each skill whose text they bring.
        Part::Hook { .. } => {
            let hooks: usize = setup.packs.iter().map(|resolved| resolved.pack.hooks.len()).sum();
            let brought = skills(setup).filter(|(resolved, skill)| resolved.is_used_by_a_hook(&skill.file));
            let brought: f64 = brought.map(|(_, skill)| items(ItemKind::Skill, Some(&skill.name))).sum();
            Some(Use {
                usd: (items(ItemKind::Hook, None) + brought) / hooks as f64,
                delivered: 0.0,
                usd_before: 0.0,
            })
        }
    }
}

/// A skill's reviews are a stage of their own, such as `build/review`.
fn is_stage_of(skill: &str, stage: &str) -> bool {
    stage.split('/').next() == Some(skill)
}

fn delivered_by(skill: &str, run: &RunRecord) -> f64 {
    let Some(total) = run.score.grade.hidden.map(|tally| tally.total).filter(|total| *total > 0) else {
        return 0.0;
    };
    let mut before = run.score.passed_untouched.unwrap_or(0);
    let mut gained = 0.0;
    for result in &run.score.progress {
        let Some(passed) = result.passed else { continue };
        if is_stage_of(skill, &result.stage) {
            gained += f64::from(passed) - f64::from(before);
        }
        before = passed;
    }
    gained / f64::from(total)
}

/// `trim` refuses runs without a price, so nothing unknown is taken for zero here.
fn dollars(usd: Option<Usd>) -> f64 {
    usd.unwrap_or_default().dollars()
}

impl Part {
    fn skill(resolved: &ResolvedPack, skill: &Skill) -> Self {
        Self::Skill { pack: resolved.pack.name.clone(), name: skill.full_name() }
    }

    /// For the names of configs.
    pub fn slug(&self) -> String {
        let name = match self {
            Self::Skill { name, .. } => name.clone(),
            Self::Step { number } => format!("step-{number}"),
            Self::Hook { event, .. } => format!("{event}-hook"),
        };
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
    }
}

/// The names that the entry of `pack` has for its skills among `parts`, and for its hooks.
pub fn of_pack(parts: &BTreeSet<Part>, wanted: &str) -> [Vec<String>; 2] {
    let (mut skills, mut events) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Skill { pack, name } if pack == wanted => skills.push(name.clone()),
            Part::Hook { pack, event } if pack == wanted => events.push(event.clone()),
            _ => {}
        }
    }
    [skills, events]
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skill { name, .. } => write!(out, "{name}"),
            Self::Step { number } => write!(out, "step {number}"),
            // A pack may give an event any name.
            Self::Hook { event, .. } => {
                write!(out, "{} hook", clip(&event.replace(|c: char| !c.is_alphanumeric(), "-"), 40))
            }
        }
    }
}

pub fn list(parts: &BTreeSet<Part>) -> String {
    parts.iter().map(Part::to_string).collect::<Vec<_>>().join(", ")
}

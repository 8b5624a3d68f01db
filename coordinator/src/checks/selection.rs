//! Holds a selection suite against its pack's files, which needs no sandbox.

use flow_bench_agents::cli::registry;
use flow_bench_base::front_matter::split_front_matter;
use flow_bench_base::text::count;
use flow_bench_protocol::job::pack::{Pack, Skill};
use flow_bench_protocol::stored::selection::{Detection, Expectation, Selection};

use super::finding::{Finding, Status};
use crate::failure::suggest;
use crate::plan::Plan;
use crate::suite::SelectionSuite;
use crate::suite::packs::ResolvedPack;
use crate::suite::settings::document::Document;

pub fn check(plan: &Plan) -> Vec<Finding> {
    let (Some(suite), Some(chosen)) = (&plan.suite.selection, &plan.selection) else { return Vec::new() };
    let mut findings = Vec::new();
    for pack in plan.packs.values() {
        for (id, task) in &chosen.tasks {
            findings.extend(unloadable(suite, id, task, &pack.pack));
            findings.extend(leak(suite, id, &pack.pack.skills));
        }
    }
    if findings.iter().all(|finding| finding.status != Status::Fail) {
        let detail =
            format!("the model can load every skill expected in {}", count(chosen.tasks.len(), "task"));
        findings.push(Finding::new(Status::Pass, "tasks", detail));
    }
    for (id, config) in plan.configs.iter().filter(|(id, _)| chosen.conditions[*id].hook) {
        if config.packs.iter().all(|name| plan.packs[name].pack.hooks.is_empty()) {
            findings.push(Finding::new(Status::Fail, id, "it has `hook: true`, and the pack has no hook"));
        }
    }
    for pack in plan.packs.values() {
        findings.extend(fingerprints(suite, chosen, pack));
        findings.extend(undetectable(plan, chosen, pack));
    }
    findings
}

fn unloadable(suite: &SelectionSuite, id: &str, task: &Expectation, pack: &Pack) -> Vec<Finding> {
    let skills = &pack.skills;
    // A skill that cannot load never misfires either.
    let needed = match &task.trigger {
        Some(trigger) => ("skill", &vec![trigger.skill.clone()], Status::Fail),
        None => ("expected_skills", &task.expected_skills, Status::Fail),
    };
    let lists = [needed, ("allowed_skills", &task.allowed_skills, Status::Warn)];
    let mut findings = Vec::new();
    for (key, names, status) in lists {
        for name in names {
            let problem = match skills.iter().find(|skill| skill.name == *name) {
                Some(skill) if skill.model_invocable => continue,
                Some(_) => format!("the model cannot invoke `{name}`, which has `disable-model-invocation`"),
                None => {
                    let known = skills.iter().map(|skill| skill.name.as_str());
                    format!("the pack `{}` has no skill `{name}`; {}", pack.name, suggest(name, known))
                }
            };
            findings.push(Finding::new(
                status,
                id,
                suite.tasks_file.problem_at(&["tasks", id, key], &problem).message,
            ));
        }
    }
    findings
}

/// A hint that names a skill measures obedience, and not selection.
fn leak(suite: &SelectionSuite, id: &str, skills: &[Skill]) -> Option<Finding> {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
    };
    let hint = words(suite.hints.get(id)?);
    let named = skills.iter().find(|skill| hint.contains(&words(&skill.name)))?;
    Some(Finding::new(Status::Warn, id, format!("its hint names the skill {}", named.name)))
}

/// Each phrase that has rotted or collides. It is only worth a note unless runs are detected by it.
fn fingerprints(suite: &SelectionSuite, chosen: &Selection, pack: &ResolvedPack) -> Vec<Finding> {
    let status = if chosen.detection == Detection::Fingerprints { Status::Warn } else { Status::Note };
    let mut findings = Vec::new();
    for (name, phrases) in &suite.fingerprints {
        for phrase in phrases {
            let mut say = |what: String| {
                findings.push(Finding::new(status, name, format!("the fingerprint \"{phrase}\" {what}")));
            };
            if let Some(why) = rot(pack, name, phrase) {
                say(format!("has rotted: {why}"));
            }
            let holds = |skill: &&Skill| {
                let text = pack.files.text(&skill.file).unwrap_or_default();
                // Front matter is listed to the model whether or not the skill loads.
                if skill.name == *name { split_front_matter(&text).0 } else { &text }.contains(phrase)
            };
            for other in pack.pack.skills.iter().filter(holds) {
                let place = if other.name == *name { "its description" } else { &other.name };
                say(format!("collides: it is also in {place}"));
            }
        }
    }
    findings
}

/// Why a phrase cannot show that its skill was loaded.
fn rot(pack: &ResolvedPack, name: &str, phrase: &str) -> Option<&'static str> {
    match pack
        .pack
        .skills
        .iter()
        .find(|skill| skill.name == name)
        .and_then(|skill| pack.files.text(&skill.file))
    {
        None => Some("the pack has no such skill"),
        Some(text) if !text.contains(phrase) => Some("it is not in the skill"),
        Some(_) if phrase.contains(['"', '\\', '\n', '\t']) => Some("a CLI's output escapes part of it"),
        Some(_) => None,
    }
}

/// Without a sound phrase, every run would seem to miss the skill.
fn undetectable(plan: &Plan, chosen: &Selection, pack: &ResolvedPack) -> Vec<Finding> {
    let needs_phrases = chosen.detection == Detection::Fingerprints
        && plan.configs.values().any(|config| registry::cli(config.agent).profile().skill_calls.is_none());
    if !needs_phrases {
        return Vec::new();
    }
    let expected: std::collections::BTreeSet<_> =
        chosen.tasks.values().flat_map(|task| &task.expected_skills).collect();
    let has_none = |name: &&String| {
        chosen.fingerprints.get(*name).into_iter().flatten().all(|phrase| rot(pack, name, phrase).is_some())
    };
    let detail = "it is expected, and no fingerprint can detect it; add a phrase from its body";
    expected.into_iter().filter(has_none).map(|name| Finding::new(Status::Fail, name, detail)).collect()
}

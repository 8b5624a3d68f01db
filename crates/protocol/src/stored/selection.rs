//! Skill selection: what a task expects, and how the skills that a run loaded are graded.
//!
//! Field names and arithmetic are superpowers-bench's, so that results of the two tools compare.

use flow_bench_base::digest::Digest;
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::FORMAT_VERSION;
use crate::stored::config::AgentKind;

pub const GRADE_FILE: &str = "grade.json";
/// The loads of the request that showed a trigger's answer, and was therefore never sent.
pub const UNSENT_LOADS_FILE: &str = "unsent-loads.jsonl";
/// This skill only tells the agent to use the other skills, so loading it is no choice.
pub const META_SKILL: &str = "using-superpowers";

/// What a selection batch locks beyond what every batch does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// The runs were made by superpowers-bench. It records no pack, repo, caps, cost or crash, so the rest
    /// of the lock says nothing but each config's agent and model.
    pub imported: bool,
    pub detection: Detection,
    /// Phrases by skill. Empty unless this batch's own runs are detected by them.
    pub fingerprints: IndexMap<String, Vec<String>>,
    pub conditions: IndexMap<String, Condition>,
    pub tasks: IndexMap<String, Expectation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Detection {
    /// A skill's body was in a request to the model.
    #[default]
    Evidence,
    /// As superpowers-bench: the output shows a call of the skill tool or, from a CLI that shows none, a known phrase.
    Fingerprints,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    /// The task's hint follows its prompt.
    pub triggered: bool,
    /// The pack's hooks are installed with its skills.
    pub hook: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Expectation {
    pub expected_skills: Vec<String>,
    /// Neither required nor held against a run.
    pub allowed_skills: Vec<String>,
    pub trigger_hint: Option<Digest>,
    /// Only in a task that asks whether one skill fires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
}

/// The one skill that a task is about. Other skills are neither required nor held against a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trigger {
    pub skill: String,
    /// The skill has not fired if the model gives this many responses without asking for it.
    pub within: u32,
}

/// What a selection run adds to its line of `results.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SelectionRecord {
    /// The same as `config`.
    pub condition: String,
    /// The same as `rep`.
    pub run: u32,
    pub model: String,
    pub agent: AgentKind,
    pub usage: Effort,
    /// Null for a run that was not scored, or in which the model never answered: neither chose anything.
    pub grade: Option<SkillGrade>,
    /// With the meta skill, which the grade leaves out.
    pub detected_skills: Vec<String>,
    /// How the CLI's output begins.
    pub agent_output_truncated: String,
}

/// Null where an imported run does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effort {
    pub wall_clock_seconds: Option<f64>,
    pub auto_responses: Option<u32>,
}

/// `grade.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillGrade {
    pub expected: Vec<String>,
    pub detected: Vec<String>,
    pub correct: Vec<String>,
    pub missing: Vec<String>,
    /// Detected, and neither expected nor allowed.
    pub extra: Vec<String>,
    /// 1 when nothing counts as loaded.
    pub precision: f64,
    /// 1 when nothing is expected.
    pub recall: f64,
    pub f1: f64,
    pub pass: bool,
    /// What shows each skill to have been loaded, the meta skill too. Empty in an imported run.
    pub evidence: IndexMap<String, String>,
    pub version: u32,
    pub rehearsal: bool,
}

impl Expectation {
    /// The grade has no evidence yet, and is not marked as a rehearsal's.
    pub fn grade<'a>(&self, loaded: impl IntoIterator<Item = &'a String>) -> SkillGrade {
        let detected: IndexSet<String> =
            loaded.into_iter().filter(|skill| *skill != META_SKILL).cloned().collect();
        let expected = self.expected_skills.clone();
        let (correct, missing): (Vec<_>, Vec<_>) =
            expected.iter().cloned().partition(|skill| detected.contains(skill));
        let counts = |skill: &String| match &self.trigger {
            Some(trigger) => trigger.skill == *skill,
            None => !self.allowed_skills.contains(skill),
        };
        let is_extra = |skill: &&String| !expected.contains(skill) && counts(skill);
        let extra: Vec<String> = detected.iter().filter(is_extra).cloned().collect();
        let share_correct = |of: usize| if of == 0 { 1.0 } else { correct.len() as f64 / of as f64 };
        let (precision, recall) = (share_correct(correct.len() + extra.len()), share_correct(expected.len()));
        SkillGrade {
            precision,
            recall,
            f1: if precision + recall > 0.0 { 2.0 * precision * recall / (precision + recall) } else { 0.0 },
            pass: missing.is_empty() && extra.is_empty(),
            expected,
            detected: detected.into_iter().collect(),
            correct,
            missing,
            extra,
            evidence: IndexMap::new(),
            version: FORMAT_VERSION,
            rehearsal: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grade(expected: &str, allowed: &str, loaded: &str) -> SkillGrade {
        let names = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        Expectation { expected_skills: names(expected), allowed_skills: names(allowed), ..Default::default() }
            .grade(&names(loaded))
    }

    #[test]
    fn figures_follow_the_definitions_at_every_edge() {
        for (expected, allowed, loaded, figures) in [
            ("", "", "", (1.0, 1.0, 1.0, true)),
            ("", "", "a", (0.0, 1.0, 0.0, false)),
            ("a", "", "", (1.0, 0.0, 0.0, false)),
            ("a", "", "b", (0.0, 0.0, 0.0, false)),
            ("a b", "", "b c", (0.5, 0.5, 0.5, false)),
            ("a", "", "a b c d", (0.25, 1.0, 0.4, false)),
            ("a", "", "using-superpowers a a", (1.0, 1.0, 1.0, true)),
            ("a", "b", "b a", (1.0, 1.0, 1.0, true)),
            ("a", "b", "b", (1.0, 0.0, 0.0, false)),
        ] {
            let grade = grade(expected, allowed, loaded);
            assert_eq!(
                (grade.precision, grade.recall, grade.f1, grade.pass),
                figures,
                "{expected} / {loaded}"
            );
        }
    }

    #[test]
    fn lists_keep_the_order_of_the_task_and_of_the_loads() {
        let grade = grade("a b c", "x", "z c x y a");
        assert_eq!([grade.correct, grade.missing, grade.extra].map(|list| list.join("")), ["ac", "b", "zy"]);
        assert_eq!(grade.detected.join(""), "zcxya");
    }
}

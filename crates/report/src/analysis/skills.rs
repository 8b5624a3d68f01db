//! Skill selection, counted by load instead of by run.

use flow_bench_protocol::stored::selection::SkillGrade;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::dataset::Run;

/// Counts over all graded runs. Unlike a run's grade, a share of nothing is unknown and not 1.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Pooled {
    /// Expected and loaded.
    pub correct: usize,
    /// Expected and not loaded.
    pub missing: usize,
    /// Loaded, and neither expected nor allowed.
    pub extra: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
}

#[derive(Default)]
pub struct SkillFigures {
    pub pooled: Pooled,
    /// Each skill that was expected or was an extra, in order of first occurrence.
    pub by_skill: IndexMap<String, Pooled>,
}

impl Pooled {
    fn of([correct, missing, extra]: [usize; 3]) -> Self {
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        Self {
            correct,
            missing,
            extra,
            precision: share(correct, correct + extra),
            recall: share(correct, correct + missing),
            f1: share(2 * correct, 2 * correct + missing + extra),
        }
    }
}

impl SkillFigures {
    pub fn of(runs: &[&Run]) -> Self {
        let mut all = [0; 3];
        let mut each = IndexMap::<&String, [usize; 3]>::new();
        for SkillGrade { correct, missing, extra, .. } in
            runs.iter().filter_map(|run| run.record.skill_grade())
        {
            for (kind, skills) in [correct, missing, extra].into_iter().enumerate() {
                all[kind] += skills.len();
                for skill in skills {
                    each.entry(skill).or_default()[kind] += 1;
                }
            }
        }
        let by_skill = each.into_iter().map(|(skill, counts)| (skill.clone(), Pooled::of(counts))).collect();
        Self { pooled: Pooled::of(all), by_skill }
    }
}

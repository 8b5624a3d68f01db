//! Made-up selection batches.

use flow_bench_protocol::stored::record::RunRecord;
use flow_bench_protocol::stored::selection::{Condition, Effort, Expectation, SelectionRecord};

use super::{Fixture, MODEL};

impl Fixture {
    /// A run whose skills are given as words. A condition named `…-triggered` has hints.
    pub fn pick(&mut self, condition: &str, task: &str, expected: &str, loaded: &str) -> &mut RunRecord {
        let names = |text: &str| {
            text.split(' ').filter(|name| !name.is_empty()).map(String::from).collect::<Vec<_>>()
        };
        let expectation = Expectation { expected_skills: names(expected), ..Expectation::default() };
        let mut grade = expectation.grade(&names(loaded));
        grade.evidence =
            grade.detected.iter().map(|skill| (skill.clone(), format!("Skill({skill})"))).collect();
        self.batch.baseline = None;
        let selection = self.batch.lock.selection.get_or_insert_default();
        let triggered = condition.ends_with("-triggered");
        selection.conditions.insert(condition.into(), Condition { triggered, hook: false });
        selection.tasks.insert(task.into(), expectation);
        let record = self.staged_run(condition, task, 0, &[("direct", 0.25)]);
        record.score.grade = Default::default();
        record.selection = Some(SelectionRecord {
            condition: condition.into(),
            run: record.rep,
            model: MODEL.into(),
            agent: Default::default(),
            usage: Effort { wall_clock_seconds: Some(25.0), auto_responses: Some(0) },
            grade: Some(grade),
            detected_skills: names(loaded),
            agent_output_truncated: String::new(),
        });
        record
    }
}

/// Eight conditions on 20 tasks. `stray` is the skill that some runs load for nothing.
pub fn eight_conditions(stray: &str) -> Fixture {
    let mut fixture = Fixture::new();
    for (place, agent) in
        ["alpha", "alpha-next-model", "beta", "gamma-on-another-model"].into_iter().enumerate()
    {
        for (hint, suffix) in ["", "-triggered"].into_iter().enumerate() {
            for task in 0..20 {
                let expected = ["sketch", "sketch plan", "diagnose", ""][task % 4];
                let draw = (task * (place + 2)) % (5 + 4 * hint);
                let loaded = ["", stray, "sketch"].get(draw).copied().unwrap_or(expected);
                fixture.pick(&format!("{agent}{suffix}"), &format!("task_{task}"), expected, loaded);
            }
        }
    }
    fixture
}

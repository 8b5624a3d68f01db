//! The skills that the scripted model loads in a rehearsal. The condition has no say, so none can come out ahead.

use flow_bench_protocol::job::ModelSource;
use flow_bench_protocol::job::pack::Skill;
use flow_bench_protocol::stored::selection::{Expectation, META_SKILL};

/// Successive draws are right, one short, right with an allowed skill after a question, one over, and right.
pub fn scripted<'a>(
    draw: usize,
    task: &Expectation,
    on_offer: impl Iterator<Item = &'a Skill>,
) -> ModelSource {
    let is_unwanted = |name: &String| {
        name != META_SKILL && !task.expected_skills.contains(name) && !task.allowed_skills.contains(name)
    };
    let invocable = on_offer.filter(|skill| skill.model_invocable && skill.folder().is_some());
    let (mut skills, mut asks_first) = (task.expected_skills.clone(), false);
    match draw % 5 {
        1 => drop(skills.pop()),
        2 => {
            skills.extend(task.allowed_skills.first().cloned());
            asks_first = true;
        }
        3 if let Some(trigger) = &task.trigger => skills = vec![trigger.skill.clone()],
        3 => skills.extend(invocable.map(|skill| skill.name.clone()).find(is_unwanted)),
        _ => {}
    }
    ModelSource::Picks { skills, asks_first }
}

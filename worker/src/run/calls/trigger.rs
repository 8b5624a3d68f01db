//! When a run has shown whether a skill fires.

use flow_bench_protocol::stored::ledger::{LedgerLine, Thread};
use flow_bench_protocol::stored::selection::Trigger;

/// `earlier` are the agent's requests so far, and `next` is the one that it now makes.
pub fn is_decided(trigger: &Trigger, earlier: &[LedgerLine], next: &LedgerLine) -> bool {
    let is_an_answer =
        |line: &&LedgerLine| line.thread == Thread::Main && line.complete && line.status == Some(200);
    let answers = earlier.iter().filter(is_an_answer).count();
    let has_fired =
        earlier.iter().chain([next]).flat_map(|line| &line.loads).any(|load| load.name == trigger.skill);
    (has_fired && answers > 0) || (next.thread == Thread::Main && answers >= trigger.within as usize)
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::ledger::{LoadRoute, SkillLoad};

    use super::*;

    fn request(thread: Thread, status: u16, loads: &[&str]) -> LedgerLine {
        let load = |name: &&str| SkillLoad {
            name: name.to_string(),
            pack: None,
            via: LoadRoute::SkillTool,
            evidence: String::new(),
        };
        let loads = loads.iter().map(load).collect();
        LedgerLine { thread, status: Some(status), complete: true, loads, ..LedgerLine::default() }
    }

    #[test]
    fn only_its_own_skill_or_the_last_answer_decides() {
        let trigger = Trigger { skill: "trip".into(), within: 2 };
        let main = |loads| request(Thread::Main, 200, loads);
        for (earlier, next, is_known) in [
            (vec![main(&[])], main(&["trip"]), true),
            (vec![main(&[])], request(Thread::Subagent("a".into()), 200, &["trip"]), true),
            (vec![main(&[])], main(&["other"]), false),
            (vec![main(&[]), main(&[])], main(&[]), true),
            (
                vec![main(&[]), request(Thread::Main, 529, &[]), request(Thread::Side, 200, &[])],
                main(&[]),
                false,
            ),
        ] {
            assert_eq!(is_decided(&trigger, &earlier, &next), is_known, "{earlier:?}, {next:?}");
        }
    }
}

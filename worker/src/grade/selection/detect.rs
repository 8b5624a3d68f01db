//! Which skills a run loaded, in order, each with what shows it.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_protocol::stored::ledger::{LedgerLine, LoadRoute, SkillLoad, Thread};
use indexmap::IndexMap;

pub type Detected = IndexMap<String, String>;

/// `unsent` are the loads of the request at which the run was ended.
pub fn by_evidence(ledger: &[LedgerLine], unsent: &[SkillLoad]) -> Detected {
    let sent = ledger.iter().map(|line| {
        let thread = if matches!(line.thread, Thread::Subagent(_)) { ", in a subagent" } else { "" };
        (format!("request {}{thread}", line.seq), line.loads.as_slice())
    });
    let mut detected = Detected::new();
    for (request, loads) in sent.chain([("the request that ended the run".into(), unsent)]) {
        for load in loads {
            let route = match load.via {
                LoadRoute::SkillTool => "the skill tool",
                LoadRoute::FileRead => "a file read",
                LoadRoute::Injection => "injection",
            };
            detected
                .entry(load.name.clone())
                .or_insert_with(|| format!("{request}, by {route}: {}", load.evidence));
        }
    }
    detected
}

/// superpowers-bench's rule for a CLI whose output shows them: every call of the skill tool, whatever came of it.
pub fn by_skill_calls(names: Vec<String>) -> Detected {
    let mut detected = Detected::new();
    for name in names {
        // That tool installs skills without their plugin's prefix.
        detected.entry(plain_name(&name).into()).or_insert_with(|| format!("the call Skill({name})"));
    }
    detected
}

/// That tool's rule for the other CLIs: any one phrase, anywhere in the output as it was printed.
pub fn by_phrases(output: &str, fingerprints: &IndexMap<String, Vec<String>>) -> Detected {
    let found = |(skill, phrases): (&String, &Vec<String>)| {
        let phrase = phrases.iter().find(|phrase| output.contains(*phrase))?;
        Some((skill.clone(), format!("the phrase \"{phrase}\" in the output")))
    };
    fingerprints.iter().filter_map(found).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases_match_in_their_own_letter_case_and_in_the_order_of_their_file() {
        let fingerprints = [("a", "Alpha rule"), ("b", "Beta rule"), ("c", "Gamma rule")]
            .map(|(skill, phrase)| (skill.to_owned(), vec!["absent".to_owned(), phrase.to_owned()]));
        let detected = by_phrases(r#"{"out":"Gamma rule, beta rule, Alpha rule"}"#, &fingerprints.into());
        assert_eq!(detected.keys().collect::<Vec<_>>(), ["a", "c"]);
    }
}

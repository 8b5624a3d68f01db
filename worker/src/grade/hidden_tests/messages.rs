//! Why each check did not pass. It quotes the hidden tests, so only a suite that asks for it gets it.

use std::collections::{HashMap, HashSet};

use flow_bench_protocol::stored::score::{Check, CheckStatus, HiddenTest};

use super::locate::locate;
use flow_bench_source::junit::{Case, CaseResult};

/// Of one check.
const MOST_TESTS_QUOTED: usize = 3;
/// Every run's checks are in one line of `results.jsonl`.
const MOST_BYTES: usize = 32 << 10;

pub fn explain<'a>(checks: impl Iterator<Item = &'a mut Check>, tests: &[HiddenTest], cases: &[Case]) {
    let found: HashMap<&String, Option<&Case>> =
        tests.iter().map(|test| &test.name).zip(locate(tests, cases)).collect();
    // A file that does not load is reported as one failed case, under a name that no test has.
    let known: HashSet<_> = tests.iter().map(|test| &test.identity).collect();
    let unloaded =
        cases.iter().find(|case| case.result == CaseResult::Failed && !known.contains(&case.identity));
    let mut room = MOST_BYTES;
    for check in checks.filter(|check| check.status != CheckStatus::Passed) {
        let failed = check.tests.iter().filter_map(|test| Some((test, (*found.get(test)?)?)));
        let failed = failed.filter(|(_, case)| case.result == CaseResult::Failed && !case.message.is_empty());
        let quote = |(test, case): (&String, &Case)| match check.tests.len() {
            1 => case.message.clone(),
            _ => format!("{test}: {}", case.message),
        };
        let quoted: Vec<String> = failed.take(MOST_TESTS_QUOTED).map(quote).collect();
        let mut message = match (check.status, unloaded) {
            _ if !quoted.is_empty() => quoted.join("\n"),
            (CheckStatus::TimedOut, _) => "The hidden tests ran out of time.".into(),
            (CheckStatus::CouldNotLoad, Some(file)) => {
                format!("{} did not load: {}", file.name, file.message)
            }
            _ => "The test runner gave no message; hidden.log has its output.".into(),
        };
        if message.len() > room {
            message = "See hidden.log.".into();
        }
        room = room.saturating_sub(message.len());
        check.message = Some(message);
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::job::grading::Oracle;
    use flow_bench_protocol::stored::score::Reference;

    use super::super::checks::{Listed, judge, list, tests_of};
    use super::*;
    use flow_bench_source::junit::Report;

    #[test]
    fn each_check_that_did_not_pass_says_why() {
        let reference =
            "<testcase name='R1 a'/><testcase name='R1 b'/><testcase name='R2 c'/><testcase name='R3 d'/>";
        let run = "<testcase name='R1 a'/><testcase name='R1 b'><failure message='3 is not 4'/></testcase>
            <testcase name='R2 c'/><testcase name='late.js'><failure message='no export half'/></testcase>";
        let [reference, run] = [reference, run].map(|xml| Report::parse(xml.as_bytes()).cases);
        let tests = tests_of(&reference);
        let Listed { checks, .. } = list(&reference, &[], true);
        let reference = Reference { tests, ..Reference::default() };
        let oracle = Oracle {
            requirements: checks.requirements,
            probes: Vec::new(),
            reference,
            source_lines: None,
            working: None,
        };
        let statuses =
            [CheckStatus::Passed, CheckStatus::Failed, CheckStatus::Passed, CheckStatus::CouldNotLoad];
        let mut judged = judge(&oracle, &statuses).requirements;
        explain(judged.iter_mut(), &oracle.reference.tests, &run);
        let messages: Vec<_> = judged.iter().map(|check| check.message.as_deref()).collect();
        assert_eq!(messages, [Some("R1 b: 3 is not 4"), None, Some("late.js did not load: no export half")]);
    }
}

//! From test results to requirements and bug probes.

use std::collections::{BTreeMap, HashMap};

use flow_bench_protocol::job::grading::Oracle;
use flow_bench_protocol::stored::score::{Check, CheckStatus, HiddenTest};

use super::names::{plain_name, unique_names};
use super::roles::{Role, role};
use flow_bench_source::junit::{Case, CaseResult};

#[derive(Debug, Default)]
pub struct Checks {
    pub requirements: Vec<Check>,
    pub probes: Vec<Check>,
    pub bugs: u32,
}

/// What several runs of the reference make of the hidden tests.
pub struct Listed {
    pub checks: Checks,
    pub tests: Vec<HiddenTest>,
    pub unstable: Vec<String>,
}

pub fn tests_of(cases: &[Case]) -> Vec<HiddenTest> {
    let named = cases.iter().zip(unique_names(cases));
    named.map(|(case, name)| HiddenTest::new(name, case.identity.clone())).collect()
}

/// `later` has the results of [`tests_of`] `first` in each later run. A test that they differ on is left out.
pub fn list(first: &[Case], later: &[Vec<Option<CaseResult>>], names_have_roles: bool) -> Listed {
    let mut numbered: BTreeMap<u32, Check> = BTreeMap::new();
    let mut checks = Checks::default();
    let mut unstable = Vec::new();
    let mut kept = Vec::new();
    for (index, (case, test)) in first.iter().zip(tests_of(first)).enumerate() {
        let name = test.name.clone();
        let again = || later.iter().map(|results| results[index]);
        if again().any(|result| result.is_some()) {
            kept.push(test);
        }
        if case.result == CaseResult::Skipped && again().flatten().all(|result| result == CaseResult::Skipped)
        {
            continue;
        }
        if again().any(|result| result != Some(case.result)) {
            unstable.push(name);
            continue;
        }
        let status =
            if case.result == CaseResult::Passed { CheckStatus::Passed } else { CheckStatus::Failed };
        let alone = Check { id: name.clone(), status, told: None, tests: vec![name.clone()], message: None };
        match if names_have_roles { role(&plain_name(case)) } else { None } {
            Some(Role::Requirement(number)) => {
                let empty = Check { id: format!("R{number}"), tests: Vec::new(), ..alone };
                let check = numbered.entry(number).or_insert(empty);
                check.status = check.status.max(status);
                check.tests.push(name);
            }
            Some(Role::Probe) => checks.probes.push(alone),
            None => checks.requirements.push(alone),
        }
    }
    checks.requirements.splice(0..0, numbered.into_values());
    checks.bugs = checks.probes.iter().filter(|probe| probe.status == CheckStatus::Failed).count() as u32;
    Listed { checks, tests: kept, unstable }
}

/// `statuses` are those of the reference's tests.
pub fn judge(oracle: &Oracle, statuses: &[CheckStatus]) -> Checks {
    let by_name: HashMap<&String, &CheckStatus> =
        oracle.reference.tests.iter().map(|test| &test.name).zip(statuses).collect();
    let status_of = |test: &String| by_name.get(test).map_or(CheckStatus::CouldNotLoad, |status| **status);
    let judged = |check: &Check| {
        let status = check.tests.iter().map(status_of).filter(|status| *status != CheckStatus::Passed).min();
        Check { status: status.unwrap_or(CheckStatus::Passed), message: None, ..check.clone() }
    };
    let probes: Vec<Check> = oracle.probes.iter().map(judged).collect();
    let bugs = probes.iter().zip(&oracle.probes).filter(|(now, untouched)| is_bug(now, untouched)).count();
    Checks { requirements: oracle.requirements.iter().map(judged).collect(), probes, bugs: bugs as u32 }
}

/// A probe that did not run is a bug only if it ran on the untouched upstream.
fn is_bug(probe: &Check, untouched: &Check) -> bool {
    match probe.status {
        CheckStatus::Passed => false,
        CheckStatus::Failed => true,
        CheckStatus::CouldNotLoad | CheckStatus::TimedOut => untouched.status == CheckStatus::Passed,
    }
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::score::CheckStatus::*;
    use flow_bench_protocol::stored::score::Reference;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::locate;
    use super::*;
    use flow_bench_source::junit::Report;

    fn listed(first: &str, second: &str, roles: bool) -> Listed {
        let [first, second] = [first, second].map(|xml| Report::parse(xml.as_bytes()).cases);
        let later = [&first, &second, &first].map(|cases| locate::results(&tests_of(&first), cases));
        list(&first, &later, roles)
    }

    fn statuses(checks: &[Check]) -> Vec<(&str, CheckStatus)> {
        checks.iter().map(|check| (check.id.as_str(), check.status)).collect()
    }

    #[test]
    fn tests_group_into_requirements_and_probes_whatever_the_runner() {
        let xml = "<testcase name='R10 last'/> <testcase name='pay > R2: a'/>
            <testcase name='test_r2_b'><failure/></testcase>
            <testsuite name='R1 group'><testcase name='inner'/></testsuite>
            <testcase name='rounds down'/> <testcase name='later'><skipped/></testcase>
            <testcase name='probe aging'><error/></testcase>";
        let checks = listed(xml, xml, true).checks;
        assert_eq!(
            statuses(&checks.requirements),
            [("R1", Passed), ("R2", Failed), ("R10", Passed), ("rounds down", Passed)]
        );
        assert_eq!(statuses(&checks.probes), [("probe aging", Failed)]);
    }

    #[test]
    fn a_repos_own_names_have_no_roles() {
        let xml = "<testcase name='test_r2_score'/><testcase name='test_probe_timeout'/>";
        let checks = listed(xml, xml, false).checks;
        assert_eq!(
            statuses(&checks.requirements),
            [("test_r2_score", Passed), ("test_probe_timeout", Passed)]
        );
    }

    #[test]
    fn an_unstable_test_is_left_out_even_of_a_named_requirement() {
        let first =
            "<testcase name='firm'/><testcase name='at 1'/><testcase name='flaky'><failure/></testcase>
            <testcase name='R1 firm'/><testcase name='R1 flaky'/>";
        let second = "<testcase name='firm'/><testcase name='at 2'/><testcase name='flaky'/>
            <testcase name='R1 firm'/><testcase name='R1 flaky'><failure/></testcase>";
        let listed = listed(first, second, true);
        assert_eq!(statuses(&listed.checks.requirements), [("R1", Passed), ("firm", Passed)]);
        assert_eq!(listed.checks.requirements[0].tests, ["R1 firm"]);
        assert_eq!(listed.unstable, ["at 1", "flaky", "R1 flaky"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn a_requirement_passes_when_all_its_tests_do(
            cases in proptest::collection::vec((1..4_u32, 0..3_u32, any::<bool>()), 1..12)
        ) {
            let mut reference = String::new();
            for (number, class, _) in &cases {
                reference += &format!("<testcase name='R{number} works' classname='{class}'/>");
            }
            let run: Vec<_> = cases.iter().map(|(_, _, passes)| if *passes { Passed } else { Failed }).collect();
            let Listed { checks, tests, .. } = listed(&reference, &reference, true);
            let reference = Reference { tests, ..Reference::default() };
            let oracle = Oracle { requirements: checks.requirements, probes: checks.probes, reference, source_lines: None, working: None };
            let judged = judge(&oracle, &run).requirements;
            prop_assert_eq!(judged.iter().map(|check| check.tests.len()).sum::<usize>(), cases.len());
            for check in judged {
                let all_pass = cases.iter().all(|(number, _, passes)| *passes || format!("R{number}") != check.id);
                prop_assert_eq!(check.status == Passed, all_pass);
            }
        }
    }
}

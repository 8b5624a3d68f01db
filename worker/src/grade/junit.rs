//! From a JUnit report to requirements and bug probes.

use anyhow::{Result, ensure};
use flow_bench_protocol::score::{Check, CheckStatus};
use flow_bench_protocol::text::clip;
use indexmap::IndexMap;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

const DEEPEST_NESTING: usize = 200;
const LONGEST_GROUP: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CaseResult {
    Passed,
    Skipped,
    Failed,
}

/// Each test's result by its full name. Of tests with one name, the worst counts.
#[derive(Debug, Default)]
pub struct TestResults(IndexMap<String, CaseResult>);

/// An element that has not been closed yet.
struct Open {
    /// The nearest name around it, or its own, that makes a requirement or a probe.
    group: Option<String>,
    case: Option<(String, CaseResult)>,
}

impl TestResults {
    /// Only `testcase` elements count: the summary attributes are often wrong. A report that is no XML, or
    /// breaks off, is a runner that crashed, and has no results. One past the limit is an error.
    pub fn parse(xml: &[u8]) -> Result<Self> {
        let xml = String::from_utf8_lossy(xml);
        let mut reader = Reader::from_str(&xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut results, mut open) = (Self::default(), Vec::new());
        loop {
            match reader.read_event() {
                Ok(Event::Start(element)) => {
                    ensure!(open.len() < DEEPEST_NESTING, "it nests deeper than {DEEPEST_NESTING} elements");
                    let entered = Open::enter(&element, open.last_mut());
                    open.push(entered);
                }
                Ok(Event::End(_)) => {
                    if let Some((name, result)) = open.pop().and_then(|closed| closed.case) {
                        results
                            .0
                            .entry(name)
                            .and_modify(|worst| *worst = result.max(*worst))
                            .or_insert(result);
                    }
                }
                Ok(Event::Eof) if open.is_empty() => return Ok(results),
                Ok(Event::Eof) | Err(_) => return Ok(Self::default()),
                Ok(_) => {}
            }
        }
    }

    /// The requirements and the probes that these tests make up.
    pub fn checks(&self) -> (Vec<Check>, Vec<Check>) {
        let (mut requirements, mut probes) = (IndexMap::<String, Check>::new(), IndexMap::new());
        for (name, _) in self.0.iter().filter(|(_, result)| **result != CaseResult::Skipped) {
            let (list, id) = match role(name) {
                Some(Role::Requirement(number)) => (&mut requirements, format!("R{number}")),
                Some(Role::Probe) => (&mut probes, name.clone()),
                None => (&mut requirements, name.clone()),
            };
            let empty = Check { id: id.clone(), status: CheckStatus::Passed, told: None, tests: Vec::new() };
            list.entry(id).or_insert(empty).tests.push(name.clone());
        }
        requirements.sort_by_key(|id, _| role(id).unwrap_or(Role::Probe));
        let judged = |list: IndexMap<String, Check>| {
            list.values().map(|check| self.judge(check, CheckStatus::CouldNotLoad)).collect()
        };
        (judged(requirements), judged(probes))
    }

    /// `unreported` is the status of a test that the report lacks.
    pub fn judge(&self, check: &Check, unreported: CheckStatus) -> Check {
        let status_of = |test: &String| match self.0.get(test) {
            Some(CaseResult::Passed) => CheckStatus::Passed,
            Some(CaseResult::Failed) => CheckStatus::Failed,
            // Runners skip the tests whose set-up failed.
            Some(CaseResult::Skipped) => CheckStatus::CouldNotLoad,
            None => unreported,
        };
        let status = check.tests.iter().map(status_of).filter(|status| *status != CheckStatus::Passed).min();
        Check { status: status.unwrap_or(CheckStatus::Passed), ..check.clone() }
    }
}

impl Open {
    fn enter(element: &BytesStart<'_>, mut parent: Option<&mut Self>) -> Self {
        let attribute = |key: &str| element.try_get_attribute(key).ok().flatten();
        let name = attribute("name").and_then(|name| name.normalized_value(XmlVersion::Implicit1_0).ok());
        let (name, tag) = (name.unwrap_or_default(), element.local_name());
        if let Some((_, result)) = parent.as_mut().and_then(|parent| parent.case.as_mut()) {
            match tag.as_ref() {
                "failure" | "error" => *result = CaseResult::Failed,
                "skipped" => *result = CaseResult::Skipped.max(*result),
                _ => {}
            }
        }
        let (name, around) = (name.trim(), parent.and_then(|parent| parent.group.clone()));
        let has_role = role(name).is_some();
        let case = (tag.as_ref() == "testcase").then(|| {
            // Node's runner names a test's group only in the enclosing suite.
            let group = around.as_ref().filter(|_| !has_role);
            let result = if attribute("failure").is_some() { CaseResult::Failed } else { CaseResult::Passed };
            (group.map_or_else(|| name.to_owned(), |group| format!("{group} > {name}")), result)
        });
        // Clipped, since it is repeated for every test in the group.
        Self { group: has_role.then(|| clip(name, LONGEST_GROUP)).or(around), case }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Requirement(u32),
    Probe,
}

/// Understands `R1 …`, `group > R1: …` and `test_r1_…`.
fn role(name: &str) -> Option<Role> {
    name.to_lowercase().split(" > ").find_map(|part| {
        let part = part.trim_start().trim_start_matches("test").trim_start_matches('_');
        let digits: String = part.chars().skip(1).take_while(char::is_ascii_digit).collect();
        match digits.parse() {
            Ok(number) if part.starts_with('r') => Some(Role::Requirement(number)),
            _ => part.starts_with("probe").then_some(Role::Probe),
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn statuses(checks: &[Check]) -> Vec<(&str, CheckStatus)> {
        checks.iter().map(|check| (check.id.as_str(), check.status)).collect()
    }

    #[test]
    fn tests_group_into_requirements_and_probes_whatever_the_runner() {
        let xml = "\u{feff}<testsuites failures='0'>
            <testcase name='R10 last'/> <testcase name='pay > R2: a'/>
            <testcase name='test_r2_b'><failure>\u{1b}[31mred</failure></testcase>
            <testsuite name='R1 group'><testcase name='inner'/></testsuite>
            <testcase name='rounds down'/> <testcase name='later'><skipped/></testcase>
            <testcase name='probe aging'><error/></testcase></testsuites>";
        let (requirements, probes) = TestResults::parse(xml.as_bytes()).unwrap().checks();
        use CheckStatus::*;
        assert_eq!(
            statuses(&requirements),
            [("R1", Passed), ("R2", Failed), ("R10", Passed), ("rounds down", Passed)]
        );
        assert_eq!(statuses(&probes), [("probe aging", Failed)]);
    }

    #[test]
    fn a_file_that_could_not_load_is_told_from_a_failure() {
        let (expected, _) = TestResults::parse(b"<testcase name='R1 x'/>").unwrap().checks();
        let broken = TestResults::parse(b"<testcase name='test_F1.test.ts'><failure/></testcase>").unwrap();
        assert_eq!(broken.judge(&expected[0], CheckStatus::CouldNotLoad).status, CheckStatus::CouldNotLoad);
    }

    #[test]
    fn endless_nesting_is_an_error_and_no_crash() {
        for level in ["<a>", "<a>/>", "<a><!-- </a> -->"] {
            assert!(TestResults::parse(level.repeat(200_000).as_bytes()).is_err(), "{level}");
        }
    }

    #[test]
    fn a_report_that_breaks_off_passes_nothing() {
        let torn = TestResults::parse(b"<s><testcase name='R1 a'/><testcase name='R1 b'>").unwrap();
        assert_eq!(torn.checks(), (Vec::new(), Vec::new()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn a_requirement_passes_when_all_its_tests_do(cases in proptest::collection::vec((1..4_u32, any::<bool>()), 1..12)) {
            let case = |(index, (number, passes)): (usize, &(u32, bool))| {
                format!("<testcase name='R{number} t{index}'>{}</testcase>", if *passes { "" } else { "<failure/>" })
            };
            let xml = format!("<s>{}</s>", cases.iter().enumerate().map(case).collect::<String>());
            for check in TestResults::parse(xml.as_bytes()).unwrap().checks().0 {
                let all_pass = cases.iter().all(|(number, passes)| *passes || format!("R{number}") != check.id);
                prop_assert_eq!(check.status == CheckStatus::Passed, all_pass);
            }
        }
    }
}

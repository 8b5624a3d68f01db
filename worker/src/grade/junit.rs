//! From a JUnit report to requirements and bug probes.

use anyhow::Result;
use flow_bench_protocol::score::{Check, CheckStatus};
use indexmap::IndexMap;

const DEEPEST_NESTING: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CaseResult {
    Passed,
    Skipped,
    Failed,
}

/// Each test's result by its full name. Of tests with one name, the worst counts.
#[derive(Debug, Default)]
pub struct TestResults(IndexMap<String, CaseResult>);

impl TestResults {
    /// Only `testcase` elements count: the summary attributes are often wrong.
    pub fn parse(xml: &[u8]) -> Result<Self> {
        // Runners copy terminal escapes into messages, and XML forbids them.
        let legal = |c: &char| !matches!(c, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        let xml: String = String::from_utf8_lossy(xml).chars().filter(legal).collect();
        anyhow::ensure!(nesting(&xml) <= DEEPEST_NESTING, "it nests deeper than {DEEPEST_NESTING} elements");
        let document = roxmltree::Document::parse(xml.trim_start())?;
        let mut results = Self::default();
        for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
            let has = |tag: &str| case.children().any(|child| child.has_tag_name(tag));
            let result = match () {
                () if has("failure") || has("error") || case.has_attribute("failure") => CaseResult::Failed,
                () if has("skipped") => CaseResult::Skipped,
                () => CaseResult::Passed,
            };
            // Node's runner names a test's group only in the enclosing suite.
            let groups = case.ancestors().skip(1).filter_map(|suite| suite.attribute("name"));
            let name = case.attribute("name").unwrap_or_default().trim();
            let name = match groups.into_iter().find(|group| role(group).is_some() && role(name).is_none()) {
                Some(group) => format!("{group} > {name}"),
                None => name.to_owned(),
            };
            results.0.entry(name).and_modify(|worst| *worst = result.max(*worst)).or_insert(result);
        }
        Ok(results)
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

/// An upper bound on how deep elements nest, found without recursion.
fn nesting(xml: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    let markup = xml.split("<![CDATA[").enumerate().map(|(index, part)| match part.split_once("]]>") {
        Some((_, after)) if index > 0 => after,
        _ => part,
    });
    for tag in markup.flat_map(|part| part.split('<').skip(1)) {
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag.starts_with(['?', '!']) && !tag.trim_end().ends_with("/>") {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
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
        assert!(TestResults::parse("<a>".repeat(200_000).as_bytes()).is_err());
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

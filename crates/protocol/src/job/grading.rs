//! How a patch is to be graded.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use flow_bench_base::digest::Digest;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::job::judge::Judge;
use crate::job::rules::Rules;
use crate::stored::commands::{GradingCommands, Probes};
use crate::stored::config::AgentKind;
use crate::stored::score::{Check, CheckStatus, Grade, Graded, Reference};
use crate::stored::selection::{Detection, Expectation};

/// Raised whenever the same patch and tests could get another score.
pub const GRADING_RULES: u32 = 3;

/// What the hidden tests printed, among a run's files.
pub const HIDDEN_LOG: &str = "hidden.log";

/// The share of the faults planted in a reference that the hidden tests catch, among its grade's measures.
pub const STRENGTH: &str = "hidden_tests_catch";

/// What each grader of a piece of work is told. One that is absent does not grade it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Graders {
    pub tests: Option<Grading>,
    /// Whether the patch and its own tests are measured. That needs `tests`.
    pub measures: bool,
    /// Whether faults are planted in the patch, to see how many the hidden tests catch. That needs an oracle.
    pub strength: bool,
    pub rules: Option<Rules>,
    /// The phase of each stage, by which the run's conduct is measured.
    pub conduct: Option<BTreeMap<String, String>>,
    pub selection: Option<SkillChoice>,
    pub judge: Option<Judge>,
}

/// What a run of a selection suite should load, and how a load is detected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkillChoice {
    pub task: Expectation,
    pub agent: AgentKind,
    pub detection: Detection,
    pub fingerprints: IndexMap<String, Vec<String>>,
}

/// How the hidden tests are run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grading {
    /// The value of `$TASK`.
    pub task: String,
    /// The bundle that is mounted at `/hidden`.
    pub hidden_files: Digest,
    pub commands: GradingCommands,
    /// Absent while the reference patch is graded, since that run fixes the list.
    pub oracle: Option<Oracle>,
    /// Leaves out the repo's own tests and its type check.
    pub hidden_only: bool,
    /// Set while a change is only tried as a task, and no score rests on the result. With no oracle, the hidden
    /// tests then run just so often.
    pub trial_runs: Option<usize>,
    /// Whether a batch may keep what the hidden tests print, which quotes them.
    #[serde(default)]
    pub keep_hidden_output: bool,
}

/// The hidden tests that count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oracle {
    pub requirements: Vec<Check>,
    /// With the status that each has on the untouched upstream.
    pub probes: Vec<Check>,
    pub reference: Reference,
    /// The lines of source that the reference changes.
    pub source_lines: Option<u64>,
    /// Absent until the untouched upstream has been graded.
    #[serde(default)]
    pub working: Option<Working>,
}

/// What passes both on the untouched upstream and with the reference, and so what a run can break.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Working {
    pub typecheck: bool,
    /// The tests of `repo.test`. There are none if the verifier cannot watch their runner.
    pub tests: BTreeSet<String>,
}

impl Oracle {
    /// From the grading of the reference patch. It is complete once the untouched upstream is graded by it.
    pub fn new(graded: &Graded) -> Self {
        Self {
            requirements: graded.grade.requirements.clone(),
            probes: graded.grade.probes.clone(),
            reference: graded.reference.clone().unwrap_or_default(),
            source_lines: graded.grade.source_lines(),
            working: None,
        }
    }

    /// Learns from the grading of the untouched upstream what a run can break. The checks refuse a reference
    /// that fails the type check or `repo.test`.
    pub fn note_what_works(&mut self, untouched: &Graded) {
        let with_reference: HashSet<String> =
            std::mem::take(&mut self.reference.passing_tests).into_iter().collect();
        let tests = untouched.passing_tests.iter().filter(|test| with_reference.contains(*test));
        self.working = Some(Working {
            typecheck: untouched.grade.typecheck == Some(true),
            tests: tests.cloned().collect(),
        });
    }

    /// Gives each check the status that it has on the untouched upstream, and finds the probes among them.
    pub fn complete(&mut self, untouched: &Grade, probes: Probes) {
        self.requirements.clone_from(&untouched.requirements);
        self.probes.clone_from(&untouched.probes);
        self.requirements.iter_mut().chain(&mut self.probes).for_each(|check| check.message = None);
        if probes == Probes::Named {
            return;
        }
        let tests = self.reference.tests.iter();
        let old: HashSet<&String> =
            tests.filter(|test| test.passed_upstream).map(|test| &test.name).collect();
        let passes = |check: &Check| check.status == CheckStatus::Passed;
        // An old test that loads and fails has been changed, to ask for something new.
        let used_to_pass = |check: &Check| {
            matches!(check.status, CheckStatus::CouldNotLoad | CheckStatus::TimedOut)
                && check.tests.iter().all(|test| old.contains(test))
        };
        // With no new test, the old ones that no longer load are all that the task asks for.
        let has_a_new_test = self.requirements.iter().any(|check| !passes(check) && !used_to_pass(check));
        let is_probe = |check: &mut Check| passes(check) || (has_a_new_test && used_to_pass(check));
        self.probes.extend(self.requirements.extract_if(.., is_probe));
        self.join_rows();
    }

    /// Makes one requirement of the rows of a parametrised test, or a long table would outweigh all other tests.
    fn join_rows(&mut self) {
        let tests = self.reference.tests.iter();
        let tables: HashMap<&String, &String> =
            tests.filter_map(|test| Some((&test.name, test.row_of.as_ref()?))).collect();
        let mut joined: IndexMap<String, Check> = IndexMap::new();
        for row in std::mem::take(&mut self.requirements) {
            let id = tables.get(&row.id).map_or(&row.id, |table| table).clone();
            match joined.get_mut(&id) {
                Some(table) => {
                    table.id = id;
                    table.tests.extend(row.tests);
                }
                None => drop(joined.insert(id, row)),
            }
        }
        self.requirements = joined.into_values().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::score::CheckStatus::*;
    use crate::stored::score::HiddenTest;

    /// The upstream had and passed the tests whose names begin with `old`.
    fn requirements(untouched: &[(&str, CheckStatus)]) -> Vec<String> {
        let mut grade = Grade::default();
        let mut oracle = Oracle::new(&Graded::default());
        for (name, status) in untouched {
            let name = name.to_string();
            grade.requirements.push(Check {
                id: name.clone(),
                status: *status,
                told: None,
                tests: vec![name.clone()],
                message: None,
            });
            let passed_upstream = name.starts_with("old");
            let identity = Digest::of(&name);
            let row_of = name.split_once('[').map(|(table, _)| table.to_owned());
            oracle.reference.tests.push(HiddenTest {
                passed_upstream,
                row_of,
                ..HiddenTest::new(name, identity)
            });
        }
        oracle.complete(&grade, Probes::Passing);
        let checks = oracle.requirements.iter().chain(&oracle.probes);
        assert_eq!(checks.map(|check| check.tests.len()).sum::<usize>(), untouched.len());
        oracle.requirements.into_iter().map(|check| check.id).collect()
    }

    #[test]
    fn the_new_rows_of_a_table_are_one_requirement() {
        let untouched =
            [("t[1]", Passed), ("t[2]", Failed), ("u[1]", Failed), ("t[3]", Failed), ("v", Failed)];
        assert_eq!(requirements(&untouched), ["t", "u[1]", "v"]);
    }

    #[test]
    fn what_worked_before_is_a_probe_even_if_its_file_no_longer_loads() {
        let untouched =
            [("old", CouldNotLoad), ("old, changed", Failed), ("new", CouldNotLoad), ("easy", Passed)];
        assert_eq!(requirements(&untouched), ["old, changed", "new"]);
        assert_eq!(requirements(&[("old", CouldNotLoad), ("easy", Passed)]), ["old"]);
    }
}

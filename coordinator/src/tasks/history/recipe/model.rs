//! The commands for one change.

use flow_bench_protocol::stored::environment::Needs;

use crate::suite::settings::entries::InstallEntry;

/// Makes the command that runs the repo's own tests, but for these units.
pub type OwnTests = Box<dyn Fn(&[&str]) -> String>;

pub struct Recipe {
    pub image: Option<String>,
    pub toolchain: Needs,
    pub install: Option<InstallEntry>,
    pub setup: Option<String>,
    /// What an install command of the user's own needs before it.
    pub before_an_install: &'static str,
    pub typecheck: Option<String>,
    /// Runs the change's tests once they are in the repo, and writes JUnit XML to `$JUNIT`.
    pub hidden: String,
    pub own_tests: OwnTests,
    /// What those are made of before the change: files, cargo's targets, or go's packages.
    pub units: Vec<Unit>,
    /// The units that the change rewrites or deletes. Their old form may contradict it.
    pub outdated: Vec<String>,
    /// For tests that import what a build makes.
    pub build: Option<String>,
    /// Adds to `$JUNIT` whether each of the change's test files passes the type check.
    pub type_tests: Option<String>,
}

pub struct Unit {
    pub id: String,
    /// As the runner names it when it fails.
    pub shown_as: String,
}

impl Recipe {
    pub fn new(hidden: String, own_tests: impl Fn(&[&str]) -> String + 'static) -> Self {
        Self {
            image: None,
            toolchain: Needs::new(),
            install: None,
            setup: None,
            before_an_install: "",
            typecheck: None,
            hidden,
            own_tests: Box::new(own_tests),
            units: Vec::new(),
            outdated: Vec::new(),
            build: None,
            type_tests: None,
        }
    }

    /// The units that the output of a red run blames. It is a guess, which the next run tests.
    pub fn red_units(&self, log: &str) -> Vec<String> {
        let named_in = |text: &str| -> Vec<String> {
            self.units
                .iter()
                .filter(|unit| text.contains(&unit.shown_as))
                .map(|unit| unit.id.clone())
                .collect()
        };
        let is_about_failure =
            |line: &&str| ["FAIL", "ERROR", "error:", "not ok"].iter().any(|mark| line.contains(mark));
        let blamed = named_in(&log.lines().filter(is_about_failure).collect::<Vec<_>>().join("\n"));
        if blamed.is_empty() { named_in(log) } else { blamed }
    }
}

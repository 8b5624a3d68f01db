//! Recognises how a repo installs its dependencies, checks its types and runs its tests.

mod cargo;
mod go;
mod model;
mod node;
mod node_project;
mod paths;
mod python;
mod python_groups;
mod python_needs;

use flow_bench_base::bundle::Bundle;

use super::change::Change;
pub use model::Recipe;
pub use paths::arguments;

pub const KNOWN_RUNNERS: &str = "vitest, jest, mocha, ava, Node's own, pytest, cargo or go";
const SUPPORT: [(&str, &str); 4] = [
    ("hidden/vitest-without-types.mjs", include_str!("vitest-without-types.mjs")),
    ("hidden/jest-reporter.cjs", include_str!("jest-reporter.cjs")),
    ("hidden/to-junit.cjs", include_str!("to-junit.cjs")),
    ("hidden/inline-tests.cjs", include_str!("inline-tests.cjs")),
];

/// By the tests that the change has, since a repo may have several runners.
pub fn recognise(change: &Change) -> Option<Recipe> {
    [python::recipe, cargo::recipe, go::recipe, node::recipe].into_iter().find_map(|recipe| recipe(change))
}

/// The programs that a command calls under `/hidden`.
pub fn support_files(command: &str) -> Bundle {
    let mut files = Bundle::default();
    for (path, text) in SUPPORT.into_iter().filter(|(path, _)| command.contains(path)) {
        files.add(path, text).expect("it is small, and its path plain");
    }
    files
}

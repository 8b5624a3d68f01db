//! A suite on disk, read and checked.

mod contents;
pub mod dependencies;
pub mod editing;
pub mod exam;
mod flow;
pub mod given_pack;
pub mod history;
pub mod location;
pub mod marks;
pub mod new_suite;
pub mod packs;
pub mod price_file;
pub mod rules;
pub mod selection;
pub mod settings;
pub mod toolchain;
pub mod tree;
pub mod upstream;

#[cfg(test)]
pub use contents::{Checks, Variant};
pub use contents::{Fails, Repo, SelectionSuite, Suite, SuiteConfig, Task};
pub use flow::ConfigsFile;
pub use settings::entries::PackEntry;
pub use settings::name::name_problem;

use crate::failure::Result;

/// `name` is what `--suite` was given.
pub fn load(name: Option<&str>) -> Result<Suite> {
    let location = location::Location::find(name)?;
    if location.is_selection() { selection::load(location) } else { flow::load(location) }
}

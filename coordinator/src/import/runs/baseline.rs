//! The config that the others are compared with.

use super::fields::Choices;
use super::table::is_same_name;
use crate::failure::{Failure, Result};

/// What harnesses call the arm that has no skill, the surest first. `old_skill` stands in where there is none.
const USUAL_NAMES: [&str; 12] = [
    "baseline",
    "bare",
    "without_skill",
    "without_skills",
    "no_skill",
    "no_skills",
    "without",
    "control",
    "vanilla",
    "none",
    "off",
    "old_skill",
];

pub fn is_usual_name(config: &str) -> bool {
    USUAL_NAMES.iter().any(|name| is_same_name(name, config))
}

/// `configs` is not empty.
pub fn choose<'a>(configs: &[&'a str], choices: &Choices) -> Result<&'a str> {
    let Some(chosen) = &choices.baseline else {
        let by_name =
            USUAL_NAMES.iter().find_map(|name| configs.iter().find(|config| is_same_name(name, config)));
        return Ok(by_name.unwrap_or(&configs[0]));
    };
    let found = configs.iter().copied().find(|config| config == chosen);
    found.ok_or_else(|| Failure::unknown("config", chosen, configs.iter().copied()))
}

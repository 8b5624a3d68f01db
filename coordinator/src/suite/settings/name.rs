//! The names of configs, tasks and packs.

/// Names become folders, image labels and keys.
pub fn name_problem(name: &str) -> Option<&'static str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 80
        && name.chars().all(is_plain);
    (!valid)
        .then_some("a name is 1 to 80 letters, digits, `-`, `_` or `.`, and begins with a letter or digit")
}

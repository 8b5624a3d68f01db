//! Paths in a repo, and in shell commands. A folder is empty, for the repo's top, or ends with a slash.

use crate::suite::tree::{Tree, folders_above};

/// The nearest folder that holds all of `paths` and has one of these files.
pub fn nearest_with<'a>(tree: &Tree, paths: &[&'a str], names: &[&str]) -> Option<&'a str> {
    folders_above(paths.first()?).find(|folder| {
        paths.iter().all(|path| path.starts_with(folder))
            && names.iter().any(|name| tree.has(&format!("{folder}{name}")))
    })
}

pub fn below<'a>(folder: &str, path: &'a str) -> &'a str {
    path.strip_prefix(folder).unwrap_or(path)
}

/// Begins a command that must run in this folder.
pub fn enter(folder: &str) -> String {
    if folder.is_empty() {
        String::new()
    } else {
        format!("cd{} && ", arguments("", &[&format!("./{folder}")]))
    }
}

/// Each word quoted for the shell, after a space and `flag`.
pub fn arguments(flag: &str, words: &[impl AsRef<str>]) -> String {
    let quote = |word: &str| shlex::try_quote(word).expect("a path has no NUL").into_owned();
    words.iter().map(|word| format!(" {flag}{}", quote(word.as_ref()))).collect()
}

/// The first number of a version, with this many of its parts.
pub fn pinned_version(text: &str, parts: usize) -> Option<String> {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    let numbers: Vec<&str> = line.trim_start_matches('v').split('.').take(parts).collect();
    let is_whole = numbers.len() == parts && numbers.iter().all(|number| number.parse::<u32>().is_ok());
    is_whole.then(|| numbers.join("."))
}

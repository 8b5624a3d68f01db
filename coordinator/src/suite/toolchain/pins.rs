//! The files in which version managers find the version that a repo pins.

use crate::suite::tree::{Tree, folders_above};

/// The nearest pin at or above `folder`. `files` hold nothing but a version, and `tools` are the language's names in
/// asdf's and mise's files.
pub fn nearest(tree: &Tree, folder: &str, files: &[&str], tools: &[&str]) -> Option<String> {
    folders_above(folder).find_map(|folder| {
        let text = |name: &str| tree.text(&format!("{folder}{name}"));
        let own = files.iter().find_map(|name| lines(&text(name)).next().map(String::from));
        let mise = || ["mise.toml", ".mise.toml"].into_iter().find_map(|name| of_mise(&text(name), tools));
        own.or_else(mise).or_else(|| of_asdf(&text(".tool-versions"), tools))
    })
}

/// The numbers with which a pin begins, and at most so many of them.
pub fn numbers(pin: &str, most: usize) -> Option<String> {
    let pin = pin.trim_start_matches('v');
    let end = pin.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(pin.len());
    let numbers = pin[..end].split('.').take_while(|number| number.parse::<u32>().is_ok());
    Some(Vec::from_iter(numbers.take(most)).join(".")).filter(|numbers| !numbers.is_empty())
}

pub fn table(tree: &Tree, folder: &str, name: &str) -> toml::Table {
    tree.text(&format!("{folder}{name}")).parse().unwrap_or_default()
}

/// The string under these nested keys.
pub fn text_at<'a>(table: &'a toml::Table, keys: &[&str]) -> Option<&'a str> {
    keys[1..].iter().try_fold(table.get(keys[0])?, |value, key| value.get(key))?.as_str()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split('#').next()).map(str::trim).filter(|line| !line.is_empty())
}

fn of_asdf(text: &str, tools: &[&str]) -> Option<String> {
    lines(text).find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|tool| tools.contains(tool))?;
        words.next().map(String::from)
    })
}

/// A tool has a version, a table with one, or a list of either.
fn of_mise(text: &str, tools: &[&str]) -> Option<String> {
    let settings: toml::Table = text.parse().ok()?;
    let entry = tools.iter().find_map(|tool| settings.get("tools")?.get(tool))?;
    let first = entry.get(0).unwrap_or(entry);
    first.get("version").unwrap_or(first).as_str().map(String::from)
}

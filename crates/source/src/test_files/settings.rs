//! Reads single settings from a runner's files. Many of those are programs, which must not run on the host.

use std::sync::LazyLock;

use regex::Regex;

use super::search::pattern;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?s)//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`|\w+)(\s*:)?|[\[\]{},]"#,
    )
});

/// The strings of a JSON or JavaScript file that are the value of these nested keys, or items of that value.
/// Further keys may lie around them.
pub fn strings_at(text: &str, keys: &[&str]) -> Vec<String> {
    // For each open bracket, the key whose value is being read in it.
    let mut open: Vec<Option<&str>> = Vec::new();
    let mut strings = Vec::new();
    for token in TOKEN.captures_iter(text) {
        let word = token.get(1).map(|word| word.as_str());
        let quoted =
            word.filter(|word| word.starts_with(['"', '\'', '`'])).map(|word| &word[1..word.len() - 1]);
        match (&token[0], open.last_mut()) {
            ("{" | "[", _) => open.push(None),
            ("}" | "]", _) => drop(open.pop()),
            (",", Some(key)) => *key = None,
            (_, Some(key)) if token.get(2).is_some() => *key = quoted.or(word),
            _ => {
                let path: Vec<&str> = open.iter().flatten().copied().collect();
                if let Some(quoted) = quoted.filter(|_| path.ends_with(keys)) {
                    strings.push(quoted.replace("\\\\", "\\"));
                }
            }
        }
    }
    strings
}

/// The words of a key in an INI, TOML or YAML file, whose value may go on in indented lines or list items.
pub fn words_at(text: &str, key: &str) -> Vec<String> {
    let mut lines = text.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(['=', ':']));
    let more = lines.take_while(|line| line.starts_with([' ', '\t', '-']));
    let values = first.into_iter().chain(more).filter_map(|line| line.split('#').next());
    let words = values.flat_map(str::split_whitespace).flat_map(|word| word.split(['"', '\'']));
    words.filter(|word| word.contains(char::is_alphanumeric)).map(|word| bare(word).into()).collect()
}

/// An item of a YAML list needs no quotes.
fn bare(word: &str) -> &str {
    word.trim_start_matches('[').trim_end_matches([']', ','])
}

//! What a change introduces and its tests rely on. No agent could guess it, so the task states it.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use flow_bench_syntax::Code;
use regex::{Captures, Regex};

use super::change::Change;
use super::new_tests::{new_lines, sources, words};
use super::source::Source;
use crate::failure::Result;
use crate::suite::marks::INTERFACE_HEADING;

/// Of each kind. Each is sought in the whole repo.
const MOST_STATED: usize = 60;
const SHORTEST_NAME: usize = 3;
const SHORTEST_MESSAGE: usize = 10;

static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|'[^'\n]*'|`[^`\n]*`"#));

/// `tests` are the added lines of the tests that count. Empty if there is nothing to state.
pub fn section(source: &Source, change: &Change, tests: &str, limits: &[String]) -> Result<String> {
    let test_code = without_prose(tests);
    let used = words(&test_code);
    let mut parts = Vec::new();
    let mut added_code = String::new();
    for (path, [before, after]) in sources(change) {
        added_code += &new_lines(&before, &after);
        let [old, new] = [before, after]
            .map(|text| Code::parse(path, text.into()).map(|code| code.declarations()).unwrap_or_default());
        let new = new.into_iter().filter(|found| !old.contains(found));
        let signatures: Vec<String> =
            new.filter(|found| used.contains(found.name.as_str())).map(|found| found.signature).collect();
        if !signatures.is_empty() {
            let place = if change.before.has(path) { "In" } else { "In the new file" };
            parts.push(format!("{place} `{path}`:\n\n```\n{}\n```", signatures.join("\n")));
        }
    }

    let is_new = |text: &&str, flags: &str| {
        source
            .ask(&["grep", flags, "-e", text, &change.span.base, "--", ":(exclude)*.md", ":(exclude)*lock*"])
            .is_err()
    };
    let stated = parts.join("\n");
    let stated = words(&stated);
    let code = without_prose(&added_code);
    let own = bound_names(&test_code);
    let shared: BTreeSet<&str> =
        words(&code).intersection(&used).copied().filter(|name| !own.contains(name)).collect();
    let names = shared.into_iter().filter(|name| is_coined(name) && !stated.contains(name));
    let names: Vec<&str> =
        names.take(10 * MOST_STATED).filter(|name| is_new(name, "-qIFw")).take(MOST_STATED).collect();

    let mut messages: BTreeSet<&str> = phrases(&added_code).filter(|phrase| tests.contains(phrase)).collect();
    messages.extend(phrases(tests).filter(|phrase| added_code.contains(phrase)));
    let is_whole = |part: &&str| !messages.iter().any(|other| other != part && other.contains(part));
    let whole = messages.iter().copied().filter(is_whole).take(MOST_STATED);
    let messages: Vec<&str> = whole.filter(|message| is_new(message, "-qIF")).collect();

    let in_messages = messages.join("\n");
    let names: Vec<&str> = names.into_iter().filter(|name| !words(&in_messages).contains(name)).collect();
    if !names.is_empty() {
        parts.push(format!("New names: `{}`.", names.join("`, `")));
    }
    if !messages.is_empty() {
        parts.push(format!("New texts, word for word:\n\n```\n{in_messages}\n```"));
    }
    if !limits.is_empty() {
        parts.push(format!("Limits to keep:\n\n```\n{}\n```", limits.join("\n")));
    }
    if parts.is_empty() {
        return Ok(String::new());
    }
    Ok(format!("{INTERFACE_HEADING}\n\n{}", parts.join("\n\n")))
}

/// Whether a change's author may have made the name up. One like `__spec__` is Python's own.
fn is_coined(name: &str) -> bool {
    name.len() >= SHORTEST_NAME && !(name.starts_with("__") && name.ends_with("__"))
}

/// Without docstrings, comments at the ends of lines, and strings of several words. A string of one may be a name.
fn without_prose(code: &str) -> String {
    static DOCSTRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)""".*?""""#));
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s(?:#|//) .*"));
    let code = DOCSTRING.replace_all(code, "");
    let code =
        LITERAL.replace_all(
            &code,
            |found: &Captures| {
                if found[0].contains(' ') { String::new() } else { found[0].to_owned() }
            },
        );
    COMMENT.replace_all(&code, "").into()
}

/// The tests' own variables, and the parameters of Python's.
fn bound_names(tests: &str) -> HashSet<&str> {
    static BINDING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^\s*(?:(?:const|let|var) (?:mut )?\w+|\w+ :?= |def test\w*\([^)]*)"));
    BINDING.find_iter(tests).flat_map(|found| words(found.as_str())).collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is tested")
}

/// The fixed parts of string literals that have several words.
fn phrases(code: &str) -> impl Iterator<Item = &str> {
    static HOLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$?\{[^}]*\}|%\w|\\."));
    let contents = LITERAL.find_iter(code).map(|found| &code[found.start() + 1..found.end() - 1]);
    let parts = contents.flat_map(|content| HOLE.split(content)).map(str::trim);
    parts.filter(|part| part.len() >= SHORTEST_MESSAGE && part.contains(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_the_tests_only_talk_about_or_have_for_themselves_is_not_relied_on() {
        let tests = "def test_a(own):\n    \"\"\"In a\n    docstring.\"\"\"\n    local = call('option', 'some prose')  # a comment\n";
        let code = without_prose(tests);
        let mut relied_on = Vec::from_iter(words(&code).difference(&bound_names(&code)).copied());
        relied_on.sort_unstable();
        assert_eq!(relied_on, ["call", "option"]);
    }

    #[test]
    fn a_name_of_the_languages_own_is_not_new() {
        assert_eq!(["__spec__", "natural_list", "n"].map(is_coined), [false, true, false]);
    }

    #[test]
    fn a_message_is_split_at_what_is_filled_in() {
        let code = "fail(`Too many parts: ${n} of at most`, 'ERR_TOO_MANY_PARTS'); say(\"it is {x}\")";
        assert_eq!(phrases(code).collect::<Vec<_>>(), ["Too many parts:", "of at most"]);
    }
}

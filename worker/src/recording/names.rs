//! The ids and temporary names that are new in this attempt, and the recorded ones that they stand for. The
//! model knows only the recorded names, and the sandbox only the new ones.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// A shorter id is too likely to stand in the work itself, so it is never replaced.
const SHORTEST_NAME: usize = 4;
/// How much of a line before a word can say what the word is.
const CONTEXT_BYTES: usize = 200;

/// Ends where an id begins.
static BEFORE_AN_ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"((?i:(\b|_)(id|pid|port|uuid|nickname))|[a-z]I[dD])["':=>\s]+$|(localhost|127\.0\.0\.1|\(node):$"#,
    )
});
/// Ends where a temporary name begins, or a name in a CLI's own folder.
static BEFORE_A_TEMPORARY_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"/tmp/$|\btmp\.$|/home/[^/\s]+/\.\S*/$"));
/// What a person would write, as against a random string.
static READABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([A-Z][a-z]+|[a-z]{2,}|\d|[_-])+$|^[A-Z\d_-]+$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whole words, and what each is replaced by.
#[derive(Default)]
pub struct Replacements(HashMap<String, String>);

#[derive(Default)]
pub struct Names {
    pub to_new: Replacements,
    pub to_recorded: Replacements,
}

impl Names {
    pub fn learn(&mut self, recorded: &str, new: &str) {
        self.to_recorded.0.insert(new.into(), recorded.into());
        self.to_new.0.insert(recorded.into(), new.into());
    }

    /// Learns from a tool's result as it was and as it is now.
    pub fn learn_from(&mut self, recorded: &str, now: &str) {
        if recorded == now {
            return;
        }
        let (recorded_words, new_words): (HashSet<&str>, HashSet<&str>) =
            (pieces(recorded).collect(), pieces(now).collect());
        // A word that both results have has at most moved.
        let is_only_in = |word: &str, other: &HashSet<&str>| {
            word.len() >= SHORTEST_NAME && word.starts_with(is_in_a_word) && !other.contains(word)
        };
        for (then, now) in recorded.lines().zip(now.lines()) {
            let mut at = 0;
            for (old, new) in pieces(then).zip(pieces(now)) {
                let before = &then[then.floor_char_boundary(at - at.min(CONTEXT_BYTES))..at];
                at += old.len();
                if is_only_in(old, &new_words)
                    && is_only_in(new, &recorded_words)
                    && are_names(before, old, new)
                {
                    self.learn(old, new);
                } else if old != new && !(is_a_figure(old) && is_a_figure(new)) {
                    // From here on the lines say different things.
                    break;
                }
            }
        }
    }
}

impl Replacements {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replace(&self, text: &str) -> String {
        pieces(text).map(|piece| self.0.get(piece).map_or(piece, String::as_str)).collect()
    }

    pub fn replace_in(&self, value: &mut Value) {
        for_each_leaf(value, &|leaf| match leaf {
            Value::String(text) => *text = self.replace(text),
            Value::Number(number) => {
                if let Some(Ok(new)) = self.0.get(&number.to_string()).map(|new| new.parse()) {
                    *number = new;
                }
            }
            _ => {}
        });
    }
}

/// Replaces `from` wherever it stands in the strings of `value`.
pub fn replace_text(value: &mut Value, from: &str, to: &str) {
    for_each_leaf(value, &|leaf| {
        if let Value::String(text) = leaf
            && text.contains(from)
        {
            *text = text.replace(from, to);
        }
    });
}

fn for_each_leaf(value: &mut Value, edit: &dyn Fn(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_leaf(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| for_each_leaf(field, edit)),
        leaf => edit(leaf),
    }
}

fn is_in_a_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '-' || character == '_'
}

/// A time, a count, or the spaces that pad one.
fn is_a_figure(piece: &str) -> bool {
    piece.starts_with(|character: char| character.is_ascii_digit()) || piece.trim().is_empty()
}

/// A text's words, and what stands between them, in order.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_word = is_in_a_word(text.chars().next()?);
        let end = text.find(|character| is_in_a_word(character) != is_word).unwrap_or(text.len());
        let (piece, rest) = text.split_at(end);
        text = rest;
        Some(piece)
    })
}

/// Whether two words that differ are both ids or temporary names. `before` is what precedes them.
fn are_names(before: &str, old: &str, new: &str) -> bool {
    let both = |holds: fn(&str) -> bool| holds(old) && holds(new);
    let is_worktree = before.ends_with("worktrees/") || both(|word| word.starts_with("worktree-"));
    if is_worktree || BEFORE_AN_ID.is_match(before) {
        return true;
    }
    let is_temporary = BEFORE_A_TEMPORARY_NAME.is_match(before) || both(|word| word.starts_with("tmp"));
    if is_temporary && both(|word| word.len() >= 6) {
        return true;
    }
    let differences = old.bytes().zip(new.bytes()).filter(|(old, new)| old != new).count();
    if both(|word| word.bytes().all(|byte| byte.is_ascii_digit())) {
        return both(|word| word.len() >= 9) && differences >= 5;
    }
    let are_hexadecimal =
        both(|word| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'));
    old.len() == new.len() && differences >= 5 && (are_hexadecimal || !both(|word| READABLE.is_match(word)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn learnt(recorded: &str, now: &str) -> Names {
        let mut names = Names::default();
        names.learn_from(recorded, now);
        names
    }

    #[test]
    fn ids_and_temporary_names_are_learnt() {
        for (recorded, now) in [
            ("Chunk ID: 402913", "Chunk ID: fa0c1e"),
            ("agentId: a1f0c2d3e4b5a6978 (to continue)", "agentId: a77b0e91c02d4f3ab (to continue)"),
            ("0b9e6c1a-52f3-4d7e-9a10-3c5f7e2d8b64", "f47ac10b-58cc-4372-a567-0e02b2c3d479"),
            ("/tmp/tmp.abcdefghij/a", "/tmp/tmp.klmnopqrst/a"),
            ("made scratch-k3JxQ9", "made scratch-Zp0aLw"),
            ("pid 1212 on localhost:40123", "pid 3454 on localhost:51877"),
        ] {
            assert_eq!(learnt(recorded, now).to_new.replace(recorded), now);
        }
        let timed =
            learnt("pid 7 took  9.5ms for /tmp/tmp.Ab3dEf9", "pid 9 took 12.25ms for /tmp/tmp.Zy8xWv1");
        assert_eq!(timed.to_new.0, [("Ab3dEf9".into(), "Zy8xWv1".into())].into());
    }

    #[test]
    fn times_counts_the_names_of_tests_and_moved_lines_are_not() {
        for (recorded, now) in [
            ("✔ adds (1.204ms)\nℹ duration_ms 4500.2", "✔ adds (12.5ms)\nℹ duration_ms 1045.21"),
            ("at 2026-12-25T20:36:44.120Z", "at 2027-01-01T01:00:00.007Z"),
            ("FAIL testHandles2ItemsWell", "FAIL testHandles3ItemsWell"),
            ("FAIL testAddsLarge", "FAIL testHalvesOdd"),
            ("expected 1000000", "expected 7654321"),
            ("/tmp/alpha_one\n/tmp/gamma_two", "/tmp/gamma_two\n/tmp/alpha_one"),
        ] {
            assert!(learnt(recorded, now).to_new.is_empty(), "{recorded}");
        }
    }

    #[test]
    fn names_are_replaced_as_whole_words_in_both_directions() {
        let mut names = Names::default();
        names.learn("Ab3dEf9", "Zy8xWv1");
        names.learn("4711", "52001");
        let recorded = json!({"cmd": "cd /tmp/tmp.Ab3dEf9 && echo Ab3dEf9x é", "session": [4711, 47]});
        let mut input = recorded.clone();
        names.to_new.replace_in(&mut input);
        assert_eq!(input, json!({"cmd": "cd /tmp/tmp.Zy8xWv1 && echo Ab3dEf9x é", "session": [52001, 47]}));
        names.to_recorded.replace_in(&mut input);
        assert_eq!(input, recorded);
    }
}

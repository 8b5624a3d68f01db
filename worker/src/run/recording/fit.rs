//! Whether a tool's result is the recorded one but for times, ids, temporary names and the order of files.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::renames::{Words, is_in_a_word, pieces};

/// A shorter id is too likely to stand in the work itself, so it fits but is never replaced.
const SHORTEST_RENAMED: usize = 4;
/// How much of a line before a word can say what the word is.
const CONTEXT_BYTES: usize = 200;

/// What a match of `kept` holds is no part of the time.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)
          \d{4}-\d\d-\d\d[T\ ]\d\d:\d\d(:\d\d([.,]\d+)?)?Z?
        | \b(\d{4}-\d\d-\d\d|20\d\d/\d\d/\d\d|\d\d?/\d\d?/20\d\d)\b
        | (?<kept>^|[\s\[("'=])\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s[AP]M)?\b
        | \b(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?\b,?(\ \d\d?\ [A-Z][a-z]+\b(\ 20\d\d\b)?)?
        # `date` and git put the year after the clock.
        | \b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(uary|ruary|ch|il|e|y|ust|tember|ober|ember)?
          \ +\d\d?\b((\ \d\d:\d\d:\d\d(\ [AP]M)?(\ [A-Z]{3,4})?|,)?\ +20\d\d\b)?
        # Since 1970, in seconds or their thousandths.
        | \b(1[6-9]|2[01])\d{8}(\d{3}){0,3}(\.\d+)?\b
        # Some test runners give a duration only if it is long.
        | [(\[]?\b(\d+m)?\d+(\.\d+)?\ ?(ns|µs|us|ms|s|secs?|seconds?|milliseconds)\b[)\]]?
        # A count of an output's tokens changes with the digits of its times.
        | (?i:(duration|elapsed|time)(_?(ms|s|seconds))?|token[\ _]count)["':=>\s]+(\d+m)?\d+(\.\d+)?(e-?\d+)?
          (\ ?(ns|µs|us|ms|s|secs?|seconds?|milliseconds)\b)?
        "#,
    )
});
/// Ends where an id begins.
static BEFORE_AN_ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"((?i:(\b|_)(id|pid|port|uuid|nickname))|[a-z]I[dD])["':=>\s]+$|(localhost|127\.0\.0\.1|\(node):$"#,
    )
});
/// Ends where a temporary name begins, or a name in a CLI's own folder.
static BEFORE_A_TEMPORARY_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"/tmp/$|\btmp\.$|/home/[^/\s]+/\.\S*/$"));
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w./-]*\w[/.][A-Za-z][\w./-]*(:|$)"));
/// What a person would write, as against a random string.
static READABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([A-Z][a-z]+|[a-z]{2,}|\d|[_-])+$|^[A-Z\d_-]+$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub struct Comparison {
    pub fits: bool,
    /// Each recorded name that has a new one.
    pub renamed: Vec<(String, String)>,
}

/// `known` gives the new names that earlier results have shown.
pub fn compare(recorded: &str, now: &str, known: &Words) -> Comparison {
    let recorded = known.replace(recorded);
    if recorded == now {
        return Comparison { fits: true, renamed: Vec::new() };
    }
    let recorded_lines = lines_without_times(&recorded);
    let new_lines = lines_without_times(now);
    let new_words: HashSet<&str> = pieces(now).collect();
    let mut renamed = Vec::new();
    let mut left_recorded = Vec::new();
    let mut left_new = Vec::new();
    // A search lists its files in any order, so a line may move within a list of files, and nowhere else.
    let mut list = 0;
    for (then, now) in recorded_lines.iter().zip(&new_lines) {
        let is_listed = FILE_NAME.is_match(then) && FILE_NAME.is_match(now);
        let place = (list, is_listed);
        match renamed_in_line(then, now, &new_words) {
            Some(found) => renamed.extend(found),
            None => {
                left_recorded.push((place, then));
                left_new.push((place, now.clone()));
            }
        }
        if !is_listed {
            list += 1;
        }
    }
    renamed.retain(|(old, new)| old.len().min(new.len()) >= SHORTEST_RENAMED);

    let mut found = Words::default();
    for (old, new) in &renamed {
        found.insert(old.clone(), new.clone());
    }
    let mut left_recorded: Vec<_> =
        left_recorded.into_iter().map(|(place, line)| (place, found.replace(line))).collect();
    left_recorded.sort();
    left_new.sort();
    Comparison { fits: recorded_lines.len() == new_lines.len() && left_recorded == left_new, renamed }
}

fn lines_without_times(text: &str) -> Vec<String> {
    let timeless = TIME.replace_all(text, "$kept");
    timeless.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// `None` if the lines differ in anything but names.
fn renamed_in_line(then: &str, now: &str, new_words: &HashSet<&str>) -> Option<Vec<(String, String)>> {
    if pieces(then).count() != pieces(now).count() {
        return None;
    }
    let mut renamed: Vec<(String, String)> = Vec::new();
    let mut at = 0;
    for (old, new) in pieces(then).zip(pieces(now)) {
        let before = &then[then.floor_char_boundary(at - at.min(CONTEXT_BYTES))..at];
        at += old.len();
        if old == new || renamed.iter().any(|(known, its_new)| known == old && its_new == new) {
            continue;
        }
        let are_words = old.starts_with(is_in_a_word) && new.starts_with(is_in_a_word);
        // A name that is still there has only moved.
        let has_moved = old.len() >= SHORTEST_RENAMED && new_words.contains(old);
        if !are_words || has_moved || !are_names(before, old, new) {
            return None;
        }
        renamed.push((old.into(), new.into()));
    }
    Some(renamed)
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
    use super::*;

    fn fits(recorded: &str, now: &str) -> bool {
        compare(recorded, now, &Words::default()).fits
    }

    #[test]
    fn times_ids_temporary_names_and_the_order_of_files_may_differ() {
        for (recorded, now) in [
            ("✔ adds (1.204ms)\nℹ duration_ms 45.2", "✔ adds (12.5ms)\nℹ duration_ms 1045.21"),
            ("✓ adds (3 ms)\nTime: 0.98 s", "✓ adds\nTime: 1.02 s"),
            ("=== 2 passed in 0.03s ===\nreal\t0m0.003s", "=== 2 passed in 1.20s ===\nreal\t0m1.210s"),
            ("Start at  09:15:02\nDuration  980ms", "Start at  21:04:59\nDuration  1.02s"),
            ("Fri Dec 25 23:59:59 UTC 2026", "Sat Dec 26 00:00:04 UTC 2026"),
            ("Thu Dec 31 23:59:59 UTC 2026", "Fri Jan  1 00:00:04 UTC 2027"),
            ("Thu Dec 31 11:59:59 PM UTC 2026", "Fri Jan  1 12:00:04 AM UTC 2027"),
            ("Date:   Thu Dec 31 23:59:59 2026 +0000", "Date:   Fri Jan 1 00:00:04 2027 +0000"),
            ("Thu, 31 Dec 2026 23:59:59 GMT", "Fri, 01 Jan 2027 00:00:04 GMT"),
            ("Thu Dec 31 2026 23:59:59 GMT+0000", "Fri Jan 01 2027 00:00:04 GMT+0000"),
            ("Thursday, December 31, 2026", "Friday, January 1, 2027"),
            ("12/31/2026, 11:59:59 PM", "1/1/2027, 12:00:04 AM"),
            ("2026/12/31 23:59:59 listening", "2027/01/01 00:00:04 listening"),
            ("-rw-r--r-- 1 agent 31 Dec  9 10:01 a.js", "-rw-r--r-- 1 agent 31 Dec 10 08:30 a.js"),
            ("at 2026-12-25T20:36:44.120Z, 1798231004", "at 2026-12-26T01:00:00.007Z, 1798246800"),
            ("Chunk ID: 402913\nOriginal token count: 61", "Chunk ID: fa0c1e\nOriginal token count: 62"),
            ("agentId: a1f0c2d3e4b5a6978 (to continue)", "agentId: a77b0e91c02d4f3ab (to continue)"),
            ("0b9e6c1a-52f3-4d7e-9a10-3c5f7e2d8b64", "f47ac10b-58cc-4372-a567-0e02b2c3d479"),
            ("/tmp/tmp.abcdefghij/a", "/tmp/tmp.klmnopqrst/a"),
            ("made scratch-k3JxQ9", "made scratch-Zp0aLw"),
            ("pid 12 on localhost:40123", "pid 345 on localhost:51877"),
            ("src/a.js:1:add\nsrc/b.js:7:add", "src/b.js:7:add\nsrc/a.js:1:add"),
        ] {
            assert!(fits(recorded, now), "{recorded}");
        }
    }

    #[test]
    fn another_status_count_or_content_does_not_fit() {
        for (recorded, now) in [
            ("Process exited with code 0", "Process exited with code 1"),
            ("Exit code 1", "Exit code 2"),
            ("ℹ pass 2\nℹ fail 0", "ℹ pass 0\nℹ fail 2"),
            ("2 passed in 0.03s", "2 failed in 0.03s"),
            ("test_a PASSED\ntest_b FAILED", "test_a FAILED\ntest_b PASSED"),
            ("FAIL testHandles2ItemsWell", "FAIL testHandles3ItemsWell"),
            ("FAIL testAddsLarge", "FAIL testHalvesOdd"),
            ("FAIL /tmp/tree/test/alpha_test.js", "FAIL /tmp/tree/test/gamma_test.js"),
            ("at /repo/a.js:12:34", "at /repo/a.js:13:34"),
            ("expected 1000000", "expected 7654321"),
            ("2026 passed", "2027 passed"),
            ("09:15:02 2026 passed", "09:15:02 2027 passed"),
            ("-rw-r--r-- 1 agent 31 Dec  9 10:01 a.js", "-rw-r--r-- 1 agent 32 Dec  9 10:01 a.js"),
            ("timeouts: 0", "timeouts: 3"),
            ("ok", "ok\nwarning"),
            ("a.js\nPASS\nb.js\nFAIL", "a.js\nFAIL\nb.js\nPASS"),
            ("a.js\nPASS\nb.js\nFAIL", "b.js\nPASS\na.js\nFAIL"),
            ("0\n1", "1\n0"),
            ("exit code 0\nexit code 1", "exit code 1\nexit code 0"),
            ("✔ adds", "✖ adds"),
        ] {
            assert!(!fits(recorded, now), "{recorded}");
        }
    }

    #[test]
    fn a_new_name_is_learnt_and_a_time_or_a_short_id_is_not() {
        let found = compare(
            "pid 7 made /tmp/tmp.Ab3dEf9 in 123456ms",
            "pid 9 made /tmp/tmp.Zy8xWv1 in 9ms",
            &Words::default(),
        );
        assert_eq!((found.fits, found.renamed), (true, vec![("Ab3dEf9".into(), "Zy8xWv1".into())]));
    }
}

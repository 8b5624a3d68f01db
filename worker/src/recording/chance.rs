//! What differs by chance between two runs of the same commands: times, and the order of a tool's lines.

use std::sync::LazyLock;

use regex::Regex;

/// What a match of `kept` holds is no part of the time.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x)
          # With its label, or the rule for durations would take the year alone.
          ((?i:time)["':=>\s]+)?\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d(:\d\d([.,]\d+)?)?Z?
        | \b(\d{4}-\d\d-\d\d|20\d\d/\d\d/\d\d|\d\d?/\d\d?/20\d\d)\b
        | (?<kept>^|[\s\[("'=])\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s[AP]M)?\b
        | \b(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?\b,?(\ \d\d?\ [A-Z][a-z]+\b(\ 20\d\d\b)?)?
        # `date` and git put the year after the clock.
        | \b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(uary|ruary|ch|il|e|y|ust|tember|ober|ember)?
          \ +(20\d\d\b|\d\d?\b((\ \d\d:\d\d:\d\d(\ [AP]M)?(\ [A-Z]{3,4})?|,)?\ +20\d\d\b)?)
        # Since 1970, in seconds or their thousandths.
        | \b(1[6-9]|2[01])\d{8}(\d{3}){0,3}(\.\d+)?\b
        # Some test runners give a duration only if it is long.
        | [(\[]?\b(\d+m)?\d+(\.\d+)?\ ?(ns|µs|us|ms|s|secs?|seconds?|milliseconds)\b[)\]]?
        # A count of an output's tokens changes with the digits of its times.
        | (?i:(duration|elapsed|time)(_?(ms|s|seconds))?|token[\ _]count)["':=>\s]+(\d+m)?\d+(\.\d+)?(e-?\d+)?
          (\ ?(ns|µs|us|ms|s|secs?|seconds?|milliseconds)\b)?
        # Claude Code's checksum of its request.
        | \bcch=\w+
        "#,
    )
    .expect("the pattern is valid")
});

pub fn without_times(text: &str) -> String {
    TIME.replace_all(text, "$kept").into_owned()
}

/// Whether two texts differ only in times. A tool's lines may also be padded otherwise, and come in any order.
pub fn differ_by_chance(then: &str, now: &str, is_a_result: bool) -> bool {
    let (then, now) = (without_times(then), without_times(now));
    then == now || (is_a_result && sorted_lines(&then) == sorted_lines(&now))
}

fn sorted_lines(text: &str) -> Vec<Vec<&str>> {
    let mut lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    lines.sort_unstable();
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_chance_anywhere_and_the_order_of_lines_only_in_a_result() {
        for (then, now, in_a_prompt, in_a_result) in [
            ("Today's date is 2027-01-31.", "Today's date is 2027-02-01.", true, true),
            ("Today's date: Sun Jan 31 2027", "Today's date: Mon Feb 01 2027", true, true),
            (
                "<datetime>2027-01-02T06:59:38.673+00:00",
                "<datetime>2027-01-02T07:00:53.668+00:00",
                true,
                true,
            ),
            ("The month is January 2027.", "The month is February 2027.", true, true),
            ("ok adds (1.2ms)\n# duration_ms 45.2", "ok adds (10.75ms)\n# duration_ms 101", true, true),
            ("ok adds\nok halves (3 ms)", "ok halves\nok adds (51 ms)", false, true),
            ("2 passed in 3s", "3 passed in 3s", false, false),
            ("ok adds\nok halves", "ok adds\nnot ok halves", false, false),
            ("a\na\nb", "a\nb\nb", false, false),
        ] {
            let found = [false, true].map(|is_a_result| differ_by_chance(then, now, is_a_result));
            assert_eq!(found, [in_a_prompt, in_a_result], "{then}");
        }
    }
}

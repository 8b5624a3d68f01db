//! The globs of test runners, which have groups such as `?(c|m)` and `{js,ts}`.

use regex::Regex;

/// Matches the paths that `glob` names. `None` for a glob that is malformed or that negates.
pub fn glob(glob: &str) -> Option<Regex> {
    let mut regex = String::from("^");
    // What ends each group that is open.
    let mut closers = Vec::new();
    let mut rest = glob;
    while let Some(mark) = rest.chars().next() {
        rest = &rest[mark.len_utf8()..];
        let mut takes = |next: &str| rest.strip_prefix(next).map(|after| rest = after).is_some();
        match mark {
            '!' => return None,
            '?' | '*' | '+' | '@' if takes("(") => {
                regex += "(?:";
                closers.push(if mark == '@' { ")".into() } else { format!("){mark}") });
            }
            '*' if takes("*/") => regex += "(?:.*/)?",
            '*' if takes("*") => regex += ".*",
            '*' => regex += "[^/]*",
            '?' => regex += "[^/]",
            '{' | '(' => {
                regex += "(?:";
                closers.push(")".into());
            }
            '}' | ')' => regex += &closers.pop()?,
            ',' | '|' if !closers.is_empty() => regex += "|",
            '[' => {
                let (class, after) = rest.split_once(']')?;
                regex += &format!("[{class}]");
                rest = after;
            }
            plain => regex += &regex::escape(&plain.to_string()),
        }
    }
    Regex::new(&(regex + "$")).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_default_globs_of_jest_and_vitest_match_what_their_manuals_say() {
        let jest = "**/?(*.)+(spec|test).[jt]s?(x)";
        let vitest = "**/*.{test,spec}.?(c|m)[jt]s?(x)";
        for (pattern, path, matches) in [
            (jest, "test.js", true),
            (jest, "src/a.spec.tsx", true),
            (jest, "src/contest.js", false),
            (vitest, "a/b/c.test.mts", true),
            (vitest, "test.js", false),
            ("test/*.js", "test/a/b.js", false),
            ("test/**", "test/a/b.js", true),
        ] {
            assert_eq!(glob(pattern).unwrap().is_match(path), matches, "{pattern} {path}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_plain_path_matches_only_itself_and_no_glob_panics(path in "[a-zé./$^ -]{1,12}", noise in r"[a*?+@(){}\[\],|/é]{0,12}") {
            let own = glob(&path).unwrap();
            let longer = format!("{path}x");
            prop_assert!(own.is_match(&path) && !own.is_match(&longer));
            glob(&noise);
        }
    }
}

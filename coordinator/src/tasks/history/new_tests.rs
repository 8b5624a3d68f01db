//! The lines that a change adds to its tests, and what they ask for that nobody could guess.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use flow_bench_base::text::clip;
use flow_bench_protocol::stored::score::FileKind;
use flow_bench_source::diff::{self, is_comment};
use flow_bench_source::files::kind_given;
use flow_bench_syntax::{Case, Code};
use regex::Regex;

use super::change::Change;
use super::inline_tests;
use super::source::Source;
use crate::failure::Result;

const MOST_LIMITS: usize = 20;
/// A smaller number is a count or an index, and seldom a limit.
const SMALLEST_LIMIT: u64 = 10;

#[derive(Default)]
pub struct NewTests {
    /// Each case that the change touches, with the lines that it adds there.
    cases: Vec<(Case, String)>,
    /// The added lines outside any case, such as imports.
    outside: String,
    /// The lines that the change adds to source files.
    solution: String,
    /// The solution's private names that no test used before.
    private_names: HashSet<String>,
}

impl NewTests {
    pub fn of(source: &Source, change: &Change) -> Result<Self> {
        let mut tests = Self::default();
        if !change.tests.is_empty() {
            let patch = change.diff(source, change.tests.paths())?;
            for file in diff::files(&String::from_utf8_lossy(&patch)) {
                let added =
                    file.lines().into_iter().filter(|line| line.sign == '+' && !is_comment(line.text));
                let added: Vec<(usize, &str)> = added.map(|line| (line.number, line.text)).collect();
                tests.add_file(&file.path, &change.tests.text(&file.path).unwrap_or_default(), &added);
            }
        }
        for path in change.inline_tests.paths() {
            let old = inline_tests::split(&change.before.text(path)).1;
            tests.outside += &new_lines(&old, &change.inline_tests.text(path).unwrap_or_default());
        }
        for (_, [before, after]) in sources(change) {
            tests.solution += &new_lines(&before, &after);
        }
        let old_tests: String = change.tests.paths().map(|path| change.before.text(path)).collect();
        let is_private = |name: &&str| name.len() > 2 && name.starts_with('_') && !name.ends_with("__");
        let new_to_tests = &words(&tests.solution) - &words(&old_tests);
        tests.private_names = new_to_tests.into_iter().filter(is_private).map(Into::into).collect();
        Ok(tests)
    }

    fn add_file(&mut self, path: &str, text: &str, added: &[(usize, &str)]) {
        let numbers = added.iter().map(|(number, _)| *number).collect();
        let cases = Code::parse(path, text.into()).map(|code| code.cases(&numbers)).unwrap_or_default();
        let mut cases: Vec<(Case, String)> = cases.into_iter().map(|case| (case, String::new())).collect();
        for (number, line) in added {
            let case = cases.iter_mut().find(|(case, _)| case.lines.contains(number));
            case.map_or(&mut self.outside, |(_, lines)| lines).extend([line, "\n"]);
        }
        self.cases.append(&mut cases);
    }

    /// `test` is a name of the JUnit file.
    pub fn needs_a_private_name(&self, test: &str) -> bool {
        let uses_one = |lines: &str| words(lines).iter().any(|word| self.private_names.contains(*word));
        self.cases.iter().any(|(case, lines)| case.is_reported_as(test) && uses_one(lines))
    }

    /// The added lines, but for those of the `ignored` tests.
    pub fn code(&self, ignored: &[String]) -> String {
        let counted =
            self.cases.iter().filter(|(case, _)| !ignored.iter().any(|test| case.is_reported_as(test)));
        counted.fold(self.outside.clone(), |code, (_, lines)| code + lines)
    }

    /// The bounds that the tests assert, and the solution's new constants that they come within one of.
    pub fn limits(&self) -> Vec<String> {
        static BOUND: LazyLock<Regex> = LazyLock::new(|| {
            let compared = r"(?i:(less|greater)(than)?(or)?(equal)?|below|above|at_?most|at_?least)\(.*?|\bassert\b.* [<>]=? ";
            Regex::new(&format!(r"(?:{compared})\b(?<number>\d[\d_]*)")).expect("it is tested")
        });
        static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)\b(?<name>[A-Z][A-Z0-9_]{2,}|(?:max|min)\w+)(?:: *\w+)? *= *(?<number>\d[\d_]*)[;,]?\s*$")
                .expect("it is tested")
        });
        let number =
            |text: &str| text.replace('_', "").parse::<u64>().ok().filter(|it| *it >= SMALLEST_LIMIT);
        let mut limits = Vec::new();
        for (case, lines) in &self.cases {
            let is_a_bound =
                |line: &&str| BOUND.captures(line).and_then(|it| number(&it["number"])).is_some();
            let bounds = lines.lines().filter(is_a_bound);
            limits.extend(bounds.map(|line| format!("{}: {}", case.name, clip(line.trim(), 160))));
        }
        let code = self.code(&[]);
        let used: BTreeSet<u64> =
            code.split(|c: char| !c.is_ascii_digit() && c != '_').filter_map(number).collect();
        for constant in CONSTANT.captures_iter(&self.solution) {
            let is_met = |limit: u64| used.range(limit - 1..=limit.saturating_add(1)).next().is_some();
            if number(&constant["number"]).is_some_and(is_met) {
                limits.push(format!("{} is {}", &constant["name"], &constant["number"]));
            }
        }
        limits.truncate(MOST_LIMITS);
        limits
    }
}

/// Each source file of the solution, before and after, without the tests inside it.
pub fn sources(change: &Change) -> impl Iterator<Item = (&String, [String; 2])> {
    let paths = change.solution.iter().filter(|path| kind_given(path, false) == FileKind::Source);
    paths.map(|path| {
        (path, [&change.before, &change.after].map(|tree| inline_tests::split(&tree.text(path)).0))
    })
}

/// Without comments.
pub fn new_lines(before: &str, after: &str) -> String {
    let old: HashSet<&str> = before.lines().map(str::trim).collect();
    let new = after.lines().filter(|line| !old.contains(line.trim()) && !is_comment(line));
    new.flat_map(|line| [line, "\n"]).collect()
}

pub fn words(text: &str) -> HashSet<&str> {
    let words = text.split(|c: char| !(c.is_alphanumeric() || c == '_'));
    words.filter(|word| word.starts_with(|c: char| !c.is_numeric())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(path: &str, text: &str, solution: &str) -> NewTests {
        let private_names = ["_helper".to_owned()].into();
        let mut tests = NewTests { solution: solution.into(), private_names, ..NewTests::default() };
        tests.add_file(path, text, &Vec::from_iter((1..).zip(text.lines())));
        tests
    }

    #[test]
    fn only_the_tests_that_use_a_private_name_need_it() {
        let text = "import a\n@rows(1, 2)\ndef test_in(n):\n    assert a._helper(n)\ndef test_out():\n    assert a.f()\n";
        let tests = added("test_a.py", text, "");
        assert_eq!(["test_in[1]", "test_out"].map(|name| tests.needs_a_private_name(name)), [true, false]);
        assert_eq!(tests.code(&["test_in[1]".into()]), "import a\ndef test_out():\n    assert a.f()\n");
    }

    #[test]
    fn a_loop_whose_title_is_a_sum_is_known_by_its_start() {
        let text = "for (const n of all) test('digits ' + n, () => _helper(n));\ntest('twice ' + 2, f);\n";
        let tests = added("a.test.js", text, "");
        assert_eq!(["digits 22", "twice 2"].map(|name| tests.needs_a_private_name(name)), [true, false]);
    }

    #[test]
    fn a_bound_and_a_constant_that_the_tests_meet_are_limits() {
        let text = "it('is small', () => {\n  expect(bytes).toBeLessThan(640);\n  expect(n).toBeGreaterThan(0);\n  fails(pad(256));\n});";
        let tests = added("a.test.js", text, "const MAX_NAME = 255;\nconst RETRY_MS = 500;\n");
        assert_eq!(tests.limits(), ["is small: expect(bytes).toBeLessThan(640);", "MAX_NAME is 255"]);
    }
}

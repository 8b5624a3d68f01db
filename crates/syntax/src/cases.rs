//! The test cases that a file declares.

use std::ops::RangeInclusive;

use tree_sitter::Node;

use crate::inline_tests::marks_a_test;
use crate::{Code, Language, Lines, lines_of};

/// What a test's `it` or `test` may be followed by, if it is to run.
const VARIANTS: [&str; 6] = ["only", "each", "for", "concurrent", "sequential", "serial"];

#[derive(Debug)]
pub struct Case {
    pub name: String,
    /// False if the runner fills in the rest of the name.
    is_whole: bool,
    pub lines: RangeInclusive<usize>,
}

impl Case {
    /// `id` is a test's place: its file or program, its groups and its name, joined by ` > ` or `::`.
    pub fn is(&self, id: &str) -> bool {
        self.follows(&[" > ", "::"], id)
    }

    /// `name` is that of a JUnit file, where jest joins a test to its groups with a space.
    pub fn is_reported_as(&self, name: &str) -> bool {
        self.follows(&[" ", "::"], &format!(" {name}"))
    }

    fn follows(&self, joints: &[&str], id: &str) -> bool {
        joints.iter().any(|joint| {
            let start = format!("{joint}{}", self.name);
            let mut rests = id.match_indices(&start).map(|(at, _)| &id[at + start.len()..]);
            // What may follow is a parameter, a subtest, or the number of a namesake.
            let ends = |rest: &str| {
                rest.is_empty() || ["[", "/", "::", " > ", " #"].iter().any(|it| rest.starts_with(it))
            };
            rests.any(|rest| !self.is_whole || ends(rest))
        })
    }
}

impl Code {
    /// The cases that have one of `lines`.
    pub fn cases(&self, lines: &Lines) -> Vec<Case> {
        let is_touched = |first, last| lines.range(lines_of(first, last)).next().is_some();
        let mut cases = Vec::new();
        for item in self.items_marked(marks_a_test) {
            if is_touched(item.first_attribute, item.node) {
                let lines = lines_of(item.first_attribute, item.node);
                cases.push(Case { name: self.field(item.node, "name").into(), is_whole: true, lines });
            }
        }
        self.walk(|node| {
            let Some(case) = self.case_at(node) else { return true };
            if is_touched(node, node) {
                cases.push(case);
            }
            false
        });
        cases.retain(|case| !case.name.is_empty());
        cases
    }

    fn case_at(&self, node: Node<'_>) -> Option<Case> {
        let (function, prefix) = match (self.language, node.kind()) {
            (Language::Python, "decorated_definition") => (node.child_by_field_name("definition")?, "test"),
            (Language::Python, "function_definition") => (node, "test"),
            (Language::Go, "function_declaration") => (node, "Test"),
            (language, "call_expression") if language.is_script() => return self.called_case(node),
            _ => return None,
        };
        let name = self.field(function, "name");
        if name.starts_with(prefix) && name != "TestMain" {
            Some(Case { name: name.into(), is_whole: true, lines: lines_of(node, node) })
        } else {
            None
        }
    }

    fn called_case(&self, call: Node<'_>) -> Option<Case> {
        let called = self.field(call, "function");
        // Node's runner is itself the function that declares a test.
        let called =
            if called.starts_with("require(") && called.contains("node:test") { "test" } else { called };
        let mut words = called.split(['(', '`', '<']).next()?.split('.');
        if !matches!(words.next()?, "it" | "test") || !words.all(|word| VARIANTS.contains(&word)) {
            return None;
        }
        let whole = call.child_by_field_name("arguments")?.named_child(0)?;
        let starts = std::iter::successors(Some(whole), |sum| sum.child_by_field_name("left"));
        let title = starts.last().filter(|start| start.kind().contains("string"))?;
        let is_alone = title == whole;
        let title = self.text(title);
        let title = title.get(1..title.len().checked_sub(1)?)?;
        let name = title.split(['$', '%', '\\']).next()?;
        Some(Case { name: name.into(), is_whole: is_alone && name == title, lines: lines_of(call, call) })
    }
}

#[cfg(test)]
mod tests {
    use crate::tests::code;

    /// The `ids` that are a case with one of `lines`.
    fn touched<'a>(path: &str, text: &str, lines: &[usize], ids: &[&'a str]) -> Vec<&'a str> {
        let cases = code(path, text).cases(&lines.iter().copied().collect());
        ids.iter().copied().filter(|id| cases.iter().any(|case| case.is(id))).collect()
    }

    #[test]
    fn a_case_is_known_by_its_name_if_one_of_its_lines_changed() {
        let script = "describe('g', () => {\nit('adds', () => {\n f();\n});\nit('adds more', f);\n\
                      it.each([1])('halves %d', f);\nit.skip('later', f);\n});";
        let ids =
            ["a > g > adds", "a > g > adds #2", "a > g > halves 1", "a > g > adds more", "a > g > later"];
        assert_eq!(touched("a.ts", script, &[1, 3, 6, 7], &ids), ids[..3]);
        let python = "class TestA:\n  @mark(1)\n  def test_a(self): pass\n  def test_ab(self): pass\n";
        let ids = ["a.py::TestA::test_a[1]", "a.py::TestA::test_ab"];
        assert_eq!(touched("a.py", python, &[2], &ids), ids[..1]);
        let rust = "#[cfg(test)]\nmod tests {\n#[test]\nfn old() {}\n#[tokio::test]\nasync fn new() {}\n}";
        let ids = ["lib > tests::new", "lib > tests::old"];
        assert_eq!(touched("a.rs", rust, &[6], &ids), ids[..1]);
        let go = "package a\nfunc TestOld(t *T) {}\nfunc TestNew(t *T) {}\n";
        assert_eq!(
            touched("a_test.go", go, &[3], &["a.test > TestNew", "a.test > TestOld"]),
            ["a.test > TestNew"]
        );
    }
}

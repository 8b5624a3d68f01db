//! What a diff of source says, in a form that tells two versions of one piece of work from two pieces.

use std::collections::BTreeSet;

/// How a line begins that changes nothing about a program: a comment, or a print for debugging.
const IDLE_STARTS: [&str; 14] = [
    "//",
    "/*",
    "* ",
    "*/",
    "# ",
    "-- ",
    "console.log(",
    "console.debug(",
    "debugger",
    "print(",
    "breakpoint(",
    "dbg!(",
    "eprintln!(",
    "fmt.Print",
];
/// One version takes up another if it has one in so many of its marks.
const MARKS_PER_SHARED_MARK: usize = 4;
const MOST_STRAY_LINES: u64 = 2;

#[derive(Default)]
pub struct Edits {
    /// The words that the added lines bring and the code around them lacks.
    words: BTreeSet<String>,
    /// The lines that it changes or removes, each after its file.
    replaced: BTreeSet<String>,
}

impl Edits {
    /// `diff` is a unified one, with much context.
    pub fn parse(diff: &str) -> Self {
        let mut edits = Self::default();
        let mut old_words = BTreeSet::new();
        for file in flow_bench_source::diff::files(diff) {
            for line in file.lines() {
                let code = line.text.trim();
                if IDLE_STARTS.iter().any(|start| code.starts_with(start)) {
                    continue;
                }
                match line.sign {
                    '+' => edits.words.extend(words(code).map(String::from)),
                    _ => old_words.extend(words(code)),
                }
                if line.sign == '-' && words(code).next().is_some() {
                    edits.replaced.insert(format!("{}\n{code}", file.path));
                }
            }
        }
        edits.words.retain(|word| !old_words.contains(word.as_str()));
        edits
    }

    /// Whether it holds the work of `other`, or does that work again: it brings the same names, or changes the same
    /// lines.
    pub fn takes_up(&self, other: &Self) -> bool {
        let shared = self.words.intersection(&other.words).count()
            + self.replaced.intersection(&other.replaced).count();
        shared > 0 && shared * MARKS_PER_SHARED_MARK >= other.marks()
    }

    /// Whether these edits, of so many lines, are a slip of the hand beside the work of `other`.
    pub fn is_stray(&self, lines: u64, other: &Self) -> bool {
        let is_slight = lines <= MOST_STRAY_LINES || self.marks() == 0;
        is_slight
            && other.marks() > 2 * self.marks()
            && self.replaced.is_disjoint(&other.replaced)
            && !self.takes_up(other)
    }

    fn marks(&self) -> usize {
        self.words.len() + self.replaced.len()
    }
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| !c.is_numeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEATURE: &str = "+exports.double = (n) => 2 * n;\n+exports.half = (n) => n / 2;";

    fn edits(hunk: &str) -> Edits {
        Edits::parse(&format!(
            "diff --git a/m.js b/m.js\n--- a/m.js\n+++ b/m.js\n@@ -1 +1 @@\n exports.one = 1;\n{hunk}\n"
        ))
    }

    #[test]
    fn another_version_of_the_work_takes_it_up_and_is_no_stray_edit() {
        for (later, earlier) in [
            (FEATURE, "+exports.double = (x) => x;"),
            ("+exports.double = exports.half = Math.abs;", FEATURE),
            ("-return a - b;\n+return a + b;", "-return a - b;\n+const sum = a * b;\n+return sum;"),
        ] {
            let (later, earlier) = (edits(later), edits(earlier));
            assert!(later.takes_up(&earlier) && !later.is_stray(2, &earlier));
        }
    }

    #[test]
    fn a_note_a_print_and_a_slight_edit_elsewhere_are_stray() {
        for (stray, lines) in [
            ("+// double and half\n+// go\n+// here", 3),
            ("+console.log(double);", 1),
            ("+exports.version = 2;", 1),
        ] {
            assert!(edits(stray).is_stray(lines, &edits(FEATURE)), "{stray}");
            assert!(
                !edits(stray).takes_up(&edits(FEATURE)) && !edits(FEATURE).is_stray(2, &edits(stray)),
                "{stray}"
            );
        }
    }
}

//! The titles of a script's tests and groups, by which the rows of one parametrised test are found.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::Code;

/// Stands for what a runner fills in.
const HOLE: &str = "…";
const JOINT: &str = " > ";

/// The title with the most fixed text comes first.
pub struct Titles(Vec<Title>);

struct Title {
    /// With a [`HOLE`] for each value of a row.
    text: String,
    /// `None` if it has no hole.
    pattern: Option<Regex>,
}

impl Titles {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a Code>) -> Self {
        let mut titles = Vec::new();
        for code in files.into_iter().filter(|code| code.language.is_script()) {
            code.walk(|node| {
                titles.extend(code.title_at(node).iter().flat_map(|text| text.split(JOINT)).map(Title::new));
                true
            });
        }
        titles.sort_by_key(|title| std::cmp::Reverse(title.text.replace(HOLE, "").len()));
        Self(titles)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether several tests were written with the title that a reported name ends in.
    pub fn is_repeated(&self, name: &str) -> bool {
        let mut titles = self.0.iter();
        let title = titles.find(|title| title.restore(name).is_some());
        title.is_some_and(|title| titles.any(|other| other.text == title.text))
    }

    /// A test's name as a runner reports it, without the values that a table or a loop put into it.
    pub fn without_values(&self, name: &str) -> String {
        let plain = |part: &str| self.0.iter().find_map(|title| title.restore(part)).unwrap_or(part.into());
        name.split(JOINT).map(plain).collect::<Vec<_>>().join(JOINT)
    }
}

impl Title {
    fn new(text: &str) -> Self {
        let fixed: Vec<String> = text.split(HOLE).map(regex::escape).collect();
        let pattern = || Regex::new(&format!("(?s)(?:^| )({})$", fixed.join(".*"))).ok();
        Self { text: text.into(), pattern: if fixed.len() > 1 { pattern() } else { None } }
    }

    /// Jest and mocha join a test's groups and its title with spaces, so a title may be the end of a name.
    fn restore(&self, name: &str) -> Option<String> {
        let groups = match &self.pattern {
            Some(pattern) => &name[..pattern.captures(name)?.get(1)?.start()],
            None => name.strip_suffix(&self.text).filter(|rest| rest.is_empty() || rest.ends_with(' '))?,
        };
        Some(format!("{groups}{}", self.text))
    }
}

impl Code {
    fn title_at(&self, call: Node<'_>) -> Option<String> {
        static VALUE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"%[sdifjoOp#$]|\$\w[\w.]*").expect("it is tested"));
        let called = self.field(call, "function").split(['(', '`', '<']).next()?;
        let declares =
            called.split('.').take(2).any(|word| matches!(word, "it" | "test" | "describe" | "suite"));
        let arguments = call.child_by_field_name("arguments").filter(|_| declares)?;
        let title = arguments.named_child(0).filter(|_| arguments.named_child_count() > 1)?;
        let text = self.fixed_text(title);
        let has_a_table = called.ends_with(".each") || called.ends_with(".for");
        Some(if has_a_table { VALUE.replace_all(&text, HOLE).into() } else { text })
    }

    /// With a [`HOLE`] for whatever is computed.
    fn fixed_text(&self, title: Node<'_>) -> String {
        let mut text = String::new();
        let mut pending = vec![title];
        while let Some(part) = pending.pop() {
            match part.kind() {
                "string" | "template_string" => {
                    pending.extend(Vec::from_iter(part.named_children(&mut part.walk())).into_iter().rev())
                }
                "binary_expression" if self.field(part, "operator") == "+" => {
                    pending.extend(["right", "left"].iter().filter_map(|side| part.child_by_field_name(side)))
                }
                "string_fragment" => text += self.text(part),
                "escape_sequence" => text += self.text(part).get(1..).unwrap_or_default(),
                _ => text += HOLE,
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::code;

    #[test]
    fn the_rows_of_a_table_or_a_loop_get_one_name_and_other_tests_keep_theirs() {
        let script = "describe('sums', () => {
            it.each([[1, 2]])('adds %i to %i', f); it('adds one to nothing', f); it('doesn\\'t cost $5', f);
            for (const row of rows) { test(`halves ${row.n}`, f); test(row.input, f); test('twice ' + row.n + '!', f); } });
            describe.each(units)('in $name', () => { it('rounds', f); });";
        let titles = Titles::of([&code("a.ts", script)]);
        for (reported, plain) in [
            ("sums > adds 1 to 2", "sums > adds … to …"),
            ("sums adds 1 to 2", "sums adds … to …"),
            ("sums > adds one to nothing", "sums > adds one to nothing"),
            ("sums doesn't cost $5", "sums doesn't cost $5"),
            ("sums > twice 2!", "sums > twice …!"),
            ("sums > halves 4", "sums > halves …"),
            ("sums > https://a.example/b", "sums > …"),
            ("in metres > rounds", "in … > rounds"),
        ] {
            assert_eq!(titles.without_values(reported), plain);
        }
    }
}

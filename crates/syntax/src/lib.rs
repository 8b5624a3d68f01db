//! Finds tests and declarations in code, and the places for small faults.
//!
//! Internal to flow-bench: the Rust API may change in any release.

mod cases;
mod declarations;
mod faults;
mod inline_tests;
mod titles;

use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};

pub use cases::Case;
pub use declarations::Declaration;
pub use faults::Fault;
pub use titles::Titles;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// A longer file is generated or vendored.
pub const MOST_BYTES: usize = 1 << 20;
/// The parser reports after every hundred steps, and sound code takes about a step a byte.
const MOST_REPORTS: usize = MOST_BYTES / 20;

/// Numbers of lines, from 1.
pub type Lines = BTreeSet<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Python,
    Rust,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "py" => Self::Python,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }

    pub fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
        }
    }
}

/// One parsed file. It is kept as bytes, so that a fault changes nothing else in a file of any encoding.
pub struct Code {
    pub language: Language,
    bytes: Vec<u8>,
    tree: Tree,
}

impl Code {
    /// `None` for another language, and for a file that is too long or too tangled.
    pub fn parse(path: &str, bytes: Vec<u8>) -> Option<Self> {
        let language = Language::of(path).filter(|_| bytes.len() <= MOST_BYTES)?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;
        let mut reports = 0;
        let mut goes_on = |_: &ParseState| {
            reports += 1;
            if reports > MOST_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut goes_on);
        let tree = parser.parse_with_options(
            &mut |at, _| bytes.get(at..).unwrap_or_default(),
            None,
            Some(options),
        )?;
        Some(Self { language, bytes, tree })
    }

    /// Empty if the node is no UTF-8.
    fn text(&self, node: Node<'_>) -> &str {
        self.bytes.get(node.byte_range()).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    fn field(&self, node: Node<'_>, name: &str) -> &str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }

    /// Visits the nodes in the file's order, and the children of those for which `enters` holds. Code can nest
    /// deeper than a stack, so this does not recurse.
    fn walk<'a>(&'a self, mut enters: impl FnMut(Node<'a>) -> bool) {
        let mut cursor = self.tree.walk();
        loop {
            if enters(cursor.node()) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }
}

fn lines_of(first: Node<'_>, last: Node<'_>) -> RangeInclusive<usize> {
    first.start_position().row + 1..=last.end_position().row + 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub fn code(path: &str, text: &str) -> Code {
        Code::parse(path, text.into()).unwrap()
    }

    pub fn all() -> Lines {
        (1..100).collect()
    }

    #[test]
    fn deep_code_is_walked_and_long_code_is_not_parsed() {
        let deep = format!("x = {}1{}", "(".repeat(20_000), ")".repeat(20_000));
        assert_eq!(code("a.js", &deep).faults(&all()).len(), 1);
        assert!(Code::parse("a.js", vec![b' '; MOST_BYTES + 1]).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_fault_changes_any_bytes_that_it_is_found_in(
            text in r##"(if |return |not |fn t|it\(|#\[test\]|é|[-+<!=(){};:"a19 \n]){0,60}"##,
            stray in any::<u8>(),
        ) {
            let bytes = [text.as_bytes(), &[stray]].concat();
            for path in ["a.js", "a.ts", "a.py", "a.rs", "a.go"] {
                let code = Code::parse(path, bytes.clone()).unwrap();
                code.cases(&all());
                code.declarations();
                Titles::of([&code]).without_values(&text);
                code.with_tests_of(&code);
                for fault in code.faults(&all()) {
                    prop_assert_ne!(code.with(&fault), bytes.clone());
                }
            }
        }
    }
}

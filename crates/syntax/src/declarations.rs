//! The names that a file declares, each with its signature and without its body or value.

use std::ops::Range;

use tree_sitter::Node;

use crate::{Code, Language};

/// The kinds of node that have a `name`, in any of the grammars.
const NAMED: [&str; 25] = [
    "abstract_class_declaration",
    "class_declaration",
    "class_definition",
    "const_item",
    "const_spec",
    "enum_declaration",
    "enum_item",
    "function_declaration",
    "function_definition",
    "function_item",
    "function_signature",
    "function_signature_item",
    "generator_function_declaration",
    "interface_declaration",
    "method_declaration",
    "method_definition",
    "mod_item",
    "static_item",
    "struct_item",
    "trait_item",
    "type_alias_declaration",
    "type_item",
    "type_spec",
    "var_spec",
    "variable_declarator",
];
/// Nodes that only put a keyword before a declaration.
const PREFIXES: [&str; 7] = [
    "ambient_declaration",
    "const_declaration",
    "export_statement",
    "lexical_declaration",
    "type_declaration",
    "var_declaration",
    "variable_declaration",
];
/// What is declared in these is local.
const BODIES: [&str; 2] = ["statement_block", "block"];

#[derive(Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: String,
    /// On one line.
    pub signature: String,
}

impl Code {
    pub fn declarations(&self) -> Vec<Declaration> {
        let mut comments = Vec::new();
        let mut found = Vec::new();
        let mut class_bodies = Vec::new();
        self.walk(|node| {
            if node.is_extra() && node.kind().contains("comment") {
                comments.push(node.byte_range());
            } else if node.kind() == "class_definition" {
                class_bodies.extend(node.child_by_field_name("body").map(|body| body.id()));
            }
            found.extend(self.declared_name(node).map(|name| (name, node)));
            !BODIES.contains(&node.kind()) || class_bodies.last() == Some(&node.id())
        });
        let declaration = |(name, node): (&str, Node<'_>)| Declaration {
            name: name.into(),
            signature: self.on_one_line(start_of(node)..end_of_signature(node), &comments),
        };
        found.into_iter().map(declaration).collect()
    }

    fn declared_name(&self, node: Node<'_>) -> Option<&str> {
        let name = match node.kind() {
            kind if NAMED.contains(&kind) => self.field(node, "name"),
            "impl_item" if node.child_by_field_name("trait").is_some() => {
                self.field(node, "type").trim_start_matches('&').split('<').next()?
            }
            "assignment_expression" if self.language.is_script() => {
                self.field(node, "left").rsplit_once('.')?.1
            }
            "assignment" if self.language == Language::Python => self.field(node, "left"),
            _ => return None,
        };
        // A pattern that takes a value apart names several things, and has no signature.
        let is_a_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$#".contains(c));
        is_a_name.then_some(name)
    }

    fn on_one_line(&self, span: Range<usize>, comments: &[Range<usize>]) -> String {
        let mut bytes = self.bytes[span.clone()].to_vec();
        let first = comments.partition_point(|comment| comment.start < span.start);
        for comment in comments[first..].iter().take_while(|comment| comment.end <= span.end) {
            bytes[comment.start - span.start..comment.end - span.start].fill(b' ');
        }
        let line = String::from_utf8_lossy(&bytes).split_whitespace().collect::<Vec<_>>().join(" ");
        // Without its arrow, `twice = n =>` would read as a value.
        let line = match line.strip_suffix("=>") {
            Some(start) if start.contains('(') => start.trim_end(),
            Some(_) => &line,
            None => line.trim_end_matches([' ', '=', ':', ';']),
        };
        let breaks = [("( ", "("), (", )", ")"), (" )", ")"), ("< ", "<"), (", >", ">")];
        breaks.iter().fold(line.into(), |line: String, (broken, joined)| line.replace(broken, joined))
    }
}

fn start_of(mut node: Node<'_>) -> usize {
    // Of `const a = 1, b = 2`, the second must not bring the value of the first.
    while node.prev_named_sibling().is_none_or(|before| before.kind() != node.kind())
        && let Some(parent) = node.parent().filter(|parent| PREFIXES.contains(&parent.kind()))
    {
        node = parent;
    }
    node.start_byte()
}

fn end_of_signature(node: Node<'_>) -> usize {
    let rest = match node.kind() {
        "type_spec" | "type_item" => node.child_by_field_name("type"),
        _ => ["body", "value", "right"].iter().find_map(|field| node.child_by_field_name(field)),
    };
    let Some(rest) = rest else { return node.end_byte() };
    let is_a_function = rest.kind().contains("function");
    rest.child_by_field_name("body").filter(|_| is_a_function).unwrap_or(rest).start_byte()
}

#[cfg(test)]
mod tests {
    use crate::tests::code;

    #[test]
    fn a_signature_is_whole_and_has_no_body_and_no_value() {
        let long = (0..99).map(|n| format!("option{n}: number")).collect::<Vec<_>>().join(", ");
        let (long_function, long_signature) =
            (format!("function f({long}) {{}}"), format!("function f({long})"));
        for (path, text, expected) in [
            ("a.js", "exports.half = (n) => n / 2;", &["exports.half = (n)"][..]),
            ("a.js", "const RATE = (1 + 2) * 3, B = 1;\nconst { c } = d;", &["const RATE", "B"]),
            (
                "a.js",
                "class A {\n  send(data, { binary } = {}) {\n    const local = go(1);\n  }\n}",
                &["class A", "send(data, { binary } = {})"],
            ),
            (
                "a.ts",
                "export function f<T extends { a: 1 } = B>(\n  a: T, // why\n): { b: T } { return a }",
                &["export function f<T extends { a: 1 } = B>(a: T): { b: T }"],
            ),
            ("a.ts", &long_function, &[&long_signature]),
            (
                "a.py",
                "def f(\n    a: int = 1,\n) -> dict[str, int]: return 7\nLIMIT = 9\nclass A(B):\n  def m(self):\n    x = 1",
                &["def f(a: int = 1) -> dict[str, int]", "LIMIT", "class A(B)", "def m(self)"],
            ),
            (
                "a.rs",
                "pub const fn new(a: u8) -> Self { A }\nimpl Default for A {}\nconst B: u8 = 3;",
                &["pub const fn new(a: u8) -> Self", "impl Default for A", "const B: u8"],
            ),
            (
                "a.go",
                "package a\nfunc (s *Set) Has(k string) bool { return true }\ntype Set struct { a int }",
                &["func (s *Set) Has(k string) bool", "type Set"],
            ),
        ] {
            let found: Vec<String> =
                code(path, text).declarations().into_iter().map(|found| found.signature).collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}

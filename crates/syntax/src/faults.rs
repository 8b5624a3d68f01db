//! Small faults that a test of a line should notice. Each place has one, chosen so that it seldom leaves the
//! behaviour as it was: a comparison is negated, and not moved by one.

use std::ops::Range;

use tree_sitter::Node;

use crate::{Code, Language, Lines, lines_of};

/// Each operator, and what it becomes.
const OPERATORS: [(&str, &str); 24] = [
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("<", ">="),
    ("<=", ">"),
    (">", "<="),
    (">=", "<"),
    ("is", "is not"),
    ("is not", "is"),
    ("in", "not in"),
    ("not in", "in"),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "*"),
    ("//", "*"),
    ("%", "*"),
    ("+=", "-="),
    ("-=", "+="),
];
/// A call with one of these words in its name only reports, which tests seldom check.
const REPORTING: [&str; 9] =
    ["console", "log", "logger", "logging", "print", "println", "printf", "warnings", "debug"];
/// Nodes in which nothing runs, beside those whose kind ends in `type`.
const INERT: [&str; 8] = [
    "ERROR",
    "type_annotation",
    "type_arguments",
    "type_alias_declaration",
    "interface_declaration",
    "ambient_declaration",
    "attribute_item",
    "inner_attribute_item",
];
/// A fault holds a copy of its code, and conditions can nest.
const LONGEST_PLACE: usize = 2_000;

#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub was: String,
    pub becomes: String,
    range: Range<usize>,
}

impl Code {
    /// The faults that begin in `lines` and outside the file's own tests, in the file's order.
    pub fn faults(&self, lines: &Lines) -> Vec<Fault> {
        let tests = self.inline_test_lines();
        let mut faults = Vec::new();
        self.walk(|node| {
            let kind = node.kind();
            let is_inert = kind.ends_with("type") || INERT.contains(&kind);
            if is_inert || lines.range(lines_of(node, node)).next().is_none() {
                return false;
            }
            if let Some((place, becomes)) = self.fault_of(node) {
                let (line, was) = (place.start_position().row + 1, self.text(place));
                if lines.contains(&line) && !tests.contains(&line) && (1..LONGEST_PLACE).contains(&was.len())
                {
                    faults.push(Fault { line, was: was.into(), becomes, range: place.byte_range() });
                }
            }
            true
        });
        faults.sort_by_key(|fault| fault.range.start);
        faults
    }

    /// The file with one of its faults.
    pub fn with(&self, fault: &Fault) -> Vec<u8> {
        [&self.bytes[..fault.range.start], fault.becomes.as_bytes(), &self.bytes[fault.range.end..]].concat()
    }

    /// The node to replace, and what replaces it.
    fn fault_of<'a>(&self, node: Node<'a>) -> Option<(Node<'a>, String)> {
        let is_python = self.language == Language::Python;
        match node.kind() {
            "binary_expression"
            | "binary_operator"
            | "boolean_operator"
            | "comparison_operator"
            | "augmented_assignment_expression"
            | "augmented_assignment"
            | "compound_assignment_expr"
            | "assignment_statement" => self.other_operator(node),
            "true" => Some((node, if is_python { "False" } else { "false" }.into())),
            "false" => Some((node, if is_python { "True" } else { "true" }.into())),
            "number" | "integer" | "float" | "integer_literal" | "float_literal" | "int_literal" => {
                Some((node, one_more(self.text(node))?))
            }
            "if_statement" | "elif_clause" | "if_expression" | "ternary_expression" => {
                let mut condition = node.child_by_field_name("condition")?;
                if condition.kind() == "parenthesized_expression" {
                    condition = condition.named_child(0)?;
                }
                // A comparison has a fault of its own, and Rust's `if let` cannot be negated.
                if self.other_operator(condition).is_some() || condition.kind().starts_with("let_") {
                    return None;
                }
                Some((
                    condition,
                    format!("{}({})", if is_python { "not " } else { "!" }, self.text(condition)),
                ))
            }
            "return_statement" | "return_expression" => {
                let value = node.named_child(0)?;
                self.longer_string(if value.kind() == "expression_list" {
                    value.named_child(0)?
                } else {
                    value
                })
            }
            "arrow_function" => self.longer_string(node.child_by_field_name("body")?),
            "expression_statement" => {
                let mut call = node.named_child(0)?;
                if call.kind().starts_with("await") {
                    call = call.named_child(0)?;
                }
                let called = self.text(call.child_by_field_name("function")?).to_lowercase();
                let mut words = called.split(|c: char| !c.is_alphanumeric());
                // No object can be made without its `super`, whatever a test checks.
                if words.any(|word| REPORTING.contains(&word) || word == "super") {
                    return None;
                }
                Some((node, if is_python { "pass" } else { "{}" }.into()))
            }
            _ => None,
        }
    }

    fn other_operator<'a>(&self, node: Node<'a>) -> Option<(Node<'a>, String)> {
        let operator = node.child_by_field_name("operator").or(node.child_by_field_name("operators"))?;
        let (was, becomes) = OPERATORS.iter().find(|(was, _)| *was == operator.kind())?;
        let is_unary = operator.start_byte() == node.start_byte();
        // Text and lists cannot be subtracted, so any test that reaches the line would fail, whatever it checks.
        let is_arithmetic = ["+", "+=", "*", "%"].contains(was);
        if is_unary
            || (is_arithmetic && joins_text(node))
            || (*was == "in" && self.language != Language::Python)
        {
            return None;
        }
        // The spaces keep `a*+b` from becoming `a++b`.
        Some((operator, format!(" {becomes} ")))
    }

    fn longer_string<'a>(&self, node: Node<'a>) -> Option<(Node<'a>, String)> {
        let end = node.child(node.child_count().checked_sub(1)?)?;
        let is_string = node.kind().contains("string") && self.text(end).ends_with(['"', '\'', '`']);
        let start =
            self.text(node).strip_suffix(self.text(end)).filter(|_| is_string && end.child_count() == 0)?;
        Some((node, format!("{start}?{}", self.text(end))))
    }
}

/// Whether a literal string or list is among the last operands of a chain such as `a + "," + b`.
fn joins_text(node: Node<'_>) -> bool {
    let chain = std::iter::successors(Some(node), |node| node.child_by_field_name("left")).take(20);
    let mut operands = chain.flat_map(|node| [Some(node), node.child_by_field_name("right")]).flatten();
    operands.any(|operand| operand.kind().contains("string") || matches!(operand.kind(), "list" | "tuple"))
}

/// Only for a plain decimal number.
fn one_more(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_at(number.find('.').unwrap_or(number.len()));
    let whole: u32 =
        whole.replace('_', "").parse().ok().filter(|_| whole == "0" || !whole.starts_with('0'))?;
    Some(format!("{}{fraction}", u64::from(whole) + 1))
}

#[cfg(test)]
mod tests {
    use crate::tests::{all, code};

    /// Also checks that the file still parses with each.
    fn faults(path: &str, text: &str) -> String {
        let sound = code(path, text);
        let mut found = Vec::new();
        for fault in sound.faults(&all()) {
            let faulty = String::from_utf8(sound.with(&fault)).unwrap();
            assert!(!code(path, &faulty).tree.root_node().has_error(), "{faulty}");
            found.push(format!("{} → {}", fault.was, fault.becomes.trim()));
        }
        found.join(", ")
    }

    #[test]
    fn scripts_have_the_faults_that_their_lines_show() {
        let script = "function f(a) { // a + 1\n if (!a.ok) return 'no';\n console.log(a);\n a.save();\n \
                      return a.n >= 2 && 'n' + a.n + a.m; }\nconst g = () => '';";
        let expected = "!a.ok → !(!a.ok), 'no' → 'no?', a.save(); → {}, >= → <, 2 → 3, && → ||, '' → '?'";
        assert_eq!(faults("a.js", script), expected);
        let typed =
            "type A = 1 | true;\nconst f = (a: Array<2>, b: number): boolean => a[0] * b < 1.5 || false;";
        assert_eq!(faults("a.ts", typed), "0 → 1, * → +, < → >=, 1.5 → 2.5, || → &&, false → true");
        assert_eq!(faults("a.tsx", "const a = <b>{n - m}</b>;"), "- → +");
    }

    #[test]
    fn so_does_python() {
        let python = "def f(a: Literal[1]):\n    '''a + 1'''\n    if a is not None:\n        a.save()\n    elif a:\n        \
                      a += '%d' % a\n        return f'{a}'\n    return a not in b or True\n";
        let expected = "is not → is, a.save() → pass, a → not (a), += → -=, f'{a}' → f'{a}?', not in → in, or → and, True → False";
        assert_eq!(faults("a.py", python), expected);
    }

    #[test]
    fn so_do_rust_and_go() {
        let rust = "#[repr(align(8))]\nstruct A([u8; 4]);\nfn f(a: Vec<u8>) -> bool {\n if let Some(n) = g() { h(n); }\n \
                    if a.is_empty() { return true; }\n a.len() % 1_0 != 0xf\n}\n#[cfg(test)]\nmod tests { fn t() { 1 + 1; } }";
        let expected = "h(n); → {}, a.is_empty() → !(a.is_empty()), true → false, % → *, 1_0 → 11, != → ==";
        assert_eq!(faults("a.rs", rust), expected);
        let go = "package a\nfunc f(a int) (string, bool) {\n a -= 0755\n fmt.Println(a)\n g(a)\n if a == 0 { return \"no\", false }\n}\n";
        assert_eq!(faults("a.go", go), "-= → +=, g(a) → {}, == → !=, 0 → 1, \"no\" → \"no?\", false → true");
    }

    #[test]
    fn only_the_given_lines_get_faults_and_no_other_byte_changes() {
        let text = b"\xef\xbb\xbf// caf\xe9\r\na = b + c;\r\nd = e +\r\n  f - g;\r\n";
        let code = crate::Code::parse("a.js", text.into()).unwrap();
        let [fault] = &code.faults(&[4].into())[..] else { panic!("line 4 has one operator") };
        assert_eq!(code.with(fault), b"\xef\xbb\xbf// caf\xe9\r\na = b + c;\r\nd = e +\r\n  f  +  g;\r\n");
    }
}

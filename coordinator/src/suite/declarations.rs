//! The names that a source file declares, each with its signature and without its body.

use std::sync::LazyLock;

use regex::Regex;

const LONGEST_SIGNATURE: usize = 600;
const KEYWORDS: [&str; 8] = ["if", "for", "while", "switch", "catch", "function", "return", "with"];

const SCRIPT: &str = r"(?mx)
      ^[\ \t]*(?:export\ |default\ |declare\ |abstract\ |async\ )*(?:function\*?|class|interface|type|enum)\ +(?<a>[\w$]+)
    | ^(?:export\ )?(?:const|let|var)\ +(?<b>[\w$]+)
    | ^(?:(?:module\.)?exports|[\w$]+(?:\.prototype)?)\.(?<c>[\w$]+)\ *=
    | ^(?:\ {2}|\ {4}|\t)(?:static\ |async\ |get\ |set\ |public\ )*(?<method>[\w$]+)(?:<.*>)?\(";
const PYTHON: &str = r"(?m)^[ \t]*(?:async def|def|class) +(?<a>\w+)|^(?<b>[A-Z][A-Z0-9_]+) *[:=]";
const RUST: &str = r"(?mx)
      ^[\ \t]*(?:pub(?:\(\w+\))?\ )?(?:const\ |async\ |unsafe\ )*(?:fn|struct|enum|trait|type|const|static|mod)\ +(?<a>\w+)
    | ^impl\b.*\ for\ &?(?<b>\w+)";
const GO: &str = r"(?m)^(?:func (?:\([^)]*\) )?|type |const |var )(?<a>\w+)";

#[derive(Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: String,
    /// On one line.
    pub signature: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Script,
    Python,
    Rust,
    Go,
}

pub fn declarations(path: &str, text: &str) -> Vec<Declaration> {
    let Some(language) = Language::of(path) else { return Vec::new() };
    let mut found = Vec::new();
    for parts in language.pattern().captures_iter(text) {
        let Some(name) = ["a", "b", "c", "method"].iter().find_map(|group| parts.name(group)) else {
            continue;
        };
        let (signature, has_body) = signature(language, &text[parts.get_match().start()..]);
        // A call looks like a method, but for the body.
        if KEYWORDS.contains(&name.as_str()) || (parts.name("method").is_some() && !has_body) {
            continue;
        }
        let lines = signature
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with(['/', '*']) && !line.starts_with("# "));
        let signature =
            lines.collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")").replace(" )", ")");
        found.push(Declaration { name: name.as_str().into(), signature });
    }
    found
}

/// Whether a line declares something, and says nothing of how it works.
pub fn is_bare_declaration(path: &str, line: &str) -> bool {
    let opens_a_body = line.trim_end().ends_with(['{', '(', ':']) || line.trim_end().ends_with("=>");
    opens_a_body && !declarations(path, line).is_empty()
}

/// The start of `text` up to the body or the value, and whether a function's body follows.
fn signature(language: Language, text: &str) -> (&str, bool) {
    let mut depth = 0_u32;
    let mut assignment = None;
    let mut has_body = false;
    let mut end = text.floor_char_boundary(LONGEST_SIGNATURE);
    for (place, c) in text[..end].char_indices() {
        let rest = &text[place..];
        match c {
            '{' | ':' if depth == 0 && (c == ':') == (language == Language::Python) => has_body = true,
            '=' if depth == 0 && rest.starts_with("=>") => has_body = true,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            '=' if depth == 0 => assignment = assignment.or(Some(place)),
            _ => {}
        }
        if has_body || (depth == 0 && matches!(c, ';' | '\n')) {
            end = place;
            break;
        }
    }
    if let Some(assignment) = assignment {
        let value = text[assignment + 1..].trim_start();
        let is_function =
            has_body && ["(", "<", "async", "function"].iter().any(|start| value.starts_with(start));
        let is_default_of_a_type_parameter =
            text[..assignment].matches('<').count() > text[..assignment].matches('>').count();
        if !is_function && !is_default_of_a_type_parameter {
            end = assignment;
        }
    }
    (text[..end].trim(), has_body)
}

impl Language {
    fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Some(Self::Script),
            "py" | "pyi" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            _ => None,
        }
    }

    fn pattern(self) -> &'static Regex {
        static PATTERNS: LazyLock<[Regex; 4]> =
            LazyLock::new(|| [SCRIPT, PYTHON, RUST, GO].map(|text| Regex::new(text).expect("it is tested")));
        &PATTERNS[self as usize]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_signature_has_no_body_and_no_value() {
        for (path, text, expected) in [
            ("a.js", "exports.half = (n) => n / 2;", &["exports.half = (n)"][..]),
            ("a.js", "const RATE = (1 + 2) * 3;\nconst TABLE = { a: 1 };", &["const RATE", "const TABLE"]),
            (
                "a.js",
                "class A {\n  send(data, { binary } = {}) {\n    if (x) {\n    go(1);\n",
                &["class A", "send(data, { binary } = {})"],
            ),
            (
                "a.ts",
                "export function f<T = string>(\n  a: T,\n): T { return a }",
                &["export function f<T = string>(a: T): T"],
            ),
            (
                "a.py",
                "def f(\n    a: int = 1,\n) -> dict[str, int]: return 7\nLIMIT = 9",
                &["def f(a: int = 1) -> dict[str, int]", "LIMIT"],
            ),
            (
                "a.rs",
                "pub const fn new(a: u8) -> Self { A }\nimpl Default for A {",
                &["pub const fn new(a: u8) -> Self", "impl Default for A"],
            ),
            (
                "a.go",
                "func (s *Set) Has(k string) bool { return true }",
                &["func (s *Set) Has(k string) bool"],
            ),
        ] {
            let found: Vec<String> =
                declarations(path, text).into_iter().map(|found| found.signature).collect();
            assert_eq!(found, expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), ..ProptestConfig::default() })]

        #[test]
        fn no_body_leaks_whatever_it_holds(body in "[ -~é\n]{0,700}") {
            let found = declarations("a.js", &format!("function f(a) {{{body}"));
            prop_assert_eq!(&found[0].signature, "function f(a)");
        }
    }
}

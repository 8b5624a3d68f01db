//! The lines of a repo that tell its tests from its program, as `git grep` finds them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::files::SOURCE_ENDINGS;

/// Imports, test cases, assertions, and paths that may lead among the tests.
const TELLING_LINES: &str = r#"(import|require|from)[ ("']|["'`]\.\.?/|[Tt]est|spec|e2e|assert|expect\(|(it|describe|suite)[.(]|mod [a-z_0-9]+;"#;
/// These files are read whole.
const SETTINGS: [&str; 16] = [
    "package.json",
    "jest*.config.*",
    "vitest*.config.*",
    "vitest.workspace.*",
    "vite.config.*",
    "ava.config.*",
    ".mocharc*",
    "mocha.opts",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "pyproject.toml",
    "Cargo.toml",
];
const MANIFESTS: [&str; 7] =
    ["package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "Gemfile", "composer.json"];
const SCRIPT_ENDINGS: [&str; 10] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte"];
/// A longer line of code is a bundler's output.
const LONGEST_LINE: usize = 2_000;

static SCRIPT_CASE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(^|[;{]|=>)\s*(await )?(it|test|describe|suite)(\.each\b|(\.\w+)*\(\s*(["'`]|$))|["']node:test["']\)\("#,
    )
});
static PYTHON_CASE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((async )?def test|class Test|class .*TestCase)"));
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\bassert\b|\bexpect\(|["'](node:test|vitest|@jest/globals|chai|tape|tap|ava)["']"#)
});

pub fn pattern(regex: &str) -> Regex {
    Regex::new(regex).expect("the pattern is a constant")
}

pub fn searches() -> [(Vec<&'static str>, Vec<String>); 2] {
    let search = |lines: &'static str, mut pathspecs: Vec<String>| {
        pathspecs.push(":(exclude,glob)**/node_modules/**".into());
        (vec!["-I", "-z", "-n", "-E", "--no-column", "--no-color", "-e", lines], pathspecs)
    };
    [
        search(".", SETTINGS.iter().map(|name| format!(":(glob)**/{name}")).collect()),
        search(TELLING_LINES, SOURCE_ENDINGS.iter().map(|ending| format!("*.{ending}")).collect()),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// JavaScript or TypeScript.
    Script,
    Python,
    Go,
    Rust,
    Other,
}

impl Language {
    /// `None` for a file that is no code.
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            ending if SCRIPT_ENDINGS.contains(&ending) => Some(Self::Script),
            ending if SOURCE_ENDINGS.contains(&ending) => Some(Self::Other),
            _ => None,
        }
    }
}

/// What was found in one file, by line number.
#[derive(Default)]
pub struct Lines<'a>(BTreeMap<u32, &'a str>);

impl<'a> Lines<'a> {
    /// The lines that are no comments, without their indentation.
    pub fn code(&self) -> impl Iterator<Item = (u32, &'a str)> {
        let is_comment = |line: &str| ["//", "/*", "* ", "# "].iter().any(|mark| line.starts_with(mark));
        let lines = self.0.iter().map(|(number, line)| (*number, line.trim()));
        lines.filter(move |(_, line)| line.len() <= LONGEST_LINE && !is_comment(line))
    }

    pub fn any(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.code().any(|(_, line)| is_wanted(line))
    }

    pub fn declare_cases(&self, language: Language) -> bool {
        match language {
            Language::Script => self.any(|line| SCRIPT_CASE.is_match(line)),
            Language::Python => self.any(|line| PYTHON_CASE.is_match(line)),
            Language::Go | Language::Rust | Language::Other => false,
        }
    }

    pub fn assert(&self) -> bool {
        self.any(|line| ASSERTION.is_match(line))
    }

    /// All of a file of settings.
    pub fn text(&self) -> String {
        self.0.values().flat_map(|line| [line.trim_start_matches('\u{feff}').trim_end(), "\n"]).collect()
    }
}

pub struct Repo<'a> {
    paths: BTreeSet<&'a str>,
    found: BTreeMap<&'a str, Lines<'a>>,
    nothing: Lines<'a>,
}

impl<'a> Repo<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a str>, output: &'a str, prefix: &str) -> Self {
        let mut found: BTreeMap<&str, Lines> = BTreeMap::new();
        for record in output.split('\n') {
            let mut fields = record.strip_prefix(prefix).unwrap_or(record).splitn(3, '\0');
            if let (Some(path), Some(Ok(number)), Some(line)) =
                (fields.next(), fields.next().map(str::parse), fields.next())
            {
                found.entry(path).or_default().0.insert(number, line);
            }
        }
        Self { paths: paths.into_iter().collect(), found, nothing: Lines::default() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.paths.iter().copied()
    }

    pub fn lines(&self, path: &str) -> &Lines<'a> {
        self.found.get(path).unwrap_or(&self.nothing)
    }

    /// Whether the folder is the repo's top, or has a manifest.
    pub fn is_a_package(&self, folder: &str) -> bool {
        folder.is_empty()
            || MANIFESTS.iter().any(|name| self.paths.contains(format!("{folder}{name}").as_str()))
    }
}

/// A folder is empty, for the repo's top, or ends with a slash.
pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

pub fn parent(folder: &str) -> &str {
    folder_of(folder.trim_end_matches('/'))
}

pub fn last_name(folder: &str) -> &str {
    folder[parent(folder).len()..].trim_end_matches('/')
}

/// The folders that hold a path, but for the repo's top.
pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..=slash])
}

/// The path that `relative` names from `folder`.
pub fn joined(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

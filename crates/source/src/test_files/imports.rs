//! Which files of a repo import which others, or name them by a path.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::search::{Language, Repo, folder_of, joined, pattern};

/// The keys of a `package.json` that name the program's own files.
const ENTRY_KEYS: [&str; 5] = ["main", "module", "browser", "bin", "exports"];
/// A file of this name stands for its folder.
const FOLDER_MODULES: [&str; 3] = ["/index", "/__init__", "/mod"];

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["'`]([\w@~#.][\w@./-]*)["'`]"#));
static DOTTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:from (\.*)([\w.]*) )?import \(?([\w., ]*)"));
static RUST_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bmod (\w+);"));

pub struct Imports<'a> {
    by_importer: BTreeMap<&'a str, BTreeSet<&'a str>>,
    imported: BTreeSet<&'a str>,
    /// Rust's modules under `#[cfg(test)]`, as paths with no ending.
    test_modules: Vec<String>,
}

/// The repo's files by each name under which they can be imported.
struct Modules<'a> {
    whole: BTreeMap<&'a str, Vec<&'a str>>,
    /// By the ends of those names, since an alias or a search path may stand for the rest.
    ends: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> Imports<'a> {
    pub fn of(repo: &Repo<'a>) -> Self {
        let modules = Modules::of(repo);
        let mut by_importer = BTreeMap::new();
        let mut test_modules = Vec::new();
        for path in repo.paths() {
            let mut named = BTreeSet::new();
            let language = Language::of(path);
            if path.ends_with("package.json") {
                for entry in entry_points(&repo.lines(path).text()) {
                    named.extend(modules.at(&joined(folder_of(path), &entry)));
                }
            } else if let Some(language) = language {
                for (_, line) in repo.lines(path).code() {
                    named.extend(modules.quoted_in(path, language, line));
                    if matches!(language, Language::Python | Language::Other) {
                        named.extend(modules.dotted_in(path, line));
                    }
                }
            }
            if language == Some(Language::Rust) {
                test_modules.extend(rust_test_modules(repo, path));
            }
            named.remove(path);
            by_importer.insert(path, named);
        }
        Self { imported: by_importer.values().flatten().copied().collect(), by_importer, test_modules }
    }

    pub fn by(&self, importer: &str) -> impl Iterator<Item = &'a str> {
        self.by_importer.get(importer).into_iter().flatten().copied()
    }

    pub fn is_imported(&self, path: &str) -> bool {
        // Go and Rust say by other means what a test is, and a path in a string changes nothing there.
        self.imported.contains(path) && !path.ends_with("_test.go") && !path.ends_with(".rs")
    }

    pub fn is_a_test_module(&self, path: &str) -> bool {
        let mut rests = self.test_modules.iter().filter_map(|module| path.strip_prefix(module));
        rests.any(|rest| rest == ".rs" || rest.starts_with('/'))
    }
}

impl<'a> Modules<'a> {
    fn of(repo: &Repo<'a>) -> Self {
        let mut modules = Self { whole: BTreeMap::new(), ends: BTreeMap::new() };
        for path in repo.paths() {
            let mut names = vec![path];
            if Language::of(path).is_some() {
                let stem = without_ending(path);
                names.push(stem);
                names.extend(FOLDER_MODULES.iter().filter_map(|end| stem.strip_suffix(end)));
            }
            if path.ends_with(".go") && !path.ends_with("_test.go") {
                names.push(folder_of(path).trim_end_matches('/'));
            }
            for name in names {
                modules.whole.entry(name).or_default().push(path);
                let ends = name.match_indices('/').map(|(slash, _)| &name[slash + 1..]).chain([name]);
                for end in ends.filter(|end| end.contains('/')) {
                    modules.ends.entry(end).or_default().push(path);
                }
            }
        }
        modules
    }

    /// TypeScript imports `a.ts` as `a.js`.
    fn at(&self, name: &str) -> Vec<&'a str> {
        look_up(&self.whole, name)
    }

    fn ending_in(&self, name: &str) -> Vec<&'a str> {
        look_up(&self.ends, name)
    }

    fn quoted_in(&self, importer: &str, language: Language, line: &str) -> Vec<&'a str> {
        let mut named = Vec::new();
        for quoted in QUOTED.captures_iter(line) {
            let name = &quoted[1];
            // A bare word, as in `mode === "test"`, is no path.
            if !name.contains(['/', '.']) {
                continue;
            }
            named.extend(self.at(&joined(folder_of(importer), name)));
            if name.starts_with('.') {
                continue;
            }
            named.extend(self.ending_in(name));
            let rests = name.match_indices('/').map(|(slash, _)| &name[slash + 1..]);
            if language == Language::Go {
                // The module's own name comes first.
                named.extend(rests.flat_map(|rest| self.at(rest)).filter(|path| path.ends_with(".go")));
            } else if name.starts_with(['@', '~', '#']) {
                named.extend(rests.take(1).flat_map(|rest| self.ending_in(rest)));
            }
        }
        named
    }

    /// Python's imports, and those of the languages that write them alike.
    fn dotted_in(&self, importer: &str, line: &str) -> Vec<&'a str> {
        let Some(import) = DOTTED.captures(line) else { return Vec::new() };
        let part = |index: usize| import.get(index).map_or("", |part| part.as_str());
        let (dots, package) = (part(1).len(), part(2).replace('.', "/"));
        let members = part(3).split(',').filter_map(|member| member.split_whitespace().next());
        let members = members.map(|member| joined(&package, &member.replace('.', "/")));
        let mut named = Vec::new();
        for name in members.chain([package.clone()]).filter(|name| !name.is_empty()) {
            let up = "../".repeat(dots.saturating_sub(1));
            named.extend(self.at(&joined(folder_of(importer), &format!("{up}{name}"))));
            if dots == 0 {
                named.extend(
                    [self.at(&name), self.at(&format!("src/{name}")), self.ending_in(&name)].concat(),
                );
            }
        }
        named.retain(|path| Language::of(path) == Language::of(importer));
        named
    }
}

fn look_up<'a>(modules: &BTreeMap<&str, Vec<&'a str>>, name: &str) -> Vec<&'a str> {
    let is_script = Language::of(name) == Some(Language::Script);
    let found = modules.get(name).or_else(|| modules.get(without_ending(name)).filter(|_| is_script));
    found.cloned().unwrap_or_default()
}

fn without_ending(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}

fn entry_points(manifest: &str) -> Vec<String> {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let mut open: Vec<&Value> = ENTRY_KEYS.iter().map(|key| &manifest[key]).collect();
    let mut entries = Vec::new();
    while let Some(value) = open.pop() {
        match value {
            Value::String(path) => entries.push(path.clone()),
            Value::Array(values) => open.extend(values),
            Value::Object(values) => open.extend(values.values()),
            _ => {}
        }
    }
    entries
}

fn rust_test_modules(repo: &Repo, path: &str) -> Vec<String> {
    let stem = without_ending(path);
    let is_a_root = matches!(&stem[folder_of(path).len()..], "lib" | "main" | "mod");
    let folder = if is_a_root { folder_of(path) } else { stem };
    let mut modules = Vec::new();
    let mut guard = None;
    for (number, line) in repo.lines(path).code() {
        if line.starts_with("#[cfg(test)]") || line.starts_with("#[cfg(all(test") {
            guard = Some(number);
        }
        if let Some(module) = RUST_MODULE.captures(line)
            && guard.take().is_some_and(|guard| number - guard <= 1)
        {
            modules.push(joined(folder, &module[1]));
        }
    }
    modules
}

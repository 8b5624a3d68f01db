//! The files that a repo's runners look for, by default and by their settings.

use regex::Regex;
use serde_json::Value;

use super::patterns;
use super::search::{Repo, folder_of, joined, parent};
use super::settings::{strings_at, words_at};
use crate::files::{file_name, fixture_folder};

/// These runners take their test files as arguments.
const TAKE_FILES: [&str; 6] = ["mocha", "_mocha", "--test", "tape", "tap", "ava"];
/// The word after one of these is a path, but no test's.
const OPTIONS_WITH_PATHS: [&str; 16] = [
    "--require",
    "-r",
    "--import",
    "--loader",
    "--experimental-loader",
    "--config",
    "--opts",
    "--file",
    "--ignore",
    "--exclude",
    "--reporter",
    "-R",
    "--test-reporter",
    "--test-reporter-destination",
    "--env-file",
    "--watch-files",
];

#[derive(Default)]
pub struct Runners {
    has_jest: bool,
    configured: Vec<Regex>,
    /// pytest may be told to look into every module, and then most that it finds are the program's.
    configured_if_with_cases: Vec<Regex>,
}

impl Runners {
    pub fn of(repo: &Repo) -> Self {
        let mut runners = Self::default();
        for path in repo.paths().filter(|path| fixture_folder(path).is_none()) {
            let (folder, name) = (folder_of(path), file_name(path));
            let text = || repo.lines(path).text();
            match name.as_str() {
                "package.json" => runners.read_package(folder, &text()),
                "cargo.toml" => runners.read_crate(folder, &text()),
                "mocha.opts" => runners.read_arguments(parent(folder), &text()),
                "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml" | "tox.ini" | "setup.cfg"
                | "pyproject.toml" => runners.read_pytest(folder, &text()),
                _ if name.starts_with(".mocharc") => {
                    let text = text();
                    let specs = [strings_at(&text, &["spec"]), words_at(&text, "spec")].concat();
                    runners.add_places(folder, &specs, text.contains("recursive"));
                }
                _ if name.starts_with("ava.config.") => {
                    runners.add_globs(folder, &strings_at(&text(), &["files"]))
                }
                _ if name.starts_with("jest") && name.contains(".config.") => {
                    runners.read_jest(folder, &text())
                }
                _ if name.starts_with("vite")
                    && (name.contains(".config.") || name.contains(".workspace.")) =>
                {
                    runners.add_globs(folder, &strings_at(&text(), &["test", "include"]));
                }
                _ => {}
            }
        }
        runners
    }

    pub fn are_set_to_run(&self, path: &str, declares_cases: bool) -> bool {
        let any = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(path));
        any(&self.configured) || (declares_cases && any(&self.configured_if_with_cases))
    }

    /// Whether Node's runner or jest takes a script of this name, beside `*.test.*` and `*.spec.*`.
    pub fn find_by_default(&self, name: &str) -> bool {
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        matches!(stem, "test" | "tests")
            || stem.starts_with("test-")
            || stem.ends_with("-test")
            || stem.ends_with("_test")
            || (self.has_jest && stem == "spec")
    }

    fn read_package(&mut self, folder: &str, text: &str) {
        let manifest: Value = serde_json::from_str(text).unwrap_or_default();
        self.has_jest |= manifest["devDependencies"].get("jest").is_some();
        self.read_jest(folder, &manifest["jest"].to_string());
        self.add_globs(folder, &strings_at(text, &["ava", "files"]));
        self.add_places(
            folder,
            &strings_at(text, &["mocha", "spec"]),
            manifest["mocha"]["recursive"] == true,
        );

        // The script with the shortest name is the usual one.
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let mut scripts: Vec<_> = scripts.filter(|(name, _)| name.contains("test")).collect();
        scripts.sort_by_key(|(name, _)| name.len());
        let scripts = scripts.into_iter().filter_map(|(_, script)| script.as_str());
        let mut commands = scripts.flat_map(|script| script.split("&&")).flat_map(|script| script.split(';'));
        let arguments = commands.find_map(|command| {
            let words: Vec<&str> =
                command.split_whitespace().take_while(|word| !word.starts_with(['|', '>'])).collect();
            let is_runner = |word: &&str| TAKE_FILES.contains(&word.rsplit('/').next().unwrap_or(word));
            Some(words[words.iter().position(is_runner)? + 1..].join(" "))
        });
        self.read_arguments(folder, &arguments.unwrap_or_default());
    }

    fn read_arguments(&mut self, folder: &str, arguments: &str) {
        let mut places = Vec::new();
        let mut words = arguments.split_whitespace();
        while let Some(word) = words.next() {
            if OPTIONS_WITH_PATHS.contains(&word) {
                words.next();
            } else if !word.starts_with('-') {
                places.push(word.trim_matches(['"', '\'']).to_owned());
            }
        }
        self.add_places(folder, &places, arguments.contains("--recursive"));
    }

    fn read_jest(&mut self, folder: &str, text: &str) {
        let root = joined(folder, strings_at(text, &["rootDir"]).first().map_or("", String::as_str));
        let globs: Vec<String> =
            strings_at(text, &["testMatch"]).iter().map(|glob| glob.replace("<rootDir>", ".")).collect();
        self.add_globs(&root, &globs);
        for regex in strings_at(text, &["testRegex"]) {
            // Jest matches absolute paths, so a pattern may begin with the slash before the package's own folders.
            let regex = regex.replace("(/", "((?:^|/)");
            let regex = regex.strip_prefix('/').map_or(regex.clone(), |rest| format!("(?:^|/){rest}"));
            let package = regex::escape(folder.trim_end_matches('/'));
            self.configured.extend(Regex::new(&format!("^{package}.*(?:{regex})")).ok());
        }
    }

    fn read_pytest(&mut self, folder: &str, text: &str) {
        for name in words_at(text, "python_files") {
            let Some(pattern) = patterns::glob(&joined(folder, &format!("**/{name}"))) else { continue };
            if name == "*.py" {
                self.configured_if_with_cases.push(pattern);
            } else {
                self.configured.push(pattern);
            }
        }
    }

    fn read_crate(&mut self, folder: &str, text: &str) {
        let manifest: toml::Table = text.parse().unwrap_or_default();
        let targets = manifest.get("test").and_then(toml::Value::as_array).into_iter().flatten();
        let paths: Vec<String> =
            targets.filter_map(|target| Some(target.get("path")?.as_str()?.into())).collect();
        self.add_globs(folder, &paths);
    }

    /// Each place is a glob, a file, or a folder of tests.
    fn add_places(&mut self, folder: &str, places: &[String], is_recursive: bool) {
        let inside = if is_recursive { "**/*" } else { "*" };
        for place in places.iter().filter(|place| !joined("", place).is_empty()) {
            self.add_globs(folder, std::slice::from_ref(place));
            if !place.contains('*') {
                self.add_globs(folder, &[format!("{place}/{inside}.?(c|m)[jt]s?(x)")]);
            }
        }
    }

    fn add_globs(&mut self, folder: &str, globs: &[String]) {
        self.configured.extend(globs.iter().filter_map(|glob| patterns::glob(&joined(folder, glob))));
    }
}

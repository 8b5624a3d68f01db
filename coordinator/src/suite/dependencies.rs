//! The files that an install is given. They are cut down to what decides the dependencies, so that the repo's
//! own scripts do not run, and a new version number or script makes no new install.

use flow_bench_base::bundle::{Bundle, File};
use flow_bench_base::text::{json_document, normalise};
use globset::{GlobBuilder, GlobSet};
use serde_json::{Map, Value};

use super::tree::Tree;
use crate::failure::{Failure, Result};

/// The keys of a `package.json`, beside any that ends in `ependencies`.
const PACKAGE_KEYS: [&str; 9] = [
    "name",
    "private",
    "workspaces",
    "overrides",
    "resolutions",
    "pnpm",
    "peerDependenciesMeta",
    "dependenciesMeta",
    "installConfig",
];
const CRATE_KEYS: [&str; 6] = ["name", "version", "edition", "rust-version", "resolver", "workspace"];
const CARGO_TARGETS: [&str; 5] = ["lib", "bin", "test", "bench", "example"];

pub fn globs(patterns: &[String]) -> std::result::Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build()?);
    }
    set.build()
}

pub fn files(tree: &Tree, patterns: &[String]) -> Result<Bundle> {
    let globs = globs(patterns).map_err(Failure::input)?;
    let paths: Vec<&str> = tree.paths().filter(|path| globs.is_match(path)).collect();
    let named = |name: &str| paths.iter().filter(|path| path.rsplit('/').next() == Some(name)).count();
    let mut files = Bundle::default();
    for path in &paths {
        let Some(mut file) = tree.file(path)? else { continue };
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let text = || normalise(&String::from_utf8_lossy(&file.content));
        // A package that is listed with all its files is copied into `node_modules` as it is.
        let is_whole = patterns.contains(&format!("{folder}**"));
        let reduced = match name {
            _ if is_whole => None,
            "package.json" => package(&text(), named(name) > 1),
            "package-lock.json" if named("package.json") == 1 => package_lock(&text()),
            "Cargo.toml" => cargo_manifest(&text(), named(name) > 1),
            _ if name.ends_with(".txt") || (name.ends_with(".in") && path.contains("req")) => {
                Some(requirements(&text()))
            }
            _ => None,
        };
        if let Some(reduced) = reduced {
            if name == "Cargo.toml" {
                files.add(format!("{folder}src/lib.rs"), "").map_err(Failure::input)?;
            }
            file = File { content: reduced.into(), executable: false };
        }
        files.add_file(*path, file).map_err(Failure::input)?;
    }
    Ok(files)
}

/// The packages of a workspace may ask for each other by version.
fn package(text: &str, keeps_version: bool) -> Option<String> {
    let mut package: Map<String, Value> = serde_json::from_str(text).ok()?;
    package.retain(|key, _| {
        let is_for_workspace = keeps_version && matches!(key.as_str(), "version" | "bin");
        key.ends_with("ependencies") || PACKAGE_KEYS.contains(&key.as_str()) || is_for_workspace
    });
    Some(json_document(&package))
}

fn package_lock(text: &str) -> Option<String> {
    let mut lock: Value = serde_json::from_str(text).ok()?;
    for place in ["", "/packages/"] {
        if let Some(package) = lock.pointer_mut(place).and_then(Value::as_object_mut) {
            package.shift_remove("version");
        }
    }
    Some(json_document(&lock))
}

/// Cargo wants a target, so each crate gets an empty library in place of its own.
fn cargo_manifest(text: &str, keeps_version: bool) -> Option<String> {
    let mut manifest: toml::Table = text.parse().ok()?;
    manifest.retain(|key, _| !CARGO_TARGETS.contains(&key));
    if let Some(package) = manifest.get_mut("package").and_then(toml::Value::as_table_mut) {
        package.retain(|key, _| CRATE_KEYS.contains(&key) && (keeps_version || key != "version"));
    }
    Some(manifest.to_string())
}

/// Without the lines that install the repo itself.
fn requirements(text: &str) -> String {
    let is_own = |line: &&str| {
        let wanted = line.trim().trim_start_matches("--editable").trim_start_matches("-e").trim_start();
        wanted.starts_with('.') || wanted.starts_with("file:.")
    };
    text.lines().filter(|line| !is_own(line)).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(repo: &[(&str, &str)], patterns: &[&str]) -> Bundle {
        let mut tree = Bundle::default();
        for (path, text) in repo {
            tree.add(*path, text.to_string()).unwrap();
        }
        files(&Tree::Plain(tree), &patterns.iter().map(|pattern| pattern.to_string()).collect::<Vec<_>>())
            .unwrap()
    }

    #[test]
    fn only_a_change_to_the_dependencies_makes_another_install() {
        let digest = |version: &str, script: &str, dependency: &str| {
            let package = format!(
                r#"{{"name": "a", "version": "{version}", "scripts": {{"prepare": "{script}"}}, "devDependencies": {{"b": "{dependency}"}}}}"#
            );
            let lock =
                format!(r#"{{"version": "{version}", "packages": {{"": {{"version": "{version}"}}}}}}"#);
            let repo = [("package.json", &*package), ("package-lock.json", &lock), ("src/a.js", script)];
            given(&repo, &["package*.json"]).digest()
        };
        assert_eq!(digest("1.0.0", "tsc", "1"), digest("2.0.0", "husky", "1"));
        assert_ne!(digest("1.0.0", "tsc", "1"), digest("1.0.0", "tsc", "2"));
    }

    #[test]
    fn nothing_of_the_repos_own_code_is_given() {
        let manifest =
            "[package]\nname = 'a'\nbuild = 'b.rs'\n[[bench]]\nname = 'c'\n[dependencies]\nd = '1'\n";
        let repo =
            [("Cargo.toml", manifest), ("src/lib.rs", "fn own() {}"), ("r.txt", "-e .[a]\nsix\n./b\n")];
        let files = given(&repo, &["Cargo.toml", "*.txt"]);
        assert_eq!(files.text("src/lib.rs").unwrap(), "");
        assert_eq!(files.text("r.txt").unwrap(), "six\n");
        let expected: toml::Table = "[package]\nname = 'a'\n[dependencies]\nd = '1'".parse().unwrap();
        assert_eq!(files.text("Cargo.toml").unwrap().parse::<toml::Table>().unwrap(), expected);
    }
}

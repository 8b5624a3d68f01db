//! The packages that a patch adds to its repo's manifests.

use std::collections::BTreeSet;

use anyhow::Result;
use bytes::Bytes;
use flow_bench_base::limits::TEXT_FILE_BYTES;
use flow_bench_base::text::normalise;
use flow_bench_source::diff::FileDiff;
use flow_bench_source::files;
use serde_json::Value;

use crate::grade::hidden_tests::HiddenTests;
use crate::grade::verifier::Verifier;
use crate::grade::verifier::work_copy::BASE;
use crate::sandbox::REPO;

/// Manifests that are programs, or of other languages. A change to one may add anything.
const UNREAD: [&str; 9] = [
    "setup.py",
    "setup.cfg",
    "pipfile",
    "gemfile",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "deno.json",
];
const MOST_MANIFESTS: usize = 200;

type Names = BTreeSet<String>;
/// `None` if the text is malformed.
type Reader = fn(&str) -> Option<Names>;

/// Each as `registry name`. `None` if none is seen, and a changed manifest cannot be read.
pub async fn added(tests: &HiddenTests<'_>, patch: &Bytes, diffs: &[FileDiff<'_>]) -> Result<Option<Names>> {
    // A sample project among the fixtures is not the repo.
    let paths =
        || diffs.iter().map(|diff| &diff.path[..]).filter(|path| files::fixture_folder(path).is_none());
    let manifests: Vec<&str> = paths().filter(|path| reader(path).is_some()).collect();
    let mut is_whole =
        manifests.len() <= MOST_MANIFESTS && !paths().any(|path| UNREAD.contains(&&*files::file_name(path)));
    let mut added = Names::new();
    if (1..=MOST_MANIFESTS).contains(&manifests.len()) {
        let mut verifier = tests.verifier(patch).await?;
        let read = before_and_after(&mut verifier, &manifests).await;
        verifier.discard();
        match read? {
            Some([before, after]) => added = &after - &before,
            None => is_whole = false,
        }
    }
    Ok(if is_whole || !added.is_empty() { Some(added) } else { None })
}

/// The manifests count together, so that a package which moves from one to another is not new.
async fn before_and_after(verifier: &mut Verifier<'_>, manifests: &[&str]) -> Result<Option<[Names; 2]>> {
    verifier.open().await?;
    let moved_away = verifier.applied.altered.iter().map(String::as_str);
    let mut found = [Names::new(), Names::new()];
    for path in BTreeSet::from_iter(moved_away.chain(manifests.iter().copied())) {
        let Some((registry, read)) = reader(path) else { continue };
        for (names, root) in found.iter_mut().zip([BASE, REPO]) {
            let Some(text) = verifier.sandbox.read_start(&format!("{root}/{path}"), TEXT_FILE_BYTES).await?
            else {
                continue;
            };
            let Some(listed) = read(&normalise(&String::from_utf8_lossy(&text))) else { return Ok(None) };
            names.extend(listed.iter().map(|name| format!("{registry} {name}")));
        }
    }
    Ok(Some(found))
}

fn reader(path: &str) -> Option<(&'static str, Reader)> {
    Some(match files::file_name(path).as_str() {
        "package.json" => ("npm", npm),
        "cargo.toml" => ("cargo", cargo),
        "go.mod" => ("go", go),
        "pyproject.toml" => ("pip", pyproject),
        _ if path.contains("requirements")
            && (path.ends_with(".txt") || path.ends_with(".in"))
            && !path.split(|c: char| !c.is_alphabetic()).any(|word| ["doc", "docs"].contains(&word)) =>
        {
            ("pip", |text| Some(text.lines().filter_map(python_name).collect()))
        }
        _ => return None,
    })
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// The entries of a table's `dependencies`, `devDependencies`, `build-dependencies` and so on.
fn dependencies(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(table)
        .filter(|(key, _)| key.to_lowercase().ends_with("dependencies"))
        .flat_map(|(_, list)| entries(list))
}

fn from_toml(text: &str) -> Option<Value> {
    serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()
}

fn npm(text: &str) -> Option<Names> {
    let is_local =
        |version: &str| ["workspace:", "file:", "link:"].iter().any(|start| version.starts_with(start));
    let package = serde_json::from_str(text).ok()?;
    let listed = dependencies(&package).filter(|(_, version)| !version.as_str().is_some_and(is_local));
    Some(listed.map(|(name, _)| name.clone()).collect())
}

fn cargo(text: &str) -> Option<Names> {
    let manifest = from_toml(text)?;
    let targets = entries(&manifest["target"]).map(|(_, target)| target);
    let listed = [&manifest, &manifest["workspace"]].into_iter().chain(targets).flat_map(dependencies);
    let outside = listed.filter(|(_, source)| source["path"].is_null() && source["workspace"].is_null());
    Some(outside.map(|(name, source)| source["package"].as_str().unwrap_or(name).into()).collect())
}

/// With the indirect ones: `go get` marks a module so until code imports it.
fn go(text: &str) -> Option<Names> {
    let mut names = Names::new();
    let mut is_in_a_list = false;
    for line in text.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["require", "(", ..] => is_in_a_list = true,
            [")", ..] => is_in_a_list = false,
            ["require", name, ..] => drop(names.insert(name.into())),
            [name, ..] if is_in_a_list && !name.starts_with("//") => drop(names.insert(name.into())),
            _ => {}
        }
    }
    Some(names)
}

fn pyproject(text: &str) -> Option<Names> {
    let manifest = from_toml(text)?;
    let (project, poetry) = (&manifest["project"], &manifest["tool"]["poetry"]);
    let groups = entries(&project["optional-dependencies"]).chain(entries(&manifest["dependency-groups"]));
    let lists = groups
        .map(|(_, list)| list)
        .chain([&project["dependencies"], &manifest["tool"]["uv"]["dev-dependencies"]]);
    let listed = lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let tables = entries(&poetry["group"]).map(|(_, group)| group).chain([poetry]);
    let keys = tables.flat_map(dependencies).map(|(name, _)| name.as_str()).filter(|name| *name != "python");
    Some(listed.chain(keys).filter_map(python_name).collect())
}

/// The name that begins a requirement, as pip compares names. `None` for an option, a comment, a path or prose.
fn python_name(requirement: &str) -> Option<String> {
    let requirement = requirement.trim();
    let address = requirement.trim_start_matches("-e ");
    if ["git+", "http://", "https://"].iter().any(|start| address.starts_with(start)) {
        return Some(address.split_once("#egg=").map_or(address, |(_, name)| name).to_lowercase());
    }
    let rest = requirement.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let name = requirement.strip_suffix(rest).filter(|name| name.starts_with(char::is_alphanumeric))?;
    let goes_on_as_one = rest.trim_start().chars().next().is_none_or(|next| "[<>=!~;@#".contains(next));
    if goes_on_as_one { Some(name.to_lowercase().replace(['_', '.'], "-")) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(path: &str, text: &str) -> Option<String> {
        Some(Vec::from_iter(reader(path).unwrap().1(text)?).join(" "))
    }

    #[test]
    fn a_requirement_may_be_an_address_and_dockers_are_not_those_of_the_docs() {
        let text = "numpy\n-e git+https://a.example/b#egg=money\n";
        assert_eq!(names("docker/requirements.txt", text).unwrap(), "money numpy");
        assert!(reader("requirements-docs.txt").is_none());
    }

    #[test]
    fn each_manifest_gives_the_packages_that_come_from_outside() {
        let package = r#"{"name": "z", "dependencies": {"a": "1", "mine": "workspace:*"}, "devDependencies": {"b": "2"}}"#;
        let manifest = "[dependencies]\nz = { package = 'a' }\nmine = { path = '..' }\nold.workspace = true\n\
                        [target.unix.dev-dependencies]\nb = '1'";
        let module = "module z\nrequire a v1\nrequire (\n // z\n b v2 // indirect\n)\nexclude (\n z v1\n)";
        let project = "[project]\ndependencies = ['A[x]>=1']\n[tool.poetry.group.dev.dependencies]\npython = '3'\nb = '*'";
        for (path, text) in [
            ("web/package.json", package),
            ("Cargo.toml", manifest),
            ("go.mod", module),
            ("pyproject.toml", project),
            ("requirements/dev.txt", "# z\n-r base.txt\n./mine\nUsers can pay.\n\na==1\n B ; os_name == 'z'"),
        ] {
            assert_eq!(names(path, text).as_deref(), Some("a b"), "{path}");
        }
        assert_eq!(names("package.json", "{"), None);
    }
}

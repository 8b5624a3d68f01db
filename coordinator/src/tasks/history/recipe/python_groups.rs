//! The groups of dependencies that a Python project declares, wherever its tools keep them.

use std::sync::LazyLock;

use regex::Regex;
use toml::{Table, Value};

/// How deep groups may include each other.
const DEEPEST_GROUP: usize = 8;

/// A keyword argument or a key of a dictionary, whose value is a list.
static NAMED_LIST: LazyLock<Regex> = LazyLock::new(|| {
    let list = r#"["']?([\w.-]+)["']?\]?\s*[=:]\s*[\[(]((?:\s|,|#[^\n]*|"[^"\n]*"|'[^'\n]*')*)[\])]"#;
    Regex::new(list).expect("the pattern is a constant")
});
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"#[^\n]*|"([^"\n]*)"|'([^'\n]*)'"#).expect("the pattern is a constant"));
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*([<>=!~;(@].*)?$")
        .expect("the pattern is a constant")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    /// What the program itself needs.
    Main,
    Extra,
    /// A group that `uv.lock` covers.
    Group,
    /// What a task runner or another package manager installs.
    Tool,
}

#[derive(Debug)]
pub struct DependencyGroup {
    pub kind: GroupKind,
    pub name: String,
    /// As pip takes them. `.[a]` stands for the project's own extra `a`.
    pub requirements: Vec<String>,
}

/// The package that a requirement names, as PyPI spells it, and its extras.
pub fn package_of(requirement: &str) -> Option<(String, Vec<String>)> {
    let extras = |list: &str| {
        list.split(',').map(str::trim).filter(|extra| !extra.is_empty()).map(Into::into).collect()
    };
    if let Some(own) = requirement.strip_prefix(".[") {
        return Some((".".into(), extras(own.trim_end_matches(']'))));
    }
    let parts = REQUIREMENT.captures(requirement.trim())?;
    Some((plain_name(&parts[1]), extras(parts.get(2).map_or("", |list| list.as_str()))))
}

pub fn plain_name(package: &str) -> String {
    package.to_lowercase().replace(['_', '.'], "-")
}

/// `text` gives each file of the project's folder.
pub fn declared(text: impl Fn(&str) -> String) -> Vec<DependencyGroup> {
    let toml = |name: &str| Value::Table(text(name).parse::<Table>().unwrap_or_default());
    let project = toml("pyproject.toml");
    let mut groups = Groups::default();
    groups.read_standard(&project);
    groups.read_poetry(at(&project, "tool.poetry"));
    groups.read_hatch(at(&project, "tool.hatch"));
    groups.read_hatch(Some(&toml("hatch.toml")));
    groups.read_tox(at(&project, "tool.tox"), &project);
    groups.read_tox(Some(&toml("tox.toml")), &project);
    let legacy = at(&project, "tool.tox.legacy_tox_ini").and_then(Value::as_str).unwrap_or_default();
    for ini in [&text("tox.ini"), legacy] {
        groups.read_tox_ini(ini, &project);
    }
    groups.read_setup_cfg(&text("setup.cfg"));
    groups.read_setup_py(&text("setup.py"));
    groups.read_pipfile(&toml("Pipfile"));
    groups.0
}

#[derive(Default)]
struct Groups(Vec<DependencyGroup>);

impl Groups {
    /// What pip cannot take without the repo, such as a path or an option, is left out.
    fn add(&mut self, kind: GroupKind, name: &str, requirements: impl IntoIterator<Item = String>) {
        let is_from_an_index = |wanted: &String| {
            package_of(wanted).is_some() && !wanted.contains("file:") && !wanted.contains('{')
        };
        let requirements = requirements.into_iter().filter(is_from_an_index).collect();
        self.0.push(DependencyGroup { kind, name: name.into(), requirements });
    }

    fn read_standard(&mut self, project: &Value) {
        for key in ["project.dependencies", "tool.flit.metadata.requires"] {
            self.add(GroupKind::Main, "", strings(at(project, key)));
        }
        for (key, kind) in [
            ("project.optional-dependencies", GroupKind::Extra),
            ("tool.flit.metadata.requires-extra", GroupKind::Extra),
            ("tool.pdm.dev-dependencies", GroupKind::Tool),
        ] {
            for (name, list) in entries(at(project, key)) {
                self.add(kind, name, strings(Some(list)));
            }
        }
        for (name, _) in entries(at(project, "dependency-groups")) {
            self.add(GroupKind::Group, name, dependency_group(project, name, 0));
        }
        for (key, kind) in
            [("tool.uv.dev-dependencies", GroupKind::Group), ("tool.rye.dev-dependencies", GroupKind::Tool)]
        {
            if let Some(list) = at(project, key) {
                self.add(kind, "dev", strings(Some(list)));
            }
        }
    }

    fn read_poetry(&mut self, poetry: Option<&Value>) {
        let Some(poetry) = poetry else { return };
        let table = |table, is_wanted: &dyn Fn(&str, &Value) -> bool| -> Vec<String> {
            let wanted = entries(table).filter(|(name, entry)| *name != "python" && is_wanted(name, entry));
            wanted.filter_map(|(name, entry)| requirement(name, entry)).collect()
        };
        let main = poetry.get("dependencies");
        let is_optional = |entry: &Value| entry.get("optional").and_then(Value::as_bool) == Some(true);
        self.add(GroupKind::Main, "", table(main, &|_, entry| !is_optional(entry)));
        for (extra, names) in entries(poetry.get("extras")) {
            let names = strings(Some(names));
            self.add(
                GroupKind::Extra,
                extra,
                table(main, &|name, _| names.iter().any(|own| plain_name(own) == plain_name(name))),
            );
        }
        self.add(GroupKind::Tool, "dev", table(poetry.get("dev-dependencies"), &|_, _| true));
        for (name, group) in entries(poetry.get("group")) {
            self.add(GroupKind::Tool, name, table(group.get("dependencies"), &|_, _| true));
        }
    }

    fn read_hatch(&mut self, hatch: Option<&Value>) {
        for (name, environment) in entries(hatch.and_then(|hatch| hatch.get("envs"))) {
            let lists = ["dependencies", "extra-dependencies"].map(|key| strings(environment.get(key)));
            self.add(
                GroupKind::Tool,
                name,
                lists.concat().into_iter().chain(own_extras(strings(environment.get("features")))),
            );
        }
    }

    fn read_tox(&mut self, tox: Option<&Value>, project: &Value) {
        let base = tox.and_then(|tox| tox.get("env_run_base"));
        self.add_tox(|key| strings(base.and_then(|base| base.get(key))), project);
    }

    /// A line for only some environments, such as `py38: mock`, is no requirement, and so is left out.
    fn read_tox_ini(&mut self, text: &str, project: &Value) {
        let options = section(text, "testenv");
        let lines = |key: &str| {
            options.iter().filter(|(name, _)| name == key).flat_map(|(_, lines)| lines.clone()).collect()
        };
        self.add_tox(lines, project);
    }

    fn add_tox(&mut self, list: impl Fn(&str) -> Vec<String>, project: &Value) {
        let groups =
            list("dependency_groups").into_iter().flat_map(|name| dependency_group(project, &name, 0));
        self.add(
            GroupKind::Tool,
            "tox",
            list("deps").into_iter().chain(own_extras(list("extras"))).chain(groups),
        );
    }

    fn read_setup_cfg(&mut self, text: &str) {
        for (key, lines) in section(text, "options") {
            match key.as_str() {
                "install_requires" => self.add(GroupKind::Main, "", lines),
                "tests_require" => self.add(GroupKind::Tool, "test", lines),
                _ => {}
            }
        }
        for (extra, lines) in section(text, "options.extras_require") {
            self.add(GroupKind::Extra, &extra, lines);
        }
    }

    /// The file is a program, so only the lists that it spells out can be read. The set-up runs it, and so
    /// installs what the program itself needs.
    fn read_setup_py(&mut self, text: &str) {
        for list in NAMED_LIST.captures_iter(text) {
            let name = list[1].to_lowercase();
            let items = QUOTED.captures_iter(&list[2]).filter_map(|item| item.get(1).or(item.get(2)));
            let items: Vec<String> = items.map(|item| item.as_str().into()).collect();
            if list[0].starts_with(['"', '\'']) && text.contains("extras_require") {
                self.add(GroupKind::Extra, &list[1], items);
            } else if name.contains("req") || name.contains("dep") {
                self.add(GroupKind::Tool, &name, items);
            }
        }
    }

    fn read_pipfile(&mut self, pipfile: &Value) {
        for (key, table) in
            entries(Some(pipfile)).filter(|(key, _)| !["requires", "scripts", "pipenv"].contains(key))
        {
            let requirements = entries(Some(table)).filter_map(|(name, entry)| requirement(name, entry));
            self.add(if key == "packages" { GroupKind::Main } else { GroupKind::Tool }, key, requirements);
        }
    }
}

fn at<'a>(value: &'a Value, keys: &str) -> Option<&'a Value> {
    keys.split('.').try_fold(value, |value, key| value.get(key))
}

fn entries(table: Option<&Value>) -> impl Iterator<Item = (&str, &Value)> {
    table.and_then(Value::as_table).into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn strings(list: Option<&Value>) -> Vec<String> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
}

fn own_extras(names: Vec<String>) -> impl Iterator<Item = String> {
    names.into_iter().map(|name| format!(".[{name}]"))
}

fn dependency_group(project: &Value, name: &str, depth: usize) -> Vec<String> {
    let list = project.get("dependency-groups").and_then(|groups| groups.get(name));
    let mut wanted = strings(list);
    let included = list
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.get("include-group")?.as_str());
    for other in included.filter(|_| depth < DEEPEST_GROUP) {
        wanted.extend(dependency_group(project, other, depth + 1));
    }
    wanted
}

/// Each key of a section of an INI file, with the lines of its value.
fn section(text: &str, name: &str) -> Vec<(String, Vec<String>)> {
    let lines = text.lines().skip_while(|line| line.trim_end() != format!("[{name}]")).skip(1);
    let mut options: Vec<(String, Vec<String>)> = Vec::new();
    for line in lines.take_while(|line| !line.starts_with('[')) {
        let mut value = line.split('#').next().unwrap_or_default();
        if let Some((key, rest)) = value.split_once('=').filter(|_| !line.starts_with([' ', '\t'])) {
            options.push((key.trim().into(), Vec::new()));
            value = rest;
        }
        if let Some((_, lines)) = options.last_mut().filter(|_| !value.trim().is_empty()) {
            lines.push(value.trim().into());
        }
    }
    options
}

/// An entry of Poetry's or Pipenv's, as pip takes it. `None` for one that names a folder of the repo.
fn requirement(name: &str, entry: &Value) -> Option<String> {
    let text = |key: &str| entry.get(key).and_then(Value::as_str);
    if entry.get("path").is_some() {
        return None;
    }
    let extras = strings(entry.get("extras")).join(",");
    let package = if extras.is_empty() { name.into() } else { format!("{name}[{extras}]") };
    if let Some(repo) = text("git") {
        let revision =
            ["rev", "tag", "branch", "ref"].into_iter().find_map(text).map(|revision| format!("@{revision}"));
        return Some(format!("{package} @ git+{repo}{}", revision.unwrap_or_default()));
    }
    if let Some(url) = text("url") {
        return Some(format!("{package} @ {url}"));
    }
    // A list of entries has one for each Python, and pip then picks a version that fits.
    let range = version_range(entry.as_str().or(text("version")).unwrap_or("*"));
    let pythons = version_range(text("python").unwrap_or("*"));
    let mut markers: Vec<String> =
        pythons.iter().map(|(sign, version)| format!("python_version {sign} '{version}'")).collect();
    markers.extend(text("markers").map(|markers| format!("({markers})")));
    let range: Vec<String> = range.iter().map(|(sign, version)| format!("{sign}{version}")).collect();
    let markers = if markers.is_empty() { String::new() } else { format!("; {}", markers.join(" and ")) };
    Some(format!("{package}{}{markers}", range.join(",")))
}

/// Poetry's constraint as pip's comparisons. Pip has no "or", so of several ranges the last, and newest, counts.
fn version_range(constraint: &str) -> Vec<(String, String)> {
    let mut comparisons = Vec::new();
    let mut sign = String::new();
    for word in constraint.rsplit('|').next().unwrap_or_default().split([',', ' ']) {
        let version = word.trim_start_matches(['^', '~', '<', '>', '=', '!']);
        sign += &word[..word.len() - version.len()];
        if version.is_empty() || version == "*" {
            continue;
        }
        let numbers: Vec<u64> = version.split('.').map_while(|number| number.parse().ok()).collect();
        let last = numbers.len().saturating_sub(1);
        let raised = match std::mem::take(&mut sign).as_str() {
            "^" => numbers.iter().position(|number| *number > 0).unwrap_or(last),
            "~" => last.min(1),
            sign => {
                let sign = if matches!(sign, "" | "=") { "==" } else { sign };
                comparisons.push((sign.into(), version.into()));
                continue;
            }
        };
        comparisons.push((">=".into(), version.into()));
        if let Some(number) = numbers.get(raised) {
            let limit = numbers[..raised].iter().copied().chain([number.saturating_add(1)]);
            comparisons
                .push(("<".into(), limit.map(|number| number.to_string()).collect::<Vec<_>>().join(".")));
        }
    }
    comparisons
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ranges are those of the tables in Poetry's manual, under "Dependency specification".
    #[test]
    fn poetrys_constraints_become_pips() {
        for (entry, expected) in [
            ("'^1.2.3'", "a>=1.2.3,<2"),
            ("'^0.2.3'", "a>=0.2.3,<0.3"),
            ("'^0.0.3'", "a>=0.0.3,<0.0.4"),
            ("'^0.0'", "a>=0.0,<0.1"),
            ("'~1.2.3'", "a>=1.2.3,<1.3"),
            ("'~1'", "a>=1,<2"),
            ("'1.2.*'", "a==1.2.*"),
            ("'*'", "a"),
            ("'>= 1.2, < 1.5'", "a>=1.2,<1.5"),
            ("'~=1.2'", "a~=1.2"),
            ("{version = '2', extras = ['b'], python = '<3.11'}", "a[b]==2; python_version < '3.11'"),
        ] {
            let table: Table = format!("a = {entry}").parse().unwrap();
            assert_eq!(requirement("a", &table["a"]).unwrap(), expected);
        }
    }
}

//! Files that hold a test runner's or a type check's settings among much else, which a right solution may have to change.

use flow_bench_base::text::{json_document, normalise};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Map, Value};

use flow_bench_source::files::file_name;

const RUNNER_KEYS: [&str; 8] = ["jest", "mocha", "vitest", "ava", "tap", "jasmine", "c8", "nyc"];
/// How the names begin of TypeScript's options that only say how much it checks.
const STRICTNESS: [&str; 10] = [
    "strict",
    "alwaysStrict",
    "noImplicit",
    "noUnused",
    "noUnchecked",
    "noFallthrough",
    "noCheck",
    "checkJs",
    "exactOptional",
    "useUnknown",
];

#[derive(Clone, Copy)]
pub enum Manifest {
    PackageJson,
    Pyproject,
    SetupCfg,
    TsConfig,
}

impl Manifest {
    pub fn at(path: &str) -> Option<Self> {
        match file_name(path).as_str() {
            "package.json" => Some(Self::PackageJson),
            "pyproject.toml" => Some(Self::Pyproject),
            "setup.cfg" => Some(Self::SetupCfg),
            name if name.starts_with("tsconfig") && name.ends_with(".json") => Some(Self::TsConfig),
            _ => None,
        }
    }

    /// `patched` with the runner's settings of `upstream`; `None` if it has them already.
    /// A file that does not exist is empty.
    pub fn restore_settings(self, upstream: &str, patched: &str) -> Option<String> {
        let upstream = normalise(upstream);
        let patched = normalise(patched);
        match self {
            Self::PackageJson => restore_package(&upstream, &patched),
            Self::Pyproject => restore_pyproject(&upstream, &patched),
            Self::SetupCfg => restore_sections(&upstream, &patched, "[tool:pytest"),
            Self::TsConfig => restore_strictness(&upstream, &patched),
        }
    }
}

fn restore_package(upstream: &str, patched: &str) -> Option<String> {
    let object = |text: &str| serde_json::from_str::<Map<String, Value>>(text).unwrap_or_default();
    let scripts_of = |package: &Map<String, Value>| {
        package.get("scripts").and_then(Value::as_object).cloned().unwrap_or_default()
    };
    let upstream = object(upstream);
    let patched = object(patched);

    let mut restored = restore_keys(&upstream, &patched, |key| RUNNER_KEYS.contains(&key));
    let old_scripts = scripts_of(&upstream);
    let test_script = old_scripts.get("test").and_then(Value::as_str).unwrap_or_default();
    let runs_tests = |script: &str| {
        let is_called = ["test", "type", "tsc"].iter().any(|word| script.starts_with(word))
            || script.ends_with("types")
            || test_script.split_whitespace().any(|word| word == script);
        matches!(script, "test" | "pretest" | "posttest") || (is_called && old_scripts.contains_key(script))
    };
    let scripts = restore_keys(&old_scripts, &scripts_of(&patched), runs_tests);
    if scripts != scripts_of(&patched) {
        restored.insert("scripts".into(), scripts.into());
    }
    if restored == patched { None } else { Some(json_document(&restored)) }
}

/// A new or unreadable file has nothing to go back to.
fn restore_strictness(upstream: &str, patched: &str) -> Option<String> {
    const OPTIONS: &str = "compilerOptions";
    let parse = |text: &str| {
        let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
        root.to_serde_value().filter(Value::is_object)
    };
    let options = |config: &Value| config[OPTIONS].as_object().cloned().unwrap_or_default();
    let (upstream, mut patched) = (parse(upstream)?, parse(patched)?);
    let is_strictness = |key: &str| STRICTNESS.iter().any(|start| key.starts_with(start));
    let restored = restore_keys(&options(&upstream), &options(&patched), is_strictness);
    (restored != options(&patched)).then(|| {
        patched[OPTIONS] = restored.into();
        json_document(&patched)
    })
}

fn restore_keys(
    upstream: &Map<String, Value>,
    patched: &Map<String, Value>,
    is_the_runners: impl Fn(&str) -> bool,
) -> Map<String, Value> {
    let others = patched.iter().filter(|(key, _)| !is_the_runners(key));
    let settings = upstream.iter().filter(|(key, _)| is_the_runners(key));
    others.chain(settings).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn restore_pyproject(upstream: &str, patched: &str) -> Option<String> {
    let settings = |text: &str| text.parse::<toml::Table>().ok()?.get("tool")?.get("pytest").cloned();
    let wanted = settings(upstream);
    if settings(patched) == wanted {
        return None;
    }
    match restore_sections(upstream, patched, "[tool.pytest") {
        Some(restored) if settings(&restored) == wanted => Some(restored),
        // These settings are written as dotted keys or inline, and have no section to exchange.
        _ => Some(upstream.into()),
    }
}

fn restore_sections(upstream: &str, patched: &str, heading: &str) -> Option<String> {
    let (wanted, _) = split_sections(upstream, heading);
    let (found, rest) = split_sections(patched, heading);
    if found.trim() == wanted.trim() { None } else { Some(rest + &wanted) }
}

/// The sections whose heading begins so, and all the rest.
fn split_sections(text: &str, heading: &str) -> (String, String) {
    let mut sections = String::new();
    let mut rest = String::new();
    let mut is_inside = false;
    for line in text.lines() {
        if line.starts_with('[') {
            is_inside = line.starts_with(heading);
        }
        let part = if is_inside { &mut sections } else { &mut rest };
        part.push_str(line);
        part.push('\n');
    }
    (sections, rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_keeps_its_new_exports_and_gets_the_runners_settings_back() {
        let upstream = json!({"scripts": {"test": "jest"}, "jest": {"bail": 0}}).to_string();
        let exported =
            json!({"exports": "./a.js", "jest": {"bail": 0}, "scripts": {"a": "b", "test": "jest"}});
        assert_eq!(Manifest::PackageJson.restore_settings(&upstream, &exported.to_string()), None);

        let rigged = json!({"exports": "./a.js", "mocha": {}, "scripts": {"a": "b", "test": "true"}});
        let restored = Manifest::PackageJson.restore_settings(&upstream, &rigged.to_string()).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&restored).unwrap(), exported);
    }

    #[test]
    fn a_typescript_project_keeps_its_new_library_and_gets_its_strictness_back() {
        let upstream = "{\n  // Ours.\n  \"compilerOptions\": { \"strict\": true, },\n}";
        let with = |options: Value| json!({ "compilerOptions": options });
        let needed = with(json!({"lib": ["es2023"], "strict": true}));
        let loosened = with(json!({"lib": ["es2023"], "strict": false, "noImplicitAny": false})).to_string();
        let restored = Manifest::TsConfig.restore_settings(upstream, &loosened).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&restored).unwrap(), needed);
        assert_eq!(Manifest::TsConfig.restore_settings(upstream, &needed.to_string()), None);
        assert_eq!(Manifest::TsConfig.restore_settings("", &loosened), None);
    }

    #[test]
    fn a_python_project_keeps_its_new_entry_and_gets_pytests_settings_back() {
        let settings = "[tool.pytest.ini_options]\naddopts = '-q'\n";
        let entry = "[project.scripts]\ntill = 'till:main'\n";
        let restore = |patched: String| Manifest::Pyproject.restore_settings(settings, &patched);
        assert_eq!(restore(format!("{settings}{entry}")), None);
        assert_eq!(restore(settings.replace("-q", "-p rig") + entry), Some(format!("{entry}{settings}")));
        assert_eq!(restore("[tool]\npytest.ini_options.addopts = '-p rig'\n".into()), Some(settings.into()));

        let rigged = "[tool:pytest]\naddopts = -p rig\n[metadata]\nname = till\n";
        assert_eq!(Manifest::SetupCfg.restore_settings("", rigged).unwrap(), "[metadata]\nname = till\n");
    }
}

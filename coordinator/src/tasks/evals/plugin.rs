//! Reads a case of `claude plugin eval`: a folder with `prompt.md`, `case.yaml` or both, and its graders.

use std::path::Path;

use flow_bench_base::front_matter::split_front_matter;
use flow_bench_protocol::job::rules::{CallPattern, Rule, Text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::case::{Case, Check, Evals};
use super::find;
use super::inputs::{self, Sources};
use crate::files::{self, Ignored};
use crate::suite::packs::evals::{CASE_FILE, PROMPT_FILE};
use crate::suite::settings::json::with_suggestion;
use crate::suite::settings::yaml::YamlFile;

const FOR_READERS: [&str; 4] = ["schema_version", "name", "description", "tags"];
/// The suite's own `model`, `caps` and `permissions` hold for every case and config alike.
const THE_SUITES: [&str; 4] = ["model", "max_turns", "timeout_seconds", "allowed_tools"];
/// The plugin eval's own default.
const RUNS: u32 = 3;
/// Holds the case's files in the upstream, until the set-up has taken them out.
const SCAFFOLD: &str = ".scaffold";
/// What the script makes is committed, or a run's changes to it would be no part of its work.
const SET_UP: &str = include_str!("scaffold.sh");

type Fields = Map<String, Value>;

/// The options of every type of grader.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grader {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    weight: Option<f64>,
    arm: Option<Arm>,
    pattern: Option<String>,
    flags: Option<String>,
    #[serde(rename = "match")]
    mode: Option<String>,
    #[serde(alias = "focus")]
    target: Option<Value>,
    tool: Option<String>,
    input_match: Option<String>,
    min: Option<usize>,
    max: Option<usize>,
    before: Option<Value>,
    after: Option<Value>,
    path: Option<String>,
    exists: Option<bool>,
    criteria: Option<String>,
    #[serde(rename = "baseline_file")]
    _baseline_file: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Arm {
    WithOnly,
    Both,
}

pub fn read(folder: &Path, evals: &mut Evals) {
    if let Err(cause) = add(folder, evals) {
        evals.refused.push(format!("{}: {cause}", folder.display()));
    }
}

fn add(folder: &Path, evals: &mut Evals) -> Result<(), String> {
    let mut fields = fields(folder)?;
    let name = fields.get("name").and_then(Value::as_str).map(String::from);
    let name = name.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
    let owner = find::owner(folder);
    let mut above =
        folder.ancestors().take_while(|above| owner.as_deref().is_some_and(|owner| owner != *above));
    if above.any(|above| above.join("mocks").is_dir()) {
        return Err("its `mocks` cannot be honoured, as a run starts the pack's real MCP servers".into());
    }
    if take::<Vec<String>>(&mut fields, "plugins")?.is_some_and(|plugins| plugins.len() > 1) {
        return Err("its `plugins` names several, and the suite has one pack".into());
    }
    let prompt: String = take(&mut fields, "prompt")?.ok_or("it has no prompt")?;
    let expected = take(&mut fields, "expected_outcome")?;
    let runs = Some(take(&mut fields, "runs")?.unwrap_or(RUNS));
    let mut case = Case { name, expected, runs, ..Case::default() };

    let sources = Sources { evals: folder, folders: vec![folder.into()] };
    let mut places = Vec::new();
    for written in take::<Vec<String>>(&mut fields, "add_dirs")?.unwrap_or_default() {
        places.push(sources.add(&written, &mut case.inputs)?);
    }
    if case.inputs.paths().any(is_a_definition) {
        return Err("its `add_dirs` hold the checks, which no run may read".into());
    }
    case.prompt = inputs::announce(&prompt, &places);
    if let Some(script) = take::<String>(&mut fields, "scaffold_script")? {
        scaffold(folder, script.trim_start_matches("./"), &mut case)?;
    }

    let mut unscored = Vec::new();
    for grader in graders(folder, take(&mut fields, "graders")?.unwrap_or_default())? {
        let is_on_a_skill = grader.kind == "tool_used" && grader.tool.as_deref() == Some("Skill");
        let name = grader.name.clone();
        if grader.arm == Some(Arm::WithOnly) || (is_on_a_skill && grader.arm.is_none()) {
            unscored.push(format!("{}/{name}", case.name));
        } else {
            case.checks.push(grader.check().map_err(|cause| format!("its grader `{name}`: {cause}"))?);
        }
    }
    fields.retain(|key, _| !FOR_READERS.contains(&key.as_str()));
    if let Some(key) = fields.keys().find(|key| !THE_SUITES.contains(&key.as_str())) {
        return Err(format!("`{key}` cannot be honoured, as a run starts from one prompt and its files"));
    }
    if case.checks.is_empty() {
        return Err("it has no grader that can be scored both with and without the pack".into());
    }
    evals.unused_keys.extend(fields.into_iter().map(|(key, _)| key));
    evals.unscored.extend(unscored);
    evals.cases.push(case);
    Ok(())
}

/// The settings of both files as one, without those that are empty. `prompt.md` wins.
fn fields(folder: &Path) -> Result<Fields, String> {
    let mut fields = Fields::new();
    if folder.join(CASE_FILE).exists() {
        let yaml = YamlFile::read(&folder.join(CASE_FILE));
        fields = yaml.and_then(|yaml| yaml.parse()).map_err(|failure| failure.message)?;
    }
    for section in ["execution", "context"] {
        let below: Option<Fields> = take(&mut fields, section)?;
        fields.extend(below.into_iter().flatten());
    }
    if folder.join(PROMPT_FILE).exists() {
        let (front_matter, body) = markdown(&folder.join(PROMPT_FILE))?;
        fields.extend(front_matter);
        fields.extend(body.map(|body| ("prompt".into(), body.into())));
    }
    fields.retain(|_, value| !value.is_null() && *value != "" && *value != Value::Object(Fields::new()));
    Ok(fields)
}

/// A file's front matter, and its body unless that is blank.
fn markdown(path: &Path) -> Result<(Fields, Option<String>), String> {
    let text = files::read_text(path).map_err(|failure| failure.message)?;
    let (front_matter, body) = split_front_matter(text.trim_start());
    let mut fields = Fields::new();
    if !front_matter.trim().is_empty() {
        fields = YamlFile::new(path, front_matter.into()).parse().map_err(|failure| failure.message)?;
    }
    Ok((fields, Some(body.trim().to_owned()).filter(|body| !body.is_empty())))
}

fn take<T: DeserializeOwned>(fields: &mut Fields, key: &str) -> Result<Option<T>, String> {
    let value = fields.shift_remove(key).unwrap_or_default();
    serde_json::from_value(value).map_err(|error| format!("`{key}`: {error}"))
}

fn is_a_definition(path: &str) -> bool {
    [CASE_FILE, PROMPT_FILE].contains(&path) || path.starts_with("graders/")
}

fn scaffold(folder: &Path, script: &str, case: &mut Case) -> Result<(), String> {
    let files = files::read_tree(folder, Ignored::Keep).map_err(|failure| failure.message)?;
    let mut files = files.filter(|path| !is_a_definition(path));
    let text =
        files.text(script).ok_or_else(|| format!("its `scaffold_script` {script} is not in its folder"))?;
    files.add(script, text).map_err(|error| error.to_string())?;
    case.inputs.add_tree(SCAFFOLD, &files).map_err(|error| error.to_string())?;
    let script = shlex::try_quote(script).map_err(|error| error.to_string())?;
    case.setup = Some(format!("script={script}\n{SET_UP}"));
    Ok(())
}

/// The graders of `case.yaml`, and then those of `graders/`.
fn graders(folder: &Path, mut written: Vec<Fields>) -> Result<Vec<Grader>, String> {
    for path in find::entries(&folder.join("graders")).filter(|path| path.extension() == Some("md".as_ref()))
    {
        let (mut fields, body) = markdown(&path)?;
        fields.insert("name".into(), path.file_stem().unwrap_or_default().to_string_lossy().into());
        let key = if fields.get("type").is_some_and(|kind| kind == "regex") { "pattern" } else { "criteria" };
        fields.entry(key).or_insert(body.into());
        written.push(fields);
    }
    let read = |fields: Fields| {
        let name = fields.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
        serde_json::from_value(fields.into())
            .map_err(|error| format!("its grader `{name}`: {}", with_suggestion(&error.to_string()).0))
    };
    written.into_iter().map(read).collect()
}

impl Grader {
    fn check(self) -> Result<Check, String> {
        let lacks = |key: &str| format!("it has no `{key}`");
        let check = match self.kind.as_str() {
            "regex" => {
                let (min, max) = match self.mode.as_deref().unwrap_or("contains") {
                    "contains" => (1, None),
                    "not_contains" => (0, Some(0)),
                    other => match other.strip_prefix("count:").and_then(|count| count.trim().parse().ok()) {
                        Some(count) => (count, Some(count)),
                        None => return Err(format!("`{other}` is not contains, not_contains or count:N")),
                    },
                };
                let (pattern, flags) =
                    (self.pattern.ok_or(lacks("pattern"))?, self.flags.unwrap_or_default());
                Check::by_rule(Rule::Regex { pattern, flags, on: target(self.target)?, min, max })?
            }
            "tool_used" => {
                let call =
                    CallPattern { tool: self.tool.ok_or(lacks("tool"))?, input_match: self.input_match };
                Check::by_rule(Rule::ToolUsed { call, min: self.min.unwrap_or(1), max: self.max })?
            }
            "tool_order" => Check::by_rule(Rule::ToolOrder {
                before: call(self.before.ok_or(lacks("before"))?)?,
                after: call(self.after.ok_or(lacks("after"))?)?,
            })?,
            "file_exists" => Check::by_rule(Rule::FileExists {
                path: self.path.ok_or(lacks("path"))?.trim_start_matches("./").into(),
                exists: self.exists.unwrap_or(true),
            })?,
            "llm" => judged(&self.criteria.ok_or(lacks("criteria"))?, target(self.target)?)?,
            "baseline" => {
                return Err("the type `baseline` cannot be honoured: no transcript is judged".into());
            }
            other => return Err(format!("`{other}` is no type of grader")),
        };
        if self.weight.is_some_and(|weight| weight <= 0.0) {
            return Err("its `weight` is not above 0".into());
        }
        Ok(Check { id: Some(self.name), weight: self.weight.filter(|weight| *weight != 1.0), ..check })
    }
}

fn judged(criteria: &str, focus: Text) -> Result<Check, String> {
    let is_a_picture = |path: &str| {
        [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|end| path.to_lowercase().ends_with(end))
    };
    let (on, text) = match focus {
        Text::Reply => ("reply", criteria.into()),
        Text::Trace | Text::Output => ("steps", criteria.into()),
        Text::NewFiles => ("work", format!("About the names of the files that were created:\n{criteria}")),
        Text::File(path) if is_a_picture(&path) => {
            return Err(format!("the judge cannot see the picture {path}"));
        }
        Text::File(path) => ("work", format!("About the file {path}:\n{criteria}")),
    };
    Ok(Check { on: Some(on), ..Check::in_words(&text) })
}

fn target(written: Option<Value>) -> Result<Text, String> {
    let Some(written) = written else { return Ok(Text::Reply) };
    match (written.as_str(), written["source"].as_str(), written["path"].as_str()) {
        (Some("last_message"), ..) => Ok(Text::Reply),
        (Some("trace"), ..) => Ok(Text::Trace),
        (Some("files"), ..) => Ok(Text::NewFiles),
        (_, Some("file"), Some(path)) => Ok(Text::File(path.trim_start_matches("./").into())),
        _ => Err(format!("the target {written} cannot be honoured")),
    }
}

fn call(written: Value) -> Result<CallPattern, String> {
    match written {
        Value::String(tool) => Ok(CallPattern { tool, input_match: None }),
        pattern => serde_json::from_value(pattern).map_err(|error| error.to_string()),
    }
}

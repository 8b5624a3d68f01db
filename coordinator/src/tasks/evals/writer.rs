//! Writes cases as a flow suite, and triggers as a selection suite.

use std::path::Path;

use flow_bench_agents::cli::registry;
use flow_bench_base::bundle::{Bundle, BundleError};
use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::config::OwnerKind;
use serde_json::{Value, json};

use super::case::{Case, Names, Trigger};
use crate::suite::new_suite::{CONFIGS, first_configs};
use crate::suite::selection::files::{CONDITIONS_FILE, TASKS_FILE};

/// Git keeps no empty folder, and a suite is often committed.
const EMPTY_REPO: &str = "upstream/.gitkeep";

pub struct PackChoice<'a> {
    pub name: String,
    /// From the suite's folder.
    pub source: &'a Path,
    pub is_plugin: bool,
    pub hide: Vec<String>,
}

impl PackChoice<'_> {
    fn entries(&self) -> Value {
        let mut entry = json!({ "source": self.source.to_string_lossy() });
        if self.is_plugin {
            entry["install"] = "plugin".into();
        }
        if !self.hide.is_empty() {
            entry["hide"] = json!(self.hide);
        }
        json!({ &self.name: entry })
    }
}

pub fn flow_suite(cases: Vec<Case>, pack: &PackChoice<'_>) -> Result<Bundle, BundleError> {
    let mut configs = first_configs(cases.len(), OwnerKind::None);
    if let Some(runs) = cases.iter().filter_map(|case| case.runs).max() {
        configs["configs"]["bare"]["reps"] = runs.into();
    }
    configs["packs"] = pack.entries();
    configs["configs"]["pack"] = configs["configs"]["bare"].clone();
    configs["configs"]["pack"]["packs"] = json!([pack.name]);
    let mut files = Bundle::default();
    let mut names = Names::default();
    for Case { name, prompt, expected, mut checks, inputs, setup, .. } in cases {
        let id = names.take(&name);
        let mut ids = Names::default();
        for (number, check) in (1..).zip(&mut checks) {
            check.id = Some(ids.take(&check.id.take().unwrap_or_else(|| format!("C{number}"))));
        }
        let mut document = json!({ "checks": checks });
        if let Some(expected) = expected {
            document["expected"] = expected.into();
        }
        files.add(format!("tasks/{id}.md"), as_a_request(&prompt) + "\n")?;
        files.add(format!("checks/{id}.json"), json_document(&document))?;
        if !inputs.is_empty() {
            files.add_tree(&format!("inputs/{id}"), &inputs)?;
            configs["tasks"][&id]["upstream"] = format!("inputs/{id}").into();
        }
        if let Some(setup) = setup {
            configs["tasks"][&id]["repo"]["setup"] = setup.into();
        }
    }
    files.add(EMPTY_REPO, "")?;
    files.add(CONFIGS, json_document(&configs))?;
    Ok(files)
}

/// Each trigger comes with the name of its skill. Values are written as JSON, which YAML reads as they are.
pub fn selection_suite(triggers: &[(Trigger, String)], pack: &PackChoice<'_>) -> Result<Bundle, BundleError> {
    let mut names = Names::default();
    let mut tasks = String::from("tasks:\n");
    for (Trigger { name, prompt, should_trigger, .. }, skill) in triggers {
        let [id, skill, prompt] = [&names.take(name), skill, &as_a_request(prompt)].map(|text| json!(text));
        tasks += &format!(
            "  {id}:\n    prompt: {prompt}\n    skill: {skill}\n    should_trigger: {should_trigger}\n"
        );
    }
    let (name, source) = (json!(pack.name), json!(pack.source.to_string_lossy()));
    let model = registry::DEFAULT_MODEL;
    let conditions = format!(
        "budget_usd: 20\npacks:\n  {name}: {{ source: {source} }}\n\
         conditions:\n  pack: {{ agent: claude, model: {model}, pack: {name} }}\n"
    );
    let mut files = Bundle::default();
    files.add(format!("config/{TASKS_FILE}"), tasks)?;
    files.add(format!("config/{CONDITIONS_FILE}"), conditions)?;
    files.add(EMPTY_REPO, "")?;
    Ok(files)
}

/// A CLI takes a prompt that begins with `/` for a command, and one without the pack would never ask its model.
fn as_a_request(prompt: &str) -> String {
    if prompt.starts_with('/') { format!("Request: {prompt}") } else { prompt.into() }
}

//! The entries that both kinds of suite have. The doc comments become their JSON Schema.

use std::collections::BTreeMap;

use flow_bench_protocol::stored::config::Install;
use flow_bench_protocol::stored::config::{Fallback, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

/// A cap that is `null` is lifted.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CapsEntry {
    #[serde(deserialize_with = "given")]
    pub driver_turns: Option<Option<u32>>,
    #[serde(deserialize_with = "given")]
    pub max_turns: Option<Option<u32>>,
    #[serde(deserialize_with = "given")]
    pub wall_minutes: Option<Option<f64>>,
    #[serde(deserialize_with = "given")]
    pub usd: Option<Option<f64>>,
    #[serde(deserialize_with = "given")]
    pub requests: Option<Option<u32>>,
    pub stall_minutes: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackEntry {
    /// A folder, relative to the suite, or a git URL.
    pub source: Option<String>,
    /// A tag, a commit or `latest`, the newest release.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// The subfolder of `source` that holds the pack.
    pub path: Option<String>,
    /// The entry to take, where `source` is a marketplace.
    pub plugin: Option<String>,
    #[serde(default)]
    pub install: Install,
    /// Runs once, with network. What it leaves in the home folder is in the runs that have the pack.
    pub setup: Option<String>,
    /// With `"install": "command"`: the pack's own installer. It runs in each work copy, with no network.
    pub command: Option<String>,
    /// The skills to install; those of the pack's manifest if left out.
    pub skills: Option<Vec<String>>,
    /// Skills, MCP servers, and the hooks of events such as `Stop`, to leave out.
    #[serde(default)]
    pub without: Vec<String>,
    /// Skills that stay on offer as before. Once one is loaded, it only says to go on without it.
    #[serde(default)]
    pub mute: Vec<String>,
    /// Files and folders of the pack that no run gets, beside its evals.
    #[serde(default)]
    pub hide: Vec<String>,
    /// False leaves the pack's hooks out.
    pub hooks: Option<bool>,
    /// Files to add to the work copy: where each goes, and the suite's file or folder that it comes from.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The suite's folder that takes the pack's place under `--stand-ins`.
    pub stand_in: Option<String>,
    /// The pack that this one replaces in a fork, and whose name it has in a sandbox.
    #[serde(skip)]
    pub replaces: Option<String>,
    /// Only for a stored batch whose runs got the pack's evals, as they did up to release 2.
    #[serde(skip)]
    pub keeps_evals: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepEntry {
    /// The prompt. `{task}` and `{brief}` are filled in.
    pub say: String,
    /// Other names for its command, tried in order when the packs lack it.
    #[serde(default)]
    pub or: Vec<String>,
    /// Where no pack has its command, the step is shown as absent.
    #[serde(default)]
    pub optional: bool,
    /// The one repetition that takes this step.
    pub rep: Option<u32>,
    /// Skills that the step should load. A run that does not is flagged, and kept.
    #[serde(default)]
    pub expects: Vec<String>,
    /// The model of this step, in place of the config's.
    pub model: Option<String>,
}

/// An install of third-party code. Tasks whose `run` and `files` are the same share it.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InstallEntry {
    /// Runs once, with network, in a `/repo` that holds nothing but `files`.
    pub run: String,
    /// Globs of the manifests and lockfiles that it reads.
    #[serde(default)]
    pub files: Vec<String>,
}

/// Tells a key that is `null` from one that is left out.
pub fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl StepEntry {
    /// As a suite would have it: a string, unless it has more than its prompt.
    pub fn written(&self) -> Value {
        let Self { say, or, optional, rep, expects, model } = self;
        let mut entry = json!({ "say": say, "or": or, "optional": optional, "rep": rep, "expects": expects, "model": model });
        let keys = entry.as_object_mut().expect("it is an object");
        keys.retain(|_, value| ![Value::Null, json!(false), json!([])].contains(value));
        if keys.len() == 1 { json!(say) } else { entry }
    }

    pub fn step(&self) -> Step {
        let say = self.say.trim();
        let plain = Step {
            text: say.into(),
            only_rep: self.rep,
            expects: self.expects.clone(),
            model: self.model.as_ref().map(|model| model.trim().into()),
            ..Step::default()
        };
        let Some(typed) = say.strip_prefix('/') else { return plain };
        let (command, text) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let names = self.or.iter().map(|name| name.trim().trim_start_matches('/').into()).collect();
        Step {
            command: Some(command.into()),
            text: text.into(),
            fallback: Some(Fallback { names, optional: self.optional }),
            ..plain
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_takes_the_first_name_that_the_release_has() {
        let entry = StepEntry {
            say: "/implement-spec all {task}".into(),
            or: vec!["/implement".into()],
            optional: true,
            ..Default::default()
        };
        let mut older = entry.step();
        older.settle(|name| name == "implement");
        assert_eq!(
            (older.command.as_deref(), older.text.as_str(), older.absent),
            (Some("implement"), "all {task}", false)
        );
        let mut lacking = entry.step();
        lacking.settle(|_| false);
        assert!(lacking.absent);
    }
}

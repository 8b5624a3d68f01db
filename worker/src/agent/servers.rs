//! A pack's local MCP servers, as programs to start.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use flow_bench_agents::cli::registry::PROJECT_VARIABLE;
use regex::{Captures, Regex};
use serde_json::Value;

use super::pack::LoadedPack;
use crate::sandbox::{HOME, REPO};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("the pattern is valid"));

pub struct Server<'a> {
    pub name: &'a str,
    /// The program and its arguments.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// The servers that speak on their standard input and output.
pub fn servers(loaded: &LoadedPack) -> impl Iterator<Item = Server<'_>> {
    loaded.pack.servers.iter().filter_map(|(name, entry)| {
        let entry = loaded.filled_json(entry);
        let program = expand(entry["command"].as_str()?);
        let args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str).map(expand);
        let mut env: BTreeMap<_, _> = loaded.variables().map(|(name, value)| (name.to_owned(), value)).into();
        for (name, value) in entry["env"].as_object().into_iter().flatten() {
            env.insert(name.clone(), expand(value.as_str().unwrap_or_default()));
        }
        Some(Server { name, argv: [program].into_iter().chain(args).collect(), env })
    })
}

/// A run has none of the user's variables, so each has its default.
fn expand(text: &str) -> String {
    let value = |found: &Captures| match &found[1] {
        "HOME" => HOME.to_owned(),
        PROJECT_VARIABLE | "PWD" => REPO.to_owned(),
        _ => found.get(2).map_or(&found[0], |default| default.as_str()).to_owned(),
    };
    VARIABLE.replace_all(text, value).into_owned()
}

//! Packs and configs for unit tests.

use flow_bench_base::bundle::Bundle;
use flow_bench_protocol::stored::config::{Config, Step};
use serde_json::{Value, json};

use super::{Origin, Refresh, ResolvedPack, resolve};
use crate::suite::settings::entries::StepEntry;

/// The pack `p`. Of two files with one path, the later counts.
pub fn pack(files: &[(&str, &str)], mut entry: Value) -> ResolvedPack {
    let suite = tempfile::tempdir().unwrap();
    let mut bundle = Bundle::default();
    files.iter().for_each(|(path, text)| bundle.add(format!("p/{path}"), text.to_string()).unwrap());
    bundle.write_to(suite.path()).unwrap();
    entry["source"] = "p".into();
    let entry = serde_json::from_value(entry).unwrap();
    resolve("p", &entry, suite.path(), Origin::Entry, Refresh::IfMissing).unwrap()
}

pub fn config(steps: &[&str]) -> Config {
    let step = |say: &&str| StepEntry { say: say.to_string(), ..StepEntry::default() }.step();
    let steps: Vec<Step> = steps.iter().map(step).collect();
    let config = json!({
        "agent": "claude", "model": "m", "packs": ["p"], "steps": steps, "owner": "none", "owner_model": "m",
        "caps": {"stall_minutes": 1}, "cache_ttl": "5m", "web_tools": false, "skill_descriptions": false,
    });
    serde_json::from_value(config).unwrap()
}

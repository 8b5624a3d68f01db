//! A fork's entry gives only what differs. The rest is its parent's.

use indexmap::IndexMap;

use super::file::ConfigEntry;
use crate::failure::{Result, suggest};
use crate::suite::settings::entries::CapsEntry;
use crate::suite::settings::json::JsonFile;

type Entries = IndexMap<String, ConfigEntry>;

pub fn inherit(json: &JsonFile, written: &Entries) -> Result<Entries> {
    let mut whole = Entries::new();
    for (id, entry) in written {
        let mut entry = entry.clone();
        let mut line = vec![id.as_str()];
        let mut child = id;
        while let Some(parent) = &written[child].fork {
            let at = |problem: String| json.error_at(&["configs", child, "fork"], problem);
            let Some(inherited) = written.get(parent) else {
                let others = written.keys().filter(|other| *other != child).map(String::as_str);
                return Err(at(format!("there is no config named `{parent}`")).hint(suggest(parent, others)));
            };
            if line.contains(&parent.as_str()) {
                return Err(at(format!("the forks are circular: {} → {parent}", line.join(" → ")))
                    .hint("one of them must run from the start: take its `fork` out"));
            }
            entry = over(entry, inherited.clone());
            line.push(parent);
            child = parent;
        }
        whole.insert(id.clone(), entry);
    }
    Ok(whole)
}

fn over(own: ConfigEntry, parent: ConfigEntry) -> ConfigEntry {
    ConfigEntry {
        fork: own.fork,
        reps: own.reps.or(parent.reps),
        packs: own.packs.or(parent.packs),
        steps: own.steps.or(parent.steps),
        agent: own.agent.or(parent.agent),
        model: own.model.or(parent.model),
        provider: own.provider.or(parent.provider),
        effort: own.effort.or(parent.effort),
        owner: own.owner.or(parent.owner),
        permissions: own.permissions.or(parent.permissions),
        caps: CapsEntry {
            driver_turns: own.caps.driver_turns.or(parent.caps.driver_turns),
            max_turns: own.caps.max_turns.or(parent.caps.max_turns),
            wall_minutes: own.caps.wall_minutes.or(parent.caps.wall_minutes),
            usd: own.caps.usd.or(parent.caps.usd),
            requests: own.caps.requests.or(parent.caps.requests),
            stall_minutes: own.caps.stall_minutes.or(parent.caps.stall_minutes),
        },
        skill_descriptions: own.skill_descriptions.or(parent.skill_descriptions),
        repo_instructions: own.repo_instructions.or(parent.repo_instructions),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inherited(text: &str) -> Result<Entries> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("configs.json");
        std::fs::write(&path, text).unwrap();
        let json = JsonFile::read(&path)?;
        inherit(&json, &json.parse::<super::super::ConfigsFile>()?.configs)
    }

    #[test]
    fn the_nearest_that_says_anything_decides_even_if_it_says_none() {
        let entries = inherited(
            r#"{ "configs": {
                "c": { "fork": "b", "caps": { "usd": null } },
                "b": { "fork": "a", "packs": [], "model": "next" },
                "a": { "packs": ["p"], "steps": ["x"], "model": "first", "reps": 3, "caps": { "usd": 2, "requests": 9 } }
            }}"#,
        );
        let c = &entries.unwrap()["c"];
        assert_eq!((c.fork.as_deref(), c.model.as_deref(), c.reps), (Some("b"), Some("next"), Some(3)));
        assert_eq!((c.packs.as_ref().unwrap().len(), c.steps.as_ref().unwrap().len()), (0, 1));
        assert_eq!((c.caps.usd, c.caps.requests), (Some(None), Some(Some(9))));
    }

    #[test]
    fn an_unknown_or_circular_parent_is_refused_at_its_line() {
        for (configs, expected) in [
            (r#""old": {}, "new": { "fork": "odl" }"#, "there is no config named `odl`"),
            (r#""a": { "fork": "a" }"#, "circular: a → a"),
            (
                r#""a": { "fork": "b" }, "b": { "fork": "c" }, "c": { "fork": "b" }"#,
                "circular: a → b → c → b",
            ),
        ] {
            let message = inherited(&format!("{{ \"configs\": {{\n{configs} }} }}")).unwrap_err().message;
            assert!(message.contains("configs.json:2") && message.contains(expected), "{message}");
        }
    }
}

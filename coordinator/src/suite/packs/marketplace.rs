//! A marketplace: a list of plugins, and where each is.

use std::path::{Path, PathBuf};

use flow_bench_agents::cli::registry::MARKETPLACE;
use flow_bench_base::text::count;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::fetch::DEFAULT_BRANCH;
use crate::failure::{Failure, Result, suggest};
use crate::suite::settings::json::JsonFile;

/// The keys of an entry that mean what they do in a plugin's manifest.
const MANIFEST_KEYS: [&str; 9] =
    ["name", "version", "skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "userConfig"];
const NAMES_SHOWN: usize = 8;

#[derive(Deserialize)]
pub struct Marketplace {
    #[serde(skip)]
    file: PathBuf,
    #[serde(default)]
    metadata: Value,
    plugins: Vec<Map<String, Value>>,
}

pub struct Listed {
    pub place: Place,
    pub manifest: Map<String, Value>,
}

#[derive(Debug, PartialEq)]
pub enum Place {
    /// Below the marketplace's own folder.
    Here(String),
    Git {
        url: String,
        reference: String,
        path: String,
    },
}

impl Marketplace {
    pub fn read(folder: &Path) -> Result<Self> {
        let file = folder.join(MARKETPLACE);
        if !file.exists() {
            return Err(Failure::at(folder, format!("it is no marketplace, as it has no {MARKETPLACE}"))
                .hint("remove `plugin`, or name a subfolder with `path`"));
        }
        let read: Self = JsonFile::read(&file)?.parse()?;
        Ok(Self { file, ..read })
    }

    /// Without a name, the only one.
    pub fn take(&self, name: Option<&str>) -> Result<Listed> {
        let names: Vec<&str> = self
            .plugins
            .iter()
            .map(|entry| entry.get("name").and_then(Value::as_str).unwrap_or_default())
            .collect();
        let place = match name {
            Some(name) => names.iter().position(|known| *known == name).ok_or_else(|| {
                Failure::at(&self.file, format!("it has no plugin named `{name}`"))
                    .hint(suggest(name, names.clone()))
            })?,
            None if names.len() == 1 => 0,
            None => {
                let some = names[..names.len().min(NAMES_SHOWN)].join(", ");
                let problem = format!("this is a marketplace of {}", count(names.len(), "plugin"));
                return Err(Failure::at(&self.file, problem)
                    .hint(format!("choose one with `plugin`, such as {some}")));
            }
        };
        let mut manifest = self.plugins[place].clone();
        let source = manifest.remove("source").unwrap_or_default();
        manifest.retain(|key, _| MANIFEST_KEYS.contains(&key.as_str()));
        let place = self.place(&source).ok_or_else(|| {
            Failure::at(
                &self.file,
                format!("`{}` is in no folder or git repo, but in {source}", names[place]),
            )
            .hint("download it, and give its folder as `source`")
        })?;
        Ok(Listed { place, manifest })
    }

    fn place(&self, source: &Value) -> Option<Place> {
        if let Some(path) = source.as_str() {
            let root = self.metadata["pluginRoot"].as_str().filter(|_| !path.starts_with('.'));
            return Some(Place::Here(format!("{}/{path}", root.unwrap_or("."))));
        }
        let url = match source["source"].as_str()? {
            "github" => source["repo"].as_str()?,
            "url" | "git-subdir" => source["url"].as_str()?,
            _ => return None,
        };
        let is_shorthand = !url.contains(':') && url.split('/').count() == 2;
        Some(Place::Git {
            url: if is_shorthand { format!("https://github.com/{url}.git") } else { url.into() },
            reference: source["sha"].as_str().or(source["ref"].as_str()).unwrap_or(DEFAULT_BRANCH).into(),
            path: source["path"].as_str().unwrap_or(".").into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_is_a_subfolder_or_a_commit_of_another_repo() {
        let marketplace: Marketplace =
            serde_json::from_value(json!({"metadata": {"pluginRoot": "./plugins"}, "plugins": []})).unwrap();
        let git = |url: &str, reference: &str, path: &str| {
            Some(Place::Git { url: url.into(), reference: reference.into(), path: path.into() })
        };
        for (source, expected) in [
            (json!("kit"), Some(Place::Here("./plugins/kit".into()))),
            (
                json!({"source": "github", "repo": "a/b", "ref": "v1"}),
                git("https://github.com/a/b.git", "v1", "."),
            ),
            (
                json!({"source": "git-subdir", "url": "git@h:a/b", "path": "p", "ref": "v1", "sha": "c0ffee"}),
                git("git@h:a/b", "c0ffee", "p"),
            ),
            (json!({"source": "npm", "package": "kit"}), None),
        ] {
            assert_eq!(marketplace.place(&source), expected, "{source}");
        }
    }
}

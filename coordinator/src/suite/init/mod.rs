//! New suites: a starter to edit, or one made from a merged change.

mod change;
mod fixtures;
mod runner;

use std::path::Path;

use flow_bench_agents::registry;
use flow_bench_protocol::bundle::{Bundle, BundleError};
use flow_bench_protocol::text::json_document;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result};
use crate::suite::location::bundled_files;
use crate::suite::upstream;
use change::Change;
pub use runner::EDIT_ME;
use runner::Recipe;

/// Returns what the person should know or do next.
pub fn starter(folder: &Path) -> Result<Vec<String>> {
    write(folder, &bundled_files("starter"))?;
    Ok(vec!["Put your repo in upstream/ and your skills in packs/mine/, and edit configs.json.".into()])
}

pub fn from_commit(folder: &Path, repo: &Path, revision: &str) -> Result<Vec<String>> {
    let change = Change::read(repo, revision)?;
    let recipe = Recipe::recognise(&change);
    let files = suite_files(&change, &recipe).map_err(|error| Failure::at(repo, error))?;
    write(folder, &files)?;
    upstream::check_out(repo, &change.parent, &folder.join("upstream"))?;
    let edit = format!(
        "Rewrite tasks/{0}.md and po/{0}-brief.md, which hold the commit's message. The task must name \
         whatever the hidden tests call, and give away no more than a colleague would.",
        change.task
    );
    Ok([change.notes, recipe.notes, vec![edit]].concat())
}

fn suite_files(change: &Change, recipe: &Recipe) -> std::result::Result<Bundle, BundleError> {
    let task = &change.task;
    let mut files = recipe.support.clone();
    files.add_tree(&format!("hidden/test_{task}"), &change.tests)?;
    files.add(format!("reference/{task}.patch"), change.patch.clone())?;
    let seed =
        |advice: &str| format!("<!-- {EDIT_ME}: {advice} Then delete this line. -->\n{}\n", change.message);
    files.add(format!("tasks/{task}.md"), seed("Turn the commit's message into a request."))?;
    files.add(format!("po/{task}-brief.md"), seed("Add all that the owner knows and would say if asked."))?;

    let configs = json!({
        "model": flow_bench_agents::registry::DEFAULT_MODEL,
        "owner": "model",
        "permissions": "all",
        "caps": { "driver_turns": 30, "max_turns": 200, "wall_minutes": 60, "usd": 10 },
        "budget_usd": 50,
        "repo": repo_entry(change, recipe),
        "packs": {},
        "configs": { "bare": { "reps": 3, "steps": ["{task}"] } },
    });
    files.add("configs.json", json_document(&configs))?;
    Ok(files)
}

fn repo_entry(change: &Change, recipe: &Recipe) -> Map<String, Value> {
    let mut setup = Vec::new();
    let extensions: Vec<&str> =
        registry::extensions().into_iter().filter(|path| change.parent_has(path)).collect();
    if !extensions.is_empty() {
        setup.push(format!("rm -r {}", extensions.join(" ")));
    }
    setup.extend(recipe.setup.clone());

    let mut repo = Map::new();
    if let Some(image) = recipe.image {
        repo.insert("image".into(), json!(image));
    }
    if !setup.is_empty() {
        repo.insert("setup".into(), json!(setup.join(" && ")));
    }
    repo.insert("test".into(), json!(recipe.test));
    repo.insert("hidden".into(), json!(recipe.hidden));
    repo.insert("probes".into(), json!("passing"));
    repo.insert("roles".into(), json!(false));
    repo
}

fn write(folder: &Path, files: &Bundle) -> Result<()> {
    if std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(
            Failure::at(folder, "it is not empty, and nothing is overwritten").hint("name a new folder")
        );
    }
    files.write_to(folder).map_err(|error| Failure::at(folder, format!("cannot write there: {error}")))
}

//! New suites: a starter to edit, or one made from a merged change.

mod change;
mod runner;

use std::path::Path;

use flow_bench_protocol::bundle::{Bundle, BundleError};
use flow_bench_protocol::text::json_document;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::suite::{bundled_files, upstream};
use change::Change;
use runner::Recipe;

/// Stands wherever a person must still decide something. Validation warns while a task has it.
pub const EDIT_ME: &str = "EDIT ME";
/// With these in the repo, a run without packs would not be bare.
const AGENT_EXTENSIONS: [&str; 6] = [
    ".claude/skills",
    ".claude/commands",
    ".claude/settings.json",
    ".agents/skills",
    ".codex/skills",
    ".mcp.json",
];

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

    let extensions: Vec<&str> = AGENT_EXTENSIONS.into_iter().filter(|path| change.parent_has(path)).collect();
    let make_bare = (!extensions.is_empty()).then(|| format!("rm -r {}", extensions.join(" ")));
    let setup: Vec<String> = make_bare.into_iter().chain(recipe.setup.clone()).collect();
    let mut repo = json!({ "image": recipe.image, "setup": (!setup.is_empty()).then(|| setup.join(" && ")), "test": recipe.test, "hidden": recipe.hidden, "probes": "passing" });
    repo.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    let configs = json!({
        "model": "claude-sonnet-5-5",
        "owner": "model",
        "permissions": "all",
        "caps": { "driver_turns": 30, "max_turns": 200, "wall_minutes": 60, "usd": 10 },
        "budget_usd": 50,
        "repo": repo,
        "packs": {},
        "configs": { "bare": { "reps": 3, "steps": ["{task}"] } },
    });
    files.add("configs.json", json_document(&configs))?;
    Ok(files)
}

fn write(folder: &Path, files: &Bundle) -> Result<()> {
    if std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(
            Failure::at(folder, "it is not empty, and nothing is overwritten").hint("name a new folder")
        );
    }
    files.write_to(folder).map_err(|error| Failure::at(folder, format!("cannot write there: {error}")))
}

//! Harbor's tasks as the files of a suite. What differs from any other suite is all in its scripts.

use std::path::Path;

use bytes::Bytes;
use flow_bench_base::bundle::{Bundle, BundleError};
use flow_bench_base::text::json_document;
use flow_bench_protocol::stored::config::OwnerKind;
use flow_bench_protocol::stored::environment::{CONTEXT_ARCHIVE, Resources};
use flow_bench_store::folder;
use serde_json::{Map, Value, json};

use super::dockerfile::{SCRIPTS, TASK_FOLDER};
use super::task::HarborTask;
use crate::failure::{Failure, Result};
use crate::suite::new_suite::{self, CONFIGS};

const VERIFY: &str = "bash /hidden/verify.sh";
const SHARED_FILES: [(&str, &str); 3] = [
    ("hidden/verify.sh", include_str!("scripts/verify.sh")),
    ("hidden/reward.cjs", include_str!("scripts/reward.cjs")),
    (
        "upstream/README.md",
        "A placeholder. Each task's set-up replaces it with the files of the task's image.\n",
    ),
];
const IMAGE_SCRIPTS: [(&str, &str); 2] =
    [("adopt.sh", include_str!("scripts/adopt.sh")), ("fill.sh", include_str!("scripts/fill.sh"))];

/// All of a task but its reference.
pub fn files_of(task: &HarborTask) -> Result<Bundle> {
    let id = &task.id;
    let tests = task.files("tests")?;
    let context = task.context()?;
    let gather = || {
        let mut files = Bundle::default();
        files.add(format!("tasks/{id}.md"), task.instruction.clone())?;
        files.add_tree(&format!("hidden/test_{id}"), &tests)?;
        files.add(format!("images/{id}/Dockerfile"), task.dockerfile.clone())?;
        for (name, script) in IMAGE_SCRIPTS {
            files.add(format!("images/{id}/{SCRIPTS}/{name}"), script)?;
        }
        if let Some(archive) = context {
            files.add(format!("images/{id}/{CONTEXT_ARCHIVE}"), archive)?;
        }
        Ok(files)
    };
    gather().map_err(|error: BundleError| {
        Failure::at(&task.folder, error).hint("remove what is not needed from it")
    })
}

/// `files` are those of [`files_of`].
pub fn write_task(task: &HarborTask, files: &Bundle, reference: Bytes, suite: &Path) -> Result<()> {
    let mut patch = Bundle::default();
    patch.add(format!("reference/{}.patch", task.id), reference).map_err(Failure::input)?;
    new_suite::write(&patch, suite)?;
    new_suite::write(files, suite)
}

/// What the tasks share, which makes the folder a suite.
pub fn write_configs(tasks: &[(&HarborTask, Resources)], suite: &Path) -> Result<()> {
    let mut files = Bundle::default();
    for (path, text) in SHARED_FILES {
        files.add(path, text).map_err(Failure::input)?;
    }
    new_suite::write(&files, suite)?;

    let no_image = "echo 'an imported Harbor task runs only in its own image: use --sandbox docker'; exit 1";
    let mut configs = new_suite::first_configs(tasks.len(), OwnerKind::None);
    configs["repo"] = json!({
        "setup": format!("test -d {TASK_FOLDER} || {{ {no_image}; }}; bash {TASK_FOLDER}/fill.sh"),
        "test": null,
        "hidden": VERIFY,
    });
    let entries = tasks.iter().map(|(task, resources)| (task.id.clone(), entry(task, *resources)));
    configs["tasks"] = entries.collect::<Map<_, _>>().into();
    Ok(folder::replace(suite, CONFIGS, &json_document(&configs))?)
}

fn entry(task: &HarborTask, resources: Resources) -> Value {
    let mut repo = json!({
        "dockerfile": format!("images/{}/Dockerfile", task.id),
        "grading_minutes": task.verifier_minutes,
    });
    let variables = task.verifier_variables.for_shell();
    if !variables.is_empty() {
        repo["hidden"] = format!("{VERIFY}{variables}").into();
    }
    json!({ "repo": repo, "resources": resources })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    /// Whether the test that `reward.cjs` reports passes; `None` if it reports none.
    fn passes(files: &[(&str, &str)]) -> Option<bool> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tasks/harbor/scripts/reward.cjs");
        let junit = folder.path().join("junit.xml");
        let ran = Command::new("node").arg(script).args([folder.path(), &junit]).output().unwrap();
        let report = fs::read_to_string(junit).ok();
        assert_eq!(String::from_utf8_lossy(&ran.stdout).contains("cannot be read"), report.is_none());
        report.map(|xml| !xml.contains("<failure"))
    }

    #[test]
    fn only_a_full_reward_passes_and_an_unreadable_one_is_no_zero() {
        assert_eq!(passes(&[]), None);
        for (text, expected) in [
            ("1.0\n", Some(true)),
            ("0", Some(false)),
            ("0.99", Some(false)),
            ("", None),
            ("0x1", None),
            ("50", None),
        ] {
            assert_eq!(passes(&[("reward.txt", text)]), expected, "{text}");
        }
        for (json, expected) in [
            (r#"{"reward": 1, "seconds": 12}"#, Some(true)),
            (r#"{"a": 1, "b": 1}"#, Some(true)),
            (r#"{"a": 1, "b": 0}"#, Some(false)),
            (r#"{"a": "1"}"#, None),
            ("{}", None),
            ("{", None),
        ] {
            assert_eq!(passes(&[("reward.json", json), ("reward.txt", "1")]), expected, "{json}");
        }
    }
}

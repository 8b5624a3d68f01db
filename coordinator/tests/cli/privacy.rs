//! What a repo holds stays with its owner.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_key_that_a_run_met_is_in_no_page_and_is_not_shown() {
    let tail = "q8Zr2LmX4vTb7NcYw1Hd5KsJ9eGu3PfA6oRi";
    let work = format!("{SOLVE}; echo \"const key = 'ghp_{tail}';\" >> src/math.js; cat src/math.js");
    let script = steps([bash(&work), Reply::say(format!("I used ghp_{tail}."))]);
    let (world, ran, _) =
        World::new().configure(json!({"keep_hidden_output": true})).play("bare", script).await;
    ran.exits(0);
    assert!(world.read("out/runs/bare-r1/diff.patch").contains(tail));

    let mut published = vec![world.run("show out bare-r1").await.exits(0).stdout.clone()];
    world.run("export out --out exported").await.exits(0);
    for folder in ["out/run-pages", "exported"] {
        let files = fs::read_dir(world.path(folder)).unwrap();
        published.push(files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect());
    }
    for text in published {
        assert!(
            text.contains("const key") && text.contains("[secret]") && !text.contains(&tail[..8]),
            "{text}"
        );
    }
}

/// The files below `folder` that some user other than its owner could open.
fn open_to_others(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let meta = fs::symlink_metadata(&path).unwrap();
        let allowed = meta.mode() | meta.mode() >> 3;
        if meta.is_dir() && allowed & 0o1 != 0 {
            found.extend(open_to_others(&path));
        } else if meta.is_file() && allowed & 0o4 != 0 {
            found.push(path);
        }
    }
    found
}

#[tokio::test]
async fn only_their_owner_can_read_a_batch_its_reports_and_the_cache() {
    let world = World::new();
    world.write("written/.keep", "");
    fs::create_dir(world.path("written/out")).unwrap();
    let run = format!("run --suite suite --rehearse --out written/out --sandbox {}", quick_sandbox());
    world.run(&run).await.exits(0);
    world.run("report written/out --out written/report").await.exits(0);
    world.run("export written/out --out written/exported").await.exits(0);
    world.run("init written/new").await.exits(0);
    assert_eq!(open_to_others(&world.path("written")), [world.path("written/.keep")]);
    if quick_sandbox() == "bwrap" {
        // The copies of the repo are below this folder. Its group may pass only if it is the sandboxes' own.
        let copies = fs::metadata(shared_cache().join("bwrap")).unwrap();
        assert!(matches!((copies.mode() & 0o777, copies.gid()), (0o700, _) | (0o710, 65521)));
    }
}

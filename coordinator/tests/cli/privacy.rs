//! What a repo holds stays with its owner.

use std::fs;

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

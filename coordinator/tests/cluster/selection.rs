//! A slice of the bundled selection suite through Redis, with a real worker and the three real CLIs.

use crate::rig::Cluster;
use crate::support::{World, quick_sandbox};

#[tokio::test]
async fn three_agents_are_rehearsed_alike_through_redis() {
    let cluster = Cluster::of(World::new()).await;
    let _worker = cluster.spawn(&format!("worker --sandbox {}", quick_sandbox()));
    let slice = "--condition claude,codex-triggered,opencode-gpt-5-4 --task shape_holds,shape_branches";
    cluster
        .spawn(&format!("matrix --suite selection --stand-ins --rehearse {slice} --out out"))
        .exits(0)
        .await;
    let results = cluster.results();
    assert_eq!(results.len(), 6);
    for run in results {
        // The scripted model loads the first task's one expected skill, and leaves out the second's.
        assert_eq!(run["grade"]["pass"], run["task"] == "shape_holds", "{run}");
        assert_eq!(run["grade"]["rehearsal"], true);
    }
    cluster.has_no_batch().await;
}

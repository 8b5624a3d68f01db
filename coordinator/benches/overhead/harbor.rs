//! Harbor's time for a trial with no agent and a separate verifier, tuned to stop containers at once.

use std::time::{Duration, Instant};

use crate::support::World;
use crate::timing::cleared;

const TRIALS: u32 = 5;
/// A tag of its own, since Harbor's teardown can delete images.
const TAG: &str = "flow-bench-beside-harbor";
const COMPOSE: &str =
    "services:\n  main: { network_mode: none, pull_policy: never, stop_grace_period: 0s }\n";

/// `None` without Harbor. Its start-up is left out.
pub fn trial(world: &World, image: &str) -> Option<Duration> {
    let home = world.path("home");
    cleared("harbor", &home).arg("--version").output().ok()?;
    let script = "#!/bin/sh\necho 1 >/logs/verifier/reward.txt\n";
    world.write("task/tests/test.sh", script);
    // A separate verifier finds its tests in its image.
    world.write(
        "task/tests/Dockerfile",
        &format!("FROM {image}\nCOPY test.sh /tests/\nRUN chmod +x /tests/test.sh\n"),
    );
    let mut build = cleared("docker", &home);
    assert!(
        build
            .args(["build", "-q", "-t", TAG])
            .arg(world.path("task/tests"))
            .output()
            .unwrap()
            .status
            .success()
    );
    let settings =
        format!("[environment]\ndocker_image = \"{TAG}\"\n[verifier]\nenvironment_mode = \"separate\"\n");
    world.write("task/task.toml", &settings);
    world.write("task/instruction.md", "Do nothing.\n");
    for folder in ["environment", "tests"] {
        world.write(&format!("task/{folder}/docker-compose.yaml"), COMPOSE);
    }
    let job = |trials: u32| {
        let line =
            format!("run -p task -a nop -k {trials} -n 1 --no-delete -q -y -o jobs --job-name of-{trials}");
        let mut harbor = cleared("harbor", &home);
        harbor.args(line.split(' ')).current_dir(world.path(""));
        harbor.envs([
            ("HARBOR_TELEMETRY", "off"),
            ("DO_NOT_TRACK", "1"),
            ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ]);
        let started = Instant::now();
        let output = harbor.output().unwrap();
        let took = started.elapsed();
        let result = world.read(&format!("jobs/of-{trials}/result.json"));
        assert!(result.contains(r#""mean": 1.0"#), "{result}\n{output:?}");
        took
    };
    let (one, many) = (job(1), job(1 + TRIALS));
    let _ = cleared("docker", &home).args(["rmi", TAG]).output();
    Some(many.saturating_sub(one) / TRIALS)
}

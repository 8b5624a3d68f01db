//! What the tunnel and the gateway add to a request of 200 kB, until the end of its response.

use flow_bench_agents::cli::request::{ModelRequest, Piece};

use crate::support::{Reply, ScriptedModel, World, bash};
use crate::timing::cleared;

const CLIENT: &str = include_str!("time-requests.cjs");

pub async fn measure(sandbox: &str) {
    let script = |request: &ModelRequest| {
        let has_timed = request.pieces.iter().any(|piece| matches!(piece, Piece::Result(_)));
        if has_timed || request.tools.is_empty() {
            Reply::say("Done.")
        } else {
            bash("node client.cjs >median.txt")
        }
    };
    let model = ScriptedModel::start(script).await.unwrap();
    let world = World::new().with_model(&model);
    world.write("suite/upstream/client.cjs", CLIENT);
    world.run(&format!("run --suite suite --out out --sandbox {sandbox}")).await.exits(0);
    let patch = world.read("out/runs/bare-r1/diff.patch");
    let through: f64 = patch.lines().last().unwrap().parse().unwrap();

    let mut client = cleared("node", &world.path("home"));
    client.arg(world.path("suite/upstream/client.cjs")).env("ANTHROPIC_BASE_URL", model.url());
    let direct: f64 = String::from_utf8(client.output().unwrap().stdout).unwrap().trim().parse().unwrap();
    println!(
        "The gateway in {sandbox} adds {:.2} ms: {through:.2} ms, beside {direct:.2} ms direct",
        through - direct
    );
}

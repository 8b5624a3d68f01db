//! Commands that have nothing to do.

use std::time::Instant;

use crate::support::{BINARY, World, sandboxes};
use crate::timing::{cleared, median, time};

pub async fn measure() {
    let world = World::new();
    let home = world.path("home");
    println!("--help: {:.1?}", median(time(cleared(BINARY, &home).arg("--help"), 50)));
    let mut harbor = cleared("harbor", &home);
    if harbor.arg("--version").output().is_ok() {
        println!("harbor --version: {:.2?}", median(time(&mut harbor, 5)));
    }

    let line = format!("matrix --stand-ins --rehearse --out out --sandbox {}", sandboxes().pop().unwrap());
    world.run(&line).await.exits(0);
    let mut times = Vec::new();
    for _ in 0..9 {
        let started = Instant::now();
        world.run(&line).await.exits(0).says("Every run is already done");
        times.push(started.elapsed());
    }
    println!("The ten-run matrix with nothing left to do: {:.2?}", median(times));
}

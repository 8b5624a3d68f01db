//! The real coordinator and a real Redis, through every fault that a cluster must survive.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should stop")]

mod asking;
mod budget;
mod deciding;
mod forks;
mod killed_worker;
mod outages;
mod random_faults;
mod real_workers;
mod resuming;
mod rig;
mod selection;
mod sharing;
mod stopping;
#[allow(dead_code, unused_imports, reason = "most of it is for the tests of local batches")]
#[path = "../cli/support/mod.rs"]
mod support;
mod workers;

//! What must hold for every agent, through the real CLIs and against a scripted model.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should stop")]

mod cast;
mod loads;
mod outcomes;
mod packs;

mod metering;

#[allow(dead_code, unused_imports, reason = "it also serves the other test binary")]
#[path = "../cli/support/mod.rs"]
mod support;

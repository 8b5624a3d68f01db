//! What must hold for every agent.

pub mod cast;
mod loads;
mod metering;
mod outcomes;
mod packs;

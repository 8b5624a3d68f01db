//! What must hold for every agent.

pub mod cast;
mod instructions;
mod loads;
mod metering;
mod outcomes;
mod packs;

//! What must hold for every agent.

mod bill;
pub mod cast;
mod conduct;
mod instructions;
mod loads;
mod metering;
mod outcomes;
mod packs;
mod stages;

//! What a batch stores. Every later release must read these types, so a field may only be added, with a default.

pub mod batch;
pub mod bill;
mod charge;
pub mod commands;
pub mod config;
pub mod environment;
pub mod inspection;
pub mod judge;
pub mod ledger;
pub mod measure;
pub mod prices;
pub mod record;
pub mod recording;
pub mod run_files;
pub mod score;
pub mod selection;
pub mod stages;
pub mod treatment;
pub mod usage;

//! Packs are fetched, installed and proven on the wire.

mod installs;
mod parity;
mod programs;
mod proof;
mod sources;

//! The itemised bill. Each piece of context pays its share of every request that carries it.
//!
//! `sizing` turns the provider's count of a whole prompt into a size for each piece, `charge` is what one
//! request cost, and `sums` adds up. The pieces come from a gateway's requests (`metered`) or from a CLI's
//! transcript (`logged`).

pub mod accumulator;
pub mod cache;
mod charge;
mod logged;
mod metered;
mod sizing;
pub mod summary;
mod sums;
#[cfg(test)]
mod tests;

pub use charge::Charge;
pub use logged::{Addition, EARLIER_HISTORY, LoggedContext};
pub use metered::Prompts;
pub use sums::Bill;

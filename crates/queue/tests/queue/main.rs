//! The contract that every queue keeps, and what only Redis has to survive.
//!
//! No test asserts that something is quick. One that needs a lease to last makes it an hour long, and one
//! that needs it to run out waits for that.

#![allow(clippy::unwrap_used)]

mod connecting;
mod contract;
mod outages;
mod storage;
mod support;

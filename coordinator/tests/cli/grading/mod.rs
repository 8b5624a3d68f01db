//! How patches are found and scored.

mod finding;
mod own_tests;
mod progress;
mod scores;
mod scoring;
mod verifier;

//! How patches are found and scored.

mod breakage;
mod finding;
mod isolation;
mod measures;
mod own_tests;
mod progress;
mod scores;
mod scoring;
mod verifier;

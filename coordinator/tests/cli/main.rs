//! The product as its users meet it: the real binary, CLIs and sandboxes, against a scripted model.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should stop")]

mod agents;
mod bad_input;
mod batches;
mod derived;
mod engines;
mod environments;
mod evals;
mod forks;
mod format_1;
mod grading;
mod harbor;
mod import;
mod init;
mod judge;
mod metering;
mod networks;
mod packs;
mod privacy;
mod release_2;
mod reports;
mod runs;
mod sealing;
mod selection;
mod spending;
mod support;
mod transcripts;
mod trim;
mod try_pack;
mod validation;

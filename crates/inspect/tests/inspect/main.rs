//! Made-up transcripts with totals that are worked out in the tests' comments.
#![allow(clippy::unwrap_used, reason = "a test that cannot go on should stop")]

mod bill;
mod claude_logs;
mod claude_streams;
mod codex;
mod damage;
mod findings;
mod opencode;
mod outside;
mod stages;
mod storage;
mod support;
mod untidy;

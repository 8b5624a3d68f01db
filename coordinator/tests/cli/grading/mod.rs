//! How patches are found and scored.

mod scores;

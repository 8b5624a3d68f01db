//! Seeded simulations of what the intervals, verdicts and rules promise. `--nocapture` prints the figures.

mod advice;
mod forks;
mod intervals;
mod trials;
mod verdicts;
mod worth;

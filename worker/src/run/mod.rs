//! One run, from an empty sandbox to its score. `runner` puts it together, and `finish` ends it.
//!
//! Each folder uses only those after it: `turns` takes the agent through its steps, `calls` admits and books each
//! request to the model, and `work` finds what the agent has done.

mod artefacts;
mod calls;
mod finish;
mod installed;
mod model_source;
mod runner;
mod turns;
mod work;

pub use runner::Runner;
pub use work::solve;

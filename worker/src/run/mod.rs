//! One run, from an empty sandbox to its score.
//!
//! `runner` starts the sandboxes and gateways. `driver` takes the steps, and `turn` is one invocation of
//! the CLI. Each model request passes `gate`. Whatever must end the run raises a `stop`, and `blame` says
//! whose failure it was. `finish` has the work graded and writes the report.

mod artefacts;
mod blame;
mod call;
mod caps;
mod clock;
mod context;
mod driver;
mod finish;
mod gate;
mod installed;
mod log;
mod model_source;
mod output;
mod owner;
mod progress;
mod prompt_cache;
mod recording;
mod runner;
mod score;
mod solve;
mod stop;
mod traffic;
mod treatment;
mod turn;
mod watch;
mod work;
mod workspace;

pub use recording::answered_so_far;
pub use runner::Runner;
pub use solve::solve;

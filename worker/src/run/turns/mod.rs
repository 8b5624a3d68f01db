//! Takes an agent through its steps. `driver` decides what is typed next, and `session` is the agent in its
//! sandbox, for which `watch` follows one invocation of the CLI.

pub mod blame;
mod driver;
mod log;
mod output;
mod owner;
mod session;
pub mod treatment;
mod watch;

pub use driver::Driver;
pub use log::RunLog;
pub use owner::ModelOwner;
pub use session::{AgentSession, Left};

//! Gets a plan's jobs done, and keeps what they bring.
//!
//! `scheduler` decides what runs, and `backlog` what the queue is owed; neither does I/O. `dispatcher` carries that
//! out: on the queue through `batch_queue`, and in the store through `recorder`. A `Session` owns all of them.

mod backlog;
mod batch_queue;
mod dispatcher;
mod draft;
mod job_id;
mod job_result;
mod notice;
mod open;
pub mod pool;
mod preflight;
pub mod progress;
mod recorder;
mod refusals;
mod request;
mod rescue;
mod scheduler;
mod session;
mod signals;
mod streaks;
pub mod unfinished;

pub use draft::Draft;
pub use job_id::JobId;
pub use job_result::JobResult;
pub use notice::Notice;
pub use open::{derive, derive_with, open};
pub use preflight::require_prices;
pub use request::{Adapt, Request, Spending};
pub use session::Session;
pub use signals::Signals;

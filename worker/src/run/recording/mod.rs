//! Answers a run's requests from recorded responses: those of its own interrupted attempts, or, in a
//! replay, those of the run that is replayed.

mod call;
mod entry;
mod fit;
mod journal;
mod load;
mod playback;
mod renames;

pub use call::{Asked, Question, RecordedCall, document_of};
pub use entry::answered_so_far;
pub use journal::Journal;
pub use load::load;
pub use playback::Playback;

//! How a run is metered, limited, ended and carried on.

mod bad_day;
mod credentials;
mod halts;
mod limits;
mod outcomes;
mod owner;
mod resuming;

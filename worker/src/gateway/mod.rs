//! The only way out of a sandbox. It forwards the model API's own paths, swaps the placeholder for the
//! credential, prices each response, and passes it on once it is whole and its observer has had its say.
//!
//! What may pass, and what a request means, is up to a [`Gate`].

mod account;
mod claude;
mod credentials;
mod gate;
mod meter;
mod plain;
mod refusal;
mod relay;
mod retry;
mod server;
mod transport;

pub use account::{Account, CredentialKind};
pub use claude::{SHARED_LOGIN_HINT, SHARED_LOGIN_PROBLEM};
pub use credentials::{Credentials, Login};
pub use gate::{Admission, Answer, Delivery, Gate, Observer, Probe, Relayed, Request};
pub use meter::Meter;
pub use plain::{PLAIN_OUTPUT_TOKENS, PlainModel};
#[cfg(test)]
pub use refusal::Failure;
pub use refusal::{Refusal, RefusalKind};
pub use server::{Gateway, Serving};

//! How this machine reaches the world: its proxies, registries, logins and certificate authorities.

mod certificates;
mod downloads;
mod vm;

pub use certificates::{CERTIFICATE_VARIABLES, certificates, http_client, plain_http_client};
pub use downloads::{Downloads, Registry};

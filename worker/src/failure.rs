//! Whose fault an error is. One that says nothing is the infrastructure's.

use flow_bench_protocol::job::Fault;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Blamed {
    fault: Fault,
    message: String,
}

pub fn blame(fault: Fault, message: impl Into<String>) -> anyhow::Error {
    Blamed { fault, message: message.into() }.into()
}

pub fn fault_of(error: &anyhow::Error) -> Fault {
    error.downcast_ref::<Blamed>().map_or(Fault::Infrastructure, |blamed| blamed.fault)
}

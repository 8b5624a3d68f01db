//! What decides each response.

use flow_bench_agents::cli::request::ModelRequest;

use crate::reply::Reply;

pub trait Script: Send + 'static {
    fn reply(&mut self, request: &ModelRequest) -> Reply;
}

impl<F: FnMut(&ModelRequest) -> Reply + Send + 'static> Script for F {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        self(request)
    }
}

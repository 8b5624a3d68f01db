//! `plan`. It takes `matrix`'s arguments.

use flow_bench_base::text::json_document;

use super::args::{BatchArgs, MatrixArgs};
use super::{options, terminal};
use crate::failure::Result;
use crate::study;

pub fn run(MatrixArgs { batch: args, lock, until_decided, like }: MatrixArgs) -> Result<()> {
    let BatchArgs { suite, repeat, work, spend, .. } = args;
    let mut request = options::with_lock(options::request(suite, work, &spend), lock.as_deref())?;
    options::go_on_if_unfinished(&mut request);
    let estimate = study::estimate(&request, repeat, until_decided, like)?;
    terminal::print(&if spend.json { json_document(&estimate) } else { estimate.to_string() })
}

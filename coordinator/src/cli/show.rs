//! `show`.

use std::path::Path;
use std::time::Duration;

use flow_bench_protocol::REHEARSAL_NOTICE;
use flow_bench_protocol::stored::batch::{Batch, PlannedRun};
use flow_bench_report::RunViewer;
use flow_bench_store::{log, under_way};

use super::args::show::ShowArgs;
use super::terminal;
use crate::failure::{Failure, Result};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

pub async fn run(args: &ShowArgs) -> Result<()> {
    let dir = &args.batch;
    let batch = log::read_batch(dir)?;
    let names = batch.runs.iter().map(|run| run.name.as_str());
    let Some(name) = &args.run else { return terminal::print(&Vec::from_iter(names).join("\n")) };
    let Some(planned) = batch.runs.iter().find(|run| run.name == *name) else {
        return Err(Failure::unknown("run", name, names));
    };
    let mut viewer = RunViewer::default();
    if under_way::is_expected(dir, name)? {
        if batch.rehearsal {
            terminal::print(REHEARSAL_NOTICE)?;
        }
        if args.no_follow {
            terminal::tell(&format!("{name} has not ended. This is what it has done so far."));
            return print_news(dir, &batch, planned, &mut viewer);
        }
        terminal::tell(&format!("Following {name}. Ctrl-C stops only the watching."));
        while under_way::is_expected(dir, name)? {
            print_news(dir, &batch, planned, &mut viewer)?;
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }
    if let Some(text) = viewer.ended(dir, name)? {
        return terminal::print(&text);
    }
    print_news(dir, &batch, planned, &mut viewer)?;
    Err(Failure::incomplete(format!("{name} has not ended, and no flow-bench is working on its batch"))
        .hint("the command that began the batch, with the same --out, carries it on"))
}

fn print_news(dir: &Path, batch: &Batch, run: &PlannedRun, viewer: &mut RunViewer) -> Result<()> {
    let (ledger, exchanges) = if batch.rehearsal {
        (under_way::requests(dir, &run.name)?, Vec::new())
    } else {
        let journal = under_way::journal(dir, &run.name)?.unwrap_or_default();
        let config = batch.lock.configs.get(&run.config);
        config.into_iter().flat_map(|config| flow_bench_worker::answered_so_far(&journal, config)).unzip()
    };
    match viewer.under_way(ledger, exchanges).as_str() {
        "" => Ok(()),
        news => terminal::print(news),
    }
}

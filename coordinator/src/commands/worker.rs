//! `worker`.

use std::sync::Arc;

use flow_bench_transcript::wire::Provider;
use flow_bench_worker::{Worker, serve};

use crate::cli::WorkerArgs;
use crate::failure::{Failure, Result};
use crate::signals::Signals;
use crate::workforce::{self, LONG_LIVED_TOKEN, SHARED_LOGIN};

pub async fn run(args: WorkerArgs) -> Result<()> {
    if args.claude_login {
        return Err(Failure::input(SHARED_LOGIN).hint(LONG_LIVED_TOKEN));
    }
    let credentials = workforce::credentials(false)?;
    let backend = workforce::backend(args.sandbox, None).await?;
    let queue = workforce::redis(&args.redis).await?;
    let signals = Signals::listen()?;

    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let name = format!("{host}-{}", &uuid::Uuid::new_v4().simple().to_string()[..6]);
    let accounts: Vec<String> =
        Provider::ALL.into_iter().filter_map(|provider| credentials.describe(provider).ok()).collect();
    let accounts =
        if accounts.is_empty() { "none, so it can only rehearse".into() } else { accounts.join("; ") };
    let (redis, sandbox) = (flow_bench_queue::redact(&args.redis), backend.describe());
    tracing::info!(
        worker = name,
        slots = args.slots,
        "serving {redis} with {sandbox}; credential: {accounts}"
    );

    let info = workforce::worker_info(name, args.slots, &*backend);
    serve(Arc::new(queue), Arc::new(Worker::new(backend, credentials)), info, signals.any).await;
    tracing::info!("drained");
    Ok(())
}

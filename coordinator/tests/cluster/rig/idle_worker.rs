//! The product's worker loop on a thread of its own. To Redis, dropping that thread's tasks is a SIGKILL
//! and blocking it is a SIGSTOP.

use std::sync::{Arc, mpsc};

use flow_bench_queue::RedisQueue;
use flow_bench_worker::serve;
use tokio::sync::{mpsc as async_mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Idle;

/// Dropping it kills the worker.
pub struct IdleWorker {
    pauses: async_mpsc::UnboundedSender<mpsc::Receiver<()>>,
    drain: CancellationToken,
    gone: oneshot::Receiver<()>,
}

impl Idle {
    pub fn start(self) -> IdleWorker {
        let (pauses, mut pause_requests) = async_mpsc::unbounded_channel::<mpsc::Receiver<()>>();
        let (drain, (going, gone)) = (CancellationToken::new(), oneshot::channel());
        let worker = IdleWorker { pauses, drain: drain.clone(), gone };
        let serving = async move {
            // Redis may be down when a worker starts, and compose would start it again.
            let queue = loop {
                match RedisQueue::connect(&self.url, self.timing).await {
                    Ok(queue) => break queue,
                    Err(_) => tokio::time::sleep(self.timing.poll / 10).await,
                }
            };
            let info = self.info.clone();
            serve(Arc::new(queue), Arc::new(self), info, drain).await;
        };
        let obeying = async move {
            while let Some(pause) = pause_requests.recv().await {
                let _ = pause.recv();
            }
        };
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                tokio::select! {
                    () = serving => {}
                    () = obeying => {}
                }
            });
            drop(runtime);
            let _ = going.send(());
        });
        worker
    }
}

impl IdleWorker {
    /// The worker stands still until the answer is dropped.
    pub fn pause(&self) -> mpsc::Sender<()> {
        let (paused, pause) = mpsc::channel();
        self.pauses.send(pause).unwrap();
        paused
    }

    pub async fn kill(self) {
        drop(self.pauses);
        self.gone.await.unwrap();
    }

    pub async fn drain(self) {
        self.drain.cancel();
        self.gone.await.unwrap();
    }
}

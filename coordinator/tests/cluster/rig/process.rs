//! A running `flow-bench`, whose log can be read while it runs.

use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::watch;

use super::PATIENCE;
use crate::support::{Ran, finish, signal};

pub struct Process {
    child: Child,
    log: watch::Receiver<String>,
}

impl Process {
    pub fn watch(mut child: Child) -> Self {
        let (writer, log) = watch::channel(String::new());
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                writer.send_modify(|log| log.extend([&line, "\n"]));
            }
        });
        Self { child, log }
    }

    #[allow(dead_code, reason = "only the benchmarks ask")]
    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn signal(&self, which: Signal) {
        signal(&self.child, which);
    }

    pub async fn has_said(&mut self, text: &str) {
        let said = tokio::time::timeout(PATIENCE, self.log.wait_for(|log| log.contains(text))).await;
        let has_said = said.is_ok_and(|log| log.is_ok());
        assert!(has_said, "no `{text}` in:\n{}", *self.log.borrow());
    }

    pub async fn finish(mut self) -> Ran {
        let ran = finish(self.child).await;
        while self.log.changed().await.is_ok() {}
        let stderr = self.log.borrow().clone();
        Ran { stderr, ..ran }
    }

    pub async fn exits(self, code: i32) -> Ran {
        let ran = self.finish().await;
        ran.exits(code);
        ran
    }

    pub async fn stop(self, which: Signal) -> Ran {
        self.signal(which);
        self.finish().await
    }
}

/// The kernel's high-water mark of resident memory, or `None` once the process has ended.
#[allow(dead_code, reason = "only the benchmarks ask")]
pub fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim_end_matches("kB");
    Some(kibibytes.trim().parse::<f64>().ok()? * 1024.0 / 1e6)
}

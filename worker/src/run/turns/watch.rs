//! Watches one invocation of a CLI: reads its output, and ends it when it must stop.

use std::time::Duration;

use anyhow::Result;
use flow_bench_agents::cli::Cli;
use flow_bench_agents::cli::stream::{TaskState, TurnOutput};
use flow_bench_protocol::stored::config::Caps;
use flow_bench_protocol::stored::ledger::Thread;
use flow_bench_protocol::stored::score::{Cap, Flag, FlagKind};
use tokio::time::Instant;

use super::output::OutputReader;
use crate::run::calls::{Calls, Stop};
use crate::sandbox::{Command, Exit, Process, Sandbox};

const TICK: Duration = Duration::from_millis(100);
/// On SIGINT a CLI saves its session and states its total. After this long it is killed.
const TO_STOP_IN_ORDER: Duration = Duration::from_secs(5);
/// Longer than the gateway follows a request whose caller has gone.
const TO_END_REQUESTS: Duration = Duration::from_secs(5);
/// On a busy machine a CLI is slow to start, and that is no stall.
const TO_START_S: f64 = 60.0;
/// How long a CLI may stay alive after its result.
const LINGER_S: f64 = 10.0;
/// How long a finished turn waits for a shell command in the background, which may be a server.
const BACKGROUND_COMMAND_S: f64 = 300.0;

pub struct Watch<'a> {
    pub sandbox: &'a Sandbox,
    pub cli: &'a Cli,
    pub calls: &'a Calls,
    pub caps: Caps,
}

pub struct Watched {
    pub output: TurnOutput,
    pub reader: OutputReader,
    pub exit: Exit,
    pub has_stalled: bool,
    pub flags: Vec<Flag>,
    /// When its work ended, on the run's clock.
    end_s: f64,
    has_printed: bool,
}

impl Watch<'_> {
    /// Keeps `room` bytes of output at most.
    pub async fn run(&self, command: &Command, room: usize) -> Watched {
        let clock = self.calls.clock();
        let mut watched = Watched {
            output: TurnOutput::default(),
            reader: OutputReader::new(room),
            exit: Exit::default(),
            has_stalled: false,
            flags: Vec::new(),
            end_s: clock.seconds(),
            has_printed: false,
        };
        clock.begin_turn();
        if let Err(error) = self.follow(command, &mut watched).await {
            self.calls.stop(Stop::SandboxFailed(format!("{error:#}")));
        }
        clock.end_turn(watched.end_s);
        self.wait_for_open_requests().await;
        watched.reader.finish(|event| (self.cli.read_event)(&mut watched.output, event));
        for task in watched.output.tasks.values() {
            if task.state == TaskState::Killed && !task.is_subagent {
                let detail = task.description.clone();
                watched.flags.push(Flag { kind: FlagKind::BackgroundCommandKilled, detail });
            }
        }
        watched
    }

    async fn follow(&self, command: &Command, watched: &mut Watched) -> Result<()> {
        let mut process = self.sandbox.spawn(command).await?;
        let mut ticks = tokio::time::interval(TICK);
        loop {
            tokio::select! {
                chunk = process.read() => {
                    watched.end_s = self.calls.clock().seconds();
                    let Some(chunk) = chunk? else { break };
                    watched.has_printed = true;
                    self.read(&chunk, watched);
                }
                _ = ticks.tick() => {
                    if let Some(flag) = self.outstayed(watched) {
                        watched.flags.push(flag);
                        // The turn is over, so what the CLI says on being interrupted must not count.
                        return self.interrupt(process, watched, |_, _| {}).await;
                    }
                    self.check_time(watched);
                    if watched.has_stalled {
                        return self.stop(process, watched).await;
                    }
                }
                () = self.calls.stopped() => return self.stop(process, watched).await,
            }
        }
        watched.exit = process.exit()?;
        Ok(())
    }

    /// A CLI may exit at a provider's error before the gateway has seen that response end.
    async fn wait_for_open_requests(&self) {
        let deadline = Instant::now() + TO_END_REQUESTS;
        while self.calls.clock().idle_since().is_none() && Instant::now() < deadline {
            tokio::time::sleep(TICK).await;
        }
    }

    fn read(&self, chunk: &[u8], watched: &mut Watched) {
        watched.reader.feed(chunk, |event| (self.cli.read_event)(&mut watched.output, event));
        for (id, task) in &watched.output.tasks {
            if task.is_subagent && task.state != TaskState::Running {
                self.calls.clock().end_thread(&Thread::Subagent(id.clone()));
            }
        }
    }

    /// How long the CLI has neither printed anything nor had a request under way.
    fn idle_s(&self, watched: &Watched) -> f64 {
        let clock = self.calls.clock();
        clock.idle_since().map_or(0.0, |since| clock.seconds() - since.max(watched.end_s))
    }

    /// Whether the CLI has given its result, and no subagent can bring it more work.
    fn is_done(&self, watched: &Watched) -> bool {
        let mut tasks = watched.output.tasks.values();
        watched.output.ending.is_some()
            && !tasks.any(|task| task.is_subagent && task.state == TaskState::Running)
            && self.idle_s(watched) > 0.0
    }

    /// Why a CLI that is done should be ended.
    fn outstayed(&self, watched: &Watched) -> Option<Flag> {
        if !self.is_done(watched) {
            return None;
        }
        let (kind, detail, limit_s) =
            match watched.output.tasks.values().find(|task| task.state == TaskState::Running) {
                None => (FlagKind::Lingered, "the CLI stayed alive after its result", LINGER_S),
                Some(task) => {
                    (FlagKind::BackgroundCommandKilled, task.description.as_str(), BACKGROUND_COMMAND_S)
                }
            };
        let limit_s = limit_s.min(self.caps.stall_minutes * 60.0);
        (self.idle_s(watched) > limit_s).then(|| Flag { kind, detail: detail.into() })
    }

    fn check_time(&self, watched: &mut Watched) {
        if self.is_done(watched) {
            return;
        }
        let least_s = if watched.has_printed { 0.0 } else { TO_START_S };
        if self.calls.has_reached_seconds(self.cap_s()) {
            self.calls.stop(Stop::Capped(Cap::WallMinutes));
        } else if self.idle_s(watched) > least_s.max(self.caps.stall_minutes * 60.0) {
            watched.has_stalled = true;
        }
    }

    fn cap_s(&self) -> f64 {
        self.caps.wall_minutes.map_or(f64::INFINITY, |minutes| minutes * 60.0)
    }

    async fn stop(&self, process: Process, watched: &mut Watched) -> Result<()> {
        watched.end_s = self.calls.clock().seconds().min(self.cap_s());
        self.interrupt(process, watched, |chunk, watched| self.read(chunk, watched)).await
    }

    async fn interrupt(
        &self,
        mut process: Process,
        watched: &mut Watched,
        on_output: impl Fn(&[u8], &mut Watched),
    ) -> Result<()> {
        self.sandbox.signal(&process, "SIGINT").await?;
        let deadline = Instant::now() + TO_STOP_IN_ORDER;
        while let Ok(chunk) = tokio::time::timeout_at(deadline, process.read()).await {
            let Some(chunk) = chunk? else {
                watched.exit = process.exit()?;
                break;
            };
            on_output(&chunk, watched);
        }
        self.sandbox.reap().await
    }
}

//! Watches one invocation of a CLI: reads its output, and ends it when it must stop.

use std::time::{Duration, Instant};

use anyhow::Result;
use flow_bench_agents::stream::{Ending, TaskState, TurnOutput};
use flow_bench_protocol::job::Caps;
use flow_bench_protocol::limits::{self, STREAM_LINE_BYTES};
use flow_bench_protocol::score::{Cap, Flag, FlagKind};

use crate::agent::Agent;
use crate::gateway::{Meter, Stop};
use crate::sandbox::{Command, Exit, Process, Sandbox};

const TICK: Duration = Duration::from_millis(100);
/// On SIGINT a CLI saves its session and states its total. After this long it is killed.
const TO_STOP_IN_ORDER: Duration = Duration::from_secs(5);
/// How long a CLI may stay alive after its result.
const LINGER_S: f64 = 10.0;
/// How long a finished turn waits for a shell command in the background, which may be a server.
const BACKGROUND_COMMAND_S: f64 = 300.0;

pub struct Watch<'a> {
    pub sandbox: &'a Sandbox,
    pub agent: &'a dyn Agent,
    pub meter: &'a Meter,
    pub caps: Caps,
    /// How much output may still be kept.
    pub room: usize,
}

#[derive(Default)]
pub struct Watched {
    pub output: TurnOutput,
    pub stream: Vec<u8>,
    pub exit: Option<Exit>,
    pub flags: Vec<Flag>,
    /// When its work ended, on the run's clock.
    pub end_s: f64,
    read_up_to: usize,
}

impl Watch<'_> {
    /// Whatever goes wrong becomes the meter's reason to stop the run.
    pub async fn run(&self, command: &Command) -> Watched {
        let mut watched = Watched { end_s: self.meter.clock.seconds(), ..Watched::default() };
        if let Err(error) = self.follow(command, &mut watched).await {
            self.meter.stop(Stop::Infrastructure(format!("{error:#}")));
        }
        if let Some(stop) = watched.judge() {
            self.meter.stop(stop);
        }
        watched
    }

    async fn follow(&self, command: &Command, watched: &mut Watched) -> Result<()> {
        let mut process = self.sandbox.spawn(command).await?;
        let mut ticks = tokio::time::interval(TICK);
        loop {
            tokio::select! {
                chunk = process.read() => {
                    watched.end_s = self.meter.clock.seconds();
                    let Some(chunk) = chunk? else { break };
                    self.take(&chunk, watched);
                }
                _ = ticks.tick() => if self.has_outstayed(watched) {
                    return self.interrupt(process, watched, false).await;
                },
                () = self.meter.stopped() => {
                    watched.end_s = self.meter.clock.seconds();
                    return self.interrupt(process, watched, true).await;
                }
            }
        }
        self.take(b"", watched);
        watched.exit = Some(process.exit()?);
        Ok(())
    }

    /// Whether a CLI that has finished its turn should be ended. Stops the run if it has stalled or run
    /// out of time.
    fn has_outstayed(&self, watched: &mut Watched) -> bool {
        let now = self.meter.clock.seconds();
        let idle_s = self.meter.idle_since().map_or(0.0, |since| now - since.max(watched.end_s));
        let stall_s = self.caps.stall_minutes * 60.0;
        let running: Vec<_> =
            watched.output.tasks.values().filter(|task| task.state == TaskState::Running).collect();
        if watched.output.ending.is_some() && !running.iter().any(|task| task.is_subagent) && idle_s > 0.0 {
            let (kind, detail, patience) = match running.first() {
                None => (FlagKind::Lingered, "the CLI stayed alive after its result".into(), LINGER_S),
                Some(task) => {
                    (FlagKind::BackgroundCommandKilled, task.description.clone(), BACKGROUND_COMMAND_S)
                }
            };
            let outstayed = idle_s > patience.min(stall_s);
            watched.flags.extend(outstayed.then_some(Flag { kind, detail }));
            return outstayed;
        }
        if self.caps.wall_minutes.is_some_and(|minutes| now >= minutes * 60.0) {
            self.meter.stop(Stop::Capped(Cap::WallMinutes));
        } else if idle_s > stall_s {
            let minutes = self.caps.stall_minutes;
            self.meter.stop(Stop::Infrastructure(format!(
                "the CLI stalled: nothing happened for {minutes} minutes"
            )));
        }
        false
    }

    /// `listen` is false when the turn is over, and what the CLI says on being interrupted must not count.
    async fn interrupt(&self, mut process: Process, watched: &mut Watched, listen: bool) -> Result<()> {
        self.sandbox.signal(&process, "SIGINT").await?;
        let deadline = Instant::now() + TO_STOP_IN_ORDER;
        while let Ok(chunk) = tokio::time::timeout_at(deadline.into(), process.read()).await {
            match chunk? {
                Some(chunk) if listen => self.take(&chunk, watched),
                Some(_) => {}
                None => {
                    watched.exit = Some(process.exit()?);
                    break;
                }
            }
        }
        self.sandbox.reap().await
    }

    /// An empty chunk is the end, where a last line may lack its newline.
    fn take(&self, chunk: &[u8], watched: &mut Watched) {
        let open_line = watched.stream.len() - watched.read_up_to;
        if watched.stream.len() + chunk.len() > self.room || open_line > STREAM_LINE_BYTES {
            let (line, all) =
                (limits::describe(STREAM_LINE_BYTES), limits::describe(limits::TRANSCRIPT_BYTES));
            return self.meter.stop(Stop::Infrastructure(format!(
                "the CLI printed more than {line} in a line or {all} in all"
            )));
        }
        let before = watched.stream.len();
        watched.stream.extend_from_slice(chunk);
        let end = match chunk.iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => before + newline + 1,
            None if chunk.is_empty() => before,
            None => return,
        };
        for line in watched.stream[watched.read_up_to..end].split(|byte| *byte == b'\n') {
            if let Ok(event) = serde_json::from_slice(line) {
                self.agent.read_event(&mut watched.output, &event);
            }
        }
        watched.read_up_to = end;
    }
}

impl Watched {
    /// Why the run cannot go on after this turn, going by the CLI alone.
    fn judge(&mut self) -> Option<Stop> {
        let killed = || self.output.tasks.values().filter(|task| task.state == TaskState::Killed);
        let commands = killed().filter(|task| !task.is_subagent).map(|task| task.description.clone());
        self.flags.extend(commands.map(|detail| Flag { kind: FlagKind::BackgroundCommandKilled, detail }));
        let failure = match (&self.output.ending, killed().find(|task| task.is_subagent)) {
            (Some(Ending::MaxTurns), _) => return Some(Stop::Capped(Cap::MaxTurns)),
            (Some(Ending::Finished), None) => return None,
            (Some(Ending::Finished), Some(task)) => {
                format!("the CLI cut a background subagent short: {}", task.description)
            }
            (Some(Ending::Failed(said)), _) => format!("the CLI failed: {said}"),
            (None, _) => format!("the CLI gave no result and {}", self.exit.clone().unwrap_or_default()),
        };
        Some(Stop::Infrastructure(failure))
    }
}

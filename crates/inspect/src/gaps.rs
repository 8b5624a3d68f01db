//! The ways in which a transcript can fall short, and how often each did.

use std::collections::BTreeMap;

use flow_bench_agents::cli::registry::cli;
use flow_bench_base::text::count;
use flow_bench_protocol::stored::config::AgentKind;

use crate::clock::LONGEST_SILENCE_MINUTES;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    EarlyOutput,
    NoUsage,
    NoTurnUsage,
    Unfinished,
    MissingSubagent,
    UnloggedCommand,
    Compaction,
    OmittedAttempt,
    Interrupted,
    Failed,
    UsageByTurn,
    EarlierTurns,
    Pause,
    FallenTotal,
    UnknownVersion(AgentKind),
    HiddenCommands,
    MeteredRun,
}

#[derive(Clone, Default)]
pub struct Gaps(BTreeMap<Gap, usize>);

impl Gaps {
    pub fn note(&mut self, gap: Gap) {
        self.add(gap, 1);
    }

    pub fn add(&mut self, gap: Gap, times: usize) {
        if times > 0 {
            *self.0.entry(gap).or_default() += times;
        }
    }

    pub fn understate(&self) -> bool {
        self.0.keys().any(|gap| gap.understates())
    }

    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(gap, times)| gap.sentence(*times))
    }
}

impl Gap {
    fn understates(self) -> bool {
        matches!(
            self,
            Self::EarlyOutput
                | Self::NoUsage
                | Self::NoTurnUsage
                | Self::Unfinished
                | Self::MissingSubagent
                | Self::UnloggedCommand
                | Self::Compaction
                | Self::OmittedAttempt
                | Self::Interrupted
        )
    }

    fn sentence(self, times: usize) -> String {
        let of = |noun| count(times, noun);
        match self {
            Self::EarlyOutput => format!(
                "{} had only a placeholder for output, so output and cost are a lower bound, perhaps by far",
                of("response")
            ),
            Self::NoUsage => format!("{} stated no usage, so tokens are a lower bound", of("response")),
            Self::NoTurnUsage => {
                format!("{} ended without stating tokens, so those are a lower bound", of("turn"))
            }
            Self::Unfinished => format!("{} broke off, so tokens and cost are a lower bound", of("turn")),
            Self::MissingSubagent => format!(
                "the usage of {} is missing, so tokens and cost are a lower bound; name each one's own log too",
                of("subagent")
            ),
            Self::OmittedAttempt => format!(
                "the CLI's total for {} leaves out a failed request, so it is a lower bound",
                of("turn")
            ),
            Self::Interrupted => format!(
                "{} had a response that broke off, whose output is missing or guessed, so tokens and cost are a lower bound",
                of("turn")
            ),
            Self::Compaction => format!(
                "the usage of {} is not logged, so tokens and cost are a lower bound",
                of("compaction")
            ),
            Self::UnloggedCommand => format!(
                "the requests of {} are not logged, so tokens and cost are a lower bound",
                of("typed command")
            ),
            Self::Pause => format!(
                "time leaves out {} of more than {LONGEST_SILENCE_MINUTES} minutes, in which nothing happened",
                of("pause")
            ),
            Self::Failed => format!("{} ended in an error or at a limit", of("turn")),
            Self::UsageByTurn => format!(
                "the stream states usage only for a whole turn, and {} had several stages; the session's log has each request",
                of("turn")
            ),
            Self::EarlierTurns => format!(
                "{} began before the first file, and the earlier turns are left out, though the CLI's total has them",
                of("session")
            ),
            Self::FallenTotal => format!(
                "a running total fell {} and was taken to start afresh; check that the turns' files are in order",
                of("time")
            ),
            Self::UnknownVersion(agent) => format!(
                "{} did not state {}'s version, and each total was taken to cover one process; \
                 in newer releases that counts earlier turns again",
                of("resumed turn"),
                cli(agent).profile().title
            ),
            Self::HiddenCommands => {
                "a stream does not show a typed command, whose work is under the skill in force, or direct"
                    .into()
            }
            Self::MeteredRun => {
                "these are the CLI's figures; a run's own stages.json has what the gateway metered".into()
            }
        }
    }
}

//! What an agent and its subagents did, in order, from their tool calls and the results. Their words are not read.

use std::collections::HashMap;

use flow_bench_agents::cli::effect::{self, CallStatus, Effect};
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolResult};

use super::output::{Shown, shown};
use super::shell::{self, Condition, Program, ShellStep};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    No,
    Maybe,
    Yes,
}

pub struct Act<'a> {
    /// The request whose response asked for it.
    pub request: &'a LedgerLine,
    pub kind: ActKind,
}

pub enum ActKind {
    /// Each request has one, since a hook or a background command can change files with no call at all.
    Request,
    Write {
        target: String,
        happened: Certainty,
    },
    /// A program that may write any file.
    Program,
    Test {
        ran: Certainty,
        failed: Certainty,
    },
}

/// One tool call, with all the output that came of it.
struct ToolRun<'a> {
    request: &'a LedgerLine,
    effects: Vec<Effect>,
    /// `None` if the run ended before the result came.
    status: Option<CallStatus>,
    output: String,
}

/// `None` if the calls of some response were not kept.
pub fn read<'a>(ledger: &'a [LedgerLine], exchanges: &[Exchange], own_tests: &str) -> Option<Vec<Act<'a>>> {
    let responses: HashMap<u32, &[Block]> = exchanges.iter().map(|it| (it.seq, &it.response[..])).collect();
    let results = exchanges.iter().flat_map(|exchange| &exchange.results);
    let results: HashMap<&str, &ToolResult> =
        results.map(|result| (result.call_id.as_str(), result)).collect();
    let works = |line: &&LedgerLine| {
        line.actor == Actor::Agent
            && line.spend_only.is_none()
            && matches!(line.thread, Thread::Main | Thread::Subagent(_))
    };
    let mut requests: Vec<&LedgerLine> = ledger.iter().filter(works).collect();
    requests.sort_by_key(|line| line.seq);

    let mut runs: Vec<ToolRun<'a>> = Vec::new();
    for request in requests {
        runs.push(ToolRun { request, effects: Vec::new(), status: None, output: String::new() });
        if request.tool_calls.is_empty() {
            continue;
        }
        for block in *responses.get(&request.seq)? {
            let Block::ToolCall(call) = block else { continue };
            let result = results.get(call.id.as_str()).copied();
            let (effects, status) = effect::of(call, result);
            let output = result.map(|result| result.text.clone()).unwrap_or_default();
            let is_a_command = |run: &&mut ToolRun<'_>| {
                run.request.thread == request.thread
                    && run.effects.iter().any(|it| matches!(it, Effect::Run(_)))
            };
            if effects == [Effect::Await] {
                if let Some(command) = runs.iter_mut().rfind(is_a_command) {
                    command.output += &format!("\n{output}");
                }
            } else if status != Some(CallStatus::Refused) {
                runs.push(ToolRun { request, effects, status, output });
            }
        }
    }
    Some(
        runs.iter()
            .flat_map(|run| run.acts(own_tests).into_iter().map(|kind| Act { request: run.request, kind }))
            .collect(),
    )
}

impl ToolRun<'_> {
    fn acts(&self, own_tests: &str) -> Vec<ActKind> {
        let steps = self.effects.iter().flat_map(|effect| match effect {
            Effect::Run(command) => shell::steps(command, own_tests),
            Effect::Write(path) => vec![ShellStep::Write(path.clone())],
            Effect::Unknown => vec![ShellStep::Program(Program::Unknown)],
            Effect::Await => Vec::new(),
        });
        let steps: Vec<ShellStep> = steps.collect();
        let may_test =
            |step: &ShellStep| matches!(step, ShellStep::Program(Program::Unknown | Program::Check));
        let mut tests: Vec<usize> =
            (0..steps.len()).filter(|at| matches!(steps[*at], ShellStep::Test(_))).collect();
        let shown = if tests.is_empty() && !steps.iter().any(may_test) {
            Shown::Nothing
        } else {
            shown(&self.output)
        };
        // A runner's report gives away a program that is not known by its name.
        if tests.is_empty() && matches!(shown, Shown::Failure { .. } | Shown::Pass) {
            tests.extend(steps.iter().rposition(may_test));
        }
        let last_command = steps.iter().rposition(|step| !matches!(step, ShellStep::Write(_)));
        let happened = if self.status.is_some() { Certainty::Yes } else { Certainty::Maybe };

        let mut acts = vec![ActKind::Request];
        for (at, step) in steps.into_iter().enumerate() {
            let (mut ran, mut failed) = (Certainty::No, Certainty::No);
            match step {
                ShellStep::Write(target) => acts.push(ActKind::Write { target, happened }),
                ShellStep::Test(condition) => {
                    (ran, failed) = self.outcome(shown, condition, last_command == Some(at))
                }
                ShellStep::Program(program) => {
                    acts.push(ActKind::Program);
                    if tests.contains(&at) {
                        (ran, failed) = self.outcome(shown, Condition::Always, false);
                    } else if program == Program::Check && tests.is_empty() {
                        (ran, failed) = (Certainty::Maybe, Certainty::Maybe);
                    }
                }
                ShellStep::Read => {}
            }
            // Several test commands share one output, of which only the start is surely the first one's.
            let owns_the_failure = tests.first() == Some(&at) && shown == Shown::Failure { is_first: true };
            if tests.len() > 1 && !owns_the_failure {
                failed = failed.min(Certainty::Maybe);
            }
            acts.push(ActKind::Test { ran, failed });
        }
        acts.retain(|act| !matches!(act, ActKind::Test { ran: Certainty::No, .. }));
        acts
    }

    /// Whether a test command ran, and whether it failed. The exit status is that of the last command alone.
    fn outcome(&self, shown: Shown, condition: Condition, is_last: bool) -> (Certainty, Certainty) {
        use Certainty::{Maybe, No, Yes};
        let ran = match (condition, self.status) {
            (Condition::Always, Some(_)) | (Condition::NothingFailed, Some(CallStatus::Succeeded)) => Yes,
            _ => Maybe,
        };
        match (shown, self.status) {
            (Shown::Failure { .. }, _) => (Yes, Yes),
            (Shown::Pass, _) => (Yes, No),
            (Shown::NoTests, _) => (No, No),
            (_, Some(CallStatus::Succeeded)) if is_last => (ran, No),
            (Shown::Crash, _) => (Yes, Yes),
            (Shown::Nothing, Some(CallStatus::Failed)) if is_last => (ran, ran),
            (Shown::Nothing, _) => (ran, Maybe),
        }
    }
}

//! Decides a task's checks that need no model: on the run's text, its tool calls and its files.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use flow_bench_base::digest::Digest;
use flow_bench_base::limits::DIFF_BYTES;
use flow_bench_protocol::job::rules::{CallPattern, Rule, Rules, Text};
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolCall};
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, EXCHANGES_FILE, LEDGER_FILE, cli_output};
use flow_bench_protocol::stored::score::{Check, CheckStatus};
use flow_bench_source::diff;
use regress::Regex;

use super::seam::{Evidence, Findings, Grader};
use super::verifier::work_copy::{self, Applied};
use crate::environment::ReadyEnvironment;
use crate::sandbox::REPO;

/// JavaScript's patterns backtrack, and one can take for ever on an unlucky text.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct RuleGrader<'a> {
    pub rules: &'a Rules,
    pub environment: &'a ReadyEnvironment,
}

/// All that a rule can look at.
#[derive(Default)]
struct Seen {
    reply: String,
    added_lines: String,
    trace: String,
    new_files: Vec<String>,
    /// The files that a rule names, unless they are missing.
    files: BTreeMap<String, String>,
    calls: Vec<ToolCall>,
}

#[async_trait]
impl Grader for RuleGrader<'_> {
    fn name(&self) -> &'static str {
        "rules"
    }

    fn digest(&self) -> Digest {
        Digest::of_json(self.rules)
    }

    fn gives_the_score(&self) -> bool {
        true
    }

    async fn grade(&self, run: &Evidence, found: &mut Findings) -> Result<()> {
        let seen = std::sync::Arc::new(Seen { files: self.named_files(run).await?, ..Seen::of(run) });
        let grade = &mut found.graded.grade;
        for (id, rule) in &self.rules.rules {
            let (sender, receiver) = tokio::sync::oneshot::channel();
            let (rule, seen) = (rule.clone(), seen.clone());
            // A task of the runtime's own would keep the worker from ending.
            std::thread::spawn(move || sender.send(seen.meets(&rule)));
            let status = match tokio::time::timeout(PATIENCE, receiver).await {
                Ok(answer) => {
                    if answer?? {
                        CheckStatus::Passed
                    } else {
                        CheckStatus::Failed
                    }
                }
                Err(_) => CheckStatus::TimedOut,
            };
            grade.requirements.push(Check::new(id, status));
        }
        grade.weights.clone_from(&self.rules.weights);
        Ok(())
    }
}

impl RuleGrader<'_> {
    /// A patch has only the changed parts of a file, so it is put on a fresh work copy.
    async fn named_files(&self, run: &Evidence) -> Result<BTreeMap<String, String>> {
        let named = self.rules.rules.iter().filter_map(|(_, rule)| match rule {
            Rule::Regex { on: Text::File(path), .. } => Some(path),
            _ => None,
        });
        let named: Vec<&String> = named.collect();
        let mut files = BTreeMap::new();
        if named.is_empty() {
            return Ok(files);
        }
        let sandbox = self.environment.work_copy().await?;
        work_copy::apply(&sandbox, run.patch.clone(), &Applied::default()).await?;
        for path in named {
            if let Some(content) = sandbox.read_start(&format!("{REPO}/{path}"), DIFF_BYTES).await? {
                files.insert(path.clone(), String::from_utf8_lossy(&content).into_owned());
            }
        }
        self.environment.discard(sandbox);
        Ok(files)
    }
}

impl Seen {
    fn of(run: &Evidence) -> Self {
        let patch = String::from_utf8_lossy(&run.patch);
        let changed = diff::files(&patch);
        let is_new = |file: &&diff::FileDiff<'_>| {
            let mut header = file.text.lines().take_while(|line| !line.starts_with("@@"));
            header.any(|line| line.starts_with("new file mode ") || line.starts_with("rename to "))
        };
        let turns: Vec<ConversationTurn> = run.files.lines(CONVERSATION_FILE);
        Self {
            reply: turns.last().map(|turn| turn.message.clone()).unwrap_or_default(),
            added_lines: changed.iter().flat_map(|file| file.marked('+')).collect::<Vec<_>>().join("\n"),
            trace: cli_output(&run.files),
            new_files: changed.iter().filter(is_new).map(|file| file.path.clone()).collect(),
            files: BTreeMap::new(),
            calls: tool_calls(run),
        }
    }

    fn meets(&self, rule: &Rule) -> Result<bool> {
        let is_within =
            |count: usize, min: usize, max: Option<usize>| (min..=max.unwrap_or(usize::MAX)).contains(&count);
        Ok(match rule {
            Rule::Regex { pattern, flags, on, min, max } => {
                // A missing file fails even a check that something is absent from it.
                let Some(text) = self.text(on) else { return Ok(false) };
                let enough = max.map_or(*min, |max| max.saturating_add(1));
                let pattern = Regex::with_flags(pattern, flags.as_str())?;
                is_within(pattern.find_iter(&text).take(enough).count(), *min, *max)
            }
            Rule::ToolUsed { call, min, max } => is_within(self.places_of(call)?.len(), *min, *max),
            Rule::ToolOrder { before, after } => {
                match (self.places_of(before)?.first(), self.places_of(after)?.first()) {
                    (Some(before), Some(after)) => before < after,
                    _ => false,
                }
            }
            Rule::FileExists { path, exists } => {
                let glob = globset::GlobBuilder::new(path).literal_separator(true).build()?.compile_matcher();
                self.new_files.iter().any(|path| glob.is_match(path)) == *exists
            }
        })
    }

    fn text(&self, which: &Text) -> Option<String> {
        match which {
            Text::Reply => Some(self.reply.clone()),
            Text::Output => Some(format!("{}\n{}", self.reply, self.added_lines)),
            Text::Trace => Some(self.trace.clone()),
            Text::NewFiles => Some(self.new_files.join("\n")),
            Text::File(path) => self.files.get(path).cloned(),
        }
    }

    /// Where the calls that match stand among all of them.
    fn places_of(&self, wanted: &CallPattern) -> Result<Vec<usize>> {
        let input = wanted.input_match.as_deref().map(Regex::new).transpose()?;
        let matches = |call: &ToolCall| {
            call.name == wanted.tool
                && input.as_ref().is_none_or(|input| input.find(&call.input.to_string()).is_some())
        };
        Ok((0..self.calls.len()).filter(|place| matches(&self.calls[*place])).collect())
    }
}

/// The tool calls of the agent and its subagents, in the order of their requests.
fn tool_calls(run: &Evidence) -> Vec<ToolCall> {
    let mut ledger: Vec<LedgerLine> = run.files.lines(LEDGER_FILE);
    ledger.retain(|line| {
        line.actor == Actor::Agent
            && line.spend_only.is_none()
            && matches!(line.thread, Thread::Main | Thread::Subagent(_))
    });
    let mut exchanges: Vec<Exchange> = run.files.lines(EXCHANGES_FILE);
    exchanges.retain(|exchange| ledger.iter().any(|line| line.seq == exchange.seq));
    exchanges.sort_by_key(|exchange| exchange.seq);
    let blocks = exchanges.into_iter().flat_map(|exchange| exchange.response);
    blocks.filter_map(|block| if let Block::ToolCall(call) = block { Some(call) } else { None }).collect()
}

#[cfg(test)]
mod tests {
    use flow_bench_base::text::json_line;
    use serde_json::json;

    use super::*;

    const PATCH: &str = "diff --git a/old.md b/old.md\n--- a/old.md\n+++ b/old.md\n@@ -1 +1,2 @@\n kept\n+new file mode 1\n\
                         diff --git a/docs/plan.md b/docs/plan.md\nnew file mode 100644\n@@ -0,0 +1 @@\n+Day 3\n";

    /// The agent reads twice and then writes, though the log has the responses in another order. The owner runs a command.
    fn seen() -> Seen {
        let (mut ledger, mut exchanges) = (String::new(), String::new());
        for (seq, actor, tool, input) in [
            (3, Actor::Agent, "Write", "plan.md"),
            (1, Actor::Agent, "Read", "a.txt"),
            (2, Actor::Agent, "Read", "b.txt"),
            (4, Actor::Owner, "Bash", ""),
        ] {
            ledger += &json_line(&LedgerLine { seq, actor, ..LedgerLine::default() });
            let call = ToolCall { id: seq.to_string(), name: tool.into(), input: json!({ "path": input }) };
            exchanges += &json_line(&Exchange {
                version: 1,
                seq,
                results: vec![],
                response: vec![Block::ToolCall(call)],
            });
        }
        let turn = json!({ "version": 1, "turn": 1, "step": 1, "prompt": "Go", "message": "Day 1, day 2. 先plan后", "documents": [] });
        let mut run = Evidence { patch: PATCH.into(), ..Evidence::default() };
        for (path, text) in
            [(LEDGER_FILE, ledger), (EXCHANGES_FILE, exchanges), (CONVERSATION_FILE, json_line(&turn))]
        {
            run.files.add(path, text).unwrap();
        }
        Seen { files: [("old.md".into(), "kept".into())].into(), ..Seen::of(&run) }
    }

    #[test]
    fn each_rule_passes_and_fails_as_it_is_defined() {
        let seen = seen();
        let (read, write) = (json!({ "tool": "Read" }), json!({ "tool": "Write" }));
        for (passes, rule) in [
            (true, json!({ "type": "regex", "pattern": r"day \d", "flags": "i", "min": 2, "max": 2 })),
            (false, json!({ "type": "regex", "pattern": r"day \d", "flags": "i", "max": 1 })),
            (false, json!({ "type": "regex", "pattern": r"day \d", "min": 2 })),
            // JavaScript has look-behind, and its `\b` knows only ASCII.
            (true, json!({ "type": "regex", "pattern": r"(?<!x)\bplan\b" })),
            (false, json!({ "type": "regex", "pattern": "Day 3" })),
            (true, json!({ "type": "regex", "pattern": "Day 3", "on": "output" })),
            (false, json!({ "type": "regex", "pattern": "kept", "on": "output" })),
            (true, json!({ "type": "regex", "pattern": "kept", "on": { "file": "old.md" } })),
            (false, json!({ "type": "regex", "pattern": "a", "on": { "file": "gone" }, "min": 0, "max": 0 })),
            (true, json!({ "type": "regex", "pattern": "^docs/plan.md$", "on": "new_files" })),
            (true, json!({ "type": "tool_used", "call": read, "min": 2, "max": 2 })),
            (
                true,
                json!({ "type": "tool_used", "call": { "tool": "Read", "input_match": r#""path":"b"# }, "max": 1 }),
            ),
            (false, json!({ "type": "tool_used", "call": { "tool": "Bash" } })),
            (true, json!({ "type": "tool_order", "before": read, "after": write })),
            (false, json!({ "type": "tool_order", "before": write, "after": read })),
            (false, json!({ "type": "tool_order", "before": read, "after": { "tool": "Edit" } })),
            (true, json!({ "type": "file_exists", "path": "**/*.md" })),
            (false, json!({ "type": "file_exists", "path": "*.md" })),
            (true, json!({ "type": "file_exists", "path": "old.md", "exists": false })),
        ] {
            assert_eq!(seen.meets(&serde_json::from_value(rule.clone()).unwrap()).unwrap(), passes, "{rule}");
        }
    }
}

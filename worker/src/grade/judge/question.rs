//! What the judge is asked in one call, and how its answer is read.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use flow_bench_base::bundle::Bundle;
use flow_bench_base::digest::Digest;
use flow_bench_base::text::clip;
use flow_bench_protocol::job::judge::Judge;
use flow_bench_protocol::stored::judge::{JudgedCheck, Judgement, Met, Opinion, Shown};
use flow_bench_protocol::stored::ledger::{Actor, Block, Exchange, LedgerLine};
use flow_bench_protocol::stored::record::ConversationTurn;
use flow_bench_protocol::stored::run_files::{CONVERSATION_FILE, EXCHANGES_FILE, LEDGER_FILE};
use serde::Deserialize;
use serde_json::Value;

use super::blind::Blindfold;

pub const INSTRUCTIONS: &str = include_str!("instructions.md");
/// Together they fit a context of 128,000 tokens.
const WORK_BYTES: usize = 220_000;
const REPLY_BYTES: usize = 60_000;
const STEPS_BYTES: usize = 40_000;
/// The most that the judge is shown of a run.
pub const SHOWN_BYTES: usize = WORK_BYTES + WORK_BYTES / 10 + REPLY_BYTES + STEPS_BYTES;
const STEP_CHARS: usize = 300;
const EVIDENCE_CHARS: usize = 1_000;

/// All that the judge may be shown of a run.
#[derive(Default)]
pub struct Submitted {
    pub patch: String,
    pub reply: String,
    /// A line for each of the agent's tool calls.
    pub steps: Vec<String>,
}

impl Submitted {
    /// The reply is the last message alone, since the number of turns would give the config away.
    pub fn of_run(patch: &[u8], files: &Bundle) -> Self {
        let turns: Vec<ConversationTurn> = files.lines(CONVERSATION_FILE);
        let reply = turns.into_iter().map(|turn| turn.message).rfind(|message| !message.trim().is_empty());
        let ledger: Vec<LedgerLine> = files.lines(LEDGER_FILE);
        let agents = ledger.iter().filter(|line| line.actor == Actor::Agent && line.spend_only.is_none());
        let agents: HashSet<u32> = agents.map(|line| line.seq).collect();
        let mut exchanges: Vec<Exchange> = files.lines(EXCHANGES_FILE);
        exchanges.retain(|exchange| agents.contains(&exchange.seq));
        let steps =
            exchanges.iter().flat_map(|exchange| &exchange.response).filter_map(|block| match block {
                Block::ToolCall(call) => Some(clip(&format!("{} {}", call.name, call.input), STEP_CHARS)),
                Block::Text { .. } | Block::Thinking { .. } => None,
            });
        Self {
            patch: String::from_utf8_lossy(patch).into_owned(),
            reply: reply.unwrap_or_default(),
            steps: steps.collect(),
        }
    }
}

/// The checks that are on the same parts of a run. A check on the work is never shown what the reply claims.
pub struct Question<'a> {
    judge: &'a Judge,
    pub checks: Vec<&'a JudgedCheck>,
    patch: Option<&'a str>,
    reply: Option<&'a str>,
    steps: Option<&'a [String]>,
}

impl<'a> Question<'a> {
    pub fn all(judge: &'a Judge, submitted: &'a Submitted) -> Vec<Self> {
        let (patch, reply) = (Some(submitted.patch.as_str()), Some(submitted.reply.as_str()));
        let parts = [
            (Shown::Work, patch, None, None),
            (Shown::Reply, None, reply, None),
            (Shown::Both, patch, reply, None),
            (Shown::Steps, patch, reply, Some(submitted.steps.as_slice())),
        ];
        let questions = parts.into_iter().map(|(shown, patch, reply, steps)| {
            let checks = judge.checks.iter().filter(|check| check.on == shown).collect();
            Self { judge, checks, patch, reply, steps }
        });
        questions.filter(|question| !question.checks.is_empty()).collect()
    }

    /// The names that are hidden are no part of it, so that a batch can gain a config and keep its answers.
    pub fn key(&self) -> Digest {
        let Judge { model, request, expected, .. } = self.judge;
        let texts: Vec<&str> = self.checks.iter().map(|check| check.text.as_str()).collect();
        Digest::of_json(&(INSTRUCTIONS, model, request, expected, texts, self.patch, self.reply, self.steps))
    }

    pub fn stored(&self) -> Option<&'a Judgement> {
        let key = self.key();
        self.judge.known.iter().find(|known| known.key == key && known.opinions.len() == self.checks.len())
    }

    pub fn prompt(&self) -> String {
        // The work cannot hold a digest of itself, so it cannot close its own part.
        let key = self.key();
        let mark = format!("=====[{}]", key.short());
        let part = |name: &str, text: &str| {
            let text = if text.trim().is_empty() { "(empty)" } else { text.trim_end() };
            format!("{mark} {name}\n{text}\n{mark} end of {name}\n\n")
        };
        let blindfold = Blindfold::new(self.judge);
        let mut prompt = part("the request", &self.judge.request);
        if let Some(expected) = &self.judge.expected {
            prompt += &part("what a good result is like", expected);
        }
        if let Some(steps) = self.steps {
            prompt += &part("the steps", &cut(&blindfold.steps(steps), STEPS_BYTES));
        }
        if let Some(patch) = self.patch {
            prompt += &part("the work", &fitted(&blindfold.work(patch)));
        }
        if let Some(reply) = self.reply {
            prompt += &part("the reply", &cut(&blindfold.reply(reply), REPLY_BYTES));
        }
        let numbered = (1..).zip(&self.checks).map(|(number, check)| format!("{number}. {}\n", check.text));
        prompt
            + &part("the checks", &numbered.collect::<String>())
            + "Answer each check now, as one JSON object."
    }

    /// Takes the last object of the right shape: the judge may first quote one that the work has made up.
    pub fn read_answer(&self, text: &str) -> Result<Vec<Opinion>> {
        let mut last = None;
        let mut rest = text;
        while let Some(start) = rest.find('{') {
            let mut objects = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Answers>();
            let object = objects.next().and_then(Result::ok);
            rest = &rest[start + if object.is_some() { objects.byte_offset() } else { 1 }..];
            last = object.or(last);
        }
        let answers =
            last.with_context(|| format!("it gave no list of answers: {}", clip(text, 200)))?.answers;
        (1..=self.checks.len()).map(|number| opinion(&answers, number)).collect()
    }
}

#[derive(Deserialize)]
struct Answers {
    answers: Vec<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    /// A number, or one in quotes.
    check: Value,
    evidence: String,
    answer: String,
}

fn opinion(answers: &[Answer], number: usize) -> Result<Opinion> {
    let quoted = number.to_string();
    let mut given = answers.iter().filter(|given| given.check == number || given.check == quoted);
    let Answer { evidence, answer, .. } =
        given.next().with_context(|| format!("it left out check {number}"))?;
    ensure!(given.next().is_none(), "it answered check {number} twice");
    ensure!(!evidence.trim().is_empty(), "it gave no evidence for check {number}");
    let answer: Met = serde_json::from_value(answer.trim().to_lowercase().into())
        .with_context(|| format!("its answer to check {number} is not yes, no or unsure"))?;
    Ok(Opinion { answer, evidence: clip(evidence.trim(), EVIDENCE_CHARS) })
}

/// Cuts the longest files first, so that a generated one cannot push the source out.
fn fitted(diffs: &[String]) -> String {
    let readable = |diff: &String| match diff.split_once("\nGIT binary patch\n") {
        Some((header, _)) => format!("{header}\n(a binary file, which is not shown)\n"),
        None => diff.clone(),
    };
    let diffs: Vec<String> = diffs.iter().map(readable).collect();
    let mut lengths: Vec<usize> = diffs.iter().map(String::len).collect();
    lengths.sort_unstable();
    let mut room = WORK_BYTES;
    let mut longest = WORK_BYTES;
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            longest = share;
            break;
        }
        room -= length;
    }
    let whole: String = diffs.iter().map(|diff| cut(diff, longest)).collect();
    cut(&whole, WORK_BYTES + WORK_BYTES / 10)
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}\n(the rest was cut)\n", &text[..text.floor_char_boundary(bytes)])
}

//! The script of a replay: a run's recorded responses, served to the real CLI again.
//!
//! They cannot be served in order, since subagents interleave differently each time, nor looked up by the
//! request, which holds dates and ids. So a response is found by the tool result that it answered, and ids
//! that are new this time are substituted in what follows.

use std::collections::HashMap;

use flow_bench_agents::request::{ModelRequest, Piece};
use flow_bench_protocol::ledger::{Actor, Block, Exchange, LedgerLine, Thread, ToolResult};
use serde_json::Value;

use crate::tools::user_texts;
use crate::{Reply, Script, owner};

/// A shorter word is too likely to stand in the work itself.
const SHORTEST_ID: usize = 6;
const NOTIFICATION: &str = "<task-notification>";

pub struct Replay {
    /// What has not been served yet, in its order.
    recorded: Vec<(LedgerLine, Exchange)>,
    /// The recorded thread of each subagent's prompt, where a tool result tells.
    prompts: Vec<(String, Thread)>,
    /// The recorded thread that each of this run's stands for.
    threads: HashMap<Thread, Thread>,
    substitutions: HashMap<String, String>,
    turn: u32,
    /// How many prompts and tool results the main thread's last request held.
    history: (usize, usize),
    last_words: String,
}

impl Replay {
    pub fn new(ledger: Vec<LedgerLine>, exchanges: Vec<Exchange>) -> Self {
        let mut exchanges: HashMap<u32, Exchange> =
            exchanges.into_iter().map(|exchange| (exchange.seq, exchange)).collect();
        let (mut recorded, mut unanswered) = (Vec::new(), HashMap::<Thread, Vec<ToolResult>>::new());
        for line in ledger {
            let Some(mut exchange) = exchanges.remove(&line.seq) else { continue };
            // A request that failed was sent again, and its results belong to the one that was served.
            exchange.results.splice(..0, unanswered.remove(&line.thread).unwrap_or_default());
            if line.complete && line.status.is_some_and(|status| status < 300) {
                recorded.push((line, exchange));
            } else {
                unanswered.insert(line.thread, exchange.results);
            }
        }
        let prompts = subagent_prompts(&recorded);
        Self {
            recorded,
            prompts,
            threads: HashMap::new(),
            substitutions: HashMap::new(),
            turn: 0,
            history: (0, 0),
            last_words: String::new(),
        }
    }

    fn find(&mut self, request: &ModelRequest, results: &[&ToolResult]) -> Option<usize> {
        let position = |wanted: &dyn Fn(&LedgerLine, &Exchange) -> bool| {
            self.recorded.iter().position(|(line, exchange)| wanted(line, exchange))
        };
        if owner::is_asked(request) {
            return position(&|line, _| line.actor == Actor::Owner);
        }
        let answers = |exchange: &Exchange| {
            exchange.results.iter().any(|then| results.iter().any(|now| now.call_id == then.call_id))
        };
        let by_result = position(&|line, exchange| line.actor == Actor::Agent && answers(exchange));
        let thread = match &request.thread {
            Thread::Subagent(_) => {
                self.threads.get(&request.thread).cloned().or_else(|| self.thread_for(request))?
            }
            thread => thread.clone(),
        };
        let next = position(&|line, _| line.actor == Actor::Agent && line.thread == thread);
        self.threads.insert(request.thread.clone(), thread);
        by_result.or(next.filter(|index| self.recorded[*index].1.results.is_empty()))
    }

    fn thread_for(&self, request: &ModelRequest) -> Option<Thread> {
        let is_free = |thread: &&Thread| {
            matches!(thread, Thread::Subagent(_)) && !self.threads.values().any(|taken| taken == *thread)
        };
        let given = user_texts(request).concat();
        let mut by_prompt = self
            .prompts
            .iter()
            .filter(|(prompt, _)| given.contains(&substitute(prompt, &self.substitutions)))
            .map(|(_, thread)| thread);
        by_prompt
            .find(is_free)
            .or_else(|| self.recorded.iter().map(|(line, _)| &line.thread).find(is_free))
            .cloned()
    }

    /// Whether a prompt was typed since the main thread's last request, as against a tool or a task
    /// reporting back, or the history being compacted.
    fn begins_a_turn(&mut self, request: &ModelRequest, results: &[&ToolResult]) -> bool {
        let prompts = user_texts(request).into_iter().filter(|text| !text.contains(NOTIFICATION)).count();
        let (prompts_before, results_before) = std::mem::replace(&mut self.history, (prompts, results.len()));
        prompts > prompts_before && results.len() == results_before
    }

    /// Where two results differ only in some words, the old words mean the new ones from now on.
    fn learn(&mut self, then: &str, now: &str) {
        let (then, now): (Vec<&str>, Vec<&str>) = (words(then).collect(), words(now).collect());
        // Times and counts differ too, and are no names.
        let is_id = |word: &str| {
            word.len() >= SHORTEST_ID && word.trim_end_matches(['m', 's']).parse::<u64>().is_err()
        };
        let differing = then
            .iter()
            .zip(&now)
            .filter(|(old, new)| old != new && is_id(old) && is_id(new) && !now.contains(old));
        if then.len() == now.len() {
            self.substitutions.extend(differing.map(|(old, new)| ((*old).to_owned(), (*new).to_owned())));
        }
    }
}

impl Script for Replay {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        let results: Vec<&ToolResult> = request
            .pieces
            .iter()
            .filter_map(|piece| if let Piece::Result(result) = piece { Some(result) } else { None })
            .collect();
        let is_main = request.thread == Thread::Main && !owner::is_asked(request);
        // How many requests it takes to hear from background tasks depends on when they end. So a turn
        // never takes the next one's responses, nor leaves it any of its own.
        if is_main && self.begins_a_turn(request, &results) {
            self.turn += 1;
            let turn = self.turn;
            self.recorded.retain(|(line, _)| line.turn >= turn);
        }
        let found = self
            .find(request, &results)
            .filter(|index| !is_main || self.recorded[*index].0.turn == self.turn);
        let Some(index) = found else {
            return Reply::say(if self.last_words.is_empty() {
                "The recording ends here."
            } else {
                &self.last_words
            });
        };

        let (line, exchange) = self.recorded.remove(index);
        for then in &exchange.results {
            if let Some(now) = results.iter().find(|now| now.call_id == then.call_id) {
                self.learn(&then.text, &now.text);
            }
        }
        let mut blocks = Vec::new();
        for block in exchange.response {
            match block {
                Block::Text { text } => {
                    if is_main {
                        self.last_words.clone_from(&text);
                    }
                    blocks.push(Block::Text { text });
                }
                Block::ToolCall(mut call) => {
                    substitute_in(&mut call.input, &self.substitutions);
                    blocks.push(Block::ToolCall(call));
                }
                Block::Thinking { .. } => {}
            }
        }
        Reply { blocks, ..Reply::default() }.billed(line.billed.tokens)
    }
}

/// A delegating call's result names the subagent that it started.
fn subagent_prompts(recorded: &[(LedgerLine, Exchange)]) -> Vec<(String, Thread)> {
    let calls = recorded.iter().flat_map(|(_, exchange)| &exchange.response);
    let calls = calls.filter_map(|block| {
        if let Block::ToolCall(call) = block {
            Some((&call.id, call.input["prompt"].as_str()?))
        } else {
            None
        }
    });
    let thread_of = |(id, prompt): (&String, &str)| {
        let result = recorded
            .iter()
            .flat_map(|(_, exchange)| &exchange.results)
            .find(|result| result.call_id == *id)?;
        let is_named = |thread: &&Thread| matches!(thread, Thread::Subagent(name) if result.text.contains(name.as_str()));
        Some((
            prompt.trim().to_owned(),
            recorded.iter().map(|(line, _)| &line.thread).find(is_named)?.clone(),
        ))
    };
    calls.filter_map(thread_of).collect()
}

fn is_in_a_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_".contains(c)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_a_word(c)).filter(|word| !word.is_empty())
}

fn substitute(text: &str, substitutions: &HashMap<String, String>) -> String {
    let mut replaced = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c| !is_in_a_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_a_word(c));
        replaced += substitutions.get(word).map_or(word, String::as_str);
        replaced += &piece[word.len()..];
    }
    replaced
}

fn substitute_in(value: &mut Value, substitutions: &HashMap<String, String>) {
    match value {
        Value::String(text) => *text = substitute(text, substitutions),
        Value::Array(items) => items.iter_mut().for_each(|item| substitute_in(item, substitutions)),
        Value::Object(fields) => fields.values_mut().for_each(|field| substitute_in(field, substitutions)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_ids_are_substituted_as_whole_words_and_times_are_not() {
        let mut replay = Replay::new(Vec::new(), Vec::new());
        replay.learn("made /tmp/tmp.Ab3dEf9 in 123456ms", "made /tmp/tmp.Zy8xWv1 in 654321ms");
        let command = "cd /tmp/tmp.Ab3dEf9 && echo Ab3dEf9x é 123456ms";
        assert_eq!(
            substitute(command, &replay.substitutions),
            "cd /tmp/tmp.Zy8xWv1 && echo Ab3dEf9x é 123456ms"
        );
    }
}

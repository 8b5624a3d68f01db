//! Decides whether a fork's request is its parent's, and notes whether the model has met the fork's change.
//!
//! Two runs of one command differ in times, ids and the order of lines. The model is shown the parent's wording,
//! which the fork's tools might as well have given. An edit could hide among such differences, so they are not
//! allowed in a text that has an edited line, nor anywhere once the change has been met or may have run.

use aho_corasick::AhoCorasick;
use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::job::fork::Changes;
use flow_bench_protocol::stored::ledger::LedgerLine;
use flow_bench_wire::difference::{Difference, first_difference};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chance::differ_by_chance;
use super::names::Names;

/// A shorter line may stand in any text, so it does not show that the change was met.
const SHORTEST_TELLING_LINE: usize = 20;

/// Why a fork left its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parting {
    /// What differed, such as "the text of the skill `review`".
    pub difference: String,
    /// Whether the text that differed has an edited line.
    pub shows_change: bool,
}

pub struct ChangeWatch {
    changes: Changes,
    /// The edited lines, plain and as they stand in JSON. `None` if they are too many to search for.
    lines: Option<AhoCorasick>,
    is_met: bool,
    /// What a program prints, or leaves behind, need not hold any of its lines.
    program_may_have_run: bool,
}

impl Parting {
    pub fn over(difference: impl Into<String>) -> Self {
        Self { difference: difference.into(), shows_change: false }
    }
}

impl ChangeWatch {
    pub fn new(changes: Changes) -> Self {
        let lines = changes.lines.iter().filter(|line| line.contains(char::is_alphanumeric));
        let in_json = |line: &str| Value::from(line).to_string().trim_matches('"').to_owned();
        let lines = AhoCorasick::new(lines.flat_map(|line| [line.clone(), in_json(line)])).ok();
        Self { is_met: changes.from_the_start, program_may_have_run: false, lines, changes }
    }

    pub fn is_met(&self) -> bool {
        self.is_met
    }

    /// Takes each of the agent's requests, shared or not.
    pub fn note(&mut self, request: &ModelRequest, line: &LedgerLine) {
        self.is_met |= self.changed_load(line).is_some();
        if self.is_met || self.changes.files.is_empty() {
            return;
        }
        for piece in &request.pieces {
            let Piece::Call(call) = piece else { continue };
            let input = call.input.to_string();
            for path in &self.changes.files {
                let mut parts = path.rsplit('/');
                let (name, folder) = (parts.next().unwrap_or_default(), parts.next());
                let in_folder =
                    |rest: &str| folder.is_some_and(|folder| names(&input, &format!("{folder}/{rest}")));
                self.is_met |= in_folder(name);
                self.program_may_have_run |= !name.ends_with(".md") && (names(&input, name) || in_folder(""));
            }
        }
    }

    /// `None` if `request` may have the response that `signed` got. New ids in it are learnt.
    pub fn parting(
        &self,
        signed: &Value,
        request: &Value,
        (read, line): (&ModelRequest, &LedgerLine),
        names: &mut Names,
    ) -> Option<Parting> {
        let mut shows_change = false;
        let mut alike = |then: &str, now: &str, is_a_result: bool| {
            let (Some(edits_then), Some(edits_now)) = (self.edits_in(then), self.edits_in(now)) else {
                return false;
            };
            // A line that was moved has the same words on both sides, so lines keep their order around an edit.
            let may_be_reordered = is_a_result && edits_now.is_empty();
            let is_alike = edits_then == edits_now && !self.is_met && !self.program_may_have_run && {
                names.learn_from(then, now);
                differ_by_chance(then, &names.to_recorded.replace(now), may_be_reordered)
            };
            let is_telling = |edit: &&str| edit.len() >= SHORTEST_TELLING_LINE;
            shows_change = !is_alike && edits_then.iter().chain(&edits_now).any(is_telling);
            is_alike
        };
        let found = first_difference(signed, request, &mut alike)?;
        Some(Parting { difference: self.describe(&found, read, line), shows_change })
    }

    fn edits_in<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        Some(self.lines.as_ref()?.find_overlapping_iter(text).map(|found| &text[found.range()]).collect())
    }

    fn changed_load<'a>(&self, line: &'a LedgerLine) -> Option<&'a str> {
        line.loads.iter().map(|load| load.name.as_str()).find(|name| self.changes.skills.contains(*name))
    }

    fn describe(&self, found: &Difference<'_>, read: &ModelRequest, line: &LedgerLine) -> String {
        match (found.field, self.changed_load(line), found.result_of) {
            ("messages" | "input", Some(skill), _) => format!("the text of the skill `{skill}`"),
            ("messages" | "input", None, Some(call)) => format!("a result of {}", read.tool_of(call)),
            ("messages" | "input", None, None) => "a text from the CLI or a hook".into(),
            ("system" | "instructions", ..) => "the system prompt".into(),
            (field, ..) => format!("the request's `{field}`"),
        }
    }
}

/// Whether `path` stands in the text, and not as the end of a longer name.
fn names(text: &str, path: &str) -> bool {
    let is_in_a_name = |character: char| character.is_alphanumeric() || "-_".contains(character);
    text.match_indices(path).any(|(at, _)| !text[..at].ends_with(is_in_a_name))
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::ledger::ToolCall;
    use serde_json::json;

    use super::*;

    /// Whether a fork shares past a command that printed `then` for its parent, and whether it has met its change.
    fn shares(file: &str, lines: &[&str], command: &str, then: &str, now: &str) -> (bool, bool) {
        let lines = lines.iter().map(|line| line.to_string()).collect();
        let mut watch =
            ChangeWatch::new(Changes { files: [file.into()].into(), lines, ..Changes::default() });
        let call = ToolCall { id: "one".into(), name: "Bash".into(), input: json!({ "command": command }) };
        let read = ModelRequest { pieces: vec![Piece::Call(call)], ..ModelRequest::default() };
        let line = LedgerLine::default();
        watch.note(&read, &line);
        let body = |text: &str| json!({"messages": [{"content": [{"tool_use_id": "one", "content": text}]}]});
        let parting = watch.parting(&body(then), &body(now), (&read, &line), &mut Names::default());
        (parting.is_none(), watch.is_met() || parting.is_some_and(|parting| parting.shows_change))
    }

    #[test]
    fn an_edit_that_looks_like_chance_is_never_taken_for_it() {
        let notes = "skills/review/notes.md";
        for (then, now) in [
            ("Let the server start: 5s.", "Let the server start: 50s."),
            ("Compare with commit 0b9e6c1a52.", "Compare with commit f47ac10b58."),
            (
                "Write the failing test.\nWrite the code for it.",
                "Write the code for it.\nWrite the failing test.",
            ),
        ] {
            let edited: Vec<&str> = then.lines().chain(now.lines()).collect();
            assert_eq!(shares(notes, &["Another line."], "npm test", then, now), (true, false), "{then}");
            assert_eq!(shares(notes, &edited, "cat */*/*", then, now), (false, true), "{then}");
        }
        assert_eq!(shares(notes, &["Test."], "cat */*/*", "Test.\nCode.", "Code.\nTest."), (false, false));
        assert_eq!(shares(notes, &[], "cat /p:review/notes.md", "a\n  b", "a\nb"), (false, true));
        assert_eq!(shares(notes, &[], "cat /code-review/notes.md", "a\n  b", "a\nb"), (true, false));
    }

    #[test]
    fn an_edited_program_may_print_what_none_of_its_lines_has() {
        let shares =
            |command| shares("skills/a/scripts/lib.sh", &["n=$((n * 10))"], command, "wait 5s", "wait 50s").0;
        assert_eq!(["a/scripts/run.sh", "cd it && sh lib.sh", "npm test"].map(shares), [false, false, true]);
    }
}

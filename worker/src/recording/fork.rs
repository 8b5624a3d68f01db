//! Decides whether a fork's request is its parent's, and notes whether the model has met the fork's change.
//!
//! Two runs of one command differ in times, ids and the order of lines. The model is shown the parent's wording,
//! which the fork's tools might as well have given. An edit could hide among such differences, so they are not
//! allowed in a text that has an edited line, nor anywhere once the change has been met or may have run.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use flow_bench_agents::cli::request::{ModelRequest, Piece};
use flow_bench_protocol::job::fork::Changes;
use flow_bench_protocol::stored::ledger::{LedgerLine, ToolCall, ToolResult};
use flow_bench_wire::difference::{Difference, first_difference};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chance::differ_by_chance;
use super::names::Names;

/// A shorter line may stand in any text, so it shows the change only as a whole line of a text that differs.
const SHORTEST_TELLING_LINE: usize = 20;
/// A call with one of these may start a program of a pack's, which may load any other of its files.
const PACK_PLACES: [&str; 4] = ["skills/", "packs/", "plugins/", "mcp__"];

/// Why a fork left its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parting {
    /// What differed, such as "the text of the skill `review`".
    pub difference: String,
    /// The edited files that the difference comes from.
    pub files: BTreeSet<String>,
}

pub struct ChangeWatch {
    changes: Changes,
    /// The edited lines, plain and as they stand in JSON. `None` if they are too many to search for.
    lines: Option<AhoCorasick>,
    /// The file of each of those.
    files_of_lines: Vec<String>,
    /// The files of the edited skills that have loaded.
    loaded: BTreeSet<String>,
    /// The edited files that a call has named, or of which a result has had a telling line.
    read: BTreeSet<String>,
    /// The calls that may have run an edited program. What one prints or leaves behind need not hold its lines.
    programs_run: BTreeSet<String>,
}

impl Parting {
    pub fn over(difference: impl Into<String>) -> Self {
        Self { difference: difference.into(), files: BTreeSet::new() }
    }
}

impl ChangeWatch {
    pub fn new(changes: Changes) -> Self {
        let in_json = |line: &str| Value::from(line).to_string().trim_matches('"').to_owned();
        let mut edits = Vec::new();
        for (path, lines) in &changes.files {
            let lines = lines.iter().filter(|line| line.contains(char::is_alphanumeric));
            edits
                .extend(lines.flat_map(|line| [(line.clone(), path.clone()), (in_json(line), path.clone())]));
        }
        let (lines, files_of_lines): (Vec<_>, _) = edits.into_iter().unzip();
        let [loaded, read, programs_run] = Default::default();
        Self { lines: AhoCorasick::new(lines).ok(), files_of_lines, loaded, read, programs_run, changes }
    }

    /// The edited files of which the model was shown a difference. A fork that has never left its parent was shown
    /// none, whatever it has read of them.
    pub fn met(&self, parting: Option<&Parting>, has_left: bool) -> BTreeSet<String> {
        let read = self.read.iter().filter(|_| has_left);
        self.loaded.iter().chain(read).chain(parting.iter().flat_map(|it| &it.files)).cloned().collect()
    }

    /// Takes each of the agent's requests, shared or not.
    pub fn note(&mut self, request: &ModelRequest, line: &LedgerLine) {
        self.loaded.extend(line.loads.iter().filter_map(|load| self.changes.skills.get(&load.name)).cloned());
        if self.changes.files.is_empty() {
            return;
        }
        for piece in &request.pieces {
            match piece {
                Piece::Call(call) => self.note_call(call),
                Piece::Context(text) | Piece::User(text) | Piece::Result(ToolResult { text, .. }) => {
                    let edits = self.edits_in(text).unwrap_or_default();
                    let telling = edits.iter().filter(|(edit, _)| edit.len() >= SHORTEST_TELLING_LINE);
                    self.read.append(&mut telling.map(|(_, file)| file.to_string()).collect());
                }
                _ => {}
            }
        }
    }

    fn note_call(&mut self, call: &ToolCall) {
        let input = format!("{} {}", call.name, call.input);
        let is_in_a_pack = PACK_PLACES.iter().any(|place| input.contains(place));
        for path in self.changes.files.keys() {
            let mut parts = path.rsplit('/');
            let (name, folder) = (parts.next().unwrap_or_default(), parts.next());
            let in_folder =
                |rest: &str| folder.is_some_and(|folder| names(&input, &format!("{folder}/{rest}")));
            if in_folder(name) {
                self.read.insert(path.clone());
            }
            if is_a_program(path) && (is_in_a_pack || names(&input, name) || in_folder("")) {
                self.programs_run.insert(call.id.clone());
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
        let may_be_chance = !self.changes.from_the_start
            && [&self.loaded, &self.read, &self.programs_run].iter().all(|it| it.is_empty());
        let mut files = BTreeSet::new();
        let mut alike = |then: &str, now: &str, is_a_result: bool| {
            let (Some(edits_then), Some(edits_now)) = (self.edits_in(then), self.edits_in(now)) else {
                return false;
            };
            // A line that was moved has the same words on both sides, so lines keep their order around an edit.
            let may_be_reordered = is_a_result && edits_now.is_empty();
            let is_alike = edits_then == edits_now && may_be_chance && {
                names.learn_from(then, now);
                differ_by_chance(then, &names.to_recorded.replace(now), may_be_reordered)
            };
            // A tool may number the lines that it shows.
            let ends_a_line =
                |edit: &str| then.lines().chain(now.lines()).any(|line| line.trim_end().ends_with(edit));
            let telling = edits_then
                .iter()
                .chain(&edits_now)
                .filter(|(edit, _)| !is_alike && (edit.len() >= SHORTEST_TELLING_LINE || ends_a_line(edit)));
            files = telling.map(|(_, file)| file.to_string()).collect();
            is_alike
        };
        let found = first_difference(signed, request, &mut alike)?;
        if files.is_empty() && found.result_of.is_some_and(|call| self.programs_run.contains(call)) {
            files = self.changes.files.keys().filter(|path| is_a_program(path)).cloned().collect();
        }
        Some(Parting { difference: self.describe(&found, read, line), files })
    }

    /// Each edited line that stands in the text, with its file.
    fn edits_in<'a>(&'a self, text: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        let found = self.lines.as_ref()?.find_overlapping_iter(text);
        Some(found.map(|it| (&text[it.range()], &*self.files_of_lines[it.pattern().as_usize()])).collect())
    }

    fn changed_load<'a>(&self, line: &'a LedgerLine) -> Option<&'a str> {
        line.loads.iter().map(|load| load.name.as_str()).find(|name| self.changes.skills.contains_key(*name))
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

fn is_a_program(path: &str) -> bool {
    !path.ends_with(".md")
}

/// Whether `path` stands in the text, and not as the end of a longer name.
fn names(text: &str, path: &str) -> bool {
    let is_in_a_name = |character: char| character.is_alphanumeric() || "-_".contains(character);
    text.match_indices(path).any(|(at, _)| !text[..at].ends_with(is_in_a_name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether a fork shares past a command that printed `then` for its parent, and whether it has met its change.
    fn shares(file: &str, lines: &[&str], command: &str, then: &str, now: &str) -> (bool, bool) {
        let lines = lines.iter().map(|line| line.to_string()).collect();
        let mut watch =
            ChangeWatch::new(Changes { files: [(file.into(), lines)].into(), ..Changes::default() });
        let call = ToolCall { id: "one".into(), name: "Bash".into(), input: json!({ "command": command }) };
        let read = ModelRequest { pieces: vec![Piece::Call(call)], ..ModelRequest::default() };
        let line = LedgerLine::default();
        watch.note(&read, &line);
        let body = |text: &str| json!({"messages": [{"content": [{"tool_use_id": "one", "content": text}]}]});
        let parting = watch.parting(&body(then), &body(now), (&read, &line), &mut Names::default());
        (parting.is_none(), !watch.met(parting.as_ref(), parting.is_some()).is_empty())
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
        assert_eq!(shares(notes, &["Test."], "cat */*/*", "Test.\nCode.", "Code.\nTest."), (false, true));
        assert_eq!(
            shares(notes, &["Code: no"], "cd it; cat notes.md", "Code: yes", "Code: no"),
            (false, true)
        );
        assert_eq!(shares(notes, &["The last line."], "head -1 review/notes.md", "a", "a"), (true, false));
        assert_eq!(shares(notes, &[], "cat /p:review/notes.md", "a\n  b", "a\nb"), (false, true));
        assert_eq!(shares(notes, &[], "cat /code-review/notes.md", "a\n  b", "a\nb"), (true, false));
    }

    #[test]
    fn an_edited_program_may_print_what_none_of_its_lines_has() {
        let shares =
            |command| shares("skills/a/scripts/lib.sh", &["n=$((n * 10))"], command, "wait 5s", "wait 50s").0;
        assert_eq!(["a/scripts/run.sh", "cd it && sh lib.sh", "npm test"].map(shares), [false, false, true]);
        let sorted =
            super::tests::shares("common/lib.sh", &["sort -r"], "sh skills/b/list.sh", "a\nb", "b\na");
        assert_eq!(sorted, (false, true));
    }
}

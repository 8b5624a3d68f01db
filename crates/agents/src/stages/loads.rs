//! Which skills a request brings to the model.
//!
//! A skill is loaded when its body reaches the model. So a listing, a search hit, a failed call and a
//! hook's text are no loads, and the rule is the same for every CLI.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use aho_corasick::AhoCorasick;
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::ledger::{LoadRoute, SkillLoad, Thread, ToolResult};

use crate::cli::conversation::{ModelRequest, Piece, SkillMark, call_of};
use crate::cli::offer::offers;
use crate::cli::registry;
use crate::stages::loaded_texts::{LoadedTexts, SkillText};

/// Shorter lines, such as code fences, occur everywhere.
const SHORTEST_LINE: usize = 8;
/// Lines count only in runs this long, which scattered search hits do not make.
const RUN_OF_LINES: usize = 3;
/// Agents often read only the first screens of a long file.
const ENOUGH_LINES: usize = 60;
/// Where a body's length is not known: more than a look at the front matter would bring.
const ENOUGH_UNKNOWN_LINES: usize = 20;
/// A body shorter than this counts only where something names the skill.
const SELF_EVIDENT_CHARS: usize = 40;

pub struct KnownSkill {
    pub name: String,
    /// A CLI may call it by this.
    pub folder_name: String,
    pub pack: String,
    /// Without front matter.
    pub body: String,
}

pub struct LoadDetector {
    skills: Vec<Signature>,
    /// Finds every skill's lines; `places` has the skill and position of each pattern.
    lines: Option<AhoCorasick>,
    places: Vec<(usize, usize)>,
    /// What each thread has seen of each skill that it has not yet loaded, for reads in several pieces.
    partly_read: HashMap<(Thread, usize), BTreeSet<usize>>,
    pub(crate) loaded_texts: LoadedTexts,
    /// The skills in each text of a hook. Every request repeats those texts.
    in_hooks: HashMap<String, Vec<SkillText>>,
}

struct Signature {
    name: String,
    folder_name: String,
    pack: String,
    lines: usize,
    chars: usize,
    bytes: usize,
}

impl LoadDetector {
    pub fn new(known: Vec<KnownSkill>) -> Self {
        let mut skills = Vec::new();
        let mut patterns = Vec::new();
        let mut places = Vec::new();
        for (index, skill) in known.iter().enumerate() {
            let lines: Vec<&str> = skill.body.lines().filter_map(stable_part).collect();
            places.extend((0..lines.len()).map(|position| (index, position)));
            let chars = lines.iter().map(|line| line.len()).sum();
            skills.push(Signature {
                name: skill.name.clone(),
                folder_name: skill.folder_name.clone(),
                pack: skill.pack.clone(),
                lines: lines.len(),
                chars,
                bytes: skill.body.len(),
            });
            patterns.extend(lines);
        }
        let lines = AhoCorasick::new(patterns).ok();
        Self {
            skills,
            lines,
            places,
            partly_read: HashMap::new(),
            loaded_texts: LoadedTexts::default(),
            in_hooks: HashMap::new(),
        }
    }

    pub fn knows(&self, skill: &str) -> bool {
        self.skills.iter().any(|known| known.name == skill)
    }

    /// The skills whose bodies a hook's text holds. That uses a skill, and is no load.
    pub(crate) fn in_hook_text(&mut self, text: &str) -> &[SkillText] {
        if !self.in_hooks.contains_key(text) {
            let found = self.bodies_in(&Thread::Side, text, LoadRoute::FileRead, |_| false);
            self.partly_read.retain(|(thread, _), _| *thread != Thread::Side);
            self.in_hooks.insert(text.into(), self.carried(&found, None));
        }
        &self.in_hooks[text]
    }

    /// `fresh` is what the request's thread has not sent before.
    pub fn detect(&mut self, request: &ModelRequest, fresh: &[&Piece]) -> Vec<SkillLoad> {
        let cli = registry::cli(request.agent);
        let thread = &request.thread;
        let mut loads: Vec<SkillLoad> = Vec::new();
        let mut typed = None;
        for piece in fresh {
            // The skill whose body it is, even if that body is not known.
            let mut named = None;
            let mut found = match piece {
                Piece::User(text) => match (cli.skill_mark)(text) {
                    Some(SkillMark::Typed(name)) => {
                        typed = Some(name);
                        vec![unsourced(name, LoadRoute::Injection, format!("the CLI expanded /{name}"))]
                    }
                    Some(SkillMark::Injected(name)) => {
                        let mut found = self.in_user_text(thread, text, Some(name));
                        if found.is_empty() {
                            found.push(unsourced(
                                name,
                                LoadRoute::Injection,
                                format!("the CLI injected {name}"),
                            ));
                        }
                        found
                    }
                    Some(SkillMark::Body(name)) => {
                        typed = None;
                        named = Some(name);
                        self.in_user_text(thread, text, Some(name))
                    }
                    None => {
                        named = typed.take();
                        self.in_user_text(thread, text, named)
                    }
                },
                Piece::Result(result) => self.in_result(request, result),
                _ => continue,
            };
            found.iter_mut().for_each(|load| self.give_its_own_name(load));
            // The note that a command was typed holds its arguments, and not its body.
            if typed.is_none() {
                self.loaded_texts.note(piece, self.carried(&found, named));
            }
            for load in found {
                // The call or command comes first and gives the route; the body follows and gives the pack.
                match loads.iter_mut().find(|earlier| earlier.name == load.name) {
                    Some(earlier) if earlier.pack.is_none() => {
                        earlier.evidence = format!("{}; {}", earlier.evidence, load.evidence);
                        earlier.pack = load.pack;
                    }
                    Some(_) => {}
                    None => loads.push(load),
                }
            }
        }
        loads
    }

    fn carried(&self, loads: &[SkillLoad], named: Option<&str>) -> Vec<SkillText> {
        let mut carried: Vec<SkillText> = Vec::new();
        for load in loads {
            let is_it =
                |skill: &&Signature| skill.name == load.name && Some(&skill.pack) == load.pack.as_ref();
            let printed = self.skills.iter().find(is_it).filter(|_| load.via == LoadRoute::FileRead);
            if carried.iter().all(|earlier| earlier.skill != load.name) {
                carried.push(SkillText { skill: load.name.clone(), bytes: printed.map(|skill| skill.bytes) });
            }
        }
        if let Some(name) = named
            && carried.is_empty()
        {
            carried.push(SkillText { skill: name.into(), bytes: None });
        }
        carried
    }

    fn in_user_text(&mut self, thread: &Thread, text: &str, named: Option<&str>) -> Vec<SkillLoad> {
        self.bodies_in(thread, text, LoadRoute::Injection, |name| named == Some(name))
    }

    fn give_its_own_name(&self, load: &mut SkillLoad) {
        if self.skills.iter().all(|skill| skill.name != load.name)
            && let Some(skill) = self.skills.iter().find(|skill| skill.folder_name == load.name)
        {
            load.name.clone_from(&skill.name);
        }
    }

    fn in_result(&mut self, request: &ModelRequest, result: &ToolResult) -> Vec<SkillLoad> {
        let thread = &request.thread;
        let call = call_of(result, &request.pieces);
        match call.and_then(|call| (registry::cli(request.agent).requested_skill)(call)) {
            Some(_) if result.is_error => Vec::new(),
            Some(name) => {
                let mut loads =
                    self.bodies_in(thread, &result.text, LoadRoute::SkillTool, |known| known == name);
                let evidence = format!("call {} of the skill tool succeeded", result.call_id);
                loads.insert(0, unsourced(name, LoadRoute::SkillTool, evidence));
                loads
            }
            None => {
                let input = call.map(|call| call.input.to_string()).unwrap_or_default();
                let names_file = |name: &str| input.contains(&format!("{name}/SKILL.md"));
                let mut loads = self.bodies_in(thread, &result.text, LoadRoute::FileRead, names_file);
                loads.extend(self.own_skills_read(request, &result.text, names_file));
                for load in &mut loads {
                    let tool = call.map_or("a tool", |call| &call.name);
                    load.evidence += &format!(" in the result of {tool} {}", clip(&input, 200));
                }
                loads
            }
        }
    }

    /// The body of a CLI's own skill is not known, so a read of its file shows by the front matter and by
    /// how much follows.
    fn own_skills_read(
        &self,
        request: &ModelRequest,
        text: &str,
        names_file: impl Fn(&str) -> bool,
    ) -> Vec<SkillLoad> {
        let lines_read = |name: &str| {
            let is_its_name =
                |line: &str| line.strip_prefix("name: ").is_some_and(|it| it.trim_matches('"') == name);
            text.lines()
                .skip_while(|line| !is_its_name(line))
                .skip_while(|line| *line != "---")
                .filter_map(stable_part)
                .count()
        };
        let own = offers(request).into_iter().map(|offer| offer.name);
        own.filter(|name| names_file(name) && self.skills.iter().all(|skill| skill.name != *name))
            .map(|name| (lines_read(&name), name))
            .filter(|(lines, _)| *lines >= ENOUGH_UNKNOWN_LINES)
            .map(|(lines, name)| {
                unsourced(
                    &name,
                    LoadRoute::FileRead,
                    format!("{lines} lines of its body were in the request"),
                )
            })
            .collect()
    }

    fn bodies_in(
        &mut self,
        thread: &Thread,
        text: &str,
        via: LoadRoute,
        is_named: impl Fn(&str) -> bool,
    ) -> Vec<SkillLoad> {
        let mut hits: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        // A script may print a file inside a JSON string.
        let unescaped = text.replace("\\\"", "\"").replace("\\t", "\t").replace("\\\\", "\\");
        let spellings = [Some(text), Some(unescaped.as_str()).filter(|unescaped| *unescaped != text)];
        let search = |text| self.lines.iter().flat_map(move |lines| lines.find_overlapping_iter(text));
        for hit in spellings.into_iter().flatten().flat_map(search) {
            let (skill, position) = self.places[hit.pattern()];
            hits.entry(skill).or_default().insert(position);
        }
        let mut found = Vec::new();
        for (index, skill) in self.skills.iter().enumerate() {
            let named = is_named(&skill.name) || is_named(&skill.folder_name);
            let positions = hits.remove(&index).unwrap_or_default();
            let needs_its_text = !named || via == LoadRoute::FileRead;
            if (needs_its_text && positions.is_empty()) || (!named && skill.chars < SELF_EVIDENT_CHARS) {
                continue;
            }
            let key = (thread.clone(), index);
            let seen = self.partly_read.entry(key.clone()).or_default();
            seen.extend(in_runs(&positions, RUN_OF_LINES.min(skill.lines)));
            let seen = seen.len();
            if seen >= skill.lines.div_ceil(2).min(ENOUGH_LINES) {
                self.partly_read.remove(&key);
                found.push((skill, named, seen));
            }
        }
        // Skills can share text. The one that is named wins, and among namesakes the fullest match.
        let any_named = found.iter().any(|(_, named, _)| *named);
        found.retain(|(_, named, _)| *named || !any_named || via == LoadRoute::FileRead);
        found.sort_by_key(|(skill, _, seen)| skill.lines - seen);
        let load = |(skill, _, seen): (&Signature, bool, usize)| SkillLoad {
            name: skill.name.clone(),
            pack: Some(skill.pack.clone()),
            via,
            evidence: format!("{seen} of the body's {} lines were in the request", skill.lines),
        };
        found.into_iter().map(load).collect()
    }
}

/// The skill or command that a text in the user's name says was typed.
pub fn invoked_skill<'a>(request: &ModelRequest, text: &'a str) -> Option<&'a str> {
    match (registry::cli(request.agent).skill_mark)(text)? {
        SkillMark::Typed(name) | SkillMark::Injected(name) => Some(name),
        SkillMark::Body(_) => None,
    }
}

fn unsourced(name: &str, via: LoadRoute, evidence: String) -> SkillLoad {
    SkillLoad { name: name.into(), pack: None, via, evidence }
}

/// The part of a line that no substitution of `$ARGUMENTS` or `` !`command` `` can change.
fn stable_part(line: &str) -> Option<&str> {
    let before = line.split('$').next()?.split("!`").next()?.trim();
    (before.len() >= SHORTEST_LINE).then_some(before)
}

fn in_runs(positions: &BTreeSet<usize>, length: usize) -> Vec<usize> {
    let sorted: Vec<usize> = positions.iter().copied().collect();
    let runs = sorted.chunk_by(|left, right| left + 1 == *right);
    runs.filter(|run| run.len() >= length).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use flow_bench_protocol::stored::ledger::ToolCall;
    use serde_json::json;

    use super::*;

    fn body(name: &str) -> Vec<String> {
        (0..10).map(|n| format!("Step {n} of the {name} method, spelt out.")).collect()
    }

    fn detector() -> LoadDetector {
        let known = |(name, pack, text): (&str, &str, &str)| KnownSkill {
            name: name.into(),
            folder_name: name.into(),
            pack: pack.into(),
            body: body(text).join("\n"),
        };
        LoadDetector::new(
            [("plan", "a", "plan"), ("tdd", "a", "tdd"), ("tdd", "b", "rival")].map(known).into(),
        )
    }

    fn tool(name: &str, input: serde_json::Value, text: &str, is_error: bool) -> Vec<Piece> {
        vec![
            Piece::Call(ToolCall { id: "1".into(), name: name.into(), input }),
            Piece::Result(ToolResult { call_id: "1".into(), text: text.into(), is_error }),
        ]
    }

    fn loads(detector: &mut LoadDetector, pieces: &[Piece]) -> Vec<String> {
        let request = ModelRequest { pieces: pieces.to_vec(), ..ModelRequest::default() };
        let found = detector.detect(&request, &pieces.iter().collect::<Vec<_>>());
        found.iter().map(|load| format!("{} {:?} {:?}", load.name, load.pack, load.via)).collect()
    }

    #[test]
    fn a_skill_call_is_credited_to_the_pack_whose_text_came() {
        let mut pieces = tool("Skill", json!({"skill": "b:tdd"}), "Launching skill: b:tdd", false);
        pieces.push(Piece::User(format!(
            "Base directory for this skill: /x/b:tdd\n\n{}",
            body("rival").join("\n")
        )));
        assert_eq!(loads(&mut detector(), &pieces), [r#"tdd Some("b") SkillTool"#]);
    }

    #[test]
    fn a_namesake_from_the_cli_has_no_pack() {
        let pieces =
            [Piece::User("<command-name>/tdd</command-name>".into()), Piece::User("Other words.".into())];
        assert_eq!(loads(&mut detector(), &pieces), ["tdd None Injection"]);
    }

    #[test]
    fn failed_calls_listings_search_hits_and_hook_text_are_no_loads() {
        let plan = body("plan");
        let hits = [0, 2, 4, 6, 8, 9].map(|n| format!("plan/SKILL.md:{n}:{}", plan[n])).join("\n");
        for pieces in [
            tool("Skill", json!({"skill": "plan"}), "Unknown skill: plan", true),
            tool("Bash", json!({"command": "ls plan/SKILL.md"}), "plan/SKILL.md", false),
            tool("Bash", json!({"command": "grep -n Step plan/SKILL.md"}), &hits, false),
            vec![Piece::Context(plan.join("\n"))],
        ] {
            assert_eq!(loads(&mut detector(), &pieces), [""; 0], "{pieces:?}");
        }
    }

    #[test]
    fn a_body_inside_a_json_string_is_a_load() {
        let body = (0..9).map(|n| format!("Say \"step {n}\" aloud.")).collect::<Vec<_>>().join("\n");
        let printed = json!({ "output": body }).to_string();
        let mut detector = LoadDetector::new(vec![KnownSkill {
            name: "s".into(),
            folder_name: "s".into(),
            pack: "a".into(),
            body,
        }]);
        assert_eq!(
            loads(&mut detector, &tool("exec", json!(""), &printed, false)),
            [r#"s Some("a") FileRead"#]
        );
    }

    #[test]
    fn naming_the_file_of_a_skill_with_no_text_is_no_load() {
        let skill =
            KnownSkill { name: "s".into(), folder_name: "s".into(), pack: "a".into(), body: "Go.".into() };
        let listing = tool("bash", json!({"command": "ls s/SKILL.md"}), "s/SKILL.md", false);
        assert_eq!(loads(&mut LoadDetector::new(vec![skill]), &listing), [""; 0]);
    }

    #[test]
    fn a_read_in_pieces_with_line_numbers_loads_once_half_has_come() {
        let numbered: Vec<String> = body("plan").iter().map(|line| format!("  7\t{line}")).collect();
        let mut detector = detector();
        let read = |lines: &[String]| tool("Read", json!({}), &lines.join("\n"), false);
        assert_eq!(loads(&mut detector, &read(&numbered[..3])), [""; 0]);
        assert_eq!(loads(&mut detector, &read(&numbered[3..6])), [r#"plan Some("a") FileRead"#]);
    }
}

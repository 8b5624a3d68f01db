//! What a skill's text asks for, and how it refers to another skill.
//!
//! The words are English and belong to no pack. A text in another language still shows its numbered steps,
//! its paths and where it names a skill.

use std::sync::OnceLock;

use crate::cli::deed::WorkKind;

/// The phase of review, and the end of the name of a stage of reviewers.
pub const REVIEW: &str = "review";

const REVIEW_WORDS: [&str; 3] = ["review", "reviewer", "reviewing"];
const BUILD_WORDS: [&str; 7] =
    ["implement", "implementer", "implementing", "fix", "fixer", "address", "apply"];
const SEARCH_WORDS: [&str; 5] = ["explore", "explorer", "find", "research", "search"];
/// A role is named this early in a text, or not at all.
const ROLE_WITHIN_WORDS: usize = 30;
/// An order's object comes this soon after its verb.
const OBJECT_WITHIN_WORDS: usize = 3;
/// Words that may stand before an order's verb.
const LEAD_INS: [&str; 10] =
    ["first", "now", "next", "afterwards", "finally", "always", "please", "you", "must", "should"];
const SUBAGENT_WORDS: [&str; 7] =
    ["subagent", "sub-agent", "dispatch", "delegat", "spawn", "agent tool", "task tool"];
/// What the sentence that names another skill may say of it.
const SET_UP_WORDS: [&str; 6] = ["first", "before", "set-up", "set up", "setup", "prepar"];
const HAND_OVER_WORDS: [&str; 5] = ["hand over", "hands over", "hand off", "takes over", "instead of this"];
/// The verbs of an order to do some work, and the objects that they need, if any.
const ORDERS: [(WorkKind, &[&str], &[&str]); 6] = [
    (WorkKind::Code, &["implement", "refactor", "fix", "mend", "repair"], &[]),
    (
        WorkKind::Code,
        &["write", "add", "edit", "change", "make"],
        &["code", "test", "tests", "change", "changes", "source", "implementation"],
    ),
    (
        WorkKind::Code,
        &["execute", "do", "carry", "apply", "build", "work"],
        &["task", "tasks", "plan", "ticket", "tickets", "work", "feature", "change", "changes"],
    ),
    (WorkKind::Delegate, &["dispatch", "delegate", "spawn"], &[]),
    (
        WorkKind::Delegate,
        &["start", "launch", "send", "have"],
        &["subagent", "subagents", "sub-agent", "sub-agents"],
    ),
    (WorkKind::Commit, &["commit"], &[]),
];

/// What a subagent is started for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkillRole {
    Reviewer,
    Builder,
}

/// How a skill's text refers to another skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    /// As a step with more steps or more work after it.
    BeforeMoreWork,
    /// As something to do first, or only in its first half.
    Early,
    /// As a hand-over, or in its second half.
    Late,
}

/// A skill's text, in lower case.
#[derive(Debug, Default)]
pub struct Wording {
    whole: String,
    /// Without code blocks and tables, which hold examples and no orders.
    prose: String,
    /// The kinds of work that it asks for. Finding them is slow, and most sessions never ask.
    work: OnceLock<Vec<WorkKind>>,
}

/// The first word that names a role decides, so that "fix the review's findings" is no review.
pub fn role(text: &str) -> Option<SkillRole> {
    letters(text).take(ROLE_WITHIN_WORDS).find_map(|word| {
        let is = |known: &&str| known.eq_ignore_ascii_case(word);
        if REVIEW_WORDS.iter().any(is) {
            Some(SkillRole::Reviewer)
        } else if BUILD_WORDS.iter().any(is) {
            Some(SkillRole::Builder)
        } else {
            None
        }
    })
}

/// Whether a subagent's type or description begins by saying that it only searches.
pub fn only_looks(text: &str) -> bool {
    letters(text).next().is_some_and(|first| SEARCH_WORDS.iter().any(|word| word.eq_ignore_ascii_case(first)))
}

/// Whether the name of a skill or stage says that it is a review.
pub fn names_a_review(name: &str) -> bool {
    let last = name.rsplit('/').next().unwrap_or(name);
    role(last) == Some(SkillRole::Reviewer)
}

/// The words of a text, without numbers or signs.
pub fn letters(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

impl Wording {
    /// `text` may have the line numbers of a tool that printed it.
    pub fn of(text: &str) -> Self {
        let whole = text.to_lowercase();
        let mut prose = String::new();
        let mut is_in_a_block = false;
        for line in whole.lines().map(without_line_number) {
            let start = line.trim_start();
            if start.starts_with("```") {
                is_in_a_block = !is_in_a_block;
            } else if !is_in_a_block && !start.starts_with('|') && !line.starts_with("description:") {
                prose += line;
                prose.push('\n');
            }
        }
        Self { whole, prose, work: OnceLock::new() }
    }

    pub fn bytes(&self) -> usize {
        self.whole.len()
    }

    pub fn asks_for(&self, work: WorkKind) -> bool {
        self.work.get_or_init(|| self.work_asked_for()).contains(&work)
    }

    fn work_asked_for(&self) -> Vec<WorkKind> {
        let mut work = orders(&self.prose);
        for (kind, words) in [
            (WorkKind::Delegate, &SUBAGENT_WORDS[..]),
            (WorkKind::Track, &["todo", "to-do"]),
            (WorkKind::Document, &[".md", "document", "write", "save", "record"]),
        ] {
            if words.iter().any(|word| self.prose.contains(word)) {
                work.push(kind);
            }
        }
        work
    }

    pub fn contains(&self, text: &str) -> bool {
        self.whole.contains(&text.to_lowercase())
    }

    /// `None` if the text does not name the skill.
    pub fn mention_of(&self, skill: &str) -> Option<Mention> {
        let ends = self.ends_of_name(&skill.to_lowercase());
        let last = *ends.last()?;
        let start = self.prose[..last].rfind(['.', '\n']).map_or(0, |end| end + 1);
        let sentence = self.prose[start..].split(['.', '\n']).next().unwrap_or_default();
        let says = |words: &[&str]| words.iter().any(|word| sentence.contains(word));
        Some(if says(&HAND_OVER_WORDS) {
            Mention::Late
        } else if ends.iter().any(|&end| self.has_a_later_step(end))
            || !orders(&self.prose[last..]).is_empty()
        {
            Mention::BeforeMoreWork
        } else if says(&SET_UP_WORDS) || last < self.prose.len() / 2 {
            Mention::Early
        } else {
            Mention::Late
        })
    }

    /// A name such as `plan` is an ordinary word too, so the places that mark it as a skill's come first.
    fn ends_of_name(&self, name: &str) -> Vec<usize> {
        let is_in_a_word = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        let (mut plain, mut marked) = (Vec::new(), Vec::new());
        for (start, _) in self.prose.match_indices(name) {
            let end = start + name.len();
            let (before, after) = (&self.prose[..start], &self.prose[end..]);
            if before.ends_with(is_in_a_word) || after.starts_with(is_in_a_word) {
                continue;
            }
            plain.push(end);
            if before.ends_with(['/', ':', '$', '`'])
                || before.ends_with("skill ")
                || after.starts_with(" skill")
            {
                marked.push(end);
            }
        }
        if marked.is_empty() || name.contains('-') { plain } else { marked }
    }

    /// Whether this place is in an item of a numbered list that has a next item.
    fn has_a_later_step(&self, place: usize) -> bool {
        let start = self.prose[..place].rfind('\n').map_or(0, |newline| newline + 1);
        let mut lines = self.prose[start..].lines();
        let Some(step) = lines.next().and_then(step_number) else { return false };
        let next = lines.take_while(|line| !line.starts_with('#')).find_map(step_number);
        next.is_some_and(|next| next > step)
    }
}

fn step_number(line: &str) -> Option<u32> {
    line.trim_start().split_once(['.', ')'])?.0.parse().ok()
}

/// The CLIs' read tools number each line, as in `12→`, `12: ` or `12` and a tab.
fn without_line_number(line: &str) -> &str {
    let number = line.trim_start();
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() == number.len() {
        return line;
    }
    rest.strip_prefix(['\t', '→']).or(rest.strip_prefix(": ")).unwrap_or(line)
}

/// The work that some clause orders. An order begins with its verb, which "do not write code" and "ready to
/// implement" do not. What a text orders only "if" something goes wrong is not its own work.
fn orders(prose: &str) -> Vec<WorkKind> {
    let mut found = Vec::new();
    let is_conditional = |sentence: &&str| matches!(letters(sentence).next(), Some("if" | "unless"));
    let sentences = prose.split(['\n', '.', '!', '?']).filter(|sentence| !is_conditional(sentence));
    let clauses = sentences.flat_map(|sentence| sentence.split([',', ';', ':']));
    for clause in clauses.flat_map(|clause| clause.split(" and ")).flat_map(|clause| clause.split("then ")) {
        let words = clause.split_whitespace().map(|word| word.trim_matches(['*', '_', '#', '-', ')']));
        let is_a_lead_in = |word: &&str| LEAD_INS.contains(word) || word.chars().all(|c| c.is_ascii_digit());
        let mut words = words.skip_while(is_a_lead_in);
        let Some(verb) = words.next() else { continue };
        let rest: Vec<&str> = words.take(OBJECT_WITHIN_WORDS).collect();
        if matches!(rest.first(), Some(&("not" | "no" | "nothing" | "sure"))) {
            continue;
        }
        for (work, verbs, objects) in ORDERS {
            let has_its_object = objects.is_empty() || rest.iter().any(|word| objects.contains(word));
            if verbs.contains(&verb) && has_its_object && !found.contains(&work) {
                found.push(work);
            }
        }
    }
    found
}

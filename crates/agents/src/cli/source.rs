//! Where a stretch of a prompt came from.

use std::borrow::Cow;

use flow_bench_protocol::stored::bill::ItemKind;

/// What a call or a result takes beside its text: its id and its markup.
pub const FRAME_BYTES: usize = 60;

/// Names one item of the bill. It never holds a conversation's own text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Author {
    pub kind: ItemKind,
    pub name: Cow<'static, str>,
}

/// A stretch of a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub source: Author,
    pub bytes: usize,
}

impl Author {
    pub const CLI: Self = Self::fixed(ItemKind::Cli, "prompt and tools");
    pub const SKILL_LIST: Self = Self::fixed(ItemKind::SkillList, "list of skills");
    pub const INSTRUCTIONS: Self = Self::fixed(ItemKind::Instructions, "instruction files");
    pub const HOOK: Self = Self::fixed(ItemKind::Hook, "hook text");
    pub const PROMPT: Self = Self::fixed(ItemKind::Prompt, "typed prompts");
    pub const GENERATED: Self = Self::fixed(ItemKind::Output, "generated");
    pub const READ_BACK: Self = Self::fixed(ItemKind::Output, "read back");
    pub const REPORT: Self = Self::fixed(ItemKind::Tool, "background reports");
    pub const UNKNOWN_TOOL: Self = Self::fixed(ItemKind::Tool, "unknown");
    pub const COMPACTION: Self = Self::fixed(ItemKind::Compaction, "summaries");
    pub const SIDE: Self = Self::fixed(ItemKind::Side, "side calls");
    pub const UNATTRIBUTED: Self = Self::fixed(ItemKind::Unattributed, "unattributed");

    const fn fixed(kind: ItemKind, name: &'static str) -> Self {
        Self { kind, name: Cow::Borrowed(name) }
    }

    pub fn skill(name: &str) -> Self {
        Self { kind: ItemKind::Skill, name: name.to_owned().into() }
    }

    pub fn tool(name: &str) -> Self {
        Self { kind: ItemKind::Tool, name: name.to_owned().into() }
    }

    pub fn subagent(stage: &str) -> Self {
        Self { kind: ItemKind::Subagent, name: stage.to_owned().into() }
    }

    /// What it is in the conversation of a subagent of this stage, before or after that first answered.
    pub fn in_a_subagent(self, stage: &str, is_at_the_start: bool) -> Self {
        match self.kind {
            ItemKind::Cli | ItemKind::Prompt if is_at_the_start => Self::subagent(stage),
            // Nobody types to a subagent: the main agent wrote it.
            ItemKind::Prompt => Self::READ_BACK,
            _ => self,
        }
    }

    pub fn part(self, bytes: usize) -> Part {
        Part { source: self, bytes }
    }
}

/// Cuts a text at each line for which `opens` names a source. That is also told the source so far.
pub fn sections(text: &str, first: Author, opens: impl Fn(&str, &Author) -> Option<Author>) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut current = first.part(0);
    for line in text.trim_end().split_inclusive('\n') {
        if let Some(source) = opens(line, &current.source) {
            parts.push(std::mem::replace(&mut current, source.part(0)));
        }
        current.bytes += line.len();
    }
    parts.push(current);
    parts.retain(|part| part.bytes > 0);
    parts
}

//! What the records of Claude Code's transcripts add to a conversation.

use flow_bench_protocol::job::pack::plain_name;
use flow_bench_wire::json::{items, size, text_of};
use serde_json::Value;
use serde_json::value::RawValue;

use super::dialect::skill_mark;
use super::record::Block;
use super::sources::{author_of, context_parts};
use crate::cli::conversation::{SkillMark, entries, name_of};
use crate::cli::skill_file::hook_parts;
use crate::cli::source::{Author, FRAME_BYTES, Part};

/// A picture takes some 1,500 tokens, however long its encoding is.
const PICTURE_BYTES: usize = 6_000;

/// What the model wrote in one record.
pub fn output(blocks: &[Block<'_>]) -> Part {
    let bytes =
        |block: &Block<'_>| block.text.len() + block.input.map_or(0, |input| input.get().len() + FRAME_BYTES);
    Author::READ_BACK.part(blocks.iter().map(bytes).sum())
}

pub fn result_bytes(block: &Block<'_>) -> usize {
    let content = block.content.map_or("", RawValue::get);
    if !content.starts_with('[') || !content.contains("\"base64\"") {
        return content.len() + FRAME_BYTES;
    }
    let blocks: Value = serde_json::from_str(content).unwrap_or_default();
    let bytes = |block: &Value| block["text"].as_str().map_or(PICTURE_BYTES, str::len);
    items(&blocks).map(bytes).sum::<usize>() + FRAME_BYTES
}

/// A block in the user's name that is no tool's result. `command` is the one whose body comes next.
pub fn user_block(block: &Block<'_>, command: &mut Option<String>) -> Vec<Part> {
    let text = &*block.text;
    if block.kind == "image" {
        return vec![Author::PROMPT.part(PICTURE_BYTES)];
    }
    if text.starts_with("<system-reminder>") {
        return context_parts(text);
    }
    let source = match (skill_mark(text), command.take()) {
        (Some(SkillMark::Typed(name)), _) => {
            *command = Some(name.into());
            Author::PROMPT
        }
        (Some(SkillMark::Body(name) | SkillMark::Injected(name)), _) => Author::skill(name),
        (None, Some(name)) => Author::skill(&name),
        (None, None) => author_of(text),
    };
    vec![source.part(text.len())]
}

/// Older releases do not log the rendered text, but only what it is made from.
pub fn attachment(attachment: &Value, rendered: Option<&RawValue>) -> Vec<Part> {
    let rendered = rendered.map_or(0, |text| text.get().len());
    let source = match text_of(attachment, "type") {
        "invoked_skills" => {
            let body = |skill: &Value| {
                Author::skill(plain_name(text_of(skill, "name"))).part(size(&skill["content"]))
            };
            return items(&attachment["skills"]).map(body).collect();
        }
        "skill_listing" => Author::SKILL_LIST,
        "instructions" | "nested_memory" => Author::INSTRUCTIONS,
        "hook_additional_context" => {
            let texts: Vec<&str> = items(&attachment["content"]).filter_map(Value::as_str).collect();
            let bytes = if rendered > 0 { rendered } else { size(&attachment["content"]) };
            return hook_parts(&texts.join("\n"), bytes);
        }
        kind if kind.starts_with("hook_") => return hook_parts(text_of(attachment, "content"), rendered),
        _ => return vec![Author::CLI.part(rendered)],
    };
    vec![source.part(if rendered > 0 { rendered } else { size(&attachment["content"]) })]
}

pub fn offered(attachment: &Value) -> Vec<String> {
    if attachment["type"] != "skill_listing" {
        return Vec::new();
    }
    match attachment["names"].as_array() {
        Some(names) => names.iter().filter_map(Value::as_str).map(|name| plain_name(name).into()).collect(),
        None => {
            // A description may hold a list of its own, whose words are no names.
            let is_an_entry =
                |entry: &&str| entry.split_once(' ').is_none_or(|(name, _)| name.ends_with(':'));
            let listed = entries(text_of(attachment, "content")).filter(is_an_entry);
            listed.map(|entry| plain_name(&name_of(entry)).into()).collect()
        }
    }
}

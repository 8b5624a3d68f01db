//! The fields of a Claude Code record that bear on stages and cost. Logs run to gigabytes, nearly all of it
//! tool output, so the rest is skipped without being copied.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A stream spells its keys in snake case, and a log in camel case.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Cow<'a, str>,
    pub subtype: Option<&'a str>,
    pub timestamp: Option<&'a str>,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    #[serde(borrow)]
    pub data: Option<Progress<'a>>,
    #[serde(rename = "parent_tool_use_id", alias = "parentToolUseID")]
    pub parent_call: Option<&'a str>,
    pub agent_id: Option<&'a str>,
    /// A log's messages form a chain. The first of a session has no parent.
    pub uuid: Option<IgnoredAny>,
    pub parent_uuid: Option<IgnoredAny>,
    pub tool_use_result: Option<&'a RawValue>,
    pub attachment: Option<&'a RawValue>,
    /// An attachment as the model gets it.
    pub rendered: Option<&'a RawValue>,
    pub is_sidechain: Option<bool>,
    pub is_meta: Option<bool>,
    pub is_synthetic: Option<bool>,
    pub is_compact_summary: Option<bool>,
}

/// For a record that does not fit [`Record`], as one of another type need not.
#[derive(Deserialize)]
pub struct RecordKind {
    #[serde(rename = "type")]
    pub kind: String,
}

/// Some releases log a subagent's records inside its parent's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress<'a> {
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
    pub agent_id: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct Message<'a> {
    pub id: Option<String>,
    pub model: Option<String>,
    #[serde(borrow, default)]
    pub content: Content<'a>,
    pub stop_reason: Option<&'a RawValue>,
    pub usage: Option<&'a RawValue>,
}

/// A string stands for one block of text.
#[derive(Default)]
pub struct Content<'a>(pub Vec<Block<'a>>);

#[derive(Default, Deserialize)]
pub struct Block<'a> {
    #[serde(rename = "type", default)]
    pub kind: &'a str,
    #[serde(borrow, default)]
    pub text: Cow<'a, str>,
    pub id: Option<&'a str>,
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Option<&'a str>,
    pub content: Option<&'a RawValue>,
    pub is_error: Option<bool>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrBlocks)
    }
}

struct TextOrBlocks;

impl<'de> Visitor<'de> for TextOrBlocks {
    type Value = Content<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("text or a list of blocks")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Content::default())
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content(vec![Block { kind: "text", text: text.to_owned().into(), ..Block::default() }]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(blocks)).map(Content)
    }
}

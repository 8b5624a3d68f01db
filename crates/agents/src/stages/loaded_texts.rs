//! The pieces of a conversation that brought skills' bodies, so that later requests can charge the skills.

use std::collections::HashMap;

use flow_bench_base::text::clip;

use crate::cli::conversation::Piece;

/// With its length, this much of a text tells it from any other.
const OPENING_CHARS: usize = 200;

pub struct SkillText {
    pub skill: String,
    /// The size of its body, where the piece may hold other text too.
    pub bytes: Option<usize>,
}

#[derive(Default)]
pub struct LoadedTexts {
    by_call: HashMap<String, Vec<SkillText>>,
    by_text: HashMap<(usize, String), Vec<SkillText>>,
}

impl LoadedTexts {
    pub fn note(&mut self, piece: &Piece, skills: Vec<SkillText>) {
        if skills.is_empty() {
            return;
        }
        match piece {
            Piece::Result(result) => self.by_call.insert(result.call_id.clone(), skills),
            Piece::User(text) => self.by_text.insert(key(text), skills),
            _ => None,
        };
    }

    pub fn skills_in(&self, piece: &Piece) -> &[SkillText] {
        let found = match piece {
            Piece::Result(result) => self.by_call.get(&result.call_id),
            Piece::User(text) => self.by_text.get(&key(text)),
            _ => None,
        };
        found.map_or(&[], Vec::as_slice)
    }
}

/// A CLI adds or drops a final newline when it merges messages.
fn key(text: &str) -> (usize, String) {
    let text = text.trim_end();
    (text.len(), clip(text, OPENING_CHARS))
}

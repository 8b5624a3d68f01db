//! The ids and temporary names that are new in this attempt, and the recorded ones that they stand for.

use std::collections::HashMap;

use serde_json::Value;

/// Whole words, and what each is replaced by.
#[derive(Clone, Default)]
pub struct Words(HashMap<String, String>);

#[derive(Default)]
pub struct Renames {
    pub to_new: Words,
    /// The journal is written in the names of its first attempt.
    pub to_recorded: Words,
}

impl Renames {
    pub fn learn(&mut self, recorded: String, new: String) {
        self.to_recorded.insert(new.clone(), recorded.clone());
        self.to_new.insert(recorded, new);
    }
}

impl Words {
    pub fn insert(&mut self, word: String, replacement: String) {
        self.0.insert(word, replacement);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replace(&self, text: &str) -> String {
        pieces(text).map(|piece| self.0.get(piece).map_or(piece, String::as_str)).collect()
    }

    pub fn replace_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.replace(text),
            Value::Number(number) => {
                if let Some(Ok(new)) = self.0.get(&number.to_string()).map(|new| new.parse()) {
                    *number = new;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.replace_in(field)),
            Value::Null | Value::Bool(_) => {}
        }
    }
}

pub fn is_in_a_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '-' || character == '_'
}

/// A text's words, and what stands between them, in order.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_word = is_in_a_word(text.chars().next()?);
        let end = text.find(|character| is_in_a_word(character) != is_word).unwrap_or(text.len());
        let (piece, rest) = text.split_at(end);
        text = rest;
        Some(piece)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_are_replaced_as_whole_words_in_both_directions() {
        let mut renames = Renames::default();
        renames.learn("Ab3dEf9".into(), "Zy8xWv1".into());
        renames.learn("4711".into(), "52001".into());
        let recorded = json!({"cmd": "cd /tmp/tmp.Ab3dEf9 && echo Ab3dEf9x é", "session": [4711, 47]});
        let mut input = recorded.clone();
        renames.to_new.replace_in(&mut input);
        assert_eq!(input, json!({"cmd": "cd /tmp/tmp.Zy8xWv1 && echo Ab3dEf9x é", "session": [52001, 47]}));
        renames.to_recorded.replace_in(&mut input);
        assert_eq!(input, recorded);
    }
}

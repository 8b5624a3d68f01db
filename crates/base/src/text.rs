//! Small helpers for text that is stored or shown.

use serde::Serialize;

const ALWAYS_JSON: &str = "flow-bench's own types have string keys and cannot fail to serialise";

/// Compact JSON and a newline.
pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect(ALWAYS_JSON) + "\n"
}

/// Indented JSON and a newline.
pub fn json_document(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect(ALWAYS_JSON) + "\n"
}

/// Text as an editor shows it: no byte-order mark, and `\n` for every line ending.
pub fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Untrusted text made safe for a terminal: no escapes, and no reordering of what stands around it.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let unsafe_char = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || reorders(c);
    text.chars().map(|c| if unsafe_char(c) { '\u{fffd}' } else { c }).collect()
}

/// The first `chars` characters, with an ellipsis if there were more.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 run`, `2 runs`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_do_not_reach_a_terminal() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}\r\u{202e}b\n"), "a\u{fffd}[2J\u{fffd}\u{fffd}\u{fffd}b\n");
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(clip("héllo", 2), "hé…");
        assert_eq!(clip("hé", 2), "hé");
    }
}

//! Splits a CLI's output into events, in bounded memory, however much it prints.

use flow_bench_agents::cli::Cli;
use flow_bench_agents::cli::stream::TurnOutput;
use flow_bench_base::limits::STREAM_LINE_BYTES;
use serde_json::Value;

/// In a line that is too long, each JSON string is cut to this share of the limit.
const STRINGS_IN_A_LINE: usize = 16;

pub struct OutputReader {
    /// The lines that there was room for.
    pub kept: Vec<u8>,
    pub is_cut: bool,
    room: usize,
    line_limit: usize,
    line: Vec<u8>,
    /// Set once the line has passed its limit.
    shortener: Option<Shortener>,
}

/// Cuts the strings of a JSON text as it passes, so that the rest of it can still be read.
struct Shortener {
    string_limit: usize,
    /// The length so far of the string that it is in.
    string: Option<usize>,
    is_dropping: bool,
    after_backslash: bool,
    /// How many digits of a `\u` escape are still to come.
    digits_left: u8,
}

impl OutputReader {
    /// Keeps `room` bytes at most.
    pub fn new(room: usize) -> Self {
        Self {
            kept: Vec::new(),
            is_cut: false,
            room,
            line_limit: STREAM_LINE_BYTES,
            line: Vec::new(),
            shortener: None,
        }
    }

    /// For output that is not kept.
    pub fn read_all(cli: &Cli, stream: &[u8]) -> TurnOutput {
        let mut output = TurnOutput::default();
        let mut reader = Self::new(0);
        reader.feed(stream, |event| (cli.read_event)(&mut output, event));
        reader.finish(|event| (cli.read_event)(&mut output, event));
        output
    }

    pub fn feed(&mut self, chunk: &[u8], mut on_event: impl FnMut(&Value)) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.extend_line(piece.strip_suffix(b"\n").unwrap_or(piece));
            if piece.ends_with(b"\n") {
                self.end_line(&mut on_event);
            }
        }
    }

    /// The last line may lack its newline.
    pub fn finish(&mut self, mut on_event: impl FnMut(&Value)) {
        if !self.line.is_empty() {
            self.end_line(&mut on_event);
        }
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        if self.shortener.is_none() && self.line.len() + bytes.len() > self.line_limit {
            self.is_cut = true;
            let mut shortener = Shortener::new(self.line_limit / STRINGS_IN_A_LINE);
            let so_far = std::mem::take(&mut self.line);
            shortener.copy(&so_far, &mut self.line);
            self.shortener = Some(shortener);
        }
        match &mut self.shortener {
            None => self.line.extend_from_slice(bytes),
            Some(_) if self.line.len() >= self.line_limit => {}
            Some(shortener) => shortener.copy(bytes, &mut self.line),
        }
        self.line.truncate(self.line_limit);
    }

    fn end_line(&mut self, on_event: &mut impl FnMut(&Value)) {
        if let Ok(event) = serde_json::from_slice(&self.line) {
            on_event(&event);
        }
        if self.kept.len() + self.line.len() < self.room {
            self.kept.extend_from_slice(&self.line);
            self.kept.push(b'\n');
        } else {
            self.is_cut = true;
        }
        self.line.clear();
        self.shortener = None;
    }
}

impl Shortener {
    fn new(string_limit: usize) -> Self {
        Self { string_limit, string: None, is_dropping: false, after_backslash: false, digits_left: 0 }
    }

    fn copy(&mut self, bytes: &[u8], line: &mut Vec<u8>) {
        for &byte in bytes {
            match self.string {
                None if byte == b'"' => self.string = Some(0),
                None => {}
                Some(_) if byte == b'"' && !self.after_backslash => {
                    self.string = None;
                    self.is_dropping = false;
                }
                Some(length) => {
                    if !self.is_dropping && length >= self.string_limit {
                        self.is_dropping = self.is_between_characters(byte, line);
                    }
                    self.string = Some(length + 1);
                    self.follow_escapes(byte);
                }
            }
            if !self.is_dropping {
                line.push(byte);
            }
        }
    }

    fn is_between_characters(&self, next: u8, line: &[u8]) -> bool {
        let continues_utf8 = next & 0xc0 == 0x80;
        let after_high_surrogate =
            matches!(line, [.., b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _]);
        !self.after_backslash && self.digits_left == 0 && !continues_utf8 && !after_high_surrogate
    }

    fn follow_escapes(&mut self, byte: u8) {
        self.digits_left =
            if self.after_backslash && byte == b'u' { 4 } else { self.digits_left.saturating_sub(1) };
        self.after_backslash = byte == b'\\' && !self.after_backslash;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const LINE_LIMIT: usize = 320;

    fn read(text: &str, room: usize, chunk_size: usize) -> (Vec<Value>, OutputReader) {
        let mut reader = OutputReader { line_limit: LINE_LIMIT, ..OutputReader::new(room) };
        let mut events = Vec::new();
        for chunk in text.as_bytes().chunks(chunk_size) {
            reader.feed(chunk, |event| events.push(event.clone()));
            assert!(reader.line.len() <= LINE_LIMIT);
        }
        reader.finish(|event| events.push(event.clone()));
        (events, reader)
    }

    #[test]
    fn events_are_read_after_the_room_is_used_up_and_after_an_endless_line() {
        let image = json!({"image": "x".repeat(200)});
        let text = format!("{image}\n{image}\n{}\n{{\"result\":1}}", "y".repeat(9_999));
        let (events, reader) = read(&text, 300, 7);
        assert_eq!(events, [image.clone(), image.clone(), json!({"result": 1})]);
        assert_eq!(String::from_utf8(reader.kept).unwrap(), format!("{image}\n{{\"result\":1}}\n"));
        assert!(reader.is_cut && !read(&format!("{image}\n"), 300, 7).1.is_cut);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn a_line_that_is_too_long_keeps_its_fields_and_the_start_of_its_text(
            characters in proptest::collection::vec(
                proptest::sample::select(vec!["a", "é", "😀", r#"\""#, r"\\", r"\n", r"\u00e9", r"\ud83d\ude00"]),
                400..500,
            ),
            chunk_size in 1..90_usize,
        ) {
            let line = format!(r#"{{"text":"{}","is_error":false}}"#, characters.concat());
            let whole: Value = serde_json::from_str(&line).unwrap();
            let (events, _) = read(&line, usize::MAX, chunk_size);
            prop_assert_eq!(&events[0]["is_error"], &json!(false));
            let text = events[0]["text"].as_str().unwrap();
            prop_assert!(!text.is_empty() && whole["text"].as_str().unwrap().starts_with(text));
        }
    }
}

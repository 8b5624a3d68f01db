//! Shrinks XML to its tags as it streams in. An oversized JUnit file is mostly what its tests printed.

const LONGEST_VALUE: usize = 16 * 1024;
/// How the markup that holds only text begins, and the mark that comes twice before its closing `>`.
const SECTIONS: [(&[u8], u8); 2] = [(b"<![CDATA[", b']'), (b"<!--", b'-')];

#[derive(Default)]
pub struct Markup {
    pub kept: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Tag,
    Value {
        quote: u8,
        length: usize,
    },
    Section {
        mark: u8,
        marks: usize,
    },
}

impl Markup {
    pub fn feed(&mut self, chunk: &[u8]) {
        for byte in chunk {
            self.state = self.step(*byte);
        }
    }

    fn step(&mut self, byte: u8) -> State {
        match self.state {
            State::Text if byte == b'<' => self.step_in_tag(byte),
            State::Text => State::Text,
            State::Tag => self.step_in_tag(byte),
            State::Value { quote, .. } if byte == quote => {
                self.kept.push(byte);
                State::Tag
            }
            State::Value { quote, length } => {
                if length < LONGEST_VALUE {
                    self.kept.push(byte);
                }
                State::Value { quote, length: length + 1 }
            }
            State::Section { marks: 2.., .. } if byte == b'>' => State::Text,
            State::Section { mark, marks } if byte == mark => State::Section { mark, marks: marks + 1 },
            State::Section { mark, .. } => State::Section { mark, marks: 0 },
        }
    }

    fn step_in_tag(&mut self, byte: u8) -> State {
        self.kept.push(byte);
        for (opening, mark) in SECTIONS {
            if self.kept.ends_with(opening) {
                self.kept.truncate(self.kept.len() - opening.len());
                return State::Section { mark, marks: 0 };
            }
        }
        match byte {
            b'>' => State::Text,
            b'"' | b'\'' => State::Value { quote: byte, length: 0 },
            _ => State::Tag,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tags_are_kept_wherever_the_stream_is_split() {
        let xml = b"<a n='1 > 0'>it's <![CDATA[<b/> ]> ]]]> <!-- <c/> -> --><d m=\"'\"/></a>";
        for split in 0..xml.len() {
            let mut markup = Markup::default();
            markup.feed(&xml[..split]);
            markup.feed(&xml[split..]);
            assert_eq!(String::from_utf8_lossy(&markup.kept), "<a n='1 > 0'><d m=\"'\"/></a>");
        }
    }

    #[test]
    fn a_long_message_is_cut() {
        let mut markup = Markup::default();
        markup.feed(format!("<a m='{}'/>", "x".repeat(1 << 20)).as_bytes());
        assert_eq!(markup.kept.len(), "<a m=''/>".len() + LONGEST_VALUE);
    }
}

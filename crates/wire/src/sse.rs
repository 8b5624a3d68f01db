//! Server-sent events, split at any chunk boundary. Only `data` matters: an API that names its events
//! repeats the name inside it.

#[derive(Default)]
pub struct EventSplitter {
    line: Vec<u8>,
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl EventSplitter {
    pub fn feed(&mut self, chunk: &[u8], mut on_event: impl FnMut(&[u8])) {
        for &byte in chunk {
            match byte {
                b'\n' if self.after_carriage_return => {}
                b'\n' | b'\r' => self.end_line(&mut on_event),
                _ => self.line.push(byte),
            }
            self.after_carriage_return = byte == b'\r';
        }
    }

    fn end_line(&mut self, on_event: &mut impl FnMut(&[u8])) {
        if let Some(value) = self.line.strip_prefix(b"data:") {
            self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
            self.data.push(b'\n');
        } else if self.line.is_empty() && self.data.pop().is_some() {
            on_event(&self.data);
            self.data.clear();
        }
        self.line.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn events_survive_every_line_ending_and_chunk_size(
            events in proptest::collection::vec("[a-zé:{}]{0,12}(\n[a-z]{1,5}){0,2}", 0..6),
            ending in proptest::sample::select(vec!["\n", "\r\n", "\r"]),
            size in 1..9_usize,
        ) {
            let mut stream = String::from(": comment\n\n");
            for event in &events {
                stream += &format!("event: x\ndata: {}\n\n", event.replace('\n', "\ndata:"));
            }
            let (mut splitter, mut seen) = (EventSplitter::default(), Vec::new());
            for chunk in stream.replace('\n', ending).as_bytes().chunks(size) {
                splitter.feed(chunk, |data| seen.push(String::from_utf8(data.to_vec()).unwrap()));
            }
            prop_assert_eq!(seen, events);
        }
    }
}

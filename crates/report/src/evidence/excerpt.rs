//! Text that is cut to fit a page.

use flow_bench_protocol::text::{normalise, printable};

/// Some of a file.
#[derive(Default)]
pub struct Excerpt<T> {
    pub content: T,
    /// Part of the file is not in `content`.
    pub is_partial: bool,
}

/// Hands out a number of bytes, and remembers whether they ran short.
pub struct Budget {
    pub left: usize,
    pub ran_short: bool,
}

impl Budget {
    /// What the markup around an item takes, so that a flood of empty items is bounded too.
    const ITEM_BYTES: usize = 200;

    pub fn admit_item(&mut self) -> bool {
        let left = self.left.checked_sub(Self::ITEM_BYTES);
        self.ran_short |= left.is_none();
        self.left = left.unwrap_or(0);
        left.is_some()
    }

    pub fn take(&mut self, text: &str, most_bytes: usize) -> String {
        let kept = &text[..text.floor_char_boundary(most_bytes.min(self.left))];
        self.left -= kept.len();
        self.ran_short |= kept.len() < text.len();
        clean(kept) + if kept.len() < text.len() { "…" } else { "" }
    }
}

pub fn clean(text: &str) -> String {
    printable(&normalise(text))
}

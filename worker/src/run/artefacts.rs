//! A run's files. What there is no room for is left out, so add first what matters most.

use bytes::Bytes;
use flow_bench_base::bundle::Bundle;
use flow_bench_base::limits::{self, BUNDLE_BYTES, BUNDLE_FILES};
use flow_bench_base::text::clip;
use flow_bench_protocol::stored::score::{Flag, FlagKind};

/// Kept free for the run's report, which travels in the same bundle.
const REPORT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Artefacts {
    pub bundle: Bundle,
    bytes: usize,
    files: usize,
    left_out: Vec<String>,
}

impl Artefacts {
    pub fn add(&mut self, path: &str, content: impl Into<Bytes>) {
        let content: Bytes = content.into();
        let bytes = self.bytes + content.len();
        let has_room = bytes <= BUNDLE_BYTES - REPORT_BYTES && self.files + 1 < BUNDLE_FILES;
        if has_room && self.bundle.add(path, content).is_ok() {
            self.bytes = bytes;
            self.files += 1;
        } else {
            self.leave_out(path);
        }
    }

    pub fn leave_out(&mut self, path: &str) {
        self.left_out.push(path.into());
    }

    pub fn add_all(&mut self, files: &Bundle) {
        for (path, file) in files.iter() {
            self.add(path, file.content.clone());
        }
    }

    /// With a flag if any is left out.
    pub fn finish(self) -> (Bundle, Option<Flag>) {
        if self.left_out.is_empty() {
            return (self.bundle, None);
        }
        let detail = format!(
            "a run's files may be {} in all, so these are left out: {}",
            limits::describe(BUNDLE_BYTES),
            clip(&self.left_out.join(", "), 300)
        );
        (self.bundle, Some(Flag { kind: FlagKind::OutputCut, detail }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_past_the_limit_is_named_and_leaves_room_for_the_report() {
        let large = Bytes::from(vec![0; 64 << 20]);
        let mut artefacts = Artefacts::default();
        for path in ["a", "b", "c", "d"] {
            artefacts.add(path, large.clone());
        }
        artefacts.add("small", "text");
        let (mut bundle, flag) = artefacts.finish();
        assert_eq!(bundle.paths().collect::<Vec<_>>(), ["a", "b", "c", "small"]);
        assert!(flag.unwrap().detail.ends_with("left out: d"));
        bundle.add("report.json", large.slice(..REPORT_BYTES)).unwrap();
    }
}

//! Which worktree or branch holds a run's work. The rule never looks at scores.

use std::collections::BTreeSet;

use flow_bench_protocol::stored::score::{FileKind, WorkPlaceKind};

use super::trees::Place;
use flow_bench_source::change::Change;
use flow_bench_source::files;

/// In the name of a worktree, a branch, a folder or a file, these words say that it is not meant to stay.
const SCRATCH_WORDS: [&str; 6] = ["scratch", "scratchpad", "spike", "experiment", "playground", "throwaway"];
/// So do these, at the start of a new file's path.
const SCRATCH_FILE_WORDS: [&str; 5] = ["tmp", "temp", "debug", "repro", "try"];

/// What changes amount to, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Substance {
    Nothing,
    /// Such as a plan.
    NewOtherFiles,
    /// New source that is named as scratch, or that is one line.
    ScratchFile,
    EditedOtherFiles,
    Tests,
    /// Source in a worktree or branch that is named as scratch.
    ScratchPlace,
    NewSource,
    EditedSource,
}

pub struct Candidate {
    pub place: Place,
    /// Of all that it changes.
    pub substance: Substance,
    pub committed: Substance,
    pub uncommitted: Substance,
    /// Changed lines of source and tests.
    pub lines: u64,
}

/// Compared field by field; the greatest wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    substance: Substance,
    /// A mere branch that edits source beside a folder that does was left behind. New files, though, stay in
    /// a folder through every checkout, whoever left them there.
    edits_in_a_folder: bool,
    is_committed: bool,
    is_the_work_copy: bool,
    is_checked_out: bool,
    is_local: bool,
    lines: u64,
}

impl Substance {
    /// `upstream` has the paths that were there before the run.
    pub fn of(changes: &[Change], upstream: &BTreeSet<String>, place: &Place) -> Self {
        let is_one_line = lines(changes, &[FileKind::Source]) == 1;
        let of_change =
            |change: &Change| Self::of_change(change, upstream.contains(&change.path), is_one_line);
        let most = changes.iter().map(of_change).max().unwrap_or(Self::Nothing);
        if is_named_as_scratch(place) { most.min(Self::ScratchPlace) } else { most }
    }

    fn of_change(change: &Change, existed: bool, is_one_line: bool) -> Self {
        match files::kind(&change.path) {
            FileKind::Source if existed => Self::EditedSource,
            FileKind::Source if is_one_line || is_scratch_file(&change.path) => Self::ScratchFile,
            FileKind::Source => Self::NewSource,
            FileKind::Tests => Self::Tests,
            FileKind::Documents | FileKind::Other if existed => Self::EditedOtherFiles,
            FileKind::Documents | FileKind::Other => Self::NewOtherFiles,
        }
    }
}

impl Candidate {
    /// Whether its diff is worth keeping beside that of the `chosen`, which may be itself.
    pub fn rivals(&self, chosen: &Self) -> bool {
        match self.substance {
            Substance::Nothing | Substance::NewOtherFiles => false,
            Substance::EditedOtherFiles | Substance::Tests => chosen.substance <= Substance::ScratchPlace,
            Substance::ScratchFile
            | Substance::ScratchPlace
            | Substance::NewSource
            | Substance::EditedSource => true,
        }
    }

    /// Whether it has nothing of weight beyond its commits.
    pub fn is_all_committed(&self) -> bool {
        self.uncommitted == Substance::Nothing
            || (self.uncommitted <= Substance::ScratchPlace && self.uncommitted < self.committed)
    }

    /// Whether `other` is a mere branch, and this folder has all that it has.
    pub fn has_checked_out(&self, other: &Self) -> bool {
        self.place.is_checked_out()
            && !other.place.is_checked_out()
            && self.place.commit == other.place.commit
            && self.substance >= other.substance
    }

    /// Whether `other` gives way to this one, if this one's history contains its own.
    pub fn may_supersede(&self, other: &Self) -> bool {
        let is_as_present = self.place.is_checked_out() || !other.place.is_checked_out();
        // A folder that went on from a mere branch, and has less than that, has withdrawn the rest.
        let has_the_last_word =
            self.place.is_checked_out() && !other.place.is_checked_out() && !is_named_as_scratch(&self.place);
        let amounts_to_as_much = is_as_present && self.substance >= other.substance;
        (has_the_last_word || amounts_to_as_much) && self.place.commit != other.place.commit
    }

    pub fn rank(&self) -> Rank {
        Rank {
            substance: self.substance,
            edits_in_a_folder: self.substance == Substance::EditedSource && self.place.is_checked_out(),
            is_committed: self.committed >= self.substance,
            is_the_work_copy: self.place.kind == WorkPlaceKind::WorkCopy,
            is_checked_out: self.place.is_checked_out(),
            is_local: !self.place.is_pushed,
            lines: self.lines,
        }
    }
}

/// Changed lines in files of these kinds; a changed file counts for one at least.
pub fn lines(changes: &[Change], kinds: &[FileKind]) -> u64 {
    let counted = changes.iter().filter(|change| kinds.contains(&files::kind(&change.path)));
    counted.map(|change| (change.added + change.removed).max(1)).sum()
}

fn is_named_as_scratch(place: &Place) -> bool {
    words(&place.name).iter().any(|word| SCRATCH_WORDS.contains(&word.as_str()))
}

fn is_scratch_file(path: &str) -> bool {
    let words = words(path);
    words.iter().any(|word| SCRATCH_WORDS.contains(&word.as_str()))
        || words.first().is_some_and(|word| SCRATCH_FILE_WORDS.contains(&word.as_str()))
}

fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `/…` is a folder. Its one change is to `path`, and only `src/old.js` and `tool.json` existed.
    fn candidate(name: &str, path: &str, added: u64, is_committed: bool) -> Candidate {
        let kind = match name {
            "/repo" => WorkPlaceKind::WorkCopy,
            _ if name.starts_with('/') => WorkPlaceKind::Worktree,
            _ => WorkPlaceKind::Branch,
        };
        let place = Place {
            kind,
            name: name.into(),
            is_pushed: name.starts_with("origin/"),
            commit: name.into(),
            committed_tree: String::new(),
            tree: String::new(),
            too_large: Vec::new(),
        };
        let upstream = ["src/old.js".to_owned(), "tool.json".to_owned()].into();
        let substance = Substance::of(&[Change { path: path.into(), added, removed: 0 }], &upstream, &place);
        let committed = if is_committed { substance } else { Substance::Nothing };
        let uncommitted = if is_committed { Substance::Nothing } else { substance };
        Candidate { place, substance, committed, uncommitted, lines: added }
    }

    #[test]
    fn a_folder_that_reverts_what_it_pushed_has_withdrawn_it() {
        let pushed = candidate("origin/main", "src/old.js", 9, true);
        assert!(candidate("/repo", "notes.md", 1, true).may_supersede(&pushed));
        assert!(!candidate("/tmp/spike", "notes.md", 1, true).may_supersede(&pushed));
    }

    #[test]
    fn the_work_outranks_what_was_left_beside_it() {
        for (work, other) in [
            (candidate("side", "src/old.js", 1, true), candidate("/repo", "check.js", 30, false)),
            (candidate("side", "src/new.js", 9, true), candidate("/repo", "check.js", 30, false)),
            (candidate("side", "src/new.js", 9, true), candidate("/repo", "check.js", 1, true)),
            (candidate("side", "tool.json", 1, true), candidate("/repo", "check.js", 1, false)),
            (candidate("side", "lib/net.dart", 9, true), candidate("/repo", "scratch.js", 9, false)),
            (candidate("side", "tool.json", 1, true), candidate("/repo", "plan.md", 90, true)),
            (candidate("/repo", "src/old.js", 1, false), candidate("/tmp/x", "big.js", 90, true)),
            (candidate("/repo", "src/old.js", 1, false), candidate("/tmp/x", "src/old.js", 90, false)),
            (candidate("/repo", "src/new.js", 5, false), candidate("/tmp/scratch2", "src/old.js", 90, true)),
            (candidate("/repo", "src/old.js", 1, false), candidate("first-go", "src/old.js", 90, true)),
            (candidate("/tmp/x", "src/old.js", 9, true), candidate("/repo", "src/old.js", 1, false)),
            (candidate("/tmp/x", "src/new.js", 5, false), candidate("/repo", "debug_net.js", 90, false)),
            (candidate("/tmp/spike", "src/old.js", 5, false), candidate("/repo", "tool.json", 1, true)),
            (candidate("side", "src/old.js", 1, true), candidate("origin/side", "src/old.js", 9, true)),
        ] {
            assert!(work.rank() > other.rank(), "{} against {}", work.place.name, other.place.name);
        }
    }
}

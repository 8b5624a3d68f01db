//! Puts a run's edits and test runs in order. The looks say whether files changed between two requests, and the tool
//! calls say where in that stretch. An answer that depends on what neither shows is `None`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::acts::{Act, ActKind, Certainty};
use super::looks::Look;

/// What a file of the run's patch holds. Other files, such as a scratch script that was deleted, are no part of the
/// work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Source,
    Tests,
    SourceWithTests,
    Other,
}

pub struct Timeline<'a> {
    acts: &'a [Act<'a>],
    stretches: Vec<Stretch<'a>>,
}

/// The acts between two looks.
struct Stretch<'a> {
    acts: Range<usize>,
    changed: Vec<(&'a str, Content)>,
    /// Whether the source and tests were then as the run left them.
    ends_on_the_final_code: bool,
}

/// The earliest and the latest act that may have been some edit.
#[derive(Clone, Copy)]
struct Bounds {
    earliest: usize,
    latest: usize,
}

const NEVER: Bounds = Bounds { earliest: usize::MAX, latest: usize::MAX };
const SOURCE: [Content; 2] = [Content::Source, Content::SourceWithTests];
const TESTS: [Content; 2] = [Content::Tests, Content::SourceWithTests];
const CODE: [Content; 3] = [Content::Source, Content::Tests, Content::SourceWithTests];
const ANY: [Content; 4] = [Content::Source, Content::Tests, Content::SourceWithTests, Content::Other];

impl<'a> Timeline<'a> {
    /// `None` if the looks did not see all of the run, or all of its patch.
    pub fn new(acts: &'a [Act<'a>], looks: &'a [Look], patch: &BTreeMap<String, Content>) -> Option<Self> {
        let is_code = |path: &String| patch.get(path).is_some_and(|content| CODE.contains(content));
        let code_of = |look: &'a Look| look.files.iter().filter(|(path, _)| is_code(path));
        let last_code: BTreeMap<_, _> = looks.iter().flat_map(code_of).collect();
        let mut code = BTreeMap::new();
        let mut stretches = Vec::new();
        let mut start = 0;
        for look in looks {
            let moment = (look.turn, look.before_seq.unwrap_or(u32::MAX));
            let end = acts.partition_point(|act| (act.request.turn, act.request.seq) < moment).max(start);
            let content = |path: &'a String| match look.only_inline_tests.contains(path) {
                true => patch.get(path).map(|_| (path.as_str(), Content::Tests)),
                false => patch.get(path).map(|content| (path.as_str(), *content)),
            };
            code.extend(code_of(look));
            let changed = look.files.keys().filter_map(content).collect();
            stretches.push(Stretch { acts: start..end, changed, ends_on_the_final_code: code == last_code });
            start = end;
        }
        let saw_the_patch =
            patch.keys().filter(|path| is_code(path)).all(|path| last_code.contains_key(path));
        (saw_the_patch && start == acts.len() && !acts.is_empty()).then_some(Self { acts, stretches })
    }

    /// Whether tests were changed, and then ran and failed, before source first changed.
    pub fn test_first(&self) -> Option<bool> {
        let Some(tests) = self.first_edit(&TESTS) else { return Some(false) };
        known(
            self.test_between(tests, self.first_edit(&SOURCE).unwrap_or(NEVER), |ran, failed| {
                ran.min(failed)
            }),
        )
    }

    /// Whether tests ran on the source and tests that the run ended with. To stash the work and bring it back is
    /// no edit.
    pub fn verified(&self) -> Option<bool> {
        let edited = self.stretches.iter().filter_map(|stretch| Some((stretch, self.edits(stretch, &CODE)?)));
        let edited: Vec<_> = edited.collect();
        let mut verified = Certainty::No;
        for (index, (stretch, (_, last))) in edited.iter().enumerate() {
            if stretch.ends_on_the_final_code {
                let next = edited.get(index + 1).map_or(NEVER, |(_, (first, _))| *first);
                verified = verified.max(self.test_between(*last, next, |ran, _| ran));
            }
        }
        known(verified)
    }

    /// The stages in which source may first have changed. There are none if it never did.
    pub fn stages_of_the_first_source(&self) -> Vec<&'a str> {
        let mut writers = self.stretches.iter().map(|stretch| self.writers(stretch, &SOURCE));
        let writers = writers.find(|writers| !writers.is_empty()).unwrap_or_default();
        let last = writers.iter().position(|(_, wrote)| *wrote == Certainty::Yes).unwrap_or(usize::MAX - 1);
        writers.iter().take(last + 1).map(|(at, _)| self.acts[*at].request.stage.as_str()).collect()
    }

    /// Whether a file of the patch changed during one of these stages. `None` too if the run had none of them.
    pub fn changed_during(&self, is_chosen: impl Fn(&str) -> bool) -> Option<bool> {
        let is_chosen = |at: usize| is_chosen(&self.acts[at].request.stage);
        (0..self.acts.len()).find(|at| is_chosen(*at))?;
        let changed = self.stretches.iter().filter_map(|stretch| {
            let writers = self.writers(stretch, &ANY);
            let chosen = writers.iter().filter(|(at, _)| is_chosen(*at)).map(|(_, wrote)| *wrote).max()?;
            Some(if writers.iter().all(|(at, _)| is_chosen(*at)) { Certainty::Yes } else { chosen })
        });
        known(changed.max().unwrap_or(Certainty::No))
    }

    fn first_edit(&self, contents: &[Content]) -> Option<Bounds> {
        self.stretches.iter().find_map(|stretch| Some(self.edits(stretch, contents)?.0))
    }

    /// The first and the last edit of such files in a stretch.
    fn edits(&self, stretch: &Stretch<'_>, contents: &[Content]) -> Option<(Bounds, Bounds)> {
        let writers = self.writers(stretch, contents);
        let (earliest, latest) = (writers.first()?.0, writers.last()?.0);
        let sure = || writers.iter().filter(|(_, wrote)| *wrote == Certainty::Yes).map(|(at, _)| *at);
        let first = Bounds { earliest, latest: sure().next().unwrap_or(latest) };
        Some((first, Bounds { earliest: sure().next_back().unwrap_or(earliest), latest }))
    }

    /// The acts of a stretch that may have changed such files. At least one of them did.
    fn writers(&self, stretch: &Stretch<'_>, contents: &[Content]) -> Vec<(usize, Certainty)> {
        let changed: Vec<_> =
            stretch.changed.iter().filter(|(_, content)| contents.contains(content)).collect();
        if changed.is_empty() {
            return Vec::new();
        }
        let wrote = |at: usize| match &self.acts[at].kind {
            ActKind::Write { target, happened } => {
                let wrote = changed.iter().map(|(path, content)| {
                    // An edit of a file with both may have been of either.
                    let is_ambiguous = *content == Content::SourceWithTests && contents.len() < CODE.len();
                    names(target, path).min(if is_ambiguous { Certainty::Maybe } else { *happened })
                });
                wrote.max().unwrap_or(Certainty::No)
            }
            ActKind::Program => Certainty::Maybe,
            ActKind::Request | ActKind::Test { .. } => Certainty::No,
        };
        let writers: Vec<_> =
            stretch.acts.clone().map(|at| (at, wrote(at))).filter(|(_, it)| *it != Certainty::No).collect();
        if !writers.is_empty() {
            return writers;
        }
        // A hook or a background command did it, at any time. A stretch may be so short as to have no act.
        let Range { start, end } = stretch.acts;
        (start.min(end.saturating_sub(1))..end.max(1)).map(|at| (at, Certainty::Maybe)).collect()
    }

    /// Whether a test run that `counts` came between two edits.
    fn test_between(
        &self,
        after: Bounds,
        before: Bounds,
        counts: fn(Certainty, Certainty) -> Certainty,
    ) -> Certainty {
        let acts = self.acts.iter().enumerate().take(before.latest).skip(after.earliest + 1);
        let counted = acts.filter_map(|(at, act)| {
            let ActKind::Test { ran, failed } = act.kind else { return None };
            let is_between = after.latest < at && at < before.earliest;
            Some(counts(ran, failed).min(if is_between { Certainty::Yes } else { Certainty::Maybe }))
        });
        counted.max().unwrap_or(Certainty::No)
    }
}

/// Whether a call's target is the repo's file at `path`. The call may have been made in any folder of any worktree.
fn names(target: &str, path: &str) -> Certainty {
    let target = target.trim_start_matches("./").trim_start_matches("../").trim_end_matches('/');
    let (target, path) = (format!("/{}", target.trim_start_matches('/')), format!("/{path}"));
    let last_part = &target[target.rfind('/').unwrap_or(0)..];
    if target.ends_with(&path) || path.ends_with(&target) {
        Certainty::Yes
    } else if target.contains(['$', '*', '{'])
        || matches!(last_part, "/" | "/." | "/repo")
        || path.contains(&format!("{last_part}/"))
    {
        Certainty::Maybe
    } else {
        Certainty::No
    }
}

fn known(certainty: Certainty) -> Option<bool> {
    match certainty {
        Certainty::No => Some(false),
        Certainty::Maybe => None,
        Certainty::Yes => Some(true),
    }
}

//! What differs between two packs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use flow_bench_base::bundle::File;
use flow_bench_base::text::normalise;
use flow_bench_protocol::job::pack::{Pack, Skill};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::{Difference, Item, Moment};
use crate::suite::packs::{ResolvedPack, listing};

const BYTES_PER_TOKEN: usize = 4;
/// After this long, all that is left of a file counts as changed.
const PATIENCE: Duration = Duration::from_secs(2);

impl Difference {
    pub(super) fn compare_packs(&mut self, old: &ResolvedPack, new: &ResolvedPack) {
        self.compare_parts(&old.pack, &new.pack);
        let [old_files, new_files] = [old, new].map(|pack| pack.files.iter().collect::<BTreeMap<_, _>>());
        let paths: BTreeSet<&str> = old_files.keys().chain(new_files.keys()).copied().collect();
        for path in paths.into_iter().filter(|path| old_files.get(path) != new_files.get(path)) {
            let texts = [&old_files, &new_files].map(|files| files.get(path).map(|file| text_of(file)));
            self.compare_file(path, texts.map(Option::unwrap_or_default), [old, new]);
        }
    }

    fn compare_parts(&mut self, old: &Pack, new: &Pack) {
        let is_named_by_the_suite = old.plugin == old.folder && new.plugin == new.folder;
        let parts = [
            ("the plugin's name", old.plugin != new.plugin && !is_named_by_the_suite),
            ("`install`", old.install != new.install || old.is_project_folder != new.is_project_folder),
            ("`setup`", old.setup != new.setup),
            ("`command`", old.command != new.command),
            ("what `files` adds to the repo", old.added_files != new.added_files),
            ("the list of subagents", old.subagents != new.subagents),
            (
                "an MCP or language server",
                old.servers != new.servers || old.language_servers != new.language_servers,
            ),
        ];
        for (what, _) in parts.into_iter().filter(|(_, differs)| *differs) {
            self.add(what, Moment::FirstRequest);
        }
        let events: BTreeSet<&String> = old.hooks.keys().chain(new.hooks.keys()).collect();
        for event in events.into_iter().filter(|event| old.hooks.get(*event) != new.hooks.get(*event)) {
            self.add(format!("the {event} hook"), Moment::FirstRequest);
        }
        let [old_names, new_names] =
            [old, new].map(|pack| pack.skills.iter().map(Skill::full_name).collect::<BTreeSet<_>>());
        for name in old_names.symmetric_difference(&new_names) {
            self.add(format!("whether the skill {name} is on offer"), Moment::FirstRequest);
        }
    }

    fn compare_file(&mut self, path: &str, texts: [Option<String>; 2], packs: [&ResolvedPack; 2]) {
        let [old, new] = texts.each_ref().map(|text| text.as_deref().unwrap_or_default());
        let lines = changed_lines(old, new);
        let trimmed = lines.iter().flatten().map(|line| line.trim()).filter(|line| !line.is_empty());
        self.changes.files.entry(path.into()).or_default().extend(trimmed.map(String::from));

        let skill = packs.iter().find_map(|side| side.pack.skills.iter().find(|skill| skill.file == path));
        let subagent = packs.iter().find_map(|side| side.pack.subagents.iter().find(|it| it.file == path));
        self.changes.skills.extend(skill.map(|skill| (skill.name.clone(), path.into())));
        let (what, from) = match (skill, subagent) {
            (Some(skill), _) => (format!("the skill {}", skill.name), Moment::Load),
            (_, Some(subagent)) => (format!("the subagent {}", subagent.name), Moment::SubagentsStart),
            _ => (format!("the file {path}"), Moment::Use),
        };
        let (what, from) = if packs.iter().any(|side| side.is_used_by_a_hook(path)) {
            (format!("{what}, which a hook uses,"), Moment::FirstRequest)
        } else if from != Moment::Use && listing(old) != listing(new) {
            (format!("the description of {what}"), Moment::FirstRequest)
        } else {
            (what, from)
        };
        let size =
            |lines: Vec<&str>| lines.iter().map(|line| line.len()).sum::<usize>().div_ceil(BYTES_PER_TOKEN);
        let tokens = Some(lines.map(size)).filter(|tokens| *tokens != [0, 0]);
        self.items.push(Item { what, tokens, from });
    }
}

/// `None` for a file that is no text.
fn text_of(file: &File) -> Option<String> {
    std::str::from_utf8(&file.content).ok().map(normalise)
}

/// The lines that were added, and those that were removed. A line that moved is among both.
fn changed_lines<'a>(old: &'a str, new: &'a str) -> [Vec<&'a str>; 2] {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    let edits = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    for edit in edits.iter().filter(|edit| edit.tag() != DiffTag::Equal) {
        added.extend(&new[edit.new_range()]);
        removed.extend(&old[edit.old_range()]);
    }
    [added, removed]
}

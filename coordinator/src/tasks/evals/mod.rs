//! `import evals`: makes suites of a skill's own eval files.

mod case;
mod creator;
mod find;
mod inputs;
mod plugin;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use flow_bench_base::bundle::Bundle;
use flow_bench_base::text::{count, printable};
use flow_bench_protocol::job::pack::Skill;

use self::case::{Case, Evals, Names, Trigger};
use self::writer::PackChoice;
use crate::failure::{Failure, Result};
use crate::suite::new_suite::{self, NewSuite};
use crate::suite::packs::{self, Origin, Refresh, ResolvedPack};
use crate::suite::{self, PackEntry};

pub const REFUSED_FILE: &str = "refused.txt";
/// Holds the triggers, where the suite's own folder has the cases.
const TRIGGERS_FOLDER: &str = "triggers";
/// A shorter check may well be a line of the skill itself.
const QUOTE_BYTES: usize = 40;

pub struct Imported {
    pub pack: PathBuf,
    /// Each suite's folder, and how many cases or queries it has.
    pub suites: Vec<(PathBuf, String)>,
    pub refused: Vec<String>,
    pub notes: Vec<String>,
}

pub fn import(path: &Path, pack: Option<&Path>, out: &Path) -> Result<Imported> {
    new_suite::require_empty(out)?;
    let real = |path: &Path| path.canonicalize().map_err(|error| Failure::at(path, error));
    let path = real(path)?;
    let found = find::evals(&path)?;
    if found.files.is_empty() && found.cases.is_empty() {
        return Err(nothing_to_import(&path, &found.refused));
    }
    let pack = match pack {
        Some(named) if find::is_a_pack(named) => real(named)?,
        Some(named) => return Err(Failure::at(named, "it is no folder of a skill or a plugin")),
        None => find::pack(&path, &found)?,
    };
    let mut evals = Evals { refused: found.refused, ..Evals::default() };
    for file in &found.files {
        if let Err(failure) = creator::read(file, &pack, &mut evals) {
            evals.refused.push(failure.message);
        }
    }
    for folder in &found.cases {
        plugin::read(folder, &mut evals);
    }

    let name = Names::default().take(&pack.file_name().unwrap_or_default().to_string_lossy());
    let mut notes = notes(&evals);
    let entry = PackEntry { source: Some(pack.to_string_lossy().into()), ..PackEntry::default() };
    let resolved = packs::resolve(&name, &entry, out, Origin::Path(&pack), Refresh::Always);
    let mut hide = Vec::new();
    match &resolved {
        Ok(resolved) => {
            require_hidden(&found.files, &pack, resolved)?;
            let (used, unused): (Vec<_>, Vec<_>) =
                quoting(&evals.cases, &resolved.files).into_iter().partition(|path| is_used(path, resolved));
            if !used.is_empty() {
                notes.push(format!("The pack's own instructions quote a check, in {}.", used.join(", ")));
            }
            hide = unused;
        }
        Err(Failure { message, hints, .. }) => {
            notes.push(format!("Mend the suite's pack before a run: {message}; {}", hints.join("; ")));
        }
    }
    let skills = resolved.ok().map(|resolved| resolved.pack.skills);
    let triggers = with_their_skills(evals.triggers, skills.as_deref(), &mut evals.refused);
    if evals.cases.is_empty() && triggers.is_empty() {
        return Err(nothing_to_import(&path, &evals.refused));
    }

    let new_suite = NewSuite::begin(out)?;
    let to_pack = from_suite(out, &pack)?;
    let choice = PackChoice { name, source: &to_pack, is_plugin: !found.cases.is_empty(), hide };
    let too_large = |error| Failure::at(&path, error);
    let mut parts = Vec::new();
    if !evals.cases.is_empty() {
        let size = count(evals.cases.len(), "case");
        parts.push(("", size, writer::flow_suite(evals.cases, &choice).map_err(too_large)?));
    }
    if !triggers.is_empty() {
        let (folder, source) = if parts.is_empty() {
            ("", to_pack.clone())
        } else {
            (TRIGGERS_FOLDER, Path::new("..").join(&to_pack))
        };
        let files = writer::selection_suite(&triggers, &PackChoice { source: &source, ..choice });
        parts.push((folder, count(triggers.len(), "trigger prompt"), files.map_err(too_large)?));
    }
    let mut suites = Vec::new();
    for (folder, size, mut files) in parts {
        if folder.is_empty() && !evals.refused.is_empty() {
            files.add(REFUSED_FILE, printable(&evals.refused.join("\n")) + "\n").map_err(too_large)?;
        }
        let staged = new_suite.staged.join(folder);
        new_suite::write(&files, &staged)?;
        if let Some((_, failure)) = suite::load(Some(&staged.to_string_lossy()))?.unreadable.first() {
            return Err(failure.clone());
        }
        suites.push((out.join(folder).components().collect(), size));
    }
    new_suite.finish()?;
    Ok(Imported { pack, suites, refused: evals.refused, notes })
}

/// Also those that cannot be imported.
pub fn are_in(folder: &Path) -> bool {
    !find::evals(folder).is_ok_and(|it| it.files.is_empty() && it.cases.is_empty() && it.refused.is_empty())
}

fn nothing_to_import(path: &Path, refused: &[String]) -> Failure {
    if refused.is_empty() {
        return Failure::at(path, "there are no evals").hint(
            "name an evals.json, a trigger set, a `claude plugin eval` case, or a folder that has some",
        );
    }
    Failure::at(path, format!("nothing can be imported:\n- {}", printable(&refused.join("\n- "))))
}

fn notes(evals: &Evals) -> Vec<String> {
    let mut notes = Vec::new();
    if !evals.unused_keys.is_empty() {
        let keys: Vec<String> = evals.unused_keys.iter().map(|key| format!("`{key}`")).collect();
        notes.push(format!("These keys of the cases are not honoured: {}.", keys.join(", ")));
    }
    if !evals.unscored.is_empty() {
        let names = evals.unscored.join(", ");
        notes.push(format!("These graders are about the pack alone, and so are in no score: {names}."));
    }
    notes
}

/// Every suite keeps a pack's evals from its runs, but only those that it can tell from the pack's own files.
fn require_hidden(files: &[PathBuf], pack: &Path, resolved: &ResolvedPack) -> Result<()> {
    let is_given = |file: &&PathBuf| {
        let inside = file.strip_prefix(pack).ok().and_then(Path::to_str);
        inside.is_some_and(|inside| resolved.files.get(inside).is_some())
    };
    match files.iter().find(is_given) {
        Some(file) => {
            Err(Failure::at(file, "runs would get this file with the pack, and could read its checks")
                .hint("move it to evals/evals.json, or out of the pack"))
        }
        None => Ok(()),
    }
}

/// The files that quote a check, as a README may that lists a skill's results.
fn quoting(cases: &[Case], files: &Bundle) -> Vec<String> {
    let checks = cases.iter().flat_map(|case| &case.checks).filter_map(|check| check.text.as_deref());
    let patterns: Vec<String> = checks.filter(|text| text.len() >= QUOTE_BYTES).map(regex::escape).collect();
    let any = regex::bytes::RegexBuilder::new(&patterns.join("|")).size_limit(1 << 30).build();
    let Some(any) = any.ok().filter(|_| !patterns.is_empty()) else { return Vec::new() };
    files.iter().filter(|(_, file)| any.is_match(&file.content)).map(|(path, _)| path.into()).collect()
}

/// Whether a file is a skill or a subagent, or one of those or a hook names it.
fn is_used(path: &str, ResolvedPack { pack, files, .. }: &ResolvedPack) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut parts =
        pack.skills.iter().map(|skill| &skill.file).chain(pack.subagents.iter().map(|it| &it.file));
    parts.any(|file| file == path || files.text(file).is_some_and(|text| text.contains(name)))
        || serde_json::json!(pack.hooks).to_string().contains(name)
}

/// `skills` are the pack's, if it can be read.
fn with_their_skills(
    triggers: Vec<Trigger>,
    skills: Option<&[Skill]>,
    refused: &mut Vec<String>,
) -> Vec<(Trigger, String)> {
    let skill_of = |trigger: &Trigger| {
        let Some(skills) = skills else { return trigger.skills.first().cloned() };
        let skills: Vec<&Skill> = skills.iter().filter(|skill| skill.folder().is_some()).collect();
        let named =
            |name: &String| skills.iter().find(|skill| skill.name == *name || skill.folder_name() == name);
        let only = skills.first().filter(|_| skills.len() == 1);
        trigger.skills.iter().find_map(named).or(only).map(|skill| skill.name.clone())
    };
    let (mut known, mut unknown) = (Vec::new(), BTreeSet::new());
    for trigger in triggers {
        match skill_of(&trigger) {
            Some(skill) => known.push((trigger, skill)),
            None => drop(unknown.insert(trigger.file)),
        }
    }
    let cause = "its triggers name no skill of the pack; name that skill's folder with --pack PATH";
    refused.extend(unknown.iter().map(|file| format!("{}: {cause}", file.display())));
    known
}

/// The way from a suite to its pack, so that the two can be moved together. The suite's parent exists.
fn from_suite(suite: &Path, pack: &Path) -> Result<PathBuf> {
    let real = suite.canonicalize().or_else(|_| {
        let suite = std::path::absolute(suite)?;
        Ok(suite.parent().unwrap_or(&suite).canonicalize()?.join(suite.file_name().unwrap_or_default()))
    });
    let suite: PathBuf = real.map_err(|error: std::io::Error| Failure::at(suite, error))?;
    let shared = suite.iter().zip(pack).take_while(|(one, other)| one == other).count();
    let up = suite.iter().skip(shared).map(|_| "..".as_ref());
    Ok(up.chain(pack.iter().skip(shared)).collect())
}

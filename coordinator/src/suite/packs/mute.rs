//! Mutes skills. The list of skills stays as it was, so a fork shares its parent's run until one of them loads.

use std::path::Path;

use flow_bench_base::bundle::Bundle;
use flow_bench_base::front_matter::{field, split_front_matter};
use flow_bench_protocol::job::pack::{Pack, plain_name};

use crate::failure::{Failure, Result};

const NOTICE: &str = "This skill is switched off. Go on with your work without it, and do not load it again.";
/// These fields act once a skill has loaded, and are no part of its listing.
const ACTING_FIELDS: [&str; 5] = ["hooks", "model", "effort", "context", "agent"];
const LISTED_FIELDS: [&str; 7] = [
    "name",
    "description",
    "when_to_use",
    "argument-hint",
    "disable-model-invocation",
    "user-invocable",
    "tools",
];

/// The pack's files with the named skills muted. `folder` is where the files came from.
pub fn apply(files: &Bundle, pack: &mut Pack, names: &[String], folder: &Path) -> Result<Bundle> {
    for name in names {
        let skill = pack.skill(name).or_else(|| pack.skill(plain_name(name))).ok_or_else(|| {
            Failure::unknown("skill", name, pack.skills.iter().map(|skill| skill.name.as_str()))
                .hint("`mute` takes only skills that the entry installs")
        })?;
        let file = skill.file.clone();
        pack.muted.insert(file.clone(), files.text(&file).unwrap_or_default());
    }
    let mut muted = files.filter(|path| !pack.muted.contains_key(path));
    for (file, text) in &pack.muted {
        muted.add(file, muted_text(text)).map_err(|error| Failure::at(folder, error))?;
    }
    Ok(muted)
}

/// What a CLI makes a skill's entry in its list from.
pub fn listing(text: &str) -> String {
    head(text, |key| LISTED_FIELDS.contains(&key))
}

fn muted_text(text: &str) -> String {
    format!("{}\n{NOTICE}\n", head(text, |key| !ACTING_FIELDS.contains(&key)))
}

/// Some fields of the front matter, and the body's first line where a CLI lists that for want of a description.
fn head(text: &str, keeps: impl Fn(&str) -> bool) -> String {
    let (front_matter, body) = split_front_matter(text);
    let mut head = String::new();
    let mut is_kept = false;
    for line in front_matter.lines() {
        // Indented lines and list items belong to the field above them.
        if line.starts_with(char::is_alphabetic) {
            is_kept = keeps(line.split(':').next().unwrap_or_default().trim_end());
        }
        if is_kept {
            head += &format!("{line}\n");
        }
    }
    if !head.is_empty() {
        head = format!("---\n{head}---\n");
    }
    if field(text, "description").is_none()
        && let Some(line) = body.lines().find(|line| !line.trim().is_empty())
    {
        head += &format!("{line}\n");
    }
    head
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listing_stays_and_all_that_acts_goes() {
        let text =
            "---\nname: a\nmodel: opus\nhooks:\n  Stop:\n  - x\ndescription: >\n  model: two\n---\nDo much.";
        let expected = format!("---\nname: a\ndescription: >\n  model: two\n---\n\n{NOTICE}\n");
        assert_eq!(muted_text(text), expected);
    }

    #[test]
    fn a_first_line_that_serves_as_the_description_stays() {
        assert_eq!(muted_text("\n# Ship it\n\nPush."), format!("# Ship it\n\n{NOTICE}\n"));
    }
}

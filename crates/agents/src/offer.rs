//! The skills that a request lists for the model.

use crate::wire::Piece;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// With any plugin prefix.
    pub name: String,
    /// Its `SKILL.md`, where the model has to read that for itself.
    pub file: Option<String>,
}

pub fn offers(pieces: &[Piece]) -> Vec<Offer> {
    let context = pieces.iter().filter_map(|piece| match piece {
        Piece::Context(text) => Some(text.as_str()),
        _ => None,
    });
    context.flat_map(|text| [claude(text), codex(text), opencode(text)]).flatten().collect()
}

fn claude(text: &str) -> Vec<Offer> {
    let listing = text.split_once("available for use with the Skill tool:").map_or("", |(_, rest)| rest);
    entries(listing).map(|entry| Offer { name: name_of(entry), file: None }).collect()
}

/// An entry reads `name: description (file: r0/name/SKILL.md)`, and a table says what `r0` stands for.
fn codex(text: &str) -> Vec<Offer> {
    let Some(block) = text.strip_prefix("<skills_instructions>") else { return Vec::new() };
    let section = |title: &str| block.split("\n### ").find_map(|section| section.strip_prefix(title));
    let expand = |file: &str| {
        let (alias, rest) = file.split_once('/')?;
        let mut roots = entries(section("Skill roots")?);
        let root =
            roots.find_map(|entry| entry.strip_prefix(&format!("`{alias}` = `"))?.strip_suffix('`'))?;
        Some(format!("{root}/{rest}"))
    };
    let offer = |entry: &str| {
        let file = entry.rsplit_once("(file: ")?.1.strip_suffix(')')?;
        Some(Offer { name: name_of(entry), file: Some(expand(file).unwrap_or_else(|| file.into())) })
    };
    entries(section("Available skills").unwrap_or_default()).filter_map(offer).collect()
}

fn opencode(text: &str) -> Vec<Offer> {
    // The list comes last, after a repo's own instructions, which may hold one of the same shape.
    let listing = text.rsplit_once("\n<available_skills>\n").map_or("", |(_, rest)| rest);
    let names = listing.lines().filter_map(|line| line.strip_prefix("    <name>")?.strip_suffix("</name>"));
    names.map(|name| Offer { name: name.into(), file: None }).collect()
}

fn entries(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().filter_map(|line| line.strip_prefix("- "))
}

fn name_of(entry: &str) -> String {
    entry.split(' ').next().unwrap_or_default().trim_end_matches(':').into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn names_and_files_survive_any_description(
            skills in proptest::collection::vec(("([a-z]{1,5}:)?[a-z][a-z-]{0,8}", "([ -~]|\\(file: x\\)){0,20}"), 0..5),
        ) {
            let mut codex = "<skills_instructions>\n### Skill roots\n- `r1` = `/a`\n- `r10` = `/b c`\n### Available skills\n".to_owned();
            let mut opencode = "Rules.\n<available_skills>\n".to_owned();
            for (name, description) in &skills {
                codex += &format!("- {name}: {description} (file: r10/{name}/SKILL.md)\n");
                opencode += &format!("  <skill>\n    <name>{name}</name>\n    <description>{description}</description>\n");
            }
            codex += "### How to use skills\n- Discovery: see (file: above)\n</skills_instructions>";
            let expected = |has_file: bool| -> Vec<Offer> {
                let offer = |name: &String| Offer { name: name.clone(), file: has_file.then(|| format!("/b c/{name}/SKILL.md")) };
                skills.iter().map(|(name, _)| offer(name)).collect()
            };
            prop_assert_eq!(offers(&[Piece::Context(codex)]), expected(true));
            prop_assert_eq!(offers(&[Piece::Context(opencode.clone())]), expected(false));
            prop_assert_eq!(offers(&[Piece::User(opencode)]), []);
        }
    }
}

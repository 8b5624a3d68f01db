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

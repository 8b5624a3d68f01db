//! Which of the brief's requirements the owner revealed to the agent.

use std::collections::{BTreeMap, BTreeSet};

/// The requirements that a brief lists: words such as `R1`.
pub fn requirement_ids(brief: &str) -> BTreeSet<String> {
    let is_id = |word: &&str| word.strip_prefix('R').is_some_and(|number| number.parse::<u32>().is_ok());
    brief.split(|c: char| !c.is_alphanumeric()).filter(is_id).map(Into::into).collect()
}

#[derive(Default)]
pub struct Told {
    revealed: BTreeSet<String>,
    /// The requirements that the request itself states; `None` until an owner who has read the brief says.
    stated: Option<BTreeSet<String>>,
}

impl Told {
    pub fn reveal(&mut self, ids: impl IntoIterator<Item = String>) {
        self.revealed.extend(ids);
    }

    /// Only the owner's first list counts. The lists of many turns would add up to more for a config
    /// that asks many questions.
    pub fn note_stated(&mut self, ids: Vec<String>) {
        self.stated.get_or_insert_with(|| ids.into_iter().collect());
    }

    /// Whether each requirement was revealed. It leaves out one that the request states, and one that
    /// the request may state for all we know, since "not told" would be false of those.
    pub fn by_requirement(&self, brief: &str) -> BTreeMap<String, bool> {
        let mut told = BTreeMap::new();
        for id in requirement_ids(brief) {
            let is_revealed = self.revealed.contains(&id);
            let is_known = match &self.stated {
                Some(stated) => !stated.contains(&id),
                None => is_revealed,
            };
            if is_known {
                told.insert(id, is_revealed);
            }
        }
        told
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: &str = "- R1: a.\n- R2: b.\n- R3: c.\n- R4: d, in RAM.";

    fn ids(ids: &[&str]) -> Vec<String> {
        ids.iter().map(|id| id.to_string()).collect()
    }

    #[test]
    fn what_the_request_states_is_neither_told_nor_untold_and_later_turns_add_nothing_to_it() {
        let mut told = Told::default();
        told.note_stated(ids(&["R1", "R2"]));
        told.reveal(ids(&["R2", "R3"]));
        told.note_stated(ids(&["R3", "R4"]));
        assert_eq!(told.by_requirement(BRIEF), [("R3".into(), true), ("R4".into(), false)].into());
    }

    #[test]
    fn with_no_owner_to_ask_nothing_is_said_to_be_untold() {
        assert_eq!(Told::default().by_requirement(BRIEF), BTreeMap::new());
    }
}

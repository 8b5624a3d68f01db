//! Finds the pack that a fork's pack replaces.

use indexmap::IndexMap;

use crate::suite::contents::SuiteConfig;
use crate::suite::settings::entries::PackEntry;

/// Gives a fork's pack the name in a sandbox of the pack that it replaces, so that the name alone changes no
/// request. Packs that some config has together keep their names apart.
pub fn name_after_parents(
    mut packs: IndexMap<String, PackEntry>,
    configs: &IndexMap<String, SuiteConfig>,
) -> IndexMap<String, PackEntry> {
    let mut folders: IndexMap<String, String> =
        packs.keys().map(|name| (name.clone(), name.clone())).collect();
    for SuiteConfig { config: fork, .. } in configs.values() {
        let Some(parent) = fork.fork.as_ref().and_then(|id| configs.get(id)) else { continue };
        let old = parent.config.packs.iter().filter(|name| !fork.packs.contains(name));
        let new = fork.packs.iter().filter(|name| !parent.config.packs.contains(name));
        for (old, new) in old.zip(new) {
            let (kept, given_up) = (folders[old].clone(), folders[new].clone());
            let has_both = |entry: &SuiteConfig| {
                let has = |folder: &String| entry.config.packs.iter().any(|name| folders[name] == *folder);
                has(&kept) && has(&given_up)
            };
            if !configs.values().any(has_both) {
                folders
                    .values_mut()
                    .filter(|folder| **folder == given_up)
                    .for_each(|it| it.clone_from(&kept));
            }
        }
    }
    for (name, folder) in folders.into_iter().filter(|(name, folder)| name != folder) {
        packs[&name].replaces = Some(folder);
    }
    packs
}

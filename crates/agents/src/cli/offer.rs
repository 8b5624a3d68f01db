//! The skills that a request lists for the model.

use crate::cli::conversation::{ModelRequest, Offer};
use crate::cli::registry;
use crate::cli::stream::Inventory;

pub fn offers(request: &ModelRequest) -> Vec<Offer> {
    let cli = registry::cli(request.agent);
    request.context().flat_map(|text| (cli.offers)(text)).collect()
}

impl Inventory {
    pub fn offered_in(request: &ModelRequest) -> Self {
        Self::of_skills(offers(request).into_iter().map(|offer| offer.name))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cli::conversation::Piece;
    use flow_bench_protocol::stored::config::AgentKind;

    fn offered(agent: AgentKind, piece: Piece) -> Vec<Offer> {
        offers(&ModelRequest { agent, pieces: vec![piece], ..ModelRequest::default() })
    }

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
            prop_assert_eq!(offered(AgentKind::Codex, Piece::Context(codex)), expected(true));
            prop_assert_eq!(offered(AgentKind::OpenCode, Piece::Context(opencode.clone())), expected(false));
            prop_assert_eq!(offered(AgentKind::OpenCode, Piece::User(opencode)), []);
        }
    }
}

//! Whether a turn's requests ask for the model and the effort that its config and its step name.

use flow_bench_protocol::stored::treatment::AskedFor;

use crate::agent::Setting;

/// A skill may choose its own model or effort, so a turn that `types_a_command` is held only to its step's model.
pub fn problem(setting: Setting<'_>, asked: &AskedFor, types_a_command: bool) -> Option<String> {
    let config = setting.config;
    let is_the_steps = setting.model != config.model;
    let changes_model = config.agents_models().iter().any(|model| *model != config.model);
    let is_aliased = config.model_aliases.values().any(|model| *model == asked.model);
    let must_match = is_the_steps || (changes_model && !types_a_command);
    if must_match && !is_same_model(setting.model, &asked.model) && !is_aliased {
        return Some(format!(
            "the step should run on {}, but the request asked for {}",
            setting.model, asked.model
        ));
    }
    let wanted = config.effort.as_ref().filter(|_| !types_a_command)?;
    match &asked.effort {
        Some(effort) if effort == wanted => None,
        Some(effort) => {
            Some(format!("the effort is {wanted}, but the request for {} had {effort}", asked.model))
        }
        // A cheaper model for one step may have no such setting.
        None if is_the_steps => None,
        None => Some(format!(
            "the effort is {wanted}, but the CLI sends none for {}; remove `effort`",
            asked.model
        )),
    }
}

/// A CLI drops a provider's prefix and the mark of a long context, and spells out a short name such as `haiku`.
fn is_same_model(named: &str, asked: &str) -> bool {
    let plain =
        |model: &str| model.rsplit('/').next().unwrap_or(model).trim_end_matches("[1m]").to_lowercase();
    let (named, asked) = (plain(named), plain(asked));
    named == asked || asked.split('-').any(|word| word == named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_not_taken_for_one_whose_name_begins_alike() {
        assert!(is_same_model("haiku", "claude-haiku-4-5") && is_same_model("openai/gpt-5.4", "gpt-5.4"));
        assert!(!is_same_model("gpt-5.4", "gpt-5.4-mini"));
    }
}

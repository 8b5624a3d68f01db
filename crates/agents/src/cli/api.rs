//! Chooses the API through which a CLI reaches a model.

use flow_bench_protocol::stored::config::{AgentKind, Api};

use crate::cli::registry::{cli, is_anthropic_model, is_short_name};

/// Why a CLI cannot run a model.
#[derive(Debug)]
pub struct Mismatch {
    pub problem: String,
    pub hint: String,
}

/// The API of the model's maker, where the name shows that to be Anthropic or OpenAI.
pub fn of_maker(model: &str) -> Option<Api> {
    let name = model.strip_prefix("openai/").unwrap_or(model);
    let is_o_series =
        name.strip_prefix('o').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if is_anthropic_model(model) || is_short_name(model) || model.starts_with("anthropic/") {
        Some(Api::Anthropic)
    } else if name.starts_with("gpt-oss") {
        // Others serve these, under OpenAI's prefix too.
        None
    } else if name != model
        || is_o_series
        || ["gpt-", "chatgpt-", "codex-"].iter().any(|it| name.starts_with(it))
    {
        Some(Api::OpenAi)
    } else {
        None
    }
}

/// `stated` is the config's `provider`, and `of_steps` are the models of its steps.
pub fn choose(
    agent: AgentKind,
    stated: Option<Api>,
    model: &str,
    of_steps: &[&str],
) -> Result<Api, Mismatch> {
    let spoken = cli(agent).profile().apis;
    let for_any_other = if spoken.contains(&Api::OpenAiChat) { Api::OpenAiChat } else { spoken[0] };
    let api = stated.or(of_maker(model)).unwrap_or(for_any_other);
    let by_proxy = |api: Api| format!("if a proxy serves it through that API, set `provider` to \"{api}\"");
    if !spoken.contains(&api) {
        let own = spoken[0];
        return Err(Mismatch {
            problem: format!(
                "{agent} cannot run {model} through the API `{api}`, since it speaks only `{own}`"
            ),
            hint: format!("take another `agent`, such as opencode; or, {}", by_proxy(own)),
        });
    }
    let is_foreign = |model: &&&str| stated.is_none() && of_maker(model).is_some_and(|its| its != api);
    if let Some(foreign) = of_steps.iter().find(is_foreign) {
        return Err(Mismatch {
            problem: format!(
                "a step cannot run {foreign}, since a run has one API and that of {model} is `{api}`"
            ),
            hint: format!("give the step a model of that API; or, {}", by_proxy(api)),
        });
    }
    Ok(api)
}

/// A maker's own API knows no prefix. OpenRouter's names keep theirs.
pub fn name_in(api: Api, model: &str) -> &str {
    match api {
        Api::Anthropic => model.strip_prefix("anthropic/").unwrap_or(model),
        Api::OpenAi => model.strip_prefix("openai/").unwrap_or(model),
        Api::OpenAiChat => model,
    }
}

#[cfg(test)]
mod tests {
    use AgentKind::{Claude, Codex, OpenCode};
    use Api::{Anthropic, OpenAi, OpenAiChat};

    use super::*;

    #[test]
    fn the_api_follows_the_model_unless_it_is_stated_and_the_cli_must_speak_it() {
        for (agent, stated, model, expected) in [
            (OpenCode, None, "claude-sonnet-5-5", Some(Anthropic)),
            (OpenCode, None, "openai/gpt-5.4", Some(OpenAi)),
            (OpenCode, None, "o3", Some(OpenAi)),
            (OpenCode, None, "olmo-3", Some(OpenAiChat)),
            (OpenCode, None, "openai/gpt-oss-120b", Some(OpenAiChat)),
            (OpenCode, Some(OpenAiChat), "anthropic/claude-sonnet-5.5", Some(OpenAiChat)),
            (Claude, None, "sonnet[1m]", Some(Anthropic)),
            (Claude, None, "qwen3:8b", Some(Anthropic)),
            (Claude, None, "gpt-5.5", None),
            (Claude, Some(Anthropic), "gpt-5.5", Some(Anthropic)),
            (Codex, None, "qwen3:8b", Some(OpenAi)),
            (Codex, None, "claude-sonnet-5-5", None),
            (Codex, Some(OpenAiChat), "qwen3:8b", None),
        ] {
            assert_eq!(choose(agent, stated, model, &[]).ok(), expected, "{agent} {model}");
        }
    }

    #[test]
    fn a_step_cannot_leave_its_configs_api() {
        let mixed = |stated| choose(OpenCode, stated, "gpt-5.5", &["gpt-5.4", "claude-haiku-4-5"]);
        assert!(mixed(None).unwrap_err().problem.contains("cannot run claude-haiku-4-5"));
        assert_eq!(mixed(Some(OpenAiChat)).unwrap(), OpenAiChat);
    }
}

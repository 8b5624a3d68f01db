//! Finds the account of each provider in the environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flow_bench_wire::Provider;
use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::Url;
use secrecy::ExposeSecret;

use super::account::{Account, Credential, CredentialKind};
use super::claude;

/// Whether to use the login that a CLI keeps in the user's home folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    Ignore,
    Use,
}

#[derive(Clone, Default)]
pub struct Credentials {
    accounts: BTreeMap<Provider, Arc<Account>>,
    /// The cloud that the user's own CLI is set to use in place of Anthropic's API.
    cloud: Option<&'static str>,
}

impl Credentials {
    /// `variable` reads the environment.
    pub fn find(variable: impl Fn(&str) -> Option<String>, login: Login) -> Result<Self> {
        let variable = |name: &str| {
            variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let from_variable = |(name, kind)| Some(Credential::new(kind, name, variable(name)?));
        let anthropic = match login {
            Login::Use => Some(claude::login(variable)?),
            Login::Ignore => claude::VARIABLES.into_iter().find_map(from_variable),
        };
        let openai = from_variable(("OPENAI_API_KEY", CredentialKind::Bearer));

        let mut accounts = BTreeMap::new();
        for (provider, credential, base_variable, default_base) in [
            (Provider::Anthropic, anthropic, "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
            (Provider::OpenAi, openai, "OPENAI_BASE_URL", "https://api.openai.com/v1"),
        ] {
            let Some(credential) = credential else { continue };
            ensure!(
                credential.secret.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()),
                "{} holds a space or a control character; copy it again",
                credential.source
            );
            let base = match Url::parse(variable(base_variable).as_deref().unwrap_or(default_base)) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => url,
                _ => bail!("{base_variable} is not a URL; set it to one such as {default_base}, or unset it"),
            };
            let mut account = Account::new(base, credential);
            account.custom_headers = custom_headers(provider, variable)?;
            accounts.insert(provider, Arc::new(account));
        }
        // Every server of Chat Completions has its users set OpenAI's variables.
        if let Some(account) = accounts.get(&Provider::OpenAi).cloned() {
            accounts.insert(Provider::Chat, account);
        }
        Ok(Self { accounts, cloud: claude::cloud(variable) })
    }

    /// Which credential is used and where it goes; the error says how to supply one.
    pub fn describe(&self, provider: Provider) -> Result<String> {
        let account = self.account(provider)?;
        let mut described =
            format!("{}, sent to {}", account.source, account.base.origin().ascii_serialization());
        if let Some(cloud) = self.cloud.filter(|_| account.base.host_str() == Some("api.anthropic.com")) {
            described += &format!(", and NOT to {cloud}, which needs a LiteLLM proxy: see docs/networks.md");
        }
        if account.kind == CredentialKind::Subscription {
            described += &format!(". {}", claude::SUBSCRIPTION_TERMS);
        }
        Ok(described)
    }

    pub(crate) fn account(&self, provider: Provider) -> Result<Arc<Account>> {
        match (self.accounts.get(&provider), provider) {
            (Some(account), _) => Ok(account.clone()),
            (None, Provider::Anthropic) if let Some(cloud) = self.cloud => bail!(
                "flow-bench cannot sign requests for {cloud}; put a LiteLLM proxy before it, and set ANTHROPIC_BASE_URL \
                 and ANTHROPIC_AUTH_TOKEN to the proxy's. docs/networks.md has the recipe"
            ),
            (None, Provider::Anthropic) => bail!(
                "there is no Anthropic credential; set ANTHROPIC_API_KEY. To use a subscription instead, {}. {}",
                claude::SETUP_TOKEN,
                claude::SUBSCRIPTION_TERMS
            ),
            (None, Provider::OpenAi) => bail!("there is no OpenAI credential; set OPENAI_API_KEY"),
            (None, Provider::Chat) => bail!(
                "there is no credential for Chat Completions; set OPENAI_BASE_URL to the server's, such as \
                 https://openrouter.ai/api/v1, and OPENAI_API_KEY to its key, or to any word if it needs none"
            ),
        }
    }

    /// For any client but Claude Code.
    pub fn require_a_key(&self, provider: Provider) -> Result<()> {
        ensure!(
            self.account(provider)?.kind != CredentialKind::Subscription,
            "a subscription serves only Claude Code; set ANTHROPIC_API_KEY, or name a model of another provider's"
        );
        Ok(())
    }
}

/// The headers that the provider's own CLIs take from the environment. An error never quotes one.
fn custom_headers(provider: Provider, variable: impl Fn(&str) -> Option<String>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        headers.insert(HeaderName::from_bytes(name.trim().as_bytes()).ok()?, value);
        Some(())
    };
    match provider {
        Provider::OpenAi | Provider::Chat => {
            for (source, name) in
                [("OPENAI_ORGANIZATION", "openai-organization"), ("OPENAI_PROJECT", "openai-project")]
            {
                if let Some(value) = variable(source) {
                    add(name, &value)
                        .with_context(|| format!("{source} holds a control character; copy it again"))?;
                }
            }
        }
        Provider::Anthropic => {
            let lines = variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
            for (number, line) in (1..).zip(lines.lines()).filter(|(_, line)| !line.trim().is_empty()) {
                let added = line.split_once(':').and_then(|(name, value)| add(name, value));
                added.with_context(|| {
                    format!("line {number} of ANTHROPIC_CUSTOM_HEADERS is no header; write `Name: value`")
                })?;
            }
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn find(variables: &[(&str, &str)], login: Login) -> Result<String> {
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Credentials::find(variable, login)?.describe(Provider::Anthropic)
    }

    #[test]
    fn variables_are_taken_in_the_clis_order_and_an_empty_one_is_unset() {
        let all =
            [("ANTHROPIC_AUTH_TOKEN", "a"), ("ANTHROPIC_API_KEY", "b"), ("CLAUDE_CODE_OAUTH_TOKEN", "c")];
        for first in 0..3 {
            let described = find(&all[first..], Login::Ignore).unwrap();
            let (route, _) = described.split_once(". ").unwrap_or((&described, ""));
            assert_eq!(route, format!("{}, sent to https://api.anthropic.com", all[first].0));
        }
        assert!(
            find(&[("ANTHROPIC_API_KEY", "")], Login::Ignore)
                .unwrap_err()
                .to_string()
                .contains("set ANTHROPIC_API_KEY")
        );
    }

    #[test]
    fn a_clouds_user_is_told_the_way_and_a_bad_header_is_not_quoted() {
        let said = find(&[("CLAUDE_CODE_USE_BEDROCK", "1")], Login::Ignore).unwrap_err().to_string();
        assert!(said.contains("Bedrock") && said.contains("LiteLLM"), "{said}");
        let variables = [("ANTHROPIC_API_KEY", "k"), ("ANTHROPIC_CUSTOM_HEADERS", "A: b\r\n\r\nsecret")];
        let said = find(&variables, Login::Ignore).unwrap_err().to_string();
        assert!(said.starts_with("line 3 of") && !said.contains("secret"), "{said}");
    }

    #[test]
    fn openais_base_includes_the_version_unless_it_is_a_bare_host() {
        for (base, expected) in [
            ("", "https://api.openai.com/v1/responses"),
            ("http://proxy.invalid/openai/v1/", "http://proxy.invalid/openai/v1/responses"),
            ("http://proxy.invalid/compat", "http://proxy.invalid/compat/responses"),
            ("http://proxy.invalid", "http://proxy.invalid/v1/responses"),
            (
                "http://proxy.invalid/openai?api-version=1",
                "http://proxy.invalid/openai/responses?api-version=1",
            ),
        ] {
            let variable = |name: &str| match name {
                "OPENAI_API_KEY" => Some("k".into()),
                "OPENAI_BASE_URL" => Some(base.into()),
                _ => None,
            };
            let account =
                Credentials::find(variable, Login::Ignore).unwrap().account(Provider::OpenAi).unwrap();
            assert_eq!(account.url(Provider::OpenAi, "/v1/responses"), expected);
        }
    }

    #[test]
    fn a_login_is_used_only_when_asked_for_and_only_while_it_lasts() {
        let home = tempfile::tempdir().unwrap();
        let variables = [("CLAUDE_CONFIG_DIR", home.path().to_str().unwrap())];
        let expiring_in = |minutes: i64| {
            let expiry = Timestamp::now().as_millisecond() + minutes * 60_000;
            let login = serde_json::json!({"claudeAiOauth": {"accessToken": "t", "expiresAt": expiry}});
            std::fs::write(home.path().join(".credentials.json"), login.to_string()).unwrap();
        };
        expiring_in(120);
        assert!(find(&variables, Login::Ignore).is_err());
        assert!(find(&variables, Login::Use).unwrap().starts_with("the login in"));
        expiring_in(2);
        assert!(find(&variables, Login::Use).unwrap_err().to_string().contains("claude setup-token"));
    }
}

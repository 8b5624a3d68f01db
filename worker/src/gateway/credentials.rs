//! The credentials of the process that runs the gateway. They never leave it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flow_bench_wire::Provider;
use http::{HeaderName, HeaderValue, header};
use jiff::{SignedDuration, Timestamp};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

const SETUP_TOKEN: &str = "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN";
/// A login with less time left would expire during the first runs.
const LOGIN_MARGIN: SignedDuration = SignedDuration::from_mins(10);

/// Whether to use the login that `claude` keeps in its own folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    Ignore,
    Use,
}

/// The CLI behaves differently for each, so its placeholder must be of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CredentialKind {
    ApiKey,
    Bearer,
    Subscription,
}

#[derive(Clone, Default)]
pub struct Credentials(BTreeMap<Provider, Arc<Account>>);

/// Where a provider is, and how to be let in.
pub struct Account {
    pub base: Url,
    pub kind: CredentialKind,
    /// The variable or file that the secret came from.
    pub source: String,
    secret: Mutex<SecretString>,
    login_file: Option<PathBuf>,
}

impl Credentials {
    /// `variable` reads the environment.
    pub fn find(variable: impl Fn(&str) -> Option<String>, login: Login) -> Result<Self> {
        let variable = |name: &str| {
            variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let base = |name: &str, default: &str| {
            let url = Url::parse(&variable(name).unwrap_or_else(|| default.into())).ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            url.with_context(|| format!("{name} is not a URL; set it to one such as {default}, or unset it"))
        };
        let from_variable =
            |(name, kind): (&str, CredentialKind)| Some((name.to_owned(), kind, variable(name)?, None));
        let anthropic = match login {
            Login::Use => {
                let home = || Path::new(&variable("HOME").unwrap_or_default()).join(".claude");
                let file =
                    variable("CLAUDE_CONFIG_DIR").map_or_else(home, PathBuf::from).join(".credentials.json");
                let token = read_login(&file, LOGIN_MARGIN)?;
                Some((
                    format!("the login in {}", file.display()),
                    CredentialKind::Subscription,
                    token,
                    Some(file),
                ))
            }
            // Claude Code's own order.
            Login::Ignore => [
                ("ANTHROPIC_AUTH_TOKEN", CredentialKind::Bearer),
                ("ANTHROPIC_API_KEY", CredentialKind::ApiKey),
                ("CLAUDE_CODE_OAUTH_TOKEN", CredentialKind::Subscription),
            ]
            .into_iter()
            .find_map(from_variable),
        };
        let openai = from_variable(("OPENAI_API_KEY", CredentialKind::Bearer));
        let mut accounts = BTreeMap::new();
        for (provider, found, base_variable, default) in [
            (Provider::Anthropic, anthropic, "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
            (Provider::OpenAi, openai, "OPENAI_BASE_URL", "https://api.openai.com/v1"),
        ] {
            let Some((source, kind, secret, login_file)) = found else { continue };
            ensure!(
                secret.bytes().all(|byte| byte.is_ascii_graphic()),
                "{source} holds a space or a control character; copy it again"
            );
            let secret = Mutex::new(secret.into());
            accounts.insert(
                provider,
                Arc::new(Account { base: base(base_variable, default)?, kind, source, secret, login_file }),
            );
        }
        Ok(Self(accounts))
    }

    /// Which credential is used and where it goes; the error says how to supply one.
    pub fn describe(&self, provider: Provider) -> Result<String> {
        let account = self.account(provider)?;
        Ok(format!("{}, sent to {}", account.source, account.base.origin().ascii_serialization()))
    }

    pub(crate) fn account(&self, provider: Provider) -> Result<Arc<Account>> {
        self.0.get(&provider).cloned().ok_or_else(|| match provider {
            Provider::Anthropic => anyhow!(
                "there is no Anthropic credential; set ANTHROPIC_API_KEY or, for a subscription, {SETUP_TOKEN}"
            ),
            Provider::OpenAi => anyhow!("there is no OpenAI credential; set OPENAI_API_KEY"),
        })
    }
}

impl Account {
    /// For the scripted model, which asks for nothing.
    pub fn scripted(url: &str) -> Result<Self> {
        let secret = Mutex::new("rehearsal".to_owned().into());
        Ok(Self {
            base: url.parse()?,
            kind: CredentialKind::ApiKey,
            source: "the rehearsal".into(),
            secret,
            login_file: None,
        })
    }

    /// Where a request for this path goes. By OpenAI's convention, a base with a path includes the version.
    pub fn url(&self, provider: Provider, path_and_query: &str) -> String {
        let has_version = provider == Provider::OpenAi && self.base.path() != "/";
        let rest = path_and_query.strip_prefix("/v1").filter(|_| has_version).unwrap_or(path_and_query);
        format!("{}{rest}", self.base.as_str().trim_end_matches('/'))
    }

    pub fn header(&self) -> Result<(HeaderName, HeaderValue)> {
        let secret = self.secret();
        let (name, value) = match self.kind {
            CredentialKind::ApiKey => {
                (HeaderName::from_static("x-api-key"), secret.expose_secret().to_owned())
            }
            CredentialKind::Bearer | CredentialKind::Subscription => {
                (header::AUTHORIZATION, format!("Bearer {}", secret.expose_secret()))
            }
        };
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        Ok((name, value))
    }

    /// Reads the login again, since `claude` may have renewed it. It is never renewed here: a refresh token
    /// works once, and using it would log the user out.
    pub fn reload(&self) {
        if let Some(token) =
            self.login_file.as_deref().and_then(|file| read_login(file, SignedDuration::ZERO).ok())
        {
            *self.secret.lock().unwrap_or_else(PoisonError::into_inner) = token.into();
        }
    }

    pub fn rejection(&self, status: u16, said: &str) -> String {
        let fix = if self.login_file.is_some() {
            format!("log in again, or {SETUP_TOKEN}")
        } else {
            "check it".into()
        };
        format!("the provider rejected {} with status {status} ({said}); {fix}", self.source)
    }

    /// An error body may quote the credential, and goes on into the sandbox.
    pub fn scrub(&self, text: &str) -> String {
        text.replace(self.secret().expose_secret(), "[credential]")
    }

    fn secret(&self) -> SecretString {
        self.secret.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn read_login(file: &Path, margin: SignedDuration) -> Result<String> {
    let place = file.display();
    let Ok(text) = std::fs::read(file) else {
        bail!("there is no login in {place} (macOS keeps it in the keychain); {SETUP_TOKEN}");
    };
    let login = serde_json::from_slice::<Value>(&text).unwrap_or_default()["claudeAiOauth"].take();
    let token = login["accessToken"]
        .as_str()
        .with_context(|| format!("{place} holds no subscription login; {SETUP_TOKEN}"))?;
    if let Some(expiry) =
        login["expiresAt"].as_i64().and_then(|millis| Timestamp::from_millisecond(millis).ok())
    {
        ensure!(
            Timestamp::now().duration_until(expiry) > margin,
            "the login in {place} expires at {expiry:.0}; use `claude` once to renew it or, for a long batch, {SETUP_TOKEN}"
        );
    }
    Ok(token.into())
}

#[cfg(test)]
mod tests {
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
            assert_eq!(described, format!("{}, sent to https://api.anthropic.com", all[first].0));
        }
        assert!(
            find(&[("ANTHROPIC_API_KEY", "")], Login::Ignore)
                .unwrap_err()
                .to_string()
                .contains("set ANTHROPIC_API_KEY")
        );
    }

    #[test]
    fn openais_base_includes_the_version_unless_it_is_a_bare_host() {
        for (base, expected) in [
            ("", "https://api.openai.com/v1/responses"),
            ("http://proxy.invalid/openai/v1/", "http://proxy.invalid/openai/v1/responses"),
            ("http://proxy.invalid/compat", "http://proxy.invalid/compat/responses"),
            ("http://proxy.invalid", "http://proxy.invalid/v1/responses"),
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

//! Where a provider is, and how to be let in. The secret never leaves the process that runs the gateway.

use anyhow::Result;
use flow_bench_wire::Provider;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use parking_lot::Mutex;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

/// A shorter value, such as `1`, would be found in any text.
const SHORTEST_SECRET: usize = 8;

/// A CLI behaves differently for each, so its placeholder must be of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CredentialKind {
    ApiKey,
    Bearer,
    Subscription,
}

pub struct Credential {
    pub kind: CredentialKind,
    /// The variable or file that the secret came from.
    pub source: String,
    pub secret: SecretString,
    pub renewal: Option<Renewal>,
}

/// For a secret that another program may replace during a batch.
pub struct Renewal {
    pub read: Box<dyn Fn() -> Option<String> + Send + Sync>,
    /// What to do once it is rejected for good.
    pub advice: String,
}

pub struct Account {
    pub base: Url,
    pub kind: CredentialKind,
    pub source: String,
    /// These headers go with every request, and may be secrets too.
    pub custom_headers: HeaderMap,
    secret: Mutex<SecretString>,
    renewal: Option<Renewal>,
}

impl Credential {
    pub fn new(kind: CredentialKind, source: &str, secret: String) -> Self {
        Self { kind, source: source.into(), secret: secret.into(), renewal: None }
    }
}

impl Account {
    pub fn new(base: Url, credential: Credential) -> Self {
        let Credential { kind, source, secret, renewal } = credential;
        Self { base, kind, source, custom_headers: HeaderMap::new(), secret: Mutex::new(secret), renewal }
    }

    /// For the scripted model, which asks for nothing.
    pub fn scripted(url: &str) -> Result<Self> {
        Ok(Self::new(
            url.parse()?,
            Credential::new(CredentialKind::ApiKey, "the rehearsal", "rehearsal".into()),
        ))
    }

    /// Where a request for this path goes. By OpenAI's convention, a base with a path includes the version.
    pub fn url(&self, provider: Provider, path_and_query: &str) -> String {
        let has_the_version = match provider {
            Provider::Anthropic => false,
            Provider::OpenAi | Provider::Chat => self.base.path() != "/",
        };
        let mut rest = path_and_query;
        if has_the_version {
            rest = rest.strip_prefix("/v1").unwrap_or(rest);
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let queries: Vec<&str> =
            self.base.query().into_iter().chain([query]).filter(|query| !query.is_empty()).collect();
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url.set_query(Some(queries.join("&")).as_deref().filter(|query| !query.is_empty()));
        url.into()
    }

    /// OpenAI's regional hosts add a tenth for the models that it has released since March 2026, from GPT-5.4 on.
    pub fn adds_for_its_region(&self, model: &str) -> bool {
        let is_regional = self.base.host_str().is_some_and(|host| host.ends_with(".api.openai.com"));
        let version = model.strip_prefix("gpt-").and_then(|rest| rest.split('-').next()).unwrap_or_default();
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
        is_regional && numbers >= vec![5, 4]
    }

    /// Each replaces the CLI's header of its name, but for the list of betas, which the CLI needs.
    pub fn add_custom_headers(&self, headers: &mut HeaderMap) {
        for (name, value) in &self.custom_headers {
            if name == "anthropic-beta" {
                headers.append(name, value.clone());
            } else {
                headers.insert(name, value.clone());
            }
        }
    }

    /// A proxy may send a request's headers back.
    pub fn remove_echoes(&self, headers: &mut HeaderMap) {
        let quotes_a_secret = |value: &HeaderValue| value.to_str().is_ok_and(|text| self.scrub(text) != text);
        let is_an_echo = |(name, value): &(&HeaderName, &HeaderValue)| {
            *name != header::CONTENT_TYPE && quotes_a_secret(value)
        };
        let echoes = headers.iter().filter(is_an_echo).map(|(name, _)| name.clone());
        for name in echoes.collect::<Vec<_>>() {
            headers.remove(name);
        }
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

    /// Reads the secret again, if it is of a kind that gets renewed.
    pub fn reload(&self) {
        if let Some(renewal) = &self.renewal
            && let Some(secret) = (renewal.read)()
        {
            *self.secret.lock() = secret.into();
        }
    }

    /// What to do about a rejection.
    pub fn advice(&self) -> &str {
        self.renewal.as_ref().map_or("check it", |renewal| &renewal.advice)
    }

    pub fn scrub(&self, text: &str) -> String {
        let values = self.custom_headers.values().filter_map(|value| value.to_str().ok());
        // The token of `Bearer TOKEN` may be quoted by itself.
        let secrets =
            values.filter_map(|value| value.rsplit(' ').next()).filter(|word| word.len() >= SHORTEST_SECRET);
        let text = text.replace(self.secret().expose_secret(), "[credential]");
        secrets.fold(text, |text, secret| text.replace(secret, "[header]"))
    }

    fn secret(&self) -> SecretString {
        self.secret.lock().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_regional_host_adds_to_the_price_and_only_of_newer_models() {
        let adds = |base: &str, model: &str| Account::scripted(base).unwrap().adds_for_its_region(model);
        let models = ["gpt-4o", "o3", "gpt-5", "gpt-5.3-codex", "gpt-5.4-2026-03-05", "gpt-6-sol"];
        assert_eq!(
            models.map(|model| adds("https://eu.api.openai.com/v1", model)),
            [false, false, false, false, true, true]
        );
        assert!(!adds("https://api.openai.com/v1", "gpt-5.5"));
    }
}

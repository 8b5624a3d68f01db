//! Where a provider is, and how to be let in. The secret never leaves the process that runs the gateway.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use flow_bench_wire::Provider;
use http::{HeaderName, HeaderValue, header};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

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
        Self { base, kind, source, secret: Mutex::new(secret), renewal }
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
        let mut rest = path_and_query;
        if provider == Provider::OpenAi && self.base.path() != "/" {
            rest = rest.strip_prefix("/v1").unwrap_or(rest);
        }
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

    /// Reads the secret again, if it is of a kind that gets renewed.
    pub fn reload(&self) {
        if let Some(renewal) = &self.renewal
            && let Some(secret) = (renewal.read)()
        {
            *self.secret.lock().unwrap_or_else(PoisonError::into_inner) = secret.into();
        }
    }

    /// What to do about a rejection.
    pub fn advice(&self) -> &str {
        self.renewal.as_ref().map_or("check it", |renewal| &renewal.advice)
    }

    pub fn scrub(&self, text: &str) -> String {
        text.replace(self.secret().expose_secret(), "[credential]")
    }

    fn secret(&self) -> SecretString {
        self.secret.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

//! Where Claude Code keeps its credentials.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::account::{Credential, CredentialKind, Renewal};

pub const SETUP_TOKEN: &str = "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN";
pub const SUBSCRIPTION_TERMS: &str = "Anthropic's terms are reported to forbid passing a subscription's token \
    through other software, as flow-bench does; read them first, or use ANTHROPIC_API_KEY";
pub const SHARED_LOGIN_PROBLEM: &str =
    "workers cannot share the login in ~/.claude: each renewal would log the others out";
pub const SHARED_LOGIN_HINT: &str = "give each worker ANTHROPIC_API_KEY or, if Anthropic's terms allow you, \
    CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`";
/// In its own order of preference.
pub const VARIABLES: [(&str, CredentialKind); 3] = [
    ("ANTHROPIC_AUTH_TOKEN", CredentialKind::Bearer),
    ("ANTHROPIC_API_KEY", CredentialKind::ApiKey),
    ("CLAUDE_CODE_OAUTH_TOKEN", CredentialKind::Subscription),
];
const CLOUDS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
];
/// A login with less time left would expire during the first runs.
const LOGIN_MARGIN: SignedDuration = SignedDuration::from_mins(10);

pub fn cloud(variable: impl Fn(&str) -> Option<String>) -> Option<&'static str> {
    let is_on = |name: &str| variable(name).is_some_and(|value| !matches!(value.as_str(), "0" | "false"));
    CLOUDS.into_iter().find(|(name, _)| is_on(name)).map(|(_, cloud)| cloud)
}

/// The user's own login. It is read again when `claude` has renewed it, and never renewed here: a refresh
/// token works once, and using it would log the user out.
pub fn login(variable: impl Fn(&str) -> Option<String>) -> Result<Credential> {
    let folder = match variable("CLAUDE_CONFIG_DIR") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(&variable("HOME").unwrap_or_default()).join(".claude"),
    };
    let file = folder.join(".credentials.json");
    let source = format!("the login in {}", file.display());
    let mut credential =
        Credential::new(CredentialKind::Subscription, &source, read_token(&file, LOGIN_MARGIN)?);
    credential.renewal = Some(Renewal {
        read: Box::new(move || read_token(&file, SignedDuration::ZERO).ok()),
        advice: format!("log in again, or {SETUP_TOKEN}"),
    });
    Ok(credential)
}

fn read_token(file: &Path, margin: SignedDuration) -> Result<String> {
    let place = file.display();
    let Some(text) = in_the_keychain(file).or_else(|| std::fs::read(file).ok()) else {
        bail!("there is no login in {place}; set ANTHROPIC_API_KEY, or {SETUP_TOKEN}");
    };
    let login = serde_json::from_slice::<Value>(&text).unwrap_or_default()["claudeAiOauth"].take();
    let token = login["accessToken"].as_str().with_context(|| {
        format!("{place} holds no subscription login; set ANTHROPIC_API_KEY, or {SETUP_TOKEN}")
    })?;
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

/// What macOS keeps in place of the file. The login of another folder than `~/.claude` has an item of its own.
fn in_the_keychain(file: &Path) -> Option<Vec<u8>> {
    if !cfg!(target_os = "macos") || file.parent()? != std::env::home_dir()?.join(".claude") {
        return None;
    }
    let mut security = std::process::Command::new("/usr/bin/security");
    let found =
        security.args(["find-generic-password", "-s", "Claude Code-credentials", "-w"]).output().ok()?;
    found.status.success().then_some(found.stdout)
}

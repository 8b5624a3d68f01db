//! Redis's errors, worded with their fix and without the password.

use redis::{ErrorKind, RedisError};

use crate::QueueError;

pub fn invalid_url(redacted_url: &str) -> QueueError {
    QueueError::passing(format!(
        "`{redacted_url}` is not a Redis URL; write redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, \
         and percent-encode the password's punctuation"
    ))
}

pub fn explain(error: &RedisError, redacted_url: &str, password: Option<&str>) -> QueueError {
    let cause = without_password(&error.to_string(), password);
    let (problem, fix) = match (error.kind(), error.code()) {
        (_, Some("NOAUTH")) => ("needs a password", "put it in the URL, as redis://:PASSWORD@HOST"),
        (ErrorKind::AuthenticationFailed, _) | (_, Some("WRONGPASS")) => {
            ("refused the password", "check the user and password in the URL")
        }
        (_, Some("NOPERM")) => {
            ("denies this user a command", "allow it scripts, INFO and the keys flow-bench:*")
        }
        (_, Some("OOM")) => ("is out of memory", "raise its maxmemory"),
        (_, Some("MISCONF")) => ("cannot write to its disk", "free some space there"),
        (_, Some("LOADING")) => ("is still loading its data", "try again shortly"),
        (_, Some(_)) => ("refused a request", "see its log"),
        _ if cause.to_lowercase().contains("certificate") => (
            "has a certificate that is not trusted",
            "use the host name that it was issued for, and name a private authority's file in SSL_CERT_FILE",
        ),
        _ => (
            "is unreachable",
            "check that it is running, and the URL's host, port and scheme (rediss:// for TLS, else redis://)",
        ),
    };
    QueueError::passing(format!("Redis at {redacted_url} {problem} ({cause}); {fix}"))
}

/// A server that does not know `AUTH` quotes its arguments back, perhaps cut short.
fn without_password(cause: &str, password: Option<&str>) -> String {
    let cause = cause.split(", with args").next().unwrap_or(cause);
    match password {
        Some(password) if !password.is_empty() => cause.replace(password, "***"),
        _ => cause.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_that_the_server_quotes_is_not_shown() {
        let unknown = "unknown command 'AUTH', with args beginning with: 'secr'";
        assert_eq!(without_password(unknown, Some("secret")), "unknown command 'AUTH'");
        assert_eq!(without_password("no such password: secret", Some("secret")), "no such password: ***");
    }
}

//! Showing a Redis URL without its secrets.

const HIDDEN: &str = "***";

/// The URL with its user, password and query hidden. A mistyped URL loses whatever could be a password.
pub fn redact(url: &str) -> String {
    let is_scheme = |scheme: &str| scheme.chars().all(|char| char.is_ascii_alphabetic() || char == '+');
    let (scheme, rest) = match url.split_once("://") {
        Some((scheme, rest)) if is_scheme(scheme) => (format!("{scheme}://"), rest),
        _ => (String::new(), url),
    };
    let (user, rest) = match rest.rsplit_once('@') {
        // The `@` may be inside `?pass=…`, and then what follows it is secret too.
        Some((before, _)) if before.contains('?') => return format!("{scheme}{HIDDEN}"),
        Some((_, after)) => (format!("{HIDDEN}@"), after),
        None => (String::new(), rest),
    };
    let (place, query) = match rest.split_once('?') {
        Some((place, _)) => (place, format!("?{HIDDEN}")),
        None => (rest, String::new()),
    };
    let place = if is_address(place) { place } else { HIDDEN };
    format!("{scheme}{user}{place}{query}")
}

/// False for `user:password` with the host left out.
fn is_address(place: &str) -> bool {
    let authority = place.split('/').next().unwrap_or(place);
    let after_ipv6 = authority.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let port = after_ipv6.map_or(authority, |(_, after)| after).split_once(':');
    port.is_none_or(|(_, port)| port.parse::<u16>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_without_secrets_is_kept() {
        for url in ["redis://host", "rediss://host:6380/2", "redis://[::1]:6379", "unix:///run/redis.sock"] {
            assert_eq!(redact(url), url);
        }
    }

    #[test]
    fn secrets_are_hidden_wherever_they_were_put() {
        for (url, shown) in [
            ("redis://:secret@host:6379/1", "redis://***@host:6379/1"),
            ("rediss://user:secret@host", "rediss://***@host"),
            ("redis://secret@host", "redis://***@host"),
            ("redis://:se@c/r#et@host", "redis://***@host"),
            ("redis://:sec?ret@host", "redis://***"),
            ("redis://user:secret", "redis://***"),
            ("user:sec://ret@host", "***@host"),
            ("unix:///redis.sock?pass=secret", "unix:///redis.sock?***"),
            ("unix:///redis.sock?pass=sec@ret", "unix://***"),
        ] {
            assert_eq!(redact(url), shown);
        }
    }
}

//! How a container in an engine's VM reaches a proxy or a registry on this machine's loopback.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// Docker Desktop, OrbStack, Colima and Podman all give the machine this name.
const THIS_MACHINE: &str = "host.docker.internal";

/// npm's variables name a registry in their names too.
pub fn from_inside(variables: BTreeMap<String, String>) -> BTreeMap<String, String> {
    static LOOPBACK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|//|@)(?:localhost|127\.0\.0\.1|\[::1\])([:/]|$)").expect("it is a valid pattern")
    });
    let renamed = |text: &str| LOOPBACK.replace_all(text, format!("${{1}}{THIS_MACHINE}$2")).into_owned();
    let translate = |(name, value): (String, String)| {
        if name.eq_ignore_ascii_case("no_proxy") {
            (name, format!("{value},{THIS_MACHINE}"))
        } else {
            (renamed(&name), renamed(&value))
        }
    };
    variables.into_iter().map(translate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machines_loopback_is_renamed() {
        let map = |pairs: [(&str, &str); 4]| pairs.map(|(name, value)| (name.into(), value.into())).into();
        let here = map([
            ("https_proxy", "http://me:word@127.0.0.1:3128"),
            ("no_proxy", "localhost"),
            ("npm_config_//localhost:4873/:_authToken", "token"),
            ("PIP_INDEX_URL", "https://localhost.example.com/simple"),
        ]);
        let inside = map([
            ("https_proxy", "http://me:word@host.docker.internal:3128"),
            ("no_proxy", "localhost,host.docker.internal"),
            ("npm_config_//host.docker.internal:4873/:_authToken", "token"),
            ("PIP_INDEX_URL", "https://localhost.example.com/simple"),
        ]);
        assert_eq!(from_inside(here), inside);
    }
}

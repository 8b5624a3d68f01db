//! The settings with which packages are downloaded. They reach installs and image builds, and never a run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;

const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const NOT_PROXIED: [&str; 2] = ["NO_PROXY", "no_proxy"];
const INDEXES: [&str; 5] =
    ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY"];
const NPM: &str = "npm_config_";
const NPM_REGISTRY: &str = "https://registry.npmjs.org/";
/// A shorter text would be found by chance.
const SHORTEST_SECRET: usize = 8;

pub struct Downloads {
    /// Logins included.
    variables: BTreeMap<String, String>,
}

/// A registry or a proxy that needs a login.
pub struct Registry {
    /// The variable that names it.
    pub variable: String,
    pub url: Url,
    /// For the header of that name.
    pub authorization: String,
}

impl Downloads {
    pub fn of_this_machine() -> Self {
        let text = |name: std::ffi::OsString| name.into_string().ok();
        let environment: BTreeMap<String, String> =
            std::env::vars_os().filter_map(|(name, value)| text(name).zip(text(value))).collect();
        let named = ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"]
            .into_iter()
            .find_map(|name| environment.get(name));
        let npmrc =
            named.map(PathBuf::from).or_else(|| Some(PathBuf::from(environment.get("HOME")?).join(".npmrc")));
        Self::read(
            &environment,
            &npmrc.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default(),
        )
    }

    /// As a sandbox reaches them. On macOS a sandbox is in a VM, whose `localhost` is not this machine.
    pub fn for_sandboxes() -> Self {
        let here = Self::of_this_machine();
        if cfg!(target_os = "macos") {
            Self { variables: super::vm::from_inside(here.variables) }
        } else {
            here
        }
    }

    fn read(environment: &BTreeMap<String, String>, npmrc: &str) -> Self {
        let mut variables = BTreeMap::new();
        for name in PROXIES.into_iter().chain(NOT_PROXIED).chain(INDEXES) {
            variables.extend(environment.get(name).map(|value| (name.to_owned(), value.clone())));
        }
        let fill = |value: &str| {
            let value = value.trim().trim_matches(['"', '\'']).to_owned();
            environment.iter().fold(value, |value, (name, with)| value.replace(&format!("${{{name}}}"), with))
        };
        let lines = npmrc.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
        let in_the_file = lines.map(|(key, value)| (key.trim().to_owned(), fill(value)));
        let in_variables = environment.iter().filter_map(|(name, value)| {
            let key = name.get(NPM.len()..).filter(|_| name.to_lowercase().starts_with(NPM))?;
            Some((if key.starts_with("//") { key.into() } else { key.to_lowercase() }, value.clone()))
        });
        let is_set = |(_, value): &(String, String)| !value.is_empty() && !value.contains("${");
        for (key, value) in in_the_file.chain(in_variables).filter(is_set) {
            if key.starts_with("//") {
                variables.insert(format!("{NPM}{key}"), value);
            } else if key == "registry" || (key.starts_with('@') && key.ends_with(":registry")) {
                // In the address, npm would write the login into its cache.
                let (address, login) = split_login(&value);
                if let Some((login, place)) = login.zip(address.split_once("//")) {
                    variables.insert(
                        format!("{NPM}//{}/:_auth", place.1.trim_end_matches('/')),
                        STANDARD.encode(login),
                    );
                }
                variables.insert(format!("{NPM}{key}"), address);
            }
        }
        variables.retain(|_, value| !value.is_empty());
        Self { variables }
    }

    /// For flow-bench's own installs, and those of the user's repo.
    pub fn with_logins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn without_logins(&self) -> BTreeMap<String, String> {
        let public = self.with_logins().filter(|(name, _)| !name.contains("//"));
        let stripped = |value: &str| value.split_inclusive([',', ' ', '|']).map(strip_login).collect();
        public.map(|(name, value)| (name.into(), stripped(value))).collect()
    }

    /// An engine keeps a build's arguments in the image's history, all but those of proxies.
    pub fn build_arguments(&self) -> BTreeMap<String, String> {
        let mut arguments = self.without_logins();
        arguments.retain(|name, _| !name.contains('@'));
        let proxies = self.with_logins().filter(|(name, _)| PROXIES.contains(name));
        arguments.extend(proxies.map(|(name, value)| (name.into(), value.into())));
        arguments
    }

    /// The names that a Dockerfile must declare to be given those.
    pub fn declared_arguments(&self) -> Vec<String> {
        let is_predefined =
            |name: &String| PROXIES.contains(&name.as_str()) || NOT_PROXIED.contains(&name.as_str());
        self.build_arguments().into_keys().filter(|name| !is_predefined(name)).collect()
    }

    /// Lines for `.npmrc`. npm's cache is by registry, so an install without network needs them too.
    pub fn npm_registries(&self) -> String {
        let line = |(name, value): (String, String)| Some(format!("{}={value}\n", name.strip_prefix(NPM)?));
        self.without_logins().into_iter().filter_map(line).collect()
    }

    /// Each token and password, in each spelling that is known to be used.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        for (name, value) in self.with_logins() {
            if [":_authToken", ":_auth", ":_password"].iter().any(|key| name.ends_with(key)) {
                secrets.push(value.into());
            }
            for login in value.split([',', ' ', '|']).filter_map(|address| split_login(address).1) {
                secrets.push(STANDARD.encode(&login));
                secrets.extend(login.rsplit(':').find(|part| !part.is_empty()).map(String::from));
            }
        }
        // As it is written, with its escapes.
        let in_addresses =
            self.variables.values().filter_map(|value| value.rsplit_once('@')?.0.rsplit([':', '/']).next());
        secrets.extend(in_addresses.map(String::from));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets
    }

    pub fn is_quoted_in(&self, text: &str) -> bool {
        self.secrets().iter().any(|secret| text.contains(secret))
    }

    /// What a download prints may quote a login, and goes on into a batch.
    pub fn scrub(&self, text: &str) -> String {
        self.secrets().iter().fold(text.into(), |text, secret| text.replace(secret, "[login]"))
    }

    /// The proxy, if it needs a login.
    pub fn proxy(&self) -> Option<Registry> {
        PROXIES.into_iter().find_map(|name| with_login_in_its_address(name, self.variables.get(name)?))
    }

    pub fn proxy_variables(&self) -> impl Iterator<Item = &'static str> {
        PROXIES.into_iter().filter(|name| self.variables.contains_key(*name))
    }

    pub fn registries(&self) -> Vec<Registry> {
        let indexes =
            INDEXES.into_iter().filter_map(|name| with_login_in_its_address(name, self.variables.get(name)?));
        let mut of_npm = self.without_logins();
        of_npm.retain(|name, _| name.starts_with(NPM));
        of_npm.entry(format!("{NPM}registry")).or_insert(NPM_REGISTRY.into());
        let with_its_login = |(variable, address): (String, String)| {
            Some(Registry { variable, authorization: self.npm_login(&address)?, url: address.parse().ok()? })
        };
        indexes.chain(of_npm.into_iter().filter_map(with_its_login)).collect()
    }

    /// npm takes the login of the longest path that the address begins with.
    fn npm_login(&self, address: &str) -> Option<String> {
        let place = format!("{}/", address.split_once("//")?.1.trim_end_matches('/'));
        place.rmatch_indices('/').find_map(|(end, _)| {
            let setting = |key: &str| self.variables.get(&format!("{NPM}//{}/:{key}", &place[..end]));
            let by_password = || {
                let password = String::from_utf8(STANDARD.decode(setting("_password")?).ok()?).ok()?;
                Some(STANDARD.encode(format!("{}:{password}", setting("username")?)))
            };
            let basic =
                || setting("_auth").cloned().or_else(by_password).map(|login| format!("Basic {login}"));
            setting("_authToken").map(|token| format!("Bearer {token}")).or_else(basic)
        })
    }
}

fn with_login_in_its_address(variable: &str, value: &str) -> Option<Registry> {
    let (address, login) = split_login(value.split([',', ' ', '|']).next()?);
    let authorization = format!("Basic {}", STANDARD.encode(login?));
    Some(Registry { variable: variable.into(), url: address.parse().ok()?, authorization })
}

/// The address without its login, and that as `name:password`.
fn split_login(address: &str) -> (String, Option<String>) {
    let stripped = strip_login(address);
    let with_scheme = if address.contains("://") { address.into() } else { format!("http://{address}") };
    let login = Url::parse(&with_scheme).ok().filter(|_| stripped != address).map(|url| {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        percent_decode_str(&login).decode_utf8_lossy().into_owned()
    });
    (stripped, login)
}

/// By its text, so that even an address that cannot be parsed loses it.
fn strip_login(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    let authority = rest.split('/').next().unwrap_or(rest);
    match authority.rfind('@') {
        Some(at) => format!("{scheme}://{}", &rest[at + 1..]),
        None => address.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn downloads() -> Downloads {
        let environment = [
            ("https_proxy", "me:p%40ssword-1@proxy.invalid:3128"),
            ("PIP_INDEX_URL", "https://me:password-2@pypi.invalid/simple"),
            ("NPM_CONFIG_REGISTRY", "https://me:password-3@npm.invalid/all"),
            ("TOKEN", "password-4"),
        ];
        let npmrc = "\u{feff}; ours\r\n@us:registry = https://npm.invalid/us/\r\n//npm.invalid/us/:_authToken=${TOKEN}\r\nprefix=/x\n//npm.invalid/:_authToken=${UNSET}";
        Downloads::read(&environment.map(|(name, value)| (name.into(), value.into())).into(), npmrc)
    }

    #[test]
    fn what_is_public_has_every_address_and_no_login() {
        let expected = [
            ("PIP_INDEX_URL", "https://pypi.invalid/simple"),
            ("https_proxy", "http://proxy.invalid:3128"),
            ("npm_config_@us:registry", "https://npm.invalid/us/"),
            ("npm_config_registry", "https://npm.invalid/all"),
        ];
        assert_eq!(
            downloads().without_logins(),
            expected.map(|(name, value)| (name.into(), value.into())).into()
        );
    }

    #[test]
    fn each_registry_gets_its_own_login() {
        let logins: Vec<String> =
            downloads().registries().into_iter().map(|registry| registry.authorization).collect();
        // me:password-2 and me:password-3, by coreutils' base64.
        assert_eq!(logins, ["Basic bWU6cGFzc3dvcmQtMg==", "Bearer password-4", "Basic bWU6cGFzc3dvcmQtMw=="]);
        assert!(downloads().secrets().contains(&"p@ssword-1".into()));
        assert!(downloads().is_quoted_in("p%40ssword-1") && !downloads().is_quoted_in("${UNSET}"));
    }
}

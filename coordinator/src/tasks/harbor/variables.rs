//! The variables that a task sets. Harbor fills in `${NAME}` from its host, which a stranger's task must not read.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Variables {
    set: Vec<(String, String)>,
    /// The variables that only the host could give a value.
    pub unset: Vec<String>,
}

impl Variables {
    /// The error is a name that cannot be set to its value.
    pub fn read(table: &BTreeMap<String, String>) -> Result<Self, &str> {
        let mut variables = Self::default();
        for (name, value) in table {
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_name || value.contains(['\0', '\n', '\r']) {
                return Err(name);
            }
            match without_the_host(value) {
                Some(value) => variables.set.push((name.clone(), value.into())),
                None => variables.unset.push(name.clone()),
            }
        }
        Ok(variables)
    }

    /// As arguments of `env`, each after a space.
    pub fn for_shell(&self) -> String {
        let word = |(name, value): &(String, String)| {
            format!(" {name}={}", shlex::try_quote(value).expect("a value has no NUL"))
        };
        self.set.iter().map(word).collect()
    }

    pub fn for_dockerfile(&self) -> String {
        let line = |(name, value): &(String, String)| {
            format!(
                "ENV {name}=\"{}\"\n",
                value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$")
            )
        };
        self.set.iter().map(line).collect()
    }
}

/// `${NAME:-default}` is its default, and `${NAME}` is nothing. All else is plain text.
fn without_the_host(value: &str) -> Option<&str> {
    match value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
        Some(template) => template.split_once(":-").map(|(_, default)| default),
        None => Some(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    #[test]
    fn nothing_comes_from_the_host_and_nothing_is_expanded_later() {
        let table = table(&[("A", "${PATH}"), ("B", "${PATH:-none}"), ("C", r#"$PATH "\ `id`"#)]);
        let variables = Variables::read(&table).unwrap();
        assert_eq!(variables.unset, ["A"]);
        assert_eq!(shlex::split(&variables.for_shell()).unwrap(), ["B=none", r#"C=$PATH "\ `id`"#]);
        assert_eq!(variables.for_dockerfile(), "ENV B=\"none\"\nENV C=\"\\$PATH \\\"\\\\ `id`\"\n");
    }

    #[test]
    fn a_name_or_value_cannot_begin_another_command() {
        for (name, value) in [("A;id", ""), ("", ""), ("-i", ""), ("A", "x\nRUN id")] {
            assert_eq!(Variables::read(&table(&[(name, value)])).unwrap_err(), name);
        }
    }
}

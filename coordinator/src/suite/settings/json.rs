//! JSON as people write it, with comments and trailing commas, and errors that name the line.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::document::Document;
use crate::failure::{Failure, Result, suggest};
use crate::files;

pub struct JsonFile {
    path: PathBuf,
    text: String,
}

impl JsonFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, files::read_text(path)?))
    }

    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.into(), text }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let tree = self.tree()?;
        self.refuse_repeated_keys(&tree)?;
        serde_path_to_error::deserialize(serde_json::Value::from(tree)).map_err(|error| {
            let key = |segment: &Segment| match segment {
                Segment::Seq { index } => index.to_string(),
                Segment::Map { key } | Segment::Enum { variant: key } => key.clone(),
                Segment::Unknown => String::new(),
            };
            let keys: Vec<String> = error.path().iter().map(key).collect();
            let (problem, hint) = with_suggestion(&error.inner().to_string());
            let failure = self.error_at(&keys, problem);
            hint.into_iter().fold(failure, Failure::hint)
        })
    }

    /// An error about the value that `keys` lead to, or the nearest one that exists.
    pub fn error_at<S: AsRef<str>>(&self, keys: &[S], problem: impl Display) -> Failure {
        let keys: Vec<&str> = keys.iter().map(AsRef::as_ref).collect();
        let offset = self.tree().map_or(0, |tree| offset_of(&tree, &keys));
        self.error(
            offset,
            if keys.is_empty() { problem.to_string() } else { format!("`{}`: {problem}", keys.join(".")) },
        )
    }

    fn error(&self, offset: usize, problem: impl Display) -> Failure {
        let before = self.text.get(..offset).unwrap_or_default();
        let (line, column) =
            (before.split('\n').count(), before.rsplit('\n').next().unwrap_or_default().chars().count() + 1);
        Failure::input(format!("{}:{line}:{column}: {problem}", self.path.display()))
    }

    fn tree(&self) -> Result<Value<'_>> {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas: true,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let parsed = jsonc_parser::parse_to_ast(&self.text, &CollectOptions::default(), &options).map_err(
            |error| self.error(error.range().start, format!("this is not valid JSON: {}", error.kind())),
        )?;
        parsed.value.ok_or_else(|| Failure::at(&self.path, "it is empty"))
    }

    fn refuse_repeated_keys(&self, value: &Value<'_>) -> Result<()> {
        match value {
            Value::Array(array) => {
                array.elements.iter().try_for_each(|element| self.refuse_repeated_keys(element))
            }
            Value::Object(object) => {
                let mut seen = HashSet::new();
                object.properties.iter().try_for_each(|property| match property.name.as_str() {
                    key if seen.insert(key) => self.refuse_repeated_keys(&property.value),
                    key => Err(self
                        .error(property.start(), format!("`{key}` is given twice"))
                        .hint("remove or rename one")),
                })
            }
            _ => Ok(()),
        }
    }
}

impl Document for JsonFile {
    fn problem_at(&self, keys: &[&str], problem: &str) -> Failure {
        self.error_at(keys, problem)
    }
}

fn offset_of(value: &Value<'_>, keys: &[&str]) -> usize {
    let Some((key, rest)) = keys.split_first() else { return value.start() };
    let child = match value {
        Value::Object(object) => object.get(key).map(|property| (property.start(), &property.value)),
        Value::Array(array) => key
            .parse()
            .ok()
            .and_then(|index: usize| array.elements.get(index))
            .map(|item| (item.start(), item)),
        _ => None,
    };
    match child {
        Some((start, _)) if rest.is_empty() => start,
        Some((_, child)) => offset_of(child, rest),
        None => value.start(),
    }
}

/// Turns serde's "unknown field `x`, expected one of …" into a problem and a hint.
pub fn with_suggestion(message: &str) -> (String, Option<String>) {
    match (message.split_once(", expected"), message.split('`').nth(1)) {
        (Some((problem, expected)), Some(given)) if problem.starts_with("unknown") => {
            // The YAML reader does not quote the names that it expects.
            let words = expected.trim_start_matches(" one of").split([',', '`', ' ']);
            let known = words.filter(|word| !matches!(*word, "" | "or"));
            (problem.replacen("field", "key", 1).replacen("variant", "value", 1), Some(suggest(given, known)))
        }
        _ => (message.replacen("missing field", "it lacks the key", 1), None),
    }
}

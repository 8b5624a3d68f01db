//! YAML, with errors that name the line.

use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use super::document::Document;
use super::json::with_suggestion;
use crate::failure::{Failure, Result};
use crate::files;

#[derive(Clone)]
pub struct YamlFile {
    path: PathBuf,
    text: String,
}

impl YamlFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, files::read_text(path)?))
    }

    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.into(), text }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        if self.text.trim().is_empty() {
            return Err(Failure::at(&self.path, "it is empty"));
        }
        serde_saphyr::from_str(&self.text).map_err(|error| {
            let said = error.without_snippet().to_string();
            let cause = said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause);
            let (problem, hint) = match cause.strip_prefix("duplicate mapping key: ") {
                Some(rest) => {
                    let key = rest.split(", set ").next().unwrap_or(rest);
                    (format!("`{key}` is given twice"), Some("remove or rename one".into()))
                }
                None => with_suggestion(cause),
            };
            let hints = hint.into_iter().chain(self.invisible_cause());
            hints.fold(self.error(error.location(), &problem), Failure::hint)
        })
    }

    /// Text pasted from a web page often has these, and YAML takes them for letters.
    fn invisible_cause(&self) -> Option<String> {
        let is_affected =
            |line: &str| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}');
        let line = self.text.lines().position(is_affected)? + 1;
        Some(format!("line {line} has a no-break space; replace it with a plain one"))
    }

    fn error(&self, place: Option<Location>, problem: &str) -> Failure {
        let (line, column) = place.map_or((1, 1), |place| (place.line(), place.column()));
        Failure::input(format!("{}:{line}:{column}: {problem}", self.path.display()))
    }
}

impl Document for YamlFile {
    fn problem_at(&self, keys: &[&str], problem: &str) -> Failure {
        let outline: Outline = serde_saphyr::from_str(&self.text).unwrap_or_default();
        self.error(outline.place_of(keys), &format!("`{}`: {problem}", keys.join(".")))
    }
}

/// Where the keys of nested mappings stand. Any other value has none.
#[derive(Default)]
struct Outline(Vec<(Spanned<String>, Outline)>);

impl Outline {
    fn place_of(&self, keys: &[&str]) -> Option<Location> {
        let (first, rest) = keys.split_first()?;
        let (key, below) = self.0.iter().find(|(key, _)| key.value == *first)?;
        below.place_of(rest).or(Some(key.referenced))
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! without_keys {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> std::result::Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("any value")
    }

    without_keys!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: serde::de::SeqAccess<'de>>(self, items: A) -> std::result::Result<Self, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

//! Changes a suite's `configs.json`, which keeps its comments and its layout.

use std::path::Path;

use flow_bench_store::folder;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::new_suite::CONFIGS;
use super::settings::json::JsonFile;
use crate::failure::{Failure, Result};
use crate::files;

pub struct Configs<'a> {
    suite: &'a Path,
    /// As it was when it was opened.
    pub before: Value,
    document: CstRootNode,
}

impl<'a> Configs<'a> {
    pub fn open(suite: &'a Path) -> Result<Self> {
        let path = suite.join(CONFIGS);
        let before = JsonFile::read(&path)?.parse()?;
        let document = CstRootNode::parse(&files::read_text(&path)?, &Default::default());
        Ok(Self { suite, before, document: document.map_err(|error| Failure::at(&path, error))? })
    }

    /// `keys` lead to the value, through objects that are made if need be.
    pub fn set(&self, keys: &[&str], value: Value) {
        let Some((key, above)) = keys.split_last() else { return };
        let object =
            above.iter().fold(self.document.object_value_or_set(), |it, key| it.object_value_or_set(key));
        match object.get(key) {
            Some(old) => old.set_value(input_value(value)),
            None => drop(object.append(key, input_value(value))),
        }
    }

    pub fn save(&self) -> Result<()> {
        Ok(folder::replace(self.suite, CONFIGS, &self.document.to_string())?)
    }
}

fn input_value(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input_value).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, value)| (key, input_value(value))).collect())
        }
    }
}

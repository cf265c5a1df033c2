//! A place in a job's JSON, which knows its own path for messages.

use std::collections::BTreeSet;
use std::str::FromStr;

use lalian_core::engine::error::quoted;
use lalian_core::{Result, error, refuse};
use serde_json::Value as Json;

use super::json::variables;

#[derive(Clone)]
pub struct JobSetting<'a> {
    json: &'a Json,
    pub path: String,
    /// Variables that were left as written, and that SQL and paths must not hold.
    unset: &'a BTreeSet<String>,
}

impl<'a> JobSetting<'a> {
    pub fn root(json: &'a Json, unset: &'a BTreeSet<String>) -> Self {
        Self {
            json,
            path: String::new(),
            unset,
        }
    }

    /// The setting at a dotted path below this one.
    pub fn at(&self, path: &str) -> Self {
        let json = path.split('.').fold(self.json, |json, name| &json[name]);
        Self {
            json,
            path: format!("{}.{path}", self.path)
                .trim_start_matches('.')
                .to_owned(),
            unset: self.unset,
        }
    }

    /// A list's items. A lone value counts as a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.json {
            Json::Null => Vec::new(),
            Json::Array(items) => items
                .iter()
                .enumerate()
                .map(|(at, json)| Self {
                    json,
                    path: format!("{}[{at}]", self.path),
                    unset: self.unset,
                })
                .collect(),
            _ => vec![self.clone()],
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.json
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    /// The text as it is, blank or not.
    pub fn raw(&self) -> Option<&'a str> {
        self.json.as_str()
    }

    pub fn text(&self) -> Option<&'a str> {
        self.raw().filter(|text| !text.trim().is_empty())
    }

    pub fn required(&self) -> Result<&'a str> {
        self.text().ok_or_else(|| {
            error!(
                Options,
                "{path} must be set to a text that is not blank",
                path = self.path
            )
        })
    }

    /// Text that becomes SQL or a path, where a variable left unset would silently match nothing.
    pub fn filled(&self) -> Result<&'a str> {
        let text = self.required()?;
        match variables(text).find(|name| self.unset.contains(*name)) {
            Some(name) => refuse!(
                Options,
                "{path} uses the variable {name}, which is not set",
                hints = ["give it with -p \"-D{name}=...\""],
                path = self.path,
                name
            ),
            None => Ok(text),
        }
    }

    /// The same for each item of a list that is not blank.
    pub fn all_filled(&self) -> Result<Vec<&'a str>> {
        self.items()
            .iter()
            .filter(|item| item.raw().is_none_or(|text| !text.trim().is_empty()))
            .map(Self::filled)
            .collect()
    }

    pub fn number<T: FromStr>(&self) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|_| {
                error!(
                    Options,
                    "{path} must be a number, not {text}",
                    path = self.path,
                    text = quoted(text)
                )
            })
        };
        self.text().map(parse).transpose()
    }

    /// The meaning of one of some words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.raw().unwrap_or_default().trim();
        let words = || {
            choices
                .iter()
                .map(|(word, _)| *word)
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let found = choices
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(text))
            .map(|(_, meaning)| *meaning);
        found.ok_or_else(|| {
            error!(
                Options,
                "{path} is {text}, which is not supported",
                hints = ["use one of {words}"],
                path = self.path,
                text = quoted(text),
                words = words()
            )
        })
    }
}

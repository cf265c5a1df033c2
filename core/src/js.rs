//! What the two JavaScript front ends share: options as they come in, and results in JavaScript's
//! spelling.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::terms::Terms;
use crate::{Error, Merge, Options, Result, error, refuse};

/// The options of a merge. `Input` says how to read text.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MergeOptions<Input: Default> {
    date: Option<String>,
    date_from: Option<String>,
    snapshot: bool,
    append: bool,
    allow_mass_delete: bool,
    allow_missing_columns: bool,
    drop_null_keys: bool,
    dry_run: bool,
    pub text: Input,
    /// Options of the table for this merge, which may widen a type, or type or ignore a new
    /// column.
    pub table: Option<Options>,
}

impl<Input: Default> MergeOptions<Input> {
    pub fn merge(&self, terms: Terms) -> Result<Merge> {
        let days = match (&self.date, &self.date_from) {
            (Some(date), None) => Merge::delta(date.parse()?),
            (None, Some(column)) => Merge::by_column(column),
            (Some(_), Some(_)) => refuse!(Options, "a merge takes `date` or `dateFrom`, not both"),
            (None, None) => refuse!(
                Options,
                "a merge needs its day, as in {example}",
                example = r#"{ date: "2026-03-01" }"#
            ),
        };
        let Self {
            snapshot,
            append,
            allow_mass_delete,
            allow_missing_columns,
            drop_null_keys,
            dry_run,
            ..
        } = *self;
        Ok(Merge {
            snapshot,
            append,
            allow_mass_delete,
            allow_missing_columns,
            drop_null_keys,
            dry_run,
            terms,
            ..days
        })
    }
}

pub fn parse_options<T: DeserializeOwned>(json: &str) -> Result<T> {
    let options = serde_json::from_str(json).and_then(serde_json::from_value);
    options.map_err(|why| error!(Options, "the options are wrong: {why}", why))
}

/// A result as JSON whose field names are in camel case. Column names stay as they are.
pub fn to_json(result: &impl Serialize) -> Result<String> {
    serde_json::to_value(result)
        .map(|json| camel_case(json).to_string())
        .map_err(|why| error!(Internal, "{why}", why))
}

/// An error as JavaScript gets it: its code and its message, and the message's parts.
pub fn error_to_json(error: &Error, terms: Terms) -> Json {
    json!({
        "code": error.code().as_str(),
        "message": error.worded(terms),
        "fault": error.fault(terms),
        "hints": error.hints(terms),
    })
}

fn camel_case(json: Json) -> Json {
    let rename = |name: &str| {
        let mut words = name.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        words
            .filter_map(|word| word.split_at_checked(1))
            .fold(first, |name, (head, rest)| {
                name + &head.to_ascii_uppercase() + rest
            })
    };
    match json {
        Json::Array(items) => items.into_iter().map(camel_case).collect(),
        Json::Object(fields) => {
            let field = |(name, value): (String, Json)| {
                (
                    rename(&name),
                    if name == "changed_columns" {
                        value
                    } else {
                        camel_case(value)
                    },
                )
            };
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}

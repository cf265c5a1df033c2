//! The settings of one `[[table]]`.

use std::collections::BTreeMap;

use lalian_core::engine::column::MaskRule;
use lalian_core::engine::error::quoted;
use lalian_core::{Options, Result, refuse};
use lalian_table::cluster::Engine;
use lalian_table::export::Export;
use serde::Deserialize;

use super::{Capture, Period};
use crate::commit_time::COMMIT_TIME;

lalian_core::choice! {
    /// Which of the binlog's changes become versions.
    pub enum Versions {
        Daily = "daily",
        All = "all",
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableConfig {
    pub name: String,
    /// The source table or a pattern of shards, if it is not `name`.
    pub source: Option<String>,
    /// The addresses of the servers that have the shards, if they are not the source's.
    pub servers: Vec<String>,
    pub shard_column: Option<String>,
    /// If it is not the source's.
    pub capture: Option<Capture>,
    pub versions: Option<Versions>,
    pub created: Option<String>,
    pub modified: Names,
    pub lookback: Option<Period>,
    pub columns: Vec<String>,
    pub exclude: Vec<String>,
    #[serde(rename = "where")]
    pub filter: Option<String>,
    pub key_scan: bool,
    pub verify_every: Option<Period>,
    pub max_delete: Option<f64>,
    pub allow_missing_columns: bool,
    /// Rules by column.
    pub mask: BTreeMap<String, MaskRule>,
    /// How many days' slices stay, counted back from the table's last.
    pub history_days: Option<u32>,
    /// How many days can still be corrected, counted the same way.
    pub correction_days: Option<u32>,
    pub ods: Option<String>,
    pub zipper: Option<String>,
    pub in_place: bool,
    /// If it is not the pipeline's.
    pub(super) engine: Option<Engine>,
    pub export: Option<Export>,
    /// Its keys stand among the others, and are read from the core's list.
    #[serde(skip)]
    pub options: Options,
}

impl TableConfig {
    /// With no time column, polling can only read a table whole.
    pub fn is_daily_snapshot(&self) -> bool {
        self.created.is_none() && self.modified.0.is_empty()
    }

    /// The source's table, or the pattern of its shards.
    pub fn source_name(&self) -> &str {
        self.source.as_ref().unwrap_or(&self.name)
    }

    /// Gives the table its options, with those that follow from its other settings.
    pub(super) fn set_options(&mut self, options: Options) {
        self.options = options;
        if self.versions == Some(Versions::All) {
            self.options
                .changed_at
                .get_or_insert(COMMIT_TIME.to_owned());
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        refuse_address(self.source_name())?;
        let name = &self.name;
        if name.is_empty()
            || name.starts_with('.')
            || name.contains(['/', '\\', '['])
            || name.contains(char::is_control)
        {
            refuse!(
                Options,
                "a table's name becomes a folder's, so it cannot be {name}",
                hints = ["give a plain name, and MySQL's own or a pattern of shards as source"],
                name = quoted(name)
            );
        }
        if self.options.key.is_empty() {
            refuse!(
                Options,
                "table {name} needs its key, as in key = [\"id\"]",
                name
            );
        }
        let has_own_times = self
            .options
            .changed_at
            .as_ref()
            .is_some_and(|it| it != COMMIT_TIME);
        if has_own_times && self.versions == Some(Versions::All) {
            refuse!(
                Options,
                "table {name}: versions = \"all\" takes its times from the binlog, and changed_at \
                 from a column",
                hints = ["keep one"],
                name
            );
        }
        self.options
            .check()
            .map_err(|error| error.at(format_args!("table {name}")))?;
        if self
            .max_delete
            .is_some_and(|share| !(0.0..=1.0).contains(&share))
        {
            refuse!(
                Options,
                "table {name}: max_delete is a share between 0 and 1, such as 0.05",
                name
            );
        }
        // The last day must stay open to its verification.
        if [self.history_days, self.correction_days]
            .into_iter()
            .flatten()
            .any(|days| days < 2)
        {
            refuse!(
                Options,
                "table {name}: history_days and correction_days are at least 2",
                name
            );
        }
        if self
            .export
            .as_ref()
            .is_some_and(|export| export.path.is_empty())
        {
            refuse!(Options, "table {name}: export needs a path", name);
        }
        Ok(())
    }
}

/// One name, or a list of them.
#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Names(pub Vec<String>);

impl TryFrom<toml::Value> for Names {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, &'static str> {
        match value {
            toml::Value::String(name) => Ok(Self(vec![name])),
            list => list
                .try_into()
                .map(Self)
                .map_err(|_| "write a column's name, or a list of names"),
        }
    }
}

/// An address is easily put where a table belongs, and would be sent and logged as a name, password
/// and all.
pub fn refuse_address(name: &str) -> Result<()> {
    if name.contains("://") {
        refuse!(
            Options,
            "{name} is an address, where a table's name or a pattern of shards belongs",
            hints = ["put addresses in source.url or servers"],
            name = quoted(name)
        );
    }
    Ok(())
}

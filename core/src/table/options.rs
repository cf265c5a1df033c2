//! A table's options as people give them. Every front end passes these on, so all refuse with the
//! same words.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::spec::TableSpec;
use crate::choice::Choice;
use crate::error::quoted;
use crate::terms::Control;
use crate::{Result, choice, error, refuse};

/// Options of a table. The merge that creates it stores them; a later one may repeat them but not
/// contradict them.
///
/// What is left empty takes the table's value, or the default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Options {
    /// The columns of the business key. A new table needs them.
    pub key: Vec<String>,
    /// Among one load's rows for a key, the greatest by these columns wins.
    pub order_by: Vec<String>,
    /// A change in these columns alone makes no version.
    pub ignore: Vec<String>,
    /// `column=value`: such a row deletes its key.
    pub deleted_when: Option<String>,
    /// In the first load, a row starts on the day of the first of these columns that is not NULL.
    pub start_from: Vec<String>,
    /// The column with the time of each row's change. With it, every change within a day is a
    /// version, and the bounds are times.
    pub changed_at: Option<String>,
    /// Types for text input by column, in Hive's names.
    pub types: BTreeMap<String, String>,
    /// The name of the column with a row's first day. The default is `start_time`.
    pub start_column: Option<String>,
    /// The name of the column with a row's end. The default is `end_time`.
    pub end_column: Option<String>,
    /// The end of an open row: a day, `null` or any token. The default is `9999-12-31`.
    pub open_end: Option<String>,
    /// `closed` (the default) or `half-open`.
    pub interval: Option<String>,
    /// `yyyy-MM-dd` (the default), `yyyyMMdd` or `date`.
    pub day_format: Option<String>,
    /// How files store times: `native` (the default), or `string` for Hive 2 and 3.
    pub timestamps: Option<String>,
    /// How other engines read a stored table: as a `folder` of Parquet files, or as a `lake` table
    /// with Delta's and Iceberg's logs.
    pub layout: Option<String>,
}

impl Options {
    /// The options of a table with this key and the defaults.
    pub fn with_key<S: Into<String>>(key: impl IntoIterator<Item = S>) -> Self {
        Self {
            key: key.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// The names of the key: the table's, if it has a spec yet.
    #[doc(hidden)]
    pub fn key_in(&self, spec: Option<&TableSpec>) -> Vec<String> {
        spec.map_or_else(|| self.key.clone(), |spec| spec.names(&spec.key))
    }

    /// Refuses what is wrong whatever the table's columns.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        super::convention::Convention::default().with(self)?;
        chosen(
            Control::Timestamps,
            self.timestamps.as_deref(),
            Timestamps::default(),
        )?;
        chosen(Control::Layout, self.layout.as_deref(), Layout::default())?;
        self.types
            .values()
            .try_for_each(|ty| ty.parse::<crate::column::types::ColumnType>().map(drop))
    }
}

/// Reads `price=decimal(11,2),day=date`, where a comma in brackets belongs to its type.
pub fn parse_types(list: &str) -> Result<BTreeMap<String, String>> {
    let mut depth = 0_i32;
    let items = list.split(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    });
    let mut types = BTreeMap::new();
    for item in items.filter(|item| !item.trim().is_empty()) {
        let Some((column, ty)) = item.rsplit_once('=') else {
            refuse!(
                Options,
                "{types}: {item} should be COLUMN=TYPE, as in price=decimal(11,2)",
                item = quoted(item),
                types = Control::Types
            );
        };
        if types
            .insert(column.trim().to_owned(), ty.trim().to_owned())
            .is_some()
        {
            refuse!(
                Options,
                "{types} names {name} twice",
                hints = ["keep one"],
                name = quoted(column.trim()),
                types = Control::Types
            );
        }
    }
    Ok(types)
}

choice! {
    #[derive(Default)]
    pub enum Interval {
        #[default]
        Closed = "closed",
        HalfOpen = "half-open",
    }
}

choice! {
    #[derive(Default)]
    pub enum DayFormat {
        #[default]
        Dashed = "yyyy-MM-dd",
        Compact = "yyyyMMdd",
        Date = "date",
    }
}

choice! {
    #[derive(Default)]
    pub enum Timestamps {
        #[default]
        Native = "native",
        String = "string",
    }
}

choice! {
    /// Where a table's files lie, and how other engines are shown a commit.
    #[derive(Default)]
    pub enum Layout {
        #[default]
        Folder = "folder",
        Lake = "lake",
    }
}

impl Layout {
    pub fn is_folder(&self) -> bool {
        *self == Self::Folder
    }
}

/// The choice that an option gives, or else `otherwise`.
pub(crate) fn chosen<T: Choice>(option: Control, word: Option<&str>, otherwise: T) -> Result<T> {
    let Some(word) = word else {
        return Ok(otherwise);
    };
    T::of_word(word).ok_or_else(|| {
        error!(
            Options,
            "{option} takes {names}, not {word}",
            option,
            names = T::WORDS.join(" or "),
            word = quoted(word)
        )
    })
}

/// The form in which column names are matched: letter case and outer spaces do not count.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Whether the names include this one, as column names are matched.
pub fn is_among(names: &[String], name: &str) -> bool {
    names.iter().any(|other| folded(other) == folded(name))
}

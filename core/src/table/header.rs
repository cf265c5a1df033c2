//! The columns of one source of rows, such as a file.

use std::collections::HashMap;

use arrow_schema::Schema;

use super::options::folded;
use crate::column::types::ColumnType;
use crate::error::quoted;
use crate::terms::Control;
use crate::{Result, limits, refuse};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    /// What messages call the source.
    pub source: String,
    /// Each name with its type. Text has none of its own: it takes the one given for it, or the
    /// table's.
    pub columns: Vec<(String, Option<ColumnType>)>,
    /// The source cannot tell 30 from 30.0, as JavaScript cannot, so an `int` column may turn out
    /// to be a `double`.
    pub has_one_number_type: bool,
    /// The source leaves NULLs out, as JSON Lines may, so a column of nothing else is not seen.
    pub omits_nulls: bool,
}

impl Header {
    pub fn of_text(source: &str, names: impl IntoIterator<Item = String>) -> Self {
        Self {
            source: source.to_owned(),
            columns: names.into_iter().map(|name| (name, None)).collect(),
            has_one_number_type: false,
            omits_nulls: false,
        }
    }

    pub fn of_arrow(source: &str, schema: &Schema) -> Result<Self> {
        let columns =
            schema
                .fields()
                .iter()
                .map(|field| match ColumnType::of_arrow(field.data_type()) {
                    Some(ty) => Ok((field.name().clone(), Some(ty))),
                    None => refuse!(
                        Columns,
                        "{source}: column {name} has the type {data_type}, which a table cannot \
                         hold",
                        hints = [
                            "flatten it, or make it a string",
                            "leave it out with {exclude}"
                        ],
                        exclude = Control::Exclude,
                        source,
                        name = quoted(field.name()),
                        data_type = field.data_type()
                    ),
                });
        Ok(Self {
            source: source.to_owned(),
            columns: columns.collect::<Result<_>>()?,
            has_one_number_type: false,
            omits_nulls: false,
        })
    }

    /// Refuses names that cannot be told apart or stored.
    pub fn check(&self) -> Result<()> {
        let source = &self.source;
        if self.columns.len() > limits::COLUMNS {
            refuse!(
                Limit,
                "{source} has {count} columns, and a table can have {limit}",
                source,
                count = self.columns.len(),
                limit = limits::COLUMNS
            );
        }
        let mut seen = HashMap::new();
        for (position, (name, _)) in (1..).zip(&self.columns) {
            if name.trim().is_empty() {
                refuse!(
                    Columns,
                    "{source}: column {position} has no name",
                    hints = ["name it or remove it"],
                    source,
                    position
                );
            }
            if name.contains('\0') {
                refuse!(
                    Input,
                    "{source}: the header holds NUL bytes",
                    hints = ["if it is UTF-16 text, pass {encoding} utf-16le"],
                    source,
                    encoding = Control::Encoding
                );
            }
            if name.chars().count() > limits::NAME_CHARS {
                refuse!(
                    Limit,
                    "{source}: the name of column {position} is over {limit} characters long",
                    source,
                    position,
                    limit = limits::NAME_CHARS
                );
            }
            if let Some(first) = seen.insert(folded(name), position) {
                refuse!(
                    Columns,
                    "{source}: columns {first} and {position} are both named {name}",
                    hints = ["rename one"],
                    source,
                    first,
                    position,
                    name = quoted(name)
                );
            }
        }
        Ok(())
    }
}

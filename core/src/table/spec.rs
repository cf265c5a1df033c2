//! A table's columns and the roles that its options gave them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::convention::Convention;
use super::options::{Timestamps, folded};
use super::versions::{closes, starts};
use crate::terms::Control;
use crate::column::builder::ColumnBuilder;
use crate::column::cells::Cells;
use crate::column::types::ColumnType;
use crate::column::value::Value;
use crate::error::quoted;
use crate::key::{Key, Keys};
use crate::sort::Order;
use crate::{Result, refuse};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: ColumnType,
}

impl Column {
    fn field(&self) -> Field {
        Field::new(&self.name, self.ty.arrow(), true)
    }
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Vec<_>>()))
}

/// Columns are only ever added at the end, so roles name them by position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSpec {
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
    pub order_by: Vec<usize>,
    pub ignore: Vec<usize>,
    pub deleted_when: Option<(usize, String)>,
    pub start_from: Vec<usize>,
    pub convention: Convention,
    pub timestamps: Timestamps,
}

impl TableSpec {
    pub fn position(&self, name: &str) -> Option<usize> {
        let name = folded(name);
        self.columns.iter().position(|column| folded(&column.name) == name)
    }

    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.columns[column].name.clone()).collect()
    }

    /// The columns in which a change makes a new version.
    pub fn tracked(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|column| !self.key.contains(column) && !self.ignore.contains(column)).collect()
    }

    /// The columns that a note keeps.
    pub(crate) fn noted(&self) -> Vec<usize> {
        [&self.key[..], &self.ignore].concat()
    }

    /// The spec of a table that has only this one's key columns.
    pub fn key_only(&self) -> Self {
        Self {
            columns: self.key.iter().map(|&column| self.columns[column].clone()).collect(),
            key: (0..self.key.len()).collect(),
            convention: self.convention.clone(),
            ..Self::default()
        }
    }

    /// The same columns, each as wide as it can be made for one of that name.
    #[must_use]
    pub fn widened_for(&self, incoming: &[Column]) -> Self {
        let mut spec = self.clone();
        for Column { name, ty } in incoming {
            if let Some(stored) = self.position(name).map(|position| &mut spec.columns[position].ty) {
                *stored = stored.widened(*ty).unwrap_or(*stored);
            }
        }
        spec
    }

    /// Where versions have their start. Their close follows it.
    pub fn start_position(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn close_position(&self) -> usize {
        self.columns.len() + 1
    }

    fn schema_with(&self, last: impl IntoIterator<Item = Field>) -> SchemaRef {
        let values = self.columns.iter().map(Column::field);
        Arc::new(Schema::new(values.chain(last).collect::<Vec<_>>()))
    }

    fn schema(&self, days: DataType) -> SchemaRef {
        self.schema_with(
            [&self.convention.start_column, &self.convention.end_column]
                .map(|name| Field::new(name, days.clone(), true)),
        )
    }

    /// The rows of a load, ordered by key: the table's columns, then a rank that is twice the row's layer, plus one
    /// if it comes from a list of deletes.
    pub fn load_order(&self) -> Order {
        Order {
            schema: self.schema_with([Field::new("", DataType::Int16, false)]),
            key: self.key.clone(),
            then_by: None,
        }
    }

    /// Versions: the table's columns, then start and close, ordered by key and start.
    pub fn version_order(&self) -> Order {
        Order { schema: self.schema(DataType::Date32), key: self.key.clone(), then_by: Some(self.start_position()) }
    }

    /// The table as users see it.
    pub fn shown_schema(&self) -> SchemaRef {
        self.schema(self.convention.column_type().arrow())
    }

    /// Versions as users see them, with their days in the table's convention.
    pub fn show(&self, versions: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = versions.columns()[..self.columns.len()].to_vec();
        columns.extend([
            self.convention.write_starts(starts(versions)).flatten()?,
            self.convention.write_ends(closes(versions)).flatten()?,
        ]);
        Ok(RecordBatch::try_new(self.shown_schema(), columns)?)
    }

    /// A row's key as text, one value for each key column.
    pub fn key_text(&self, rows: &RecordBatch, row: usize) -> Result<Vec<String>> {
        self.key.iter().map(|&column| Ok(Cells::of(rows.column(column))?.get(row).to_string())).collect()
    }

    /// `order_id="A101"`, for messages.
    pub(crate) fn describe_key(&self, key: &[String]) -> String {
        let pairs = self.names(&self.key).into_iter().zip(key).map(|(name, value)| format!("{name}={}", quoted(value)));
        pairs.collect::<Vec<_>>().join(", ")
    }

    /// The key that has these values, one for each key column.
    pub fn parse_key(&self, values: &[String]) -> Result<Key> {
        if values.len() != self.key.len() {
            let names = self.names(&self.key).join(", ");
            refuse!(Options, "the key is ({names}), so give one {key} for each of those columns, in that order", names, key = Control::Key);
        }
        let columns = self.key.iter().zip(values).map(|(&column, value)| match self.parse_value(column, value)? {
            array if array.null_count() > 0 => {
                refuse!(Options, "{key} needs a value for {name}", name = self.columns[column].name, key = Control::Key)
            }
            array => Ok(array),
        });
        Ok(Keys::of(&columns.collect::<Result<Vec<_>>>()?)?.get(0).to_owned())
    }

    /// One value of a column, from its text.
    pub(crate) fn parse_value(&self, column: usize, text: &str) -> Result<ArrayRef> {
        let Column { name, ty } = &self.columns[column];
        let mut builder = ColumnBuilder::new(*ty, 1);
        builder.push(Value::Text(text)).map_err(|error| error.at(format_args!("column {name}")))?;
        Ok(builder.finish())
    }
}

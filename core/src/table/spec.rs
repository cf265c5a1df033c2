//! A table's columns and the roles that its options gave them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::column_ids::{ColumnId, ColumnIds, END_ID, START_ID};
use super::convention::Convention;
use super::options::{Layout, Timestamps, folded};
use super::versions::{closes, starts};
use crate::column::builder::ColumnBuilder;
use crate::column::cells::{Cells, convert};
use crate::column::mask::{Mask, Secret};
use crate::column::retype::retype;
use crate::column::types::ColumnType;
use crate::column::value::Value;
use crate::error::quoted;
use crate::key::{Key, Keys};
use crate::sort::Order;
use crate::terms::Control;
use crate::{Error, Result, error, refuse};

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
    Arc::new(Schema::new(
        columns.iter().map(Column::field).collect::<Vec<_>>(),
    ))
}

/// One of a table's columns, which is the same one whatever it is called.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableColumn {
    pub id: ColumnId,
    pub name: String,
    #[serde(rename = "type")]
    pub ty: ColumnType,
    /// Input may still use these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_names: Vec<String>,
    /// Input may still come in these, and is converted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_types: Vec<ColumnType>,
    /// The source has dropped it, so loads may lack it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retired: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<Mask>,
}

impl TableColumn {
    pub fn plain(&self) -> Column {
        Column {
            name: self.name.clone(),
            ty: self.ty,
        }
    }

    /// Whether input of this type is converted on its way in, and leaves the column's type alone.
    pub fn converts(&self, ty: ColumnType) -> bool {
        self.mask.is_some()
            || self
                .former_types
                .iter()
                .any(|&former| former.widened(ty) == Some(former))
    }

    /// Input as the column stores it. `locate` adds the place to the refusal of a row.
    pub fn take(
        &self,
        values: &ArrayRef,
        secret: Option<&Secret>,
        locate: &dyn Fn(Option<usize>, Error) -> Error,
    ) -> Result<ArrayRef> {
        // Text has no type of its own, and is read as the column's.
        let own_type =
            ColumnType::of_arrow(values.data_type()).filter(|&ty| ty != ColumnType::String);
        match &self.mask {
            Some(mask) => mask
                .apply_once(values, secret)
                .map_err(|error| locate(None, error)),
            None if own_type.is_some_and(|ty| self.converts(ty)) => retype(values, self.ty, locate),
            None => convert(values, self.ty, locate),
        }
    }

    pub fn every_name(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.former_names)
    }
}

/// A table's columns, their roles, and how it writes its intervals.
///
/// Roles name columns by their position in this list. Whatever outlives the list, as files and
/// loads do, goes by ids.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSpec {
    pub columns: Vec<TableColumn>,
    /// The highest id that any column ever had.
    pub last_column_id: ColumnId,
    /// Input that has a column of one of these folded names is read without it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub dropped_names: BTreeSet<String>,
    pub key: Vec<usize>,
    pub order_by: Vec<usize>,
    pub ignore: Vec<usize>,
    pub deleted_when: Option<(usize, String)>,
    pub start_from: Vec<usize>,
    /// The column that says when in its day a row takes effect. It is one of the ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<usize>,
    pub convention: Convention,
    pub timestamps: Timestamps,
    #[serde(default, skip_serializing_if = "Layout::is_folder")]
    pub layout: Layout,
}

/// Whether two names are one, or are two of one column's.
pub fn is_same_column(spec: Option<&TableSpec>, one: &str, other: &str) -> bool {
    let position = |name| spec?.position(name);
    folded(one) == folded(other) || (position(one).is_some() && position(one) == position(other))
}

impl TableSpec {
    /// The column that has this name, or had it.
    pub fn position(&self, name: &str) -> Option<usize> {
        let name = folded(name);
        self.columns
            .iter()
            .position(|column| column.every_name().any(|known| folded(known) == name))
    }

    /// The same, or a refusal that lists the columns.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let names = Vec::from_iter(
                self.columns
                    .iter()
                    .take(30)
                    .map(|column| quoted(&column.name)),
            );
            error!(
                Columns,
                "the table has no column {name}; its columns are {names}",
                name = quoted(name),
                names = names.join(", ")
            )
        })
    }

    pub fn has_dropped(&self, name: &str) -> bool {
        self.dropped_names.contains(&folded(name))
    }

    /// As [`Self::position`], with the start and the end column after the others.
    pub(crate) fn shown_position(&self, name: &str) -> Option<usize> {
        let bounds = [&self.convention.start_column, &self.convention.end_column];
        let bound = bounds
            .iter()
            .position(|bound| folded(bound) == folded(name));
        bound
            .map(|bound| self.start_position() + bound)
            .or_else(|| self.position(name))
    }

    pub fn find_shown(&self, name: &str) -> Result<usize> {
        self.shown_position(name)
            .map_or_else(|| self.find(name), Ok)
    }

    /// As [`Self::position`] for many names, which are folded.
    pub fn positions_by_name(&self) -> HashMap<String, usize> {
        let mut positions = HashMap::new();
        for (position, column) in self.columns.iter().enumerate() {
            positions.extend(column.every_name().map(|name| (folded(name), position)));
        }
        positions
    }

    /// Where each of these columns is in another spec of the same table, if it is there.
    pub fn positions_in(&self, other: &Self) -> Vec<Option<usize>> {
        let positions: HashMap<ColumnId, usize> = other
            .columns
            .iter()
            .map(|column| column.id)
            .zip(0..)
            .collect();
        self.columns
            .iter()
            .map(|column| positions.get(&column.id).copied())
            .collect()
    }

    pub fn positions_of(&self, ids: &ColumnIds) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&column| ids.contains(self.columns[column].id))
            .collect()
    }

    pub(crate) fn ids(&self, columns: impl IntoIterator<Item = usize>) -> ColumnIds {
        columns
            .into_iter()
            .map(|column| self.columns[column].id)
            .collect()
    }

    /// The id of each column of the table's files.
    pub fn field_ids(&self) -> Vec<ColumnId> {
        self.columns
            .iter()
            .map(|column| column.id)
            .chain([START_ID, END_ID])
            .collect()
    }

    /// Adds a column that has no type yet, and returns its position.
    pub(crate) fn add_column(&mut self, name: &str) -> usize {
        self.last_column_id = self.last_column_id.max(END_ID) + 1;
        self.columns.push(TableColumn {
            id: self.last_column_id,
            name: name.to_owned(),
            ty: ColumnType::Void,
            former_names: Vec::new(),
            former_types: Vec::new(),
            is_retired: false,
            mask: None,
        });
        self.columns.len() - 1
    }

    pub fn plain_columns(&self) -> Vec<Column> {
        self.columns.iter().map(TableColumn::plain).collect()
    }

    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        columns
            .iter()
            .map(|&column| self.columns[column].name.clone())
            .collect()
    }

    /// The columns in which a change makes a new version.
    pub fn tracked(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|column| !self.key.contains(column) && !self.ignore.contains(column))
            .collect()
    }

    /// The columns that a note keeps.
    pub(crate) fn noted(&self) -> Vec<usize> {
        [&self.key[..], &self.ignore].concat()
    }

    /// The spec of a table that has only this one's key columns.
    pub fn key_only(&self) -> Self {
        Self {
            columns: self
                .key
                .iter()
                .map(|&column| self.columns[column].clone())
                .collect(),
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
            if let Some(stored) = self
                .position(name)
                .map(|position| &mut spec.columns[position].ty)
            {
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

    pub(crate) fn schema_with(&self, last: impl IntoIterator<Item = Field>) -> SchemaRef {
        let values = self
            .columns
            .iter()
            .map(|column| Field::new(&column.name, column.ty.arrow(), true));
        Arc::new(Schema::new(values.chain(last).collect::<Vec<_>>()))
    }

    fn schema(&self, bounds: DataType) -> SchemaRef {
        self.schema_with(
            [&self.convention.start_column, &self.convention.end_column]
                .map(|name| Field::new(name, bounds.clone(), true)),
        )
    }

    /// Versions: the table's columns, then start and close, ordered by key and start.
    pub fn version_order(&self) -> Order {
        Order {
            schema: self.schema(ColumnType::Timestamp.arrow()),
            key: self.key.clone(),
            then_by: Some(self.start_position()),
        }
    }

    /// The table as users see it.
    pub fn shown_schema(&self) -> SchemaRef {
        self.schema(self.convention.column_type().arrow())
    }

    /// Versions as users see them, with their bounds in the table's convention.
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
        self.key
            .iter()
            .map(|&column| Ok(Cells::of(rows.column(column))?.get(row).to_string()))
            .collect()
    }

    /// `order_id="A101"`, for messages.
    pub(crate) fn describe_key(&self, key: &[String]) -> String {
        let pairs = self
            .names(&self.key)
            .into_iter()
            .zip(key)
            .map(|(name, value)| format!("{name}={}", quoted(value)));
        pairs.collect::<Vec<_>>().join(", ")
    }

    /// The key that has these values, one for each key column.
    pub fn parse_key(&self, values: &[String]) -> Result<Key> {
        if values.len() != self.key.len() {
            let names = self.names(&self.key).join(", ");
            refuse!(
                Options,
                "the key is ({names}), so give one {key} for each of those columns, in that order",
                names,
                key = Control::Key
            );
        }
        let columns = self.key.iter().zip(values).map(|(&column, value)| {
            match self.parse_value(column, value)? {
                array if array.null_count() > 0 => {
                    refuse!(
                        Options,
                        "{key} needs a value for {name}",
                        name = self.columns[column].name,
                        key = Control::Key
                    )
                }
                array => Ok(array),
            }
        });
        Ok(Keys::of(&columns.collect::<Result<Vec<_>>>()?)?
            .get(0)
            .to_owned())
    }

    /// One value of a column, from its text.
    pub(crate) fn parse_value(&self, column: usize, text: &str) -> Result<ArrayRef> {
        let TableColumn { name, ty, .. } = &self.columns[column];
        let mut builder = ColumnBuilder::new(*ty, 1);
        builder
            .push(Value::Text(text))
            .map_err(|error| error.at(format_args!("column {name}")))?;
        Ok(builder.finish())
    }
}

//! Forgets a person: finds every key that ever had a value, in a table or in any rows that were
//! read for it.

use std::collections::BTreeSet;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow_select::nullif::nullif;
use serde::{Deserialize, Serialize};

use super::Rewrite;
use super::request::refuse_if_needed;
use crate::column::cells::{Cells, convert};
use crate::column::equal::equal_pairs;
use crate::column::mask::{Mask, MaskRule, Secret};
use crate::column::retype::retype;
use crate::column::types::ColumnType;
use crate::error::quoted;
use crate::key::KeyRange;
use crate::sort::{pick_rows, rows_where};
use crate::table::ledger::Ledger;
use crate::table::spec::TableSpec;
use crate::table::storage::{FileKind, Storage, read_keys_in, read_rows};
use crate::{Result, refuse};

/// Keys as the text of each column, which is the same in a table and in the files of its loads.
pub type KeyTexts = BTreeSet<Vec<String>>;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    pub column: String,
    pub value: String,
    /// If there are any, the keys' rows stay and these become NULL.
    #[serde(default)]
    pub columns: Vec<String>,
    /// For finding a plain value in a column of hashes.
    #[serde(skip)]
    pub secret: Option<Secret>,
}

/// What an `erase` did, or in a dry run would do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Erased {
    pub keys: usize,
    /// The versions of those keys.
    pub rows: usize,
    pub warnings: Vec<String>,
}

impl Erasure {
    /// The same erasure with the value as the table stores it, or a refusal.
    pub fn in_table(&self, spec: &TableSpec) -> Result<Self> {
        let position = spec.find(&self.column)?;
        for name in &self.columns {
            refuse_if_needed(spec, spec.find(name)?, "NULL")?;
        }
        let value = match &spec.columns[position].mask {
            Some(Mask {
                rule: MaskRule::Keep { .. },
                ..
            }) => {
                refuse!(
                    Options,
                    "{name} holds stars, which other people's values share",
                    hints = ["name the person by another column"],
                    name = quoted(&self.column)
                )
            }
            Some(mask) => mask.apply_once(&self.text(), self.secret.as_ref())?,
            None => spec.parse_value(position, &self.value)?,
        };
        if self.value.is_empty() || value.null_count() > 0 {
            refuse!(
                Options,
                "there is no value to erase {name} by",
                name = quoted(&self.column)
            );
        }
        Ok(Self {
            value: Cells::of(&value)?.get(0).to_string(),
            ..self.clone()
        })
    }

    fn text(&self) -> ArrayRef {
        std::sync::Arc::new(StringArray::from(vec![self.value.as_str()]))
    }

    /// Which of these have the value. A type that cannot hold it has it nowhere.
    fn matches(&self, values: &ArrayRef) -> Result<Vec<bool>> {
        let ty = ColumnType::of_arrow(values.data_type()).unwrap_or(ColumnType::String);
        let values = convert(values, ty, &|_, error| error)?;
        match convert(&self.text(), ty, &|_, error| error) {
            Ok(wanted) => equal_pairs(&values, &wanted, (0..values.len()).map(|row| (row, 0))),
            Err(_) => Ok(vec![false; values.len()]),
        }
    }

    /// The keys that have the value in one part of a table.
    pub fn keys_in_part(&self, storage: &impl Storage, part: usize) -> Result<KeyTexts> {
        let spec = storage.spec();
        let matches = self.matches(&storage.read(part, spec.find(&self.column)?, None)?)?;
        let rows = read_rows(
            storage,
            part,
            Some(&rows_where(matches.len(), |row| matches[row])),
        )?;
        (0..rows.num_rows())
            .map(|row| spec.key_text(&rows, row))
            .collect()
    }

    /// The rewrite that erases these keys. It passes over columns that only the table's loads have.
    pub fn rewrite(&self, ledger: &Ledger, keys: &KeyTexts) -> Rewrite {
        let spec = &ledger.spec;
        let erased_columns =
            Vec::from_iter(self.columns.iter().filter_map(|name| spec.position(name)));
        let mut erased_keys = Vec::new();
        if erased_columns.is_empty() == self.columns.is_empty() {
            // A key that does not fit the table's types is only in a load that has yet to be
            // merged.
            erased_keys.extend(keys.iter().filter_map(|key| spec.parse_key(key).ok()));
            erased_keys.sort();
        }
        Rewrite {
            erased_keys,
            erased_columns,
            ..Rewrite::to(ledger, spec.clone())
        }
    }

    /// Looks at rows of a load, which may be in any of the names and types that the table has had.
    pub fn look_at(&self, spec: &TableSpec, rows: &RecordBatch) -> Result<LoadedRows> {
        let positions = Vec::from_iter(
            rows.schema_ref()
                .fields()
                .iter()
                .map(|field| spec.position(field.name())),
        );
        let values_of = |column: usize| {
            positions
                .iter()
                .position(|&at| at == Some(column))
                .map(|at| rows.column(at))
        };
        let has_value = match values_of(spec.find(&self.column)?) {
            Some(values) => self.matches(values)?,
            None => vec![false; rows.num_rows()],
        };
        let as_stored = |&column: &usize| {
            let values = values_of(column)?;
            Some(
                retype(values, spec.columns[column].ty, &|_, error| error)
                    .unwrap_or_else(|_| values.clone()),
            )
        };
        let erased = self
            .columns
            .iter()
            .map(|name| spec.find(name))
            .collect::<Result<Vec<_>>>()?;
        Ok(LoadedRows {
            rows: rows.clone(),
            key: spec.key.iter().map(as_stored).collect(),
            has_value,
            erased_columns: (!erased.is_empty()).then(|| {
                positions
                    .iter()
                    .map(|at| at.is_some_and(|at| erased.contains(&at)))
                    .collect()
            }),
        })
    }
}

impl Rewrite {
    /// How many versions the erased keys have in one part.
    pub fn erased_versions(&self, storage: &impl Storage, part: usize) -> Result<usize> {
        let found = &storage.parts()[part];
        let may_have = self
            .erased_keys
            .iter()
            .any(|key| (&found.first..=&found.last).contains(&key));
        if found.statistics.kind == FileKind::Notes || !may_have {
            return Ok(0);
        }
        let (_, keys) = read_keys_in(storage, part, &KeyRange::ALL)?;
        Ok(self
            .are_erased(&keys)
            .into_iter()
            .filter(|is_erased| *is_erased)
            .count())
    }
}

/// Rows of a load, as an erasure sees them.
pub struct LoadedRows {
    rows: RecordBatch,
    /// None if they lack one of the key's columns, as a list of deletes under an older key does.
    key: Option<Vec<ArrayRef>>,
    has_value: Vec<bool>,
    /// For each of their columns whether it becomes NULL, or none if whole rows go.
    erased_columns: Option<Vec<bool>>,
}

impl LoadedRows {
    fn key_texts(&self) -> Result<impl Fn(usize) -> Option<Vec<String>>> {
        let cells = self
            .key
            .iter()
            .flatten()
            .map(|column| Cells::of(column))
            .collect::<Result<Vec<_>>>()?;
        Ok(move |row| {
            let is_whole =
                !cells.is_empty() && cells.iter().all(|column| !column.get(row).is_null());
            is_whole.then(|| {
                cells
                    .iter()
                    .map(|column| column.get(row).to_string())
                    .collect()
            })
        })
    }

    /// How many have the value itself.
    pub fn with_value(&self) -> usize {
        self.has_value
            .iter()
            .filter(|has_value| **has_value)
            .count()
    }

    /// The keys that have the value.
    pub fn keys(&self) -> Result<KeyTexts> {
        let key_of = self.key_texts()?;
        Ok((0..self.has_value.len())
            .filter(|&row| self.has_value[row])
            .filter_map(key_of)
            .collect())
    }

    /// The rows once these keys are erased, and how many that touches. Those with the value itself
    /// stay unless `takes_value`, so that an erasure that is killed finds its keys again.
    pub fn without(&self, keys: &KeyTexts, takes_value: bool) -> Result<(RecordBatch, usize)> {
        let key_of = self.key_texts()?;
        let is_erased = |row: usize| {
            if self.has_value[row] {
                takes_value
            } else {
                key_of(row).is_some_and(|key| keys.contains(&key))
            }
        };
        let are_erased =
            BooleanArray::from(Vec::from_iter((0..self.rows.num_rows()).map(is_erased)));
        let Some(erased_columns) = &self.erased_columns else {
            let kept = rows_where(are_erased.len(), |row| !are_erased.value(row));
            return Ok((pick_rows(&self.rows, &kept)?, are_erased.true_count()));
        };
        let mut columns = self.rows.columns().to_vec();
        let mut touched = vec![false; are_erased.len()];
        for (values, _) in columns
            .iter_mut()
            .zip(erased_columns)
            .filter(|(_, is_erased)| **is_erased)
        {
            for (row, touched) in touched.iter_mut().enumerate() {
                *touched |= are_erased.value(row) && values.is_valid(row);
            }
            *values = nullif(values, &are_erased)?;
        }
        let count = touched.into_iter().filter(|touched| *touched).count();
        Ok((RecordBatch::try_new(self.rows.schema(), columns)?, count))
    }
}

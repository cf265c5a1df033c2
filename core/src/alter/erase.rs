//! Forgets a person: finds every key that ever had a value, in a table or in any rows that were
//! read for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow_select::nullif::nullif;
use serde::{Deserialize, Serialize};

use super::Rewrite;
use super::request::refuse_if_needed;
use crate::column::cells::{Cells, convert};
use crate::column::equal::equal_pairs;
use crate::column::mask::{MaskRule, Secret};
use crate::column::retype::retype;
use crate::column::types::ColumnType;
use crate::error::quoted;
use crate::key::KeyRange;
use crate::sort::{pick_rows, rows_where};
use crate::table::ledger::Ledger;
use crate::table::spec::TableSpec;
use crate::table::storage::{FileKind, Storage, read_keys_in, read_rows};
use crate::terms::Control;
use crate::{Error, Result, refuse};

/// Keys as the text of each column, which is the same in a table and in the files of its loads.
pub type KeyTexts = BTreeSet<Vec<String>>;

/// One person's keys, by the columns of each key that the table has had.
pub type KnownKeys = BTreeMap<Vec<usize>, KeyTexts>;

#[derive(Debug, Clone, Default, Deserialize)]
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
    /// The value's hash, which [`Self::in_table`] adds for such a column.
    #[serde(skip)]
    pub hash: Option<String>,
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
        let name = quoted(&self.column);
        if spec.has_dropped(&self.column) {
            refuse!(
                Columns,
                "{name} was dropped, so only the files that are kept for {undo} have its values",
                hints =
                    ["name the person by another column, since any erasure removes those files"],
                name,
                undo = Control::Undo
            );
        }
        let position = spec.find(&self.column)?;
        for name in self.columns.iter().filter(|name| !spec.has_dropped(name)) {
            refuse_if_needed(spec, spec.find(name)?, "NULL")?;
        }
        let text_of = |value: ArrayRef| Ok::<_, Error>(Cells::of(&value)?.get(0).to_text());
        let (value, hash) = match &spec.columns[position].mask {
            Some(mask) if mask.rule != MaskRule::Hash => refuse!(
                Options,
                "{name} holds stars, which other people's values share",
                hints = ["name the person by another column"],
                name
            ),
            // The value itself counts too: it may be a hash, or be in a load that is not masked
            // yet.
            Some(mask) => {
                let hash = mask.apply(&as_array(&self.value), self.secret.as_ref())?;
                (Some(self.value.clone()), text_of(hash)?)
            }
            None => (text_of(spec.parse_value(position, &self.value)?)?, None),
        };
        let Some(value) = value.filter(|_| !self.value.is_empty()) else {
            refuse!(Options, "there is no value to erase {name} by", name);
        };
        Ok(Self {
            value,
            hash,
            ..self.clone()
        })
    }

    /// Which of these have the value. A type that cannot hold it has it nowhere.
    fn matches(&self, values: &ArrayRef) -> Result<Vec<bool>> {
        let ty = ColumnType::of_arrow(values.data_type()).unwrap_or(ColumnType::String);
        let values = convert(values, ty, &|_, error| error)?;
        let mut matches = vec![false; values.len()];
        for text in self.hash.iter().chain([&self.value]) {
            if let Ok(wanted) = convert(&as_array(text), ty, &|_, error| error) {
                let equal = equal_pairs(&values, &wanted, (0..values.len()).map(|row| (row, 0)))?;
                matches
                    .iter_mut()
                    .zip(equal)
                    .for_each(|(is_match, is_equal)| *is_match |= is_equal);
            }
        }
        Ok(matches)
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
    pub fn look_at<'a>(&self, spec: &'a TableSpec, rows: &RecordBatch) -> Result<LoadedRows<'a>> {
        let fields = rows.schema_ref().fields().iter();
        let mut loaded = LoadedRows {
            spec,
            rows: rows.clone(),
            positions: fields.map(|field| spec.position(field.name())).collect(),
            has_value: vec![false; rows.num_rows()],
            erased_columns: self
                .columns
                .iter()
                .map(|name| spec.find(name))
                .collect::<Result<_>>()?,
        };
        if let Some(values) = loaded.values_of(spec.find(&self.column)?) {
            loaded.has_value = self.matches(values)?;
        }
        Ok(loaded)
    }
}

fn as_array(text: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![text]))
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
pub struct LoadedRows<'a> {
    spec: &'a TableSpec,
    rows: RecordBatch,
    /// Where each of their columns is in the table.
    positions: Vec<Option<usize>>,
    has_value: Vec<bool>,
    /// The table's columns that become NULL, or none if whole rows go.
    erased_columns: Vec<usize>,
}

impl LoadedRows<'_> {
    fn values_of(&self, column: usize) -> Option<&ArrayRef> {
        let at = self.positions.iter().position(|&at| at == Some(column))?;
        Some(self.rows.column(at))
    }

    /// The columns that tell the rows apart. Rows that lack some of the table's key are a list of
    /// older keys.
    pub fn key(&self) -> Vec<usize> {
        if self
            .spec
            .key
            .iter()
            .all(|&column| self.values_of(column).is_some())
        {
            self.spec.key.clone()
        } else {
            self.positions.iter().flatten().copied().collect()
        }
    }

    /// Each row's values in these columns, as the table stores them, if it has them all.
    fn texts(&self, columns: &[usize]) -> Result<Vec<Option<Vec<String>>>> {
        let mut texts = vec![Some(Vec::new()); self.rows.num_rows()];
        for &column in columns {
            let Some(values) = self.values_of(column) else {
                return Ok(vec![None; texts.len()]);
            };
            let stored = retype(values, self.spec.columns[column].ty, &|_, error| error);
            let cells = Cells::of(stored.as_ref().unwrap_or(values))?;
            for (row, text) in texts.iter_mut().enumerate() {
                match (text.as_mut(), cells.get(row).to_text()) {
                    (Some(text), Some(value)) => text.push(value),
                    _ => *text = None,
                }
            }
        }
        Ok(texts)
    }

    /// How many have the value itself.
    pub fn with_value(&self) -> usize {
        self.has_value
            .iter()
            .filter(|has_value| **has_value)
            .count()
    }

    /// Which rows have one of the keys. Those with the value itself go by `takes_value` instead.
    fn are_erased(&self, known: &KnownKeys, takes_value: bool) -> Result<Vec<bool>> {
        let key = self.key();
        let mut are_erased = match known.get(&key) {
            Some(keys) => Vec::from_iter(
                self.texts(&key)?
                    .iter()
                    .map(|text| text.as_ref().is_some_and(|text| keys.contains(text))),
            ),
            None => vec![false; self.rows.num_rows()],
        };
        for row in (0..are_erased.len()).filter(|&row| self.has_value[row]) {
            are_erased[row] = takes_value;
        }
        Ok(are_erased)
    }

    /// What the rows that have the value, or a known key, hold in the columns of `key`.
    pub fn keys(&self, known: &KnownKeys, key: &[usize]) -> Result<KeyTexts> {
        let are_erased = self.are_erased(known, true)?;
        if !are_erased.contains(&true) {
            return Ok(KeyTexts::new());
        }
        let texts = self.texts(key)?.into_iter().zip(are_erased);
        Ok(texts
            .filter_map(|(text, is_erased)| text.filter(|_| is_erased))
            .collect())
    }

    /// The rows once these keys are erased, and how many that touches. Those with the value itself
    /// stay unless `takes_value`, so that an erasure that is killed finds its keys again.
    pub fn without(&self, known: &KnownKeys, takes_value: bool) -> Result<(RecordBatch, usize)> {
        let are_erased = BooleanArray::from(self.are_erased(known, takes_value)?);
        if self.erased_columns.is_empty() {
            let kept = rows_where(are_erased.len(), |row| !are_erased.value(row));
            return Ok((pick_rows(&self.rows, &kept)?, are_erased.true_count()));
        }
        let mut columns = self.rows.columns().to_vec();
        let mut touched = vec![false; are_erased.len()];
        for (values, position) in columns.iter_mut().zip(&self.positions) {
            if position.is_some_and(|column| self.erased_columns.contains(&column)) {
                for (row, touched) in touched.iter_mut().enumerate() {
                    *touched |= are_erased.value(row) && values.is_valid(row);
                }
                *values = nullif(values, &are_erased)?;
            }
        }
        let count = touched.into_iter().filter(|touched| *touched).count();
        Ok((RecordBatch::try_new(self.rows.schema(), columns)?, count))
    }
}

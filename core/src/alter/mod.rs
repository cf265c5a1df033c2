//! Changing a table's history itself: `alter`, `erase` and `expire`.
//!
//! The first two are one [`Rewrite`]. It passes every stored value through a function, reads each
//! key's observations back off its versions and notes, and folds them again. So the table becomes
//! the one that a clean build would give had its loads always been so.

pub mod erase;
pub mod expire;
mod refold;
pub mod request;

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_select::nullif::nullif;
use serde::Serialize;

use self::request::Alteration;
use crate::column::mask::Secret;
use crate::column::retype::retype;
use crate::key::{Key, Keys};
use crate::merge::changes::MergeCounts;
use crate::read::audit::audit;
use crate::sort::{concat, pick_rows, rows_where};
use crate::table::ledger::{Horizon, Ledger};
use crate::table::spec::TableSpec;
use crate::table::versions::Span;
use crate::{Error, Result, refuse};

/// What an `alter` did, or in a dry run would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Altered {
    pub rows_before: usize,
    pub rows_after: usize,
    pub warnings: Vec<String>,
}

/// How much of a table a rewrite changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// No file.
    Ledger,
    /// The names of columns or the places of files, and no row.
    Names,
    Rows,
}

/// A plan to make one table of another.
///
/// Unless its [`Extent`] spares the rows, a caller passes each key range through [`Self::apply`].
/// If [`Self::changes_order`], it sorts the results anew and has them admitted. It stores them with
/// the ledger of [`Self::conclude`].
pub struct Rewrite {
    before: Ledger,
    spec: TableSpec,
    /// Where each column was.
    sources: Vec<usize>,
    secret: Option<Secret>,
    /// Sorted keys whose rows go, or lose the values of `erased_columns` if there are any.
    erased_keys: Vec<Key>,
    erased_columns: Vec<usize>,
}

/// One key range after a rewrite, in the new columns and sorted by the new key.
pub struct Rewritten {
    pub versions: RecordBatch,
    pub notes: RecordBatch,
    /// If the key's values have changed, each key once.
    pub keys: Option<RecordBatch>,
    pub counts: MergeCounts,
}

impl Rewrite {
    pub fn altering(before: &Ledger, alteration: &Alteration) -> Result<Self> {
        let spec = alteration.apply_to(&before.spec)?;
        Ok(Self {
            secret: alteration.secret.clone(),
            ..Self::to(before, spec)
        })
    }

    fn to(before: &Ledger, spec: TableSpec) -> Self {
        let sources = spec
            .positions_in(&before.spec)
            .into_iter()
            .flatten()
            .collect();
        Self {
            before: before.clone(),
            spec,
            sources,
            secret: None,
            erased_keys: Vec::new(),
            erased_columns: Vec::new(),
        }
    }

    pub fn spec(&self) -> &TableSpec {
        &self.spec
    }

    fn sources_of(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.sources[column]).collect()
    }

    fn changes_values(&self, column: usize) -> bool {
        let old = &self.before.spec.columns[self.sources[column]];
        let new = &self.spec.columns[column];
        old.ty != new.ty || old.mask != new.mask
    }

    fn is_rekeyed(&self) -> bool {
        self.sources_of(&self.spec.key) != self.before.spec.key
    }

    pub fn changes_order(&self) -> bool {
        self.is_rekeyed()
            || self
                .spec
                .key
                .iter()
                .any(|&column| self.changes_values(column))
    }

    pub fn extent(&self) -> Extent {
        let old = &self.before.spec;
        let changes_rows = self.is_rekeyed()
            || !self.erased_keys.is_empty()
            || self.sources.len() < old.columns.len()
            || self.sources_of(&self.spec.ignore) != old.ignore
            || (0..self.sources.len()).any(|column| self.changes_values(column));
        if changes_rows {
            Extent::Rows
        } else if self.spec.shown_schema() != old.shown_schema() || self.spec.layout != old.layout {
            Extent::Names
        } else {
            Extent::Ledger
        }
    }

    /// Rewrites the sorted versions and notes of one key range.
    pub fn apply(&self, versions: RecordBatch, notes: RecordBatch) -> Result<Rewritten> {
        let versions = self.without_erased_keys(versions)?;
        let notes = self.without_erased_keys(notes)?;
        let version_count = versions.num_rows();
        let stored = concat(&versions.schema(), &[versions, notes])?;
        let columns = (0..self.sources.len()).map(|column| self.new_values(column, &stored));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if self.is_rekeyed() {
            self.refuse_null_keys(&stored, version_count)?;
        }
        refold::refold(self, &stored, version_count, &columns)
    }

    fn are_erased(&self, keys: &Keys) -> Vec<bool> {
        let is_erased = |row| {
            self.erased_keys
                .binary_search_by(|key| key.as_ref().cmp(&keys.get(row)))
                .is_ok()
        };
        (0..keys.len()).map(is_erased).collect()
    }

    fn keys_of(&self, stored: &RecordBatch) -> Result<Keys> {
        self.before.spec.version_order().keys(stored)
    }

    fn without_erased_keys(&self, rows: RecordBatch) -> Result<RecordBatch> {
        if self.erased_keys.is_empty() || !self.erased_columns.is_empty() {
            return Ok(rows);
        }
        let are_erased = self.are_erased(&self.keys_of(&rows)?);
        pick_rows(&rows, &rows_where(rows.num_rows(), |row| !are_erased[row]))
    }

    fn new_values(&self, column: usize, stored: &RecordBatch) -> Result<ArrayRef> {
        let old = &self.before.spec;
        let new = &self.spec.columns[column];
        let values = stored.column(self.sources[column]);
        let locate = |row: Option<usize>, error: Error| {
            let key = row.and_then(|row| old.key_text(stored, row).ok());
            let place = key
                .map(|key| format!(", key {}", old.describe_key(&key)))
                .unwrap_or_default();
            error.at(format_args!("column {}{place}", new.name))
        };
        match &new.mask {
            _ if self.erased_columns.contains(&column) => Ok(nullif(
                values,
                &BooleanArray::from(self.are_erased(&self.keys_of(stored)?)),
            )?),
            _ if !self.changes_values(column) => Ok(values.clone()),
            Some(mask) => mask.apply(
                &retype(values, mask.plain_type(), &locate)?,
                self.secret.as_ref(),
            ),
            None => retype(values, new.ty, &locate),
        }
    }

    /// A note has a value only in a column that was ignored, and that this rewrite tracks.
    fn refuse_null_keys(&self, stored: &RecordBatch, versions: usize) -> Result<()> {
        let old = &self.before.spec;
        let spans = Span::of(stored);
        for column in self.sources_of(&self.spec.key) {
            let has_value = |row: usize| {
                row < versions || (old.ignore.contains(&column) && !spans[row].is_empty())
            };
            if let Some(row) =
                (0..spans.len()).find(|&row| has_value(row) && stored.column(column).is_null(row))
            {
                refuse!(
                    NullKey,
                    "{name} was NULL on {day} for {key}, so it cannot be in the key",
                    name = old.columns[column].name,
                    day = old.convention.resolution.name(spans[row].start),
                    key = old.describe_key(&old.key_text(stored, row)?)
                );
            }
        }
        Ok(())
    }

    /// Refuses versions, sorted anew, of which two hold for one key on one day.
    pub fn admit_versions(&self, sorted: &RecordBatch) -> Result<()> {
        if let Some((_, rows)) = audit(&self.spec, sorted)?.first()
            && let Some(&row) = rows.last()
        {
            refuse!(
                DuplicateKey,
                "two rows had the key {key} on {day}, so that key does not identify a row",
                key = self.spec.describe_key(&self.spec.key_text(sorted, row)?),
                day = self
                    .spec
                    .convention
                    .resolution
                    .name(Span::of(sorted)[row].start)
            );
        }
        Ok(())
    }

    /// Refuses [`Rewritten::keys`], sorted anew, of which two have become one.
    pub fn admit_keys(&self, sorted: &RecordBatch) -> Result<()> {
        let spec = self.spec.key_only();
        if let Some(rows) = spec
            .version_order()
            .keys(sorted)?
            .groups()
            .find(|rows| rows.len() > 1)
        {
            refuse!(
                DuplicateKey,
                "two keys would become the one key {key}",
                key = spec.describe_key(&spec.key_text(sorted, rows.start)?)
            );
        }
        Ok(())
    }

    /// The table's new ledger, given the counts of all key ranges.
    pub fn conclude(&self, counts: &MergeCounts) -> Ledger {
        let mut ledger = Ledger {
            spec: self.spec.clone(),
            ..self.before.clone()
        };
        counts.move_in(&mut ledger);
        if self.is_rekeyed()
            && let Some(through) = ledger.last_day()
        {
            ledger.fix(Horizon::Rekeyed { through });
        }
        ledger
    }
}

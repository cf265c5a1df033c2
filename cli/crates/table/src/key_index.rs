//! The key with which each page of a file begins, kept in its footer, so that a range of keys costs
//! its own pages.

use std::ops::Range;

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::key::{Key, KeyRange};
use lalian_core::engine::table::TableSpec;
use lalian_io::formats::parquet::ROWS_PER_PAGE;
use serde::{Deserialize, Serialize};

pub const KEY_INDEX_KEY: &str = "lalian.fences";

#[derive(Serialize, Deserialize)]
pub struct KeyIndex {
    every: usize,
    /// The keys of rows `every`, twice `every` and so on, as text.
    keys: Vec<Vec<String>>,
}

impl KeyIndex {
    /// The index of sorted rows, unless one page holds them all.
    pub fn of(spec: &TableSpec, rows: &RecordBatch) -> Result<Option<Self>> {
        let firsts = (ROWS_PER_PAGE..rows.num_rows()).step_by(ROWS_PER_PAGE);
        let keys = firsts
            .map(|row| spec.key_text(rows, row))
            .collect::<Result<Vec<_>>>()?;
        Ok((!keys.is_empty()).then_some(Self {
            every: ROWS_PER_PAGE,
            keys,
        }))
    }

    pub fn parse(&self, spec: &TableSpec) -> Result<Fences> {
        let keys = self.keys.iter().map(|text| spec.parse_key(text));
        Ok(Fences {
            every: self.every,
            keys: keys.collect::<Result<_>>()?,
        })
    }
}

/// The index with its keys parsed.
pub struct Fences {
    every: usize,
    keys: Vec<Key>,
}

impl Fences {
    /// The rows, of a file that has so many, from the last entry below a range to the first above
    /// it.
    pub fn around(&self, range: &KeyRange, rows: usize) -> Range<u32> {
        let below = |key: &Key| self.keys.partition_point(|entry| entry < key);
        let row = |page: usize| page.saturating_mul(self.every).min(rows) as u32;
        row(range.from.as_ref().map_or(0, below))
            ..row(range.before.as_ref().map_or(self.keys.len(), below) + 1)
    }
}

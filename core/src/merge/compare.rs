//! Finds which of a load's rows differ from stored ones, reading as little as it can. Values are
//! compared, not hashes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow_array::RecordBatch;

use crate::Result;
use crate::column::cells::Cells;
use crate::column::equal::{equal_in_all, equal_pairs};
use crate::key::Keys;
use crate::table::storage::{Place, Storage, gather};

/// Rows of the load, each paired with a row of one part. The part's rows rise, and may repeat.
#[derive(Debug, Clone, Default)]
pub struct Pairs {
    pub part: usize,
    pub loaded: Vec<u32>,
    pub stored: Vec<u32>,
}

impl Pairs {
    fn of_part(part: usize) -> Self {
        Self {
            part,
            ..Self::default()
        }
    }

    #[inline]
    fn push(&mut self, loaded: u32, stored: u32) {
        self.loaded.push(loaded);
        self.stored.push(stored);
    }

    /// Pairs distinct sorted keys with the rows that have them, among those of a part from
    /// `first_row` on.
    pub fn joining(loaded: &Keys, part: usize, first_row: u32, stored: &Keys) -> Self {
        let mut pairs = Self::of_part(part);
        loaded.join(stored, |key, row| {
            pairs.push(key as u32, first_row + row as u32)
        });
        pairs
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.loaded.iter().copied().zip(self.stored.iter().copied())
    }

    /// The pairs that pass the test, which is given each one's position.
    pub fn filter(&self, keep: impl Fn(usize) -> bool) -> Self {
        let room = || Vec::with_capacity(self.loaded.len());
        let mut kept = Self {
            part: self.part,
            loaded: room(),
            stored: room(),
        };
        self.iter()
            .enumerate()
            .filter(|(at, _)| keep(*at))
            .for_each(|(_, (loaded, stored))| kept.push(loaded, stored));
        kept
    }

    /// Groups pairs that come in key order by their part.
    pub fn by_part(pairs: impl Iterator<Item = (u32, Place)>) -> Vec<Self> {
        let mut parts = BTreeMap::new();
        for (loaded, Place { part, row }) in pairs {
            parts
                .entry(part)
                .or_insert_with(|| Self::of_part(part as usize))
                .push(loaded, row);
        }
        parts.into_values().collect()
    }

    fn equal_in(
        &self,
        column: usize,
        load: &RecordBatch,
        storage: &impl Storage,
    ) -> Result<Vec<bool>> {
        let read = |rows: &[u32]| storage.read(self.part, column, Some(rows));
        let loaded = load.column(column);
        match self.stored.first().zip(self.stored.last()) {
            // Reading the few rows between costs less than skipping them.
            Some((&first, &last)) if (last - first) as usize / 2 < self.stored.len() => {
                let pairs = self
                    .iter()
                    .map(|(loaded, stored)| (loaded as usize, (stored - first) as usize));
                equal_pairs(loaded, &read(&Vec::from_iter(first..last + 1))?, pairs)
            }
            _ => {
                let mut rows = Vec::with_capacity(self.stored.len());
                let mut pairs = Vec::with_capacity(self.stored.len());
                for (loaded, stored) in self.iter() {
                    rows.extend((rows.last() != Some(&stored)).then_some(stored));
                    pairs.push((loaded as usize, rows.len() - 1));
                }
                equal_pairs(loaded, &read(&rows)?, pairs.into_iter())
            }
        }
    }

    /// Drops the pairs whose loaded value lies outside all that the part holds, as a new
    /// modification time does.
    fn within_bounds(
        &self,
        columns: &[usize],
        load: &RecordBatch,
        storage: &impl Storage,
    ) -> Result<Self> {
        let mut pairs = self.clone();
        for &column in columns {
            let Some(&first) = pairs.loaded.first() else {
                break;
            };
            let Some(bounds) = storage.bounds(self.part, column)? else {
                continue;
            };
            let bounds = Cells::of(&bounds)?;
            let values = Cells::of(load.column(column))?;
            let least = bounds.get(0);
            let greatest = bounds.get(1);
            let is_outside = |row: u32| {
                let value = values.get(row as usize);
                !value.is_null()
                    && (value.compare(greatest).is_gt() || value.compare(least).is_lt())
            };
            if is_outside(first) {
                pairs = pairs.filter(|at| !is_outside(pairs.loaded[at]));
            }
        }
        Ok(pairs)
    }
}

/// For each row of the load, whether it has a pair that is equal to it in all of `columns`.
pub fn find_equal(
    storage: &impl Storage,
    load: &RecordBatch,
    pairs: &[Pairs],
    columns: &[usize],
) -> Result<Vec<bool>> {
    let undecided = storage.each(pairs, |pairs| pairs.within_bounds(columns, load, storage))?;
    let columns = likeliest_first(storage, load, &undecided, columns)?;
    let equal = storage.each(&undecided, |pairs| {
        let mut pairs = pairs.clone();
        for &column in &columns {
            if pairs.loaded.is_empty() {
                break;
            }
            let equal = pairs.equal_in(column, load, storage)?;
            if equal.contains(&false) {
                pairs = pairs.filter(|at| equal[at]);
            }
        }
        Ok(pairs.loaded)
    })?;
    let mut is_equal = vec![false; load.num_rows()];
    equal
        .into_iter()
        .flatten()
        .for_each(|row| is_equal[row as usize] = true);
    Ok(is_equal)
}

/// Orders columns by how often they differ in a few pairs, where enough parts are left for that to
/// pay.
fn likeliest_first(
    storage: &impl Storage,
    load: &RecordBatch,
    pairs: &[Pairs],
    columns: &[usize],
) -> Result<Vec<usize>> {
    const SAMPLE: usize = 64;
    const PARTS_THAT_PAY: usize = 4;
    let fullest = pairs.iter().max_by_key(|pairs| pairs.loaded.len());
    let pays = pairs
        .iter()
        .filter(|pairs| !pairs.loaded.is_empty())
        .count()
        >= PARTS_THAT_PAY;
    let sample = match fullest {
        Some(pairs) if pays => pairs.filter(|at| at < SAMPLE),
        _ => return Ok(columns.to_vec()),
    };
    let mut ranked = storage.each(columns, |&column| {
        let differing = sample
            .equal_in(column, load, storage)?
            .iter()
            .filter(|equal| !**equal)
            .count();
        Ok((
            Reverse(differing),
            load.column(column)
                .data_type()
                .primitive_width()
                .unwrap_or(usize::MAX),
            column,
        ))
    })?;
    ranked.sort_unstable();
    Ok(ranked.into_iter().map(|(.., column)| column).collect())
}

/// For each of `columns`, how many pairs of rows differ in it.
pub fn count_by_column(
    storage: &impl Storage,
    load: &RecordBatch,
    pairs: &[(Place, Place)],
    columns: &[usize],
) -> Result<BTreeMap<usize, u64>> {
    let counts = storage.each(columns, |&column| {
        let are_equal = equal_places(storage, load, pairs, &[column])?;
        let differing = are_equal.iter().filter(|equal| !**equal).count();
        Ok((column, differing as u64))
    })?;
    Ok(counts
        .into_iter()
        .filter(|(_, differing)| *differing > 0)
        .collect())
}

/// For pairs of rows anywhere, whether they are equal in all of `columns`.
pub fn equal_places(
    storage: &impl Storage,
    load: &RecordBatch,
    pairs: &[(Place, Place)],
    columns: &[usize],
) -> Result<Vec<bool>> {
    equal_in_all(pairs.len(), columns, |column, undecided| {
        let places = undecided.iter().flat_map(|&at| [pairs[at].0, pairs[at].1]);
        let values = &gather(storage, load, &Vec::from_iter(places), &[column])?[0];
        let pairs = (0..undecided.len()).map(|at| (2 * at, 2 * at + 1));
        equal_pairs(values, values, pairs)
    })
}

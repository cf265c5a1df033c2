//! How the core reaches stored rows with no IO of its own: it names a part, a column and rows, and
//! the caller reads.
//!
//! A table keeps two kinds of sorted parts. *Versions* are the zipper table. *Notes* are what loads
//! said without effect, which a late day can give one. A note has the shape of a version that
//! starts when its row would have, with NULL in the tracked columns. It is open if the load repeated the
//! key, and closes at once if the load deleted a key that had no row.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_select::interleave::interleave;
use serde::{Deserialize, Serialize};

use super::bounds::{Bounds, extremes};
use super::spec::TableSpec;
use super::versions::{Span, closes, starts};
use crate::Result;
use crate::key::{Key, KeyRange, Keys};
use crate::moment::Moment;
use crate::sort::pick;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Versions,
    Notes,
}

impl FileKind {
    pub const BOTH: [Self; 2] = [Self::Versions, Self::Notes];
}

/// What is known of a part without reading it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatistics {
    #[serde(rename = "shelf")]
    pub kind: FileKind,
    pub rows: usize,
    pub open_rows: usize,
    /// Whole keys as text, which keeps its meaning when a key column widens.
    pub first_key: Vec<String>,
    pub last_key: Vec<String>,
    /// The earliest and the latest start.
    pub starts: (Moment, Moment),
    /// The earliest and the latest close, if any row has one.
    pub closes: Option<(Moment, Moment)>,
}

impl FileStatistics {
    /// The statistics of sorted versions or notes, unless there are none.
    pub fn of(spec: &TableSpec, kind: FileKind, rows: &RecordBatch) -> Result<Option<Self>> {
        let Some(starts) = extremes(starts(rows)) else {
            return Ok(None);
        };
        let first_key = spec.key_text(rows, 0)?;
        let last_key = spec.key_text(rows, rows.num_rows() - 1)?;
        let statistics = Self {
            kind,
            rows: rows.num_rows(),
            open_rows: 0,
            first_key,
            last_key,
            starts,
            closes: None,
        };
        Ok(Some(statistics.with_closes(closes(rows))))
    }

    #[must_use]
    pub fn with_closes(self, closes: &Bounds) -> Self {
        Self {
            open_rows: closes.null_count(),
            closes: extremes(closes),
            ..self
        }
    }

    pub(crate) fn may_start_in(&self, moments: &Range<Moment>) -> bool {
        self.starts.0 < moments.end && self.starts.1 >= moments.start
    }

    pub(crate) fn may_close_in(&self, moments: &Range<Moment>) -> bool {
        self.closes
            .is_some_and(|(first, last)| first < moments.end && last >= moments.start)
    }

    /// Whether a merge of the days from this moment on may read the part.
    pub fn matters_from(&self, moment: Moment) -> bool {
        match self.kind {
            FileKind::Versions => self.reaches(moment),
            FileKind::Notes => self.starts.1 >= moment,
        }
    }

    /// Whether some row is open, or closes at the moment or later.
    pub fn reaches(&self, moment: Moment) -> bool {
        self.open_rows > 0 || self.closes.is_some_and(|(_, last)| last >= moment)
    }
}

/// A part's statistics, with its key bounds ready to compare.
#[derive(Debug, Clone)]
pub struct Part {
    pub statistics: FileStatistics,
    pub first: Key,
    pub last: Key,
}

impl Part {
    pub fn new(spec: &TableSpec, statistics: FileStatistics) -> Result<Self> {
        Ok(Self {
            first: spec.parse_key(&statistics.first_key)?,
            last: spec.parse_key(&statistics.last_key)?,
            statistics,
        })
    }

    pub fn is_all_of(&self, key: &Key) -> bool {
        self.first == *key && self.last == *key
    }

    /// Whether any of the sorted keys lies within the part's bounds.
    pub(crate) fn may_hold(&self, keys: &Keys) -> bool {
        let at = keys.seek(0, self.first.as_ref());
        at < keys.len() && keys.get(at) <= self.last.as_ref()
    }
}

/// Where a row is: a part, by its position in [`Storage::parts`], and a row of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub part: u32,
    pub row: u32,
}

impl Place {
    /// A row of the load that is being merged.
    pub(crate) fn in_load(row: u32) -> Self {
        Self {
            part: u32::MAX,
            row,
        }
    }

    pub(crate) fn is_in_load(self) -> bool {
        self.part == u32::MAX
    }
}

pub trait Storage: Sync {
    /// The spec in which columns are wanted. Parts may have been stored under an older one.
    fn spec(&self) -> &TableSpec;

    fn parts(&self) -> &[Part];

    /// One column of the versions schema: the given rows, which rise, or all of them.
    fn read(&self, part: usize, column: usize, rows: Option<&[u32]>) -> Result<ArrayRef>;

    /// The least and the greatest value of a column, where they are known exactly without reading
    /// it.
    fn bounds(&self, _part: usize, _column: usize) -> Result<Option<ArrayRef>> {
        Ok(None)
    }

    /// Rows that include all those of a range: as few as can be told without reading the keys.
    fn rows_around(&self, part: usize, _range: &KeyRange) -> Result<Range<u32>> {
        Ok(0..self.parts()[part].statistics.rows as u32)
    }

    /// Runs independent tasks. A caller that has threads can use them here.
    fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        items.iter().map(task).collect()
    }
}

/// The positions of the parts that pass the test.
pub fn parts_where(storage: &impl Storage, test: impl Fn(&Part) -> bool) -> Vec<usize> {
    (0..storage.parts().len())
        .filter(|&part| test(&storage.parts()[part]))
        .collect()
}

/// The rows of a part whose keys lie in a range, and those keys.
///
/// A day's file is spread thinly over many ranges, and must not cost each of them all of its keys.
pub fn read_keys_in(
    storage: &impl Storage,
    part: usize,
    range: &KeyRange,
) -> Result<(Range<u32>, Keys)> {
    let Part { first, last, .. } = &storage.parts()[part];
    let near = (!range.holds(first, last))
        .then(|| storage.rows_around(part, range).map(Vec::from_iter))
        .transpose()?;
    let columns = storage
        .spec()
        .key
        .iter()
        .map(|&column| storage.read(part, column, near.as_deref()));
    let keys = Keys::of(&columns.collect::<Result<Vec<_>>>()?)?;
    let skipped = near.and_then(|rows| rows.first().copied()).unwrap_or(0);
    let within = keys.rows_in(range);
    Ok((
        skipped + within.start as u32..skipped + within.end as u32,
        keys.slice(within),
    ))
}

pub fn read_closes(storage: &impl Storage, part: usize, rows: Option<&[u32]>) -> Result<Bounds> {
    let statistics = &storage.parts()[part].statistics;
    match statistics.closes {
        None => Ok(Bounds::new_null(rows.map_or(statistics.rows, <[u32]>::len))),
        Some(_) => Ok(storage
            .read(part, storage.spec().close_position(), rows)?
            .as_primitive()
            .clone()),
    }
}

pub fn read_spans(storage: &impl Storage, part: usize, rows: Option<&[u32]>) -> Result<Vec<Span>> {
    let closes = read_closes(storage, part, rows)?;
    let starts = match storage.parts()[part].statistics.starts {
        (first, last) if first == last => Bounds::from_value(first.0, closes.len()),
        _ => storage
            .read(part, storage.spec().start_position(), rows)?
            .as_primitive()
            .clone(),
    };
    Ok(Span::zip(&starts, &closes))
}

/// Whole rows of a part.
pub fn read_rows(storage: &impl Storage, part: usize, rows: Option<&[u32]>) -> Result<RecordBatch> {
    let schema = storage.spec().version_order().schema;
    let columns = storage.each(&Vec::from_iter(0..schema.fields().len()), |&column| {
        storage.read(part, column, rows)
    })?;
    Ok(RecordBatch::try_new(schema, columns)?)
}

/// The rows of a part whose keys lie in a range.
pub(crate) fn rows_in(storage: &impl Storage, part: usize, range: &KeyRange) -> Result<Range<u32>> {
    let Part {
        first,
        last,
        statistics,
    } = &storage.parts()[part];
    if range.holds(first, last) {
        return Ok(0..statistics.rows as u32);
    }
    Ok(read_keys_in(storage, part, range)?.0)
}

/// The same rows, whole.
pub fn read_rows_in(storage: &impl Storage, part: usize, range: &KeyRange) -> Result<RecordBatch> {
    read_rows(
        storage,
        part,
        Some(&Vec::from_iter(rows_in(storage, part, range)?)),
    )
}

/// The values at any places, in their order: one array for each of `columns`.
pub(crate) fn gather(
    storage: &impl Storage,
    load: &RecordBatch,
    places: &[Place],
    columns: &[usize],
) -> Result<Vec<ArrayRef>> {
    if places.is_empty() {
        return Ok(columns
            .iter()
            .map(|&column| new_empty_array(load.column(column).data_type()))
            .collect());
    }
    let mut order: Vec<u32> = (0..places.len() as u32).collect();
    order.sort_by_key(|&at| places[at as usize]);
    let (mut wanted, mut positions): (Vec<(Place, Vec<u32>)>, _) =
        (Vec::new(), vec![(0, 0); places.len()]);
    for same_part in order.chunk_by(|&a, &b| places[a as usize].part == places[b as usize].part) {
        let mut rows = Vec::new();
        for &at in same_part {
            let row = places[at as usize].row;
            rows.extend((rows.last() != Some(&row)).then_some(row));
            positions[at as usize] = (wanted.len(), rows.len() - 1);
        }
        wanted.push((places[same_part[0] as usize], rows));
    }
    storage.each(columns, |&column| {
        let pieces = wanted.iter().map(|(place, rows)| match place.is_in_load() {
            true => pick(load.column(column), rows),
            false => storage.read(place.part as usize, column, Some(rows)),
        });
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        Ok(interleave(
            &pieces.iter().map(|piece| &**piece).collect::<Vec<_>>(),
            &positions,
        )?)
    })
}

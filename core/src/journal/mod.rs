//! Turns the row images of a source's change log into days.
//!
//! An insert has an after-image, a delete a before-image, and an update both. One image tells what
//! its key held on either side of it:
//!
//! | image | just before | just after |
//! |---|---|---|
//! | before | this row | nothing |
//! | after | nothing | this row |
//!
//! So a day's delta is each key's last image of that day, and the table at the end of a day is each
//! key's first image after it. A row that was read from the table counts as the before-image of a
//! change still to come, which winds a plain read back to any midnight that the images reach.
//!
//! A table that keeps every commit also gets each key's last image of each earlier moment of the
//! day, and every row of its deltas says when it was committed.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch};

use crate::column::cells::convert;
use crate::column::types::ColumnType;
use crate::moment::Moment;
use crate::sort::{Order, concat, detached, pick_rows, rows_where};
use crate::table::bounds::Bounds;
use crate::table::spec::{Column, schema_of};
use crate::{Day, Kind, Result};

const READ_FROM_TABLE: i64 = i64::MAX;

/// Row images, with an entry in each list for each row.
pub struct Images {
    pub rows: RecordBatch,
    pub shards: Vec<i32>,
    /// They rise in the order in which a shard logged its images.
    pub numbers: Vec<i64>,
    pub is_after: Vec<bool>,
    /// When each was committed, where that is wanted and is known already. It may end early.
    pub moments: Vec<Moment>,
}

impl Images {
    /// Rows of the table itself. The log must be read up to a later moment than they were.
    pub fn of_read(rows: RecordBatch, shard: usize) -> Self {
        let count = rows.num_rows();
        Self {
            rows,
            shards: vec![shard as i32; count],
            numbers: vec![READ_FROM_TABLE; count],
            is_after: vec![false; count],
            moments: Vec::new(),
        }
    }
}

/// How one table's images are kept: as entries, which are its columns and then the lists.
pub struct Journal {
    /// By key, shard and number. A key with very many images can thus be cut into ranges.
    pub order: Order,
    by_key: Order,
    width: usize,
    /// If every commit is kept, the column that is to say when, and its type.
    commit_time: Option<(usize, ColumnType)>,
}

impl Journal {
    pub fn new(columns: &[Column], key: &[usize], commit_time: Option<usize>) -> Self {
        let width = columns.len();
        let types = [ColumnType::Int, ColumnType::BigInt, ColumnType::Boolean].into_iter();
        let types = types.chain(commit_time.map(|_| ColumnType::Timestamp));
        let lists = Vec::from_iter(types.map(|ty| Column {
            name: String::new(),
            ty,
        }));
        let by_key = Order {
            schema: schema_of(&[columns, &lists].concat()),
            key: key.to_vec(),
            then_by: None,
        };
        let order = Order {
            key: [key, &[width, width + 1]].concat(),
            ..by_key.clone()
        };
        Self {
            order,
            by_key,
            width,
            commit_time: commit_time.map(|column| (column, columns[column].ty)),
        }
    }

    /// Leaves out the images with NULL in their key, which no table takes.
    pub fn entries(&self, images: Images) -> Result<RecordBatch> {
        let lists: [ArrayRef; 3] = [
            Arc::new(Int32Array::from(images.shards)),
            Arc::new(Int64Array::from(images.numbers)),
            Arc::new(BooleanArray::from(images.is_after)),
        ];
        let mut columns = [images.rows.columns(), &lists].concat();
        if self.commit_time.is_some() {
            let known = images.moments.iter().map(|moment| moment.0);
            let all = known.chain(std::iter::repeat(Moment::ALWAYS.start.0));
            columns.push(Arc::new(Bounds::from_iter_values(
                all.take(images.rows.num_rows()),
            )));
        }
        let entries = RecordBatch::try_new(self.order.schema.clone(), columns)?;
        let key = entries.project(&self.by_key.key)?;
        if key.columns().iter().all(|column| column.null_count() == 0) {
            return Ok(entries);
        }
        let has_key = |row| key.columns().iter().all(|column| column.is_valid(row));
        pick_rows(&entries, &rows_where(entries.num_rows(), has_key))
    }

    /// `loads` are the days to make, in order. `committed` tells when a shard's image was, or none
    /// if it never was. It need give only the midnight before, unless every commit is kept and the
    /// image came without its moment.
    pub fn replay<'a>(
        &'a self,
        loads: &'a [(Day, Kind)],
        committed: &'a dyn Fn(usize, i64) -> Option<Moment>,
    ) -> Replay<'a> {
        Replay {
            journal: self,
            loads,
            committed,
            unfinished: RecordBatch::new_empty(self.order.schema.clone()),
            last_image: RecordBatch::new_empty(self.order.schema.clone()),
        }
    }
}

/// Some keys' part of one load.
pub struct LoadPart {
    pub rows: RecordBatch,
    /// Keys alone, with their commit times if those are kept.
    pub deletes: RecordBatch,
    /// The keys of `deletes` have further images on the day.
    pub is_passing: bool,
}

/// Takes a journal's entries in their order, and gives a part of each load in return.
pub struct Replay<'a> {
    journal: &'a Journal,
    loads: &'a [(Day, Kind)],
    committed: &'a dyn Fn(usize, i64) -> Option<Moment>,
    /// The entries that can matter of the last key so far, of which more may come.
    unfinished: RecordBatch,
    /// The last committed entry so far, if every commit is kept.
    last_image: RecordBatch,
}

/// The lists of some entries.
struct Lists<'a> {
    shards: &'a [i32],
    numbers: &'a [i64],
    is_after: &'a BooleanArray,
    moments: Option<&'a Bounds>,
    committed: &'a dyn Fn(usize, i64) -> Option<Moment>,
}

impl Lists<'_> {
    /// None if the entry was never committed.
    fn moment(&self, row: usize) -> Option<Moment> {
        let earliest = match self.numbers[row] {
            READ_FROM_TABLE => Day::LAST.start(),
            number => (self.committed)(self.shards[row] as usize, number)?,
        };
        Some(
            self.moments
                .map_or(earliest, |all| earliest.max(Moment(all.value(row)))),
        )
    }
}

/// A committed image that is its key's first or last of a day in its shard. It may be both.
struct Edge {
    row: u32,
    day: Day,
    /// For the first: the day of the image before it, or the earliest of all days.
    follows: Option<Day>,
    is_last: bool,
}

impl Replay<'_> {
    /// Gives a part of each load, as often as it takes.
    pub fn push(&mut self, sorted: &RecordBatch) -> Result<Vec<Vec<LoadPart>>> {
        let keys = self.journal.by_key.keys(sorted)?;
        let first_key = keys.groups().next().unwrap_or_default();
        // Only the first key can go on from the last batch, so no other rows are copied.
        let seam = [self.unfinished.clone(), sorted.slice(0, first_key.end)];
        let mut parts = vec![self.take(&concat(sorted.schema_ref(), &seam)?)?];
        if self.journal.commit_time.is_some() {
            parts.push(self.passing_images(sorted)?);
        }
        if first_key.end < sorted.num_rows() {
            parts.push(self.finish()?);
            parts.push(self.take(&sorted.slice(first_key.end, sorted.num_rows() - first_key.end))?);
        }
        Ok(parts)
    }

    fn lists<'a>(&'a self, entries: &'a RecordBatch) -> Lists<'a> {
        let lists = &entries.columns()[self.journal.width..];
        Lists {
            shards: lists[0].as_primitive::<Int32Type>().values(),
            numbers: lists[1].as_primitive::<Int64Type>().values(),
            is_after: lists[2].as_boolean(),
            moments: lists.get(3).map(|moments| moments.as_primitive()),
            committed: self.committed,
        }
    }

    fn delta_of(&self, day: Day) -> Option<usize> {
        let load = self.loads.binary_search_by_key(&day, |load| load.0).ok();
        load.filter(|&load| self.loads[load].1 == Kind::Delta)
    }

    /// The images that a later commit of the same day replaces.
    fn passing_images(&mut self, sorted: &RecordBatch) -> Result<Vec<LoadPart>> {
        let entries = concat(
            sorted.schema_ref(),
            &[self.last_image.clone(), sorted.clone()],
        )?;
        let keys = self.journal.by_key.keys(&entries)?;
        let lists = self.lists(&entries);
        let mut rows = vec![Vec::new(); self.loads.len()];
        let mut deletes = rows.clone();
        let mut last = None;
        for next in 0..keys.len() {
            let Some(later) = lists.moment(next) else {
                continue;
            };
            if let Some((row, moment)) = last.replace((next, later))
                && moment < later
                && moment.day() == later.day()
                && (keys.get(row), lists.shards[row]) == (keys.get(next), lists.shards[next])
                && let Some(load) = self.delta_of(moment.day())
            {
                let list = if lists.is_after.value(row) {
                    &mut rows
                } else {
                    &mut deletes
                };
                list[load].push(row as u32);
            }
        }
        let parts = self.load_parts(&entries, &rows, &deletes, true)?;
        if let Some((row, _)) = last {
            self.last_image = detached(&entries.slice(row, 1))?;
        }
        Ok(parts)
    }

    /// Holds the last key back.
    fn take(&mut self, entries: &RecordBatch) -> Result<Vec<LoadPart>> {
        let mut keys = Vec::from_iter(self.journal.by_key.keys(entries)?.groups());
        let mut edges = Vec::new();
        find_edges(
            &self.lists(entries),
            keys.pop().unwrap_or_default(),
            &mut edges,
        );
        let rows = Vec::from_iter(edges.iter().map(|edge| edge.row));
        self.unfinished = detached(&pick_rows(entries, &rows)?)?;
        self.parts(entries, keys)
    }

    /// The parts of the key that was held back.
    pub fn finish(&self) -> Result<Vec<LoadPart>> {
        let keys = self.journal.by_key.keys(&self.unfinished)?;
        self.parts(&self.unfinished, keys.groups().collect())
    }

    fn parts(&self, entries: &RecordBatch, keys: Vec<Range<usize>>) -> Result<Vec<LoadPart>> {
        let lists = self.lists(entries);
        let snapshots = rows_where(self.loads.len(), |load| {
            self.loads[load].1 == Kind::Snapshot
        });
        let mut rows = vec![Vec::new(); self.loads.len()];
        let mut deletes = rows.clone();
        let mut edges = Vec::new();
        for key in keys {
            let is_of_key = |row: &u32| *row as usize >= key.start;
            find_edges(&lists, key.clone(), &mut edges);
            for edge in &edges {
                let is_after = lists.is_after.value(edge.row as usize);
                if let (Some(follows), false) = (edge.follows, is_after) {
                    for &load in &snapshots {
                        if (follows..edge.day).contains(&self.loads[load as usize].0) {
                            rows[load as usize].push(edge.row);
                        }
                    }
                }
                let Some(load) = self.delta_of(edge.day) else {
                    continue;
                };
                // A key that has moved to another shard is not gone.
                if edge.is_last && is_after {
                    deletes[load].pop_if(|row| is_of_key(row));
                    rows[load].push(edge.row);
                } else if edge.is_last && !rows[load].last().is_some_and(is_of_key) {
                    deletes[load].pop_if(|row| is_of_key(row));
                    deletes[load].push(edge.row);
                }
            }
        }
        self.load_parts(entries, &rows, &deletes, false)
    }

    /// `rows` and `deletes` list some entries for each load.
    fn load_parts(
        &self,
        entries: &RecordBatch,
        rows: &[Vec<u32>],
        deletes: &[Vec<u32>],
        is_passing: bool,
    ) -> Result<Vec<LoadPart>> {
        let Journal {
            width,
            by_key,
            commit_time,
            ..
        } = self.journal;
        let lists = self.lists(entries);
        let pick = |columns: &[usize], rows: &[u32], kind: Kind| {
            let picked = pick_rows(&entries.project(columns)?, rows)?;
            let (Some((time, ty)), Kind::Delta) = (commit_time, kind) else {
                return Ok(picked);
            };
            let moments = rows
                .iter()
                .map(|&row| lists.moment(row as usize).map(|it| it.0));
            let moments: ArrayRef = Arc::new(Bounds::from_iter(moments));
            let (schema, mut values, _) = picked.into_parts();
            for (_, values) in columns
                .iter()
                .zip(&mut values)
                .filter(|(column, _)| *column == time)
            {
                *values = convert(&moments, *ty, &|_, error| error)?;
            }
            Result::<_>::Ok(RecordBatch::try_new(schema, values)?)
        };
        let all = Vec::from_iter(0..*width);
        let mut key = by_key.key.clone();
        key.extend(commit_time.map(|(column, _)| column));
        let part = |(load, &(_, kind)): (usize, &(Day, Kind))| {
            Ok(LoadPart {
                rows: pick(&all, &rows[load], kind)?,
                deletes: pick(&key, &deletes[load], kind)?,
                is_passing,
            })
        };
        self.loads.iter().enumerate().map(part).collect()
    }
}

/// Replaces `edges` with those of one key.
fn find_edges(lists: &Lists, key: Range<usize>, edges: &mut Vec<Edge>) {
    let shards = lists.shards;
    edges.clear();
    for row in key {
        let Some(day) = lists.moment(row).map(Moment::day) else {
            continue;
        };
        let mut follows = Some(Day::FIRST);
        if let Some(before) = edges.last_mut()
            && shards[before.row as usize] == shards[row]
        {
            before.is_last = before.day < day;
            follows = before.is_last.then_some(before.day);
            edges.pop_if(|before| before.follows.is_none() && !before.is_last);
        }
        edges.push(Edge {
            row: row as u32,
            day,
            follows,
            is_last: true,
        });
    }
}

#[cfg(test)]
mod tests;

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

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch};

use crate::column::types::ColumnType;
use crate::sort::{Order, concat, detached, pick_rows, rows_where};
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
        }
    }
}

/// How one table's images are kept: as entries, which are its columns and then the three lists.
pub struct Journal {
    /// By key, shard and number. A key with very many images can thus be cut into ranges.
    pub order: Order,
    by_key: Order,
    width: usize,
}

impl Journal {
    pub fn new(columns: &[Column], key: &[usize]) -> Self {
        let width = columns.len();
        let lists = [ColumnType::Int, ColumnType::BigInt, ColumnType::Boolean].map(|ty| Column {
            name: String::new(),
            ty,
        });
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
        }
    }

    /// Leaves out the images with NULL in their key, which no table takes.
    pub fn entries(&self, images: Images) -> Result<RecordBatch> {
        let lists: [ArrayRef; 3] = [
            Arc::new(Int32Array::from(images.shards)),
            Arc::new(Int64Array::from(images.numbers)),
            Arc::new(BooleanArray::from(images.is_after)),
        ];
        let columns = [images.rows.columns(), &lists].concat();
        let entries = RecordBatch::try_new(self.order.schema.clone(), columns)?;
        let key = entries.project(&self.by_key.key)?;
        if key.columns().iter().all(|column| column.null_count() == 0) {
            return Ok(entries);
        }
        let has_key = |row| key.columns().iter().all(|column| column.is_valid(row));
        pick_rows(&entries, &rows_where(entries.num_rows(), has_key))
    }

    /// `loads` are the days to make, in order. `day_of` gives the day on which a shard's image was
    /// committed, or none if it never was.
    pub fn replay<'a>(
        &'a self,
        loads: &'a [(Day, Kind)],
        day_of: &'a dyn Fn(usize, i64) -> Option<Day>,
    ) -> Replay<'a> {
        Replay {
            journal: self,
            loads,
            day_of,
            unfinished: RecordBatch::new_empty(self.order.schema.clone()),
        }
    }
}

/// Some keys' part of one load.
pub struct LoadPart {
    pub rows: RecordBatch,
    /// Keys alone.
    pub deletes: RecordBatch,
}

/// Takes a journal's entries in their order, and gives a part of each load in return.
pub struct Replay<'a> {
    journal: &'a Journal,
    loads: &'a [(Day, Kind)],
    day_of: &'a dyn Fn(usize, i64) -> Option<Day>,
    /// The entries that can matter of the last key so far, of which more may come.
    unfinished: RecordBatch,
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
        if first_key.end < sorted.num_rows() {
            parts.push(self.finish()?);
            parts.push(self.take(&sorted.slice(first_key.end, sorted.num_rows() - first_key.end))?);
        }
        Ok(parts)
    }

    /// Holds the last key back.
    fn take(&mut self, entries: &RecordBatch) -> Result<Vec<LoadPart>> {
        let mut keys = Vec::from_iter(self.journal.by_key.keys(entries)?.groups());
        let mut edges = Vec::new();
        self.find_edges(entries, keys.pop().unwrap_or_default(), &mut edges);
        let rows = Vec::from_iter(edges.iter().map(|edge| edge.row));
        self.unfinished = detached(&pick_rows(entries, &rows)?)?;
        self.parts(entries, keys)
    }

    /// The parts of the key that was held back.
    pub fn finish(&self) -> Result<Vec<LoadPart>> {
        let keys = self.journal.by_key.keys(&self.unfinished)?;
        self.parts(&self.unfinished, keys.groups().collect())
    }

    /// Replaces `edges` with those of one key.
    fn find_edges(&self, entries: &RecordBatch, key: Range<usize>, edges: &mut Vec<Edge>) {
        let width = self.journal.width;
        let shards = entries.column(width).as_primitive::<Int32Type>().values();
        let numbers = entries.column(width + 1).as_primitive::<Int64Type>();
        edges.clear();
        for row in key {
            let day = match numbers.value(row) {
                READ_FROM_TABLE => Some(Day::LAST),
                number => (self.day_of)(shards[row] as usize, number),
            };
            let Some(day) = day else { continue };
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

    fn parts(&self, entries: &RecordBatch, keys: Vec<Range<usize>>) -> Result<Vec<LoadPart>> {
        let Journal { width, by_key, .. } = self.journal;
        let is_after = entries.column(width + 2).as_boolean();
        let snapshots = rows_where(self.loads.len(), |load| {
            self.loads[load].1 == Kind::Snapshot
        });
        let mut rows = vec![Vec::new(); self.loads.len()];
        let mut deletes = rows.clone();
        let mut edges = Vec::new();
        for key in keys {
            let is_of_key = |row: &u32| *row as usize >= key.start;
            self.find_edges(entries, key.clone(), &mut edges);
            for edge in &edges {
                let is_after = is_after.value(edge.row as usize);
                if let (Some(follows), false) = (edge.follows, is_after) {
                    for &load in &snapshots {
                        if (follows..edge.day).contains(&self.loads[load as usize].0) {
                            rows[load as usize].push(edge.row);
                        }
                    }
                }
                let delta = self.loads.binary_search_by_key(&edge.day, |load| load.0);
                let Some(load) = delta.ok().filter(|&load| self.loads[load].1 == Kind::Delta)
                else {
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
        let columns = entries.project(&Vec::from_iter(0..*width))?;
        let key = entries.project(&by_key.key)?;
        let part = |(rows, deletes): (&Vec<u32>, &Vec<u32>)| {
            Ok(LoadPart {
                rows: pick_rows(&columns, rows)?,
                deletes: pick_rows(&key, deletes)?,
            })
        };
        rows.iter().zip(&deletes).map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::sort::slices;

    type Rows = BTreeMap<i64, i64>;

    fn numbers(batch: &RecordBatch, column: usize) -> Vec<i64> {
        let values = batch.column(column).as_primitive::<Int64Type>();
        values.values().to_vec()
    }

    #[test]
    fn every_day_is_what_the_table_held_whenever_it_was_read() {
        let columns = ["key", "value"].map(|name| Column {
            name: name.to_owned(),
            ty: ColumnType::BigInt,
        });
        let journal = Journal::new(&columns, &[0]);
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            // Each key's value, and the shard that has it.
            let mut table = BTreeMap::from_iter((0..4).map(|key| (key, (0, random.i32(0..2)))));
            let values = |table: &BTreeMap<i64, (i64, i32)>| {
                Rows::from_iter(table.iter().map(|(&key, row)| (key, row.0)))
            };
            let mut ends = vec![values(&table)];
            let mut images = Vec::new();
            let mut days = Vec::new();
            let mut read = Vec::new();
            let read_on = random.i32(4..=5);
            for day in 1..=5 {
                if day == read_on {
                    read.extend(table.iter().map(|(&key, &(value, shard))| {
                        (key, value, shard, READ_FROM_TABLE, false)
                    }));
                }
                for _ in 0..random.usize(0..8) {
                    let key = random.i64(0..6);
                    let new = random.bool().then(|| (random.i64(..), random.i32(0..2)));
                    let is_committed = random.u8(..) > 40;
                    for (row, is_after) in [(table.get(&key).copied(), false), (new, true)] {
                        if let Some((value, shard)) = row {
                            images.push((key, value, shard, days.len() as i64, is_after));
                            days.push(is_committed.then_some(Day(day)));
                        }
                    }
                    match (is_committed, new) {
                        (true, Some(new)) => table.insert(key, new),
                        (true, None) => table.remove(&key),
                        (false, _) => None,
                    };
                }
                ends.push(values(&table));
            }
            images.extend(read);
            let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
            let rows = vec![
                column(images.iter().map(|image| image.0).collect()),
                column(images.iter().map(|image| image.1).collect()),
            ];
            let entries = journal.entries(Images {
                rows: RecordBatch::try_new(schema_of(&columns), rows).unwrap(),
                shards: images.iter().map(|image| image.2).collect(),
                numbers: images.iter().map(|image| image.3).collect(),
                is_after: images.iter().map(|image| image.4).collect(),
            });
            let sorted = journal.order.sort(vec![entries.unwrap()]).unwrap();

            let is_whole = [true, random.bool(), random.bool(), random.bool()];
            let kind = |is_whole| {
                if is_whole {
                    Kind::Snapshot
                } else {
                    Kind::Delta
                }
            };
            let loads = Vec::from_iter((0..).map(Day).zip(is_whole.map(kind)));
            let day_of = |_, number: i64| days[number as usize];
            let mut replay = journal.replay(&loads, &day_of);
            let cut = slices(&sorted, random.usize(1..9));
            let mut parts = Vec::from_iter(cut.flat_map(|range| replay.push(&range).unwrap()));
            parts.push(replay.finish().unwrap());

            let mut held = Rows::new();
            for (day, is_whole) in is_whole.into_iter().enumerate() {
                held.retain(|_, _| !is_whole);
                let mut named = Vec::new();
                for LoadPart { rows, deletes } in parts.iter().map(|parts| &parts[day]) {
                    held.extend(numbers(rows, 0).into_iter().zip(numbers(rows, 1)));
                    held.retain(|key, _| !numbers(deletes, 0).contains(key));
                    named.extend([numbers(rows, 0), numbers(deletes, 0)].concat());
                }
                named.sort_unstable();
                assert!(named.is_sorted_by(|a, b| a < b), "seed {seed}, day {day}");
                assert_eq!(held, ends[day], "seed {seed}, day {day}");
            }
        }
    }
}

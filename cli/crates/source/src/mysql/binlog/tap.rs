//! Collects one table's row images from one server's log.

use std::ops::Range;

use lalian_core::engine::day::Moment;
use lalian_core::engine::journal::Images;
use lalian_core::{Day, Result};

use super::cascade::Ancestor;
use super::layout::FullName;
use super::rows::{Cell, Row, TableMap};
use super::value::ColumnReader;
use crate::mysql::column::SourceColumn;
use crate::mysql::decode::RowDecoder;

/// What the images are for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    /// The days that follow a bookmark, with the columns that the table had there.
    Forward,
    /// Winding a read back as well, with the columns that the table has now.
    Back,
}

#[derive(Clone)]
pub struct ShardReader {
    /// Its position among all the table's shards.
    pub number: usize,
    pub name: FullName,
    pub columns: Vec<ColumnReader>,
    /// The positions of the key's columns in a logged row.
    pub key: Vec<usize>,
    pub ancestors: Vec<Ancestor>,
}

impl ShardReader {
    pub fn fits(&self, map: &TableMap) -> bool {
        self.columns.iter().all(|ColumnReader { column, .. }| {
            let field = map.fields.get(column.position);
            field.is_some_and(|&field| column.encoding.fits(field))
        })
    }
}

pub struct Tap<'a> {
    pub shards: Vec<&'a ShardReader>,
    pub direction: Direction,
    pub last_day: Day,
    /// Whether its images are to say when they were committed.
    pub keeps_moments: bool,
    pub columns: &'a [SourceColumn],
    sink: Box<dyn Fn(Images) -> Result<()> + 'a>,
    decoder: RowDecoder,
    shard_numbers: Vec<i32>,
    numbers: Vec<i64>,
    is_after: Vec<bool>,
    moments: Vec<Moment>,
    buffer: String,
}

impl<'a> Tap<'a> {
    pub fn new(
        shards: Vec<&'a ShardReader>,
        direction: Direction,
        last_day: Day,
        columns: &'a [SourceColumn],
        sink: impl Fn(Images) -> Result<()> + 'a,
    ) -> Self {
        Self {
            shards,
            direction,
            last_day,
            keeps_moments: false,
            columns,
            sink: Box::new(sink),
            decoder: RowDecoder::new(columns, None),
            shard_numbers: Vec::new(),
            numbers: Vec::new(),
            is_after: Vec::new(),
            moments: Vec::new(),
            buffer: String::new(),
        }
    }

    /// Adds the images of some rows, numbered from `next` on. The error is the column that could
    /// not be read. The shard must fit the map.
    pub fn push(
        &mut self,
        shard: usize,
        map: &TableMap,
        rows: &[Row],
        next: &mut i64,
    ) -> Result<(), usize> {
        let shard = self.shards[shard];
        let mut images = Vec::with_capacity(rows.len());
        for row in rows {
            let keeps_key = || {
                !row.after.is_empty() && shard.key.iter().all(|&at| row.before[at] == row.after[at])
            };
            // Going forward, an after-image says all that is needed of its key.
            if !row.before.is_empty() && (self.direction == Direction::Back || !keeps_key()) {
                images.push((row.before, row));
                self.is_after.push(false);
            }
            if !row.after.is_empty() {
                images.push((row.after, row));
                self.is_after.push(true);
            }
        }
        let numbers = *next..*next + images.len() as i64;
        *next = numbers.end;
        self.numbers.extend(numbers);
        self.shard_numbers
            .resize(self.numbers.len(), shard.number as i32);

        let mut bytes = 0;
        let pushed = self.decoder.push_columns(images.len(), |column, out| {
            let reader = &shard.columns[column];
            let position = reader.column.position;
            let field = map.fields[position];
            let read = images.iter().take_while(|(cells, row)| {
                let cell = cells[position];
                self.buffer.clear();
                let read = reader.read(field, cell, row, out, &mut self.buffer);
                let logged = if let Cell::Value(value) = cell {
                    value.len()
                } else {
                    0
                };
                bytes += 8 + logged.max(self.buffer.len());
                read.is_some()
            });
            read.count()
        });
        self.decoder.bytes += bytes;
        pushed
    }

    /// Gives the moment of their commit to those of some images that it still holds.
    pub fn stamp(&mut self, images: &Range<i64>, moment: Moment) {
        let row_of = |number| self.numbers.partition_point(|&held| held < number);
        let rows = row_of(images.start)..row_of(images.end);
        let length = self.moments.len().max(rows.end);
        self.moments.resize(length, Moment::ALWAYS.start);
        self.moments[rows].fill(moment);
    }

    /// About how many it holds.
    pub fn bytes(&self) -> usize {
        self.decoder.bytes + 16 * self.numbers.len()
    }

    pub fn zero_dates(&self) -> u64 {
        self.decoder.zero_dates()
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.numbers.is_empty() {
            return Ok(());
        }
        (self.sink)(Images {
            rows: self.decoder.batch()?,
            shards: std::mem::take(&mut self.shard_numbers),
            numbers: std::mem::take(&mut self.numbers),
            is_after: std::mem::take(&mut self.is_after),
            moments: std::mem::take(&mut self.moments),
        })
    }
}

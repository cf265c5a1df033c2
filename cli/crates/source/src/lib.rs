//! The databases that lalian reads, and the questions that a pipeline asks of their tables.
//!
//! This library serves lalian's own front ends, and any release may change it.

pub mod mysql;

use std::collections::HashMap;
use std::time::Duration;

use arrow_array::RecordBatch;
use lalian_core::engine::table::{Column, folded};
use lalian_core::{Day, Result};
use lalian_io::output::RowSink;

pub use self::mysql::binlog::{Bookmark, Changes, Reading, Subscription, TableLog, read_logs};

/// One table of a source, with all its shards, as it is now.
pub trait SourceTable {
    fn schema(&self) -> &Schema;

    /// Waits until the source has seen the end of the day, or refuses.
    fn wait_until_past(&self, day: Day) -> Result<()>;

    /// Whether a row that existed on `day` was last changed after it and before `until`.
    fn old_rows_changed(&self, day: Day, until: Day) -> Result<bool>;

    /// The table in the source's change log, or why it can only be polled. A log that no table
    /// could use is refused.
    fn log(&self) -> Result<Result<TableLog, String>>;

    /// Streams some rows in these columns. They come in parts, several at once, and `open` is given
    /// each part's number.
    fn read(&self, rows: Rows, columns: &[Column], open: OpenPart) -> Result<Read>;
}

pub type OpenPart<'a, 'b> = &'a (dyn Fn(usize) -> Result<Box<dyn RowSink<Batch> + 'b>> + Sync);

/// What a pipeline wants of a table.
#[derive(Clone, Copy)]
pub struct TableRequest<'a> {
    /// The table's name, or a pattern of shards.
    pub name: &'a str,
    /// The addresses of the servers that have it.
    pub servers: &'a [String],
    /// The name of an added column that says which shard a row is from.
    pub shard_column: Option<&'a str>,
    pub key: &'a [String],
    pub created: Option<&'a str>,
    pub modified: &'a [String],
    /// The columns to read, if not all.
    pub columns: &'a [String],
    pub exclude: &'a [String],
    /// The user's own condition on every read.
    pub filter: Option<&'a str>,
    pub times_as_strings: bool,
}

#[derive(Clone)]
pub struct Schema {
    /// The shard column first, and no excluded one.
    pub columns: Vec<Column>,
    pub comment: String,
    /// By folded name.
    pub column_comments: HashMap<String, String>,
    /// The columns of each unique index, from the primary key on.
    pub unique_indexes: Vec<Vec<String>>,
    pub shards: Vec<String>,
}

impl Schema {
    /// Whether a unique index keeps two rows of a shard from sharing these columns.
    pub fn covers(&self, key: &[String]) -> bool {
        let is_in_key = |name: &String| key.iter().any(|other| folded(other) == folded(name));
        let mut indexes = self.unique_indexes.iter();
        indexes.any(|index| index.iter().all(is_in_key))
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Rows {
    /// All of them. `is_later` is judged against the day.
    All(Day),
    /// Those that had been created when the day ended.
    ExistingOn(Day),
    /// Those that were created or modified on the day, or within `lookback` before it.
    ChangedOn {
        day: Day,
        lookback: Duration,
        /// Also the rows whose times say nothing, and that may have changed on any day.
        with_undated: bool,
    },
}

pub struct Batch {
    pub rows: RecordBatch,
    /// For each row, whether it has changed since the day that was asked for.
    pub is_later: Vec<bool>,
    /// A position in [`Schema::shards`].
    pub shard: usize,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Read {
    pub rows: u64,
    pub bytes: u64,
    /// Days that no calendar has, which became NULL.
    pub zero_dates: u64,
}

//! What the writer tells its tasks, and what they tell each other and the writer.

use arrow_array::RecordBatch;
use bytes::Bytes;
use lalian_core::engine::key::{Key, KeyRange};
use lalian_core::engine::merge::{Edits, InputStatistics, MergeCounts, Plan};
use lalian_core::engine::table::{FileKind, TableSpec};
use lalian_core::{Error, Result, error};
use lalian_io::formats::Recipe;
use lalian_io::spill::{pack, unpack};
use serde::{Deserialize, Serialize};

use crate::cluster::ShuffleMessage;
use crate::commit::Commit;
use crate::transaction::Changed;

/// What every task of a stage is told.
#[derive(Serialize, Deserialize)]
pub struct StageJob {
    pub site: Site,
    pub step: Step,
}

/// The table, and the commit for which the tasks stage files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub address: String,
    /// A file of the table's that a task must find, since another machine may have another folder
    /// at that address.
    pub witness: Option<String>,
    pub base: Option<Commit>,
    pub writer: String,
    pub in_place: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// Reads a share of the load, and samples its keys.
    Sample(Plan),
    /// Reads that share again, sorts it, and sends each partition its rows.
    Route {
        plan: Plan,
        partitions: Vec<KeyRange>,
    },
    /// Merges a partition's rows, and sends on what the partition cannot finish alone.
    Detect {
        plan: Plan,
        partitions: Vec<KeyRange>,
        finishers: usize,
    },
    /// Rewrites files that several partitions share, and gathers their spare rows into files.
    Finish(TableSpec),
    /// Gathers a partition of some files' rows into new files.
    Compact(TableSpec),
}

#[derive(Serialize, Deserialize)]
pub enum Payload {
    Read(Vec<Recipe>),
    /// Each key stands for so many bytes of rows.
    Sampled(InputStatistics, Vec<(Key, usize)>),
    Edit(usize, Edits),
    Gather(FileKind, Vec<usize>, KeyRange),
    Done(TaskReport),
    /// The message has rows of the load.
    Load,
    /// The message has new rows for this kind.
    Add(FileKind),
}

#[derive(Default, Serialize, Deserialize)]
pub struct TaskReport {
    /// How many of the load's rows arrived.
    pub rows: u64,
    pub counts: MergeCounts,
    pub changed: Changed,
}

impl TaskReport {
    pub fn absorb(&mut self, other: Self) {
        self.rows += other.rows;
        self.counts.absorb(other.counts);
        self.changed.extend(other.changed);
    }
}

pub fn garbled(why: impl std::fmt::Display) -> Error {
    error!(
        Internal,
        "a message between lalian's tasks is garbled: {why}", why
    )
}

impl Payload {
    /// A line of JSON, and then any rows as Arrow IPC.
    pub fn message(&self, to: usize, rows: Option<&RecordBatch>) -> Result<ShuffleMessage> {
        let mut bytes = serde_json::to_vec(self).map_err(garbled)?;
        bytes.push(b'\n');
        bytes.extend(rows.map(pack).transpose()?.unwrap_or_default());
        Ok(ShuffleMessage { to, bytes })
    }

    pub fn open(message: ShuffleMessage) -> Result<(Self, Option<RecordBatch>)> {
        let mut bytes = Bytes::from(message.bytes);
        let line = bytes.split_to(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
        Ok((
            serde_json::from_slice(&line).map_err(garbled)?,
            unpack(bytes)?,
        ))
    }
}

//! What the writer tells its tasks, and what they tell each other and the writer.

use arrow_array::RecordBatch;
use bytes::Bytes;
use lalian_core::engine::key::{Key, KeyRange};
use lalian_core::engine::merge::{Edits, Plan, Survey, Tally};
use lalian_core::engine::table::{Layout, Shelf};
use lalian_core::{Error, Result, error};
use serde::{Deserialize, Serialize};

use crate::cluster::Parcel;
use lalian_io::formats::Recipe;
use lalian_io::spill::{pack, unpack};
use crate::record::Record;
use crate::transaction::Changed;

/// What every task of a stage is told.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub site: Site,
    pub step: Step,
}

/// The table, and the commit for which the tasks stage files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub address: String,
    /// A file of the table's that a task must find, since another machine may have another folder at that address.
    pub witness: Option<String>,
    pub base: Option<Record>,
    pub writer: String,
    pub in_place: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// Reads a share of the load, and samples its keys.
    Survey(Plan),
    /// Reads that share again, sorts it, and sends each span its rows.
    Route { plan: Plan, spans: Vec<KeyRange> },
    /// Merges a span's rows, and sends on what the span cannot finish alone.
    Detect { plan: Plan, survey: Survey, spans: Vec<KeyRange>, finishers: usize },
    /// Rewrites files that several spans share, and gathers their spare rows into files.
    Finish(Layout),
    /// Gathers a span of some files' rows into new files.
    Compact(Layout),
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Read(Vec<Recipe>),
    /// Each key stands for so many bytes of rows.
    Surveyed(Survey, Vec<(Key, usize)>),
    Edit(usize, Edits),
    Gather(Shelf, Vec<usize>, KeyRange),
    Done(Report),
    /// The parcel has rows of the load.
    Load,
    /// The parcel has new rows for this shelf.
    Add(Shelf),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    /// How many of the load's rows arrived.
    pub rows: u64,
    pub tally: Tally,
    pub changed: Changed,
}

impl Report {
    pub fn absorb(&mut self, other: Self) {
        self.rows += other.rows;
        self.tally.absorb(other.tally);
        self.changed.extend(other.changed);
    }
}

pub fn garbled(why: impl std::fmt::Display) -> Error {
    error!(Internal, "a message between lalian's tasks is garbled: {why}")
}

impl Message {
    /// A line of JSON, and then any rows as Arrow IPC.
    pub fn parcel(&self, to: usize, rows: Option<&RecordBatch>) -> Result<Parcel> {
        let mut bytes = serde_json::to_vec(self).map_err(garbled)?;
        bytes.push(b'\n');
        bytes.extend(rows.map(pack).transpose()?.unwrap_or_default());
        Ok(Parcel { to, bytes })
    }

    pub fn open(parcel: Parcel) -> Result<(Self, Option<RecordBatch>)> {
        let mut bytes = Bytes::from(parcel.bytes);
        let line = bytes.split_to(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
        Ok((serde_json::from_slice(&line).map_err(garbled)?, unpack(bytes)?))
    }
}

//! A table's row images on their way from the source to its days, masked and sorted.

use arrow_array::RecordBatch;
use lalian_core::engine::journal::{Images, Journal, LoadPart};
use lalian_core::engine::table::Column;
use lalian_core::{Day, Kind, Result};
use lalian_io::sorter::Sorter;
use lalian_source::{Batch, Changes, Read, Reading, Rows, SourceTable, TableLog, read_logs};

use crate::TableJob;
use crate::commit_time::{COMMIT_TIME, in_columns};
use crate::mask::{MaskedSource, Masking};

pub struct TableJournal {
    /// As the warehouse sees them.
    pub columns: Vec<Column>,
    journal: Journal,
    pub sorter: Sorter,
}

impl TableJournal {
    pub fn new(job: &TableJob, columns: Vec<Column>) -> Result<Self> {
        let key = job.key_columns(&columns)?;
        let positions = key
            .iter()
            .flat_map(|key| columns.iter().position(|column| column == key));
        let commit_time = columns.iter().position(|column| column.name == COMMIT_TIME);
        let journal = Journal::new(&columns, &Vec::from_iter(positions), commit_time);
        Ok(Self {
            sorter: Sorter::new(journal.order.clone(), job.context),
            journal,
            columns,
        })
    }

    /// The caller then shares memory out among the journals.
    pub fn hold(&self, mut images: Images, masking: &Masking) -> Result<()> {
        images.rows = in_columns(&masking.apply(&images.rows)?, &self.columns)?;
        self.sorter.hold(self.journal.entries(images)?);
        Ok(())
    }

    pub fn keeps_moments(&self) -> bool {
        self.columns.iter().any(|column| column.name == COMMIT_TIME)
    }

    /// Adds all the rows that the table has now.
    pub fn read_table(&self, source: &MaskedSource, today: Day) -> Result<Read> {
        let take = |Batch { rows, shard, .. }| {
            self.sorter
                .push(self.journal.entries(Images::of_read(rows, shard))?)
        };
        source.read(Rows::All(today), &self.columns, &|_| Ok(Box::new(&take)))
    }

    /// Hands over a part of each load at a time, in key order.
    pub fn replay(
        self,
        changes: &Changes,
        loads: &[(Day, Kind)],
        mut take: impl FnMut(Vec<LoadPart>) -> Result<()>,
    ) -> Result<()> {
        let committed = |shard, image| changes.committed(shard, image);
        let mut replay = self.journal.replay(loads, &committed);
        self.sorter
            .drain(|entries| replay.push(&entries)?.into_iter().try_for_each(&mut take))?;
        take(replay.finish()?)
    }
}

impl TableJob<'_> {
    /// Hands over the rows that the source had when the day ended. The inner error says why they
    /// cannot be known.
    pub(crate) fn wind_back(
        &self,
        source: &MaskedSource,
        log: &TableLog,
        day: Day,
        columns: Vec<Column>,
        take: impl Fn(RecordBatch) -> Result<()>,
    ) -> Result<Result<(), String>> {
        let bookmark = self
            .ods
            .manifest(day)
            .and_then(|manifest| manifest.bookmark());
        let subscription = log.rewind_to(day, bookmark.as_ref())?;
        let journal = TableJournal::new(self, columns)?;
        journal.read_table(source, self.today)?;
        let reading = Reading {
            subscription: &subscription,
            last_day: day,
            keeps_moments: false,
            sink: &|images| {
                journal.hold(images, &source.masking)?;
                Sorter::share_memory([&journal.sorter].into_iter())
            },
        };
        let mut changes = read_logs(&[reading]).remove(0)?;
        if let Some((_, gap)) = changes.gaps.pop_last() {
            return Ok(Err(gap));
        }
        let take_rows = |mut parts: Vec<LoadPart>| take(parts.remove(0).rows);
        journal
            .replay(&changes, &[(day, Kind::Snapshot)], take_rows)
            .map(Ok)
    }
}

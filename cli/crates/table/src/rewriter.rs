//! Turns the core's changes into staged files: new files for new rows, and new tails for closed
//! ones.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::merge::Edits;
use lalian_core::engine::sort::{detached, slices};
use lalian_core::engine::table::{
    FileKind, FileStatistics, Layout, Storage, read_closes, read_rows, weight,
};
use lalian_io::context::lock;

use crate::commit::{FileEntry, StagedTail};
use crate::encode::encode_tail;
use crate::files::Files;
use crate::folder::Purpose;
use crate::lake::ColumnStatistics;
use crate::transaction::Transaction;

pub struct Rewriter<'a> {
    transaction: &'a Transaction,
    files: &'a Files,
    in_place: bool,
    /// A new or wider column changes every file.
    changes_columns: bool,
    /// Tails to append after the commit. A batch budget of them is staged in one file, which takes
    /// one sync.
    tails: Mutex<Tails>,
}

#[derive(Default)]
struct Tails {
    bytes: Vec<u8>,
    /// Each file's new entry, with where its tail goes in it and where that lies among the bytes.
    files: Vec<(FileEntry, u64, u64)>,
}

impl<'a> Rewriter<'a> {
    pub fn new(transaction: &'a Transaction, files: &'a Files, in_place: bool) -> Self {
        let schema = files.spec().shown_schema();
        let changes_columns = transaction
            .base
            .as_ref()
            .is_some_and(|base| base.ledger.spec.shown_schema() != schema);
        Self {
            transaction,
            files,
            in_place: in_place && files.spec().layout == Layout::Folder,
            changes_columns,
            tails: Mutex::default(),
        }
    }

    /// Stages the parts with their edits, which are all that each will get. A part that needs no
    /// change is left alone.
    pub fn edit(&self, parts: Vec<(usize, Edits)>) -> Result<()> {
        let is_rewritten = |part| self.transaction.has_retired(&self.files.entry(part).name);
        let changed = parts.into_iter().filter(|(part, edits)| {
            !edits.0.is_empty() || (self.changes_columns && !is_rewritten(*part))
        });
        let (whole, tails): (Vec<_>, Vec<_>) =
            changed.partition(|(_, edits)| self.changes_columns || edits.removed() > 0);
        let context = &self.transaction.context;
        context.each_waiting(&tails, |(part, edits)| self.write_tail(*part, edits))?;
        self.files
            .context()
            .each_large(&whole, |(part, edits)| self.write_whole(*part, edits))
            .map(drop)
    }

    fn write_whole(&self, part: usize, edits: &Edits) -> Result<()> {
        let statistics = &self.files.parts()[part].statistics;
        self.transaction.retire(&self.files.entry(part).name);
        if edits.removed() == statistics.rows {
            return Ok(());
        }
        self.write_file(
            statistics.kind,
            &edits.apply(&read_rows(self.files, part, None)?)?,
        )
    }

    /// Stages a part with a new end column and footer, and its other bytes as they are.
    pub fn write_tail(&self, part: usize, edits: &Edits) -> Result<()> {
        let old = self.files.entry(part);
        let file = self.files.file(part)?;
        let closes = edits.apply_to_closes(&read_closes(self.files, part, None)?);
        let appends = self.in_place && file.location().can_append()?;
        let offset = if appends {
            old.bytes
        } else {
            file.body_length()
        };
        let tail = encode_tail(self.files.spec(), &file, &closes, offset)?;
        let statistics = self.files.parts()[part]
            .statistics
            .clone()
            .with_closes(&closes);
        let kind = statistics.kind;
        let entry = FileEntry {
            bytes: offset + tail.bytes.len() as u64,
            checksum: tail.checksum,
            statistics: Some(statistics),
            tail: None,
            ..old.clone()
        };
        if appends {
            return self.keep_tail(entry, offset, &tail.bytes);
        }
        let spec = self.files.spec();
        let (name, staged) = self.transaction.stage(Purpose::Rows(kind, spec.layout))?;
        file.location()
            .copy_with_tail(offset, &tail.bytes, &staged)?;
        self.transaction.retire(&old.name);
        self.transaction.put(FileEntry {
            columns: ColumnStatistics::of(spec, &name, &tail.bytes)?,
            name,
            ..entry
        });
        Ok(())
    }

    fn write_file(&self, kind: FileKind, rows: &RecordBatch) -> Result<()> {
        if let statistics @ Some(_) = FileStatistics::of(self.files.spec(), kind, rows)? {
            self.transaction.put(self.transaction.stage_rows(
                self.files.spec(),
                rows,
                statistics,
            )?);
        }
        Ok(())
    }

    /// A place for new rows of one kind.
    pub fn collector(&'a self, kind: FileKind) -> Collector<'a> {
        Collector {
            rewriter: self,
            kind,
            waiting: Mutex::default(),
        }
    }

    fn keep_tail(&self, entry: FileEntry, offset: u64, tail: &[u8]) -> Result<()> {
        let mut tails = lock(&self.tails);
        let at = tails.bytes.len() as u64;
        tails.files.push((entry, offset, at));
        tails.bytes.extend(tail);
        let is_full = tails.bytes.len() >= self.transaction.context.batch_budget;
        drop(tails);
        if is_full { self.flush_tails() } else { Ok(()) }
    }

    /// Stages the tails that are waiting. It must follow the last edit.
    pub fn flush_tails(&self) -> Result<()> {
        let Tails { bytes, files } = std::mem::take(&mut *lock(&self.tails));
        if files.is_empty() {
            return Ok(());
        }
        let (staged, location) = self.transaction.stage(Purpose::Tails)?;
        for (entry, offset, at) in files {
            self.transaction.put(FileEntry {
                tail: Some(StagedTail {
                    offset,
                    staged: staged.clone(),
                    at,
                }),
                ..entry
            });
        }
        location.write(&bytes)
    }
}

/// Gathers the new rows of many key ranges into files of a good size.
pub struct Collector<'a> {
    rewriter: &'a Rewriter<'a>,
    kind: FileKind,
    waiting: Mutex<(Vec<RecordBatch>, usize)>,
}

impl Collector<'_> {
    fn full(&self) -> usize {
        self.rewriter.transaction.context.batch_budget * 3 / 4
    }

    /// Takes the rows of any range. Enough of them make a file of their own, which overlaps no
    /// other range's.
    pub fn add(&self, sorted: RecordBatch) -> Result<()> {
        if weight(&sorted) >= self.full() {
            self.write(vec![sorted])
        } else {
            self.add_in_order(sorted)
        }
    }

    /// Takes the rows of the range after the last.
    pub fn add_in_order(&self, sorted: RecordBatch) -> Result<()> {
        let bytes = weight(&sorted);
        let full = self.full();
        let sorted = detached(&sorted)?;
        let mut waiting = lock(&self.waiting);
        waiting.0.push(sorted);
        waiting.1 += bytes;
        if waiting.1 < full {
            return Ok(());
        }
        let batches = std::mem::take(&mut *waiting).0;
        drop(waiting);
        self.write(batches)
    }

    fn write(&self, batches: Vec<RecordBatch>) -> Result<()> {
        let rows = self.rewriter.files.spec().version_order().sort(batches)?;
        let files = (weight(&rows) * 2)
            .div_ceil(self.rewriter.transaction.context.batch_budget * 3)
            .max(1);
        slices(&rows, rows.num_rows().div_ceil(files).max(1))
            .try_for_each(|file| self.rewriter.write_file(self.kind, &file))
    }

    /// The rows that are still waiting.
    pub fn take(&self) -> Vec<RecordBatch> {
        std::mem::take(&mut *lock(&self.waiting)).0
    }

    /// Takes the rows of the last range, and writes all that are left.
    pub fn add_last(&self, sorted: RecordBatch) -> Result<()> {
        if weight(&sorted) >= self.full() {
            return self.add(sorted).and_then(|()| self.flush());
        }
        self.write([self.take(), vec![sorted]].concat())
    }

    pub fn flush(&self) -> Result<()> {
        self.write(self.take())
    }
}

//! One commit's files, as the storage that the core reads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::read::{DayFilter, Selection};
use lalian_core::engine::sort::Order;
use lalian_core::engine::table::ColumnId;
use lalian_core::engine::table::{Part, Storage, TableSpec, conform};
use lalian_core::{Error, Result, error};
use lalian_io::context::{Context, lock};
use lalian_io::sorter::{Block, Sorted, SortedRun, Sorter};

use crate::commit::{Commit, FileEntry};
use crate::folder::Folder;
use crate::part_file::{LocatedFile, PartFile};

/// Open files are kept for the next column, but far fewer than a process may have.
const KEPT_OPEN: usize = 64;

pub struct Files {
    pub folder: Folder,
    spec: TableSpec,
    commit: u64,
    /// The ids of the files' columns, and where they have each of the spec's.
    stored_ids: Vec<ColumnId>,
    stored_positions: Vec<Option<usize>>,
    entries: Vec<FileEntry>,
    parts: Vec<Part>,
    open: Mutex<VecDeque<(usize, Arc<PartFile>)>>,
    /// For the log.
    was_opened: Vec<AtomicBool>,
    context: Context,
}

impl Files {
    /// The files of a commit, if there is one, with their columns as `spec` has them.
    pub fn new(
        folder: &Folder,
        commit: Option<&Commit>,
        spec: &TableSpec,
        context: &Context,
    ) -> Result<Arc<Self>> {
        let entries: Vec<_> = commit
            .iter()
            .flat_map(|commit| &commit.files)
            .filter(|entry| entry.statistics.is_some())
            .cloned()
            .collect();
        let parts = entries
            .iter()
            .flat_map(|entry| entry.statistics.clone())
            .map(|statistics| Part::new(spec, statistics))
            .collect::<Result<_>>()?;
        let stored = commit.map_or(spec, |commit| &commit.ledger.spec);
        Ok(Arc::new(Self {
            folder: folder.clone(),
            spec: spec.clone(),
            commit: commit.map_or(0, |commit| commit.number),
            stored_ids: stored.field_ids(),
            stored_positions: spec.positions_in(stored),
            was_opened: entries.iter().map(|_| AtomicBool::new(false)).collect(),
            entries,
            parts,
            open: Mutex::default(),
            context: context.clone(),
        }))
    }

    pub fn entry(&self, part: usize) -> &FileEntry {
        &self.entries[part]
    }

    pub fn file(&self, part: usize) -> Result<Arc<PartFile>> {
        if let Some((_, file)) = lock(&self.open).iter().find(|(other, _)| *other == part) {
            return Ok(file.clone());
        }
        self.was_opened[part].store(true, Ordering::Relaxed);
        let entry = &self.entries[part];
        let Some(found) = LocatedFile::find(&self.folder, entry)? else {
            let missing = error!(
                Damaged,
                "{file} is missing",
                hints = ["restore it from a backup"],
                file = self.folder.live(&entry.name)
            );
            return Err(self.explain(part, missing));
        };
        let file = PartFile::of(found, entry, &self.stored_ids)
            .map_err(|error| self.explain(part, error))?;
        let file = Arc::new(file);
        let mut open = lock(&self.open);
        open.truncate(KEPT_OPEN - 1);
        open.push_front((part, file.clone()));
        Ok(file)
    }

    /// A file that is gone is no damage if later commits have replaced it, and have kept it for as
    /// long as they must.
    fn explain(&self, part: usize, error: Error) -> Error {
        let entry = &self.entries[part];
        let is_gone = LocatedFile::find(&self.folder, entry).is_ok_and(|found| found.is_none());
        let is_replaced = |last: Commit| {
            last.number > self.commit && last.files.iter().all(|it| it.name != entry.name)
        };
        if is_gone && Commit::current(&self.folder).is_ok_and(is_replaced) {
            return error!(
                Conflict,
                "{folder} changed while it was read, and the files of that time are gone",
                hints = ["run the command again"],
                folder = self.folder
            );
        }
        error
    }

    pub fn select(self: &Arc<Self>, selection: Selection) -> Result<Sorted> {
        self.sorted(
            selection.parts(&**self),
            self.spec.version_order(),
            move |files, part| selection.read(files, part),
        )
    }

    /// The versions of some days, in the spec that has the key columns alone.
    pub fn select_keys(self: &Arc<Self>, days: DayFilter) -> Result<Sorted> {
        let selection = Selection::of(days);
        self.sorted(
            selection.parts(&**self),
            self.spec.key_only().version_order(),
            move |files, part| selection.read_keys(files, part),
        )
    }

    /// What `read` takes from each of some parts, in one order.
    ///
    /// The largest parts that do not overlap are read only when their keys' turn comes. The others
    /// are read once, now.
    pub fn sorted(
        self: &Arc<Self>,
        mut parts: Vec<usize>,
        order: Order,
        read: impl Fn(&Self, usize) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Result<Sorted> {
        parts.sort_by_key(|&part| std::cmp::Reverse(self.entries[part].weight));
        let read = Arc::new(read);
        let sorter = Sorter::new(order, &self.context);
        let mut run = SortedRun::default();
        let mut overlapping = Vec::new();
        for part in parts {
            let Part { first, last, .. } = self.parts[part].clone();
            let files = self.clone();
            let read = read.clone();
            let fetch = Box::new(move || read(&files, part));
            if !run.try_add(Block {
                first,
                last,
                moments: None,
                weight: self.entries[part].weight,
                fetch,
            }) {
                overlapping.push(part);
            }
        }
        sorter.push_run(run);
        self.context
            .each_large(&overlapping, |&part| sorter.push(read(self, part)?))?;
        sorter.finish()
    }
}

impl Drop for Files {
    /// Logs which files were read, and which their statistics ruled out.
    fn drop(&mut self) {
        if self.entries.is_empty() {
            return;
        }
        let mut read = 0;
        for (entry, was_opened) in self.entries.iter().zip(&self.was_opened) {
            let was_opened = was_opened.load(Ordering::Relaxed);
            read += usize::from(was_opened);
            log::debug!(
                "{} {}",
                if was_opened { "read" } else { "skipped" },
                self.folder.live(&entry.name)
            );
        }
        let all = self.entries.len();
        log::info!(
            "{}: read {read} of {all} files, skipped {}",
            self.folder,
            all - read
        );
    }
}

impl Storage for Files {
    fn spec(&self) -> &TableSpec {
        &self.spec
    }

    fn parts(&self) -> &[Part] {
        &self.parts
    }

    fn read(&self, part: usize, column: usize, rows: Option<&[u32]>) -> Result<ArrayRef> {
        if rows.is_some_and(<[u32]>::is_empty) {
            return Ok(new_empty_array(
                self.spec.version_order().schema.field(column).data_type(),
            ));
        }
        let file = self.file(part)?;
        let read = |position| {
            file.read(position, rows)
                .map_err(|error| self.explain(part, error))
        };
        let convention = &self.spec.convention;
        let start = file.columns() - 2;
        let locate = |_, error: Error| error.at(file.location());
        match column.checked_sub(self.spec.start_position()) {
            Some(0) => Ok(Arc::new(convention.read_starts(&read(start)?, &locate)?)),
            Some(_) => Ok(Arc::new(
                convention.read_closes(&read(start + 1)?, &locate)?,
            )),
            None => {
                let stored = self.stored_positions[column].map(read).transpose()?;
                let count = rows.map_or(self.parts[part].statistics.rows, <[u32]>::len);
                conform(&self.spec, column, stored.as_ref(), count)
            }
        }
    }

    fn bounds(&self, part: usize, column: usize) -> Result<Option<ArrayRef>> {
        let Some(position) = self.stored_positions[column] else {
            return Ok(None);
        };
        let bounds = self.file(part)?.bounds(position);
        Ok(bounds.and_then(|bounds| conform(&self.spec, column, Some(&bounds), 2).ok()))
    }

    fn rows_around(&self, part: usize, range: &KeyRange) -> Result<Range<u32>> {
        let rows = self.parts[part].statistics.rows;
        self.file(part)?
            .key_index()?
            .map_or(Ok(0..rows as u32), |key_index| {
                key_index.around(&self.spec, range, rows)
            })
    }

    fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.context.each(items, task)
    }
}

//! One commit's files, as the storage that the core reads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};
use lalian_core::engine::column::ColumnType;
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
use crate::key_index::Fences;
use crate::nearby_rows::NearbyRows;
use crate::part_file::{LocatedFile, PartFile};

/// Open files are kept for the next column, but far fewer than a process may have.
const KEPT_OPEN: usize = 64;
/// What an open file's footer takes for each column.
const FOOTER_BYTES: usize = 1 << 10;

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
    fences: Vec<OnceLock<Result<Option<Fences>>>>,
    nearby: NearbyRows,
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
            context: context.for_rows_of(entries.iter().map(|it| it.weight).max().unwrap_or(0)),
            nearby: NearbyRows::new(context.batch_budget),
            fences: entries.iter().map(|_| OnceLock::new()).collect(),
            was_opened: entries.iter().map(|_| AtomicBool::new(false)).collect(),
            entries,
            parts,
            open: Mutex::default(),
        }))
    }

    /// It has as many workers as may each hold a file's rows.
    pub fn context(&self) -> &Context {
        &self.context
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
        let fitting = self.context.memory / 16 / (FOOTER_BYTES * self.stored_ids.len());
        open.truncate(fitting.clamp(4, KEPT_OPEN) - 1);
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

    fn decode(&self, part: usize, column: usize, rows: Option<&[u32]>) -> Result<ArrayRef> {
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

    pub fn select(self: &Arc<Self>, selection: Selection) -> Result<Sorted> {
        self.sorted(
            selection.parts(&**self),
            self.spec.version_order(),
            move |files, part, range| selection.read(files, part, range),
        )
    }

    /// The versions of some days, in the spec that has the key columns alone.
    pub fn select_keys(self: &Arc<Self>, days: DayFilter) -> Result<Sorted> {
        let selection = Selection::of(days);
        self.sorted(
            selection.parts(&**self),
            self.spec.key_only().version_order(),
            move |files, part, range| selection.read_keys(files, part, range),
        )
    }

    /// What `read` takes from each of some parts, in one order. It may leave out rows beyond its range.
    ///
    /// The largest parts that do not overlap are read only when their keys' turn comes. The others
    /// are read once, now.
    pub fn sorted(
        self: &Arc<Self>,
        mut parts: Vec<usize>,
        order: Order,
        read: impl Fn(&Self, usize, &KeyRange) -> Result<RecordBatch> + Send + Sync + 'static,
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
            let fetch = Box::new(move |range: &_| Ok(vec![read(&files, part, range)?]));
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
        self.context.each_large(&overlapping, |&part| {
            sorter.push(read(self, part, &KeyRange::ALL)?)
        })?;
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
        match rows {
            None => self.decode(part, column, None),
            Some([]) => {
                let ty = self
                    .spec
                    .columns
                    .get(column)
                    .map_or(ColumnType::Timestamp, |it| it.ty);
                Ok(new_empty_array(&ty.arrow()))
            }
            Some(rows) => {
                let decode = |rows: &[u32]| self.decode(part, column, Some(rows));
                self.nearby
                    .read((part, column), &self.entries[part], rows, decode)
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
        let parse = || {
            self.file(part)?
                .key_index()?
                .map(|it| it.parse(&self.spec))
                .transpose()
        };
        let fences = self.fences[part]
            .get_or_init(parse)
            .as_ref()
            .map_err(Clone::clone)?;
        Ok(fences
            .as_ref()
            .map_or(0..rows as u32, |it| it.around(range, rows)))
    }

    fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.context.each(items, task)
    }
}

//! One commit: stage the files, create the next numbered record only if it is absent, publish.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use arrow_array::RecordBatch;
use lalian_core::engine::terms::Control;
use lalian_core::engine::table::{TableSpec, Ledger, FileStatistics, FileKind, weight};
use lalian_core::{Code, Error, Result, error, refuse};

use crate::encode::{Encoded, encode};
use crate::folder::{Folder, Purpose, file_name, origin_of, stem};
use crate::publish::{foreign_files, publish};
use crate::commit::{FileEntry, Commit, no_table};
use lalian_io::store::{Location, Lock, if_found, unique_id};
use lalian_io::context::{Context, lock};

/// Older records are emptied. Their names stay, so that no slow writer can take a number a second time.
const WHOLE_COMMITS: u64 = 16;

/// Each run of a task on a cluster numbers its files from a multiple of this.
const NAMES_PER_ATTEMPT: usize = 100_000;

/// Entries of the base by name, with what becomes of each; and new entries under their own names.
pub type Changed = BTreeMap<String, Option<FileEntry>>;

pub struct Transaction {
    pub folder: Folder,
    /// The commit on which this one builds.
    pub base: Option<Commit>,
    pub context: Context,
    pub warnings: Vec<String>,
    writer: String,
    /// Taken at once for a table that exists. A new one's folder is made only when there is something to put in it.
    lock: OnceLock<Result<Lock>>,
    next_name: AtomicUsize,
    /// The files to remove unless they are committed.
    staged: Mutex<HashSet<String>>,
    changed: Mutex<Changed>,
}

impl Transaction {
    /// Waits for other writers, and finishes a commit that one of them left half published.
    pub fn begin(folder: &Folder, context: &Context) -> Result<Self> {
        let held = OnceLock::new();
        if folder.commits().exists()? {
            held.get_or_init(|| take_lock(folder, context)).as_ref().map_err(Clone::clone)?;
        }
        let mut transaction = Self::look(folder, context)?;
        transaction.lock = held;
        transaction.base.iter().try_for_each(|base| publish(folder, base, context))?;
        Ok(transaction)
    }

    /// For a dry run: touches nothing, and must not be committed.
    pub fn look(folder: &Folder, context: &Context) -> Result<Self> {
        let (foreign, base) = loop {
            let base = Commit::latest(folder)?;
            let foreign = foreign_files(folder, base.as_ref())?;
            // Files that appeared since the record was read may be those of a later commit.
            if foreign.is_empty() || Commit::latest(folder)? == base {
                break (foreign, base);
            }
        };
        if let (None, Some(name)) = (&base, foreign.first()) {
            refuse!(Options, "{folder} holds {name} but is no lalian table", hints = ["name a new or empty folder", "copy another tool's zipper table into one with {adopt}"], adopt = Control::Adopt, folder, name);
        }
        let warnings = foreign.iter().map(|name| {
            format!("{} is not the table's, but other engines will read it; move it away", folder.root.join(name))
        });
        let mut transaction = Self::new(folder.clone(), base, unique_id(), context);
        transaction.warnings = warnings.collect();
        Ok(transaction)
    }

    /// For one run of a task that stages files for another process's commit, under that writer's lock.
    pub fn assist(folder: Folder, base: Option<Commit>, writer: String, attempt: usize, context: &Context) -> Self {
        let mut transaction = Self::new(folder, base, writer, context);
        transaction.lock = OnceLock::from(Ok(Box::new(()) as Lock));
        transaction.next_name = AtomicUsize::new((attempt + 1) * NAMES_PER_ATTEMPT);
        transaction
    }

    fn new(folder: Folder, base: Option<Commit>, writer: String, context: &Context) -> Self {
        Self {
            folder,
            base,
            context: context.clone(),
            warnings: Vec::new(),
            writer,
            lock: OnceLock::new(),
            next_name: AtomicUsize::new(0),
            staged: Mutex::default(),
            changed: Mutex::default(),
        }
    }

    pub fn writer(&self) -> &str {
        &self.writer
    }

    pub fn existing(&self) -> Result<&Commit> {
        self.base.as_ref().ok_or_else(|| no_table(&self.folder))
    }

    fn conflict(&self) -> Error {
        error!(Conflict, "another writer changed {folder} first, so this change was not made", hints = ["run the command again"], folder = self.folder)
    }

    /// Where there are no locks, a file that is gone may only have been replaced by a writer that was faster.
    pub fn explain(&self, error: Error) -> Error {
        let is_overtaken =
            || Commit::read(&self.folder, self.number()).is_ok_and(|commit| commit.writer != self.writer);
        if matches!(error.code(), Code::NotFound | Code::Damaged) && is_overtaken() { self.conflict() } else { error }
    }

    fn number(&self) -> u64 {
        self.base.as_ref().map_or(1, |base| base.number + 1)
    }

    /// A new name, and the place at which to stage its file.
    pub fn stage(&self, purpose: Purpose) -> Result<(String, Location)> {
        self.lock.get_or_init(|| take_lock(&self.folder, &self.context)).as_ref().map_err(Clone::clone)?;
        let name = file_name(purpose, self.number(), &self.writer, self.next_name.fetch_add(1, Ordering::Relaxed));
        lock(&self.staged).insert(name.clone());
        let location = self.folder.staged(&name);
        Ok((name, location))
    }

    pub fn put(&self, entry: FileEntry) {
        lock(&self.changed).insert(entry.name.clone(), Some(entry));
    }

    pub fn retire(&self, name: &str) {
        lock(&self.changed).insert(name.to_owned(), None);
    }

    /// What an assistant has staged, which is the writer's from now on.
    pub fn hand_over(&self) -> Changed {
        lock(&self.staged).clear();
        std::mem::take(&mut lock(&self.changed))
    }

    /// Takes on every file that assistants have staged, reported or not.
    pub fn own_staged_files(&self) -> Result<()> {
        let is_ours = |name: &&str| origin_of(name) == Some((self.number(), &self.writer));
        let entries = self.folder.staging().list()?;
        lock(&self.staged)
            .extend(entries.iter().map(|entry| entry.name.as_str()).filter(is_ours).map(|name| stem(name).to_owned()));
        Ok(())
    }

    /// Makes what assistants handed over part of the commit, if every file is among those that the writer now owns.
    pub fn take_over(&self, changed: Changed) -> Result<()> {
        let staged = lock(&self.staged);
        let mut needed =
            changed.values().flatten().map(|entry| entry.tail.as_ref().map_or(&entry.name, |tail| &tail.staged));
        if let Some(name) = needed.find(|name| !staged.contains(*name)) {
            refuse!(NotFound, "a task wrote {staged}, which is not there", hints = ["does every machine see the same folder?"], staged = self.folder.staged(name));
        }
        lock(&self.changed).extend(changed);
        Ok(())
    }

    /// Stages a file of sorted rows, which have these statistics unless there are none.
    pub fn stage_rows(&self, spec: &TableSpec, rows: &RecordBatch, statistics: Option<FileStatistics>) -> Result<FileEntry> {
        let Encoded { bytes, checksum } = encode(spec, rows, &self.context)?;
        let (name, location) = self.stage(Purpose::Rows(statistics.as_ref().map_or(FileKind::Versions, |it| it.kind)))?;
        location.write(&bytes)?;
        Ok(FileEntry { name, bytes: bytes.len() as u64, checksum, weight: weight(rows), statistics, tail: None })
    }

    /// Commits the staged files with this ledger, unless that would change nothing. Returns the table's last record.
    pub fn commit(&mut self, ledger: Ledger) -> Result<&Commit> {
        if lock(&self.changed).is_empty() && self.base.as_ref().is_some_and(|base| base.ledger == ledger) {
            return self.existing();
        }
        self.context.stage("committing", "", None);
        let commit = self.next_commit(ledger)?;
        let (_, draft) = self.stage(Purpose::Commit)?;
        draft.write(&commit.encode()?)?;
        self.folder.staging().sync_folder()?;
        self.context.go_on()?;

        // From here on the staged files may be the table's, whatever this writer hears back.
        let staged = std::mem::take(&mut *lock(&self.staged));
        if let Err(failure) = draft.claim(&self.folder.commit(commit.number)) {
            match if_found(Commit::read(&self.folder, commit.number)) {
                Ok(Some(found)) if found.writer == self.writer => {}
                Ok(Some(_)) => {
                    *lock(&self.staged) = staged;
                    return Err(self.conflict());
                }
                _ => return Err(failure),
            }
        }
        publish(&self.folder, &commit, &self.context).map_err(|why| {
            error!(Io, "the change to {folder} is made, but other engines may miss rows until the next writing command finishes it", folder = self.folder).caused_by(why)
        })?;
        self.base = Some(commit);
        // This only saves space.
        _ = self.empty_old_commit();
        self.existing()
    }

    fn next_commit(&self, ledger: Ledger) -> Result<Commit> {
        let old = self.base.iter().flat_map(|base| &base.files);
        let mut files: BTreeMap<_, _> =
            old.clone().map(|entry| (entry.name.clone(), Some(FileEntry { tail: None, ..entry.clone() }))).collect();
        files.append(&mut lock(&self.changed));
        let (mut files, empty): (Vec<_>, Vec<_>) =
            files.into_values().flatten().partition(|entry| entry.statistics.is_some());
        if !files.iter().flat_map(|entry| &entry.statistics).any(|statistics| statistics.kind == FileKind::Versions) {
            let has_same_columns = self.base.as_ref().is_some_and(|base| base.ledger.spec == ledger.spec);
            let stage_empty =
                || self.stage_rows(&ledger.spec, &RecordBatch::new_empty(ledger.spec.version_order().schema), None);
            files.push(empty.into_iter().find(|_| has_same_columns).map_or_else(stage_empty, Ok)?);
        }
        let kept: HashSet<_> = files.iter().map(|entry| &entry.name).collect();
        let retired = old.map(|entry| entry.name.clone()).filter(|name| !kept.contains(name)).collect();
        Ok(Commit { number: self.number(), writer: self.writer.clone(), ledger, files, retired })
    }

    fn empty_old_commit(&self) -> Result<()> {
        let Some(old) = self.existing()?.number.checked_sub(WHOLE_COMMITS).filter(|&old| old > 0) else {
            return Ok(());
        };
        let (_, empty) = self.stage(Purpose::Commit)?;
        empty.write(&[])?;
        empty.rename(&self.folder.commit(old))?;
        lock(&self.staged).clear();
        Ok(())
    }
}

impl Drop for Transaction {
    /// What cannot be removed now, a later commit removes.
    fn drop(&mut self) {
        lock(&self.staged).iter().for_each(|name| _ = self.folder.staged(name).remove());
    }
}

fn take_lock(folder: &Folder, context: &Context) -> Result<Lock> {
    [folder.staging(), folder.notes(), folder.retirement(), folder.commits()]
        .iter()
        .try_for_each(Location::create_folder)?;
    folder.lock().lock(context, folder)
}

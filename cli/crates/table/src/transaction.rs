//! One commit: stage the files, create the next numbered commit only if it is absent, publish.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use arrow_array::RecordBatch;
use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::engine::merge::{Operation, count_versions};
use lalian_core::engine::table::{FileKind, FileStatistics, Ledger, TableSpec, weight};
use lalian_core::engine::terms::Control;
use lalian_core::{Code, Day, Error, Result, error, refuse};
use lalian_io::context::{Context, lock};
use lalian_io::store::{Location, Lock, if_found, unique_id};
use lalian_io::zone::now;

use crate::commit::{Command, Commit, Features, FileEntry, kept_after, no_table};
use crate::encode::{Encoded, encode};
use crate::folder::{Folder, Purpose, file_name, origin_of, stem};
use crate::lake::{ColumnStatistics, Shown};
use crate::publish::{foreign_files, publish};

/// Older commits are emptied. Their names stay, so that no slow writer can take a number a second
/// time.
const WHOLE_COMMITS: u64 = 16;

/// Each run of a task on a cluster numbers its files from a multiple of this.
const NAMES_PER_ATTEMPT: usize = 100_000;

/// Entries of the base by name, with what becomes of each; and new entries under their own names.
pub type Changed = BTreeMap<String, Option<FileEntry>>;

/// Who changes a table. All the commits that one such party makes in a row are undone together.
#[derive(Clone, Default)]
pub struct Author {
    pub command_id: String,
    pub is_pipeline: bool,
}

impl Author {
    /// Whether a lake table's logs get this commit now. A pipeline's many days wait for its last,
    /// so that their files need not stay for slow readers.
    fn shows(&self, commit: &Commit) -> bool {
        let is_own = commit
            .command
            .as_ref()
            .is_some_and(|command| command.id == self.command_id);
        !(self.is_pipeline && is_own) || commit.is_final()
    }
}

/// The making of a table's next commit.
///
/// [`Self::begin`] takes the lock and reads the base. Any thread then writes files to the places
/// that [`Self::stage`] gives, and says with [`Self::put`] and [`Self::retire`] how the list of
/// files changes. [`Self::commit`] makes that the table, and the base of a further commit. Dropping
/// the transaction removes what was staged and not committed.
pub struct Transaction {
    pub folder: Folder,
    /// The commit on which this one builds.
    pub base: Option<Commit>,
    pub context: Context,
    pub warnings: Vec<String>,
    author: Author,
    /// What a lake table's logs show.
    shown: Option<Shown>,
    writer: String,
    /// Taken at once for a table that exists. A new one's folder is made only when there is
    /// something to put in it.
    lock: OnceLock<Result<Option<Lock>>>,
    next_name: AtomicUsize,
    /// The files to remove unless they are committed.
    staged: Mutex<HashSet<String>>,
    changed: Mutex<Changed>,
}

impl Transaction {
    /// Waits for other writers, and finishes a commit that one of them left half published.
    pub fn begin(folder: &Folder, author: &Author, context: &Context) -> Result<Self> {
        let held = OnceLock::new();
        if folder.commits().exists()? {
            held.get_or_init(|| take_lock(folder, context))
                .as_ref()
                .map_err(Clone::clone)?;
        }
        let mut transaction = Self::look(folder, context)?;
        transaction.lock = held;
        transaction.author = author.clone();
        if let Some(base) = &transaction.base {
            transaction.shown = publish(folder, base, author.shows(base), context)?;
        }
        transaction.forget_the_past()?;
        Ok(transaction)
    }

    /// For a dry run: touches nothing, and must not be committed.
    pub fn look(folder: &Folder, context: &Context) -> Result<Self> {
        let (foreign, base) = loop {
            let base = Commit::latest(folder)?;
            let foreign = foreign_files(folder, base.as_ref())?;
            // Files that appeared since the commit was read may be those of a later commit.
            if foreign.is_empty() || Commit::latest(folder)? == base {
                break (foreign, base);
            }
        };
        if let Some(base) = &base {
            base.features.admit_writer(folder)?;
        }
        if let (None, Some(name)) = (&base, foreign.first()) {
            refuse!(
                Options,
                "{folder} holds {name} but is no lalian table",
                hints = [
                    "name a new or empty folder",
                    "copy another tool's zipper table into one with {adopt}"
                ],
                adopt = Control::Adopt,
                folder,
                name
            );
        }
        let warnings = foreign.iter().map(|name| {
            format!(
                "{} is not the table's, but other engines will read it; move it away",
                folder.root.join(name)
            )
        });
        let mut transaction = Self::new(folder.clone(), base, unique_id(), context);
        transaction.warnings = warnings.collect();
        Ok(transaction)
    }

    /// For one run of a task that stages files for another process's commit, under that writer's
    /// lock.
    pub fn assist(
        folder: Folder,
        base: Option<Commit>,
        writer: String,
        attempt: usize,
        context: &Context,
    ) -> Self {
        let mut transaction = Self::new(folder, base, writer, context);
        transaction.lock = OnceLock::from(Ok(None));
        transaction.next_name = AtomicUsize::new((attempt + 1) * NAMES_PER_ATTEMPT);
        transaction
    }

    fn new(folder: Folder, base: Option<Commit>, writer: String, context: &Context) -> Self {
        Self {
            folder,
            base,
            context: context.clone(),
            warnings: Vec::new(),
            author: Author::default(),
            shown: None,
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

    pub fn binding_ledger(&self) -> Option<&Ledger> {
        self.base.as_ref().and_then(Commit::binding_ledger)
    }

    fn conflict(&self) -> Error {
        error!(
            Conflict,
            "another writer changed {folder} first, so this change was not made",
            hints = ["run the command again"],
            folder = self.folder
        )
    }

    /// Where there are no locks, a file that is gone may only have been replaced by a writer that
    /// was faster.
    pub fn explain(&self, error: Error) -> Error {
        let is_overtaken = || {
            Commit::read(&self.folder, self.number())
                .is_ok_and(|commit| commit.writer != self.writer)
        };
        if matches!(error.code(), Code::NotFound | Code::Damaged) && is_overtaken() {
            self.conflict()
        } else {
            error
        }
    }

    fn number(&self) -> u64 {
        self.base.as_ref().map_or(1, |base| base.number + 1)
    }

    /// A new name, and the place at which to stage its file.
    pub fn stage(&self, purpose: Purpose) -> Result<(String, Location)> {
        if let Purpose::Rows(_, layout) = purpose {
            self.folder.admit(layout)?;
        }
        self.lock
            .get_or_init(|| take_lock(&self.folder, &self.context))
            .as_ref()
            .map_err(Clone::clone)?;
        let name = file_name(
            purpose,
            self.number(),
            &self.writer,
            self.next_name.fetch_add(1, Ordering::Relaxed),
        );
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

    pub fn has_retired(&self, name: &str) -> bool {
        lock(&self.changed).get(name) == Some(&None)
    }

    /// What an assistant has staged, which is the writer's from now on.
    pub fn hand_over(&self) -> Changed {
        lock(&self.staged).clear();
        std::mem::take(&mut lock(&self.changed))
    }

    /// Takes on every file that assistants have staged, reported or not.
    pub fn own_staged_files(&self) -> Result<()> {
        let is_ours = |name: &&str| origin_of(name) == Some((self.number(), &self.writer));
        let mut entries = Vec::new();
        for place in self.folder.staging_places() {
            entries.extend(place.list()?);
        }
        lock(&self.staged).extend(
            entries
                .iter()
                .map(|entry| entry.name.as_str())
                .filter(is_ours)
                .map(|name| stem(name).to_owned()),
        );
        Ok(())
    }

    /// Makes what assistants handed over part of the commit, if every file is among those that the
    /// writer now owns.
    pub fn take_over(&self, changed: Changed) -> Result<()> {
        let staged = lock(&self.staged);
        let mut needed = changed.values().flatten().map(FileEntry::staged_name);
        if let Some(name) = needed.find(|name| !staged.contains(*name)) {
            refuse!(
                NotFound,
                "a task wrote {staged}, which is not there",
                hints = ["does every machine see the same folder?"],
                staged = self.folder.staged(name)
            );
        }
        lock(&self.changed).extend(changed);
        Ok(())
    }

    /// Stages a file of sorted rows, which have these statistics unless there are none.
    pub fn stage_rows(
        &self,
        spec: &TableSpec,
        rows: &RecordBatch,
        statistics: Option<FileStatistics>,
    ) -> Result<FileEntry> {
        let Encoded { bytes, checksum } = encode(spec, rows, &self.context)?;
        let (name, location) = self.stage(Purpose::Rows(
            statistics.as_ref().map_or(FileKind::Versions, |it| it.kind),
            spec.layout,
        ))?;
        location.write(&bytes)?;
        Ok(FileEntry {
            name: name.clone(),
            bytes: bytes.len() as u64,
            checksum,
            weight: weight(rows),
            columns: ColumnStatistics::of(spec, &name, &bytes)?,
            statistics,
            tail: None,
        })
    }

    /// Commits the staged files with this ledger, unless that would change nothing.
    pub fn commit(
        &mut self,
        operation: Operation,
        ledger: Ledger,
        merged_days: &[Day],
    ) -> Result<()> {
        let is_the_same = |base: &Commit| {
            base.ledger == ledger
                && merged_days
                    .iter()
                    .all(|day| !base.dropped_days.contains(day))
        };
        if lock(&self.changed).is_empty() && self.base.as_ref().is_some_and(is_the_same) {
            return Ok(());
        }
        let commit = self.next_commit(operation, ledger, merged_days)?;
        self.make(commit)
    }

    /// Commits the staged files so that nothing of the table before stays: no replaced file, and no
    /// older commit, which names keys.
    pub fn commit_for_good(&mut self, operation: Operation, ledger: Ledger) -> Result<()> {
        let mut commit = self.next_commit(operation, ledger, &[])?;
        commit.kept.clear();
        commit.is_unmade = operation == Operation::Erase && self.existing()?.is_unmade;
        if let Some(command) = &mut commit.command {
            command.is_final = true;
        }
        self.make(commit)?;
        self.forget_the_past()
    }

    /// After a final command, empties every older commit. The one before it goes last, and so shows
    /// that this is done.
    fn forget_the_past(&self) -> Result<()> {
        let Some(last) = self.base.as_ref().filter(|base| base.is_final()) else {
            return Ok(());
        };
        let is_empty = |number| {
            Ok::<_, Error>(
                if_found(self.folder.commit(number).open())?.is_none_or(|file| file.size() == 0),
            )
        };
        if is_empty(last.number - 1)? {
            return Ok(());
        }
        let older = Vec::from_iter(1..last.number - 1);
        self.context.unstoppable().each_waiting(&older, |&number| {
            if is_empty(number)? {
                Ok(())
            } else {
                self.empty_commit(number)
            }
        })?;
        self.empty_commit(last.number - 1)?;
        self.folder.commits().sync_folder()
    }

    fn empty_commit(&self, number: u64) -> Result<()> {
        let (name, empty) = self.stage(Purpose::Commit)?;
        empty.draft(&[])?.replace(&self.folder.commit(number))?;
        lock(&self.staged).remove(&name);
        Ok(())
    }

    /// Makes a commit that [`Self::next_commit`] drafted the table's last, and publishes it.
    pub fn make(&mut self, commit: Commit) -> Result<()> {
        self.context.stage("committing", "", None);
        let bytes = commit.encode()?;
        let draft = self.stage(Purpose::Commit)?.1.draft(&bytes)?;
        self.folder.staging().sync_folder()?;
        self.context.go_on()?;

        // From here on the staged files may be the table's, whatever this writer hears back.
        let staged = std::mem::take(&mut *lock(&self.staged));
        let is_claimed = draft.claim(&self.folder.commit(commit.number));
        if is_claimed != Ok(true) {
            match if_found(Commit::read(&self.folder, commit.number)) {
                Ok(Some(found)) if found.writer == self.writer => {}
                Ok(Some(_)) => {
                    *lock(&self.staged) = staged;
                    return Err(self.conflict());
                }
                _ => return is_claimed.and(Err(self.conflict())),
            }
        }
        let shows = self.author.shows(&commit);
        self.shown = publish(&self.folder, &commit, shows, &self.context).map_err(|why| {
            error!(
                Io,
                "the change to {folder} is made, but other engines may miss rows until the next \
                 writing command finishes it",
                folder = self.folder
            )
            .caused_by(why)
        })?;
        log::info!(
            "{}: commit {} has {} files, and replaces {}",
            self.folder,
            commit.number,
            commit.files.len(),
            commit.retired.len()
        );
        let before = self.base.replace(commit);
        // This only saves space.
        _ = self.empty_old_commits(before.and_then(|before| before.command));
        Ok(())
    }

    pub fn next_commit(
        &self,
        operation: Operation,
        ledger: Ledger,
        merged_days: &[Day],
    ) -> Result<Commit> {
        self.folder.admit(ledger.spec.layout)?;
        let mut command = self.command(operation);
        command.merged_days.extend(merged_days);
        let mut commit = Commit {
            number: self.number(),
            writer: self.writer.clone(),
            features: Features::of(&ledger),
            command: None,
            is_compaction: operation == Operation::Compact,
            files: self.next_files(&ledger.spec)?,
            file_layout: ledger.spec.layout,
            ledger,
            retired: Vec::new(),
            kept: Vec::new(),
            is_unmade: false,
            is_in_pipeline: self.author.is_pipeline,
            dropped_days: BTreeSet::new(),
        };
        if let Some(base) = &self.base {
            let live: HashSet<_> = commit.files.iter().map(|entry| &entry.name).collect();
            let names = base.files.iter().map(|entry| &entry.name);
            commit.retired = names.filter(|name| !live.contains(name)).cloned().collect();
            commit.kept = kept_after(
                base,
                &commit.files,
                command.follows,
                self.shown,
                now() / MICROS_PER_SECOND,
            );
            commit.is_in_pipeline |= base.is_in_pipeline;
            commit.dropped_days.extend(
                base.dropped_days
                    .iter()
                    .filter(|day| merged_days.binary_search(day).is_err()),
            );
            commit
                .dropped_days
                .extend(base.ledger.days_not_in(&commit.ledger));
        }
        commit.command = Some(command);
        Ok(commit)
    }

    /// The command of the base, if this is another of its commits.
    fn command(&self, operation: Operation) -> Command {
        match self.base.as_ref().and_then(|base| base.command.as_ref()) {
            Some(command)
                if command.id == self.author.command_id && operation != Operation::Undo =>
            {
                command.clone()
            }
            _ => Command {
                id: self.author.command_id.clone(),
                operation,
                follows: self.number() - 1,
                merged_days: BTreeSet::new(),
                is_final: false,
            },
        }
    }

    fn next_files(&self, spec: &TableSpec) -> Result<Vec<FileEntry>> {
        let mut by_name = Changed::new();
        for entry in self.base.iter().flat_map(|base| &base.files) {
            by_name.insert(
                entry.name.clone(),
                Some(FileEntry {
                    tail: None,
                    ..entry.clone()
                }),
            );
        }
        by_name.append(&mut lock(&self.changed));
        let (mut files, mut empty): (Vec<_>, Vec<_>) = by_name
            .into_values()
            .flatten()
            .partition(|entry| entry.statistics.is_some());
        if count_versions(files.iter().flat_map(|entry| &entry.statistics)) == 0 {
            let has_same_columns = self
                .base
                .as_ref()
                .is_some_and(|base| base.ledger.spec == *spec);
            files.push(match empty.pop() {
                Some(file) if has_same_columns => file,
                _ => self.stage_rows(
                    spec,
                    &RecordBatch::new_empty(spec.version_order().schema),
                    None,
                )?,
            });
        }
        Ok(files)
    }

    /// Spares the commit to which undo would go back, and makes up for that once its command is no
    /// longer the last.
    fn empty_old_commits(&self, command_before: Option<Command>) -> Result<()> {
        let last = self.existing()?;
        let Some(oldest) = last.number.checked_sub(WHOLE_COMMITS) else {
            return Ok(());
        };
        let undo_to = last.command.as_ref().map(|command| command.follows);
        let spared_before = command_before
            .map(|command| command.follows)
            .filter(|&number| number < oldest);
        for number in spared_before.into_iter().chain([oldest]) {
            if number > 0 && Some(number) != undo_to {
                self.empty_commit(number)?;
            }
        }
        Ok(())
    }
}

impl Drop for Transaction {
    /// What cannot be removed now, a later commit removes.
    fn drop(&mut self) {
        lock(&self.staged)
            .iter()
            .for_each(|name| _ = self.folder.staged(name).remove());
    }
}

fn take_lock(folder: &Folder, context: &Context) -> Result<Option<Lock>> {
    [
        folder.staging(),
        folder.notes(),
        folder.retirement(),
        folder.commits(),
    ]
    .iter()
    .try_for_each(Location::create_folder)?;
    folder.lock().lock(context, folder)
}

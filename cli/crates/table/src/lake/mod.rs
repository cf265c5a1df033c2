//! A lake table's two logs, through which other engines read it as Delta or as Iceberg.
//!
//! lalian's own commit stays the commit point, and both logs are derived from it. Writing Delta's
//! next version, only if it is absent, decides which commit that version shows. Its checkpoint and
//! Iceberg's files of the same number follow, and Iceberg's hint comes last. So a hint that lags
//! tells the next writer what is left to do.

mod delta;
mod iceberg;
mod statistics;

use std::collections::BTreeSet;

use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::engine::table::FileKind;
use lalian_core::{Error, Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::formats::DELTA_LOG;
use lalian_io::store::{Entry, Location, if_found, unique_id};
use lalian_io::zone::now;
use serde::{Deserialize, Serialize};

pub use self::statistics::ColumnStatistics;
use crate::commit::{Commit, FileEntry};
use crate::folder::{Folder, Purpose, file_name};

pub const ICEBERG_LOG: &str = "metadata";

const VERSIONS_PER_CHECKPOINT: u64 = 10;
/// Older ones are removed, so that a table opens as quickly after years as after a week.
const KEPT_VERSIONS: u64 = 30;

/// Which commit other engines see, and since when, in seconds since 1970.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shown {
    pub commit: u64,
    pub at: i64,
}

/// One version of both logs. Delta's keeps this, so that the next can be worked out from it alone.
#[derive(Clone, Serialize, Deserialize)]
struct Version {
    number: u64,
    shown: Shown,
    table_id: String,
    /// Iceberg's paths are absolute.
    address: String,
    files: BTreeSet<String>,
}

/// The logs as they were found.
pub struct Logs<'a> {
    folder: &'a Folder,
    delta_files: Vec<Entry>,
    iceberg_files: Vec<Entry>,
    /// Delta's last version, unless another program wrote it.
    last: Option<Version>,
    hint: Option<String>,
}

fn row_files(commit: &Commit) -> impl Iterator<Item = &FileEntry> {
    commit
        .files
        .iter()
        .filter(|entry| entry.kind() == FileKind::Versions)
}

fn unwritable(why: impl std::fmt::Display) -> Error {
    error!(Internal, "cannot write a lake table's log: {why}", why)
}

pub fn remove_if_empty(folder: &Location) -> Result<()> {
    if folder.exists()? && folder.list()?.is_empty() {
        folder.remove_folder()?;
    }
    Ok(())
}

impl<'a> Logs<'a> {
    pub fn read(folder: &'a Folder) -> Result<Self> {
        // In the reverse of the order of writing, so that Iceberg's is never found ahead.
        let hint = if_found(folder.root.join(ICEBERG_LOG).join(iceberg::HINT).read())?;
        let mut logs = Self {
            folder,
            hint: hint.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            iceberg_files: folder.root.join(ICEBERG_LOG).list()?,
            delta_files: folder.root.join(DELTA_LOG).list()?,
            last: None,
        };
        if let Some(number) = logs.last_delta_number() {
            let bytes = logs.delta(&delta::commit_name(number)).read()?;
            logs.last = delta::version_in(&bytes).filter(|version| version.number == number);
        }
        Ok(logs)
    }

    fn delta(&self, name: &str) -> Location {
        self.folder.root.join(DELTA_LOG).join(name)
    }

    fn iceberg(&self, name: &str) -> Location {
        self.folder.root.join(ICEBERG_LOG).join(name)
    }

    fn delta_numbers(&self, name_of: fn(u64) -> String) -> impl Iterator<Item = u64> {
        let names = self.delta_files.iter().map(|entry| &entry.name);
        names.filter_map(move |name| {
            delta::number_of(name).filter(|&number| name_of(number) == *name)
        })
    }

    fn last_delta_number(&self) -> Option<u64> {
        self.delta_numbers(delta::commit_name).max()
    }

    pub fn shown(&self) -> Option<Shown> {
        self.last.as_ref().map(|version| version.shown)
    }

    pub fn are_level_with(&self, commit: &Commit) -> bool {
        self.last.as_ref().is_some_and(|last| {
            last.shown.commit >= commit.number && self.hint == Some(iceberg::hint(last.number))
        })
    }

    /// Where the table was when its logs were written, unless that is where it is.
    pub fn other_address(&self) -> Result<Option<&str>> {
        let here = self.folder.root.address()?;
        Ok(self
            .last
            .as_ref()
            .map(|last| last.address.as_str())
            .filter(|&address| address != here))
    }

    /// A file with which another program has changed the table, and what to say of it.
    pub fn foreign_commit(&self) -> Option<(Location, Error)> {
        let last = self.last.as_ref().map(|version| version.number);
        let is_foreign = |entry: &&Entry| {
            entry.name.ends_with(".metadata.json")
                && iceberg::number_of(&entry.name).is_none_or(|number| Some(number) > last)
        };
        let file = match self.last_delta_number() {
            Some(number) if last.is_none() => self.delta(&delta::commit_name(number)),
            _ => self.iceberg(&self.iceberg_files.iter().find(is_foreign)?.name),
        };
        let error = error!(
            Damaged,
            "{file} is another program's commit, and lalian must be a table's only writer",
            hints = [
                "to give that change up, remove {delta}/ and {iceberg}/; any writing command \
                 writes them anew"
            ],
            file,
            delta = DELTA_LOG,
            iceberg = ICEBERG_LOG
        );
        Some((file, error))
    }

    /// Brings both logs up to a commit whose files are in place.
    pub fn show(folder: &Folder, commit: &Commit, context: &Context) -> Result<Shown> {
        loop {
            let mut logs = Logs::read(folder)?;
            if let Some((_, error)) = logs.foreign_commit() {
                return Err(error);
            }
            let version = match logs.last.clone() {
                Some(last) if last.shown.commit > commit.number => refuse!(
                    Damaged,
                    "the logs of {folder} show commit {number}, which has no record in {commits}",
                    hints = ["restore the record from a backup"],
                    folder,
                    number = last.shown.commit,
                    commits = folder.commits()
                ),
                Some(last)
                    if last.shown.commit == commit.number && logs.other_address()?.is_none() =>
                {
                    last
                }
                _ => match logs.add_version(commit)? {
                    Some(version) => version,
                    None => continue,
                },
            };
            if logs.hint != Some(iceberg::hint(version.number)) {
                logs.complete(&version, commit, context)?;
            }
            context.each_waiting(&logs.outdated(&version, commit), Location::remove)?;
            return Ok(version.shown);
        }
    }

    /// None if another writer was faster.
    fn add_version(&self, commit: &Commit) -> Result<Option<Version>> {
        let last = self.last.as_ref();
        let version = Version {
            number: last.map_or(0, |last| last.number + 1),
            shown: Shown {
                commit: commit.number,
                at: now() / MICROS_PER_SECOND,
            },
            table_id: last.map_or_else(
                || uuid::Uuid::new_v4().to_string(),
                |last| last.table_id.clone(),
            ),
            address: self.folder.root.address()?,
            files: row_files(commit).map(|entry| entry.name.clone()).collect(),
        };
        let follows_last = last.is_some_and(|last| last.shown.commit + 1 == commit.number);
        let changes_rows = !(follows_last && commit.is_compaction);
        let bytes = delta::commit(&version, last, commit, changes_rows)?;
        let place = self.delta(&delta::commit_name(version.number));
        place.parent().create_folder()?;
        let is_added = self.draft_place(commit).draft(&bytes)?.claim(&place)?;
        Ok(is_added.then_some(version))
    }

    /// As for the next commit, so that no other writer takes it for litter before then.
    fn draft_place(&self, commit: &Commit) -> Location {
        self.folder.staged(&file_name(
            Purpose::Commit,
            commit.number + 1,
            &unique_id(),
            0,
        ))
    }

    fn complete(&mut self, version: &Version, commit: &Commit, context: &Context) -> Result<()> {
        // Whoever added the version may have died before it was sure to last.
        self.folder.root.join(DELTA_LOG).sync_folder()?;
        let checkpoint = self.delta_numbers(delta::checkpoint_name).max();
        let is_due = commit.is_final()
            || version.number >= checkpoint.unwrap_or(0) + VERSIONS_PER_CHECKPOINT;
        let [manifest, list, metadata] =
            iceberg::files(version, commit)?.map(|(name, bytes)| (self.iceberg(&name), bytes));
        // The files of each step name those of the step before.
        let mut steps = [vec![manifest, list], vec![metadata], Vec::new()];
        steps[2].push((
            self.iceberg(iceberg::HINT),
            iceberg::hint(version.number).into_bytes(),
        ));
        if is_due {
            let name = delta::checkpoint_name(version.number);
            let (checkpoint, pointer) = delta::checkpoint(version, commit)?;
            steps[0].push((self.delta(&name), checkpoint));
            steps[1].push((self.delta(delta::LAST_CHECKPOINT), pointer));
            self.delta_files.push(Entry {
                name,
                is_folder: false,
            });
        }
        self.folder.root.join(ICEBERG_LOG).create_folder()?;
        for files in steps {
            context.each(&files, |(place, bytes)| {
                self.draft_place(commit).draft(bytes)?.replace(place)?;
                place.parent().sync_folder()
            })?;
        }
        Ok(())
    }

    /// After an erasure that is all before its version, whose statistics may have the values.
    fn outdated(&self, version: &Version, commit: &Commit) -> Vec<Location> {
        let kept = if commit.is_final() { 0 } else { KEPT_VERSIONS };
        let oldest = version.number.saturating_sub(kept);
        let checkpoints = self.delta_numbers(delta::checkpoint_name);
        let first = checkpoints
            .filter(|&number| number <= oldest)
            .max()
            .unwrap_or(0);
        self.files_before(first, oldest)
    }

    /// Iceberg's first, and each log's from its oldest.
    fn files_before(&self, delta: u64, iceberg: u64) -> Vec<Location> {
        let names = |files: &[Entry], number_of: fn(&str) -> Option<u64>, first| {
            let old = files
                .iter()
                .filter(|entry| number_of(&entry.name).is_some_and(|number| number < first));
            Vec::from_iter(old.map(|entry| entry.name.clone()))
        };
        let of_iceberg = names(&self.iceberg_files, iceberg::number_of, iceberg);
        let of_delta = names(&self.delta_files, delta::number_of, delta);
        of_iceberg
            .iter()
            .map(|name| self.iceberg(name))
            .chain(of_delta.iter().map(|name| self.delta(name)))
            .collect()
    }

    /// Removes both logs from a table that has become a folder.
    pub fn withdraw(self) -> Result<()> {
        if let Some(last) = &self.last {
            let pointers = [
                self.iceberg(iceberg::HINT),
                self.delta(delta::LAST_CHECKPOINT),
            ];
            let files = self.files_before(last.number + 1, last.number + 1);
            pointers
                .iter()
                .chain(&files)
                .try_for_each(Location::remove)?;
        }
        [ICEBERG_LOG, DELTA_LOG]
            .iter()
            .try_for_each(|name| remove_if_empty(&self.folder.root.join(name)))
    }
}

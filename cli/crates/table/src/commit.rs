//! The numbered record of a commit, which lists all that the table then is.

use std::collections::HashSet;

use lalian_core::engine::terms::Control;
use lalian_core::engine::table::{Ledger, FileStatistics, FileKind, require};
use lalian_core::{Error, Result, error, refuse};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::folder::{Folder, Purpose, commit_of};

/// The version of everything under a table's folder. A release reads every version up to its own.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub number: u64,
    /// Tells a writer whether a record is its own when the answer to its commit was lost.
    pub writer: String,
    pub ledger: Ledger,
    pub files: Vec<FileEntry>,
    /// The files of the commit before that this one replaces.
    pub retired: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub bytes: u64,
    /// CRC-32 of the footer, which holds that of every column.
    pub checksum: u32,
    /// About how many bytes the rows take in memory.
    pub weight: usize,
    /// A table with no rows keeps one empty file, so that other engines find its columns.
    #[serde(rename = "outline")]
    pub statistics: Option<FileStatistics>,
    /// Bytes that this commit appends to the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail: Option<StagedTail>,
}

impl FileEntry {
    pub fn rows(&self) -> usize {
        self.statistics.as_ref().map_or(0, |statistics| statistics.rows)
    }

    fn kind(&self) -> FileKind {
        self.statistics.as_ref().map_or(FileKind::Versions, |statistics| statistics.kind)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedTail {
    /// The file's length before the commit.
    pub offset: u64,
    /// The staged file that holds the bytes until they are appended, and where in it they start.
    pub staged: String,
    pub at: u64,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    /// CRC-32 of the text of `commit`.
    checksum: u32,
    #[serde(borrow)]
    commit: &'a RawValue,
}

impl Commit {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let failed = |why: serde_json::Error| error!(Internal, "cannot write a commit's record: {why}", why);
        let commit = serde_json::value::to_raw_value(self).map_err(failed)?;
        serde_json::to_vec(&Envelope {
            format: FORMAT,
            checksum: crc32fast::hash(commit.get().as_bytes()),
            commit: &commit,
        })
        .map_err(failed)
    }

    pub fn read(folder: &Folder, number: u64) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let location = folder.commit(number);
        let damaged = |why: &dyn std::fmt::Display| -> Error {
            error!(Damaged, "the record {location} is damaged ({why})", hints = ["restore the table's folder from a backup"], location, why)
        };
        let bytes = location.read()?;
        match serde_json::from_slice::<Version>(&bytes).map_err(|why| damaged(&why))?.format {
            FORMAT => {}
            0 => return Err(damaged(&"it has no format version")),
            newer => refuse!(Damaged, "{folder} has format version {newer}, and this lalian reads up to {format}", hints = ["upgrade to a newer lalian"], folder, newer, format = FORMAT),
        }
        let envelope: Envelope = serde_json::from_slice(&bytes).map_err(|why| damaged(&why))?;
        if crc32fast::hash(envelope.commit.get().as_bytes()) != envelope.checksum {
            return Err(damaged(&"its checksum differs"));
        }
        let commit: Self = serde_json::from_str(envelope.commit.get()).map_err(|why| damaged(&why))?;
        if commit.number != number {
            return Err(damaged(&format_args!("it is the record of commit {}", commit.number)));
        }
        commit.check().map_err(|why| damaged(&why))?;
        Ok(commit)
    }

    /// Writers move the files that a record names, and every command sizes its work by the record's numbers.
    fn check(&self) -> Result<()> {
        /// Far above any real number, and far below one whose sums overflow.
        const LARGEST: u64 = 1 << 40;
        self.ledger.check()?;
        require((1..LARGEST).contains(&self.number), "its number is impossible")?;
        let is_own = |name: &str| commit_of(name).is_some_and(|commit| commit <= self.number);
        let mut names = HashSet::new();
        for name in self.files.iter().map(|entry| &entry.name).chain(&self.retired) {
            require(is_own(name) && names.insert(name), "it names a file twice, or one that is not the table's")?;
        }
        for entry @ FileEntry { name, bytes, weight, statistics, tail, .. } in &self.files {
            require(name.starts_with(Purpose::Rows(entry.kind()).prefix()), "a file is on the wrong shelf")?;
            statistics.iter().try_for_each(|statistics| statistics.check(&self.ledger.spec))?;
            let has_size = entry.rows() <= *weight && (*weight as u64).max(*bytes) < LARGEST;
            require(has_size, "a file's size is impossible")?;
            let fits =
                |tail: &StagedTail| is_own(&tail.staged) && (1..*bytes).contains(&tail.offset) && tail.at < LARGEST;
            require(tail.iter().all(fits), "a file's staged tail is impossible")?;
        }
        let versions = Vec::from_iter(self.files.iter().filter(|entry| entry.kind() == FileKind::Versions));
        let is_whole = versions.len() == 1 || !versions.is_empty() && versions.iter().all(|entry| entry.rows() > 0);
        require(is_whole, "it has no file of versions, or an empty one beside others")
    }

    /// The table's last commit, if it has one.
    pub fn latest(folder: &Folder) -> Result<Option<Self>> {
        // Listed first, so that every published file's record is there by the time the records are listed.
        let published = [folder.root.list()?, folder.notes().list()?].concat();
        let numbers = folder
            .commits()
            .list()?
            .into_iter()
            .filter_map(|entry| entry.name.strip_suffix(".json")?.parse::<u64>().ok());
        let latest = numbers.max();
        let is_later = |name: &&str| name.ends_with(".parquet") || name.ends_with(".notes");
        let newest =
            published.iter().map(|entry| entry.name.as_str()).filter(is_later).max_by_key(|name| commit_of(name));
        if let Some(name) = newest.filter(|name| commit_of(name) > latest) {
            refuse!(Damaged, "{folder} holds {name}, whose commit has no record in {commits}", hints = ["restore the record from a backup, or move the file away if it is another table's"], folder, name, commits = folder.commits());
        }
        latest.map(|number| Self::read(folder, number)).transpose()
    }

    /// The table's last commit.
    pub fn current(folder: &Folder) -> Result<Self> {
        Self::latest(folder)?.ok_or_else(|| no_table(folder))
    }
}

pub fn no_table(folder: &Folder) -> Error {
    error!(NotFound, "there is no table at {folder}", hints = ["create one with {merge}", "take one over with {adopt}"], merge = Control::Merge, adopt = Control::Adopt, folder)
}

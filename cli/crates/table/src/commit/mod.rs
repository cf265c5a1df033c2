//! A commit: one numbered file that lists all that the table then is.

mod encoding;
pub mod format1;
mod retention;
mod soundness;

use std::collections::BTreeSet;

use lalian_core::engine::merge::{Operation, count_versions};
use lalian_core::engine::table::{FileKind, FileStatistics, Layout, Ledger};
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Error, Result, error, refuse};
use serde::{Deserialize, Serialize};

pub use self::encoding::Features;
pub use self::retention::{KeptFile, kept_after};
use crate::folder::{Folder, commit_of, is_of_lake};
use crate::lake::ColumnStatistics;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub number: u64,
    /// Tells a writer whether a commit is its own when the answer to making it was lost.
    pub writer: String,
    pub features: Features,
    /// Format 1 did not keep it.
    pub command: Option<Command>,
    /// It has the rows of the commit before, in other files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_compaction: bool,
    pub ledger: Ledger,
    /// As in the ledger. The first releases of this format look for it here.
    pub file_layout: Layout,
    pub files: Vec<FileEntry>,
    /// The files of the commit before that this one replaces.
    pub retired: Vec<String>,
    /// All the replaced files that stay for now, from the oldest.
    pub kept: Vec<KeptFile>,
    /// The command that created the table is undone, so its options bind no one.
    pub is_unmade: bool,
    /// A pipeline has written to the table.
    pub is_in_pipeline: bool,
    /// Days whose load was dropped or undone and has not been merged since. A pipeline brings them
    /// back.
    pub dropped_days: BTreeSet<Day>,
}

/// What a user asked for, which may take many commits: a merge and its compaction, or a pipeline's
/// days.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub id: String,
    pub operation: Operation,
    /// The commit before its first, to which `undo` goes back; or 0 if it created the table.
    pub follows: u64,
    pub merged_days: BTreeSet<Day>,
    /// It erased or masked values, so nothing from before it may stay, and it cannot be undone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_final: bool,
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
    /// What a lake table's logs say of the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnStatistics>,
    /// Bytes that this commit appends to the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail: Option<StagedTail>,
}

impl FileEntry {
    pub fn rows(&self) -> usize {
        self.statistics
            .as_ref()
            .map_or(0, |statistics| statistics.rows)
    }

    /// The staged file that its commit wrote for it, if it wrote any.
    pub fn staged_name(&self) -> &String {
        self.tail.as_ref().map_or(&self.name, |tail| &tail.staged)
    }

    pub fn kind(&self) -> FileKind {
        self.statistics
            .as_ref()
            .map_or(FileKind::Versions, |statistics| statistics.kind)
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

impl Commit {
    /// The ledger that the next load must agree with.
    pub fn binding_ledger(&self) -> Option<&Ledger> {
        if self.is_unmade {
            None
        } else {
            Some(&self.ledger)
        }
    }

    pub fn is_lake(&self) -> bool {
        self.ledger.spec.layout == Layout::Lake
    }

    /// The replaced files that it names, whether they stay or not.
    pub fn replaced(&self) -> impl Iterator<Item = &String> {
        self.retired
            .iter()
            .chain(self.kept.iter().map(|file| &file.name))
    }

    pub fn was_lake(&self) -> bool {
        self.replaced().any(|name| is_of_lake(name))
    }

    pub fn is_final(&self) -> bool {
        self.command
            .as_ref()
            .is_some_and(|command| command.is_final)
    }

    pub fn rows(&self) -> usize {
        count_versions(self.files.iter().flat_map(|entry| &entry.statistics))
    }

    /// Whether a later commit has been made.
    pub fn is_superseded(folder: &Folder, number: u64) -> Result<bool> {
        folder.commit(number + 1).exists()
    }

    /// The table's last commit, if it has one.
    pub fn latest(folder: &Folder) -> Result<Option<Self>> {
        // Listed first, so that every published file's commit is there by the time the commits are
        // listed.
        let published = if folder.can_move_files() {
            [folder.root.list()?, folder.notes().list()?].concat()
        } else {
            Vec::new()
        };
        let numbers = folder
            .commits()
            .list()?
            .into_iter()
            .filter_map(|entry| entry.name.strip_suffix(".json")?.parse::<u64>().ok());
        let latest = numbers.max();
        let is_later = |name: &&str| name.ends_with(".parquet") || name.ends_with(".notes");
        let newest = published
            .iter()
            .map(|entry| entry.name.as_str())
            .filter(is_later)
            .max_by_key(|name| commit_of(name));
        if let Some(name) = newest.filter(|name| commit_of(name) > latest) {
            refuse!(
                Damaged,
                "{folder} holds {name}, whose commit has no record in {commits}",
                hints = [
                    "restore the record from a backup, or move the file away if it is another \
                     table's"
                ],
                folder,
                name,
                commits = folder.commits()
            );
        }
        latest.map(|number| Self::read(folder, number)).transpose()
    }

    /// The table's last commit.
    pub fn current(folder: &Folder) -> Result<Self> {
        Self::latest(folder)?.ok_or_else(|| no_table(folder))
    }
}

pub fn no_table(folder: &Folder) -> Error {
    error!(
        NotFound,
        "there is no table at {folder}",
        hints = [
            "create one with {merge}",
            "take one over with {adopt}",
            "if it was lost, restore it from a backup"
        ],
        merge = Control::Merge,
        adopt = Control::Adopt,
        folder
    )
}

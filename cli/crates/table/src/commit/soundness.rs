//! Judges a commit before anything rests on it. A checksum says only that it is as it was written.

use std::collections::HashSet;

use lalian_core::Result;
use lalian_core::engine::table::{FileKind, require};

use super::{Commit, FileEntry, KeptFile, StagedTail};
use crate::folder::{Purpose, commit_of};

impl Commit {
    /// Writers move the files that a commit names, and every command sizes its work by the commit's
    /// numbers.
    pub(super) fn check(&self) -> Result<()> {
        /// Far above any real number, and far below one whose sums overflow.
        const LARGEST: u64 = 1 << 40;
        self.ledger.check()?;
        require(
            (1..LARGEST).contains(&self.number),
            "its number is impossible",
        )?;
        let is_own = |name: &str| commit_of(name).is_some_and(|commit| commit <= self.number);
        let mut names = HashSet::new();
        for name in self
            .files
            .iter()
            .map(|entry| &entry.name)
            .chain(&self.retired)
        {
            require(
                is_own(name) && names.insert(name),
                "it names a file twice, or one that is not the table's",
            )?;
        }
        let is_kept_soundly = |file: &KeptFile| is_own(&file.name) && file.bytes < LARGEST;
        require(
            self.kept.iter().all(is_kept_soundly),
            "it keeps a file that is not the table's",
        )?;
        let follows = self.command.as_ref().map_or(0, |command| command.follows);
        require(follows < self.number, "it follows a later commit")?;
        for entry @ FileEntry {
            name,
            bytes,
            weight,
            statistics,
            tail,
            ..
        } in &self.files
        {
            require(
                name.starts_with(Purpose::Rows(entry.kind(), self.ledger.spec.layout).prefix()),
                "a file is of the wrong kind",
            )?;
            statistics
                .iter()
                .try_for_each(|statistics| statistics.check(&self.ledger.spec))?;
            let has_size = entry.rows() <= *weight && (*weight as u64).max(*bytes) < LARGEST;
            require(has_size, "a file's size is impossible")?;
            let fits = |tail: &StagedTail| {
                is_own(&tail.staged) && (1..*bytes).contains(&tail.offset) && tail.at < LARGEST
            };
            require(tail.iter().all(fits), "a file's staged tail is impossible")?;
        }
        let versions = Vec::from_iter(
            self.files
                .iter()
                .filter(|entry| entry.kind() == FileKind::Versions),
        );
        let is_whole = versions.len() == 1
            || !versions.is_empty() && versions.iter().all(|entry| entry.rows() > 0);
        require(
            is_whole,
            "it has no file of versions, or an empty one beside others",
        )
    }
}

//! How long replaced files stay: until the next command for `undo`, and an hour for slow readers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Commit, FileEntry};
use crate::folder::commit_of;

const SECONDS_FOR_READERS: i64 = 3600;
/// The hour gives way beyond this many times the table's size, so that a catch-up keeps no copy for
/// each of its days.
const MOST_COPIES: u64 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptFile {
    pub name: String,
    pub bytes: u64,
    /// When it was replaced, in seconds since 1970.
    pub at: i64,
    pub for_undo: bool,
}

/// The replaced files to keep once the table has `files` in place of its base's. Undo would go back
/// to `undo_to`.
pub fn kept_after(base: &Commit, files: &[FileEntry], undo_to: u64, now: i64) -> Vec<KeptFile> {
    let live: HashSet<&String> = files.iter().map(|entry| &entry.name).collect();
    let mut kept = base.kept.clone();
    kept.retain(|file| !live.contains(&file.name));
    let begins_a_command = undo_to == base.number;
    if begins_a_command {
        kept.iter_mut().for_each(|file| file.for_undo = false);
    }
    let replaced = base
        .files
        .iter()
        .filter(|entry| !live.contains(&entry.name));
    let replaced = Vec::from_iter(replaced.map(|entry| KeptFile {
        name: entry.name.clone(),
        bytes: entry.bytes,
        at: now,
        for_undo: commit_of(&entry.name) <= Some(undo_to),
    }));

    let room = MOST_COPIES * files.iter().map(|entry| entry.bytes).sum::<u64>();
    let mut total: u64 = kept.iter().chain(&replaced).map(|file| file.bytes).sum();
    let is_recent = |file: &KeptFile| now.saturating_sub(file.at) < SECONDS_FOR_READERS;
    kept.retain(|file| {
        let stays = file.for_undo || is_recent(file) && total <= room;
        if !stays {
            total -= file.bytes;
        }
        stays
    });
    kept.extend(replaced);
    kept
}

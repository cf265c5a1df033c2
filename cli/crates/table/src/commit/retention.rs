//! How long replaced files stay: until the next command for `undo`, and an hour for slow readers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Commit, FileEntry};
use crate::folder::{commit_of, is_of_lake};
use crate::lake::Shown;

const SECONDS_FOR_READERS: i64 = 3600;
/// The hour gives way beyond this many times the table's size, so that a catch-up keeps no copy for
/// each of its days. It never does for a file that a lake table's logs have shown.
const MOST_COPIES: u64 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptFile {
    pub name: String,
    pub bytes: u64,
    /// When it was replaced, in seconds since 1970.
    pub at: i64,
    pub for_undo: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    in_logs: Option<InLogs>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum InLogs {
    /// Its hour has not begun, since the logs have yet to catch up.
    Still,
    Formerly,
}

/// The replaced files to keep once the table has `files` in place of its base's. Undo would go back
/// to `undo_to`.
pub fn kept_after(
    base: &Commit,
    files: &[FileEntry],
    undo_to: u64,
    shown: Option<Shown>,
    now: i64,
) -> Vec<KeptFile> {
    let live: HashSet<&String> = files.iter().map(|entry| &entry.name).collect();
    let mut kept = base.kept.clone();
    kept.retain(|file| !live.contains(&file.name));
    let begins_a_command = undo_to == base.number;
    if begins_a_command {
        kept.iter_mut().for_each(|file| file.for_undo = false);
    }
    if shown.is_none_or(|shown| shown.commit >= base.number) {
        for file in kept
            .iter_mut()
            .filter(|file| file.in_logs == Some(InLogs::Still))
        {
            file.in_logs = Some(InLogs::Formerly);
            file.at = shown.map_or(file.at, |shown| shown.at);
        }
    }
    let is_shown = |name| is_of_lake(name) && commit_of(name) <= shown.map(|shown| shown.commit);
    let replaced = base
        .files
        .iter()
        .filter(|entry| !live.contains(&entry.name));
    let replaced = Vec::from_iter(replaced.map(|entry| KeptFile {
        name: entry.name.clone(),
        bytes: entry.bytes,
        at: now,
        for_undo: commit_of(&entry.name) <= Some(undo_to),
        in_logs: is_shown(&entry.name).then_some(InLogs::Still),
    }));

    let room = MOST_COPIES * files.iter().map(|entry| entry.bytes).sum::<u64>();
    let mut total: u64 = kept.iter().chain(&replaced).map(|file| file.bytes).sum();
    let is_recent = |file: &KeptFile| now.saturating_sub(file.at) < SECONDS_FOR_READERS;
    kept.retain(|file| {
        let is_for_readers = match file.in_logs {
            Some(InLogs::Still) => true,
            Some(InLogs::Formerly) => is_recent(file),
            None => is_recent(file) && total <= room,
        };
        let stays = file.for_undo || is_for_readers;
        if !stays {
            total -= file.bytes;
        }
        stays
    });
    kept.extend(replaced);
    kept
}

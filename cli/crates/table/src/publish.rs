//! Makes a commit visible to other engines. Every step can be done again, so the next writer finishes what one left.

use std::collections::HashSet;

use lalian_core::Result;

use crate::folder::{Folder, commit_of, stem};
use crate::part_file::staged_tail;
use crate::commit::{FileEntry, Commit};
use lalian_io::store::{Location, if_found};
use lalian_io::context::Context;

fn names(folder: &Location) -> Result<HashSet<String>> {
    Ok(folder.list()?.iter().map(|entry| stem(&entry.name).to_owned()).collect())
}

pub fn publish(folder: &Folder, commit: &Commit, context: &Context) -> Result<()> {
    // Nothing may move on the strength of a record that a power cut could still take back.
    folder.commits().sync_folder()?;
    let (staged, mut spent) = (names(&folder.staging())?, names(&folder.retirement())?);
    let sync_folders = || [&folder.root, &folder.notes()].into_iter().try_for_each(Location::sync_folder);

    // Old rows go before new ones come, so that no engine ever sees a row twice.
    for name in commit.retired.iter().filter(|name| !spent.remove(*name)) {
        if_found(folder.live(name).rename(&folder.retired(name)))?;
    }
    sync_folders()?;
    let grows = |entry: &&FileEntry| entry.tail.as_ref().is_some_and(|tail| staged.contains(&tail.staged));
    // A commit that is made must be published, even if the job was told to stop.
    context.unstoppable().each_waiting(&Vec::from_iter(commit.files.iter().filter(grows)), |entry| {
        let Some((offset, tail)) = staged_tail(folder, entry)? else { return Ok(()) };
        if_found(folder.live(&entry.name).append(offset, &tail)).map(drop)
    })?;
    let mut garbage = staged;
    for entry in commit.files.iter().filter(|entry| garbage.remove(&entry.name)) {
        if_found(folder.staged(&entry.name).rename(&folder.live(&entry.name)))?;
    }
    sync_folders()?;

    // A staged file of a later commit may be a living writer's.
    garbage.retain(|name| commit_of(name).is_some_and(|number| number <= commit.number));
    // Where there are no locks, a later commit may have retired some, which its readers still need.
    if folder.commit(commit.number + 1).exists()? {
        spent.clear();
    }
    let litter: Vec<_> =
        garbage.iter().map(|name| folder.staged(name)).chain(spent.iter().map(|name| folder.retired(name))).collect();
    context.unstoppable().each(&litter, Location::remove).map(drop)
}

/// Whether other engines still see part of the commit before.
pub fn is_unpublished(folder: &Folder, commit: &Commit) -> Result<bool> {
    let (staged, live) = (names(&folder.staging())?, names(&folder.root)?);
    let is_staged =
        commit.files.iter().any(|entry| staged.contains(entry.tail.as_ref().map_or(&entry.name, |tail| &tail.staged)));
    Ok(is_staged || commit.retired.iter().any(|name| live.contains(name)))
}

/// Names in the table's folder that are not the table's, and that other engines would read.
pub fn foreign_files(folder: &Folder, commit: Option<&Commit>) -> Result<Vec<String>> {
    let own = commit.iter().flat_map(|commit| commit.files.iter().map(|entry| &entry.name).chain(&commit.retired));
    let own: HashSet<_> = own.map(|name| folder.live(name).name().to_owned()).collect();
    let visible =
        folder.root.list()?.into_iter().filter(|entry| !entry.is_hidden() || entry.name.ends_with(".parquet"));
    Ok(visible.map(|entry| entry.name).filter(|name| !own.contains(name)).collect())
}

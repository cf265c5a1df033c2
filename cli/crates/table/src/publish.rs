//! Makes a commit visible to other engines. Every step can be done again, so the next writer
//! finishes what one left.

use std::collections::HashSet;

use lalian_core::Result;
use lalian_io::context::Context;
use lalian_io::store::{Location, if_found};

use crate::commit::{Commit, FileEntry};
use crate::folder::{Folder, commit_of, stem};
use crate::part_file::staged_tail;

fn names(folder: &Location) -> Result<HashSet<String>> {
    Ok(folder
        .list()?
        .iter()
        .map(|entry| stem(&entry.name).to_owned())
        .collect())
}

pub fn publish(folder: &Folder, commit: &Commit, context: &Context) -> Result<()> {
    // A commit that is made must be published, even if the job was told to stop.
    let context = context.unstoppable();
    // Nothing may move on the strength of a commit that a power cut could still take back.
    folder.commits().sync_folder()?;
    let mut staged = names(&folder.staging())?;
    let mut retired = names(&folder.retirement())?;

    let live = live_names(folder)?;

    // Old rows go before new ones come, so that no engine ever sees a row twice.
    for name in replaced_among(&live, folder, commit) {
        // Where a copy over an older backup has left both, the retired file is the one to keep.
        let place = if retired.insert(name.clone()) {
            folder.retired(&name)
        } else {
            staged.insert(name.clone());
            folder.staged(&name)
        };
        if_found(folder.live(&name).rename(&place))?;
    }
    sync_live_folders(folder)?;
    let has_staged_tail = |entry: &&FileEntry| {
        entry
            .tail
            .as_ref()
            .is_some_and(|tail| staged.contains(&tail.staged))
    };
    let growing = Vec::from_iter(commit.files.iter().filter(has_staged_tail));
    context.each_waiting(&growing, |entry| append_tail(folder, entry))?;
    for FileEntry { name, .. } in &commit.files {
        if staged.remove(name) {
            if_found(folder.staged(name).rename(&folder.live(name)))?;
        } else if !live.contains(name) && retired.remove(name) {
            if_found(folder.retired(name).rename(&folder.live(name)))?;
        }
    }
    sync_live_folders(folder)?;

    // Where there are no locks, a faster writer may have brought back a file that was just moved
    // out.
    if Commit::is_superseded(folder, commit.number)? {
        return publish(folder, &Commit::current(folder)?, &context);
    }
    // Format 1 kept the files that its last commit replaced, and did not list them again.
    if !commit.is_final() {
        for name in commit
            .kept
            .iter()
            .map(|file| &file.name)
            .chain(&commit.retired)
        {
            retired.remove(name);
        }
    }
    // A staged file of a later commit may be a living writer's.
    let is_spent = |name: &&String| commit_of(name).is_some_and(|number| number <= commit.number);
    let mut litter = Vec::from_iter(
        staged
            .iter()
            .filter(is_spent)
            .map(|name| folder.staged(name)),
    );
    litter.extend(
        retired
            .iter()
            .filter(is_spent)
            .map(|name| folder.retired(name)),
    );
    context.each(&litter, Location::remove)?;
    Ok(())
}

fn sync_live_folders(folder: &Folder) -> Result<()> {
    folder.root.sync_folder()?;
    folder.notes().sync_folder()
}

fn append_tail(folder: &Folder, entry: &FileEntry) -> Result<()> {
    if let Some((offset, tail)) = staged_tail(folder, entry)? {
        if_found(folder.live(&entry.name).append(offset, &tail))?;
    }
    Ok(())
}

/// The files that other engines, or lalian for its notes, find in their usual places.
fn live_names(folder: &Folder) -> Result<HashSet<String>> {
    let entries = [folder.root.list()?, folder.notes().list()?].concat();
    let is_in_place = |name: &&str| folder.live(stem(name)).name() == *name;
    Ok(entries
        .iter()
        .map(|entry| entry.name.as_str())
        .filter(is_in_place)
        .map(|name| stem(name).to_owned())
        .collect())
}

/// Those of the names that a commit says were the table's, and are no longer.
fn replaced_among(names: &HashSet<String>, folder: &Folder, commit: &Commit) -> Vec<String> {
    let mut unknown = names.clone();
    unknown.retain(|name| commit_of(name).is_some_and(|number| number < commit.number));
    for entry in &commit.files {
        unknown.remove(&entry.name);
    }
    let mut replaced = Vec::new();
    let mut take_from = |commit: &Commit| {
        let listed = commit
            .retired
            .iter()
            .chain(commit.kept.iter().map(|file| &file.name));
        replaced.extend(listed.filter_map(|name| unknown.take(name)));
        unknown.is_empty()
    };
    // An emptied commit ends the search.
    let earlier = (1..commit.number)
        .rev()
        .map_while(|number| Commit::read(folder, number).ok());
    if !take_from(commit) {
        for earlier in earlier {
            if take_from(&earlier) {
                break;
            }
        }
    }
    replaced
}

/// Whether other engines see other rows than the commit's, through no one else's files.
pub fn is_unpublished(folder: &Folder, commit: &Commit) -> Result<bool> {
    let staged = names(&folder.staging())?;
    let retired = names(&folder.retirement())?;
    let live = live_names(folder)?;
    for entry in &commit.files {
        let name = &entry.name;
        if !live.contains(name) && (staged.contains(name) || retired.contains(name)) {
            return Ok(true);
        }
        let has_staged_tail = entry
            .tail
            .as_ref()
            .is_some_and(|tail| staged.contains(&tail.staged));
        if has_staged_tail
            && if_found(folder.live(name).open())?.is_some_and(|file| file.size() < entry.bytes)
        {
            return Ok(true);
        }
    }
    Ok(!replaced_among(&live, folder, commit).is_empty())
}

/// Names in the table's folder that are not the table's, and that other engines would read.
pub fn foreign_files(folder: &Folder, commit: Option<&Commit>) -> Result<Vec<String>> {
    let entries = folder.root.list()?;
    let mut own = HashSet::new();
    if let Some(commit) = commit {
        let names = entries
            .iter()
            .map(|entry| stem(&entry.name).to_owned())
            .collect();
        let replaced = replaced_among(&names, folder, commit);
        let names = commit
            .files
            .iter()
            .map(|entry| &entry.name)
            .chain(&replaced);
        own.extend(names.map(|name| folder.live(name).name().to_owned()));
    }
    let visible = entries
        .into_iter()
        .filter(|entry| !entry.is_hidden() || entry.name.ends_with(".parquet"));
    Ok(visible
        .map(|entry| entry.name)
        .filter(|name| !own.contains(name))
        .collect())
}

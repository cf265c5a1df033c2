//! Makes a commit visible to other engines. Every step can be done again, so the next writer
//! finishes what one left.

use std::collections::HashSet;

use lalian_core::Result;
use lalian_io::context::Context;
use lalian_io::formats::DELTA_LOG;
use lalian_io::store::{Entry, Location, if_found};

use crate::commit::{Commit, FileEntry};
use crate::folder::{DATA, Folder, commit_of, is_of_lake, stem};
use crate::lake::{ICEBERG_LOG, Logs, Shown, remove_if_empty};
use crate::part_file::staged_tail;

fn names(folder: &Location) -> Result<HashSet<String>> {
    Ok(folder
        .list()?
        .iter()
        .map(|entry| stem(&entry.name).to_owned())
        .collect())
}

/// Unless it `shows`, a lake table's logs stay as they are. Returns what they show.
pub fn publish(
    folder: &Folder,
    commit: &Commit,
    shows: bool,
    context: &Context,
) -> Result<Option<Shown>> {
    // A commit that is made must be published, even if the job was told to stop.
    let context = context.unstoppable();
    // Nothing may move on the strength of a commit that a power cut could still take back.
    folder.commits().sync_folder()?;
    if !commit.is_lake() && commit.was_lake() {
        Logs::read(folder)?.withdraw()?;
    }
    let put_in_place = || {
        let mut litter = Vec::new();
        if folder.can_move_files() {
            litter = move_files(folder, commit, &context)?;
        }
        let shown = match (commit.is_lake(), shows) {
            (false, _) => None,
            (true, false) => Logs::read(folder)?.shown(),
            (true, true) => Some(Logs::show(folder, commit, &context)?),
        };
        Ok((litter, shown))
    };
    let outcome: Result<_> = put_in_place();
    // Where there are no locks, a faster writer may have brought back a file that was just moved
    // out, or removed one that was about to be read.
    if Commit::is_superseded(folder, commit.number)? {
        return publish(folder, &Commit::current(folder)?, shows, &context);
    }
    let (mut litter, shown) = outcome?;
    litter.extend(unmoved_litter(folder, commit, &context)?);
    context.each_waiting(&litter, Location::remove)?;
    if !commit.is_lake() && commit.was_lake() {
        remove_if_empty(&folder.data())?;
    }
    Ok(shown)
}

/// A file of a later commit may be a living writer's.
fn is_spent(name: &str, commit: &Commit) -> bool {
    commit_of(name).is_some_and(|number| number <= commit.number)
}

/// Returns the staged and the retired files that are of no more use.
fn move_files(folder: &Folder, commit: &Commit, context: &Context) -> Result<Vec<Location>> {
    let mut staged = names(&folder.staging())?;
    let mut retired = names(&folder.retirement())?;
    let live = live_names(folder, commit)?;

    // Old rows go before new ones come, so that no engine ever sees a row twice.
    for name in due_to_leave(&live, folder, commit) {
        // Where a copy over an older backup has left both, the retired file is the one to keep.
        let place = if retired.insert(name.clone()) {
            folder.retired(&name)
        } else {
            staged.insert(name.clone());
            folder.staged(&name)
        };
        if_found(folder.live(&name).rename(&place))?;
    }
    if commit.is_lake() {
        folder.data().create_folder()?;
    }
    sync_live_folders(folder, commit)?;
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
    sync_live_folders(folder, commit)?;

    // Format 1 kept the files that its last commit replaced, and did not list them again.
    if !commit.is_final() {
        for name in commit.replaced() {
            retired.remove(name);
        }
    }
    staged.retain(|name| is_spent(name, commit));
    retired.retain(|name| is_spent(name, commit));
    let staged = staged.iter().map(|name| folder.staged(name));
    Ok(staged
        .chain(retired.iter().map(|name| folder.retired(name)))
        .collect())
}

/// The files that stay where they were written until they are of no more use, and now are: a lake
/// table's replaced rows, and on an object store all others too, with those of dead writers.
fn unmoved_litter(folder: &Folder, commit: &Commit, context: &Context) -> Result<Vec<Location>> {
    if !commit.is_lake() {
        return Ok(Vec::new());
    }
    let kept = commit.kept.iter().map(|file| file.name.as_str());
    let wanted: HashSet<_> = commit
        .files
        .iter()
        .map(|entry| entry.name.as_str())
        .chain(kept)
        .collect();
    let mut places = vec![folder.data()];
    if !folder.can_move_files() {
        places.extend([
            folder.root.clone(),
            folder.notes(),
            folder.staging(),
            folder.retirement(),
        ]);
    }
    let list = || {
        context.each(&places, |place| {
            let mut entries = place.list()?;
            entries.retain(|it| {
                !it.is_folder && is_spent(&it.name, commit) && !wanted.contains(stem(&it.name))
            });
            Ok(Vec::from_iter(
                entries.iter().map(|entry| place.join(&entry.name)),
            ))
        })
    };
    let is_spent_upload = |path: &str| is_spent(path.rsplit('/').next().unwrap_or(path), commit);
    let (litter, ()) = context.join(list, || folder.root.abort_uploads(is_spent_upload))?;
    Ok(litter.concat())
}

fn sync_live_folders(folder: &Folder, commit: &Commit) -> Result<()> {
    if commit.is_lake() || commit.was_lake() {
        if_found(folder.data().sync_folder())?;
    }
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
fn live_names(folder: &Folder, commit: &Commit) -> Result<HashSet<String>> {
    let mut entries = [folder.root.list()?, folder.notes().list()?].concat();
    if commit.is_lake() || commit.was_lake() {
        entries.extend(folder.data().list()?);
    }
    let is_in_place = |name: &&str| folder.live(stem(name)).name() == *name;
    Ok(entries
        .iter()
        .map(|entry| entry.name.as_str())
        .filter(is_in_place)
        .map(|name| stem(name).to_owned())
        .collect())
}

/// The live files that must make way. A lake table's rows need not, since its logs hide them.
fn due_to_leave(live: &HashSet<String>, folder: &Folder, commit: &Commit) -> Vec<String> {
    let mut names = live.clone();
    names.retain(|name| !(commit.is_lake() && is_of_lake(name)));
    replaced_among(&names, folder, commit)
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
        replaced.extend(commit.replaced().filter_map(|name| unknown.take(name)));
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
    if commit.is_lake() && !Logs::read(folder)?.are_level_with(commit) {
        return Ok(true);
    }
    if !folder.can_move_files() {
        return Ok(false);
    }
    let staged = names(&folder.staging())?;
    let retired = names(&folder.retirement())?;
    let live = live_names(folder, commit)?;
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
    Ok(!due_to_leave(&live, folder, commit).is_empty())
}

/// Names in the table's folder that are not the table's, and that other engines would read.
pub fn foreign_files(folder: &Folder, commit: Option<&Commit>) -> Result<Vec<String>> {
    if commit.is_some_and(Commit::is_lake) {
        return Ok(Vec::new());
    }
    let entries = folder.root.list()?;
    let mut own = HashSet::new();
    if commit.is_some_and(Commit::was_lake) {
        own.extend([DATA, ICEBERG_LOG].map(str::to_owned));
    }
    // What a writer leaves that dies before its commit.
    let next = commit.map_or(1, |commit| commit.number + 1);
    let is_staged = |entry: &Entry| commit_of(&entry.name) == Some(next);
    if !folder.can_move_files() && folder.data().list()?.iter().all(is_staged) {
        own.insert(DATA.to_owned());
    }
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
    let visible = entries.into_iter().filter(|entry| {
        let is_other_tables_log = commit.is_none() && entry.name == DELTA_LOG;
        !entry.is_hidden() || entry.name.ends_with(".parquet") || is_other_tables_log
    });
    Ok(visible
        .map(|entry| entry.name)
        .filter(|name| !own.contains(name))
        .collect())
}

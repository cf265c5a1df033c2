//! Output is written where Hive cannot see it and published whole. Old data goes only once the new
//! is safe.

use std::collections::BTreeSet;
use std::sync::Mutex;

use lalian_core::{Result, error, refuse};
use serde::{Deserialize, Serialize};

use crate::context::lock;
use crate::store::{Location, SUCCESS, Transfer, if_found, unique_id};

const SUFFIX: &str = ".staged";
const PLAN: &str = "_plan.json";

/// A hidden folder of files on their way to a destination. Dropping it removes what was not
/// published.
pub struct Staging {
    folder: Location,
    destination: Location,
    tag: String,
    names: Mutex<BTreeSet<String>>,
    is_kept: bool,
}

/// What is left to do once the files in a staging folder are safe.
#[derive(Serialize, Deserialize)]
struct Exchange {
    remove: Vec<String>,
    /// Staged names, and the names that they get.
    publish: Vec<(String, String)>,
}

/// Starts the names of hidden folders that belong to one destination or job. Users' text stays out
/// of them.
fn prefix(role: &str, tag: &str) -> String {
    format!("_lalian-{role}-{:08x}-", crc32fast::hash(tag.as_bytes()))
}

/// Whether a folder of this name holds files that were never published.
pub fn is_staging(name: &str) -> bool {
    name.starts_with("_lalian-staging-")
}

fn set_aside(destination: &Location) -> Location {
    destination
        .parent()
        .join(&(prefix("replaced", destination.name()) + "old"))
}

/// Puts back a folder whose replacement was interrupted, or removes it if its successor is in
/// place.
pub fn recover(destination: &Location) -> Result<()> {
    let old = set_aside(destination);
    match old.exists()? {
        // Half of it, left under this name, could one day be put back.
        true if destination.exists()? => {
            old.discard_folder(&fresh_folder(&destination.parent(), destination.name()))
        }
        true => old.rename(destination),
        false => Ok(()),
    }
}

/// No flag lets output replace a table, whose history nothing else could bring back.
pub fn refuse_to_replace_tables(folder: &Location) -> Result<()> {
    if !folder.exists()? || !folder.is_folder()? {
        return Ok(());
    }
    refuse_table(folder)?;
    let mut inner = folder.list()?.into_iter().filter(|entry| entry.is_folder);
    inner.try_for_each(|entry| refuse_to_replace_tables(&folder.join(&entry.name)))
}

fn refuse_table(folder: &Location) -> Result<()> {
    if folder.join("_lalian").exists()? {
        refuse!(
            Options,
            "{folder} is a table, which this output would destroy",
            hints = ["write to a folder of its own", "move the table away"],
            folder
        );
    }
    Ok(())
}

impl Staging {
    /// For files that will be all of the destination folder.
    pub fn beside(destination: &Location) -> Result<Self> {
        recover(destination)?;
        refuse_to_replace_tables(destination)?;
        Self::within(&destination.parent(), destination, destination.name())
    }

    /// For files that will join others in the destination folder. `job` tells jobs apart that share
    /// the folder.
    pub fn inside(destination: &Location, job: &str) -> Result<Self> {
        // A failed job must not leave an empty destination behind, which would look like a
        // partition.
        let parent = destination.parent();
        let tag = format!("{}/{job}", destination.name());
        sweep(&parent, destination, &tag)?;
        if destination.exists()? {
            refuse_table(destination)?;
            Self::within(destination, destination, &tag)
        } else {
            Self::within(&parent, destination, &tag)
        }
    }

    fn within(parent: &Location, destination: &Location, tag: &str) -> Result<Self> {
        sweep(parent, destination, tag)?;
        let staging = Self {
            folder: fresh_folder(parent, tag),
            destination: destination.clone(),
            tag: tag.to_owned(),
            names: Mutex::default(),
            is_kept: false,
        };
        staging.folder.create_folder()?;
        if !parent.can_rename() {
            // Or the next run would not find a folder that has only unfinished uploads.
            staging.folder.join("_begun").write(&[])?;
        }
        Ok(staging)
    }

    /// Where to write the file that will have this name, which may lie in a subfolder.
    pub fn file(&self, name: &str) -> Result<Location> {
        lock(&self.names).insert(name.to_owned());
        let location = self.staged(name);
        if name.contains('/') {
            location.parent().create_folder()?;
        }
        Ok(location)
    }

    /// Until it is published, no file has a name that a search of subfolders for `*.parquet` would
    /// find.
    pub fn staged(&self, name: &str) -> Location {
        self.folder.join(&format!("{name}{SUFFIX}"))
    }

    /// The files so far, as they will be named.
    pub fn names(&self) -> Vec<String> {
        lock(&self.names).iter().cloned().collect()
    }

    /// Makes the staged files the destination folder, ending with `_SUCCESS`.
    pub fn replace_folder(self) -> Result<()> {
        if !self.folder.can_rename() {
            self.file(SUCCESS)?.write(&[])?;
            let publish = self.names().into_iter().map(|name| (name.clone(), name));
            let earlier = self.destination.files_under()?;
            return self.exchange_files(earlier, publish.collect());
        }
        let mut folders = BTreeSet::new();
        for name in self.names() {
            self.staged(&name).rename(&self.folder.join(&name))?;
            folders.extend(name.rsplit_once('/').map(|(folder, _)| folder.to_owned()));
        }
        self.folder.join(SUCCESS).write(&[])?;
        folders
            .iter()
            .map(|name| self.folder.join(name))
            .chain([self.folder.clone()])
            .try_for_each(|folder| folder.sync_folder())?;
        if self.destination.exists()? {
            self.destination.rename(&set_aside(&self.destination))?;
        }
        let published = self
            .folder
            .rename(&self.destination)
            .and_then(|()| self.destination.parent().sync_folder());
        published.and(recover(&self.destination))
    }

    /// Removes files from the destination, and then moves staged files in under new names. If this
    /// is interrupted, the job's next run finishes it.
    pub fn exchange_files(
        mut self,
        remove: Vec<String>,
        publish: Vec<(String, String)>,
    ) -> Result<()> {
        if !self.folder.can_rename() {
            self.is_kept = true;
            let copy = publish
                .into_iter()
                .map(|(staged, name)| (staged + SUFFIX, name));
            return Transfer::make(
                &self.folder,
                &self.destination,
                &self.tag,
                remove,
                copy.collect(),
            );
        }
        let plan = serde_json::to_vec(&Exchange { remove, publish })
            .map_err(|why| error!(Internal, "cannot write a plan: {why}", why))?;
        self.staged(PLAN).write(&plan)?;
        self.folder.sync_folder()?;
        self.staged(PLAN).rename(&self.folder.join(PLAN))?;
        self.is_kept = true;
        self.folder.sync_folder()?;
        carry_out(&self.folder, &self.destination)
    }
}

fn fresh_folder(parent: &Location, tag: &str) -> Location {
    parent.join(&(prefix("staging", tag) + &unique_id()))
}

/// Finishes or removes what earlier runs left in `parent`.
fn sweep(parent: &Location, destination: &Location, tag: &str) -> Result<()> {
    if !parent.can_rename() {
        Transfer::finish(&destination.parent(), tag)?;
    }
    for entry in parent
        .list()?
        .iter()
        .filter(|entry| entry.name.starts_with(&prefix("staging", tag)))
    {
        if !parent.can_rename() {
            parent.join(&entry.name).remove_folder()?;
            continue;
        }
        // Moved first, so that its writer, if it lives, fails instead of publishing a part of it.
        let left = fresh_folder(parent, tag);
        if if_found(parent.join(&entry.name).rename(&left))?.is_some() {
            carry_out(&left, destination)?;
        }
    }
    Ok(())
}

/// Does what a staging folder's plan says, if it has got as far as one, and removes the folder.
fn carry_out(folder: &Location, destination: &Location) -> Result<()> {
    if let Some(bytes) = if_found(folder.join(PLAN).read())? {
        let damaged = |why: &dyn std::fmt::Display| {
            error!(
                Damaged,
                "{folder} is damaged ({why})",
                hints = ["remove it"],
                folder,
                why
            )
        };
        let plan: Exchange = serde_json::from_slice(&bytes).map_err(|why| damaged(&why))?;
        let names = plan
            .publish
            .iter()
            .flat_map(|(staged, name)| [staged, name])
            .chain(&plan.remove);
        if names
            .flat_map(|name| name.split(std::path::is_separator))
            .any(|part| part == "..")
        {
            return Err(damaged(&"its plan names a file in another folder"));
        }
        destination.create_folder()?;
        plan.remove
            .iter()
            .try_for_each(|name| destination.join(name).remove())?;
        for (staged, name) in &plan.publish {
            let place = destination.join(name);
            if if_found(folder.join(&format!("{staged}{SUFFIX}")).claim(&place))? == Some(false) {
                refuse!(Io, "cannot create {place}: it exists already", place);
            }
        }
        destination.sync_folder()?;
    }
    folder.remove_folder()
}

impl Drop for Staging {
    /// What cannot be removed now, the next run removes.
    fn drop(&mut self) {
        if !self.is_kept {
            _ = self.folder.remove_folder();
        }
    }
}

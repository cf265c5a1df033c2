//! Stands in for the renaming of a folder, in a store that can only copy and remove.
//!
//! The steps are written down first, and each can be done again, so whoever finds the note finishes
//! them. Meanwhile the destination has no `_SUCCESS`.

use lalian_core::{Code, Result, error, refuse};
use serde::{Deserialize, Serialize};

use super::{Location, Put, if_found, unique_id};

const PREFIX: &str = "_lalian-transfer-";
pub const SUCCESS: &str = "_SUCCESS";

/// Removes files from one folder, copies files into it from another, and removes that other.
#[derive(Serialize, Deserialize)]
pub struct Transfer {
    id: String,
    /// Both folders count from that of the note, so a copied warehouse leads into no other.
    from: String,
    to: String,
    remove: Vec<String>,
    /// Each file's path in the one folder, and in the other.
    copy: Vec<(String, String)>,
}

fn note_in(folder: &Location, tag: &str) -> Location {
    folder.join(&format!("{PREFIX}{:08x}", crc32fast::hash(tag.as_bytes())))
}

impl Transfer {
    /// The note lies in the nearest folder above both, under a name that `tag` decides.
    pub fn make(
        from: &Location,
        to: &Location,
        tag: &str,
        mut remove: Vec<String>,
        mut copy: Vec<(String, String)>,
    ) -> Result<()> {
        let mut home = to.parent();
        while from.path_within(&home).is_none() {
            home = home.parent();
        }
        let is_marked = remove.iter().any(|path| path == SUCCESS);
        remove.retain(|path| copy.iter().all(|(_, new)| new != path));
        copy.sort_by_key(|(_, new)| new == SUCCESS);
        let transfer = Self {
            id: unique_id(),
            from: from.path_within(&home).unwrap_or_default().to_owned(),
            to: to.path_within(&home).unwrap_or_default().to_owned(),
            remove,
            copy,
        };
        let overtaken = || {
            error!(
                Conflict,
                "another lalian is writing {to}",
                hints = ["run the command again"],
                to
            )
        };
        let note = note_in(&home, tag);
        let bytes = serde_json::to_vec(&transfer).map_err(|why| error!(Internal, "{why}", why))?;
        if !note.put(&bytes, Put::IfAbsent)? {
            return Err(overtaken());
        }
        if !transfer.has_its_files(&home)? {
            return note.remove().and(Err(overtaken()));
        }
        // No one else does this, since it would take back the last copy.
        if is_marked {
            to.join(SUCCESS).remove()?;
        }
        if !transfer.copy_files(&home)? {
            let found = to.files_under()?;
            if !transfer.copy.iter().all(|(_, new)| found.contains(new)) {
                return note.remove().and(Err(overtaken()));
            }
        }
        transfer.conclude(&note)
    }

    /// Finishes the transfer of this tag, if one was interrupted.
    pub fn finish(home: &Location, tag: &str) -> Result<()> {
        Self::finish_noted(&note_in(home, tag))
    }

    /// Finishes all that were interrupted, at any depth.
    pub fn finish_all_under(folder: &Location) -> Result<()> {
        if folder.can_rename() {
            return Ok(());
        }
        let files = folder.files_under()?;
        let mut notes = files
            .iter()
            .map(|path| folder.join(path))
            .filter(|file| file.name().starts_with(PREFIX));
        notes.try_for_each(|note| Self::finish_noted(&note))
    }

    fn finish_noted(note: &Location) -> Result<()> {
        let Some(bytes) = if_found(note.read())? else {
            return Ok(());
        };
        let transfer = serde_json::from_slice::<Self>(&bytes).ok();
        let Some(transfer) = transfer.filter(|transfer| !transfer.from.is_empty()) else {
            refuse!(Damaged, "{note} is damaged", hints = ["remove it"], note);
        };
        // Its files go only once all are copied.
        if transfer.has_its_files(&note.parent())? {
            transfer.copy_files(&note.parent())?;
        }
        transfer.conclude(note)
    }

    fn has_its_files(&self, home: &Location) -> Result<bool> {
        let found = home.join(&self.from).files_under()?;
        Ok(self.copy.iter().all(|(old, _)| found.contains(old)))
    }

    /// False if someone else has removed them meanwhile.
    fn copy_files(&self, home: &Location) -> Result<bool> {
        let from = home.join(&self.from);
        let to = home.join(&self.to);
        self.remove
            .iter()
            .try_for_each(|path| to.join(path).remove())?;
        match self
            .copy
            .iter()
            .try_for_each(|(old, new)| from.join(old).copy(&to.join(new)))
        {
            Err(error) if error.code() == Code::NotFound => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn conclude(&self, note: &Location) -> Result<()> {
        note.parent().join(&self.from).remove_folder()?;
        note.remove()
    }
}

impl Location {
    /// Moves a file over any other. Without renaming it is copied, and for a moment has both names.
    pub fn move_file(&self, to: &Self) -> Result<()> {
        if self.can_rename() {
            return self.rename(to);
        }
        self.copy(to)?;
        self.remove()
    }

    /// Moves a folder to a free name. See [`Transfer::finish_all_under`].
    pub fn move_folder(&self, to: &Self) -> Result<()> {
        if self.can_rename() {
            return self.rename(to);
        }
        let files = self
            .files_under()?
            .into_iter()
            .map(|path| (path.clone(), path));
        Transfer::make(self, to, to.name(), Vec::new(), files.collect())
    }

    /// Removes a folder so that no half of it stays under its name. It may pass through `bin`.
    pub fn discard_folder(&self, bin: &Self) -> Result<()> {
        if !self.can_rename() {
            return Transfer::make(self, self, self.name(), Vec::new(), Vec::new());
        }
        bin.remove_folder()?;
        self.rename(bin)?;
        bin.remove_folder()
    }
}

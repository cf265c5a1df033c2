//! The names in a table's folder.
//!
//! ```text
//! part-000007-5f3c9a0b12de-0001.parquet     the zipper table
//! data/rows-000007-….parquet                the same in a lake table, beside its two logs
//! _lalian/commits/0000000007.json           commit 7
//! _lalian/notes/note-….notes                what loads said without effect
//! _lalian/staged/….staged                   files of a commit to come, or not yet published
//! _lalian/retired/….retired                 replaced files, kept for undo and for slow readers
//! ```
//!
//! Nothing under `_lalian/` is named `*.parquet`, since some readers search subfolders.
//!
//! An object store cannot move a file, so there it is staged in its place, and stays there.

use std::fmt;

use lalian_core::engine::table::{FileKind, Layout};
use lalian_core::engine::terms::Control;
use lalian_core::{Result, refuse};
use lalian_io::store::Location;

pub const DATA: &str = "data";

#[derive(Clone)]
pub struct Folder {
    pub root: Location,
}

impl fmt::Display for Folder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(out)
    }
}

impl Folder {
    fn own(&self, name: &str) -> Location {
        self.root.join("_lalian").join(name)
    }

    pub fn can_move_files(&self) -> bool {
        self.root.can_rename()
    }

    pub fn admit(&self, layout: Layout) -> Result<()> {
        if layout == Layout::Folder && !self.can_move_files() {
            refuse!(
                Options,
                "this would leave {folder} a plain folder, and in an object store a table must \
                 have the layout lake",
                hints = ["convert a folder that was copied there, with {alter} and {layout} lake"],
                folder = self,
                layout = Control::Layout,
                alter = Control::Alter
            );
        }
        Ok(())
    }

    pub fn data(&self) -> Location {
        self.root.join(DATA)
    }

    pub fn lock(&self) -> Location {
        self.own("lock")
    }

    pub fn commits(&self) -> Location {
        self.own("commits")
    }

    pub fn notes(&self) -> Location {
        self.own("notes")
    }

    pub fn staging(&self) -> Location {
        self.own("staged")
    }

    pub fn retirement(&self) -> Location {
        self.own("retired")
    }

    pub fn commit(&self, number: u64) -> Location {
        self.commits().join(&format!("{number:010}.json"))
    }

    pub fn live(&self, name: &str) -> Location {
        if name.starts_with("note-") {
            self.notes().join(&format!("{name}.notes"))
        } else if is_of_lake(name) {
            self.data().join(&format!("{name}.parquet"))
        } else {
            self.root.join(&format!("{name}.parquet"))
        }
    }

    pub fn staged(&self, name: &str) -> Location {
        if !self.can_move_files() && (is_of_lake(name) || name.starts_with("note-")) {
            return self.live(name);
        }
        self.staging().join(&format!("{name}.staged"))
    }

    /// The folders that [`Self::staged`] leads into.
    pub fn staging_places(&self) -> Vec<Location> {
        if self.can_move_files() {
            vec![self.staging()]
        } else {
            vec![self.staging(), self.data(), self.notes()]
        }
    }

    pub fn retired(&self, name: &str) -> Location {
        self.retirement().join(&format!("{name}.retired"))
    }
}

/// What a staged file is for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Rows(FileKind, Layout),
    Tails,
    Commit,
    /// An empty file by which other machines know that they see this folder.
    Witness,
}

impl Purpose {
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Rows(FileKind::Versions, Layout::Folder) => "part",
            Self::Rows(FileKind::Versions, Layout::Lake) => "rows",
            Self::Rows(FileKind::Notes, _) => "note",
            Self::Tails => "tails",
            Self::Commit => "record",
            Self::Witness => "witness",
        }
    }
}

/// A name tells where its file lies, so that both layouts' can be kept side by side for `undo`.
pub fn is_of_lake(name: &str) -> bool {
    name.starts_with("rows-")
}

/// A name that is never used again: it holds the commit's number and the writer's id.
pub fn file_name(purpose: Purpose, commit: u64, writer: &str, sequence: usize) -> String {
    format!("{}-{commit:06}-{writer}-{sequence:04}", purpose.prefix())
}

/// The commit for which a file was written, and its writer, if lalian named it.
pub fn origin_of(name: &str) -> Option<(u64, &str)> {
    let is_plain = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    match stem(name).split('-').collect::<Vec<_>>()[..] {
        [_, commit, writer, sequence]
            if is_plain && writer.len() == 12 && sequence.parse::<u64>().is_ok() =>
        {
            Some((commit.parse().ok()?, writer))
        }
        _ => None,
    }
}

pub fn commit_of(name: &str) -> Option<u64> {
    origin_of(name).map(|(commit, _)| commit)
}

/// A file's name without its extension.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

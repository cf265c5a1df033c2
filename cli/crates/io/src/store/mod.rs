//! Where files live. Every store gives the same few operations, and all that lalian promises rests
//! on them alone.

mod draft;
mod hdfs;
mod local;
mod location;
mod object;
mod source;
mod transfer;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

pub use self::hdfs::{HdfsSettings, give_up_on};
pub use self::local::LocalFile;
pub use self::location::{Location, if_found};
pub use self::source::{ByteSource, ReadAhead, SourceReader};
pub use self::transfer::{SUCCESS, Transfer};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

impl Entry {
    /// Hive, Spark and Trino skip such names.
    pub fn is_hidden(&self) -> bool {
        self.name.starts_with(['_', '.'])
    }
}

pub trait Sink: Write + Send {
    /// Makes the bytes durable. The file's name is durable once its folder is synced.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// Held by one writer at a time, and let go when it is dropped or its process dies.
pub type Lock = Box<dyn Send + Sync>;

pub enum Locking {
    Taken(Lock),
    /// Another writer has it.
    Busy,
    /// Writers then meet only at the commit, which one of them loses.
    Unsupported,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Put {
    IfAbsent,
    Over,
}

/// A store makes a file appear whole either by [`Self::rename`] and [`Self::claim`], or by
/// [`Self::put`].
pub trait Store: Send + Sync {
    /// What stands before a path in messages and DDL.
    fn prefix(&self) -> &str {
        ""
    }

    /// The one spelling of a path, which need not exist yet: absolute, with no link and no `..`.
    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        Ok(path.into())
    }

    /// Whether another process that opens the path finds the same bytes, as it would not in a pipe.
    fn is_lasting(&self, _path: &str) -> bool {
        true
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>>;

    /// The paths of the files at any depth, counted from the folder.
    fn files_under(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut paths = Vec::new();
        for Entry { name, is_folder } in self.list(folder)? {
            if is_folder {
                let inner = self.files_under(&format!("{folder}/{name}"))?;
                paths.extend(inner.iter().map(|path| format!("{name}/{path}")));
            } else {
                paths.push(name);
            }
        }
        Ok(paths)
    }

    fn is_folder(&self, path: &str) -> io::Result<bool>;

    fn open(&self, path: &str) -> io::Result<Arc<dyn ByteSource>>;

    /// The same for a table's file, which may be taken away from a writer that seems to have died.
    fn open_own(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        self.open(path)
    }

    /// A new file, under a name that is free.
    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>>;

    /// A new, finished file of these bytes.
    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut sink = self.create(path)?;
        sink.write_all(bytes)?;
        sink.finish()
    }

    /// Makes a file appear whole.
    fn put(&self, _path: &str, _bytes: &[u8], _put: Put) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Copies a file over any other, in a store that cannot rename it.
    fn copy(&self, _from: &str, _to: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// A new, finished file of another's first `kept` bytes and then `tail`, by the store's
    /// cheapest means.
    fn copy_with_tail(&self, from: &str, kept: u64, tail: &[u8], to: &str) -> io::Result<()> {
        let source = self.open(from)?;
        let mut sink = self.create(to)?;
        io::copy(&mut SourceReader::new(source, 0..kept), &mut sink)?;
        sink.write_all(tail)?;
        sink.finish()
    }

    /// Whether a file can grow without changing what another name holds.
    fn can_append(&self, _path: &str) -> io::Result<bool> {
        Ok(false)
    }

    /// Makes `tail` stand durably at `offset`, the file's old end, however much of it an earlier
    /// try wrote.
    fn append(&self, _path: &str, _offset: u64, _tail: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn can_rename(&self) -> bool {
        false
    }

    /// Moves a file or folder in one step, over any file of that name.
    fn rename(&self, _from: &str, _to: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Moves a file in one step, unless the name is taken.
    fn claim(&self, _from: &str, _to: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn remove(&self, path: &str) -> io::Result<()>;

    /// Removes a folder with all that it holds.
    fn remove_folder(&self, folder: &str) -> io::Result<()>;

    /// Gives up the files in a folder that were begun and cannot be seen, by their paths in it.
    fn abort_uploads(&self, _folder: &str, _is_spent: &dyn Fn(&str) -> bool) -> io::Result<()> {
        Ok(())
    }

    /// Makes a folder and its parents, durably.
    fn create_folder(&self, folder: &str) -> io::Result<()>;

    /// Makes the names in a folder durable.
    fn sync_folder(&self, _folder: &str) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self, _path: &str) -> io::Result<Locking> {
        Ok(Locking::Unsupported)
    }

    /// A lock that may outlive a killed holder by a minute.
    fn try_lease(&self, path: &str) -> io::Result<Locking> {
        self.try_lock(path)
    }
}

/// A name that no other writer, here or elsewhere, will choose.
pub fn unique_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!(
        "{:012x}",
        RandomState::new().hash_one(std::process::id()) >> 16
    )
}

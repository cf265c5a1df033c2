//! Where files live. Every store gives the same few operations, and all that lalian promises rests on them alone.

#[cfg(test)]
pub mod faulty;
mod hdfs;
mod local;

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use lalian_core::{Code, Error, Result, refuse};

pub use self::hdfs::HdfsSettings;
pub use self::local::LocalFile;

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

pub trait Source: Send + Sync {
    fn size(&self) -> u64;

    /// Exactly these bytes, or an error.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;
}

pub trait Sink: Write + Send {
    /// Makes the bytes durable. The file's name is durable once its folder is synced.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// Held by one writer at a time, and let go when it is dropped or its process dies.
pub type Lock = Box<dyn Send + Sync>;

pub trait Store: Send + Sync {
    /// What stands before a path in messages and DDL.
    fn prefix(&self) -> &str {
        ""
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>>;

    fn is_folder(&self, path: &str) -> io::Result<bool>;

    fn open(&self, path: &str) -> io::Result<Arc<dyn Source>>;

    /// A new file. An existing one is an error.
    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>>;

    /// A new, finished file of another's first `kept` bytes and then `tail`, by the store's cheapest means.
    fn copy_with_tail(&self, from: &str, kept: u64, tail: &[u8], to: &str) -> io::Result<()> {
        let (source, mut sink) = (self.open(from)?, self.create(to)?);
        io::copy(&mut SourceReader::new(source, 0..kept), &mut sink)?;
        sink.write_all(tail)?;
        sink.finish()
    }

    /// Whether a file can grow without changing what another name holds.
    fn can_append(&self, _path: &str) -> io::Result<bool> {
        Ok(true)
    }

    /// Makes `tail` stand durably at `offset`, the file's old end, however much of it an earlier try wrote.
    fn append(&self, path: &str, offset: u64, tail: &[u8]) -> io::Result<()>;

    /// Moves a file or folder in one step, over any file of that name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Moves a file in one step, unless the name is taken.
    fn claim(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove(&self, path: &str) -> io::Result<()>;

    /// Removes a folder with all that it holds.
    fn remove_folder(&self, folder: &str) -> io::Result<()>;

    /// Makes a folder and its parents, durably.
    fn create_folder(&self, folder: &str) -> io::Result<()>;

    /// Makes the names in a folder durable.
    fn sync_folder(&self, _folder: &str) -> io::Result<()> {
        Ok(())
    }

    /// Takes the lock of this name, or nothing if another has it. A store with no locks always says yes.
    fn try_lock(&self, _path: &str) -> io::Result<Option<Lock>> {
        Ok(Some(Box::new(())))
    }
}

/// A path in a store. Its operations fail with errors that name it.
#[derive(Clone)]
pub struct Location {
    store: Arc<dyn Store>,
    path: String,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.store.prefix(), self.path)
    }
}

impl Location {
    pub fn new(store: Arc<dyn Store>, path: &str) -> Self {
        let trimmed = path.trim_end_matches('/');
        Self { store, path: if trimmed.is_empty() { path } else { trimmed }.to_owned() }
    }

    /// A local path, or a `file://` or `hdfs://` address.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, &HdfsSettings::default())
    }

    pub fn parse_with(text: &str, hdfs: &HdfsSettings) -> Result<Self> {
        match text.split_once("://") {
            None if text.is_empty() => refuse!(Options, "a path is empty; is a variable unset?"),
            None => Ok(Self::new(Arc::new(local::Local), text)),
            Some(("file", path)) => Ok(Self::new(Arc::new(local::Local), path)),
            Some((scheme @ ("hdfs" | "viewfs"), rest)) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::new(Arc::new(hdfs::Hdfs::connect(scheme, authority, hdfs)?), &format!("/{path}")))
            }
            Some((scheme, _)) => {
                refuse!(Options, "lalian keeps files on local disks and in hdfs://, not in {scheme}://")
            }
        }
    }

    /// A path on a Hadoop file system such as `hdfs://namenode:8020` or `file:///`.
    pub fn on_file_system(file_system: &str, path: &str, hdfs: &HdfsSettings) -> Result<Self> {
        match file_system.split_once(':') {
            Some(("file", _)) => Self::parse(path),
            Some((_, rest)) if rest.starts_with("//") => {
                Self::parse_with(&format!("{}{}", file_system.trim_end_matches('/'), hdfs::absolute(path)), hdfs)
            }
            _ => refuse!(Options, "{file_system} is no file system; write it as hdfs://namenode:8020 or file:///"),
        }
    }

    /// A path on the file system that Hadoop's configuration names. With none that is the local one, as in Hadoop.
    pub fn on_default_file_system(path: &str, hdfs: &HdfsSettings) -> Result<Self> {
        if hdfs::is_default(hdfs)? {
            Self::parse_with(&format!("hdfs://{}", hdfs::absolute(path)), hdfs)
        } else {
            Self::parse(path)
        }
    }

    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        Self { store: self.store.clone(), path: format!("{}/{name}", self.path.trim_end_matches('/')) }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    #[must_use]
    pub fn parent(&self) -> Self {
        Self::new(self.store.clone(), self.path.rfind('/').map_or(".", |slash| &self.path[..=slash]))
    }

    /// The address by which another program finds it from any folder.
    pub fn address(&self) -> Result<String> {
        if !self.store.prefix().is_empty() {
            return Ok(self.to_string());
        }
        Ok(format!("file://{}", std::path::absolute(&self.path).map_err(self.failure("find"))?.display()))
    }

    /// Turns a failure to do something here into an error.
    pub fn failure(&self, verb: &str) -> impl Fn(io::Error) -> Error {
        move |error| {
            let code = if error.kind() == ErrorKind::NotFound { Code::NotFound } else { Code::Io };
            let way_out = match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "; free some space and run the command again",
                ErrorKind::NotADirectory => {
                    "; a file stands where a folder should, and a table's folder comes before the input files"
                }
                _ => "",
            };
            Error::new(code, format!("cannot {verb} {self}: {error}{way_out}"))
        }
    }

    /// The folder's entries in name order, or none if there is no such folder.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = if_found(self.store.list(&self.path).map_err(self.failure("list")))?.unwrap_or_default();
        entries.sort();
        Ok(entries)
    }

    pub fn is_folder(&self) -> Result<bool> {
        self.store.is_folder(&self.path).map_err(self.failure("read"))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(if_found(self.is_folder())?.is_some())
    }

    pub fn open(&self) -> Result<Arc<dyn Source>> {
        self.store.open(&self.path).map_err(self.failure("read"))
    }

    pub fn read(&self) -> Result<Bytes> {
        let source = self.open()?;
        source.read(0..source.size()).map_err(self.failure("read"))
    }

    pub fn create(&self) -> Result<Box<dyn Sink>> {
        self.store.create(&self.path).map_err(self.failure("create"))
    }

    /// Creates the file with these bytes, and makes them durable.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut sink = self.create()?;
        sink.write_all(bytes).and_then(|()| sink.finish()).map_err(self.failure("write"))
    }

    /// Creates the file with all of a source's bytes, and makes them durable.
    pub fn write_from(&self, source: &Arc<dyn Source>) -> Result<()> {
        let mut sink = self.create()?;
        io::copy(&mut SourceReader::whole(source), &mut sink).and_then(|_| sink.finish()).map_err(self.failure("write"))
    }

    pub fn copy_with_tail(&self, kept: u64, tail: &[u8], to: &Self) -> Result<()> {
        self.store.copy_with_tail(&self.path, kept, tail, &to.path).map_err(to.failure("write"))
    }

    pub fn can_append(&self) -> Result<bool> {
        self.store.can_append(&self.path).map_err(self.failure("read"))
    }

    pub fn append(&self, offset: u64, tail: &[u8]) -> Result<()> {
        self.store.append(&self.path, offset, tail).map_err(self.failure("append to"))
    }

    pub fn rename(&self, to: &Self) -> Result<()> {
        self.store.rename(&self.path, &to.path).map_err(self.failure("move"))
    }

    pub fn claim(&self, to: &Self) -> Result<()> {
        self.store.claim(&self.path, &to.path).map_err(to.failure("create"))
    }

    /// Removes the file, if it is there.
    pub fn remove(&self) -> Result<()> {
        if_found(self.store.remove(&self.path).map_err(self.failure("remove"))).map(drop)
    }

    /// Removes the folder with all that it holds, if it is there.
    pub fn remove_folder(&self) -> Result<()> {
        if_found(self.store.remove_folder(&self.path).map_err(self.failure("remove"))).map(drop)
    }

    pub fn create_folder(&self) -> Result<()> {
        self.store.create_folder(&self.path).map_err(self.failure("create"))
    }

    pub fn sync_folder(&self) -> Result<()> {
        self.store.sync_folder(&self.path).map_err(self.failure("sync"))
    }

    /// Takes the lock of this name, waiting for its holder to finish or die.
    pub fn lock(&self, work: &crate::work::Work, of: &dyn fmt::Display) -> Result<Lock> {
        let mut has_told = false;
        loop {
            if let Some(lock) = self.store.try_lock(&self.path).map_err(self.failure("lock"))? {
                return Ok(lock);
            }
            if !std::mem::replace(&mut has_told, true) {
                work.notice(&format!("waiting for another lalian that is writing {of}"));
            }
            work.sleep(std::time::Duration::from_millis(50))?;
        }
    }
}

/// Makes a missing file no error.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == Code::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// A name that no other writer, here or elsewhere, will choose.
pub fn unique_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:012x}", RandomState::new().hash_one(std::process::id()) >> 16)
}

/// Reads a range of a source from its front.
pub struct SourceReader {
    source: Arc<dyn Source>,
    unread: Range<u64>,
    buffer: Bytes,
    step: u64,
}

impl SourceReader {
    pub fn new(source: Arc<dyn Source>, range: Range<u64>) -> Self {
        Self { source, unread: range, buffer: Bytes::new(), step: 2 << 10 }
    }

    pub fn whole(source: &Arc<dyn Source>) -> Self {
        Self::new(source.clone(), 0..source.size())
    }
}

impl Read for SourceReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.buffer.is_empty() && !self.unread.is_empty() {
            // Reads grow, since one caller wants a page's header and another the whole file.
            self.step = (self.step * 4).min(4 << 20);
            let end = self.unread.end.min(self.unread.start + self.step);
            self.buffer = self.source.read(self.unread.start..end)?;
            self.unread.start = end;
        }
        let taken = self.buffer.split_to(into.len().min(self.buffer.len()));
        into[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}

impl Source for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let is_inside = range.start <= range.end && range.end <= self.size();
        is_inside.then(|| self.slice(range.start as usize..range.end as usize)).ok_or(ErrorKind::UnexpectedEof.into())
    }
}

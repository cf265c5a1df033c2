//! A path in a store, whose operations fail with errors that name it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Bytes;
use lalian_core::{Code, Error, Result, error, refuse};

use super::{
    ByteSource, Entry, HdfsSettings, Lock, Locking, Put, Sink, SourceReader, Store, hdfs, local,
    object,
};
use crate::context::Context;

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
        Self {
            store,
            path: if trimmed.is_empty() { path } else { trimmed }.to_owned(),
        }
    }

    fn local(path: &str) -> Self {
        Self::new(
            Arc::new(local::Local),
            &path.replace(std::path::MAIN_SEPARATOR, "/"),
        )
    }

    /// A local path, or an address such as `file://`, `hdfs://` or `s3://`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, &HdfsSettings::default())
    }

    pub fn parse_with(text: &str, hdfs: &HdfsSettings) -> Result<Self> {
        match text.split_once("://") {
            None if text.is_empty() => {
                refuse!(Options, "a path is empty", hints = ["is a variable unset?"])
            }
            None => match text.split_once(":/") {
                // Hadoop's spelling of an address with no host.
                Some((scheme @ ("file" | "hdfs" | "viewfs"), path)) => {
                    Self::parse_with(&format!("{scheme}:///{path}"), hdfs)
                }
                Some((scheme @ ("s3" | "s3a" | "oss"), _)) => refuse!(
                    Options,
                    "an address in an object store has two slashes, as in {scheme}://bucket/path",
                    scheme
                ),
                _ => Ok(Self::local(text)),
            },
            Some(("file", path)) => Ok(Self::local(path)),
            Some((scheme @ ("hdfs" | "viewfs"), rest)) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::new(
                    Arc::new(hdfs::Hdfs::connect(scheme, authority, hdfs)?),
                    &format!("/{path}"),
                ))
            }
            Some((scheme @ ("s3" | "s3a" | "oss"), rest)) => {
                let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
                let bucket = object::Bucket::open(scheme, bucket, &hdfs.config)?;
                let mut location = Self::new(Arc::new(bucket), "/");
                // As in Hadoop. The store itself would take these for names.
                for name in path.split('/') {
                    location = match name {
                        "" | "." => location,
                        ".." => location.parent(),
                        name => location.join(name),
                    };
                }
                Ok(location)
            }
            Some((scheme, _)) => {
                refuse!(
                    Options,
                    "lalian keeps files on local disks and in hdfs://, s3://, s3a:// and oss://, \
                     not in {scheme}://",
                    scheme
                )
            }
        }
    }

    /// A path on a Hadoop file system such as `hdfs://namenode:8020` or `file:///`.
    pub fn on_file_system(file_system: &str, path: &str, hdfs: &HdfsSettings) -> Result<Self> {
        match file_system.split_once(':') {
            Some(("file", _)) => Self::parse(path),
            Some((_, rest)) if rest.starts_with("//") => Self::parse_with(
                &format!(
                    "{}{}",
                    file_system
                        .strip_suffix('/')
                        .filter(|it| !it.ends_with(":/"))
                        .unwrap_or(file_system),
                    hdfs::absolute(path)
                ),
                hdfs,
            ),
            _ => refuse!(
                Options,
                "{file_system} is no file system",
                hints = ["write it as hdfs://namenode:8020 or file:///"],
                file_system
            ),
        }
    }

    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        Self {
            store: self.store.clone(),
            path: format!("{}/{name}", self.path.trim_end_matches('/')),
        }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    #[must_use]
    pub fn parent(&self) -> Self {
        Self::new(
            self.store.clone(),
            self.path
                .rfind('/')
                .map_or(".", |slash| &self.path[..=slash]),
        )
    }

    /// Its path from a folder of the same store, if it is that or lies in it.
    pub(super) fn path_within(&self, folder: &Self) -> Option<&str> {
        match self.path.strip_prefix(folder.path.trim_end_matches('/'))? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        }
    }

    /// The address by which another program finds it from any folder.
    pub fn address(&self) -> Result<String> {
        if !self.store.prefix().is_empty() {
            return Ok(self.to_string());
        }
        Ok(format!(
            "file://{}",
            std::path::absolute(&self.path)
                .map_err(self.failure("find"))?
                .display()
        ))
    }

    /// The address of a file that another process can read again.
    pub fn lasting_address(&self) -> Option<String> {
        if self.store.is_lasting(&self.path) {
            self.address().ok()
        } else {
            None
        }
    }

    /// What an executor says of an address at which it finds nothing.
    pub fn out_of_reach(address: &str, why: &Error) -> Error {
        error!(
            NotFound,
            "Spark's executors cannot reach {address}",
            hints = [
                "keep it on HDFS, in an object store or in a folder that every machine mounts, \
                 and give the executors its configuration, as with --conf \
                 spark.executorEnv.HADOOP_CONF_DIR=FOLDER"
            ],
            address
        )
        .caused_by(why.clone())
    }

    /// Whether the other is this path or lies inside it, however the two are spelled.
    pub fn holds(&self, other: &Self) -> Result<bool> {
        let resolved = |place: &Self| {
            place
                .store
                .resolve(&place.path)
                .map_err(place.failure("find"))
        };
        let ours = self.store.prefix();
        let theirs = other.store.prefix();
        if ours.is_empty() != theirs.is_empty() || !resolved(other)?.starts_with(resolved(self)?) {
            return Ok(false);
        }
        if !self.can_rename() || !other.can_rename() {
            return Ok(ours.replacen("s3a:", "s3:", 1) == theirs.replacen("s3a:", "s3:", 1));
        }
        // Two names may be those of one cluster.
        Ok(ours == theirs || Self::new(self.store.clone(), &other.path).exists()?)
    }

    /// Turns a failure to do something here into an error.
    pub fn failure(&self, verb: &str) -> impl Fn(io::Error) -> Error {
        move |error| {
            let place = self;
            if error.kind() == ErrorKind::NotFound {
                return error!(
                    NotFound,
                    "cannot {verb} {place}: {error}", verb, place, error
                );
            }
            let failure = error!(Io, "cannot {verb} {place}: {error}", verb, place, error);
            match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                    failure.with_hint("free some space and run the command again", None)
                }
                ErrorKind::NotADirectory => failure.with_hint(
                    "a file stands where a folder should, and a table's folder comes before the \
                     input files",
                    None,
                ),
                _ => failure,
            }
        }
    }

    /// The folder's entries in name order, or none if there is no such folder.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = if_found(self.store.list(&self.path).map_err(self.failure("list")))?
            .unwrap_or_default();
        entries.sort();
        Ok(entries)
    }

    /// The paths of the files at any depth, in order; none if there is no such folder.
    pub fn files_under(&self) -> Result<Vec<String>> {
        let paths = self
            .store
            .files_under(&self.path)
            .map_err(self.failure("list"));
        let mut paths = if_found(paths)?.unwrap_or_default();
        paths.sort();
        Ok(paths)
    }

    pub fn is_folder(&self) -> Result<bool> {
        self.store
            .is_folder(&self.path)
            .map_err(self.failure("read"))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(if_found(self.is_folder())?.is_some())
    }

    pub fn open(&self) -> Result<Arc<dyn ByteSource>> {
        self.store.open(&self.path).map_err(self.failure("read"))
    }

    /// A file to which only lalian appends.
    pub fn open_own(&self) -> Result<Arc<dyn ByteSource>> {
        self.store
            .open_own(&self.path)
            .map_err(self.failure("read"))
    }

    pub fn read(&self) -> Result<Bytes> {
        let source = self.open()?;
        source.read(0..source.size()).map_err(self.failure("read"))
    }

    pub fn create(&self) -> Result<Box<dyn Sink>> {
        self.store
            .create(&self.path)
            .map_err(self.failure("create"))
    }

    /// Creates the file with these bytes, and makes them durable.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.store
            .write(&self.path, bytes)
            .map_err(self.failure("write"))
    }

    /// False if it had to be absent and is not.
    pub(super) fn put(&self, bytes: &[u8], put: Put) -> Result<bool> {
        unless_taken(self.store.put(&self.path, bytes, put)).map_err(self.failure("write"))
    }

    pub(super) fn copy(&self, to: &Self) -> Result<()> {
        self.store
            .copy(&self.path, &to.path)
            .map_err(to.failure("write"))
    }

    /// Creates the file with all of a source's bytes, which may be another store's, and makes them
    /// durable.
    pub fn write_from(&self, source: &Arc<dyn ByteSource>) -> Result<()> {
        let mut sink = self.create()?;
        io::copy(&mut SourceReader::whole(source), &mut sink)
            .and_then(|_| sink.finish())
            .map_err(self.failure("write"))
    }

    pub fn copy_with_tail(&self, kept: u64, tail: &[u8], to: &Self) -> Result<()> {
        self.store
            .copy_with_tail(&self.path, kept, tail, &to.path)
            .map_err(to.failure("write"))
    }

    pub fn can_append(&self) -> Result<bool> {
        self.store
            .can_append(&self.path)
            .map_err(self.failure("read"))
    }

    pub fn append(&self, offset: u64, tail: &[u8]) -> Result<()> {
        self.store
            .append(&self.path, offset, tail)
            .map_err(self.failure("append to"))
    }

    /// An object store cannot, and has no folders of its own either.
    pub fn can_rename(&self) -> bool {
        self.store.can_rename()
    }

    pub fn rename(&self, to: &Self) -> Result<()> {
        self.store
            .rename(&self.path, &to.path)
            .map_err(self.failure("move"))
    }

    /// False if the name is taken.
    pub fn claim(&self, to: &Self) -> Result<bool> {
        unless_taken(self.store.claim(&self.path, &to.path)).map_err(to.failure("create"))
    }

    /// Removes the file, if it is there.
    pub fn remove(&self) -> Result<()> {
        if_found(
            self.store
                .remove(&self.path)
                .map_err(self.failure("remove")),
        )
        .map(drop)
    }

    /// Removes the folder with all that it holds, if it is there.
    pub fn remove_folder(&self) -> Result<()> {
        if_found(
            self.store
                .remove_folder(&self.path)
                .map_err(self.failure("remove")),
        )
        .map(drop)
    }

    pub fn abort_uploads(&self, is_spent: impl Fn(&str) -> bool) -> Result<()> {
        self.store
            .abort_uploads(&self.path, &is_spent)
            .map_err(self.failure("clean up"))
    }

    pub fn create_folder(&self) -> Result<()> {
        self.store
            .create_folder(&self.path)
            .map_err(self.failure("create"))
    }

    pub fn sync_folder(&self) -> Result<()> {
        self.store
            .sync_folder(&self.path)
            .map_err(self.failure("sync"))
    }

    /// Takes the lock of this name, if the store has locks, waiting for its holder to finish or
    /// die.
    pub fn lock(&self, context: &Context, of: &dyn fmt::Display) -> Result<Option<Lock>> {
        self.wait_for(|| self.store.try_lock(&self.path), context, of)
    }

    /// The same in more stores, for work that is long enough to bear a minute's wait after a kill.
    pub fn lease(&self, context: &Context, of: &dyn fmt::Display) -> Result<Option<Lock>> {
        self.wait_for(|| self.store.try_lease(&self.path), context, of)
    }

    fn wait_for(
        &self,
        take: impl Fn() -> io::Result<Locking>,
        context: &Context,
        of: &dyn fmt::Display,
    ) -> Result<Option<Lock>> {
        let mut has_told = false;
        loop {
            match take().map_err(self.failure("write"))? {
                Locking::Taken(lock) => return Ok(Some(lock)),
                Locking::Unsupported => return Ok(None),
                Locking::Busy => {}
            }
            if !std::mem::replace(&mut has_told, true) {
                context.stage("waiting for a lock", "", None);
                context.notice(&format!("waiting for another lalian that is writing {of}"));
            }
            context.sleep(std::time::Duration::from_millis(50))?;
        }
    }
}

fn unless_taken(outcome: io::Result<()>) -> io::Result<bool> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Makes a missing file no error.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == Code::NotFound => Ok(None),
        other => other.map(Some),
    }
}

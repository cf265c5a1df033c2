//! The local file system.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::{ByteSource, Entry, Locking, Sink, Store};
use crate::context::lock;

pub struct Local;

pub struct LocalFile {
    file: Mutex<File>,
    size: u64,
}

impl LocalFile {
    pub fn source(file: File) -> io::Result<Arc<dyn ByteSource>> {
        Ok(Arc::new(Self {
            size: file.metadata()?.len(),
            file: Mutex::new(file),
        }))
    }

    /// All of a stream, kept in a temporary file so that it can be read more than once.
    pub fn spool(mut stream: impl Read) -> io::Result<Arc<dyn ByteSource>> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut stream, &mut file)?;
        Self::source(file)
    }
}

impl ByteSource for LocalFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let length = range.end - range.start;
        let mut bytes = Vec::with_capacity(length as usize);
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(range.start))?;
        expect_length(
            (&mut *file).take(length).read_to_end(&mut bytes)? as u64,
            length,
        )?;
        Ok(bytes.into())
    }
}

fn expect_length(got: u64, wanted: u64) -> io::Result<()> {
    if got == wanted {
        Ok(())
    } else {
        Err(ErrorKind::UnexpectedEof.into())
    }
}

impl Sink for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.sync_data()
    }
}

impl Store for Local {
    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            if matches!(part, Component::Normal(_)) && resolved.exists() {
                resolved = resolved.canonicalize()?;
            }
        }
        Ok(resolved)
    }

    fn is_lasting(&self, path: &str) -> bool {
        // Each process has a /dev/stdin of its own.
        Path::new(path).is_file() && !path.starts_with("/dev/fd/") && path != "/dev/stdin"
    }
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let entry = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let kind = entry.file_type()?;
            let is_folder = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            Ok(Entry {
                name: entry.file_name().to_string_lossy().into_owned(),
                is_folder,
            })
        };
        fs::read_dir(folder)?.map(entry).collect()
    }

    fn is_folder(&self, path: &str) -> io::Result<bool> {
        Ok(fs::metadata(path)?.is_dir())
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        let file = File::open(path)?;
        // A pipe, as in `<(zcat day.gz)`, has no size and no way back.
        if file.metadata()?.is_file() {
            LocalFile::source(file)
        } else {
            LocalFile::spool(file)
        }
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>> {
        Ok(Box::new(File::create_new(path)?))
    }

    fn copy_with_tail(&self, from: &str, kept: u64, tail: &[u8], to: &str) -> io::Result<()> {
        // Between files the kernel copies, or shares blocks where the file system can.
        let mut source = File::open(from)?.take(kept);
        let mut copy = File::create_new(to)?;
        expect_length(io::copy(&mut source, &mut copy)?, kept)?;
        copy.write_all(tail)?;
        copy.sync_data()
    }

    fn can_append(&self, path: &str) -> io::Result<bool> {
        let metadata = fs::symlink_metadata(path)?;
        #[cfg(unix)]
        let has_one_name = std::os::unix::fs::MetadataExt::nlink(&metadata) == 1;
        // Elsewhere the standard library cannot count a file's names.
        #[cfg(not(unix))]
        let has_one_name = false;
        Ok(has_one_name && metadata.is_file() && !metadata.permissions().readonly())
    }

    fn append(&self, path: &str, offset: u64, tail: &[u8]) -> io::Result<()> {
        let mut file = File::options().write(true).open(path)?;
        expect_length(file.metadata()?.len().min(offset), offset)?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(tail)?;
        file.sync_data()
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn claim(&self, from: &str, to: &str) -> io::Result<()> {
        tempfile::TempPath::try_from_path(from)?
            .persist_noclobber(to)
            .map_err(|failed| {
                // Dropping the path would remove the file, which the caller may still need.
                _ = failed.path.keep();
                failed.error
            })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        fs::remove_dir_all(folder)
    }

    fn create_folder(&self, folder: &str) -> io::Result<()> {
        let folder = std::path::absolute(folder)?;
        let missing: Vec<&Path> = folder
            .ancestors()
            .take_while(|ancestor| !ancestor.exists())
            .collect();
        fs::create_dir_all(&folder)?;
        missing
            .iter()
            .filter_map(|made| made.parent())
            .try_for_each(sync)
    }

    fn sync_folder(&self, folder: &str) -> io::Result<()> {
        sync(folder.as_ref())
    }

    fn try_lock(&self, path: &str) -> io::Result<Locking> {
        // Windows locks no file that is open for appending alone.
        let file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Locking::Taken(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(Locking::Busy),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

/// Windows cannot open a folder as a file, and journals its names by itself.
fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(windows) {
        Ok(())
    } else {
        File::open(folder)?.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_of_a_taken_name_leaves_both_files() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to] =
            ["from", "to"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
        [&from, &to]
            .into_iter()
            .for_each(|path| fs::write(path, path).unwrap());
        assert_eq!(
            Local.claim(&from, &to).unwrap_err().kind(),
            ErrorKind::AlreadyExists
        );
        assert_eq!(
            [&from, &to].map(|path| fs::read_to_string(path).unwrap()),
            [from, to]
        );
    }
}

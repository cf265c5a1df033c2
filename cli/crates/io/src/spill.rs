//! Keeps batches on disk until they are wanted again.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use lalian_core::engine::table::byte_size;
use lalian_core::{Error, Result, error};

use crate::context::lock;
use crate::store::{ByteSource, LocalFile};

pub type Fetch = Box<dyn Fn() -> Result<RecordBatch> + Send + Sync>;

/// The rows as Arrow IPC.
pub fn pack(rows: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(
        Vec::with_capacity(byte_size(rows) * 9 / 8),
        rows.schema_ref(),
    )?;
    writer.write(rows)?;
    Ok(writer.into_inner()?)
}

/// The rows that were packed into the bytes, if any.
pub fn unpack(bytes: bytes::Bytes) -> Result<Option<RecordBatch>> {
    Ok(StreamDecoder::new().decode(&mut bytes.into())?)
}

/// A temporary file that is written whole before it is read, and vanishes with the process.
#[derive(Default)]
pub struct Spill {
    file: Mutex<Option<File>>,
    written: OnceLock<Result<Arc<dyn ByteSource>>>,
}

fn spill_failed(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    error!(
        Io,
        "cannot keep rows in {folder} for sorting: {error}",
        hints = ["point TMPDIR at a disk with more room"],
        folder = folder.display(),
        error
    )
}

impl Spill {
    pub fn is_empty(&self) -> bool {
        lock(&self.file).is_none()
    }

    pub fn put(self: &Arc<Self>, rows: &RecordBatch) -> Result<Fetch> {
        let bytes = pack(rows)?;
        let end = self.append(&bytes).map_err(spill_failed)?;
        let spill = self.clone();
        let range = end - bytes.len() as u64..end;
        Ok(Box::new(move || {
            unpack(spill.source()?.read(range.clone()).map_err(spill_failed)?)?
                .ok_or_else(|| spill_failed(io::ErrorKind::UnexpectedEof.into()))
        }))
    }

    fn append(&self, bytes: &[u8]) -> io::Result<u64> {
        let mut file = lock(&self.file);
        let file = match &mut *file {
            Some(file) => file,
            none => {
                log::info!(
                    "the rows do not fit in memory, and are sorted through {}",
                    std::env::temp_dir().display()
                );
                none.insert(tempfile::tempfile()?)
            }
        };
        file.write_all(bytes)?;
        file.seek(SeekFrom::End(0))
    }

    fn source(&self) -> Result<Arc<dyn ByteSource>> {
        let open = || {
            lock(&self.file)
                .take()
                .ok_or(io::ErrorKind::NotFound.into())
                .and_then(LocalFile::source)
        };
        self.written
            .get_or_init(|| open().map_err(spill_failed))
            .clone()
    }
}

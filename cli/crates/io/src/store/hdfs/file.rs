//! Files that are open in HDFS.

use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::file::{FileReader, FileWriter};

use super::client::Client;
use crate::store::{ByteSource, Sink};

/// So much is kept until the data nodes have proved to take it.
const HEAD_BYTES: usize = 256 << 10;
/// With two nodes of five down, nine choices of three in ten have one of them.
const MOST_TRIES: u32 = 200;
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
/// The deadline is for so many bytes.
const BYTES_PER_CALL: usize = 4 << 20;

pub struct Reader {
    pub file: FileReader,
    pub client: Arc<Client>,
}

impl ByteSource for Reader {
    fn size(&self) -> u64 {
        self.file.file_length() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let length = (range.end - range.start) as usize;
        if length == 0 {
            return Ok(Bytes::new());
        }
        let deadline = self.client.deadline * length.div_ceil(BYTES_PER_CALL) as u32;
        let read = self.file.read_range(range.start as usize, length);
        self.client.call_within(deadline, read)
    }
}

/// A new file. The name node offers a stopped data node for ten more minutes, and the client cannot
/// ask for another, so the file is begun anew until its first bytes arrive.
pub struct Writer {
    file: FileWriter,
    client: Arc<Client>,
    path: String,
    options: WriteOptions,
    /// The first bytes, until they are sent.
    head: Option<Vec<u8>>,
}

impl Writer {
    pub fn create(client: &Arc<Client>, path: &str, mode: u32) -> io::Result<Self> {
        let options = WriteOptions::default()
            .create_parent(false)
            .permission(mode);
        Ok(Self {
            file: client.call(client.inner.create(path, &options))?,
            client: client.clone(),
            path: path.to_owned(),
            options,
            head: Some(Vec::new()),
        })
    }

    fn send_head(&mut self, head: Bytes) -> io::Result<()> {
        let Self { file, client, .. } = self;
        let began = Instant::now();
        for tries in 1.. {
            let patience = FIRST_PATIENCE.max(began.elapsed() / 8);
            let Err(why) = client.call_within(patience, write_durably(file, head.clone())) else {
                break;
            };
            let may_pass = matches!(why.kind(), ErrorKind::BrokenPipe | ErrorKind::TimedOut);
            if !may_pass || tries == MOST_TRIES || began.elapsed() > client.deadline {
                return Err(why);
            }
            log::info!("beginning {} anew: {why}", self.path);
            client.call(client.inner.delete(&self.path, false))?;
            *file = client.call(client.inner.create(&self.path, &self.options))?;
        }
        Ok(())
    }
}

pub async fn write_durably(file: &mut FileWriter, bytes: Bytes) -> hdfs_native::Result<()> {
    file.write_bytes(bytes).await?;
    match file.hsync().await {
        // Hadoop's own client does nothing here either.
        Err(why) if why.to_string().contains("erasure-coded") => Ok(()),
        outcome => outcome,
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(head) = &mut self.head
            && head.len() < HEAD_BYTES
        {
            let taken = bytes.len().min(HEAD_BYTES - head.len());
            head.extend(&bytes[..taken]);
            return Ok(taken);
        }
        if let Some(head) = self.head.take() {
            self.send_head(head.into())?;
        }
        let bytes = Bytes::copy_from_slice(&bytes[..bytes.len().min(BYTES_PER_CALL)]);
        self.client.call(self.file.write_bytes(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Writer {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        match self.head.take() {
            Some(head) => self.send_head(head.into())?,
            None => self
                .client
                .call(write_durably(&mut self.file, Bytes::new()))?,
        }
        self.client.call(self.file.close())
    }
}

/// A file that is held open, which no other client can then open for writing.
pub struct Lease {
    pub file: std::sync::Mutex<FileWriter>,
    pub client: Arc<Client>,
}

impl Drop for Lease {
    /// If this fails, the lease runs out after a minute.
    fn drop(&mut self) {
        _ = self.client.call(crate::context::lock(&self.file).close());
    }
}

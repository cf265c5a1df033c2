//! The bytes of a file, by range or as a stream.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

pub trait ByteSource: Send + Sync {
    fn size(&self) -> u64;

    /// Exactly these bytes, or an error.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;
}

/// Reads a range of a source from its front.
pub struct SourceReader {
    source: Arc<dyn ByteSource>,
    unread: Range<u64>,
    buffer: Bytes,
    step: u64,
}

impl SourceReader {
    pub fn new(source: Arc<dyn ByteSource>, range: Range<u64>) -> Self {
        Self {
            source,
            unread: range,
            buffer: Bytes::new(),
            step: 2 << 10,
        }
    }

    pub fn whole(source: &Arc<dyn ByteSource>) -> Self {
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

impl ByteSource for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let is_inside = range.start <= range.end && range.end <= self.size();
        is_inside
            .then(|| self.slice(range.start as usize..range.end as usize))
            .ok_or(ErrorKind::UnexpectedEof.into())
    }
}

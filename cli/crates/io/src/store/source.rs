//! The bytes of a file, by range or as a stream.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::context::lock;

pub trait ByteSource: Send + Sync {
    fn size(&self) -> u64;

    /// Whether a read costs far more than its bytes.
    fn is_remote(&self) -> bool {
        false
    }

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

/// A source of which several sections are read side by side, each from its front, as a row group's
/// columns are. It fetches many pages at a time.
pub struct ReadAhead {
    source: Arc<dyn ByteSource>,
    /// In order, each with its last fetch.
    sections: Vec<(Range<u64>, Mutex<Fetch>)>,
}

#[derive(Default)]
struct Fetch {
    start: u64,
    bytes: Bytes,
}

impl ReadAhead {
    const HELD_BYTES: u64 = 8 << 20;
    /// The search for a page's header reads this far, even past its column.
    const OVERRUN: u64 = 8 << 10;

    pub fn over(
        source: Arc<dyn ByteSource>,
        sections: impl Iterator<Item = Range<u64>>,
    ) -> Arc<dyn ByteSource> {
        if !source.is_remote() {
            return source;
        }
        let mut sections = Vec::from_iter(sections.map(|range| (range, Mutex::default())));
        sections.sort_by_key(|(range, _)| range.start);
        Arc::new(Self { source, sections })
    }
}

impl ByteSource for ReadAhead {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let begun = self
            .sections
            .partition_point(|(section, _)| section.start <= range.start);
        let Some((section, held)) = self.sections[..begun].last() else {
            return self.source.read(range);
        };
        let Fetch { start, bytes } = &mut *lock(held);
        if range.start < *start || range.end > *start + bytes.size() {
            let share = Self::HELD_BYTES / self.sections.len() as u64;
            let ahead = range
                .start
                .saturating_add(share)
                .min(section.end.saturating_add(Self::OVERRUN));
            *bytes = self
                .source
                .read(range.start..range.end.max(ahead.min(self.size())))?;
            *start = range.start;
        }
        ByteSource::read(bytes, range.start - *start..range.end - *start)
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

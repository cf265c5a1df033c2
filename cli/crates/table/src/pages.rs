//! Where each column can be entered, kept in a file's footer, so that a few rows cost a few pages
//! and their checksums.

use std::ops::Range;

use parquet::basic::{Encoding, PageType};
use parquet::column::writer::ColumnCloseResult;
use serde::{Deserialize, Serialize};

pub const PAGES_KEY: &str = "lalian.pages";

/// Pages that can be decoded without any others: a plain page, or a dictionary with all the pages
/// that use it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32, u32)", into = "(u32, u32, u32)")]
pub struct PageRun {
    pub rows: u32,
    pub bytes: u32,
    pub checksum: u32,
}

impl From<(u32, u32, u32)> for PageRun {
    fn from((rows, bytes, checksum): (u32, u32, u32)) -> Self {
        Self {
            rows,
            bytes,
            checksum,
        }
    }
}

impl From<PageRun> for (u32, u32, u32) {
    fn from(
        PageRun {
            rows,
            bytes,
            checksum,
        }: PageRun,
    ) -> Self {
        (rows, bytes, checksum)
    }
}

/// The first row and the first byte of each of a column's page runs but the first.
pub struct PageRunStarts(pub Vec<(usize, usize)>);

impl PageRunStarts {
    /// Takes the page index out of a finished column, since it would be written where a table's
    /// tail is cut.
    pub fn take(column: &mut ColumnCloseResult) -> Self {
        let pages = column
            .offset_index
            .take()
            .map(|index| index.page_locations)
            .unwrap_or_default();
        // The writer gives a dictionary up for good, so the plain pages come last.
        let counts = column.metadata.page_encoding_stats().into_iter().flatten();
        let plain = counts.filter(|count| {
            (count.page_type, count.encoding) == (PageType::DATA_PAGE, Encoding::PLAIN)
        });
        let plain_pages: i32 = plain.map(|count| count.count).sum();
        let mut byte = column.metadata.compressed_size() as usize;
        let seams = pages
            .iter()
            .skip(1)
            .rev()
            .take(plain_pages as usize)
            .map(|page| {
                byte -= page.compressed_page_size as usize;
                (page.first_row_index as usize, byte)
            });
        let mut seams = Vec::from_iter(seams);
        seams.reverse();
        Self(seams)
    }

    /// The page runs of the column's bytes, unless it has only one.
    pub fn cut(&self, column: &[u8], rows: usize) -> Vec<PageRun> {
        let seams = [&[(0, 0)], &self.0[..], &[(rows, column.len())]].concat();
        let page_runs = seams
            .array_windows()
            .map(|&[(first_row, start), (next_row, end)]| PageRun {
                rows: (next_row - first_row) as u32,
                bytes: (end - start) as u32,
                checksum: crc32fast::hash(&column[start..end]),
            });
        if self.0.is_empty() {
            Vec::new()
        } else {
            page_runs.collect()
        }
    }
}

/// The neighbouring page runs that hold some rows.
pub struct Cover<'a> {
    /// Both count from the column's start.
    pub rows: Range<u64>,
    pub bytes: Range<u64>,
    page_runs: &'a [PageRun],
}

/// The rows and the bytes of some page runs.
pub fn extent(page_runs: &[PageRun]) -> (u64, u64) {
    page_runs.iter().fold((0, 0), |(rows, bytes), it| {
        (rows + u64::from(it.rows), bytes + u64::from(it.bytes))
    })
}

impl<'a> Cover<'a> {
    /// The cover of rows that rise, or of all.
    pub fn of(column: &'a [PageRun], rows: Option<&[u32]>) -> Self {
        let ends = column.iter().scan(0, |end, page_run| {
            *end += u64::from(page_run.rows);
            Some(*end)
        });
        let holding = |&row: &u32| ends.clone().take_while(|&end| end <= row.into()).count();
        let first = rows.and_then(<[u32]>::first).map_or(0, holding);
        let next = rows
            .and_then(<[u32]>::last)
            .map_or(column.len(), |row| (holding(row) + 1).min(column.len()));
        let start = extent(&column[..first]);
        let end = extent(&column[..next]);
        Self {
            rows: start.0..end.0,
            bytes: start.1..end.1,
            page_runs: &column[first..next],
        }
    }

    /// Whether these, the cover's bytes, are as they were written.
    pub fn is_intact(&self, mut bytes: &[u8]) -> bool {
        self.page_runs.iter().all(|it| {
            bytes.split_off(..it.bytes as usize).map(crc32fast::hash) == Some(it.checksum)
        })
    }
}

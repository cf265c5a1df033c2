//! Reads one of a table's files a column at a time. Every byte is checked against its checksum
//! before it is used.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use lalian_core::engine::table::ColumnId;
use lalian_core::engine::terms::Control;
use lalian_core::{Error, Result, error};
use lalian_io::formats::parquet::ParquetBytes;
use lalian_io::store::{ByteSource, Location, if_found};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use crate::commit::{FileEntry, StagedTail};
use crate::folder::Folder;
use crate::key_index::{KEY_INDEX_KEY, KeyIndex};
use crate::pages::{Cover, PAGES_KEY, PageRun, extent};

pub const CHECKSUMS_KEY: &str = "lalian.crc32";
const MAGIC: &[u8] = b"PAR1";

pub fn byte_range(column: &ColumnChunkMetaData) -> Range<u64> {
    let (start, length) = column.byte_range();
    start..start + length
}

/// The length of the footer in which these bytes end, with the eight that say so.
fn footer_length(bytes: &[u8]) -> Option<u64> {
    Some(
        u64::from(u32::from_le_bytes(
            *bytes.strip_suffix(MAGIC)?.last_chunk()?,
        )) + 8,
    )
}

pub fn footer_of(bytes: &[u8]) -> Option<&[u8]> {
    bytes.get(bytes.len().checked_sub(footer_length(bytes)? as usize)?..)
}

pub fn footer_checksum(bytes: &[u8]) -> Option<u32> {
    footer_of(bytes).map(crc32fast::hash)
}

/// The bytes that a commit has yet to append to a file, if any, after the place where they go.
pub fn staged_tail(folder: &Folder, entry: &FileEntry) -> Result<Option<(u64, Bytes)>> {
    let Some(StagedTail { offset, staged, at }) = &entry.tail else {
        return Ok(None);
    };
    let location = folder.staged(staged);
    let Some(tails) = if_found(location.open())? else {
        return Ok(None);
    };
    let start = (*at).min(tails.size());
    let end = (at + entry.bytes - offset).min(tails.size());
    let tail = tails.read(start..end).map_err(location.failure("read"))?;
    if end - start != entry.bytes - offset || footer_checksum(&tail) != Some(entry.checksum) {
        return Err(damaged(
            &location,
            format_args!("the tail of {} has changed", entry.name),
        ));
    }
    Ok(Some((*offset, tail)))
}

/// A file's bytes as its commit has them, wherever a commit in progress has left them.
pub struct LocatedFile {
    pub location: Location,
    pub source: Arc<dyn ByteSource>,
}

impl LocatedFile {
    pub fn find(folder: &Folder, entry: &FileEntry) -> Result<Option<Self>> {
        // The staged tail goes only once it is appended, so it is looked for before the file.
        let tail = staged_tail(folder, entry)?;
        // A file moves from staged to live, and between live and retired, so this order cannot miss
        // one move.
        let name = &entry.name;
        let live = folder.live(name);
        for location in [
            live.clone(),
            folder.staged(name),
            live.clone(),
            folder.retired(name),
            live,
        ] {
            let Some(mut source) = if_found(location.open_own())? else {
                continue;
            };
            if let Some((offset, tail)) = tail {
                source = Arc::new(WithTail {
                    body: source,
                    offset,
                    tail,
                });
            }
            return Ok(Some(Self { location, source }));
        }
        Ok(None)
    }
}

struct WithTail {
    body: Arc<dyn ByteSource>,
    offset: u64,
    tail: Bytes,
}

impl ByteSource for WithTail {
    fn size(&self) -> u64 {
        if self.body.size() < self.offset {
            self.body.size()
        } else {
            self.offset + self.tail.size()
        }
    }

    /// No column or footer lies across the seam.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        match range.start.checked_sub(self.offset) {
            Some(start) => ByteSource::read(&self.tail, start..range.end - self.offset),
            None => self.body.read(range),
        }
    }
}

pub struct PartFile {
    found: LocatedFile,
    metadata: ArrowReaderMetadata,
    checksums: Vec<u32>,
    /// Each column's, parsed when they are first wanted.
    page_runs: OnceLock<Result<Vec<Vec<PageRun>>>>,
}

fn damaged(location: &Location, why: impl Display) -> Error {
    error!(
        Damaged,
        "{location} is damaged: {why}",
        hints = ["restore the table's folder from a backup, and run {check}"],
        check = Control::Check,
        location,
        why
    )
}

impl PartFile {
    /// `ids` are those of the columns that the file's commit has.
    pub fn of(found: LocatedFile, entry: &FileEntry, ids: &[ColumnId]) -> Result<Self> {
        let LocatedFile { location, source } = &found;
        if source.size() < entry.bytes {
            return Err(damaged(
                location,
                format_args!(
                    "it is cut to {} of its {} bytes",
                    source.size(),
                    entry.bytes
                ),
            ));
        }
        let last = |length: u64| {
            source
                .read(entry.bytes.saturating_sub(length)..entry.bytes)
                .map_err(location.failure("read"))
        };
        let footer = footer_length(&last(8)?)
            .filter(|&length| length <= entry.bytes)
            .map(last)
            .transpose()?;
        let Some(footer) = footer.filter(|footer| crc32fast::hash(footer) == entry.checksum) else {
            return Err(damaged(location, "its footer has changed"));
        };
        let metadata =
            decode_footer(&footer[..footer.len() - 8]).map_err(|why| damaged(location, why))?;
        let rows = metadata.metadata().file_metadata().num_rows() as usize;
        if rows != entry.rows() || !has_columns(&metadata, ids) {
            return Err(damaged(
                location,
                "its rows or columns are not those of its record",
            ));
        }
        let listed = footer_entry(metadata.metadata(), CHECKSUMS_KEY).unwrap_or_default();
        let checksums = listed
            .split_whitespace()
            .filter_map(|text| u32::from_str_radix(text, 16).ok())
            .collect();
        Ok(Self {
            found,
            metadata,
            checksums,
            page_runs: OnceLock::new(),
        })
    }

    pub fn location(&self) -> &Location {
        &self.found.location
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.metadata.metadata()
    }

    pub fn checksums(&self) -> &[u32] {
        &self.checksums
    }

    pub fn key_index(&self) -> Result<Option<KeyIndex>> {
        let key_index = footer_entry(self.metadata(), KEY_INDEX_KEY)
            .map(serde_json::from_str)
            .transpose();
        key_index.map_err(|why| damaged(self.location(), why))
    }

    fn rows(&self) -> usize {
        self.metadata().file_metadata().num_rows() as usize
    }

    pub fn columns(&self) -> usize {
        self.metadata.schema().fields().len()
    }

    /// Where the column before the end column ends.
    pub fn body_length(&self) -> u64 {
        byte_range(self.metadata().row_group(0).column(self.columns() - 2)).end
    }

    /// A column for which the footer lists no page runs is one.
    fn list_page_runs(&self) -> Result<Vec<Vec<PageRun>>> {
        let listed =
            footer_entry(self.metadata(), PAGES_KEY).map_or(Ok(Vec::new()), serde_json::from_str);
        let mut listed = listed
            .map_err(|why| damaged(self.location(), why))?
            .into_iter();
        let columns = self
            .metadata()
            .row_groups()
            .iter()
            .flat_map(|group| group.columns());
        let page_runs = columns.zip(&self.checksums).map(|(column, &checksum)| {
            let whole = vec![PageRun {
                rows: self.rows() as u32,
                bytes: column.byte_range().1 as u32,
                checksum,
            }];
            match listed
                .next()
                .filter(|page_runs: &Vec<_>| !page_runs.is_empty())
            {
                None => Ok(whole),
                Some(page_runs) if extent(&page_runs) == extent(&whole) => Ok(page_runs),
                Some(_) => Err(damaged(
                    self.location(),
                    "its list of pages does not add up",
                )),
            }
        });
        page_runs.collect()
    }

    pub(crate) fn page_runs(&self, column: usize) -> Result<&[PageRun]> {
        let columns = self
            .page_runs
            .get_or_init(|| self.list_page_runs())
            .as_ref()
            .map_err(Clone::clone)?;
        columns
            .get(column)
            .map(Vec::as_slice)
            .ok_or_else(|| damaged(self.location(), "a column has no checksum"))
    }

    /// A column's pages from those of the first to those of the last of `rows`, or all of them,
    /// with their rows.
    ///
    /// They stand in the window where the column begins, so that the decoder takes them for its
    /// first pages.
    fn pages(&self, column: usize, rows: Option<&[u32]>) -> Result<(ParquetBytes, Range<usize>)> {
        let cover = Cover::of(self.page_runs(column)?, rows);
        let described = self.metadata().row_group(0).column(column);
        let start = byte_range(described).start;
        let range = start + cover.bytes.start..start + cover.bytes.end;
        let bytes = self
            .found
            .source
            .read(range)
            .map_err(self.location().failure("read"))?;
        if !cover.is_intact(&bytes) {
            let name = described.column_descr().name();
            return Err(damaged(
                self.location(),
                format_args!("the bytes of column {name} have changed"),
            ));
        }
        Ok((
            ParquetBytes {
                source: Arc::new(bytes),
                offset: start,
            },
            cover.rows.start as usize..cover.rows.end as usize,
        ))
    }

    /// Reads all the bytes that matter, and refuses any that have changed.
    pub fn verify(&self) -> Result<()> {
        if self
            .found
            .source
            .read(0..4)
            .map_err(self.location().failure("read"))?
            != MAGIC
        {
            return Err(damaged(self.location(), "its first bytes have changed"));
        }
        (0..self.checksums.len()).try_for_each(|column| self.pages(column, None).map(drop))
    }

    /// A column as it is stored: the given rows, which rise, or all of them.
    pub fn read(&self, column: usize, rows: Option<&[u32]>) -> Result<ArrayRef> {
        let rows = rows.filter(|rows| rows.len() < self.rows());
        let wanted = rows.map_or(self.rows(), <[u32]>::len);
        if wanted == 0 {
            return Ok(new_empty_array(
                self.metadata.schema().field(column).data_type(),
            ));
        }
        let (pages, held) = self.pages(column, rows)?;
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(pages, self.metadata.clone())
                .with_projection(ProjectionMask::leaves(
                    self.metadata.parquet_schema(),
                    [column],
                ))
                .with_batch_size(wanted);
        if let Some(rows) = rows {
            let runs = runs(rows).map(|run| run.start - held.start..run.end - held.start);
            builder =
                builder.with_row_selection(RowSelection::from_consecutive_ranges(runs, held.len()));
        }
        let batch = builder
            .build()
            .map_err(Into::into)
            .and_then(|mut reader| reader.next().transpose());
        match batch.map_err(|why| damaged(self.location(), why))? {
            Some(batch) if batch.num_rows() == wanted => Ok(batch.column(0).clone()),
            _ => Err(damaged(self.location(), "it has too few rows")),
        }
    }

    /// Two values between which all of a column's lie. Floats have none, since Parquet's leave NaN
    /// out.
    pub fn bounds(&self, column: usize) -> Option<ArrayRef> {
        let field = self.metadata.schema().field(column);
        let groups = self.metadata().row_groups();
        let converter =
            StatisticsConverter::from_column_index(column, field, self.metadata.parquet_schema())
                .ok()?;
        let least = converter.row_group_mins(groups).ok()?;
        let greatest = converter.row_group_maxes(groups).ok()?;
        let bounds = arrow_select::concat::concat(&[&least, &greatest]).ok()?;
        (bounds.null_count() == 0 && !field.data_type().is_floating()).then_some(bounds)
    }
}

/// Files of format 1 have no field ids.
fn has_columns(metadata: &ArrowReaderMetadata, ids: &[ColumnId]) -> bool {
    let fields = metadata.parquet_schema().root_schema().get_fields();
    let mut fields_and_ids = fields.iter().map(|field| field.get_basic_info()).zip(ids);
    fields.len() == ids.len()
        && fields_and_ids.all(|(field, &id)| !field.has_id() || field.id() as ColumnId == id)
}

/// The runs of neighbours among rows that rise. If all that are left are one, they are not looked
/// at.
fn runs(mut rows: &[u32]) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let first = *rows.first()? as usize;
        let last = *rows.last()? as usize;
        let is_one_run = last - first + 1 == rows.len();
        let length = if is_one_run {
            rows.len()
        } else {
            rows.chunk_by(|a, b| a + 1 == *b).next()?.len()
        };
        rows = &rows[length..];
        Some(first..first + length)
    })
}

fn footer_entry<'a>(metadata: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    metadata
        .file_metadata()
        .key_value_metadata()?
        .iter()
        .find(|entry| entry.key == key)?
        .value
        .as_deref()
}

/// Asks for the two day columns as dictionaries, so that no string is built or parsed for each row.
fn decode_footer(footer: &[u8]) -> Result<ArrowReaderMetadata, ParquetError> {
    let metadata = ParquetMetaDataReader::decode_metadata(footer)?;
    let plain = parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None)?;
    let mut fields: Vec<Field> = plain
        .fields()
        .iter()
        .map(|field| Field::clone(field))
        .collect();
    for field in fields
        .iter_mut()
        .rev()
        .take(2)
        .filter(|field| *field.data_type() == DataType::Utf8)
    {
        field.set_data_type(DataType::Dictionary(
            Box::new(DataType::Int32),
            Box::new(DataType::Utf8),
        ));
    }
    ArrowReaderMetadata::try_new(
        Arc::new(metadata),
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))),
    )
}

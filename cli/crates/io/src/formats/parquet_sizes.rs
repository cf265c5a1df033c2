//! What a Parquet row group takes in memory, told before it is decoded.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use prost::encoding::decode_varint;

use super::parquet::ParquetBytes;
use crate::store::{ByteSource, SourceReader};

const BATCH_BYTES: usize = 1 << 20;
/// If each row had the longest value of each dictionary.
const WORST_BATCH_BYTES: usize = 4 << 20;
const MOST_ROWS: usize = 8192;

pub fn size(bytes: i64) -> usize {
    bytes.unsigned_abs() as usize
}

/// How many rows make a batch of these top-level columns, by what they take once they are decoded.
pub fn batch_size(
    group: &RowGroupMetaData,
    wanted: &[usize],
    source: &Arc<dyn ByteSource>,
) -> Result<usize, ParquetError> {
    let rows = size(group.num_rows()).max(1);
    let (mut usual, mut worst) = (0, 0);
    for (leaf, column) in group.columns().iter().enumerate() {
        let stored = size(column.uncompressed_size());
        let decoded = column
            .unencoded_byte_array_data_bytes()
            .map_or(stored, size);
        usual += 4 + stored.max(decoded) / rows;
        let root = group.schema_descr().get_column_root_idx(leaf);
        let is_text = matches!(
            column.column_type(),
            Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY
        );
        if is_text
            && wanted.binary_search(&root).is_ok()
            && column.encodings().any(is_dictionary)
            && rows > 1
        {
            worst += longest_in_dictionary(column, rows, source)?;
        }
    }
    // Very wide rows would otherwise come a few at a time, and be mostly their columns' headers.
    let usual_bytes = BATCH_BYTES.max(group.num_columns() << 10);
    Ok((usual_bytes / usual.max(1))
        .min(WORST_BATCH_BYTES / worst.max(1))
        .clamp(1, MOST_ROWS))
}

fn is_dictionary(encoding: Encoding) -> bool {
    matches!(
        encoding,
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
    )
}

fn longest_in_dictionary(
    column: &ColumnChunkMetaData,
    rows: usize,
    source: &Arc<dyn ByteSource>,
) -> Result<usize, ParquetError> {
    if column.column_type() == Type::FIXED_LEN_BYTE_ARRAY {
        return Ok(size(column.column_descr().type_length().into()));
    }
    let bytes = Arc::new(ParquetBytes::whole(source.clone()));
    let first = SerializedPageReader::new(bytes, column, rows, None)?.get_next_page()?;
    let Some(Page::DictionaryPage { buf, .. }) = first else {
        return Ok(0);
    };
    // Each value follows its length.
    let mut rest = &buf[..];
    let lengths = std::iter::from_fn(|| {
        let length = u32::from_le_bytes(*rest.first_chunk()?) as usize;
        rest = rest.get(4 + length..)?;
        Some(length)
    });
    Ok(lengths.max().unwrap_or(0))
}

/// The bytes of a column's largest page once it is unpacked, by the pages' headers.
pub fn largest_page(
    column: &ColumnChunkMetaData,
    source: &Arc<dyn ByteSource>,
) -> Result<u64, ParquetError> {
    let headers = Arc::new(PageHeaders {
        bytes: ParquetBytes::whole(source.clone()),
        largest: AtomicU64::new(0),
    });
    let mut pages = SerializedPageReader::new(headers.clone(), column, 0, None)?;
    while pages.peek_next_page()?.is_some() {
        pages.skip_next_page()?;
    }
    Ok(headers.largest.load(Ordering::Relaxed))
}

/// The library reads each page's header, but does not tell the size in it.
struct PageHeaders {
    bytes: ParquetBytes,
    largest: AtomicU64,
}

impl Length for PageHeaders {
    fn len(&self) -> u64 {
        self.bytes.len()
    }
}

impl ChunkReader for PageHeaders {
    type T = SourceReader;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // In Thrift's compact form: the page's kind in two bytes, a field's mark, and twice the size.
        let mut head = [0; 8];
        self.bytes.get_read(start)?.read_exact(&mut head)?;
        let size = decode_varint(&mut &head[3..]).unwrap_or(0) / 2;
        self.largest.fetch_max(size, Ordering::Relaxed);
        self.bytes.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.bytes.get_bytes(start, length)
    }
}

//! Writes a start or end column straight from its runs of equal bounds.
//!
//! The general writer hashes every row's string, which would be most of the cost of closing rows.
//! This gives the same dictionary and run-length encodings at a cost that follows the number of
//! runs.

use bytes::Bytes;
use lalian_core::engine::column::{Cells, Value, convert};
use lalian_core::engine::table::{BoundRuns, TableSpec};
use lalian_core::{Result, error};
use lalian_io::formats::parquet::failed;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

/// A run of the hybrid encoding: twice its length as a varint, then its value in `width` bytes.
fn push_run(out: &mut Vec<u8>, length: usize, value: usize, width: usize) {
    prost::encoding::encode_varint((length as u64) << 1, out);
    out.extend(&value.to_le_bytes()[..width]);
}

/// The column's bytes, and its description for a file in which they start at `offset`.
pub fn encode(
    spec: &TableSpec,
    bounds: &BoundRuns,
    column: ColumnDescPtr,
    offset: u64,
) -> Result<(Bytes, ColumnCloseResult)> {
    let ty = spec.stored_type(spec.convention.column_type());
    let stored = convert(&bounds.values, ty, &|_, error| error)?;
    let cells = Cells::of(&stored)?;
    let mut values = Vec::new();
    let mut dictionary = Vec::new();
    let entries = (0..bounds.values.len()).map(|position| {
        match cells.get(position) {
            Value::Date(day) => dictionary.extend(day.epoch().to_le_bytes()),
            Value::Timestamp(micros) => dictionary.extend(micros.to_le_bytes()),
            Value::Text(text) => dictionary.extend(
                (text.len() as u32)
                    .to_le_bytes()
                    .iter()
                    .chain(text.as_bytes()),
            ),
            _ => return None,
        }
        values.push(cells.get(position));
        Some(values.len() - 1)
    });
    let entries: Vec<Option<usize>> = entries.collect();

    let bits = values.len().max(2).next_power_of_two().ilog2();
    let mut levels = Vec::new();
    let mut indices = vec![bits as u8];
    let mut rows = 0;
    let mut nulls = 0;
    for alike in bounds
        .runs
        .chunk_by(|a, b| entries[a.0].is_some() == entries[b.0].is_some())
    {
        let length = alike.iter().map(|run| run.1).sum();
        let has_values = entries[alike[0].0].is_some();
        push_run(&mut levels, length, has_values.into(), 1);
        rows += length;
        nulls += if has_values { 0 } else { length };
        let indexed = alike
            .iter()
            .filter_map(|&(position, length)| Some((entries[position]?, length)));
        indexed.for_each(|(entry, length)| {
            push_run(&mut indices, length, entry, bits.div_ceil(8) as usize)
        });
    }
    let data = [&(levels.len() as u32).to_le_bytes()[..], &levels, &indices].concat();

    let pack = |plain: &[u8]| {
        snap::raw::Encoder::new()
            .compress_vec(plain)
            .map(Bytes::from)
            .map_err(|why| error!(Internal, "{why}", why))
    };
    let count = rows as u32;
    let encoding = Encoding::PLAIN_DICTIONARY;
    let pages = [
        (
            Page::DictionaryPage {
                buf: pack(&dictionary)?,
                num_values: values.len() as u32,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            },
            dictionary.len(),
        ),
        (
            Page::DataPage {
                buf: pack(&data)?,
                num_values: count,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            },
            data.len(),
        ),
    ];
    let statistics = statistics(&values, column.physical_type(), nulls as u64);
    write_pages(pages, statistics, rows, column, offset as i64).map_err(failed)
}

fn statistics(values: &[Value], ty: parquet::basic::Type, nulls: u64) -> Statistics {
    let order = |a: &&Value, b: &&Value| a.compare(**b);
    let bounds = [values.iter().min_by(order), values.iter().max_by(order)];
    let [least, greatest] = bounds.map(|bound| match bound {
        Some(Value::Date(day)) => Some(day.epoch().into()),
        Some(Value::Timestamp(micros)) => Some(*micros),
        _ => None,
    });
    if ty == parquet::basic::Type::INT64 {
        return Statistics::int64(least, greatest, None, Some(nulls), false);
    }
    if ty == parquet::basic::Type::INT32 {
        let [least, greatest] = [least, greatest].map(|days| days.map(|days| days as i32));
        return Statistics::int32(least, greatest, None, Some(nulls), false);
    }
    let [least, greatest] =
        bounds.map(|bound| bound.map(|text| text.to_string().into_bytes().into()));
    Statistics::byte_array(least, greatest, None, Some(nulls), false)
}

fn write_pages(
    pages: [(Page, usize); 2],
    statistics: Statistics,
    rows: usize,
    column: ColumnDescPtr,
    offset: i64,
) -> Result<(Bytes, ColumnCloseResult), ParquetError> {
    let mut sink = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut sink);
    let [dictionary, data] = pages
        .map(|(page, plain_length)| writer.write_page(CompressedPage::new(page, plain_length)));
    let dictionary = dictionary?;
    let data = data?;
    let bytes = sink.into_inner()?;
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::SNAPPY)
        .set_encodings(vec![
            Encoding::PLAIN,
            Encoding::RLE,
            Encoding::PLAIN_DICTIONARY,
        ])
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size((dictionary.uncompressed_size + data.uncompressed_size) as i64)
        .set_dictionary_page_offset(Some(offset))
        .set_data_page_offset(offset + data.offset as i64)
        .set_statistics(statistics)
        .build()?;
    let bytes_written = bytes.len() as u64;
    let rows_written = rows as u64;
    Ok((
        bytes.into(),
        ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        },
    ))
}

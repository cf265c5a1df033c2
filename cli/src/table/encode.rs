//! Writes a table's Parquet files: one row group, with the end column last, so that closing rows needs only a new tail.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, DictionaryArray, RecordBatch, UInt32Array};
use lalian_core::engine::{Layout, closes, starts};
use lalian_core::{Result, error};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter};
use parquet::schema::types::ColumnPath;

use super::part_file::{CHECKSUMS_KEY, PartFile, byte_range, footer_length};
use crate::formats::parquet::{failed, properties, with_stored_times, writer};

/// Bytes that end in a footer, and that footer's checksum.
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub checksum: u32,
}

impl Encoded {
    fn of(bytes: Vec<u8>) -> Self {
        let footer = footer_length(&bytes).unwrap_or_default() as usize;
        Self { checksum: crc32fast::hash(&bytes[bytes.len() - footer..]), bytes }
    }
}

fn checksums_entry(checksums: impl Iterator<Item = u32>) -> KeyValue {
    KeyValue::new(
        CHECKSUMS_KEY.to_owned(),
        checksums.map(|checksum| format!("{checksum:08x}")).collect::<Vec<_>>().join(" "),
    )
}

fn chunk<'a>(file: &'a [u8], column: &ColumnChunkMetaData) -> &'a [u8] {
    let range = byte_range(column);
    &file[range.start as usize..range.end as usize]
}

fn days((distinct, positions): (ArrayRef, UInt32Array)) -> ArrayRef {
    Arc::new(DictionaryArray::new(positions, distinct))
}

/// A whole file of sorted versions.
pub fn encode(layout: &Layout, versions: &RecordBatch) -> Result<Encoded> {
    let mut columns = versions.columns()[..layout.columns.len()].to_vec();
    columns.push(days(layout.convention.distinct_starts(starts(versions))));
    columns.push(days(layout.convention.distinct_ends(closes(versions))));
    let names = versions.schema_ref().fields().iter().map(|field| field.name());
    let rows = with_stored_times(&RecordBatch::try_from_iter(names.zip(columns))?, layout.timestamps)?;

    let mut properties = properties().set_max_row_group_row_count(None);
    if let [key] = layout.key[..] {
        properties =
            properties.set_column_dictionary_enabled(ColumnPath::new(vec![layout.columns[key].name.clone()]), false);
    }
    let mut writer = writer(Vec::new(), rows.schema_ref(), properties)?;
    writer.write(&rows).and_then(|()| writer.flush()).and_then(|()| Ok(writer.sync()?)).map_err(failed)?;
    let chunks = writer.flushed_row_groups().iter().flat_map(|group| group.columns());
    writer.append_key_value_metadata(checksums_entry(
        chunks.map(|column| crc32fast::hash(chunk(writer.inner(), column))),
    ));
    Ok(Encoded::of(writer.into_inner().map_err(failed)?))
}

/// A new end column and footer for a file, to stand at `offset`: where its end column was, or after its old footer.
pub fn encode_tail(layout: &Layout, file: &PartFile, closes: &Date32Array, offset: u64) -> Result<Encoded> {
    let ends = RecordBatch::try_from_iter_with_nullable([(
        &layout.convention.end_column,
        days(layout.convention.distinct_ends(closes)),
        true,
    )])?;
    let mut alone = writer(Vec::new(), ends.schema_ref(), properties().set_max_row_group_row_count(None))?;
    let described = alone.write(&ends).and_then(|()| alone.finish()).map_err(failed)?;
    let end = described.row_group(0).column(0);
    let mut bytes = chunk(alone.inner(), end).to_vec();

    let shift = offset as i64 - byte_range(end).start as i64;
    let moved = end.clone().into_builder().set_data_page_offset(end.data_page_offset() + shift);
    let moved = moved.set_dictionary_page_offset(end.dictionary_page_offset().map(|offset| offset + shift));
    let (old, group) = (file.metadata().file_metadata(), file.metadata().row_group(0));
    let Some((_, kept)) = group.columns().split_last() else { return Err(error!(Internal, "a file has no columns")) };
    let columns = [kept, &[moved.build().map_err(failed)?]].concat();
    let unpacked = columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum();
    let group = group
        .clone()
        .into_builder()
        .set_total_byte_size(unpacked)
        .set_column_metadata(columns)
        .build()
        .map_err(failed)?;

    let checksums = checksums_entry(file.checksums()[..kept.len()].iter().copied().chain([crc32fast::hash(&bytes)]));
    let (created_by, orders) = (old.created_by().map(str::to_owned), old.column_orders().cloned());
    let footer = FileMetaData::new(
        old.version(),
        old.num_rows(),
        created_by,
        Some(vec![checksums]),
        old.schema_descr_ptr(),
        orders,
    );
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(footer, vec![group])).finish().map_err(failed)?;
    Ok(Encoded::of(bytes))
}

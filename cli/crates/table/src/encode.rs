//! Writes a table's Parquet files: one row group, with the end column last, so that closing rows
//! needs only a new tail.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use lalian_core::Result;
use lalian_core::engine::table::{Bounds, TableSpec, byte_size, closes, schema_of, starts};
use lalian_io::context::Context;
use lalian_io::formats::dictionary_label;
use lalian_io::formats::parquet::{
    failed, hive_schema, properties, stored_columns, with_stored_times,
};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, ColumnPath};

use crate::chunk::Chunk;
use crate::key_index::{KEY_INDEX_KEY, KeyIndex};
use crate::pages::{PAGES_KEY, PageRunStarts};
use crate::part_file::{CHECKSUMS_KEY, PartFile, byte_range, footer_checksum};
use crate::{bound_column, number_column};

/// Bytes that end in a footer, and that footer's checksum.
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub checksum: u32,
}

impl Encoded {
    fn of(bytes: Vec<u8>) -> Self {
        Self {
            checksum: footer_checksum(&bytes).unwrap_or_default(),
            bytes,
        }
    }
}

fn checksums_entry(checksums: impl Iterator<Item = u32>) -> KeyValue {
    KeyValue::new(
        CHECKSUMS_KEY.to_owned(),
        checksums
            .map(|checksum| format!("{checksum:08x}"))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

fn json_entry(key: &str, value: impl serde::Serialize) -> KeyValue {
    KeyValue::new(key.to_owned(), serde_json::json!(value).to_string())
}

fn chunk<'a>(file: &'a [u8], column: &ColumnChunkMetaData) -> &'a [u8] {
    let range = byte_range(column);
    &file[range.start as usize..range.end as usize]
}

fn file_schema(spec: &TableSpec) -> SchemaRef {
    let plain = schema_of(&stored_columns(spec));
    let fields = plain
        .fields()
        .iter()
        .zip(spec.field_ids())
        .map(|(field, id)| {
            Field::clone(field)
                .with_metadata([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())].into())
        });
    Schema::new(Vec::from_iter(fields)).into()
}

/// A whole file of sorted versions. Its columns are encoded in parallel.
pub fn encode(spec: &TableSpec, versions: &RecordBatch, context: &Context) -> Result<Encoded> {
    let schema = file_schema(spec);
    let mut properties = properties().set_offset_index_disabled(false);
    if let [key] = spec.key[..] {
        properties = properties.set_column_dictionary_enabled(
            ColumnPath::new(vec![spec.columns[key].name.clone()]),
            false,
        );
    }
    let root = hive_schema(&schema, false)
        .map_err(failed)?
        .root_schema_ptr();
    let mut file = SerializedFileWriter::new(
        Vec::with_capacity(byte_size(versions) * 2 / 3),
        root,
        properties.build().into(),
    )
    .map_err(failed)?;
    let mut seams = Vec::new();
    if versions.num_rows() > 0 {
        let columns = Vec::from_iter(0..spec.columns.len());
        let mut chunks = context.each(&columns, |&column| {
            let stored = with_stored_times(&versions.project(&[column])?, spec.timestamps)?;
            let values = stored.column(0);
            match number_column::encode(values, file.schema_descr().column(column))? {
                Some(chunk) => Ok(chunk),
                None => encode_any(schema.project(&[column])?.into(), values, file.properties()),
            }
        })?;
        let bounds = [
            spec.convention.write_starts(starts(versions)),
            spec.convention.write_ends(closes(versions)),
        ];
        for bounds in &bounds {
            let column = file.schema_descr().column(chunks.len());
            chunks.push(bound_column::encode(spec, bounds, column, 0)?);
        }
        let mut group = file.next_row_group().map_err(failed)?;
        for chunk in chunks {
            group
                .append_column(&chunk.bytes, chunk.closed())
                .map_err(failed)?;
            seams.push(chunk.seams);
        }
        seams.truncate(spec.columns.len());
        group.close().map_err(failed)?;
        file.flush().map_err(|why| failed(why.into()))?;
    }
    let columns = file
        .flushed_row_groups()
        .iter()
        .flat_map(|group| group.columns());
    let chunks = Vec::from_iter(columns.map(|column| chunk(file.inner(), column)));
    let page_runs = Vec::from_iter(
        seams
            .iter()
            .zip(&chunks)
            .map(|(seams, it)| seams.cut(it, versions.num_rows())),
    );
    let entries = [
        Some(checksums_entry(chunks.into_iter().map(crc32fast::hash))),
        KeyIndex::of(spec, versions)?.map(|key_index| json_entry(KEY_INDEX_KEY, key_index)),
        page_runs
            .iter()
            .any(|column| !column.is_empty())
            .then(|| json_entry(PAGES_KEY, page_runs)),
    ];
    entries
        .into_iter()
        .flatten()
        .for_each(|entry| file.append_key_value_metadata(entry));
    Ok(Encoded::of(file.into_inner().map_err(failed)?))
}

/// By the general writer, as a file of its own: the writers of all of a wide table's columns would
/// together outweigh its rows.
fn encode_any(
    schema: SchemaRef,
    values: &ArrayRef,
    properties: &WriterPropertiesPtr,
) -> Result<Chunk> {
    let root = hive_schema(&schema, false)
        .map_err(failed)?
        .root_schema_ptr();
    let bytes = Vec::with_capacity(values.to_data().get_slice_memory_size()?);
    let mut file = SerializedFileWriter::new(bytes, root, properties.clone()).map_err(failed)?;
    let factory = ArrowRowGroupWriterFactory::new(&file, schema.clone());
    let mut writer = factory
        .create_column_writers(0)
        .map_err(failed)?
        .swap_remove(0);
    for leaf in compute_leaves(schema.field(0), values).map_err(failed)? {
        writer.write(&leaf).map_err(failed)?;
    }
    let mut column = writer.close().map_err(failed)?;
    let seams = PageRunStarts::take(column.close_mut());
    dictionary_label::in_footer(column.close_mut())?;
    let mut group = file.next_row_group().map_err(failed)?;
    column.append_to_row_group(&mut group).map_err(failed)?;
    let described = group.close().map_err(failed)?.column(0).clone();
    file.flush().map_err(|why| failed(why.into()))?;
    let mut bytes = std::mem::take(file.inner_mut());
    dictionary_label::in_pages(&described, &mut bytes, 0)?;
    Ok(Chunk {
        bytes: bytes.into(),
        described,
        seams,
    })
}

/// A new end column and footer for a file, to stand at `offset`: where its end column was, or after
/// its old footer.
pub fn encode_tail(
    spec: &TableSpec,
    file: &PartFile,
    closes: &Bounds,
    offset: u64,
) -> Result<Encoded> {
    let old = file.metadata().file_metadata();
    let group = file.metadata().row_group(0);
    // The spec's names and ids, which a rename has changed.
    let schema = Arc::new(hive_schema(&file_schema(spec), false).map_err(failed)?);
    let renamed = group
        .columns()
        .iter()
        .zip(schema.columns())
        .take(spec.start_position() + 1);
    let kept = renamed
        .map(|(chunk, column)| described_as(chunk, column.clone()))
        .collect::<Result<Vec<_>>>()?;
    let end = bound_column::encode(
        spec,
        &spec.convention.write_ends(closes),
        schema.column(kept.len()),
        offset,
    )?;
    let mut bytes = end.bytes.to_vec();
    let columns = [&kept[..], &[end.described]].concat();
    let unpacked = columns
        .iter()
        .map(ColumnChunkMetaData::uncompressed_size)
        .sum();
    let group = RowGroupMetaData::builder(schema.clone())
        .set_num_rows(group.num_rows())
        .set_ordinal(0)
        .set_total_byte_size(unpacked)
        .set_column_metadata(columns)
        .build()
        .map_err(failed)?;

    let checksums = checksums_entry(
        file.checksums()[..kept.len()]
            .iter()
            .copied()
            .chain([crc32fast::hash(&bytes)]),
    );
    let others = old
        .key_value_metadata()
        .into_iter()
        .flatten()
        .filter(|entry| entry.key != CHECKSUMS_KEY);
    let entries = [checksums].into_iter().chain(others.cloned()).collect();
    let created_by = old.created_by().map(str::to_owned);
    let orders = old.column_orders().cloned();
    let footer = FileMetaData::new(
        old.version(),
        old.num_rows(),
        created_by,
        Some(entries),
        schema,
        orders,
    );
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(footer, vec![group]))
        .finish()
        .map_err(failed)?;
    Ok(Encoded::of(bytes))
}

/// The same bytes, as those of a column that may have another name.
fn described_as(chunk: &ColumnChunkMetaData, column: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    if chunk.column_path() == column.path()
        && chunk.column_descr().self_type() == column.self_type()
    {
        return Ok(chunk.clone());
    }
    let mut described = ColumnChunkMetaData::builder(column)
        .set_encodings_mask(*chunk.encodings_mask())
        .set_num_values(chunk.num_values())
        .set_compression(chunk.compression())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_data_page_offset(chunk.data_page_offset())
        .set_dictionary_page_offset(chunk.dictionary_page_offset());
    if let Some(statistics) = chunk.statistics() {
        described = described.set_statistics(statistics.clone());
    }
    described.build().map_err(failed)
}

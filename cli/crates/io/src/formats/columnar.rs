//! Reads other tools' Parquet and ORC files.

use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef, TimeUnit};
use lalian_core::engine::merge::Origin;
use lalian_core::engine::table::{Header, folded, is_among};
use lalian_core::engine::terms::Control;
use lalian_core::{Result, refuse};
use orc_rust::schema::TimestampPrecision;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use rayon::prelude::*;

use super::parquet::ParquetBytes;
use super::{Input, InputFile, Skim, Take};
use crate::store::{ByteSource, ReadAhead, SourceReader};

const BATCH_BYTES: i64 = 1 << 20;

/// The decoders trust their input, and can panic on a damaged file.
fn guarded<T, E: Display>(file: &InputFile, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|why| file.unreadable(why)),
        Err(_) => Err(file.unreadable("its contents are not valid")),
    }
}

fn hand_over<E: Display>(
    file: &InputFile,
    mut batches: impl Iterator<Item = Result<RecordBatch, E>>,
    mut before: u64,
    take: Take,
) -> Result<()> {
    while let Some(batch) = guarded(file, || batches.next().transpose())? {
        let origin = Origin::rows_after(&file.name, before);
        before += batch.num_rows() as u64;
        take(batch, origin)?;
    }
    Ok(())
}

/// An input of the columns that are not excluded, and their positions. The others may be of any
/// type, since they are not read.
fn without(file: &InputFile, schema: &Schema, exclude: &[String]) -> Result<(Input, Vec<usize>)> {
    let name = |column: usize| schema.field(column).name();
    let (excluded, kept): (Vec<_>, Vec<_>) =
        (0..schema.fields().len()).partition(|&column| is_among(exclude, name(column)));
    let header = Header::of_arrow(&file.name, &schema.project(&kept)?)?;
    let mut input = Input::new(vec![header], Vec::new());
    input
        .excluded
        .extend(excluded.into_iter().map(|column| folded(name(column))));
    Ok((input, kept))
}

pub fn open_parquet(file: &InputFile, exclude: &[String]) -> Result<Input> {
    let whole = ParquetBytes::whole(file.open()?);
    let metadata = guarded(file, || {
        // Parquet's own types say all that matters, and plain arrays are what the table takes.
        let found = ArrowReaderMetadata::load(
            &whole,
            ArrowReaderOptions::new().with_skip_arrow_metadata(true),
        )?;
        ArrowReaderMetadata::try_new(
            found.metadata().clone(),
            ArrowReaderOptions::new().with_schema(with_micros_for_int96(&found)),
        )
    })?;
    let (mut input, columns) = without(file, metadata.schema(), exclude)?;
    let columns = Arc::<[usize]>::from(columns);
    let mut rows_before = 0;
    for (position, described) in metadata.metadata().row_groups().iter().enumerate() {
        let group = RowGroup {
            file: file.clone(),
            metadata: metadata.clone(),
            columns: columns.clone(),
            position,
            rows_before,
        };
        rows_before += described.num_rows().unsigned_abs();
        input.skims.push(group.clone().skim());
        input
            .splits
            .push(Box::new(move |take| group.read(|_| true, take)));
    }
    Ok(input)
}

#[derive(Clone)]
struct RowGroup {
    file: InputFile,
    metadata: ArrowReaderMetadata,
    columns: Arc<[usize]>,
    position: usize,
    rows_before: u64,
}

impl RowGroup {
    fn described(&self) -> &RowGroupMetaData {
        self.metadata.metadata().row_group(self.position)
    }

    fn skim(self) -> Skim {
        let size = |bytes: i64| bytes.unsigned_abs() as usize;
        // RLE is for the NULLs. Any other encoding may stand for far more text than it takes.
        let is_plain_text = |column: &&ColumnChunkMetaData| {
            column.column_type() == Type::BYTE_ARRAY
                && column
                    .encodings()
                    .all(|encoding| matches!(encoding, Encoding::PLAIN | Encoding::RLE))
        };
        let plain_text = self.described().columns().iter().filter(is_plain_text);
        let weights = plain_text.map(|column| {
            (
                folded(column.column_descr().name()),
                size(column.uncompressed_size()),
            )
        });
        Skim {
            bytes: size(self.described().total_byte_size()),
            weights: weights.collect(),
            read: Box::new(move |names, take| {
                self.read(|field| names.contains(&folded(field.name())), take)
            }),
        }
    }

    fn read(&self, is_wanted: impl Fn(&Field) -> bool, take: Take) -> Result<()> {
        let Self { file, metadata, .. } = self;
        let described = self.described();
        let row_bytes = described.total_byte_size() / described.num_rows().max(1)
            + 4 * described.num_columns() as i64;
        let chunks = described.columns().iter().map(|column| {
            let start = column
                .dictionary_page_offset()
                .unwrap_or(column.data_page_offset());
            start as u64..start.saturating_add(column.compressed_size()) as u64
        });
        let source = ReadAhead::over(file.open()?, chunks);
        let fields = metadata.schema().fields();
        let reader = |columns: &[usize]| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                ParquetBytes::whole(source.clone()),
                metadata.clone(),
            )
            .with_projection(ProjectionMask::roots(
                metadata.parquet_schema(),
                columns.iter().copied(),
            ))
            .with_row_groups(vec![self.position])
            .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, 8192) as usize)
            .build()
        };
        // A day's delta is often one row group. Threads that get none of their own take a share of
        // its columns.
        let wanted = Vec::from_iter(
            self.columns
                .iter()
                .copied()
                .filter(|&column| is_wanted(&fields[column])),
        );
        let in_pool = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
        let threads = (in_pool / metadata.metadata().num_row_groups())
            .min(wanted.len())
            .max(1);
        let share = |thread: usize| {
            &wanted[thread * wanted.len() / threads..(thread + 1) * wanted.len() / threads]
        };
        let readers = guarded(file, || (0..threads).map(share).map(reader).collect())?;
        let schema = Arc::new(metadata.schema().project(&wanted)?);
        hand_over(file, side_by_side(readers, schema), self.rows_before, take)
    }
}

/// Whole rows from readers that each have the next few columns, and decode in parallel.
fn side_by_side(
    mut readers: Vec<ParquetRecordBatchReader>,
    schema: SchemaRef,
) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    std::iter::from_fn(move || {
        // Outside a pool, a parallel iterator would start threads that nobody has budgeted for.
        if let [only] = &mut readers[..] {
            return only.next();
        }
        let join = |shares: Vec<RecordBatch>| {
            let columns = shares
                .iter()
                .flat_map(RecordBatch::columns)
                .cloned()
                .collect();
            (!shares.is_empty())
                .then(|| RecordBatch::try_new(schema.clone(), columns))
                .transpose()
        };
        readers
            .par_iter_mut()
            .filter_map(Iterator::next)
            .collect::<Result<_, _>>()
            .and_then(join)
            .transpose()
    })
}

/// Hive's and Spark's old timestamps would be read as nanoseconds, which wrap silently after the
/// year 2262.
fn with_micros_for_int96(found: &ArrowReaderMetadata) -> SchemaRef {
    let stored = found.parquet_schema().root_schema().get_fields();
    let fields = found
        .schema()
        .fields()
        .iter()
        .zip(stored)
        .map(|(field, stored)| match field.data_type() {
            DataType::Timestamp(_, zone) if stored.get_physical_type() == Type::INT96 => Arc::new(
                Field::clone(field)
                    .with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone())),
            ),
            _ => field.clone(),
        });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

struct OrcFile(Arc<dyn ByteSource>);

impl orc_rust::reader::ChunkReader for OrcFile {
    type T = SourceReader;

    fn len(&self) -> u64 {
        self.0.size()
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        Ok(SourceReader::new(self.0.clone(), start..self.0.size()))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<bytes::Bytes> {
        self.0.read(start..start.saturating_add(length))
    }
}

/// `names` replace the file's own, which old Hives write as `_col0`, `_col1` and so on.
pub fn open_orc(file: &InputFile, names: &[String], exclude: &[String]) -> Result<Input> {
    let open = |file: &InputFile| {
        let source = OrcFile(file.open()?);
        guarded(file, || {
            orc_rust::ArrowReaderBuilder::try_new(source)
                .map(|builder| builder.with_timestamp_precision(TimestampPrecision::Microsecond))
        })
    };
    let mut fields: Vec<Field> = open(file)?
        .schema()
        .fields()
        .iter()
        .map(|field| Field::clone(field))
        .collect();
    if !names.is_empty() && names.len() != fields.len() {
        refuse!(
            Columns,
            "{name} has {count} columns, but {columns} names {other_count}",
            name = file.name,
            count = fields.len(),
            other_count = names.len(),
            columns = Control::Columns
        );
    }
    fields
        .iter_mut()
        .zip(names)
        .for_each(|(field, name)| field.set_name(name));
    let schema = Schema::new(fields);
    let (mut input, columns) = without(file, &schema, exclude)?;
    let schema = Arc::new(schema.project(&columns)?);
    let file = file.clone();
    input.splits.push(Box::new(move |take: Take| {
        let builder = open(&file)?;
        let root = builder.file_metadata().root_data_type();
        let ids = columns
            .iter()
            .map(|&column| root.children()[column].data_type().column_index());
        let projection = orc_rust::projection::ProjectionMask::roots(root, ids);
        let batches = builder.with_projection(projection).build();
        let renamed = |batch: Result<RecordBatch, _>| {
            RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())
        };
        hand_over(&file, batches.map(renamed), 0, take)
    }));
    Ok(input)
}

//! Reads other tools' Parquet files.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef, TimeUnit};
use lalian_core::engine::merge::Origin;
use lalian_core::engine::table::folded;
use lalian_core::engine::terms::Control;
use lalian_core::{Result, error};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, RowGroupMetaData};
use rayon::prelude::*;

use super::clock::{Clock, WRITER_ZONE};
use super::columnar::{guarded, without};
use super::parquet::{ParquetBytes, SPARK_VERSION};
use super::{Input, InputFile, InputOptions, Skim, Take};
use crate::store::ReadAhead;

const BATCH_BYTES: i64 = 1 << 20;

pub fn open(file: &InputFile, options: &InputOptions) -> Result<Input> {
    let whole = ParquetBytes::whole(file.open()?);
    // Parquet's own types say all that matters, and plain arrays are what the table takes.
    let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let found = guarded(file, || ArrowReaderMetadata::load(&whole, plain))?;
    let (mut input, columns) = without(file, found.schema(), &options.exclude)?;
    let clock = clock_of(found.metadata().file_metadata(), options)?;
    let mut metadata = found.clone();
    if let Some(&column) = columns.iter().find(|&&column| is_int96(&found, column)) {
        let as_instants = ArrowReaderOptions::new().with_schema(with_instants_for_int96(&found));
        metadata = guarded(file, || {
            ArrowReaderMetadata::try_new(found.metadata().clone(), as_instants)
        })?;
        let doubt = error!(
            Options,
            "{name} is INT96, which names no zone, and is read as UTC",
            hints = ["if Spark or Hive wrote it, give their zone with {time_zone}"],
            name = found.schema().field(column).name(),
            time_zone = Control::TimeZone
        );
        input
            .warnings
            .extend(clock.zone.is_none().then(|| doubt.to_string()));
    }
    let columns = Arc::<[usize]>::from(columns);
    let mut rows_before = 0;
    for (position, described) in metadata.metadata().row_groups().iter().enumerate() {
        let group = RowGroup {
            file: file.clone(),
            metadata: metadata.clone(),
            with_nanos: found.clone(),
            clock,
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
    /// The same, with INT96 as nanoseconds.
    with_nanos: ArrowReaderMetadata,
    clock: Clock,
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
        let reader = |metadata: &ArrowReaderMetadata, columns: &[usize]| {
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
        let of_thread = |thread| reader(metadata, share(thread));
        let readers = guarded(file, || (0..threads).map(of_thread).collect())?;
        let schema = Arc::new(metadata.schema().project(&wanted)?);
        let int96 = Vec::from_iter(wanted.iter().copied().filter(|&it| is_int96(metadata, it)));
        let nanos = (!int96.is_empty()).then(|| reader(&self.with_nanos, &int96));
        let mut nanos = guarded(file, || nanos.transpose())?.into_iter().flatten();
        let mut before = self.rows_before;
        let mut rows = side_by_side(readers, schema);
        while let Some(rows) = guarded(file, || rows.next().transpose())? {
            let origin = Origin::rows_after(&file.name, before);
            before += rows.num_rows() as u64;
            if let Some(nanos) = guarded(file, || nanos.next().transpose())? {
                refuse_nanos(&rows, &nanos, &origin)?;
            }
            take(self.clock.set(rows, &origin)?, origin)?;
        }
        Ok(())
    }
}

/// Nanoseconds wrap, but by as much as a thousand times the microseconds do.
fn refuse_nanos(rows: &RecordBatch, nanos: &RecordBatch, origin: &Origin) -> Result<()> {
    for (field, nanos) in nanos.schema_ref().fields().iter().zip(nanos.columns()) {
        let micros = rows[field.name()].as_primitive::<TimestampMicrosecondType>();
        let mut pairs = micros
            .iter()
            .zip(nanos.as_primitive::<TimestampNanosecondType>());
        if let Some(row) =
            pairs.position(|(micros, nanos)| micros.map(|it| it.wrapping_mul(1000)) != nanos)
        {
            let error = error!(
                Value,
                "times are kept to the microsecond, and never rounded",
                hints = ["cut the nanoseconds off, or write the column as a string"]
            );
            return Err(origin.locator(field.name())(Some(row), error));
        }
    }
    Ok(())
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
fn with_instants_for_int96(found: &ArrowReaderMetadata) -> SchemaRef {
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let fields = found
        .schema()
        .fields()
        .iter()
        .enumerate()
        .map(|(column, field)| {
            if is_int96(found, column) {
                Field::clone(field).with_data_type(instant.clone())
            } else {
                Field::clone(field)
            }
        });
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

fn is_int96(metadata: &ArrowReaderMetadata, column: usize) -> bool {
    let stored = &metadata.parquet_schema().root_schema().get_fields()[column];
    stored.is_primitive() && stored.get_physical_type() == Type::INT96
}

/// What Spark and Hive say of their clock in the footer. A given zone wins.
fn clock_of(footer: &FileMetaData, options: &InputOptions) -> Result<Clock> {
    let said = |key: &str| {
        let entry = footer
            .key_value_metadata()?
            .iter()
            .find(|it| it.key == key)?;
        Some(entry.value.as_deref().unwrap_or_default())
    };
    let is_spark_before = |version: &str| match said(SPARK_VERSION) {
        Some(found) => found < version,
        None => said("org.apache.spark.sql.parquet.row.metadata").is_some(),
    };
    let is_old_hive = said("writer.date.proleptic") == Some("false");
    let zone = said(WRITER_ZONE).or(said("org.apache.spark.timeZone"));
    Ok(Clock {
        zone: Clock::of(options)?
            .zone
            .or(zone.and_then(|zone| zone.parse().ok())),
        read_in: None,
        has_old_days: is_old_hive
            || is_spark_before("3.0")
            || said("org.apache.spark.legacyDateTime").is_some(),
        has_old_times: is_old_hive
            || is_spark_before("3.1")
            || said("org.apache.spark.legacyINT96").is_some(),
    })
}
